"""The tails of a score that rests on few events, where the normal approximation fails.

Here a feature's `residuals` are what the covariates leave of it, signed so that its `excess`, the sum of
their products with the null scores, is positive.
"""

import numpy as np
from scipy.special import ndtri_exp

from ..arrays import Floats, ratio
from ..engine import TwoSums, tilt_to
from ..losses import ConditionalLogit
from ..models import Sample
from ..tolerances import TINY_ROOT
from .null_model import NullModel
from .robust import Regression

# A feature is sparse if the covariates leave this much of its squared distance from its commonest end.
_SPARSE = 0.45
_UNCLUMPED = 1.1  # up to this factor, the pooled reading needs no guard
_INSIDE = 1 - 1e-5  # keeps a score that separates the outcomes within its range, despite single precision
_MOST_CORRECTION = 1.5
_HALF_STEPS = 1e-8, 300.0  # within these, sinh(x) / x neither cancels nor overflows
_FITS_TOTAL = 1e-4  # scores that sum to less than this share of their sizes sum to zero
_LEAST_ROOM = 0.05  # so no row counts more than twenty times
_LEAST_YIELD = 1e-6
_DOUBT = 4.0  # standard errors by which a robust variance must be smaller, for the pooled one to yield to it


def far_deviates(
    null: NullModel, columns: Floats, units: Floats, room: Floats, found: Regression
) -> tuple[Floats, Floats]:
    """The sizes of the pooled and robust deviates. `columns` are the features, scaled as their `units`."""
    sample, sign, excess = null.sample, np.sign(found.slope)[:, None], np.abs(found.slope)
    residuals = ratio(units * sign, np.sqrt(null.information))
    dispersion = _dispersion(null, units, room, found)
    sizes, steps = _from_commonest_end(columns * sign)
    inflation = _design_effect(null, units) if sample.clustered else np.ones(len(excess))
    pooled = _model_tail(null, residuals, excess, steps, dispersion * inflation)
    if not (sample.binary or sample.family.conditional):
        # The estimated dispersion holds the feature's own effect. This takes it out, as a t test does.
        share = np.minimum(pooled**2 / null.df, 0.5)
        pooled = pooled * np.sqrt(ratio(-np.log1p(-share), share))
    if sample.weighted:
        pooled = np.minimum(pooled, _shuffled_tail(null, residuals, excess) / np.sqrt(inflation))

    variance, robust = dispersion * found.spread, found.robust.copy()
    held_back = np.flatnonzero(robust < pooled)
    if len(held_back):
        own = sizes[held_back], variance[held_back], dispersion[held_back]
        clumping = _clumping(null.take(held_back), *own) / inflation[held_back]
        bounded = np.where(clumping <= _UNCLUMPED, np.inf, pooled[held_back] / np.sqrt(clumping))
        robust[held_back] = np.maximum(robust[held_back], bounded)
    if not _variance_is_known(sample) or sample.clustered or sample.start is not None:
        fourth = (residuals**2 * null.prior) ** 2 * null.prior * null.information
        events = found.spread**2 / (dispersion * fourth.sum(axis=1))
        effective = np.minimum(np.minimum(found.effective / null.kurtosis, events), sample.n_units)
        pooled = pooled / yielding(excess / np.sqrt(variance * inflation), found.robust_statistic, effective)
    return pooled, robust


def yielding(pooled: Floats, robust: Floats, effective: Floats) -> Floats:
    """The factor, at most 1, that takes a pooled standard error down to an upper limit for the robust one.

    `pooled` and `robust` are t statistics, and `effective` is how many events or units stand behind them.
    """
    return np.clip(ratio(np.abs(pooled), np.abs(robust)) + _DOUBT / np.sqrt(effective), _LEAST_YIELD, 1.0)


def _variance_is_known(sample: Sample) -> bool:
    """Whether the null model's means fix the scores' variance."""
    return not sample.weighted and (sample.binary or sample.family.conditional)


def _dispersion(null: NullModel, units: Floats, room: Floats, found: Regression) -> Floats:
    """For each feature, its score's variance against what the null model expects."""
    if not _variance_is_known(null.sample):
        return np.broadcast_to(null.dispersion, len(units))
    if not null.sample.binary:
        return np.ones(len(units))
    # The fit shrinks a feature by each row's leverage, and the score's variance does not follow.
    return (units**2 / np.maximum(room, _LEAST_ROOM)).sum(axis=1) * found.shortfall


def _from_commonest_end(columns: Floats) -> tuple[Floats, Floats]:
    """Each feature less whichever extreme its values lie nearer to, and the spacing of any tied values."""
    above = np.nan_to_num(columns - np.fmin.reduce(columns, axis=1, keepdims=True), copy=False)
    below = np.nan_to_num(columns - np.fmax.reduce(columns, axis=1, keepdims=True), copy=False)
    sizes = np.where((above.sum(axis=1) <= -below.sum(axis=1))[:, None], above, below)
    tied = np.count_nonzero(sizes == 0, axis=1) > 1 + np.count_nonzero(np.isnan(columns), axis=1)
    steps = np.abs(sizes).min(axis=1, where=sizes != 0, initial=np.inf)
    return sizes, np.where(tied & np.isfinite(steps), steps, 0.0)


