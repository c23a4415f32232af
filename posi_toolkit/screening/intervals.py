"""A screen's intervals: made to leave out zero exactly where its tests reject, and for the largest effect."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ..arrays import Floats, Integers, entries
from ..checks import check_flags
from ..engine import ALIASES
from ..tolerances import LEVEL_SLACK, TINY
from .outcome import Outcome

_WIDEST_TAIL = 0.4  # keeps the deviate above zero at very low levels
_JUST_PAST = 1 + 1e-6  # keeps the bound of a rejection clear of zero


def screen_intervals(
    found: Outcome, columns: Integers, critical: float, level: float
) -> tuple[Floats, Floats]:
    """Some columns' Wald intervals. Where one and its test disagree, the test gives the bound nearer zero.

    A score test is far more accurate near zero than the Wald interval is. Its deviate, taken as a function of
    the trial coefficient, lies above its tangent at zero; the bound is where that tangent meets the
    critical value. An interval that is unbounded, or that belongs to a joint test, is left alone.
    """
    lower, upper = entries(found.estimates, columns).interval(critical)
    if not found.by_score:
        return lower, upper
    estimate, features = found.estimates.estimate[columns], found.labels.owners(columns)
    tests, p_adjusted = entries(found.tests, features), found.p_adjusted[features]
    alpha, sign = 1 - level, np.sign(estimate)
    rejected = p_adjusted <= alpha + LEVEL_SLACK
    # The deviate that stands to the critical value as the adjusted p-value does to alpha.
    deviate = -ndtri(np.minimum(ndtr(-critical) * p_adjusted / alpha, _WIDEST_TAIL))
    raw = -ndtri(np.maximum(tests.p_value / 2, TINY))
    deviate = np.where(rejected, np.maximum(np.maximum(deviate, raw), critical * _JUST_PAST), deviate)
    from_test = np.minimum(np.abs(tests.step), np.abs(estimate)) * (1 - critical / deviate)

    near = np.where(sign > 0, lower, -upper)
    known = np.isfinite(near) & ~np.isnan(tests.step)
    raised = known & rejected & (np.sign(tests.step) == sign) & (from_test > near)
    lowered = known & ~rejected & (near > 0)
    near = np.where(raised | lowered, from_test, near)
    return np.where(sign > 0, near, lower), np.where(sign > 0, upper, -near)


class Largest(NamedTuple):
    """The largest of many parameters: its estimate, its interval, and the estimate's feature."""

    estimate: float
    lower: float
    upper: float
    feature: Any


def largest(found: Outcome, status: Integers, values: tuple[Floats, ...], absolute: bool) -> Largest:
    """Every parameter lies in its interval, so the largest lies between the largest ends.

    `values` holds each column's estimate and bounds.
    """
    check_flags(absolute=absolute)
    (estimate, lower, upper), features = values, found.labels
    defined = ~np.isin(status, ALIASES) & np.repeat(found.tests.n > 0, np.diff(features.starts))
    if np.isnan(estimate[defined]).all():
        return Largest(np.nan, 0.0 if absolute else -np.inf, np.inf, None)
    if absolute:
        estimate = np.abs(estimate)
        lower, upper = np.maximum(np.maximum(lower, -upper), 0), np.maximum(-lower, upper)
    best = int(np.nanargmax(np.where(defined, estimate, np.nan)))
    [name] = features.names[features.owners(np.array([best]))].tolist()
    return Largest(float(estimate[best]), float(lower[defined].max()), float(upper[defined].max()), name)
