"""Variances that borrow strength across responses, without taking equal variances on trust.

A response has a scale, and a ratio between the variances of its contrast's two sides. Given the ratio, the
scale is moderated as in Smyth's test. The ratios' distribution is estimated, on a grid; and one more class
holds the responses that are like no others, and keep Welch's test. docs/responses.md states the rule.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, digamma, fdtri, gammaln, ndtri, stdtr

from ..arrays import Floats, ratio
from .estimates import Estimates, normal_scale
from .likeness import Likeness
from .sides import Sides, df_with_log_spread, log_spread, satterthwaite
from .variance import guard

_FEWEST_LENDERS = 10  # with fewer responses, each keeps its own variance
_PER_REGRESSOR = 25  # responses, for the prior scale to follow a trend
_GRID = np.arange(-3.0, 4.0)  # of log ratios about the centre, in standard errors of one response's
_WIDEST_STEP = 1.3
_FLOOR = 1e-8  # of a response's pooled variance: a side with no spread at all is taken to have this
_OUTLYING = 4.0  # standard deviations of the log scales, past which a response no longer sets their spread
_MAD = 1.4826
_LONERS_SPREAD = 2.0  # of the Cauchy laws of their log scales and log ratios
_ROUNDS, _GRID_COUNT, _LONER_COUNT = 100, 0.2, 1.0  # the last two are added to each class's members
_RANGE = 1e12  # of a prior scale against a response's own, for single precision
_FAR_TAIL, _LEAST_DEVIATE = 0.025, 2.5  # the t law is matched at this tail over the number of responses
_NEWTON_STEPS, _LONGEST_STEP = 5, 1.5
_MATCHED_DF = np.geomspace(1.0, 1e7, 600)
_CENTRE_COST = 2.0  # the prior's centre is as unsure as one response's variance, times this over their number
_CORRELATION_POWER = 1.5
_SKEWNESS_COST = 1.5  # for what a sample's skewness, and a first-order term, fall short by
_CURVING_COST = 3.0  # the log of a mean is biased as well as skewed, and its sandwich is bounded
_MIXED_PAST = 2.0  # a smaller statistic takes its tail from the one t law
_SLACK = 3.0
_SAME = 1e-9  # of two log variances


class Shape(NamedTuple):
    """How one contrast departs from the normal theory of two groups."""

    lightness: Floats  # as in `Geometry`
    skewness: float  # of the estimate, from the residuals
    curving: float  # for counts: the log of a mean is skewed by minus its standard error, times this


class Borrowed(NamedTuple):
    """One entry a response: its estimate over the root of its `variance` is about a t variable."""

    variance: Floats
    df: Floats


class _Classes(NamedTuple):
    """Shaped (classes, responses): what a response's t law would be in each, and how well it fits there."""

    variance: Floats
    df: Floats
    log_likelihood: Floats
    for_sizes: Floats  # the same, allowing for heavy tails


