"""How much one row's second derivative can change when its linear predictor moves."""

import numpy as np
from scipy.special import erfcx

from ..arrays import Floats
from ..losses import ConditionalLogit, Family, NonlinearLeastSquares, Probit
from ..losses.base import Mixture


def missing_bound(family: Family) -> str:
    """Why nothing can be certified for a family, or "" if something can."""
    if isinstance(family, NonlinearLeastSquares):
        known = family.lipschitz is not None
        return (
            "" if known else "the link has no Lipschitz constants; pass lipschitz= to NonlinearLeastSquares"
        )
    if isinstance(family, ConditionalLogit):
        return "no bound is implemented for the conditional likelihood of matched sets"
    if not family.convex:
        return "no bound is known on the curvature of a mixture with a non-convex loss"
    if isinstance(family, Mixture):
        return next(filter(None, (missing_bound(loss) for _, loss in family.parts)), "")
    if family.curvature is None and not isinstance(family, Probit):
        return "the loss has no curvature bound; pass curvature= to Loss"
    return ""


def local_rate(family: Family, eta: Floats, y: Floats, reach: Floats) -> Floats | float:
    """A bound on |l'''| / l'' for each row of a convex loss, while its predictor stays within `reach`."""
    if family.curvature is not None:
        return family.curvature
    if isinstance(family, Mixture):
        return np.max(np.broadcast_arrays(*(local_rate(loss, eta, y, reach) for _, loss in family.parts)), 0)
    if not isinstance(family, Probit):
        return np.inf
    # The mean of N(t, 1) given that it is positive bounds the ratio, and rises with the signed predictor t.
    signed = np.where(y == 1, eta, np.where(y == 0, -eta, np.abs(eta))) + reach
    return signed + np.sqrt(2 / np.pi) / erfcx(-signed / np.sqrt(2)) + 1e-12 * (1 + np.abs(signed))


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
