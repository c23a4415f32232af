"""One model's total loss, as a function that can be evaluated anywhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Floats, Integers
from ..data import Sample
from ..kernels import state
from ..kernels.objective import value_at
from ..models import Block
from .fitter import Fitter
from .workspace import Workspace


@dataclass(frozen=True, eq=False)
class Objective:
    """The weighted sum of the rows' losses, or Cox's negative log partial likelihood.

    Attributes
    ----------
    sample
        Its weight functions have been applied. Weights may be zero.
    columns
        Shaped (coefficients, rows). With `intercept`, the first is all ones.
    """

    sample: Sample
    columns: Floats
    intercept: bool = False

    @classmethod
    def of(cls, fitter: Fitter, model: Sequence[int] | Integers) -> Self:
        """The objective of one of a fitter's models."""
        return cls(fitter.sample_of(model), fitter.columns[list(model)], fitter.intercept)

    @cached_property
    def fitter(self) -> Fitter:
        """The fitter of just these columns."""
        everything = np.ones(len(self.columns), bool)
        return Fitter(
            self.sample, self.columns, range(len(everything)), self.intercept, everything, everything
        )

    @property
    def whole(self) -> Block:
        """The block of the one model with every column."""
        return Block.of([range(len(self.columns))])

    def solve(self, start: Floats | None = None) -> tuple[Floats, Integers]:
        """The minimiser, with NaN for coefficients that have none, and each one's status code."""
        table = replace(self.fitter, start=start).run(self.whole).table
        return table[:, state.ESTIMATE], table[:, state.STATUS].astype(int)

    def value(self, coef: Floats) -> float:
        """The objective, up to a constant."""
        return float(self.values(np.asarray(coef, float)[None])[0])

    def values(self, coefs: Floats) -> Floats:
        """The objective at each row of `coefs`."""
        fitter, (rows, sets, _, solver, _, _, columns, *_) = self._evaluate(coefs[0])
        settings, k = (fitter.problem(), rows, sets, solver), len(self.columns)
        return np.array(
            [value_at(*settings, coef, k)[0] for coef in np.ascontiguousarray(coefs * columns.scale)]
        )

    def derivatives(self, coef: Floats) -> tuple[Floats, Floats]:
        """The gradient and the observed Hessian. For accuracy, call this on `standardised()`."""
        workspace = self._evaluate(coef)[1]
        scale, lower = workspace.columns.scale, np.tril(workspace.solver.hessian)
        return workspace.solver.gradient * scale, (lower + np.tril(lower, -1).T) * np.outer(scale, scale)

    def standardised(self) -> tuple[Self, Floats]:
        """The same model on centred, scaled columns, and the matrix that maps its coefficients back."""
        centre = self.columns.mean(axis=1) * self.fitter.problem().centred
        centre[: self.intercept] = 0.0
        columns = self.columns - centre[:, None]
        scale = np.abs(columns).mean(axis=1)
        scale[scale == 0] = 1.0
        back = np.diag(1 / scale)
        back[: self.intercept] -= centre / scale
        return replace(self, columns=columns / scale[:, None]), back

    def _evaluate(self, coef: Floats) -> tuple[Fitter, Workspace]:
        fitter = replace(self.fitter, intercept=False, start=np.asarray(coef, float), max_iterations=0)
        return fitter, fitter.run(self.whole).workspace
