"""A user's own convex loss, and the numerical check of its derivatives."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import NumbaError

from ..arrays import Floats
from ..checks import check_positive
from ..errors import InputError
from ..kernels.compile import user_pointwise
from ..tolerances import TINY
from .single_index import SingleIndex

_STEPS = 10.0 ** -np.arange(2, 8)
_AGREEMENT = 1e-4  # the relative error that the best of those steps may leave
_ROUNDING = 1e-14  # of one value of the loss


class Loss(SingleIndex):
    """Your own smooth convex loss of a linear predictor, compiled into the kernels.

    Parameters
    ----------
    value : callable
        ``value(eta, y)``: one row's loss, in arithmetic that Numba can compile.
    derivatives : callable
        ``derivatives(eta, y)``: its first and second derivatives in eta. Each use checks them
        against `value` numerically, on the responses at hand.
    curvature : float, optional
        A kappa with ``|l'''| <= kappa l''`` everywhere. Certificates decline without it.
    name : str

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> from posi_toolkit.losses import exp
    >>> linex = pt.Loss(
    ...     value=lambda eta, y: exp(eta - y) - (eta - y),
    ...     derivatives=lambda eta, y: (exp(eta - y) - 1, exp(eta - y)),
    ...     curvature=1.0,
    ... )
    >>> (linex + 0.5 * pt.Gaussian()).curvature
    1.0
    """

    in_response_units = True  # or else of unknown scale

    def __init__(
        self,
        value: Callable[[float, float], float],
        derivatives: Callable[[float, float], tuple[float, float]],
        curvature: float | None = None,
        name: str = "custom loss",
    ) -> None:
        if not (callable(value) and callable(derivatives)):
            raise InputError("value and derivatives must be functions of (eta, y).")
        its_value, its_derivatives = user_pointwise(value), user_pointwise(derivatives)

        def as_floats(eta: float, y: float, _: float) -> tuple[float, float]:
            first, second = its_derivatives(eta, y)
            return float(first), float(second)

        self.pointwise_value = user_pointwise(lambda eta, y, _: float(its_value(eta, y)))
        self.pointwise_derivatives = user_pointwise(as_floats)
        self.curvature = curvature if curvature in (None, 0) else check_positive("curvature", curvature)
        self.name, self.biased_by_groups = name, self.curvature != 0

    def start(self, y: Floats, weights: Floats) -> float:
        # The link is unknown: try the centres that suit a logit, an identity and a log.
        centres = [0.0, float(np.median(y)), float(np.log1p(np.abs(y).mean()))]
        with np.errstate(all="ignore"):
            totals = np.array([self.value(centre, y) @ weights for centre in centres])
        return centres[int(np.argmin(np.nan_to_num(totals, nan=np.inf)))]

    def check_response(self, y: Floats) -> None:
        check_derivatives(self, y)


def check_derivatives(loss: SingleIndex, y: Floats) -> None:
    """Compare a loss's derivatives, convexity and curvature bound with finite differences."""
    responses = np.quantile(y, np.linspace(0, 1, 9), method="nearest")[:, None]
    try:
        eta = loss.start(y, np.ones(len(y))) + np.linspace(-3.03, 2.98, 25)
        first, second = loss.derivatives(eta, responses)
    except NumbaError as error:
        raise InputError(
            f"Numba could not compile {loss.name!r}. Its functions must take and return floats, and use only "
            "arithmetic, `math`, NumPy's scalar functions and `posi_toolkit.losses.exp`."
        ) from error

    def refuse(wrong: Any, problem: str) -> None:
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise InputError(
                f"{loss.name!r}: at eta = {eta[column]:.4g}, y = {responses[row, 0]:g}, {problem}."
            )

    def differences(function: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """Central differences at several steps, and their rounding errors."""
        steps = _STEPS[:, None, None]
        above, below = function(eta + steps), function(eta - steps)
        slopes = (above - below) / ((eta + steps) - (eta - steps))
        return slopes, _ROUNDING * (abs(above) + abs(below)) / steps

    def disagrees(claimed: Floats, function: Callable[[Floats], Floats]) -> Any:
        slopes, rounding = differences(function)
        errors = abs(slopes - claimed)
        # A step so small that rounding swamps the answer must not vouch for it.
        return ~((errors <= _AGREEMENT * abs(claimed) + rounding[:1] + TINY).any(axis=0))

    with np.errstate(all="ignore"):
        finite = np.isfinite(first + second + loss.value(eta, responses))
        refuse(~finite, "the loss or a derivative is not finite. Check the response's range")
        wrong = disagrees(first, lambda at: loss.value(at, responses))
        refuse(wrong, "the first derivative does not match the value. Correct one of them")
        wrong = disagrees(second, lambda at: loss.derivatives(at, responses)[0])
        refuse(wrong, "the second derivative does not match the first. Correct one of them")
        if loss.convex:
            refuse(second < 0, "the second derivative is negative, but the loss must be convex")
        if loss.curvature is not None:
            third, rounding = differences(lambda at: loss.derivatives(at, responses)[1])
            wrong = (abs(third) > (1 + _AGREEMENT) * loss.curvature * second + rounding).sum(axis=0) > 2
            refuse(wrong, "|l'''| exceeds curvature * l''. Raise `curvature` or leave it out")
