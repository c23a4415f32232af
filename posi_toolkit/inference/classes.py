"""Classes of responses, by the ratio between the variances of a contrast's two sides.

Within a class of the grid the ratio is known, and the scale is moderated as in Smyth's test. One more class
holds the loners: responses that are like no others, and keep their own variance.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, digamma, fdtri, gammaln

from ..arrays import Floats
from ..tolerances import TINY_SINGLE
from .likeness import Likeness
from .sides import df_with_log_spread, log_spread

# The grid of log ratios is in standard errors of one response's. It reaches as far as a few responses do.
_LEAST_STEPS, _MOST_STEPS, _FEW = 3, 12, 3
_FARTHEST = 3.5  # from the centre: a response beyond that is a loner
_WIDEST_STEP = 1.3
_SAME = 1e-9  # of two log variances
_SLACK = 3.0  # standard errors of the ratios' spread, below which it does not say which side moves
_OUTLYING = 4.0  # standard deviations of the log scales, past which a response no longer sets their spread
_MAD = 1.4826
_PER_REGRESSOR = 25  # responses, for the prior scale to follow a trend
_RANGE = 1e12  # of a prior scale against a response's own
_LONERS_SPREAD = 2.0  # of the Cauchy laws of their log scales and log ratios
_ROUNDS, _GRID_COUNT, _LONER_COUNT = 100, 0.2, 1.0  # the last two are added to each class's members
_DECILES = np.linspace(0.05, 0.95, 10)


class Variances(NamedTuple):
    """One entry a response. The last three have a column for each side."""

    log_pooled: Floats
    dispersions: Floats  # relative to the pooled one
    shares: Floats  # of the estimate's variance, if the dispersions are equal
    df: Floats


class Classes(NamedTuple):
    """Shaped (classes, responses): a response's t law in each, and its chance of being there."""

    variance: Floats  # relative to the pooled one
    df: Floats
    chances: Floats


def classify(own: Variances, alone: tuple[Floats, Floats], trends: Floats, likeness: Likeness) -> Classes:
    """`alone` is each response's variance and degrees of freedom as a loner."""
    log_pooled, dispersions, shares, df = own
    typical, total, squares = np.median(df, axis=0), df.sum(axis=1), df * dispersions
    logs = log_pooled[:, None] + np.log(dispersions)
    log_ratios, centre, step = logs[:, 0] - logs[:, 1], 0.0, 0.0
    if np.abs(log_ratios).max() > _SAME:
        centre = np.median(log_ratios) - _log_median(typical)
        step = min(np.sqrt(log_spread(typical).sum()), _WIDEST_STEP)
    places, moves = _places(log_ratios - centre, step), _moves(logs, typical)
    grid = (centre + step * places)[:, None]
    log_scales = log_pooled + np.log(squares @ np.exp(-centre * moves) / total)
    prior_df, log_prior = _scale_prior(log_scales, total, trends, likeness.correlation)

    # The likelihoods are log densities of the two sides' log variances.
    prior = prior_df * np.clip(np.exp(log_prior - log_pooled), 1 / _RANGE, _RANGE)
    sums, joint_df = np.exp(-grid * moves) @ squares.T + prior, total + prior_df
    constant = (df / 2 * np.log(squares) - gammaln(df / 2)).sum(axis=1) + prior_df / 2 * np.log(prior)
    constant += gammaln(joint_df / 2) - gammaln(prior_df / 2)
    distances = np.array([log_scales - log_prior, log_ratios - centre]) / _LONERS_SPREAD
    lonely = -np.log(np.pi * _LONERS_SPREAD * (1 + distances**2)).sum(axis=0)
    likelihood = np.vstack([constant - grid * moves @ df.T / 2 - joint_df / 2 * np.log(sums), lonely])
    likelihood = for_sizes = np.exp(likelihood - likelihood.max(axis=0))
    if step and likeness.normality < 1:
        # Heavy tails spread the ratios too, but an outlier shows itself, as a noisy group may not. So the
        # classes are to explain only what chance would not on fewer degrees of freedom.
        from_median = log_ratios - grid - _log_median(typical)
        gain = _log_f(from_median, likeness.normality * typical) - _log_f(from_median, typical)
        for_sizes = np.vstack([likelihood[:-1] * np.exp(np.minimum(gain, np.log(_RANGE))), likelihood[-1]])

    sizes = _sizes(for_sizes, places)
    # The prior scale was found as if every ratio were the central one, and their spread added to it.
    added = sizes[:-1] @ np.log(np.exp((grid - centre) * moves) @ typical / typical.sum()) / sizes[:-1].sum()
    sums += prior * np.expm1(-added)
    joint = (sizes + np.sqrt(sizes) / 2)[:, None] * likelihood  # a rare class sets the tail, so it errs high
    variance = np.vstack([np.exp(grid * moves) @ shares.T * sums / joint_df, alone[0]])
    return Classes(
        variance, np.vstack([np.broadcast_to(joint_df, sums.shape), alone[1]]), joint / joint.sum(0)
    )


