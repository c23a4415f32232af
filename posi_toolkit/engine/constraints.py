"""Fits under equality constraints, as unconstrained fits in the directions that stay free."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..data.coefficients import Constraints
from ..errors import InputError
from ..tolerances import TINY
from .fitter import EXACT, Fitter
from .objective import Objective

_MAX_ROUNDS = 100
_ROUNDING = 1e-12  # relative: what elimination leaves of a zero
_FEASIBLE = 1e-8  # how nearly redundant constraints must agree
_STEP = 2e-4  # relative: it balances rounding and truncation in the differences of differences


@dataclass(frozen=True, eq=False)
class Restriction:
    """The coefficients that a model may take: origin + basis @ z."""

    fitter: Fitter  # fits z, with all of its columns
    origin: Floats
    basis: Floats
    matrix: Floats  # the constraints are matrix @ coef = values; for curved ones, their tangent at the fit
    values: Floats
    multipliers: Floats  # Lagrange's: gradient + matrix' multipliers = 0 for the total loss
    linear: bool = True


def unrestricted(objective: Objective, start: Floats | None) -> Restriction:
    """The restriction that allows everything."""
    k, nothing = len(objective.columns), np.zeros(0)
    fitter = replace(objective.fitter, start=start)
    return Restriction(fitter, np.zeros(k), np.eye(k), np.zeros((0, k)), nothing, nothing)


def restrict(objective: Objective, constraints: Constraints, start: Floats | None) -> Restriction:
    """Minimise under the constraints."""
    standard, back = objective.standardised()
    point = np.nan_to_num(standard.solve()) if start is None else np.linalg.solve(back, start)
    if callable(constraints):
        return _follow_curve(standard, back, point, lambda at: constraints(back @ at))
    return _solve_tangent(standard, back, point, constraints[0] @ back, constraints[1], None)[0]


def _solve_tangent(
    standard: Objective, back: Floats, point: Floats, matrix: Floats, values: Floats, bend: Floats | None
) -> tuple[Restriction, Floats]:
    """Fit on the plane matrix @ u = values, in standardised coefficients u. Also returns the minimiser."""
    count, k = matrix.shape
    lengths = np.maximum(np.linalg.norm(matrix, axis=1), TINY)
    rows, sides = matrix / lengths[:, None], values / lengths
    _, sizes, axes = np.linalg.svd(rows)
    nearest = point + np.linalg.lstsq(rows, sides - rows @ point, rcond=_ROUNDING)[0]
    if (sizes > _ROUNDING).sum() < count:
        if not np.allclose(rows @ nearest, sides, rtol=_FEASIBLE, atol=_FEASIBLE):
            raise InputError(
                "The constraints are infeasible: no coefficients satisfy them all. Remove the conflict."
            )
        raise InputError("The constraints are rank deficient: one follows from the others. Remove it.")
    if count == k:
        raise InputError("The constraints fix every coefficient, so nothing is left to fit. Remove one.")
    free = axes[count:].T
    free[np.linalg.norm(free, axis=1) < _ROUNDING] = 0.0
    sample = replace(standard.sample, offset=standard.sample.offset + nearest @ standard.columns)
    columns = free.T @ standard.columns
    # What is left of collinear columns is rounding, which must not be scaled up into a covariate.
    gross = np.abs(free.T) @ np.abs(standard.columns).max(axis=1)
    columns[np.abs(columns).max(axis=1) < _ROUNDING * gross] = 0.0
    reduced = Objective(sample, columns)
    fitter = replace(reduced.fitter, penalty=None if bend is None else free.T @ bend @ free)
    solution = nearest + free @ fitter.fit(fitter.whole).estimate
    multipliers = np.full(count, np.nan)
    if np.isfinite(solution).all():
        multipliers = np.linalg.lstsq(rows.T, -standard.gradient(solution))[0] / lengths
    basis = back @ free
    basis[np.abs(basis).max(axis=1) < _ROUNDING * np.abs(back).max(axis=1)] = 0.0
    original = np.linalg.solve(back.T, matrix.T).T
    return Restriction(fitter, back @ nearest, basis, original, values, multipliers, bend is None), solution


def _jacobian(function: Callable[[Floats], Floats], point: Floats, step: float) -> Floats:
    """Fourth-order central differences."""
    moves = step * np.eye(len(point))
    near = np.array([function(point + move) - function(point - move) for move in moves])
    far = np.array([function(point + move) - function(point - move) for move in 2 * moves])
    return (8 * near - far).T / (12 * step)


def _follow_curve(
    standard: Objective, back: Floats, point: Floats, function: Callable[[Floats], Floats]
) -> Restriction:
    """Fit on successive tangent planes.

    The constraints' curvature, times the multipliers, joins the Hessian. That makes the rounds
    converge quadratically, and keeps the sandwich right when the constraints are false.
    """
    size = float(np.abs(point[standard.intercept :]).max(initial=0.0)) or 1.0
    step = _STEP * size
    multipliers: Floats = np.zeros(len(function(point)))
    for _ in range(_MAX_ROUNDS):
        matrix = _jacobian(function, point, step)
        bend = _jacobian(lambda at, weights=multipliers: weights @ _jacobian(function, at, step), point, step)  # type: ignore[misc]
        values = matrix @ point - function(point)
        restriction, solution = _solve_tangent(standard, back, point, matrix, values, (bend + bend.T) / 2)
        move = float(np.abs(solution - point).max())
        if move <= EXACT * max(size, np.abs(point).max()):
            return restriction
        if np.isnan(move):  # far from the solution the curvature can mislead: go on without it
            if not multipliers.any():
                break
            multipliers = 0 * multipliers
        else:
            point, multipliers = solution, restriction.multipliers
    raise InputError(
        "No minimum was found on the constraints. They may be infeasible, or a coefficient may be "
        "separated or collinear; if not, pass a nearer start=."
    )
