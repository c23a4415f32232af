"""The certificate of one model at one target."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..engine import Objective, Restriction
from ..errors import InputError
from ..tolerances import SPANNED
from .coordinates import Coordinates
from .expansion import Enclosure, Expansion
from .findings import Findings, stationary_kind, too_far
from .norms import length_of, operator_norm
from .published import published_at
from .radii import LIMIT

_SINGULAR = (
    "the Hessian at the target is singular, or too nearly so to bound anything: columns are collinear, "
    "or the target is so far out that the loss is flat"
)
_INFEASIBLE = 1e-8  # how far a target may miss a constraint, relative to its terms
_ROUND_UP = 1 + 1e-9  # covers the rounding in adding the bounds up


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
    coordinates = Coordinates.of(whole, restriction)
    point = coordinates.point(target)
    gap = np.abs(restriction.matrix @ target - restriction.values)
    if (gap > _INFEASIBLE * scale + np.abs(restriction.matrix) @ coordinates.rounding(point)).any():
        return Findings.declined(f"the target misses a constraint by {gap.max():.3g}", unknown)

    near = Expansion(coordinates.stack, point[None])
    if not near.usable[0]:
        return Findings.declined(_SINGULAR, unknown)
    step = coordinates.basis @ (
        near.step[0] if hessian is None else _population_step(coordinates, near, hessian)
    )
    published = published_at(coordinates, near)
    if reason := near.family.missing_bound:
        return Findings.declined(reason, step, np.inf, published)
    enclosures, second = near.two_steps()
    proved = [own for own in enclosures if own.holds[0]]
    if not proved:
        condition = min(float(own.condition[0]) for own in enclosures[:-1])
        return Findings.declined(too_far(condition), step, condition, published)

    # A target that met the constraints only roughly was moved onto them.
    nudge = coordinates.coefficients(point) - target if coordinates.constrained else 0.0
    moves = [nudge + coordinates.basis @ (own.centre[0] - point) for own in proved]
    rounding = coordinates.rounding(point)
    errors = [
        np.abs(move - step) + coordinates.margins(own)[0] + rounding
        for move, own in zip(moves, proved, strict=True)
    ]
    convex = near.family.convex
    return Findings(
        reason="",
        condition=min(float(own.condition[0]) for own in proved),
        step=step,
        error_bound=np.min(errors, axis=0) * _ROUND_UP,
        std_error=model_errors(coordinates, second if second.usable[0] else near),
        distance=_distance(coordinates, moves, proved, rounding),
        unique_within=np.inf if convex else _unique_within(coordinates, near, rounding),
        kind="global minimum" if convex else stationary_kind(near.signs[0]),
        published=published,
    )


def model_errors(coordinates: Coordinates, near: Expansion) -> Floats:
    """The classical standard errors at an expansion's point."""
    return length_of(coordinates.basis @ near.whitener[0].T) * np.sqrt(dispersion(near))


def dispersion(near: Expansion) -> float:
    """The factor on H^-1 in the classical variance, without a correction for degrees of freedom."""
    if near.family.unit_dispersion:
        return 1.0
    weights = near.stack.weights[0]
    squares = near.at.slope[0, weights > 0] ** 2 / weights[weights > 0]
    return float(squares.sum() / np.abs(near.at.curve[0]).sum())


def _population_step(coordinates: Coordinates, near: Expansion, hessian: Floats) -> Floats:
    total = coordinates.basis.T @ hessian @ coordinates.basis * coordinates.whole.sample.weights.sum()
    whitener = near.whitener[0]
    whitened = whitener @ total @ whitener.T
    if not np.linalg.cond(whitened) < 1 / SPANNED:
        raise InputError("hessian is singular. Pass the expected Hessian of the mean loss at the target.")
    return -whitener.T @ np.linalg.solve(whitened, whitener @ near.at.gradient[0])


def _distance(
    coordinates: Coordinates, moves: Sequence[Floats], proved: Sequence[Enclosure], rounding: Floats
) -> tuple[float, float]:
    lengths = length_of(np.array(moves))
    margins = np.array(
        [
            own.radius[0] * operator_norm(coordinates.basis @ own.axes[0])
            + length_of(rounding + coordinates.rounding(own.centre[0]))
            for own in proved
        ]
    )
    return max(float((lengths - margins).max()), 0.0), float((lengths + margins).min())


def _unique_within(coordinates: Coordinates, near: Expansion, rounding: Floats) -> float:
    """A Euclidean radius about the target with at most one stationary point: inside a contracting ball."""
    low = near.length + near.enclosure.radius
    low = np.where(near.modulus(low) + near.slack <= LIMIT, low, 0.0)
    for factor in [2.0] * 40 + [2**0.5, 2**0.25, 2**0.125]:
        wider = np.maximum(low, near.noise) * factor
        low = np.where(near.modulus(wider) + near.slack <= LIMIT, wider, low)
    stretch = operator_norm(near.root[0] @ coordinates.free.T @ np.linalg.inv(coordinates.back)) * (
        1 + near.slack[0]
    )
    return max(float(low[0] / stretch - length_of(rounding)), 0.0)
