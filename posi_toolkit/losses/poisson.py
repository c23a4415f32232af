"""Poisson regression."""

from typing import Any

import numpy as np

from ..arrays import Floats
from ..kernels.compile import pointwise
from ..kernels.special import exp
from .family import Dispersion
from .single_index import SingleIndex


@pointwise
def poisson_value(eta: float, y: float, _: float) -> float:
    return exp(eta) - y * eta


@pointwise
def poisson_derivatives(eta: float, y: float, _: float) -> tuple[float, float]:
    mean = exp(eta)
    return mean - y, mean


class LogLink(SingleIndex):
    """A loss for a non-negative response whose mean is exp(eta)."""

    curvature = 1.0
    boundaries = (0.0,)
    biased_by_groups = False
    response_range = "values of 0 or more"

    def in_range(self, y: Floats) -> Any:
        return y >= 0

    def start(self, y: Floats, weights: Floats) -> float:
        mean = float(y @ weights / weights.sum())
        return float(np.log(mean)) if mean > 0 else 0.0

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def information(self, eta: Floats) -> Floats:
        return self.derivatives(eta, self.mean(eta))[1]


class Poisson(LogLink):
    """Poisson regression, ``family="poisson"``. The response need not be a whole number.

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> pt.Poisson().derivatives([0.0], 3.0)
    (array([-2.]), array([1.]))
    """

    name = "poisson"
    dispersion = Dispersion.PEARSON
    unit_dispersion = True
    counts_events = True
    pointwise_value = staticmethod(poisson_value)
    pointwise_derivatives = staticmethod(poisson_derivatives)
