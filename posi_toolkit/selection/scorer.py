"""Scores any of a space's models, through the sweep."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..arrays import blocks
from ..models import Block, Listing, Space, Terms
from ..runtime import Runner
from ..sweep import Keep, Measured, sweep
from .criterion import Criterion, Scores

_BLOCK_WORK, _BLOCK_CELLS, _BLOCK_MODELS = 1e9, 2**21, 4096
_OVERHEAD = 8  # what a fit costs besides its Hessian, in columns


@dataclass(frozen=True, eq=False)
class Scorer:
    """All that a rule knows of the data."""

    space: Space
    criterion: Criterion
    runner: Runner

    def some(self, models: Sequence[Terms]) -> Scores:
        """The scores of some models."""
        return self._sweep(len(models), lambda part: self.space.block(models[part.start : part.stop]))

    def every(self, models: Listing) -> Scores:
        """The scores of all of them."""
        return self._sweep(len(models), models.block)

    def _sweep(self, count: int, block_of: Callable[[range], Block]) -> Scores:
        rows, fits = len(self.criterion.fitter.sample), 1 + len(self.criterion.folds)
        work = rows * fits * (self.space.max_columns + _OVERHEAD) ** 2
        parts = blocks(count, min(_BLOCK_WORK / work, _BLOCK_CELLS / rows, _BLOCK_MODELS))
        return sweep([_Scoring(self.criterion, block_of, parts)], [Keep()], self.runner.local())[0]


class _Scoring(NamedTuple):
    criterion: Criterion
    block_of: Callable[[range], Block]
    blocks: list[range]

    def parts(self) -> list[range]:
        return self.blocks

    def __call__(self, part: range) -> Iterator[Measured]:
        yield Measured(self.criterion(self.block_of(part)))