def borrow(
    found: Estimates, sides: Sides, trends: Floats, likeness: Likeness, shape: Shape
) -> tuple[Estimates, Floats]:
    """The estimates with their guarded errors, on no more degrees of freedom than they came with; and deviates.

    `trends` has a row for each thing that may predict a response's scale.
    """
    sides = _with_usual_rates(sides)
    df, dispersions = sides.df, sides.observed / sides.expected
    pooled, expected = (df * dispersions).sum(axis=1) / df.sum(axis=1), sides.expected.sum(axis=1)
    # From here on, variances are relative to the pooled one.
    unit, shares = np.sqrt(pooled * expected), sides.expected / expected[:, None]
    dispersions = np.maximum(dispersions / pooled[:, None], _FLOOR)
    alone = _alone(dispersions, shares, df)
    if len(df) < _FEWEST_LENDERS:
        found = found._replace(std_error=unit * np.sqrt(alone.variance), df=np.minimum(alone.df, found.df))
        return found, found.normal_score

    classes = _classes(dispersions, np.log(pooled), shares, df * shape.lightness, trends, likeness, alone)
    # Correlated responses err together, so what they lend is in part no surer than one's own variance.
    doubt = min(likeness.correlation**_CORRELATION_POWER + _CENTRE_COST / len(df), 1.0)
    inverse = 1 / classes.df + doubt * np.maximum(1 / alone.df - 1 / classes.df, 0.0)
    classes, memberships = classes._replace(df=1 / inverse), _memberships(classes)
    one = _as_one_t(classes, memberships)
    found = found._replace(std_error=unit * np.sqrt(one.variance))
    # Skewness lengthens one tail, by about as much as so many fewer degrees of freedom do. A variance that
    # rests on the estimate's own residuals moves with it, and so lengthens the other.
    own_share = np.minimum(satterthwaite(shares, df) / one.df, 1.0)
    lean = _SKEWNESS_COST * shape.skewness * (1 / 6 - own_share / 2)
    lean -= _CURVING_COST * shape.curving * found.std_error * (_usual_shares(sides) @ [1, -1]) / 6
    added, most = 4 * np.abs(lean) / _far_deviate(len(df)), found.df
    found = found._replace(df=np.minimum(1 / (1 / one.df + added), most))

    deviates, far = found.normal_score, np.flatnonzero(np.abs(found.statistic) > _MIXED_PAST)
    sizes, added = np.abs(found.estimate / unit)[far], (added * (lean * found.estimate > 0))[far]
    class_df = np.minimum(1 / (inverse[:, far] + added), most[far])
    tails = memberships[:, far] * stdtr(class_df, -sizes / np.sqrt(classes.variance[:, far]))
    deviates[far] = np.copysign(normal_scale(tails.sum(axis=0), sizes), deviates[far])
    return found, deviates


def _usual_shares(sides: Sides) -> Floats:
    return ratio(sides.observed, sides.observed.sum(axis=1, keepdims=True)).mean(axis=0)


def _with_usual_rates(sides: Sides) -> Sides:
    """Expect counts to be as overdispersed as most are. A dispersion would otherwise follow the side's mean."""
    if not sides.by_rates.any():
        return sides
    usual = np.median((sides.observed - sides.expected).sum(axis=1) / sides.by_rates.sum(axis=1))
    return sides._replace(expected=sides.expected + max(usual, 0.0) * sides.by_rates)


def _alone(dispersions: Floats, shares: Floats, df: Floats) -> Borrowed:
    """Welch's, but a side that seems quieter than the other is not believed to be."""
    parts, own_df = shares * dispersions, satterthwaite(shares, df)
    least_df = np.minimum(satterthwaite(parts, df), own_df)
    return Borrowed(guard(parts.sum(axis=1), 1.0, own_df), np.maximum(least_df, 1.0))


def _classes(
    dispersions: Floats,
    log_pooled: Floats,
    shares: Floats,
    df: Floats,
    trends: Floats,
    likeness: Likeness,
    alone: Borrowed,
) -> _Classes:
    """Those of the grid, then the loners. The likelihood is the density of the sides' log variances."""
    typical, total = np.median(df, axis=0), df.sum(axis=1)
    log_ratios = np.log(dispersions[:, 0] / dispersions[:, 1])
    centre = step = 0.0
    if np.abs(log_ratios).max() > _SAME:
        centre = np.median(log_ratios) - np.log(fdtri(*typical, 0.5))
        step = min(np.sqrt(log_spread(typical).sum()), _WIDEST_STEP)
    moves, squares = _moves(log_pooled[:, None] + np.log(dispersions), typical), df * dispersions
    log_scales = log_pooled + np.log(squares @ np.exp(-centre * moves) / total)
    prior_df, log_prior = _scale_prior(log_scales, total, trends, likeness.correlation)

    logs = (centre + step * _GRID)[:, None] * moves
    prior = prior_df * np.clip(np.exp(log_prior - log_pooled), 1 / _RANGE, _RANGE)
    sums, joint_df = np.exp(-logs) @ squares.T + prior, total + prior_df
    constant = (df / 2 * np.log(squares) - gammaln(df / 2)).sum(axis=1) + prior_df / 2 * np.log(prior)
    constant += gammaln(joint_df / 2) - gammaln(prior_df / 2)
    likelihood = constant - logs @ df.T / 2 - joint_df / 2 * np.log(sums)
    factors = np.exp(logs) @ shares.T

    # Heavy tails spread the ratios too, but an outlier shows itself, as a noisy group may not. So the
    # classes are to explain only what chance would not on fewer degrees of freedom.
    for_sizes, from_median = likelihood, log_ratios - (centre + step * _GRID)[:, None]
    if step and likeness.normality < 1:
        from_median -= np.log(fdtri(*typical, 0.5))
        for_sizes = (
            likelihood + _log_f(from_median, likeness.normality * typical) - _log_f(from_median, typical)
        )

    distances = np.array([log_scales - log_prior, log_ratios - centre]) / _LONERS_SPREAD
    lonely = -np.log(np.pi * _LONERS_SPREAD * (1 + distances**2)).sum(axis=0)
    grid = factors * sums / joint_df, np.broadcast_to(joint_df, sums.shape), likelihood, for_sizes
    return _Classes(*(np.vstack(pair) for pair in zip(grid, (*alone, lonely, lonely), strict=True)))


