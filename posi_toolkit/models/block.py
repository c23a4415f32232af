"""Several models, in the flat form that the kernels read."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Booleans, Integers


class Block(NamedTuple):
    """Model m holds members[bounds[m]:bounds[m + 1]], and sizes[m] terms that were not forced."""

    members: Integers
    bounds: Integers
    sizes: Integers

    @classmethod
    def of(cls, models: Sequence[Sequence[int] | Integers]) -> "Block":
        """The block of some listed models."""
        members = np.fromiter(itertools.chain.from_iterable(models), np.int64)
        return cls(members, np.cumsum([0, *map(len, models)]), np.zeros(len(models), np.int64))

    def models(self) -> list[Integers]:
        """Each model's members."""
        return [self.members[first:last] for first, last in itertools.pairwise(self.bounds)]

    @property
    def owners(self) -> Integers:
        """The model that each of the members is in."""
        return np.repeat(np.arange(len(self.sizes)), np.diff(self.bounds))

    def part(self, models: range) -> "Block":
        """Some consecutive models."""
        bounds = self.bounds[models.start : models.stop + 1]
        return Block(
            self.members[bounds[0] : bounds[-1]], bounds - bounds[0], self.sizes[models.start : models.stop]
        )

    def without(self, dropped: Booleans) -> "Block":
        """The same models, less the members marked in `dropped`."""
        return Block(self.members[~dropped], np.r_[0, np.cumsum(~dropped)][self.bounds], self.sizes)

    def select(self, keep: Booleans) -> "Block":
        """The models marked in `keep`."""
        lengths = np.diff(self.bounds)
        bounds = np.cumsum(np.r_[0, lengths[keep]])
        return Block(self.members[np.repeat(keep, lengths)], bounds, self.sizes[keep])
