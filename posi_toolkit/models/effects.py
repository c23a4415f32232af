"""Additive fixed effects, held as codes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..arrays import Booleans, Integers, read_only


class Levels(NamedTuple):
    """One factor. `source` names its column in the caller's data, if it came from one."""

    name: Hashable
    labels: pd.Index
    source: Hashable | None = None


@dataclass(frozen=True, eq=False)
class Effects:
    """Some factors, each of whose levels has an intercept that is never reported."""

    factors: tuple[Levels, ...]
    codes: Integers  # shaped (rows, factors); each factor's levels are numbered after those of the last
    intercept: bool = True  # whether the call had one, which as dummies then stands for the first levels

    @classmethod
    def of(cls, factors: Sequence[tuple[Levels, Integers]]) -> Self:
        """From each factor's own codes. One that merely groups another's levels adds nothing, and goes."""
        kept = list(factors)
        for j in reversed(range(len(kept))):
            others = [codes for i, (_, codes) in enumerate(kept) if i != j]
            if any(not straddles(finer, kept[j][1]).any() for finer in others):
                del kept[j]
        codes, first = np.empty((len(kept[0][1]), len(kept)), np.uint32), 0
        for column, (levels, own) in zip(codes.T, kept, strict=True):
            column[:], first = own + first, first + len(levels.labels)
        return cls(tuple(levels for levels, _ in kept), read_only(codes, np.uint32))

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, codes=read_only(self.codes[rows], np.uint32))

    @cached_property
    def bounds(self) -> Integers:
        """Where each factor's levels begin, and the last one's end."""
        return np.cumsum([0, *(len(factor.labels) for factor in self.factors)])

    @property
    def n_levels(self) -> int:
        return int(self.bounds[-1])

    def own_codes(self) -> list[tuple[Levels, Integers]]:
        """Each factor, with its levels numbered from 0."""
        return [(factor, self.codes[:, j] - self.bounds[j]) for j, factor in enumerate(self.factors)]


def straddles(levels: Integers, groups: Integers) -> Booleans:
    """Which levels have rows in more than one group."""
    some_group = np.zeros(int(levels.max()) + 1, groups.dtype)
    some_group[levels] = groups
    found = np.zeros(len(some_group), bool)
    found[levels[some_group[levels] != groups]] = True
    return found
