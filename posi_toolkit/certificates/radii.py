"""How far a root can be, given the Newton step's length and how fast the Hessian changes."""

from collections.abc import Callable

import numpy as np

from ..arrays import Floats

# A problem without a root can sit exactly at 1, and round downwards.
LIMIT = 0.99
# No radius that `convex_radius` accepts is more than this many steps.
FARTHEST = 4.66
# The relative error allowed for a sum, a loss's derivative or a small factorisation.
ROUNDING = 1e-13
# The most that rounding may change the Hessian, relative to itself, before a bound declines.
MOST_SLACK = 0.01
_SMALL = 1e-8  # below it, 1 + c bounds -log(1 - c) / c, which would cancel
_OVERSHOOT = 0.01

_ROUNDS = 40


def convex_radius(length: Floats, rate: Floats, drift: Floats | float) -> tuple[Floats, Floats]:
    """The radius that holds a convex objective's minimum (infinite if none is proved), and the condition.

    The gradient has dual norm at most `length`, and at distance u the Hessian is within a factor
    exp(drift + rate u) of the matrix that defines the norm. The Newton step with that matrix then
    misses the minimum by at most the radius less the step's length.
    """
    reach = np.exp(drift) * length
    condition = rate * reach
    stretch = np.where(condition > _SMALL, -np.log1p(-condition) / condition, 1 + condition)
    radius = reach * stretch * (1 + ROUNDING)
    holds = (condition <= LIMIT) & np.isfinite(radius)
    return np.where(holds, radius, np.inf), np.where(np.isnan(condition), np.inf, condition)


def contraction_radius(
    length: Floats, modulus: Callable[[Floats], Floats], exponent: float, floor: Floats | float
) -> tuple[Floats, Floats]:
    """The radius that holds exactly one root of any equation (infinite if none is proved), and the condition.

    Within distance r the Jacobian's relative change is at most floor + modulus(r), where
    modulus(t r) <= t^exponent modulus(r) for t in [0, 1]. The step misses the root by at most the
    radius less the step's length.
    """
    radius, proved = length * (1 + ROUNDING), np.zeros(np.shape(length), bool)
    for _ in range(_ROUNDS):
        change = modulus(radius)
        condition = floor + change
        needed = length / (1 - floor - change / (1 + exponent)) * (1 + ROUNDING)
        hopeful = condition <= LIMIT
        proved = hopeful & (needed <= radius)
        if (proved | ~hopeful).all():
            break
        # The iteration climbs to the smallest radius from below, so it must overshoot a little to end.
        radius = np.where(proved | ~hopeful, radius, needed + _OVERSHOOT * (needed - length))
    condition = np.where(proved, condition, np.fmax(np.nan_to_num(condition, nan=np.inf, posinf=np.inf), 1))
    return np.where(proved & np.isfinite(radius), needed, np.inf), condition
