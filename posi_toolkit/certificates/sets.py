"""Families of sets of rows to leave out. They are made of units: the caller's rows, or clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Booleans, Integers


class RowSets:
    """Numbered sets of a sample's rows."""

    n_rows: int

    def __len__(self) -> int:
        raise NotImplementedError

    def members(self, number: int) -> Integers:
        """The rows of one set."""
        raise NotImplementedError

    def masks(self, numbers: Sequence[int] | Integers) -> Booleans:
        """A row of marks for each of some sets."""
        masks = np.zeros((len(numbers), self.n_rows), bool)
        for mask, number in zip(masks, numbers, strict=True):
            mask[self.members(number)] = True
        return masks


@dataclass(frozen=True, eq=False)
class Partition(RowSets):
    """Row i is in set codes[i]."""

    codes: Integers

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return len(self.codes)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def members(self, number: int) -> Integers:
        return self._order[self._bounds[number] : self._bounds[number + 1]]

    @cached_property
    def _order(self) -> Integers:
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def _bounds(self) -> Integers:
        return np.r_[0, np.cumsum(np.bincount(self.codes))]


@dataclass(frozen=True, eq=False)
class UnitSets(RowSets):
    """Sets of whole units."""

    units: Partition

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return self.units.n_rows

    def chosen(self, number: int) -> Integers:
        """The units of one set."""
        raise NotImplementedError

    def members(self, number: int) -> Integers:
        marks = np.zeros(len(self.units), bool)
        marks[self.chosen(number)] = True
        return np.flatnonzero(marks[self.units.codes])


@dataclass(frozen=True, eq=False)
class Listed(UnitSets):
    """Given sets."""

    sets: Sequence[Integers]

    def __len__(self) -> int:
        return len(self.sets)

    def chosen(self, number: int) -> Integers:
        return self.sets[number]


@dataclass(frozen=True, eq=False)
class Drawn(UnitSets):
    """Random sets of one size, drawn again whenever they are needed."""

    size: int
    count: int
    seed: int

    def __len__(self) -> int:
        return self.count

    def chosen(self, number: int) -> Integers:
        return np.random.default_rng([self.seed, number]).choice(len(self.units), self.size, replace=False)
