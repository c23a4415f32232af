"""Probit regression."""

import math

import numpy as np
from scipy.special import erfcx, ndtr

from ..arrays import Floats
from ..kernels.compile import pointwise
from ..kernels.special import exp, normal_excess
from .binomial import Proportion

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_BOUND_ROUNDING = 1e-12  # the two terms of the curvature bound cancel far in one tail


@pointwise
def probit_value(eta: float, y: float, _: float) -> float:
    size = abs(eta)
    surprise = 0.5 * size * size + _LOG_ROOT_TWO_PI + math.log(size + normal_excess(size))
    unlikely = 1 - y if eta > 0 else y
    return unlikely * surprise - (1 - unlikely) * math.log1p(-exp(-surprise))


@pointwise
def probit_derivatives(eta: float, y: float, _: float) -> tuple[float, float]:
    # The slopes for the less likely outcome and for the other, both free of cancellation in the tails.
    size = abs(eta)
    excess = normal_excess(size)
    steep = size + excess
    density = exp(-0.5 * size * size - _LOG_ROOT_TWO_PI)
    gentle = density * steep / (steep - density)
    unlikely, likely = (1 - y if eta > 0 else y), (y if eta > 0 else 1 - y)
    first = unlikely * steep - likely * gentle
    return (first if eta > 0 else -first), unlikely * steep * excess + likely * gentle * (gentle + size)


class Probit(Proportion):
    """Probit regression, ``family="probit"``. It has no global curvature bound.

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> pt.Probit().value([0.0], 1.0).round(4)
    array([0.6931])
    """

    name = "probit"
    missing_bound = ""
    pointwise_value = staticmethod(probit_value)
    pointwise_derivatives = staticmethod(probit_derivatives)

    def mean(self, eta: Floats) -> Floats:
        return ndtr(eta)

    def information(self, eta: Floats) -> Floats:
        return self.derivatives(eta, self.mean(eta))[1]

    def curvature_near(self, eta: Floats, y: Floats, reach: Floats) -> Floats:
        # The mean of N(t, 1) given that it is positive bounds the ratio, and rises with the signed predictor.
        t = np.where(y == 1, eta, np.where(y == 0, -eta, np.abs(eta))) + reach
        return t + np.sqrt(2 / np.pi) / erfcx(-t / np.sqrt(2)) + _BOUND_ROUNDING * (1 + np.abs(t))
