"""Variances that borrow strength across responses, without taking equal variances on trust.

docs/responses.md states the rule, and holds the measurements that its constants rest on.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from ..arrays import Floats, Integers
from ..tolerances import TINY_SINGLE
from .classes import Classes, Variances, classify
from .estimates import Estimates, normal_scale
from .likeness import Likeness
from .sides import Sides, satterthwaite
from .variance import guard

_FEWEST_LENDERS = 10  # with fewer responses, each keeps its own variance
_FLOOR = 1e-8  # of a response's pooled variance: a side with no spread at all is taken to have this
_CENTRE_COST = 2.0  # the prior's centre is as unsure as one response's variance, times this over their number
_CORRELATION_POWER = 1.5
_SKEWNESS_COST = 1.5  # for what a sample's skewness, and a first-order term, fall short by
_MUCH_SKEWNESS = 0.3  # of an estimate: from here on, no variance below the pooled one is believed
_CURVING_COST = 2.5  # the log of a mean is biased as well as skewed, and its sandwich is bounded
# No t statistic exceeds the first of these on a variance below the second, times this quantile of them all.
_BELIEVED, _LOW_VARIANCE, _NOISY_SHARE = 7.0, 0.1, 0.8
_FLOORED_VARIANCE = 0.4  # in place of the second, at a limit of detection
_MIXED_PAST = 2.0  # a smaller statistic takes its tail from the one t law
_FAR_TAIL, _LEAST_DEVIATE = 0.025, 2.5  # the t law is matched at this tail over the number of responses
_NEWTON_STEPS, _LONGEST_STEP = 4, 1.5
_MATCHED_DF = np.geomspace(1.0, 1e7, 600)


class Shape(NamedTuple):
    """How one contrast departs from the normal theory of two groups."""

    lightness: Floats  # as in `Geometry`
    skewness: float  # of the estimate, from the residuals
    curving: float  # for counts: the log of a mean is skewed by minus its standard error, times this


def borrow(
    found: Estimates, sides: Sides, trends: Floats, likeness: Likeness, shape: Shape, floored_rows: Integers
) -> tuple[Estimates, Floats]:
    """The estimates with guarded errors, on at most the degrees of freedom that they had; and their deviates.

    `trends` has a row for each thing that may predict a response's scale. `floored_rows` is its number of
    rows if it touches a limit of detection, and otherwise 0.
    """
    expected, df, count = _expected(sides), sides.df, len(sides.df)
    dispersions, total = sides.observed / expected, expected.sum(axis=1)
    pooled = (df * dispersions).sum(axis=1) / df.sum(axis=1)
    dispersions, shares = np.maximum(dispersions / pooled[:, None], _FLOOR), expected / total[:, None]
    unit, parts, own_df = np.sqrt(pooled * total), shares * dispersions, satterthwaite(shares, df)
    # Welch's test, but a side that seems quieter than the other is not believed to be.
    alone = guard(parts.sum(axis=1), 1.0, own_df), np.maximum(np.minimum(satterthwaite(parts, df), own_df), 1)
    if count < _FEWEST_LENDERS:
        found = found._replace(std_error=unit * np.sqrt(alone[0]), df=np.minimum(alone[1], found.df))
        return found, found.normal_score

    own = Variances(np.log(pooled), dispersions, shares, df * shape.lightness)
    classes = classify(own, alone, trends, likeness)
    # Correlated responses err together, so what they lend is in part no surer than one's own variance.
    doubt = min(likeness.correlation**_CORRELATION_POWER + _CENTRE_COST / count, 1.0)
    inverse = 1 / classes.df
    classes = classes._replace(df=1 / (inverse + doubt * np.maximum(1 / alone[1] - inverse, 0.0)))
    variance, matched_df = _as_one_t(classes)
    least = _least_variance(found.estimate, unit, floored_rows)  # after the match, whose df it could raise
    classes = classes._replace(variance=np.maximum(classes.variance, least / unit**2))
    std_error = np.sqrt(np.maximum(unit**2 * variance, least))

    # Skewness lengthens one tail, by about as much as so many fewer degrees of freedom do. A variance that
    # rests on the estimate's own residuals moves with it, and so lengthens the other.
    lean = _SKEWNESS_COST * shape.skewness * (1 / 6 - np.minimum(own_df / matched_df, 1.0) / 2)
    if shape.curving:
        imbalance = np.mean((parts[:, 0] - parts[:, 1]) / parts.sum(axis=1))
        lean -= _CURVING_COST * shape.curving * std_error * imbalance / 6
    added, most = 4 * np.abs(lean) / _far_deviate(count), found.df
    found = found._replace(std_error=std_error, df=np.minimum(1 / (1 / matched_df + added), most))

    deviates, far = found.normal_score, np.flatnonzero(np.abs(found.statistic) > _MIXED_PAST)
    sizes, longer = np.abs(found.estimate / unit)[far], (lean * found.estimate > 0)[far]
    class_df = np.minimum(1 / (1 / classes.df[:, far] + added[far] * longer), most[far])
    # Under much skewness, a side that lacks its rare large values seems both shifted and quiet.
    distrust = min((shape.skewness / _MUCH_SKEWNESS) ** 2, 1.0) * (shape.skewness * found.estimate[far] < 0)
    variances = classes.variance[:, far] + distrust * np.maximum(1 - classes.variance[:, far], 0.0)
    tails = classes.chances[:, far] * stdtr(class_df, -sizes / np.sqrt(variances))
    deviates[far] = np.copysign(normal_scale(tails.sum(axis=0), sizes), deviates[far])
    return found, deviates


def _least_variance(estimate: Floats, unit: Floats, floored_rows: Integers) -> Floats:
    """Counts that tie leave next to no variance once they are normalised.

    A response in small units has little too, but then its estimate is small as well. One at a limit of
    detection ties so easily that it is held to the root of its rows, which no score statistic exceeds.
    """
    noisy, floored = np.quantile(unit**2, _NOISY_SHARE), floored_rows > 0
    least = np.minimum(_LOW_VARIANCE * noisy, (estimate / _BELIEVED) ** 2)
    at_floor = np.minimum(_FLOORED_VARIANCE * noisy, estimate[floored] ** 2 / floored_rows[floored])
    least[floored] = np.maximum(least[floored], at_floor)
    return least


def _expected(sides: Sides) -> Floats:
    """Expect counts to be as overdispersed as most are, or a side's dispersion would follow its mean."""
    if not sides.by_rates.any():
        return sides.expected
    usual = np.median((sides.observed - sides.expected).sum(axis=1) / sides.by_rates.sum(axis=1))
    return sides.expected + max(usual, 0.0) * sides.by_rates


