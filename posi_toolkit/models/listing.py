"""A space's models, numbered from 0 and made a block at a time."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays import blocks
from ..errors import InputError
from .block import Block
from .numbering import Numbering, Option
from .space import Model, Space

_MAX_OPTIONS = 250_000
_LABELS_AT_ONCE = 4096


class Listing:
    """It has a length, tests membership, and yields each model's terms. Too large a space is refused."""

    def __init__(self, space: Space) -> None:
        self.space = space
        if space.listed is None:
            components = [_options(space, component) for component in _components(space)]
        else:
            components = [[tuple(sorted(model)) for model in space.listed if model]]
        with_empty = bool(space.forced) and not space.objection(frozenset(space.forced))
        self._numbering = Numbering(components, space.max_size, with_empty, space.max_models)
        self._option_terms = Block.of(self._numbering.options)
        self._option_columns = Block.of([space.columns_of(option) for option in self._numbering.options])

    def __len__(self) -> int:
        return self._numbering.count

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
        space = self.space
        return self._numbering.expand(models, self._option_columns, space.forced_columns, space.max_columns)

    def labels(self, models: range) -> list[Model]:
        """The names of the terms of each of the numbered models, in the design's order."""
        terms, forced = self.space.terms, self.space.forced
        block = self._numbering.expand(models, self._option_terms, forced, len(forced) + self.space.max_size)
        ordered = np.sort(block.owners * len(terms) + block.members) % len(terms)
        names = np.fromiter((term.name for term in terms), object, len(terms))[ordered].tolist()
        return [tuple(names[first:last]) for first, last in itertools.pairwise(block.bounds.tolist())]


def _components(space: Space) -> list[list[int]]:
    linked = {term: {term} for term in space.free}
    for term, others in [*space.needs.items(), *space.rivals.items()]:
        merged = set().union(*(linked.get(other, ()) for other in {term, *others}))
        linked.update(dict.fromkeys(merged, merged))
    return [sorted(linked[term]) for term in space.free if term == min(linked[term])]


def _options(space: Space, component: list[int]) -> list[Option]:
    forced = frozenset(space.forced)
    options, room = [forced], space.max_size + len(forced)
    for term in sorted(component, key=lambda term: len(space.terms[term].parts)):
        options += [own | {term} for own in options if len(own) < room and space.may_join(term, own)]
        if len(options) > _MAX_OPTIONS:
            raise InputError(
                f"The terms linked to {space.terms[term].name!r} by interactions or alternatives combine "
                f"in more than {_MAX_OPTIONS:,} ways. Set max_size, force terms with always=, or use "
                "fewer interactions."
            )
    return [tuple(sorted(chosen - forced)) for chosen in options[1:]]
