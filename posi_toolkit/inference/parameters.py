"""A loss's own parameter, from the data: the pseudo-Huber scale, and the negative binomial alpha."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma

from ..arrays import Floats, Integers
from ..engine import Fitter, Objective
from ..errors import InputError
from ..losses import NegativeBinomial, PseudoHuber
from ..models import Block, Design

_LOG_RANGE, _LOG_STEP = 14.0, 2.0
_ROOT_ERROR = 1e-10
Models = Callable[[Design], tuple[Fitter, Block]]

_USUAL = 1.345 * 1.4826  # Huber's 1.345 standard deviations, from the median size of normal residuals
# Only rows within the scale of a fit give it curvature. With fewer than these, its errors are too small.
_ENOUGH_ROWS, _ENOUGH_SHARE = 30, 0.15
_MAX_ROUNDS, _SETTLED = 50, 1e-3
_VANISHED = 1e-9  # of the first scale: the residuals are then rounding


def with_scale(design: Design, models: Models) -> Design:
    """The design with a scale that suits the first of `models`, and works for them all."""
    family = design.sample.family
    if not isinstance(family, PseudoHuber):
        return design
    scale = family.scale or _usual_scale(design, models)
    enough = int(min(_ENOUGH_ROWS, _ENOUGH_SHARE * len(design.sample)))
    sizes, widths = _residual_sizes(design, models, scale)
    sizes.sort(axis=1)
    # A fit with a small scale passes through as many rows as it has coefficients, and those do not count.
    needed = enough + widths
    judged = np.flatnonzero((2 * needed <= len(design.sample)) & (enough > 0))
    least = float(sizes[judged, needed[judged] - 1].max(initial=0.0))
    if family.scale is None:
        return design.with_sample(family=PseudoHuber(max(scale, 2 * least)))
    if scale < least:
        raise InputError(
            f"PseudoHuber's scale={scale:g} is far below the residuals of {design.sample.response!r}, whose "
            f"median size is {np.median(sizes, axis=1).max():.3g}. Too few rows lie within it to give "
            f"standard errors. Use PseudoHuber() to find a scale, or give one of at least {2 * least:.2g}."
        )
    return design


def _usual_scale(design: Design, models: Models) -> float:
    """Refit until the scale agrees with the residuals that it leaves."""
    response = design.sample.y - design.sample.offset
    sizes = np.abs(response - np.median(response))
    scale = _USUAL * _median(design, sizes) or float(sizes.mean()) or 1.0
    floor = _VANISHED * scale
    for _ in range(_MAX_ROUNDS):
        [sizes], [width] = _residual_sizes(design, models, scale, first_only=True)
        previous, scale = scale, _USUAL * _median(design, sizes, width)
        if scale < floor:
            break
        if abs(scale - previous) < _SETTLED * previous:
            return scale
    # Most rows fit exactly, as when most responses are zero, so the median says nothing.
    return max(float(sizes.mean()), floor)


def _median(design: Design, sizes: Floats, fitted: int = 0) -> float:
    """The weighted median, without as many of the smallest as there are fitted coefficients."""
    middle = (1 + min(fitted / len(sizes), 0.9)) / 2
    return float(np.quantile(sizes, middle, weights=design.sample.weights, method="inverted_cdf"))


def _residual_sizes(
    design: Design, models: Models, scale: float, first_only: bool = False
) -> tuple[Floats, Integers]:
    """A row for each model, and its number of coefficients."""
    fitter, block = models(design.with_sample(family=PseudoHuber(scale)))
    block = Block.of(block.models()[:1]) if first_only else block
    return np.abs(fitter.sample.y - fitter.unweighted().fitted_rows(block)[1].eta), np.diff(block.bounds)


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
        return float(rows.weights[0] @ slopes)

    # Walk from alpha = 1 to a change of sign: rounding swamps the slope far out, on the Poisson side.
    rising = score(0.0) < 0
    step = _LOG_STEP if rising else -_LOG_STEP
    for end in np.arange(step, step * (_LOG_RANGE / _LOG_STEP + 0.5), step):
        if (score(end) < 0) != rising:
            return float(np.exp(brentq(score, end - step, end, xtol=_ROOT_ERROR)))
    if rising:
        raise InputError("The likelihood rises with alpha without end. Too few of the counts are above zero.")
    raise InputError("The counts are not overdispersed, so the best alpha is 0. Use family='poisson'.")
