"""The certificate of one model at one target."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, length_of, operator_norm
from ..engine import Objective, Restriction
from ..errors import InputError
from ..tolerances import SPANNED
from .coordinates import Coordinates
from .expansion import Enclosure, Expansion
from .findings import Findings, stationary_kind, too_far
from .published import published_at
from .radii import LIMIT

_SINGULAR = (
    "the Hessian at the target is singular, or too nearly so to bound anything: columns are collinear, "
    "or the target is so far out that the loss is flat"
)
_CURVED = "no bound is known on the curvature of constraints given as a function; give linear ones as text"
_INFEASIBLE = 1e-8  # how far a target may miss a constraint, relative to its terms
_ROUND_UP = 1 + 1e-9  # covers the rounding in adding the bounds up


@np.errstate(all="ignore")
def certify_model(
    whole: Objective, restriction: Restriction, target: Floats, hessian: Floats | None
) -> Findings:
    """Bound the estimate from the target. `hessian`, of the mean loss, replaces the sample's in the step."""
    unknown = np.full(len(target), np.nan)
    if not restriction.linear:
        return Findings.declined(_CURVED, unknown)
    scale = np.abs(restriction.matrix) @ np.abs(target) + np.abs(restriction.values)
    coords = Coordinates.of(whole, restriction)
    point = coords.point(target)
    gap = np.abs(restriction.matrix @ target - restriction.values)
    if (gap > _INFEASIBLE * scale + np.abs(restriction.matrix) @ coords.rounding(point)).any():
        return Findings.declined(f"the target misses a constraint by {gap.max():.3g}", unknown)

    near = Expansion(coords.stack, point[None])
    if not near.usable[0]:
        return Findings.declined(_SINGULAR, unknown)
    step = coords.basis @ (near.step[0] if hessian is None else _population_step(coords, near, hessian))
    published = published_at(coords, near)
    if reason := near.family.missing_bound:
        return Findings.declined(reason, step, np.inf, published)
    enclosures, second = near.two_steps()
    proved = [own for own in enclosures if own.holds[0]]
    if not proved:
        condition = min(float(own.condition[0]) for own in enclosures[:-1])
        return Findings.declined(too_far(condition), step, condition, published)

    # A target that met the constraints only roughly was moved onto them.
    nudge = coords.coefficients(point) - target if coords.constrained else 0.0
    moves = [nudge + coords.basis @ (own.centre[0] - point) for own in proved]
    rounding = coords.rounding(point)
    margins = np.array([coords.margins(own)[0] for own in proved])
    errors = np.abs(np.array(moves) - step) + margins + rounding
    convex = near.family.convex
    return Findings(
        reason="",
        condition=min(float(own.condition[0]) for own in proved),
        step=step,
        error_bound=np.min(errors, axis=0) * _ROUND_UP,
        std_error=model_errors(coords, second if second.usable[0] else near),
        distance=_distance(coords, moves, proved, rounding),
        unique_within=np.inf if convex else _unique_within(coords, near, rounding),
        kind="global minimum" if convex else stationary_kind(near.signs[0]),
        published=published,
    )


def model_errors(coords: Coordinates, near: Expansion) -> Floats:
    """The classical standard errors at an expansion's point."""
    return length_of(coords.basis @ near.whitener[0].T) * np.sqrt(dispersion(near))


def dispersion(near: Expansion) -> float:
    """The factor on H^-1 in the classical variance, without a correction for degrees of freedom."""
    if near.family.unit_dispersion:
        return 1.0
    weights = near.stack.weights[0]
    squares = near.at.slope[0, weights > 0] ** 2 / weights[weights > 0]
    return float(squares.sum() / np.abs(near.at.curve[0]).sum())


def _population_step(coords: Coordinates, near: Expansion, hessian: Floats) -> Floats:
    total = coords.basis.T @ hessian @ coords.basis * coords.whole.sample.weights.sum()
    whitener = near.whitener[0]
    whitened = whitener @ total @ whitener.T
    if not np.linalg.cond(whitened) < 1 / SPANNED:
        raise InputError("hessian is singular. Pass the expected Hessian of the mean loss at the target.")
    return -whitener.T @ np.linalg.solve(whitened, whitener @ near.at.gradient[0])


def _distance(
    coords: Coordinates, moves: Sequence[Floats], proved: Sequence[Enclosure], rounding: Floats
) -> tuple[float, float]:
    lengths = length_of(np.array(moves))
    proofs = np.array([own.radius[0] * operator_norm(coords.basis @ own.axes[0]) for own in proved])
    margins = proofs + length_of(np.array([rounding + coords.rounding(own.centre[0]) for own in proved]))
    return max(float((lengths - margins).max()), 0.0), float((lengths + margins).min())


def _unique_within(coords: Coordinates, near: Expansion, rounding: Floats) -> float:
    """A Euclidean radius about the target with at most one stationary point: inside a contracting ball."""
    low = near.length + near.enclosure.radius
    low = np.where(near.modulus(low) + near.slack <= LIMIT, low, 0.0)
    for factor in [2.0] * 40 + [2**0.5, 2**0.25, 2**0.125]:
        wider = np.maximum(low, near.noise) * factor
        low = np.where(near.modulus(wider) + near.slack <= LIMIT, wider, low)
    stretch = operator_norm(near.root[0] @ coords.free.T @ np.linalg.inv(coords.back)) * (1 + near.slack[0])
    return max(float(low[0] / stretch - length_of(rounding)), 0.0)
