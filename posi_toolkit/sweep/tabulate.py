"""The estimates of a collection's models."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Integers, entries
from ..engine import Fits
from ..inference import Estimates, Multipliers, estimates, widened
from .collection import Batch, Collection
from .sweep import Measured, Null

_BLOCK_LINES = 4096


class Lines(NamedTuple):
    """One entry for each covered coefficient and contrast of each model, with its model's number and size.

    Its `column` is its place among the space's `lines`.
    """

    model: Integers
    size: Integers
    column: Integers
    estimates: Estimates


@dataclass(frozen=True, eq=False)
class Tabulate:
    """Measures the `Lines` of every model, with each one's columns in the design's order."""

    collection: Collection
    variance: str

    def parts(self) -> list[range]:
        return self.collection.parts(_BLOCK_LINES)

    def __call__(self, part: range) -> Iterator[Measured]:
        yield Measured(self.lines(self.collection.batch(part), part.start))

    def lines(self, batch: Batch, first: int = 0) -> Lines:
        """Those of some models, which are numbered from `first`."""
        return self._lines(batch, _in_order(batch.fit()), first)

    def _lines(self, batch: Batch, fits: Fits, first: int) -> Lines:
        design = self.collection.design
        column = fits.column - len(design.strata_columns) * (fits.column >= len(design.names))
        found = estimates(fits, design.sample, self.variance)
        return Lines(fits.model + first, batch.block.sizes[fits.model], column, found)


@dataclass(frozen=True, eq=False)
class Redraw(Tabulate):
    """Measures each line's normal score, NaN if it has none, and its draws for the step-down."""

    allowances: Floats
    multipliers: Multipliers

    def parts(self) -> list[range]:
        return self.collection.parts(self.multipliers.rows_per_block(len(self.collection.design.sample)))

    def __call__(self, part: range) -> Iterator[Measured]:
        batch = self.collection.batch(part)
        lines = self._lines(batch, fits := _in_order(batch.fit(directions=True)), part.start)
        scores = np.abs(widened(lines.estimates, self.allowances[lines.column]).normal_score)
        yield Measured(
            scores, nulls=[Null(scores, self.multipliers.apply(fits.directions), np.flatnonzero(fits.ok))]
        )


def _in_order(fits: Fits) -> Fits:
    return entries(fits, np.lexsort((fits.column, fits.model)))
