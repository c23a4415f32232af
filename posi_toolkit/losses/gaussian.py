"""Least squares."""

from ..arrays import Floats
from ..kernels.compile import pointwise
from .single_index import SingleIndex


@pointwise
def squared_value(eta: float, y: float, _: float) -> float:
    return 0.5 * (eta - y) ** 2


@pointwise
def squared_derivatives(eta: float, y: float, _: float) -> tuple[float, float]:
    return eta - y, 1.0


class Gaussian(SingleIndex):
    """Least squares, ``family="gaussian"``.

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> pt.Gaussian().value([1.0, 3.0], 0.0)
    array([0.5, 4.5])
    """

    name = "gaussian"
    curvature = 0.0
    profiles_dispersion = True
    in_response_units = True
    biased_by_groups = False
    pointwise_value = staticmethod(squared_value)
    pointwise_derivatives = staticmethod(squared_derivatives)

    def start(self, y: Floats, weights: Floats) -> float:
        return float(y @ weights / weights.sum())
