"""The bias that many small fixed effects give a loss for a mean whose score is not linear in the response.

Gamma and negative binomial fits have it wherever the spread depends on the covariates. Poisson's fit of the
same mean has none, and so measures it.
"""

import numpy as np

from ..arrays import Floats, ratio
from ..kernels.state import Problem
from ..losses import Family, LogLink, Poisson, SingleIndex
from ..models import Effects
from ..tolerances import LEAST_ROOM
from .profile import Profile, profile

_TOLERANCE = 1e-4  # in standard errors
_MOST_BIAS = 0.5  # on the predictor's scale, for a standard deviation of a column, times the rows a level


def has_incidental_bias(family: Family) -> bool:
    """Whether Poisson's fit measures it."""
    return isinstance(family, LogLink) and not isinstance(family, Poisson)


def incidental_bias(
    family: SingleIndex, effects: Effects, problem: Problem, found: Profile, y: Floats, repeats: Floats
) -> Floats:
    """Its size for each coefficient of each model, with that measure's own error in quadrature.

    It is capped, so that it fades as the levels grow.
    """
    rows, settings = (y, found.weights, found.eta), problem._replace(tolerance=_TOLERANCE, noise_floor=0.0)
    unbiased = profile(Poisson(), effects, settings, found.columns, rows, found.coef)
    curvature = found.within.weights.sum(axis=1)
    per_deviation = np.sqrt(found.inverse.diagonal(axis1=1, axis2=2) * curvature[:, None])
    share = ratio(found.within.ranks().astype(float), (found.weights > 0) @ repeats)
    most = _MOST_BIAS * share[:, None] * per_deviation
    apart = _influences(family, found, y) - _influences(Poisson(), unbiased, y)
    apart /= np.maximum(1 - share, LEAST_ROOM)[:, None, None]  # as the jackknife would
    size = np.sqrt((found.coef - unbiased.coef) ** 2 + apart**2 @ (1 / repeats))
    return np.where(unbiased.converged[:, None], np.fmin(size, most), most)


@np.errstate(over="ignore", invalid="ignore")
def _influences(family: SingleIndex, found: Profile, y: Floats) -> Floats:
    slopes = np.where(found.weights > 0, found.weights * family.derivatives(found.eta, y)[0], 0.0)
    return found.inverse @ found.columns * slopes[:, None]
