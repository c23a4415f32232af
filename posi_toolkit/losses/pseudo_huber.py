"""A smooth robust loss."""

import math

import numpy as np

from ..arrays import Floats
from ..kernels.compile import pointwise
from .base import SingleIndex, positive


@pointwise
def pseudo_huber_value(eta: float, y: float, scale: float) -> float:
    return (eta - y) ** 2 / (1 + math.sqrt(1 + ((eta - y) / scale) ** 2))


@pointwise
def pseudo_huber_derivatives(eta: float, y: float, scale: float) -> tuple[float, float]:
    shrink = 1 / math.sqrt(1 + ((eta - y) * (1 / scale)) ** 2)
    return (eta - y) * shrink, shrink * shrink * shrink


class PseudoHuber(SingleIndex):
    """Robust regression: quadratic for small residuals, and linear for large ones.

    Parameters
    ----------
    scale : float
        The residual size, in the response's units, at which the loss turns linear. About 1.3
        robust standard deviations of the residuals is usual. It is held fixed in every model.

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> pt.PseudoHuber(scale=2.0).curvature
    0.75
    """

    in_response_units = True
    biased_by_groups = False
    pointwise_value = staticmethod(pseudo_huber_value)
    pointwise_derivatives = staticmethod(pseudo_huber_derivatives)

    def __init__(self, scale: float) -> None:
        self.scale = self.parameter = positive(scale, "scale")
        self.curvature = 1.5 / self.scale
        self.name = f"pseudo-Huber (scale = {scale:g})"

    def start(self, y: Floats, weights: Floats) -> float:
        return float(np.median(y))
