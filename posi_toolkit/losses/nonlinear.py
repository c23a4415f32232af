"""Least squares through a link: a loss that need not be convex."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Floats
from ..checks import check_number, check_positive
from ..errors import InputError
from ..kernels.compile import pointwise, user_pointwise
from ..kernels.special import sigmoids
from .custom import check_derivatives
from .single_index import SingleIndex

_STARTS = 1.01 * np.geomspace(1e-6, 1e6, 241)  # off round numbers, where links have their poles


@pointwise
def logistic_link(eta: float) -> tuple[float, float, float]:
    up, down = sigmoids(eta)
    return up, up * down, up * down * (down - up)


@pointwise
def square_link(eta: float) -> tuple[float, float, float]:
    return eta * eta, 2 * eta, 2.0


# The square's own Lipschitz constant exists only locally.
_LINKS = {
    "logistic": (logistic_link, (1 / 4, 1 / (6 * math.sqrt(3)), 1 / 8)),
    "square": (square_link, (math.inf, 2.0, 0.0)),
}


@functools.cache
def _squared_error(link: Any) -> tuple[Any, Any]:
    def value(eta: float, y: float, _: float) -> float:
        return 0.5 * (link(eta)[0] - y) ** 2

    def derivatives(eta: float, y: float, _: float) -> tuple[float, float]:
        mean, slope, bend = link(eta)
        return (mean - y) * slope, slope * slope + (mean - y) * bend

    return user_pointwise(value), user_pointwise(derivatives)


class NonlinearLeastSquares(SingleIndex):
    """Minimises the sum of ``(y - g(eta))^2 / 2``. The estimate is a local minimum.

    Parameters
    ----------
    link : {"logistic", "square"} or callable
        A callable takes eta and returns g, g' and g'', in arithmetic that Numba can compile.
    lipschitz : tuple of three floats, optional
        For your own link: the Lipschitz constants of g and g', and the Hölder constant of g''.
        Certificates decline without them.
    holder_exponent : float
        The exponent, in (0, 1], that goes with the last constant.

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> pt.NonlinearLeastSquares(lambda eta: (eta**3, 3 * eta**2, 6 * eta)).link([2.0])
    (array([8.]), array([12.]), array([12.]))
    """

    convex = False
    profiles_dispersion = True

    def __init__(
        self,
        link: str | Callable[[float], tuple[float, float, float]],
        lipschitz: tuple[float, float, float] | None = None,
        holder_exponent: float = 1.0,
    ) -> None:
        if callable(link):
            self.name, self._link = "least squares (own link)", user_pointwise(link)
        elif isinstance(link, str) and link in _LINKS:
            self.name, (self._link, lipschitz) = f"least squares ({link} link)", _LINKS[link]
        else:
            raise InputError(f"link must be 'logistic', 'square' or a function, not {link!r}.")
        if lipschitz is not None and not (np.shape(lipschitz) == (3,) and min(lipschitz) >= 0):
            raise InputError("lipschitz must be three non-negative numbers, for g, g' and g''.")
        check_number("holder_exponent", check_positive("holder_exponent", holder_exponent), most=1)
        self.lipschitz, self.holder_exponent = lipschitz, holder_exponent if callable(link) else 1.0
        self.pointwise_value, self.pointwise_derivatives = _squared_error(self._link)

    @property
    def missing_bound(self) -> str:
        reason = "the link has no Lipschitz constants; pass lipschitz= to NonlinearLeastSquares"
        return reason if self.lipschitz is None else ""

    def link(self, eta: Any) -> tuple[Floats, Floats, Floats]:
        """g, g' and g'' at each element."""
        values = _link_loops(self._link)
        mean, slope = values[0].derivatives(eta, 0.0)
        return mean, slope, values[1].derivatives(eta, 0.0)[1]

    def mean(self, eta: Floats) -> Floats:
        return self.link(eta)[0]

    def information(self, eta: Floats) -> Floats:
        return self.link(eta)[1] ** 2

    def start(self, y: Floats, weights: Floats) -> float:
        # The constant whose g is nearest the mean response, preferring the positive branch.
        grid = np.concatenate([_STARTS, -_STARTS])
        with np.errstate(all="ignore"):
            return float(grid[np.nanargmin(abs(self.mean(grid) - y @ weights / weights.sum()))])

    def check_response(self, y: Floats) -> None:
        check_derivatives(self, y)


@functools.cache
def _link_loops(link: Any) -> tuple[SingleIndex, SingleIndex]:
    """The link's (g, g') and (g', g''), each dressed as a loss's derivatives to borrow its array loop."""
    lower, upper = SingleIndex(), SingleIndex()
    lower.pointwise_derivatives = user_pointwise(lambda eta, y, _: (float(link(eta)[0]), float(link(eta)[1])))
    upper.pointwise_derivatives = user_pointwise(lambda eta, y, _: (float(link(eta)[1]), float(link(eta)[2])))
    return lower, upper


class LinkChange:
    """Bounds the change in l'' = g'^2 + (g - y) g'' for least squares through a link g."""

    def __init__(self, family: NonlinearLeastSquares, eta: Floats, y: Floats) -> None:
        self.constants, self.exponent = family.lipschitz or (np.inf,) * 3, family.holder_exponent
        self.mean, slope, bend = family.link(eta)
        self.residual, self.slope, self.bend = np.abs(self.mean - y), np.abs(slope), np.abs(bend)

    def of_mean(self, reach: Floats) -> Floats:
        """The most that g moves. Taylor's bound serves where g has no global Lipschitz constant."""
        return reach * np.minimum(self.constants[0], self.slope + self.constants[1] * reach / 2)

    def of_curvature(self, reach: Floats) -> Floats:
        """The most that l'' moves."""
        in_slope, in_bend = self.constants[1] * reach, self.constants[2] * reach**self.exponent
        return (
            in_slope * (2 * self.slope + in_slope)
            + self.residual * in_bend
            + self.of_mean(reach) * (self.bend + in_bend)
        )
