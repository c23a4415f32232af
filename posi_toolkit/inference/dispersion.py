"""The maximum likelihood alpha of a negative binomial model."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma

from ..engine import Objective
from ..errors import InputError
from ..losses import NegativeBinomial

_LOG_RANGE, _LOG_STEP = 14.0, 2.0
_ROOT_ERROR = 1e-10


def best_alpha(objective: Objective) -> float:
    """Maximise the profile likelihood."""
    sample = objective.sample

    def score(log_alpha: float) -> float:
        """The profile likelihood's slope in 1 / alpha."""
        theta = np.exp(-log_alpha)
        own = replace(objective, sample=replace(sample, family=NegativeBinomial(1 / theta)))
        fits, rows = own.fitter.fitted_rows(own.fitter.whole)
        if np.isnan(fits.hc0).all() or not sample.y.any():
            raise InputError(
                "The model has no fit, so alpha has no estimate. Check the counts, or use fewer terms."
            )
        mean, y = np.exp(rows.eta[0]), sample.y
        slopes = digamma(y + theta) - digamma(theta) - np.log1p(mean / theta) + (mean - y) / (theta + mean)
        return float(sample.weights @ slopes)

    # Walk from alpha = 1 to a change of sign: rounding swamps the slope far out, on the Poisson side.
    rising = score(0.0) < 0
    step = _LOG_STEP if rising else -_LOG_STEP
    for end in np.arange(step, step * (_LOG_RANGE / _LOG_STEP + 0.5), step):
        if (score(end) < 0) != rising:
            return float(np.exp(brentq(score, end - step, end, xtol=_ROOT_ERROR)))
    if rising:
        raise InputError("The likelihood rises with alpha without end. Too few of the counts are above zero.")
    raise InputError("The counts are not overdispersed, so the best alpha is 0. Use family='poisson'.")
