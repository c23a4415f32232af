"""Counts and numbers models without listing them.

Terms that constrain one another (an interaction and its main effects, or alternatives) form a
component, and each allowed non-empty subset of a component is an option. A model takes at most one
option from each component.
"""

from collections.abc import Sequence

import numpy as np

from ..errors import InputError
from ..kernels.gather import unrank
from ..tolerances import TINY
from .block import Block

Option = tuple[int, ...]
_EXACT_COUNT = 2**53  # floating point counts exactly up to here


class Numbering:
    """Turns a model's number into its options. The model with none is number 0, if `with_empty`.

    Attributes
    ----------
    options
        Those of every component, in order.
    count
        The number of models of at most `max_size` terms.
    """

    def __init__(
        self, components: list[list[Option]], max_size: int, with_empty: bool, max_models: float
    ) -> None:
        # ways[budget]: the models of at most that size, the empty one included, from the components seen.
        ways, continuations = np.ones(max_size + 1), []
        for component in reversed(components):
            shifted = np.zeros((len(component), len(ways)))
            for row, option in zip(shifted, component, strict=True):
                row[len(option) :] = ways[: len(ways) - len(option)]
            continuations.append(shifted)
            ways = ways + shifted.sum(axis=0)
            if ways[-1] > 1 / TINY:
                break
        self._first_rank = int(not with_empty)
        self.count = _check_count(ways[-1] - self._first_rank, min(max_models, _EXACT_COUNT))
        self.options = [option for component in components for option in component]

        counts = np.vstack([np.zeros(len(ways)), *reversed(continuations)]).astype(np.int64)
        lengths = np.array([len(component) for component in components], np.int64)
        self._passed = np.ascontiguousarray(counts.cumsum(axis=0).T)
        self._next_option = np.repeat(lengths.cumsum(), lengths)
        self._sizes = np.array([len(option) for option in self.options], np.int64)

    def expand(self, models: range, items: Block, forced: Sequence[int], width: int) -> Block:
        """List `forced`, then the `items` of each model's options. No model may have more than `width`."""
        ranks = np.arange(models.start, models.stop, models.step) + self._first_rank
        members, bounds, sizes = (
            np.empty(n, np.int64) for n in (len(ranks) * width, len(ranks) + 1, len(ranks))
        )
        tables = self._passed, self._next_option, self._sizes, items.bounds, items.members
        unrank(*tables, np.array(forced, np.int64), ranks, members, bounds, sizes)
        return Block(members[: bounds[-1]], bounds, sizes)


def _check_count(count: float, limit: float) -> int:
    if count > limit:
        size = f"{count:,.0f}" if count < _EXACT_COUNT else f"over {count:.0e}"
        raise InputError(
            f"The collection has {size} models, above the limit of {limit:,.0f}. Shrink it with max_size=, "
            "always=, focus= or models=, or raise max_models= if you can wait."
        )
    if count < 1:
        raise InputError("The collection is empty. Raise max_size, or force a term with always= or focus=.")
    return int(count)
