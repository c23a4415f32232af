"""A space's models, counted and numbered without being listed, and made a block at a time.

Terms that constrain one another (an interaction and its main effects, or alternatives) form a
component, and each allowed non-empty subset of a component is an option. A model takes at most one
option from each component. Any groups of alternative focus terms share the first, and it must take one there.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..arrays import Integers, blocks
from ..errors import InputError
from ..kernels.gather import unrank
from ..tolerances import TINY
from .block import Block
from .space import Model, Space

_MAX_OPTIONS = 250_000
_LABELS_AT_ONCE = 4096
_EXACT_COUNT = 2**53  # floating point counts exactly up to here
Option = tuple[int, ...]


class Listing:
    """It has a length, tests membership, and yields each model's terms. Too large a space is refused."""

    def __init__(self, space: Space) -> None:
        self.space = space
        if space.listed is None:
            components = [_options(space, component) for component in _components(space)]
        else:
            components = [[tuple(sorted(model)) for model in space.listed if model]]
        # The model with no option has rank 0.
        self._first_rank = 0 if space.forced and not space.objection(frozenset(space.forced)) else 1
        sizes = [np.array([len(option) for option in component], np.int64) for component in components]
        if space.choices:
            sizes[0] -= len(space.choices)
        self._count, passed = _count(sizes, space, self._first_rank)
        options = [option for component in components for option in component]
        lengths = np.array([len(component) for component in components], np.int64)
        self._option_terms = Block.of(options)
        self._option_columns = Block.of([space.columns_of(option) for option in options])
        self._tables = passed, np.repeat(lengths.cumsum(), lengths), np.concatenate([lengths[:0], *sizes])

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Model]:
        for part in blocks(len(self), _LABELS_AT_ONCE):
            yield from self.labels(part)

    def __contains__(self, terms: Any) -> bool:
        try:
            self.space.resolve(terms)
        except InputError:
            return False
        return True

    def probes(self, count: int) -> range:
        """About `count` evenly spaced models. An odd spacing meets every term both in and out."""
        return range(0, len(self), math.ceil(len(self) / count) | 1)

    def block(self, models: range) -> Block:
        """The design's columns in each of the numbered models."""
        return self._expand(models, self._option_columns, self.space.forced_columns, self.space.max_columns)

    def labels(self, models: range) -> list[Model]:
        """The names of the terms of each of the numbered models, in the design's order."""
        terms, forced = self.space.terms, self.space.forced
        block = self._expand(
            models, self._option_terms, forced, len(forced) + self.space.max_size + len(self.space.choices)
        )
        ordered = np.sort(block.owners * len(terms) + block.members) % len(terms)
        names = np.fromiter((term.name for term in terms), object, len(terms))[ordered].tolist()
        return [tuple(names[first:last]) for first, last in itertools.pairwise(block.bounds.tolist())]

    def _expand(self, models: range, items: Block, forced: Sequence[int], width: int) -> Block:
        """List `forced`, then the `items` of each model's options. No model may have more than `width`."""
        ranks, count = np.arange(models.start, models.stop, models.step) + self._first_rank, len(models)
        members, bounds, sizes = (np.empty(n, np.int64) for n in (count * width, count + 1, count))
        given = items.bounds, items.members, np.array(forced, np.int64), ranks
        unrank(*self._tables, *given, members, bounds, sizes)
        return Block(members[: bounds[-1]], bounds, sizes)


def _count(components: Sequence[Integers], space: Space, first_rank: int) -> tuple[int, Integers]:
    """The number of models; and by the terms left to spend, how many go on with an option before each."""
    # ways[budget]: the models of at most that size, the empty one included, from the components seen.
    ways, continuations = np.ones(space.max_size + 1), []
    for component in reversed(components):
        shifted = np.zeros((len(component), len(ways)))
        for row, size in zip(shifted, component, strict=True):
            row[size:] = ways[: len(ways) - size]
        continuations.append(shifted)
        ways = ways + shifted.sum(axis=0)
        if ways[-1] > 1 / TINY:
            break
    # The models that start in the first component come first.
    count = (
        continuations[-1][:, -1].sum() if space.choices and ways[-1] <= 1 / TINY else ways[-1] - first_rank
    )
    limit = min(space.max_models, _EXACT_COUNT)
    if count > limit:
        size = f"{count:,.0f}" if count < _EXACT_COUNT else f"over {count:.0e}"
        raise InputError(
            f"The collection has {size} models, above the limit of {limit:,.0f}. Shrink it with max_size=, "
            "always=, focus= or models=, or raise max_models= if you can wait."
        )
    if count < 1:
        raise InputError("The collection is empty. Raise max_size, or force a term with always= or focus=.")
    counts = np.vstack([np.zeros(len(ways)), *reversed(continuations)]).astype(np.int64)
    return int(count), np.ascontiguousarray(counts.cumsum(axis=0).T)


def _components(space: Space) -> list[list[int]]:
    linked = {term: {term} for term in space.free}
    chosen = frozenset[int]().union(*space.choices)
    for term, others in [*space.needs.items(), *space.rivals.items(), *((term, chosen) for term in chosen)]:
        merged = set().union(*(linked.get(other, ()) for other in {term, *others}))
        linked.update(dict.fromkeys(merged, merged))
    components = [sorted(linked[term]) for term in space.free if term == min(linked[term])]
    return sorted(components, key=chosen.isdisjoint)


def _options(space: Space, component: list[int]) -> list[Option]:
    forced = frozenset(space.forced)
    choices = [group for group in space.choices if not group.isdisjoint(component)]
    options, room = [forced], space.max_size + len(forced) + len(choices)
    for term in sorted(component, key=lambda term: len(space.terms[term].parts)):
        options += [own | {term} for own in options if len(own) < room and space.may_join(term, own)]
        if len(options) > _MAX_OPTIONS:
            raise InputError(
                f"The terms linked to {space.terms[term].name!r} by interactions or alternatives combine "
                f"in more than {_MAX_OPTIONS:,} ways. Set max_size, force terms with always=, or use "
                "fewer interactions."
            )
    return [
        tuple(sorted(chosen - forced)) for chosen in options[1:] if all(chosen & group for group in choices)
    ]
