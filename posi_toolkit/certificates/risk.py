"""The loss of rows under the estimate that leaves them out, with bounds for that estimate's error."""

from dataclasses import replace

import numpy as np
from scipy.special import exprel

from ..arrays import Booleans, Floats, blocks, largest_eigenvalue, length_of
from ..losses import LinkChange, NonlinearLeastSquares, SingleIndex
from .deletion import Deleted, Deleter
from .radii import ROUNDING
from .sets import Partition, RowSets, masks_of
from .stack import STACK_SIZE

_MEAN_ROUNDING = 100 * ROUNDING  # of a mean over all the rows
LOSSES = ("model", "squared_error", "misclassification")


@np.errstate(all="ignore")
def held_out_risk(deleter: Deleter, sets: RowSets, found: Deleted, loss: str) -> Floats:
    """The weighted mean loss of the rows left out, with its lower and upper bounds."""
    stack, totals, weight = deleter.full.stack, np.zeros(3), 0.0
    # A set without an estimate has no predictions, even if some of its coefficients are known.
    centre = np.where((found.status != 0).any(axis=1)[:, None], np.nan, found.centre)
    at_once = isinstance(sets, Partition) and not stack.cox
    for part in blocks(len(sets), len(sets) if at_once else STACK_SIZE / sets.n_rows):
        if isinstance(sets, Partition) and at_once:
            numbers, rows = sets.codes, np.arange(sets.n_rows)
        else:
            numbers, rows = np.nonzero(masks := masks_of(sets, part))
            numbers = numbers + part.start
        weights = stack.weights[0, rows]
        if stack.cox:
            totals += _partial_likelihood(deleter, masks, centre[part.start : part.stop], found.ball[part])
        else:
            rows, numbers, weights = rows[weights > 0], numbers[weights > 0], weights[weights > 0]
            terms = stack.columns[0].T[rows] * centre[numbers]
            eta = terms.sum(axis=1) + stack.offset[0, rows]
            reach = deleter.full.reach[0, rows] * found.ball[numbers]
            reach += ROUNDING * (np.abs(terms).sum(axis=1) + np.abs(eta))
            totals += _losses(stack.sample.family, eta, reach, stack.y[0, rows], loss) @ weights  # type: ignore[arg-type]
        weight += weights.sum()
    estimate, lower, upper = totals / weight
    rounding = _MEAN_ROUNDING * abs(estimate)
    return np.array([estimate, np.fmax(lower - rounding, -np.inf), np.fmin(upper + rounding, np.inf)])


def _losses(family: SingleIndex, eta: Floats, reach: Floats, y: Floats, loss: str) -> Floats:
    """Each row's loss at eta, and its least and greatest within `reach` of it."""
    unbounded = ~np.isfinite(reach)
    reach = np.where(unbounded, 0.0, reach)
    points = np.array([eta, eta - reach, eta + reach])
    if loss == "model" and family.convex:
        values, slopes = family.value(points, y), family.derivatives(points, y)[0]
        # A convex function lies above its tangents.
        tangent = values[0] - np.abs(slopes[0]) * reach
        least = np.where(slopes[1] >= 0, values[1], np.where(slopes[2] <= 0, values[2], tangent))
        found = np.array([values[0], np.where(unbounded, -np.inf, least), values.max(axis=0)])
        found[2, unbounded] = np.inf
        return found
    means = family.mean(points)
    if isinstance(family, NonlinearLeastSquares):
        move = LinkChange(family, eta, y).of_mean(reach)
        means = np.array([means[0], means[0] - move, means[0] + move])
    means[1:, unbounded] = [[-np.inf], [np.inf]]
    if loss == "misclassification":
        wrong = np.where(means > 0.5, 1 - y, y)
        return np.array([np.where(np.isnan(eta), np.nan, wrong[0]), wrong.min(axis=0), wrong.max(axis=0)])
    errors = means - y
    nearest = np.maximum(np.maximum(errors[1], -errors[2]), 0)
    squares = np.array([errors[0], nearest, np.maximum(-errors[1], errors[2])]) ** 2
    return squares / 2 if loss == "model" else squares


def _partial_likelihood(deleter: Deleter, masks: Booleans, centre: Floats, ball: Floats) -> Floats:
    """Verweij and van Houwelingen's loss: the objective with the set, less the objective without it."""
    full, whitener = deleter.full, deleter.full.whitener[0]
    everything = replace(full.stack, weights=np.broadcast_to(full.stack.weights, masks.shape))
    kept, rest = everything.derivatives(centre), full.stack.without(masks).derivatives(centre)
    assert kept.value is not None and rest.value is not None
    first = length_of((kept.gradient - rest.gradient) @ whitener.T) * ball
    first += ROUNDING * kept.cancellation * (np.abs(kept.value) + np.abs(rest.value))
    # Each objective lies above its tangent, and by no more than this times its Hessian's norm.
    second = ball**2 / 2 * exprel(full.reach.max() * ball)
    above, below = (second * largest_eigenvalue(whitener @ at.hessian @ whitener.T) for at in (kept, rest))
    value = kept.value - rest.value
    return np.array([value, value - first - below, value + first + above]).sum(axis=1)
