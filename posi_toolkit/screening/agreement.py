"""Makes a screen's intervals leave out zero exactly where its tests reject."""

import numpy as np
from scipy.special import ndtr, ndtri

from ..arrays import Floats
from ..tolerances import LEVEL_SLACK, TINY
from .tests import Tests

_WIDEST_TAIL = 0.4  # keeps the deviate above zero at very low levels
_JUST_PAST = 1 + 1e-6  # keeps the bound of a rejection clear of zero


def agree_with_tests(
    lower: Floats,
    estimate: Floats,
    upper: Floats,
    tests: Tests,
    p_adjusted: Floats,
    critical: float,
    level: float,
) -> tuple[Floats, Floats]:
    """Where a Wald interval and its test disagree, take the bound on the side of zero from the test.

    A score test is far more accurate near zero than the Wald interval is. Its deviate, taken as a function of
    the trial coefficient, lies above its tangent at zero; the bound is where that tangent meets the
    critical value. An interval that is unbounded, or that belongs to a joint test, is left alone.
    """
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
