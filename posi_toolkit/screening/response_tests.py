"""From every response's own fit to its estimates and its test."""

import numpy as np
from scipy.special import ndtr

from ..arrays import Booleans, Floats, entries
from ..inference import Estimates, Geometry, Likeness, Shape, borrow, oriented, t_deviate
from .focus import Focus, joint_deviates
from .outcome import Plan, Tests
from .response_fits import Fitted
from .score import cautious_step

_REST_FLOOR = 0.3  # of its median: a prior that has borrowed already does not follow a small dispersion down
_FEWEST_SHARERS = 3
_LEAST_RANGE = 1e-8  # of the levels, for there to be a trend in them
_FARTHEST = 3.0  # standard deviations of the levels, past which the trend is flat


def borrowing(fitted: Fitted, geometries: list[Geometry], likeness: Likeness) -> tuple[Estimates, Floats]:
    """The estimates, with the errors of those that borrow; and those ones' deviates."""
    std_error, df = fitted.wald.std_error.copy(), fitted.wald.df.copy()
    deviates, leading = np.full(df.shape, np.nan), Geometry.leading(geometries)
    floored_rows = fitted.n * (_at_the_floor(fitted) & (not leading.sample.family.counts_events))
    for line, geometry in enumerate(geometries):
        if len(which := np.flatnonzero(fitted.borrows[:, line])):
            own = which, line
            sides = entries(fitted.sides, own)
            sides = sides._replace(observed=sides.observed * geometry.shortfall(likeness.noise))
            if not len(likeness.probes):  # otherwise uneven noise shows in the spread of the variances
                sides = sides._replace(df=sides.df * geometry.evenness(likeness.noise))
            trends = _trends(sides.rest, fitted.level[which])
            shape = _shape(geometry, leading, likeness)
            found = entries(fitted.wald, own)
            found, deviates[own] = borrow(found, sides, trends, likeness, shape, floored_rows[which])
            std_error[own], df[own] = found.std_error, found.df
    return fitted.wald._replace(std_error=std_error, df=df), deviates


def _at_the_floor(fitted: Fitted) -> Booleans:
    """The responses that touch a limit of detection, such as a count of zero.

    After normalising, each row has a floor of its own. So these are the lowest minima that several share.
    """
    _, place, sharers = np.unique(fitted.lowest, return_inverse=True, return_counts=True)
    return (place < fitted.n.max()) & (sharers[place] >= _FEWEST_SHARERS)


def _shape(geometry: Geometry, leading: Geometry, likeness: Likeness) -> Shape:
    sample = geometry.sample
    if sample.family.counts_events and not sample.family.proportions:
        reach = np.abs(geometry.loadings[0]) @ np.sqrt(sample.weights) / (1 + geometry.members[1].any())
        return Shape(geometry.lightness(), 0.0, 1 / reach)
    return Shape(geometry.lightness(), likeness.skewness(leading.unit_residuals(geometry.loadings)[0]), 0.0)


def _trends(rest: Floats, level: Floats) -> Floats:
    """What a response's scale is regressed on, the most telling first."""
    trends = []
    if (usual := np.median(rest)) > 0:
        trends += [np.log(rest / usual + _REST_FLOOR), np.log(np.where(rest > 0, rest / usual, 1.0))]
    if (spread := level.std()) > _LEAST_RANGE:
        standard = np.clip((level - level.mean()) / spread, -_FARTHEST, _FARTHEST)
        trends = [standard, *trends, standard**2, standard**3]
    return np.reshape(trends, (-1, len(rest)))


def tests_of(found: Estimates, borrowed: Floats, fitted: Fitted, focus: Focus, plan: Plan) -> Tests:
    """A line's test is its score's if it has one, or else that of its `borrowed` deviate, or else Wald's."""
    tested = np.s_[:, focus.tested]
    found, (by_score, step) = entries(found, tested), np.moveaxis(fitted.scores[tested], 2, 0)
    scored = ~np.isnan(by_score)
    statistic, df = np.where(scored, by_score, found.statistic), np.where(scored, np.inf, found.df)
    if focus.shown > 1:
        correlations = fitted.correlations * ~scored[:, None] * ~scored[:, :, None]
        statistic = deviate = joint_deviates(statistic, df, correlations, plan.variance)
        step = np.full(len(deviate), np.nan)
    else:
        deviate = np.where(scored, by_score, borrowed[tested])
        plain = np.isnan(deviate)
        deviate[plain] = t_deviate(statistic[plain], df[plain])
        step = np.copysign(np.where(scored, step, cautious_step(found.estimate, deviate, statistic)), deviate)
        statistic, deviate, step = statistic[:, 0], deviate[:, 0], step[:, 0]
    evidence = oriented(deviate, plan.side)[:, None]
    tails = np.nan_to_num(ndtr(-evidence) * (1 if plan.side else 2), nan=1.0)
    return Tests(statistic, evidence, tails, step, fitted.n)