def _model_tail(
    null: NullModel, residuals: Floats, excess: Floats, steps: Floats, dispersion: Floats
) -> Floats:
    """Under independent 0/1 or Poisson outcomes with the null model's means, given their total.

    `steps` is the spacing of each feature's values, and `dispersion` scales the outcomes' variance.
    """
    sample, scale = null.sample, dispersion[:, None]
    # The total is given if the null model fits it. Matched sets have one each, which the residuals and the
    # dispersion already allow for.
    fits_total = np.abs(null.scores.sum(axis=1)) < _FITS_TOTAL * np.abs(null.scores).sum(axis=1)
    given = fits_total & (not isinstance(sample.family, ConditionalLogit))
    totals = np.where(given[:, None], null.jumps, 0.0)
    least_jump = np.where(null.counts > 0, null.jumps, np.inf).min(axis=1)
    lattice = steps * least_jump / np.maximum(dispersion, 1.0)
    problem = TwoSums(residuals * null.jumps, totals, null.means, null.counts / scale)
    return _saddlepoint_tail(sample.binary, problem, excess / dispersion, lattice)


def _shuffled_tail(null: NullModel, residuals: Floats, excess: Floats) -> Floats:
    """With the scores held fixed, and the feature drawn at random as a two-valued one of the same skewness.

    Weights may depend on the outcome, as in a case-control study. Then only this keeps its level.
    """
    shares = null.counts / null.counts.sum(axis=1, keepdims=True)
    centred = residuals - (residuals * shares).sum(axis=1, keepdims=True)
    variance = np.maximum((centred**2 * shares).sum(axis=1), TINY_ROOT**2)
    skewness = (centred**2 * centred * shares).sum(axis=1) / variance**1.5
    chance = (1 - skewness / np.sqrt(skewness**2 + 4)) / 2
    gap = np.sqrt(variance / (chance * (1 - chance)))
    problem = TwoSums(null.scores / null.sample.repeats, np.sign(null.counts), chance[:, None], null.counts)
    return _saddlepoint_tail(True, problem, excess / gap, np.zeros(len(excess)))


def _saddlepoint_tail(bernoulli: bool, sums: TwoSums, excess: Floats, lattice: Floats) -> Floats:
    """Barndorff-Nielsen's deviate, with Daniels's second correction for sums on a lattice."""
    deviance, tilt, information = tilt_to(np.maximum(_INSIDE * excess - lattice / 2, 0.0), sums, bernoulli)
    half = np.clip(tilt * lattice / 2, *_HALF_STEPS)
    root, wald = np.sqrt(deviance), tilt * np.sqrt(information) * np.sinh(half) / half
    # The correction is an expansion in 1 / root, and runs away where the root is small.
    deviate = root + np.minimum(np.log(wald / root) / root, np.minimum(root, _MOST_CORRECTION))
    # The approximation fails at the very end of the sum's range, just where Chernoff's bound is exact.
    variances = sums.means * (1 - sums.means) if bernoulli else sums.means
    spread = np.where(sums.given != 0, variances * sums.counts, 0.0).sum(axis=1)
    bound = np.minimum(np.log(np.maximum(2 * np.pi * spread, 1.0)) / 2 - deviance / 2, np.log(0.5))
    return np.maximum(deviate, -ndtri_exp(bound))


def _clumping(null: NullModel, sizes: Floats, variance: Floats, dispersion: Floats) -> Floats:
    """By how much unequal variances could multiply the score's null `variance`; infinite if unknown.

    Outcomes cannot be negative, so carriers with the null model's mean can show an excess of events only by
    having them in clumps. The clumps seen, thinned to that mean, bound the variance. `sizes` is each
    feature's distance from its commonest end, and is negative where the carriers have too few events.
    """
    sample, fewer = null.sample, sizes.sum(axis=1, keepdims=True) < 0
    sizes, outcomes, means = np.abs(sizes) * null.jumps, null.y, null.means
    if sample.binary:  # too few cases are too many controls
        outcomes, means = np.where(fewer, 1 - outcomes, outcomes), np.where(fewer, 1 - means, means)
        squares, spread = means, means * (1 - means)
    else:
        outcomes = means + ratio(null.scores, null.weights)
        spread = dispersion[:, None] * means
        # Cox's outcomes are 0 or 1, but its expected events are random too, and may vary more in carriers.
        squares = means - means**2 if sample.family.conditional else spread + means**2
    seen, expected = sizes * outcomes * null.counts, sizes * means * null.counts
    seen_squares = (seen * sizes * outcomes).sum(axis=1)
    expected_squares = (sizes**2 * squares * null.counts).sum(axis=1)
    if sample.clustered:
        seen_squares = (null.by_unit(seen) ** 2).sum(axis=1)
        expected_squares += (null.by_unit(expected) ** 2).sum(axis=1) - (expected * sizes * means).sum(axis=1)
    thinned = seen_squares * ratio(expected.sum(axis=1), seen.sum(axis=1))
    sparse = variance >= _SPARSE * (sizes**2 * spread * null.counts).sum(axis=1)
    applies = sparse & (sample.binary | ~fewer[:, 0])
    return np.where(applies, 1 + np.maximum(thinned - expected_squares, 0.0) / variance, np.inf)


def _design_effect(null: NullModel, units: Floats) -> Floats:
    """Moulton's factor, at least 1: how much a common correlation within clusters raises a variance."""
    residuals, sizes = null.residuals, null.by_unit(1.0 * (null.counts > 0))
    total = (residuals**2).sum(axis=1)
    pairs = (sizes * (sizes - 1)).sum(axis=1) / sizes.sum(axis=1)
    within = ratio((null.by_unit(residuals) ** 2).sum(axis=1) - total, total * pairs)
    return np.maximum(1 + within * ((null.by_unit(units) ** 2).sum(axis=1) - 1), 1.0)