def _moves(logs: Floats, df: Floats) -> Floats:
    """How the sides' log variances move with their log ratio, at a given scale.

    The scale is then their geometric mean, weighted so that it is unrelated to the ratio beyond chance.
    """
    chance, (first, second) = log_spread(df), logs.T - logs.mean(axis=0)[:, None]
    difference, usual = first - second, df[1] / df.sum()
    spread = difference @ difference / len(logs) - chance.sum()
    along = first @ difference / len(logs) - chance[0]
    slack = chance.sum() * _SLACK / np.sqrt(len(logs))
    share = np.clip(
        (max(spread, 0.0) * np.clip(ratio(along, spread), 0, 1) + slack * usual) / (max(spread, 0.0) + slack),
        0,
        1,
    )
    return np.array([share, share - 1])


def _log_f(from_median: Floats, df: Floats) -> Floats:
    """The log density of the logarithm of an F variable."""
    odds = from_median + np.log(fdtri(*df, 0.5) * df[0] / df[1])
    return df[0] / 2 * odds - df.sum() / 2 * np.log1p(np.exp(odds)) - betaln(*df / 2)


def _scale_prior(log_scales: Floats, df: Floats, trends: Floats, correlation: float) -> tuple[float, Floats]:
    """Smyth's prior degrees of freedom and log scales, by moments, with the spread taken at a high value."""
    count, logs = len(df), log_scales - digamma(df / 2) + np.log(df / 2)
    middle = np.median(logs)
    reach = _OUTLYING * _MAD * np.median(np.abs(logs - middle))
    logs = np.clip(logs, middle - reach, middle + reach)
    regressors = np.vstack([np.ones(count), trends[: count // _PER_REGRESSOR]])
    fitted = np.linalg.lstsq(regressors @ regressors.T, regressors @ logs)[0] @ regressors
    spread = np.square(logs - fitted).sum() / (count - len(regressors)) * (1 + np.sqrt(2 / count))
    by_chance = log_spread(np.quantile(df, np.linspace(0.05, 0.95, 10))).mean() * (1 - correlation)
    prior_df = df_with_log_spread(spread - by_chance)
    return prior_df, fitted + digamma(prior_df / 2) - np.log(prior_df / 2)


def _memberships(classes: _Classes) -> Floats:
    """Each response's chance of being in each class, with the classes' sizes found by EM."""
    likelihood = np.exp(classes.for_sizes - classes.for_sizes.max(axis=0))
    added = np.r_[np.full(len(_GRID), _GRID_COUNT), _LONER_COUNT]
    sizes = np.r_[np.exp(-np.abs(_GRID)), _GRID_COUNT]
    for _ in range(_ROUNDS):
        sizes = added + sizes * (likelihood @ (1 / (sizes @ likelihood)))
    joint = sizes[:, None] * np.exp(classes.log_likelihood - classes.log_likelihood.max(axis=0))
    return joint / joint.sum(axis=0)


def _as_one_t(classes: _Classes, memberships: Floats) -> Borrowed:
    """The t law with the mixture's typical variance, and with its quantile far out in the tail.

    Tails are compared by Wallace's approximation, whose error cancels.
    """
    squared = _far_deviate(memberships.shape[1]) ** 2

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


def _far_deviate(count: int) -> float:
    return max(-float(ndtri(_FAR_TAIL / count)), _LEAST_DEVIATE)
