"""One model's total loss, as a function that can be evaluated anywhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Floats, Integers
from ..kernels.objective import value_at
from ..models import Sample
from .fitter import Fitter
from .workspace import Workspace


@dataclass(frozen=True, eq=False)
class Objective:
    """The weighted sum of the rows' losses, or Cox's negative log partial likelihood."""

    sample: Sample  # with its weight functions applied; weights may be zero
    columns: Floats  # shaped (coefficients, rows); with `intercept`, the first is all ones
    intercept: bool = False

    @classmethod
    def of(cls, fitter: Fitter, model: Sequence[int] | Integers) -> Self:
        """The objective of one of a fitter's models."""
        return cls(fitter.sample_of(model), fitter.columns[list(model)], fitter.intercept)

    @cached_property
    def fitter(self) -> Fitter:
        """The fitter of just these columns."""
        everything = np.ones(len(self.columns), bool)
        names = range(len(everything))
        return Fitter(self.sample, self.columns, names, self.intercept, everything, everything)

    def solve(self, start: Floats | None = None) -> Floats:
        """The minimiser, with NaN for coefficients that have none."""
        return replace(self.fitter, start=start).fit(self.fitter.whole).estimate

    def values(self, coefs: Floats) -> Floats:
        """The objective at each row of `coefs`, up to a constant."""
        fitter, at = self._evaluate(coefs[0])
        settings, k = (fitter.problem(), at.rows, at.sets, at.solver), len(self.columns)
        standard = np.ascontiguousarray(coefs * at.columns.scale)
        return np.array([value_at(*settings, coef, k)[0] for coef in standard])

    def gradient(self, coef: Floats) -> Floats:
        """For accuracy, call this on `standardised()`."""
        at = self._evaluate(coef)[1]
        return at.solver.gradient * at.columns.scale

    def standardised(self) -> tuple[Self, Floats]:
        """The same model on centred, scaled columns, and the matrix that maps its coefficients back."""
        columns, centre, scale = standardise(self.columns, self.intercept, self.sample.family.conditional)
        back = np.diag(1 / scale)
        back[: self.intercept] -= centre / scale
        return replace(self, columns=columns), back

    def _evaluate(self, coef: Floats) -> tuple[Fitter, Workspace]:
        fitter = replace(self.fitter, intercept=False, start=np.asarray(coef, float), max_iterations=0)
        return fitter, fitter.run(fitter.whole)[0].workspace


def standardise(columns: Floats, intercept: bool, conditional: bool) -> tuple[Floats, Floats, Floats]:
    """Columns of mean size 1, with their centres and scales. They are centred if that changes no fit."""
    centre = columns.mean(axis=1) if intercept or conditional else np.zeros(len(columns))
    centre[:intercept] = 0.0
    centred = columns - centre[:, None]
    scale = np.abs(centred).mean(axis=1)
    scale[scale == 0] = 1.0
    return centred / scale[:, None], centre, scale
