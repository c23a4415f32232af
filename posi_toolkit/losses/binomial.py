"""Logistic regression."""

from typing import Any

from scipy.special import expit

from ..arrays import Floats
from ..kernels.compile import pointwise
from ..kernels.special import sigmoids, softplus
from .family import Dispersion
from .single_index import SingleIndex


@pointwise
def logistic_value(eta: float, y: float, _: float) -> float:
    return softplus(-abs(eta)) + ((1 - y) * eta if eta > 0 else -y * eta)


@pointwise
def logistic_derivatives(eta: float, y: float, _: float) -> tuple[float, float]:
    success, failure = sigmoids(eta)
    return (1 - y) * success - y * failure, success * failure


class Proportion(SingleIndex):
    """A loss for a binary response or a share of trials."""

    proportions = True
    unit_dispersion = True
    counts_events = True
    boundaries = (0.0, 1.0)
    response_range = "values from 0 to 1"

    def in_range(self, y: Floats) -> Any:
        return (y >= 0) & (y <= 1)


class Binomial(Proportion):
    """Logistic regression, ``family="binomial"``.

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> pt.Binomial().derivatives([0.0], 1.0)
    (array([-0.5]), array([0.25]))
    """

    name = "binomial"
    curvature = 1.0
    dispersion = Dispersion.PEARSON
    pointwise_value = staticmethod(logistic_value)
    pointwise_derivatives = staticmethod(logistic_derivatives)

    def mean(self, eta: Floats) -> Floats:
        return expit(eta)

    def information(self, eta: Floats) -> Floats:
        return self.derivatives(eta, 0.0)[1]
