"""Negative binomial regression with a given dispersion."""

import math

from ..checks import check_positive
from ..kernels.compile import pointwise
from ..kernels.special import exp, softplus
from .poisson import LogLink


@pointwise
def negative_binomial_value(eta: float, y: float, alpha: float) -> float:
    odds = eta + math.log(alpha)
    return softplus(odds) / alpha + y * softplus(-odds)


@pointwise
def negative_binomial_derivatives(eta: float, y: float, alpha: float) -> tuple[float, float]:
    mean = exp(eta if eta < 600 else 600.0)
    shrink = 1 / (1 + alpha * mean)
    return (mean - y) * shrink, (1 + alpha * y) * (mean * shrink) * shrink


class NegativeBinomial(LogLink):
    """Negative binomial regression with a log link and variance ``mu + alpha mu^2``.

    Parameters
    ----------
    alpha : float
        The dispersion, held fixed in every model: 1 / theta in R. `estimate_alpha` finds one.

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> pt.NegativeBinomial(alpha=0.5)
    negative binomial (alpha = 0.5)
    """

    unit_dispersion = True
    counts_events = True
    pointwise_value = staticmethod(negative_binomial_value)
    pointwise_derivatives = staticmethod(negative_binomial_derivatives)

    def __init__(self, alpha: float) -> None:
        self.alpha = self.parameter = check_positive("alpha", alpha)
        self.name = f"negative binomial (alpha = {alpha:g})"
