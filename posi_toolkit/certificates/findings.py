"""What a certificate proves, or why it declines."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from .published import Published
from .radii import LIMIT


class Findings(NamedTuple):
    """What was proved at a target. With a `reason`, nothing was, and every bound is vacuous."""

    reason: str
    condition: float
    step: Floats
    error_bound: Floats
    std_error: Floats
    distance: tuple[float, float]
    unique_within: float
    kind: str
    published: Published

    @classmethod
    def declined(
        cls, reason: str, step: Floats, condition: float = np.inf, published: Published | None = None
    ) -> "Findings":
        published = published or Published(np.nan, np.nan, False, np.nan)
        unknown = np.full(len(step), np.nan)
        unbounded = np.full(len(step), np.inf)
        return cls(reason, condition, step, unbounded, unknown, (0.0, np.inf), 0.0, "", published)


def too_far(condition: float) -> str:
    """The reason for a condition above its limit."""
    return (
        f"the derivatives may change too much over the step from the target ({condition:.3g}, against a "
        f"limit of {LIMIT}): the target is far from the solution, or there is none"
    )


def stationary_kind(signs: Floats) -> str:
    """What a stationary point is, from the signs of its Hessian's eigenvalues."""
    return "local minimum" if (signs > 0).all() else "local maximum" if (signs < 0).all() else "saddle point"
