"""One model in the coordinates that the bounds work in: standardised, and free of its constraints."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays import Floats
from ..engine import Objective, Restriction
from ..errors import InputError
from ..losses import ConditionalLogit
from ..tolerances import TINY_ROOT
from .expansion import Enclosure
from .radii import ROUNDING
from .stack import Stack


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The caller's coefficients are back @ (origin + free @ z), and `objective` is a function of z."""

    whole: Objective  # the objective in the caller's units
    objective: Objective
    back: Floats
    origin: Floats
    free: Floats  # orthonormal columns that span the moves which the constraints allow
    cancellation: float = 1.0  # how much eliminating the constraints magnifies rounding errors

    @classmethod
    def of(cls, whole: Objective, restriction: Restriction) -> Self:
        """Reads only the constraints from `restriction`, never its fit."""
        if isinstance(whole.sample.family, ConditionalLogit):
            raise InputError(
                "Certificates and deletions are not available for matched sets. "
                "If the strata are large, write them as a factor in the formula."
            )
        standard, back = whole.standardised()
        count, k = restriction.matrix.shape
        if not count:
            return cls(whole, standard, back, np.zeros(k), np.eye(k))
        rows = restriction.matrix @ back
        lengths = np.linalg.norm(rows, axis=1)
        left, sizes, axes = np.linalg.svd(rows / lengths[:, None])
        origin = axes[:count].T @ (left.T @ (restriction.values / lengths) / sizes)
        free = axes[count:].T
        sample = replace(standard.sample, offset=standard.sample.offset + origin @ standard.columns)
        columns, gross = free.T @ standard.columns, np.abs(standard.columns).sum(axis=0)
        lost = np.linalg.norm(gross) / max(np.linalg.norm(columns, axis=1).min(), TINY_ROOT)
        lost += (np.abs(origin).max() * gross / (1 + np.abs(sample.offset))).mean()
        return cls(whole, Objective(sample, columns), back, origin, free, float(lost / sizes.min()))

    @property
    def stack(self) -> Stack:
        """The stack of `objective` alone."""
        return replace(Stack.of(self.objective), cancellation=self.cancellation)

    @property
    def constrained(self) -> bool:
        return self.free.shape[1] < len(self.free)

    @property
    def basis(self) -> Floats:
        """Turns a move in z into one in the caller's coefficients."""
        return self.back @ self.free

    def point(self, coef: Floats) -> Floats:
        """The z nearest to the caller's coefficients."""
        return (np.linalg.solve(self.back, coef) - self.origin) @ self.free

    def coefficients(self, points: Floats) -> Floats:
        """The caller's coefficients at each z."""
        return (self.origin + points @ self.free.T) @ self.back.T

    def rounding(self, points: Floats) -> Floats:
        """What converting each z can cost each coefficient. It matters when a column's mean is huge."""
        sizes = np.abs(self.origin + points @ self.free.T)
        if self.constrained:  # rotating mixes the coordinates
            sizes = sizes + sizes.max(axis=-1, keepdims=True)
        return ROUNDING * self.cancellation * sizes @ np.abs(self.back).T

    def margins(self, enclosure: Enclosure) -> Floats:
        """How far each of the root's coefficients can be from the centre's."""
        margins = enclosure.margins(self.basis) + self.rounding(enclosure.centre)
        return np.where(enclosure.holds[:, None], margins, np.inf)
