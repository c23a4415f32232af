"""Variances that borrow strength across responses, without taking equal variances on trust.

A response has a scale, and a ratio between the variances of its contrast's two sides. Given the ratio, the
scale is moderated as in Smyth's test. The ratios' distribution is estimated, on a grid; and one more class
holds the responses that are like no others, and keep Welch's test. docs/responses.md states the rule.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, fdtri, gammaln, ndtri, zeta

from ..arrays import Floats
from .sides import Sides, satterthwaite
from .variance import guard

FEWEST_LENDERS = 10  # with fewer responses, each keeps its own variance
_PER_REGRESSOR = 25  # responses, for the prior scale to follow a trend
_GRID = np.arange(-3.0, 4.0)  # of log ratios about the centre, in standard errors of one response's
_WIDEST_STEP = 1.3
_FLOOR = 1e-8  # of a response's pooled variance: a side with no spread at all is taken to have this
_OUTLYING = 4.0  # standard deviations of the log scales, past which a response no longer sets their spread
_MAD = 1.4826
_PRIOR_DF = np.geomspace(0.05, 1000.0, 400)
_LONERS_SPREAD = 2.0  # of the Cauchy laws of their log scales and log ratios
_ROUNDS, _GRID_COUNT, _LONER_COUNT = 100, 0.2, 1.0  # the last two are added to each class's members
_RANGE = 1e12  # of a prior scale against a response's own, for single precision
_FAR_TAIL, _LEAST_DEVIATE = 0.025, 2.5  # the t law is matched at this tail over the number of responses
_NEWTON_STEPS, _LONGEST_STEP = 5, 1.5
_MATCHED_DF = np.geomspace(1.0, 1e7, 600)
_CORRELATION_PRICE = 2.0


class Borrowed(NamedTuple):
    """One entry a response: the estimate over the root of its `variance` is a t variable."""

    variance: Floats
    df: Floats


class _Classes(NamedTuple):
    """Shaped (classes, responses): what a response's t law would be in each, and how well it fits there."""

    variance: Floats
    df: Floats
    log_likelihood: Floats


def borrow(sides: Sides, trends: Floats, correlation: float) -> Borrowed:
    """The guarded variances. `trends` has a row for each thing that may predict a response's scale.

    `correlation` is the mean squared one between responses. They err together as far as that goes, so what
    they lend is no surer than one response's own variance.
    """
    df, dispersions = sides.df, sides.observed / sides.expected
    pooled = (df * dispersions).sum(axis=1) / df.sum(axis=1)
    unit = pooled * sides.expected.sum(axis=1)  # from here on, variances are relative to this
    dispersions = np.maximum(dispersions / pooled[:, None], _FLOOR)
    shares = sides.expected / sides.expected.sum(axis=1, keepdims=True)
    own_df = satterthwaite(shares, df)
    alone = _alone(dispersions, shares, df, own_df)
    if len(df) < FEWEST_LENDERS:
        return Borrowed(unit * alone.variance, alone.df)

    classes = _classes(dispersions, np.log(pooled), shares, df, own_df, trends, correlation, alone)
    found = _as_one_t(classes, _memberships(classes.log_likelihood))
    doubt = min(_CORRELATION_PRICE * (correlation + 1 / len(df)), 1.0)
    inverse = 1 / found.df + doubt * np.maximum(1 / alone.df - 1 / found.df, 0.0)
    return Borrowed(unit * found.variance, 1 / inverse)


def _alone(dispersions: Floats, shares: Floats, df: Floats, own_df: Floats) -> Borrowed:
    """Welch's, but a side that seems quieter than the other is not believed to be."""
    parts = shares * dispersions
    least_df = np.minimum(satterthwaite(parts, df), own_df)
    return Borrowed(guard(parts.sum(axis=1), 1.0, own_df), np.maximum(least_df, 1.0))