def _as_one_t(classes: Classes) -> tuple[Floats, Floats]:
    """The mixture's typical variance, and the degrees of freedom that give its quantile far out in the tail.

    Tails are compared by Wallace's approximation, whose error cancels.
    """
    squared = _far_deviate(classes.df.shape[1]) ** 2

    def log_quantile(df: Floats) -> Floats:
        return np.log(df * np.expm1(squared / (df - 0.5)))

    variances, df, chances = (own.astype(np.float32) for own in classes)
    typical = np.exp((classes.chances * np.log(classes.variance)).sum(axis=0))
    inverse, power = typical.astype(np.float32) / (variances * df), df / 2 - 0.25
    found = log_quantile((chances * df).sum(axis=0))
    for _ in range(_NEWTON_STEPS):
        scaled = np.exp(found) * inverse
        tails = chances * np.exp(squared / 2 - power * np.log1p(scaled))
        tail = np.maximum(tails.sum(axis=0), TINY_SINGLE)
        slope = np.maximum((tails * power * scaled / (1 + scaled)).sum(axis=0) / tail, TINY_SINGLE)
        found += np.clip(np.log(tail) / slope, -_LONGEST_STEP, _LONGEST_STEP)
    matched = np.exp(np.interp(-found, -log_quantile(_MATCHED_DF), np.log(_MATCHED_DF)))
    return typical, np.minimum(matched, classes.df.max(axis=0))


def _far_deviate(count: int) -> float:
    return max(-float(ndtri(_FAR_TAIL / count)), _LEAST_DEVIATE)
