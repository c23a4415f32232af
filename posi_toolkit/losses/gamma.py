"""Gamma regression with a log link."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from ..arrays import Floats
from ..kernels.compile import pointwise
from ..kernels.special import exp
from .poisson import LogLink

_LEAST_DEVIANCE = 1e-10  # a row: below it, the difference from the saturated loss is rounding


@pointwise
def gamma_value(eta: float, y: float, _: float) -> float:
    return y * exp(-eta) + eta


@pointwise
def gamma_derivatives(eta: float, y: float, _: float) -> tuple[float, float]:
    ratio = y * exp(-eta)
    return 1 - ratio, ratio


class Gamma(LogLink):
    """Gamma regression with a log link, ``family="gamma"``.

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> pt.Gamma().derivatives([0.0], 3.0)
    (array([-2.]), array([3.]))
    """

    name = "gamma"
    profiles_dispersion = True
    response_range = "values above 0"
    pointwise_value = staticmethod(gamma_value)
    pointwise_derivatives = staticmethod(gamma_derivatives)

    def in_range(self, y: Floats) -> Any:
        return y > 0

    def deviance(self, loss: Floats, least: float, y: Floats, weights: Floats) -> Floats:
        n = weights.sum()
        shape = n / np.maximum(2 * (loss - weights @ (1 + np.log(y))), _LEAST_DEVIANCE * n)
        return 2 * n * (gammaln(shape) + shape - shape * np.log(shape))