def _places(log_ratios: Floats, step: float) -> Floats:
    """The grid, in steps from its centre."""
    if not step:
        return np.zeros(1)
    low, high = np.partition(log_ratios, [_FEW - 1, -_FEW])[[_FEW - 1, -_FEW]]
    steps = np.minimum(np.ceil(np.array([-low, high]) / step), _FARTHEST // step)
    below, above = np.clip(steps, _LEAST_STEPS, _MOST_STEPS)
    return np.arange(-below, above + 1)


def _moves(logs: Floats, df: Floats) -> Floats:
    """How the sides' log variances move with their log ratio, at a given scale.

    The scale is then their geometric mean, weighted so that it is unrelated to the ratio beyond chance.
    """
    chance, (first, second) = log_spread(df), logs.T - logs.mean(axis=0)[:, None]
    spread = max(np.mean((first - second) ** 2) - chance.sum(), 0.0)
    along = np.clip(np.mean(first * (first - second)) - chance[0], 0.0, spread)
    slack = chance.sum() * _SLACK / np.sqrt(len(logs))
    share = (along + slack * df[1] / df.sum()) / (spread + slack)
    return np.array([share, share - 1])


def _scale_prior(log_scales: Floats, df: Floats, trends: Floats, correlation: float) -> tuple[float, Floats]:
    """Smyth's prior degrees of freedom and log scales, by moments, with the spread taken at a high value."""
    count, logs = len(df), log_scales - digamma(df / 2) + np.log(df / 2)
    middle = np.median(logs)
    reach = _OUTLYING * _MAD * np.median(np.abs(logs - middle))
    logs = np.clip(logs, middle - reach, middle + reach)
    regressors = np.vstack([np.ones(count), trends[: count // _PER_REGRESSOR]])
    fitted = np.linalg.lstsq(regressors @ regressors.T, regressors @ logs)[0] @ regressors
    spread = np.square(logs - fitted).sum() / (count - len(regressors)) * (1 + np.sqrt(2 / count))
    by_chance = log_spread(np.quantile(df, _DECILES)).mean() * (1 - correlation)
    prior_df = df_with_log_spread(spread - by_chance)
    return prior_df, fitted + digamma(prior_df / 2) - np.log(prior_df / 2)


def _sizes(likelihood: Floats, places: Floats) -> Floats:
    """About how many responses each class has, by EM."""
    added = np.r_[np.full(len(places), _GRID_COUNT), _LONER_COUNT]
    sizes = np.r_[np.exp(-np.abs(places)), _GRID_COUNT]
    single = likelihood.astype(np.float32) + np.float32(TINY_SINGLE)
    for _ in range(_ROUNDS):
        sizes = added + sizes * (single @ (1 / (sizes.astype(np.float32) @ single)))
    return sizes


def _log_median(df: Floats) -> float:
    """Of an F variable."""
    return float(np.log(fdtri(*df, 0.5)))


def _log_f(from_median: Floats, df: Floats) -> Floats:
    """The log density of the logarithm of an F variable."""
    odds = from_median + _log_median(df) + np.log(df[0] / df[1])
    return df[0] / 2 * odds - df.sum() / 2 * np.log1p(np.exp(odds)) - betaln(*df / 2)
