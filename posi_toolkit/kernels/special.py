"""Special functions without branches or library calls, so that loops over them vectorise."""

import math
from typing import Any

import numpy as np
from scipy.special import erfcx

from .compile import pointwise

_LOG2_E = 1 / math.log(2)
_LOG_2_HIGH = 0.693147180369123816490  # its last 21 bits are zero, so multiples are exact
_LOG_2_LOW = 1.90821492927058770002e-10
_TAYLOR = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])


@pointwise
def exp(x: float) -> float:
    """The exponential to one unit in the last place, several times faster than `math.exp` in a loop.

    It saturates at exp(-708) and exp(709). Use it inside the functions of a `Loss`.

    Examples
    --------
    >>> from posi_toolkit.losses import exp
    >>> round(float(exp(1.0)), 12)
    2.718281828459
    """
    x = -708.0 if x < -708.0 else x
    x = 709.0 if x > 709.0 else x
    twos = np.rint(x * _LOG2_E)
    rest = (x - twos * _LOG_2_HIGH) - twos * _LOG_2_LOW
    series = _TAYLOR[0]
    for power in range(1, 14):
        series = series * rest + _TAYLOR[power]
    # Adding 2^52 leaves the biased exponent in the low bits, from where a shift puts it in place.
    return series * np.int64(np.float64(twos + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)


@pointwise
def sigmoids(x: float) -> tuple[float, float]:
    """The logistic function at x and at -x, each to full relative accuracy."""
    tail = exp(-abs(x))
    large = 1 / (1 + tail)
    small = tail * large
    return (large if x > 0 else small), (small if x > 0 else large)


@pointwise
def softplus(x: float) -> float:
    """log(1 + exp(x)) without overflow."""
    return max(x, 0.0) + math.log1p(exp(-abs(x)))


_PIVOT = 5.0
_DEGREE = 22


def _excess_polynomial() -> np.ndarray:
    """Interpolate (x + pivot) normal_excess(x), which is smooth in (x - pivot) / (x + pivot)."""

    def scaled_excess(mapped: Any) -> Any:
        x = _PIVOT * (1 + mapped) / (1 - mapped)
        fraction = np.zeros_like(x)
        for depth in range(400, 0, -1):  # Laplace's continued fraction, which has no cancellation
            fraction = depth / (x + fraction)
        direct = math.sqrt(2 / math.pi) / erfcx(x / math.sqrt(2)) - x
        return (x + _PIVOT) * np.where(x > 1.5, fraction, direct)

    series: Any = np.polynomial.Chebyshev.interpolate(scaled_excess, _DEGREE).coef
    return np.polynomial.chebyshev.cheb2poly(series)[::-1].copy()


_EXCESS = _excess_polynomial()


@pointwise
def normal_excess(x: float) -> float:
    """E[Z - x | Z > x] for a standard normal Z and x >= 0: the normal hazard, less x."""
    inverse = 1 / (x + _PIVOT)
    mapped = (x - _PIVOT) * inverse
    series = _EXCESS[0]
    for power in range(1, _DEGREE + 1):
        series = series * mapped + _EXCESS[power]
    return series * inverse
