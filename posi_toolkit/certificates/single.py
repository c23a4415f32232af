"""The certificate of one model at one target."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats
from ..engine import Objective
from ..engine.constraints import Restriction
from ..errors import InputError
from .chart import Chart
from .curvature import missing_bound
from .expansion import Enclosure, Expansion, length_of, operator_norm
from .published import Published, published_at
from .radii import LIMIT

SINGULAR_REASON = (
    "the Hessian at the target is singular, or too nearly so to bound anything: columns are collinear, "
    "or the target is so far out that the loss is flat"
)
_INFEASIBLE = 1e-8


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
        return cls(
            reason, condition, step, np.full(len(step), np.inf), unknown, (0.0, np.inf), 0.0, "", published
        )


def too_far(condition: float) -> str:
    """The reason for a condition above its limit."""
    return (
        f"the derivatives may change too much over the step from the target ({condition:.3g}, against a "
        f"limit of {LIMIT}): the target is far from the solution, or there is none"
    )


def kind_of(signs: Floats) -> str:
    """What a stationary point is, from the signs of its Hessian's eigenvalues."""
    return "local minimum" if (signs > 0).all() else "local maximum" if (signs < 0).all() else "saddle point"


def read_matrix(matrix: Any, size: int, argument: str) -> Floats:
    """A finite square matrix."""
    try:
        values = np.array(matrix, float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(f"{argument} must be a {size} by {size} matrix of numbers.") from error
    if values.shape != (size, size) or not np.isfinite(values).all():
        raise InputError(f"{argument} must be a finite {size} by {size} matrix; its shape is {values.shape}.")
    return values


@np.errstate(all="ignore")
def certify_model(
    whole: Objective, restriction: Restriction, target: Floats, hessian: Floats | None
) -> Findings:
    """Bound the estimate from the target. `hessian`, of the mean loss, replaces the sample's in the step."""
    unknown = np.full(len(target), np.nan)
    if not restriction.linear:
        reason = (
            "no bound is known on the curvature of constraints given as a function; give linear ones as text"
        )
        return Findings.declined(reason, unknown)
    scale = np.abs(restriction.matrix) @ np.abs(target) + np.abs(restriction.values)
    chart = Chart.of(whole, restriction)
    point = chart.point(target)
    gap = np.abs(restriction.matrix @ target - restriction.values)
    if (gap > _INFEASIBLE * scale + np.abs(restriction.matrix) @ chart.rounding(point)).any():
        return Findings.declined(f"the target misses a constraint by {gap.max():.3g}", unknown)

    near = Expansion(chart.stack, point[None])
    if not near.usable[0]:
        return Findings.declined(SINGULAR_REASON, unknown)
    step = chart.basis @ (near.step[0] if hessian is None else _population_step(chart, near, hessian))
    published = published_at(chart, near)
    if reason := missing_bound(near.family):
        return Findings.declined(reason, step, np.inf, published)
    enclosures, second = near.two_steps()
    proved = [own for own in enclosures if own.holds[0]]
    if not proved:
        condition = min(float(own.condition[0]) for own in enclosures[:-1])
        return Findings.declined(too_far(condition), step, condition, published)

    # A target that met the constraints only roughly was moved onto them.
    nudge = chart.coefficients(point) - target if chart.constrained else 0.0
    moves = [nudge + chart.basis @ (own.centre[0] - point) for own in proved]
    rounding = chart.rounding(point)
    errors = [
        np.abs(move - step) + chart.margins(own)[0] + rounding
        for move, own in zip(moves, proved, strict=True)
    ]
    convex = near.family.convex
    return Findings(
        reason="",
        condition=min(float(own.condition[0]) for own in proved),
        step=step,
        error_bound=np.min(errors, axis=0) * (1 + 1e-9),
        std_error=model_errors(chart, second if second.usable[0] else near),
        distance=_distance(chart, moves, proved, rounding),
        unique_within=np.inf if convex else _unique_within(chart, near, rounding),
        kind="global minimum" if convex else kind_of(near.signs[0]),
        published=published,
    )


def model_errors(chart: Chart, near: Expansion) -> Floats:
    """The classical standard errors at an expansion's point."""
    return length_of(chart.basis @ near.whitener[0].T) * np.sqrt(dispersion(near))


def dispersion(near: Expansion) -> float:
    """The factor on H^-1 in the classical variance, without a correction for degrees of freedom."""
    if near.family.unit_dispersion:
        return 1.0
    weights = near.stack.weights[0]
    squares = near.at.slope[0, weights > 0] ** 2 / weights[weights > 0]
    return float(squares.sum() / np.abs(near.at.curve[0]).sum())


def _population_step(chart: Chart, near: Expansion, hessian: Floats) -> Floats:
    total = chart.basis.T @ hessian @ chart.basis * chart.whole.sample.weights.sum()
    whitener = near.whitener[0]
    whitened = whitener @ total @ whitener.T
    if not np.linalg.cond(whitened) < 1e12:
        raise InputError("hessian is singular. Pass the expected Hessian of the mean loss at the target.")
    return -whitener.T @ np.linalg.solve(whitened, whitener @ near.at.gradient[0])


def _distance(
    chart: Chart, moves: Sequence[Floats], proved: Sequence[Enclosure], rounding: Floats
) -> tuple[float, float]:
    lengths = length_of(np.array(moves))
    margins = np.array(
        [
            own.radius[0] * operator_norm(chart.basis @ own.axes[0])
            + length_of(rounding + chart.rounding(own.centre[0]))
            for own in proved
        ]
    )
    return max(float((lengths - margins).max()), 0.0), float((lengths + margins).min())


def _unique_within(chart: Chart, near: Expansion, rounding: Floats) -> float:
    """A Euclidean radius about the target with at most one stationary point: inside a contracting ball."""
    low = near.length + near.enclosure.radius
    low = np.where(near.modulus(low) + near.slack <= LIMIT, low, 0.0)
    for factor in [2.0] * 40 + [2**0.5, 2**0.25, 2**0.125]:
        wider = np.maximum(low, near.noise) * factor
        low = np.where(near.modulus(wider) + near.slack <= LIMIT, wider, low)
    stretch = operator_norm(near.root[0] @ chart.free.T @ np.linalg.inv(chart.back)) * (1 + near.slack[0])
    return max(float(low[0] / stretch - length_of(rounding)), 0.0)
