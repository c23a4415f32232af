"""Many objectives of one shape, evaluated together."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Booleans, Floats
from ..engine import Objective, cox_derivatives
from ..losses import SingleIndex
from ..models import Sample
from .radii import ROUNDING

# The number of values in a stack's largest array: enough to hide NumPy's overhead, few enough for the cache.
STACK_SIZE = 400_000
_SERIES_ROUNDING = 100  # probit's derivatives come from a series that is good to about 13 digits, not 16


class Derivatives(NamedTuple):
    """A stack's derivatives at one point each. Every field's first axis runs over the problems."""

    gradient: Floats
    hessian: Floats
    eta: Floats
    slope: Floats  # the rows' weighted l'; for Cox, expected less observed events
    curve: Floats  # their weighted l''; for Cox, expected events
    cancellation: Floats | float = 1.0  # how many times larger rounding errors are than in a plain sum
    value: Floats | None = None  # for Cox only, the objective


@dataclass(frozen=True, eq=False)
class Stack:
    """Objectives that share a family and, for Cox, times and strata.

    An array whose first axis has length 1 serves every problem.
    """

    sample: Sample
    columns: Floats  # shaped (problems, coefficients, rows), and standardised
    y: Floats  # this and the next two are shaped (problems, rows)
    weights: Floats
    offset: Floats
    held: Booleans | None = None  # shaped (problems, coefficients): aliased ones, which stay where they are
    cancellation: float = 1.0  # how many times larger the columns' errors are than a single rounding

    @classmethod
    def of(cls, objective: Objective) -> Self:
        """The stack of one objective."""
        sample = objective.sample
        return cls(sample, objective.columns[None], sample.y[None], sample.weights[None], sample.offset[None])

    @property
    def cox(self) -> bool:
        return self.sample.family.survival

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
        weighted = (self.weights * part for part in family.derivatives(eta, self.y))
        slope, curve = (np.where(self.weights > 0, part, 0.0) for part in weighted)
        gradient = (self.columns @ slope[:, :, None])[:, :, 0]
        hessian = (self.columns * curve[:, None]) @ self.columns.mT
        lost = _SERIES_ROUNDING if family.convex and family.curvature is None else 1
        return Derivatives(gradient, hessian, eta, slope, curve, self.cancellation * lost)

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
            strata = self.sample.stratum[present]
            columns = columns - columns[:, np.searchsorted(strata, strata)]
        basis, aliased = np.zeros(columns.shape), np.ones(len(columns), bool)
        for j, column in enumerate(columns):
            for _ in range(2):  # the second pass removes the first one's rounding
                column = column - (basis[:j] @ column) @ basis[:j]
            if (size := np.linalg.norm(column)) > ROUNDING * sizes[j]:
                basis[j], aliased[j] = column / size, False
        return aliased

    def _cox_derivatives(self, coef: Floats) -> Derivatives:
        offset = self.offset - self.offset.mean(axis=1, keepdims=True)
        problems = self.columns, self.y, self.weights, offset, coef
        value, gradient, hessian, expected = cox_derivatives(self.sample, *problems)
        eta, slope = self.predictors(coef) + offset, expected - self.weights * self.y
        return Derivatives(gradient, hessian, eta, slope, expected, self.cancellation, value)


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix times its vector."""
    return (matrices @ vectors[..., None])[..., 0]