def _classes(
    dispersions: Floats,
    log_pooled: Floats,
    shares: Floats,
    df: Floats,
    own_df: Floats,
    trends: Floats,
    correlation: float,
    alone: Borrowed,
) -> _Classes:
    """Those of the grid, then the loners. The likelihood is the density of the sides' log variances."""
    typical, total = np.median(df, axis=0), df.sum(axis=1)
    log_ratios = np.log(dispersions[:, 0] / dispersions[:, 1])
    centre = step = 0.0
    if log_ratios.any():
        centre = np.median(log_ratios) - np.log(fdtri(*typical, 0.5))
        step = min(np.sqrt(_trigamma(typical / 2).sum()), _WIDEST_STEP)
    # A ratio moves the sides so as to keep their geometric mean, which is then the scale.
    moves = np.array([typical[1], -typical[0]]) / typical.sum()
    squares = df * dispersions
    log_scales = log_pooled + np.log(squares @ np.exp(-centre * moves) / total)
    prior_df, log_prior = _scale_prior(log_scales, total, trends, correlation)

    logs = (centre + step * _GRID)[:, None] * moves
    prior = prior_df * np.clip(np.exp(log_prior - log_pooled), 1 / _RANGE, _RANGE)
    sums, joint_df = np.exp(-logs) @ squares.T + prior, total + prior_df
    constant = (df / 2 * np.log(squares) - gammaln(df / 2)).sum(axis=1) + prior_df / 2 * np.log(prior)
    constant += gammaln(joint_df / 2) - gammaln(prior_df / 2)
    likelihood = constant - logs @ df.T / 2 - joint_df / 2 * np.log(sums)
    factors = guard(np.exp(logs) @ shares.T, np.exp(logs) @ (df.T / total), own_df)

    distances = np.array([log_scales - log_prior, log_ratios - centre]) / _LONERS_SPREAD
    lonely = -np.log(np.pi * _LONERS_SPREAD * (1 + distances**2)).sum(axis=0)
    grid = factors * sums / joint_df, np.broadcast_to(joint_df, sums.shape), likelihood
    return _Classes(*(np.vstack(pair) for pair in zip(grid, (*alone, lonely), strict=True)))


def _scale_prior(log_scales: Floats, df: Floats, trends: Floats, correlation: float) -> tuple[float, Floats]:
    """Smyth's prior degrees of freedom and log scales, by moments, with the spread taken at a high value."""
    count, logs = len(df), log_scales - digamma(df / 2) + np.log(df / 2)
    middle = np.median(logs)
    reach = _OUTLYING * _MAD * np.median(np.abs(logs - middle))
    logs = np.clip(logs, middle - reach, middle + reach)
    regressors = np.vstack([np.ones(count), trends[: count // _PER_REGRESSOR]])
    fitted = np.linalg.lstsq(regressors @ regressors.T, regressors @ logs)[0] @ regressors
    spread = np.square(logs - fitted).sum() / (count - len(regressors)) * (1 + np.sqrt(2 / count))
    by_chance = _trigamma(np.quantile(df, np.linspace(0.05, 0.95, 10)) / 2).mean() * (1 - correlation)
    prior_df = float(np.interp(by_chance - spread, -_trigamma(_PRIOR_DF / 2), _PRIOR_DF))
    return prior_df, fitted + digamma(prior_df / 2) - np.log(prior_df / 2)


def _memberships(log_likelihood: Floats) -> Floats:
    """Each response's chance of being in each class, with the classes' sizes found by EM."""
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=0))
    added = np.r_[np.full(len(_GRID), _GRID_COUNT), _LONER_COUNT]
    sizes = np.r_[np.exp(-np.abs(_GRID)), _GRID_COUNT]
    for _ in range(_ROUNDS):
        sizes = added + sizes * (likelihood @ (1 / (sizes @ likelihood)))
    return sizes[:, None] * likelihood / (sizes @ likelihood)


def _as_one_t(classes: _Classes, memberships: Floats) -> Borrowed:
    """The t law with the mixture's typical variance, and with its quantile far out in the tail.

    Tails are compared by Wallace's approximation, whose error cancels.
    """
    squared = max(-ndtri(_FAR_TAIL / memberships.shape[1]), _LEAST_DEVIATE) ** 2

    def log_quantile(df: Floats) -> Floats:
        return np.log(df * np.expm1(squared / (df - 0.5)))

    log_variance = (memberships * np.log(classes.variance)).sum(axis=0)
    inverse = (np.exp(log_variance) / (classes.variance * classes.df)).astype(np.float32)
    weights, power = memberships.astype(np.float32), (classes.df / 2 - 0.25).astype(np.float32)
    found = log_quantile((memberships * classes.df).sum(axis=0)).astype(np.float32)
    for _ in range(_NEWTON_STEPS):
        scaled = np.exp(found) * inverse
        tails = weights * np.exp(np.float32(squared / 2) - power * np.log1p(scaled))
        tail = np.maximum(tails.sum(axis=0), 1 / _RANGE)
        slope = np.maximum((tails * power * scaled / (1 + scaled)).sum(axis=0) / tail, 1 / _RANGE)
        found += np.clip(np.log(tail) / slope, -_LONGEST_STEP, _LONGEST_STEP)
    df = np.exp(np.interp(-found, -log_quantile(_MATCHED_DF), np.log(_MATCHED_DF)))
    return Borrowed(np.exp(log_variance), np.minimum(df, classes.df.max(axis=0)))


def _trigamma(values: Floats) -> Floats:
    return zeta(2, values)
