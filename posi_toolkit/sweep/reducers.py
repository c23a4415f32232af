"""What a sweep keeps."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats, joined
from ..inference import Exceedances, oriented
from ..kernels.maxima import fold_rows
from .sweep import Measured


class Keep:
    """Every table, end to end."""

    hold = math.inf

    def reduce(self, measured: Measured) -> Any:
        return measured.table

    def combine(self, parts: list[Any]) -> Any:
        return joined(parts)


class Total:
    """The sum of the counts."""

    hold = 1.0

    def reduce(self, measured: Measured) -> Any:
        return measured.counts

    def combine(self, parts: list[Any]) -> Any:
        return sum(parts[1:], parts[0])


@dataclass
class Max:
    """The largest size in each draw, shaped (groups, draws)."""

    n_groups: int = 1
    hold = 1.0

    def reduce(self, measured: Measured) -> Floats:
        maxima = np.zeros((self.n_groups, measured.draws.shape[1]), np.float32)
        fold_rows(np.ascontiguousarray(measured.draws, np.float32), measured.groups, maxima)
        return maxima

    def combine(self, parts: list[Floats]) -> Floats:
        return functools.reduce(np.maximum, parts)


@dataclass
class StepDown:
    """For each kind of draw, the `Exceedances` of the tested lines. `side` is as in `oriented`."""

    side: int = 0
    hold = 64.0

    def reduce(self, measured: Measured) -> list[Exceedances]:
        return [Exceedances.of(*null, self.side) for null in measured.nulls]

    def combine(self, parts: list[list[Exceedances]]) -> list[Exceedances]:
        return [joined(kind).merged() for kind in zip(*parts, strict=True)]


@dataclass
class Strongest:
    """For each kind of draw, the `count` strongest tested lines of each draw, in no order."""

    count: int
    side: int = 0
    hold = 1.0

    def reduce(self, measured: Measured) -> list[Floats]:
        return [self._top(oriented(null.draws[null.tested], self.side)) for null in measured.nulls]

    def combine(self, parts: list[list[Floats]]) -> list[Floats]:
        return [self._top(np.vstack(kind)) for kind in zip(*parts, strict=True)]

    def _top(self, draws: Floats) -> Floats:
        return draws if len(draws) <= self.count else np.partition(draws, -self.count, axis=0)[-self.count :]
