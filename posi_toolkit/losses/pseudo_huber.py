"""A smooth robust loss."""

import math

import numpy as np

from ..arrays import Floats
from ..checks import check_positive
from ..errors import InputError
from ..kernels.compile import pointwise
from .single_index import SingleIndex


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
    scale : float, optional
        The residual size, in the response's units, at which the loss turns linear. By default it is 1.345
        robust standard deviations of the largest model's residuals, or more if a smaller model needs that.
        It is held fixed in every model. One so small that few residuals lie within it is refused.

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> pt.PseudoHuber(scale=2.0).curvature
    0.75
    >>> y = [0.1, 0.9, 2.2, 2.9, 40, 5.1, 5.8]
    >>> round(float(pt.fit(list(range(7)), y, family=pt.PseudoHuber()).coef["x0"]), 1)
    1.0
    """

    in_response_units = True
    biased_by_groups = False
    pointwise_value = staticmethod(pseudo_huber_value)
    pointwise_derivatives = staticmethod(pseudo_huber_derivatives)

    def __init__(self, scale: float | None = None) -> None:
        self.scale = None if scale is None else check_positive("scale", scale)
        self.curvature = None if self.scale is None else 1.5 / self.scale
        self.name = "pseudo-Huber" if scale is None else f"pseudo-Huber (scale = {scale:g})"

    @property
    def parameter(self) -> float:  # type: ignore[override]
        if self.scale is None:
            raise InputError("PseudoHuber() finds a scale only as a fit's family. Here, give it one.")
        return self.scale

    def start(self, y: Floats, weights: Floats) -> float:
        return float(np.median(y))
