"""The score test of `screen`, turned round: one column is tested, against the null model of each response."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Floats
from ..engine import Added, Fitter, Residualiser
from ..inference import Estimates
from ..models import Design
from .focus import Focus, split_off
from .null_model import NullModel
from .score import Residualised, ScoreTest


@dataclass(frozen=True, eq=False)
class ResponseScores:
    """Tests the coefficient of `column`, beside the other columns of `design`."""

    design: Design
    column: Floats

    @classmethod
    def of_focus(cls, design: Design, focus: Focus) -> list[Self]:
        """One for each line; none if the scores are not sums over independent units."""
        if design.sample.two_way:
            return []
        return [cls(*split_off(design, line)) for line in focus.lines]

    def of_responses(self, values: Floats, wald: Estimates) -> tuple[Floats, Floats]:
        """Each response's deviate and step, side by side, and its scores by unit."""
        sample = self.design.sample
        if not len(values):
            return np.zeros((0, 2)), np.zeros((0, sample.n_units))
        fitter, columns = Fitter.of(self.design), Added(np.where(np.isnan(values), np.nan, self.column))
        test = _OfEach(self.design, fitter, NullModel.of(fitter, columns, values))
        scores = test.of_columns(columns, wald if sample.clustered else None)
        return np.column_stack([scores.deviate, scores.step]), test.directions(columns)


class _OfEach(ScoreTest):
    """Its null model has a fit for each of the columns that it is given."""

    @cached_property
    def _residualise(self) -> Residualiser:
        return Residualiser(self.design, self.design.sample.weights)

    def _groups(self, columns: Added) -> Iterator[Residualised]:
        if len(which := np.flatnonzero(self.null.usable)):
            null = self.null.take(which)
            units, lengths = self._residualise.with_lengths(columns.values[which], null.information)
            yield Residualised(which, null, units, lengths, self._residualise.room[None])
