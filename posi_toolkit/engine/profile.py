"""Newton's method over the coefficients and the fixed effects at once, for a few models side by side.

At the minimum, the columns less their weighted fit on the effects give the coefficients the same influences
as the whole model does. So the kernel then takes those columns, and treats the effects as an offset.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Booleans, Floats, Integers, ratio
from ..kernels.state import Problem
from ..losses import SingleIndex
from ..models import Effects
from ..tolerances import ALIASED, TINY
from .separation import FAR, outward, without_separated_rows
from .within import Within

_LEAST_TOLERANCE = 1e-8  # on the last step, in standard errors: the kernel takes the coefficients further
_STALLED = 1e-7  # a squared step, in standard errors, at which rows that still move are separated
_STEP_ACCURACY = 1e-8, 1e-20  # of the squared step of the effects: in general, and for least squares
_FADED = 1e-10  # the curvature below which a row that heads out only slows the projections
_MAX_ITERATIONS = 200
_NEAR = 1e-3  # a step after which the columns are projected in full precision
_VALUE_ROUNDING = 1e-12  # of the size of the objective's terms
# No row pulls its predictor further than the reach, in a link's units or in mean residuals. It grows with
# each step that lowers the loss, and goes once the steps are short.
_FIRST_REACH, _GROWTH, _SHORT = 4.0, 4.0, 0.1


class Profile(NamedTuple):
    """Some fitted models. Arrays by row are shaped (models, rows)."""

    columns: Floats  # shaped (models, columns, rows): less their fit, and zeros if nothing is left
    coef: Floats
    eta: Floats
    weights: Floats  # zero on the rows that are fitted perfectly in the limit
    within: Within  # under the rows' curvatures
    inverse: Floats  # of the coefficients' Hessian
    separated: Booleans  # whether dropping those rows cost the model a coefficient, or every row
    converged: Booleans


@np.errstate(over="ignore", invalid="ignore")
def profile(
    family: SingleIndex,
    effects: Effects,
    problem: Problem,
    columns: Floats,
    rows: tuple[Floats, Floats, Floats],
    coef: Floats,
) -> Profile:
    """Minimise from the predictors that `coef` goes with. `rows` holds y, the weights and those predictors.

    If the `problem` allows no iterations, only the effects move.
    """
    (y, weights, eta), shape = rows, columns.shape
    sides = outward(family, y)
    weights = without_separated_rows(effects, sides, weights)
    eta = np.where(weights < rows[1], FAR * sides, eta)
    within = Within(effects, weights)
    flat = within.centred(columns.reshape(-1, shape[2]))
    columns, first_rank = flat.reshape(shape), np.zeros(len(y), np.int64)
    faint = ALIASED * ratio(within.squares(flat).reshape(shape[:2]), weights.sum(axis=1, keepdims=True))
    unit = np.ones(len(y))
    if family.in_response_units:
        unit = np.maximum(ratio((weights * np.abs(y - eta)).sum(axis=1), weights.sum(axis=1)), TINY)
    reach = unit * (np.inf if problem.quadratic else _FIRST_REACH)
    done, previous = np.zeros(len(y), bool), np.full(len(y), np.inf)
    near, before = problem.quadratic, (weights > 0).sum(axis=1)
    for iteration in range(_MAX_ITERATIONS + 1):
        slope, curve = (np.where(weights > 0, weights * own, 0.0) for own in family.derivatives(eta, y))
        if not (problem.quadratic and iteration):
            within = Within(effects, np.maximum(curve, np.abs(slope) / reach[:, None]))
            within.remove(flat, (faint * within.weights.sum(axis=1, keepdims=True)).ravel(), rough=not near)
            inverse, rank = _inverses((columns * within.weights[:, None]) @ columns.mT)
            first_rank = np.maximum(first_rank, rank)
        squares = np.einsum("mi,mi->m", slope, slope)
        noise = ratio(squares, curve.sum(axis=1))
        least = max(problem.tolerance, _LEAST_TOLERANCE) ** 2 * noise
        step = -(inverse @ (columns @ slope[:, :, None]))[:, :, 0] * (problem.max_iterations > 0)
        shifts = within.solve(within.sums(-slope, False), least / 100, _STEP_ACCURACY[problem.quadratic])
        move = (step[:, None] @ columns)[:, 0] + within.expand(shifts)
        decrement, sizes = -np.einsum("mi,mi->m", slope, move), np.abs(move) * (weights > 0)
        moving, longest = sizes > problem.step_limit, sizes.max(axis=1)
        if not iteration:  # the noise itself fades when every row is separated
            least_noise = np.minimum(noise, 1.0 if family.boundaries else 0.0)
        stalled = decrement <= _STALLED * np.maximum(noise, least_noise)
        small = (decrement <= least) | (stalled & (decrement > previous / 4))
        done |= near & np.isinf(reach) & ~moving.any(axis=1) & (small | (squares <= problem.noise_floor))
        if done.all() or iteration == _MAX_ITERATIONS or within.failed:
            break
        accepted = ~done if problem.quadratic else ~done & _descends(family, y, weights, eta, move)
        eta, coef = np.where(accepted[:, None], eta + move, eta), coef + step * accepted[:, None]
        grown = np.where(longest < _SHORT * unit, np.inf, _GROWTH * reach)
        reach = np.where(accepted | done, grown, np.minimum(reach, longest) / _GROWTH)
        reach[done], previous = np.inf, np.where(accepted, decrement, np.inf)
        near = near or bool((stalled | (longest < _NEAR * unit)).any())
        if family.boundaries:
            leaving = moving & (sides * move > 0) & ~done[:, None]
            all_that_moves = stalled & (leaving == moving).all(axis=1)
            faded = curve < _FADED * least_noise[:, None] * weights
            weights = np.where(leaving & (all_that_moves[:, None] | faded), 0.0, weights)
    lost = (rank < first_rank) & ((weights > 0).sum(axis=1) < before)
    emptied = rows[1].any(axis=1) & ~weights.any(axis=1)
    return Profile(columns, coef, eta, weights, within, inverse, lost | emptied, done & (not within.failed))


def _descends(family: SingleIndex, y: Floats, weights: Floats, eta: Floats, move: Floats) -> Booleans:
    now, then = (np.where(weights > 0, weights * family.value(at, y), 0.0) for at in (eta, eta + move))
    return (then - now).sum(axis=1) <= _VALUE_ROUNDING * np.abs(now).sum(axis=1)


def _inverses(hessians: Floats) -> tuple[Floats, Integers]:
    """Generalised inverses, and ranks."""
    scale = ratio(np.ones(1), np.sqrt(np.nan_to_num(hessians.diagonal(axis1=1, axis2=2))))[:, :, None]
    sizes, axes = np.linalg.eigh(np.nan_to_num(hessians * scale * scale.mT))
    half = scale * axes / np.sqrt(np.where(sizes > ALIASED, sizes, np.inf))[:, None]
    return half @ half.mT, (sizes > ALIASED).sum(axis=1)
