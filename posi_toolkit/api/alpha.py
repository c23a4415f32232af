"""`estimate_alpha`: a negative binomial dispersion from the data."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma

from ..data import build_design
from ..engine import Fitter, Objective
from ..errors import InputError
from ..kernels import state
from ..losses import NegativeBinomial
from .arguments import callers_variables

_LOG_RANGE = 14.0


def estimate_alpha(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    intercept: bool = True,
    weights: Any = None,
    offset: Any = None,
    counts: Any = None,
    strata: Any = None,
) -> float:
    """The maximum likelihood alpha of one negative binomial model, for `NegativeBinomial`.

    Give it the full model, and hold the result fixed over the submodels. The intervals then treat
    alpha as known: it sets only how rows are weighted, and the sandwich does not need it to be right.

    Parameters
    ----------
    X, y, data, intercept, weights, offset, counts, strata
        As in `fit`.

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(5000, 2))
    >>> y = rng.poisson(np.exp(1 + X[:, 0]) * rng.gamma(2, 0.5, 5000))
    >>> round(pt.estimate_alpha(X, y), 1)
    0.5
    """
    rows = {"weights": weights, "offset": offset, "counts": counts, "strata": strata}
    design = build_design(
        X, y, data, family=NegativeBinomial(1.0), intercept=intercept, context=callers_variables(), **rows
    )
    if not design.names:
        raise InputError("The model has no coefficients. Give it an intercept or a covariate.")
    objective = Objective.of(Fitter.of(design), range(len(design.names)))
    sample = objective.sample

    def score(log_alpha: float) -> float:
        """The profile likelihood's slope in 1 / alpha."""
        theta = np.exp(-log_alpha)
        own = replace(objective, sample=replace(sample, family=NegativeBinomial(1 / theta)))
        fits = own.fitter.run(own.whole)
        if np.isnan(fits.table[:, state.HC0]).all() or not sample.y.any():
            raise InputError(
                "The model has no fit, so alpha has no estimate. Check the counts, or use fewer terms."
            )
        mean, y = np.exp(fits.workspace.rows.eta[: len(sample)]), sample.y
        slopes = digamma(y + theta) - digamma(theta) - np.log1p(mean / theta) + (mean - y) / (theta + mean)
        return float(sample.weights @ slopes)

    # Walk from alpha = 1 to a change of sign: rounding swamps the slope far out, on the Poisson side.
    rising = score(0.0) < 0
    step = 2.0 if rising else -2.0
    for end in np.arange(step, step * (_LOG_RANGE / 2 + 0.5), step):
        if (score(end) < 0) != rising:
            return float(np.exp(brentq(score, end - step, end, xtol=1e-10)))
    if rising:
        raise InputError("The likelihood rises with alpha without end. Too few of the counts are above zero.")
    raise InputError("The counts are not overdispersed, so the best alpha is 0. Use family='poisson'.")
