"""Losses that are a sum over rows, and their multiples and sums."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..checks import check_positive
from ..errors import InputError
from ..kernels.compile import user_pointwise
from ..kernels.loops import RAISED, derivative_loop, run_loop, value_loop
from .family import Family


class SingleIndex(Family):
    """A loss l(eta, y) in one linear predictor, summed over rows.

    A subclass gives two compiled functions of (eta, y, parameter): the value, and the pair of
    derivatives in eta. Every use of the loss, from kernels or from NumPy, runs those two.
    """

    pointwise_value: Any
    pointwise_derivatives: Any
    parameter = 0.0
    response_range = "any finite number"

    def in_range(self, y: Floats) -> Any:
        """Which responses the loss accepts."""
        return np.isfinite(y)

    def start(self, y: Floats, weights: Floats) -> float:
        """A constant predictor from which Newton's method sets out."""
        return 0.0

    def information(self, eta: Floats) -> Floats:
        """The variance of l' that the model implies, up to a constant."""
        return np.ones_like(eta)

    def value(self, eta: ArrayLike, y: ArrayLike) -> Floats:
        """The loss of each element, up to a term in y alone."""
        return self._run(value_loop(self.pointwise_value).address, eta, y)[0]

    def derivatives(self, eta: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """The first and second derivatives in eta of each element's loss."""
        return self._run(derivative_loop(self.pointwise_derivatives).address, eta, y)

    def _run(self, address: int, eta: Any, y: Any) -> tuple[Floats, Floats]:
        rows = np.empty((5, *np.broadcast_shapes(np.shape(eta), np.shape(y))))
        rows[0], rows[1], rows[2] = eta, y, 1.0
        totals = np.empty(2)
        run_loop(address, self.parameter, rows.reshape(5, -1), totals)
        if totals[1] == RAISED:
            raise InputError(
                f"{self.name!r} raised an exception. It must return numbers for any predictor, infinite ones "
                "if need be: write 1 / x**2, not x**-2, which raises at 0."
            )
        return rows[3], rows[4]

    def check_response(self, y: Floats) -> None:
        """Refuse a response that the loss does not accept."""
        outside = y[~self.in_range(y)]
        if len(outside):
            raise InputError(
                f"The response holds {outside[0]:g}, but family {self.name!r} needs {self.response_range}. "
                "Recode the response or choose another family."
            )

    def __add__(self, other: "SingleIndex") -> "SingleIndex":
        return Mixture([(1.0, self), (1.0, other)]) if isinstance(other, SingleIndex) else NotImplemented

    def __mul__(self, factor: float) -> "SingleIndex":
        return Mixture([(check_positive("A loss's multiplier", factor), self)])

    __rmul__ = __mul__


class Mixture(SingleIndex):
    """A positive multiple of one loss, or the sum of two. It has their largest curvature bound."""

    def __init__(self, parts: list[tuple[float, SingleIndex]]) -> None:
        self.parts = parts
        self.name = " + ".join(f"{a:g} * ({loss})" if a != 1 else loss.name for a, loss in parts)
        bounds = [loss.curvature for _, loss in parts if loss.curvature is not None]
        self.curvature = max(bounds) if len(bounds) == len(parts) else None
        self.convex = all(loss.convex for _, loss in parts)
        self.proportions = any(loss.proportions for _, loss in parts)
        self.biased_by_groups = len(parts) > 1 or parts[0][1].biased_by_groups
        self.pointwise_value, self.pointwise_derivatives = _zero_value, _zero_derivatives
        for factor, loss in parts:
            self._accumulate(factor, loss)

    def _accumulate(self, factor: float, loss: SingleIndex) -> None:
        value_so_far, derivatives_so_far = self.pointwise_value, self.pointwise_derivatives
        its_value, its_derivatives = loss.pointwise_value, loss.pointwise_derivatives
        parameter = loss.parameter

        def value(eta: float, y: float, _: float) -> float:
            return value_so_far(eta, y, 0.0) + factor * its_value(eta, y, parameter)

        def derivatives(eta: float, y: float, _: float) -> tuple[float, float]:
            first, second = derivatives_so_far(eta, y, 0.0)
            its_first, its_second = its_derivatives(eta, y, parameter)
            return first + factor * its_first, second + factor * its_second

        self.pointwise_value, self.pointwise_derivatives = user_pointwise(value), user_pointwise(derivatives)

    @property
    def missing_bound(self) -> str:
        if not self.convex:
            return "no bound is known on the curvature of a mixture with a non-convex loss"
        return next(filter(None, (loss.missing_bound for _, loss in self.parts)), "")

    def curvature_near(self, eta: Floats, y: Floats, reach: Floats) -> Floats | float:
        return functools.reduce(np.maximum, (loss.curvature_near(eta, y, reach) for _, loss in self.parts))

    def check_response(self, y: Floats) -> None:
        for _, loss in self.parts:
            loss.check_response(y)

    def start(self, y: Floats, weights: Floats) -> float:
        return self.parts[0][1].start(y, weights)

    def mean(self, eta: Floats) -> Floats:
        return self.parts[0][1].mean(eta)


_zero_value: Callable[..., float] = user_pointwise(lambda eta, y, parameter: 0.0)
_zero_derivatives: Callable[..., tuple[float, float]] = user_pointwise(lambda eta, y, parameter: (0.0, 0.0))
