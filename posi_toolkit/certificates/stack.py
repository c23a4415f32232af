"""Many objectives of one shape, evaluated together."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Booleans, Floats, read_only
from ..data import Sample
from ..engine import Objective
from ..kernels.stack import evaluate_cox
from ..losses import Cox, SingleIndex

# The number of values in a stack's largest array: enough to hide NumPy's overhead, few enough for the cache.
STACK_SIZE = 400_000


class Derivatives(NamedTuple):
    """A stack's derivatives at one point each. Every field's first axis runs over the problems.

    Attributes
    ----------
    slope, curve
        The rows' weighted l' and l''; for Cox, expected less observed events, and expected events.
    cancellation
        How many times larger rounding errors are than in a plain sum.
    value
        Cox only: the objective.
    """

    gradient: Floats
    hessian: Floats
    eta: Floats
    slope: Floats
    curve: Floats
    cancellation: Floats | float = 1.0
    value: Floats | None = None


@dataclass(frozen=True, eq=False)
class Stack:
    """Objectives that share a family and, for Cox, times and strata.

    Attributes
    ----------
    columns
        Shaped (problems, coefficients, rows), and standardised.
    y, weights, offset
        Shaped (problems, rows). Here and in `columns`, a first axis of length 1 serves every problem.
    held
        Shaped (problems, coefficients): aliased coefficients, which stay where they are.
    cancellation
        How many times larger the columns' errors are than a single rounding.
    """

    sample: Sample
    columns: Floats
    y: Floats
    weights: Floats
    offset: Floats
    held: Booleans | None = None
    cancellation: float = 1.0

    @classmethod
    def of(cls, objective: Objective) -> Self:
        """The stack of one objective."""
        sample = objective.sample
        return cls(sample, objective.columns[None], sample.y[None], sample.weights[None], sample.offset[None])

    @property
    def cox(self) -> bool:
        return isinstance(self.sample.family, Cox)

    def without(self, deleted: Booleans) -> Self:
        """A problem for each row of `deleted`, which marks the rows to leave out."""
        return replace(self, weights=self.weights * ~deleted)

    def predictors(self, coef: Floats) -> Floats:
        """x'coef for each problem and row, without the offset."""
        return coef @ self.columns[0] if len(self.columns) == 1 else (coef[:, None] @ self.columns)[:, 0]

    def derivatives(self, coef: Floats) -> Derivatives:
        """The derivatives of problem m at coef[m]."""
        family = self.sample.family
        if not isinstance(family, SingleIndex):
            return self._cox_derivatives(coef)
        eta = self.predictors(coef) + self.offset
        slope, curve = (
            np.where(self.weights > 0, self.weights * part, 0.0) for part in family.derivatives(eta, self.y)
        )
        gradient = (self.columns @ slope[:, :, None])[:, :, 0]
        hessian = (self.columns * curve[:, None]) @ self.columns.mT
        # Probit's derivatives come from a series that is good to about 13 digits, not 16.
        series = family.convex and family.curvature is None
        return Derivatives(gradient, hessian, eta, slope, curve, self.cancellation * (100 if series else 1))

    def holding_aliases(self, problems: Booleans) -> Self:
        """The same, with the columns held that earlier ones reproduce exactly in the marked problems."""
        held = np.zeros((len(problems), self.columns.shape[1]), bool)
        for m in np.flatnonzero(problems):
            present = self.weights[m % len(self.weights)] > 0
            held[m] = self._aliases(self.columns[m % len(self.columns)][:, present], present)
        return replace(self, held=held) if held.any() else self

    def _aliases(self, columns: Floats, present: Booleans) -> Booleans:
        sizes = np.linalg.norm(columns, axis=1)
        if self.cox:
            strata = np.zeros(len(present), int) if self.sample.strata is None else self.sample.strata
            columns = columns - columns[:, np.searchsorted(strata[present], strata[present])]
        basis, aliased = np.zeros(columns.shape), np.ones(len(columns), bool)
        for j, column in enumerate(columns):
            for _ in range(2):  # the second pass removes the first one's rounding
                column = column - (basis[:j] @ column) @ basis[:j]
            if (size := np.linalg.norm(column)) > 1e-13 * sizes[j]:
                basis[j], aliased[j] = column / size, False
        return aliased

    def _cox_derivatives(self, coef: Floats) -> Derivatives:
        (count, k), n = coef.shape, len(self.sample)
        template = Objective(replace(self.sample, clusters=None), self.columns[0])
        fitter = replace(template.fitter, max_iterations=0)
        rows, sets, _, solver, *_ = fitter.run(template.whole).workspace
        observations = np.empty((count, 3, n))
        observations[:, 0], observations[:, 1] = self.y, self.weights
        observations[:, 2] = self.offset - self.offset.mean(axis=1, keepdims=True)
        gradient, hessian, curve, values = (np.empty((count, *shape)) for shape in ([k], [k, k], [n], []))
        given = map(read_only, (self.columns, observations, coef))
        problem = fitter.problem()._replace(has_offset=True)
        evaluate_cox(problem, rows, sets, solver, *given, gradient, hessian, curve, values)
        eta, slope = self.predictors(coef) + observations[:, 2], curve - self.weights * self.y
        return Derivatives(gradient, hessian, eta, slope, curve, self.cancellation, values)
