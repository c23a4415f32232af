"""The estimates of a collection's models."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Integers, entries
from ..inference import Estimates, estimates
from .collection import Batch, Collection
from .sweep import Measured

_BLOCK_LINES = 4096


class Lines(NamedTuple):
    """One entry for each covered coefficient of each model: its model's number and size, and its column."""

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
        fits = batch.fit()
        fits = entries(fits, np.lexsort((fits.column, fits.model)))
        found = estimates(fits, self.collection.design.sample, self.variance)
        return Lines(fits.model + first, batch.block.sizes[fits.model], fits.column, found)
