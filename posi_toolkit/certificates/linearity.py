"""How far a stack of estimates can be from their linear representations: the valid C-condition."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, exprel

from ..arrays import Booleans, Floats, Integers, largest_eigenvalue, length_of, operator_norm
from .expansion import Expansion
from .radii import LIMIT
from .stack import apply

_MOST_AVERAGED = 24  # beyond so many intervals a model, the sharper bound for each costs too much
_SMALL_MOVE, _GROWTH_THERE = 1e-3, 0.501  # below it, (exprel(u) - 1) / u would cancel, and is under this


class Bounds(NamedTuple):
    """One entry for each model."""

    condition: Floats  # what must be at most `LIMIT`
    error: Floats  # the most that a covered coefficient's linear representation errs, in its standard errors
    step: Floats  # the Euclidean length of the Newton step from the target, in the caller's units
    radius: Floats  # that of the ellipsoid, in standard errors; NaN at a given target
    row: Integers  # the sample's row whose curvature can change fastest


def at_targets(near: Expansion, back: Floats, contrasts: Floats, covered: Booleans) -> Bounds:
    """Bounds at the points of `near`.

    `back` maps its coefficients to the caller's. `contrasts` holds each of those in whitened coordinates,
    over its standard error, so a move of length 1 changes it by at most its length in standard errors.
    """
    condition, distance = near.enclosure.condition, near.enclosure.radius
    if near.family.convex:
        later = near.after_step()
        correction = length_of(apply(near.root, later.centre - near.enclosure.centre))
        condition = np.fmin(condition, later.condition)
        distance = np.fmin(distance, (correction + later.radius) * (1 + near.slack))
    error = np.where(condition <= LIMIT, distance * _largest(length_of(contrasts), covered), np.inf)
    rates = near.rates(near.length) if near.family.convex else near.reach
    step = length_of(apply(back, near.step))
    return Bounds(condition, error, step, np.full(len(error), np.nan), rates.argmax(axis=1))


def around_fits(
    near: Expansion, back: Floats, contrasts: Floats, covered: Booleans, tail: float, intercept: bool
) -> Bounds:
    """The same for the worst target in an ellipsoid around each fit, with chance `tail` outside it."""
    sizes, dimension = length_of(contrasts), near.whitener.any(axis=1).sum(axis=1)
    quantile = np.sqrt(chdtri(dimension, tail))
    radius = quantile * np.sqrt(_inflation(near, sizes, covered, intercept))  # in the Hessian's norm
    inexact = near.length + near.noise + near.slack * radius  # the fit is not quite the root
    if not near.family.convex:
        condition = near.modulus(radius) + near.slack
        remainder = radius * condition / (1 + getattr(near.family, "holder_exponent", 1.0))
        error = (remainder + inexact) * _largest(sizes, covered)
        return Bounds(condition, error, np.full(len(error), np.inf), quantile, near.reach.argmax(axis=1))

    # Within the radius the Hessian changes by a factor of at most exp(condition), and on the way to any
    # target by exprel(condition) on average.
    rates = near.rates(radius)
    condition = rates.max(axis=1) * radius
    errors = ((exprel(condition) - 1) * radius)[:, None] * sizes
    wanted = np.flatnonzero(covered.any(axis=0))
    if not near.stack.cox and len(wanted) <= _MOST_AVERAGED:
        summed = _summed_errors(near, rates, radius, contrasts[:, wanted])
        errors[:, wanted] = np.fmin(errors[:, wanted], summed)
    errors = (errors + inexact[:, None] * sizes) * (1 + near.slack[:, None])
    step = radius * (1 + condition / 2 * np.exp(condition)) * operator_norm(back @ near.whitener.mT)
    return Bounds(condition, _largest(errors, covered & (sizes > 0)), step, quantile, rates.argmax(axis=1))


def _summed_errors(near: Expansion, rates: Floats, radius: Floats, contrasts: Floats) -> Floats:
    """Sum the rows' own Taylor errors, which is much sharper than charging each the worst row's.

    A row whose predictor moves by t has a slope within `third` t^2 of its tangent. Each contrast takes its
    `loading` of that, and the sum is a quadratic form in the move.
    """
    moves = rates * radius[:, None]
    growth = np.where(moves > _SMALL_MOVE, (exprel(moves) - 1) / moves, _GROWTH_THERE)
    third = near.at.curve * growth * near.rate_of_rows(near.reach * radius[:, None])
    third, loadings = np.where(near.reach > 0, third, 0.0), np.abs(contrasts @ near.rows).swapaxes(0, 1)
    forms = ((near.rows * (third * loading)[:, None]) @ near.rows.mT for loading in loadings)
    return np.column_stack([radius**2 * largest_eigenvalue(form) for form in forms])


def _inflation(near: Expansion, sizes: Floats, covered: Booleans, intercept: bool) -> Floats:
    """The most that a reported variance exceeds H^-1: for a slope, or for the average predictor."""
    sample, ratios = near.stack.sample, np.where(sizes > 0, sizes**-2.0, 0.0)
    if intercept:
        scores = near.at.slope / np.sqrt(sample.repeats)
        if sample.clusters is not None:
            sets = [own for own in (sample.clusters, sample.second_clusters) if own is not None]
            scores = np.array(
                [np.hstack([np.bincount(own, slope) for own in sets]) for slope in near.at.slope]
            )
        of_average = (scores**2).sum(axis=1) / np.abs(near.at.curve.sum(axis=1))
        ratios[:, 0] = np.maximum(np.where(covered[:, 0], ratios[:, 0], 0.0), of_average)
    return ratios.max(axis=1)


def _largest(values: Floats, among: Booleans) -> Floats:
    return np.where(among, values, 0.0).max(axis=1)
