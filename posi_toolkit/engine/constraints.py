"""Fits under equality constraints, as unconstrained fits in the directions that stay free."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data import Design
from ..errors import InputError
from .fitter import Fitter
from .objective import Objective

_MAX_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class Restriction:
    """The coefficients that a model may take: origin + basis @ z.

    Attributes
    ----------
    fitter
        Fits z, with all of its columns.
    matrix, values
        The constraints, as matrix @ coef = values; for curved ones, their tangent at the fit.
    multipliers
        The Lagrange multipliers: gradient + matrix' multipliers = 0 for the total loss.
    """

    fitter: Fitter
    origin: Floats
    basis: Floats
    matrix: Floats
    values: Floats
    multipliers: Floats
    linear: bool = True


def unrestricted(objective: Objective, start: Floats | None) -> Restriction:
    """The restriction that allows everything."""
    k, nothing = len(objective.columns), np.zeros(0)
    return Restriction(
        replace(objective.fitter, start=start), np.zeros(k), np.eye(k), np.zeros((0, k)), nothing, nothing
    )


def restrict(objective: Objective, design: Design, constraints: Any, start: Floats | None) -> Restriction:
    """Minimise under `constraints`, in any form that `fit` takes."""
    standard, back = objective.standardised()
    free_fit = standard.solve(None if start is None else np.linalg.solve(back, start))[0]
    point = np.nan_to_num(free_fit) if start is None else np.linalg.solve(back, start)
    if callable(constraints):
        return _follow_curve(standard, back, point, _as_vector_function(constraints, design.names, back))
    matrix, values = _read_linear(constraints, design)
    return _solve_tangent(standard, back, point, matrix @ back, values, None)[0]


def _read_linear(constraints: Any, design: Design) -> tuple[Floats, Floats]:
    names = design.names
    matrix: Any
    values: Any
    try:
        if isinstance(constraints, Mapping):
            matrix, values = (
                np.eye(len(names))[[list(names).index(name) for name in constraints]],
                [*constraints.values()],
            )
        elif isinstance(constraints, str) or all(isinstance(part, str) for part in constraints):
            from formulaic.utils.constraints import LinearConstraints

            text = constraints if isinstance(constraints, str) else list(constraints)
            parsed = LinearConstraints.from_spec(text, variable_names=[str(name) for name in names])
            matrix, values = parsed.constraint_matrix, parsed.constraint_values
        else:
            matrix, values = constraints
            if isinstance(matrix, pd.DataFrame):
                matrix = (
                    matrix.to_numpy(float) @ np.eye(len(names))[[list(names).index(name) for name in matrix]]
                )
        matrix, values = np.atleast_2d(np.asarray(matrix, float)), np.atleast_1d(np.asarray(values, float))
        if matrix.shape[1] == len(design.reported_columns):
            matrix = design.with_strata_intercepts(matrix)
        if matrix.shape != (len(values), len(names)) or not np.isfinite(matrix.sum() + values.sum()):
            raise ValueError(f"A has shape {matrix.shape} and b {values.shape}; both must be finite")
    except Exception as error:
        raise InputError(
            f"constraints could not be read ({error}). Pass text such as 'a + b = 1', a mapping from "
            f"coefficient to value, a pair (A, b), or a function. The coefficients are {list(names)}."
        ) from error
    return matrix, values


def _solve_tangent(
    standard: Objective, back: Floats, point: Floats, matrix: Floats, values: Floats, bend: Floats | None
) -> tuple[Restriction, Floats]:
    """Fit on the plane matrix @ u = values, in standardised coefficients u. Also returns the minimiser."""
    count, k = matrix.shape
    lengths = np.maximum(np.linalg.norm(matrix, axis=1), 1e-300)
    rows, sides = matrix / lengths[:, None], values / lengths
    _, sizes, axes = np.linalg.svd(rows)
    nearest = point + np.linalg.lstsq(rows, sides - rows @ point, rcond=1e-12)[0]
    if (sizes > 1e-12).sum() < count:
        if not np.allclose(rows @ nearest, sides, rtol=1e-8, atol=1e-8):
            raise InputError(
                "The constraints are infeasible: no coefficients satisfy them all. Remove the conflict."
            )
        raise InputError("The constraints are rank deficient: one follows from the others. Remove it.")
    if count == k:
        raise InputError("The constraints fix every coefficient, so nothing is left to fit. Remove one.")
    free = axes[count:].T
    free[np.linalg.norm(free, axis=1) < 1e-12] = 0.0
    sample = replace(standard.sample, offset=standard.sample.offset + nearest @ standard.columns)
    columns = free.T @ standard.columns
    # What is left of collinear columns is rounding, which must not be scaled up into a covariate.
    columns[np.abs(columns).max(axis=1) < 1e-12 * (np.abs(free.T) @ np.abs(standard.columns).max(axis=1))] = (
        0.0
    )
    reduced = Objective(sample, columns)
    fitter = replace(reduced.fitter, penalty=None if bend is None else free.T @ bend @ free)
    solution = nearest + free @ fitter.run(reduced.whole).table[:, 0]
    multipliers = np.full(count, np.nan)
    if np.isfinite(solution).all():
        multipliers = np.linalg.lstsq(rows.T, -standard.derivatives(solution)[0])[0] / lengths
    basis = back @ free
    basis[np.abs(basis).max(axis=1) < 1e-12 * np.abs(back).max(axis=1)] = 0.0
    original = np.linalg.solve(back.T, matrix.T).T
    return Restriction(fitter, back @ nearest, basis, original, values, multipliers, bend is None), solution


def _as_vector_function(
    constraint: Callable[..., Any], names: Sequence[Hashable], back: Floats
) -> Callable[[Floats], Floats]:
    def function(point: Floats) -> Floats:
        try:
            values = np.atleast_1d(np.asarray(constraint(pd.Series(back @ point, list(names))), float))
        except KeyError as error:
            raise InputError(
                f"constraints looked up {error}, but the coefficients are {list(names)}."
            ) from error
        if values.ndim != 1 or not np.isfinite(values).all():
            raise InputError(
                "constraints must return finite numbers, one for each constraint. Try another start=."
            )
        return values

    return function


def _jacobian(function: Callable[[Floats], Floats], point: Floats, step: float) -> Floats:
    """Fourth-order central differences."""
    slopes = [
        (
            8 * (function(point + move) - function(point - move))
            - function(point + 2 * move)
            + function(point - 2 * move)
        )
        for move in step * np.eye(len(point))
    ]
    return np.array(slopes).T / (12 * step)


def _follow_curve(
    standard: Objective, back: Floats, point: Floats, function: Callable[[Floats], Floats]
) -> Restriction:
    """Fit on successive tangent planes.

    The constraints' curvature, times the multipliers, joins the Hessian. That makes the rounds
    converge quadratically, and keeps the sandwich right when the constraints are false.
    """
    size = float(np.abs(point[standard.intercept :]).max(initial=0.0)) or 1.0
    step = 2e-4 * size
    multipliers: Floats = np.zeros(len(function(point)))
    for _ in range(_MAX_ROUNDS):
        matrix = _jacobian(function, point, step)
        bend = _jacobian(lambda at, weights=multipliers: weights @ _jacobian(function, at, step), point, step)  # type: ignore[misc]
        values = matrix @ point - function(point)
        restriction, solution = _solve_tangent(standard, back, point, matrix, values, (bend + bend.T) / 2)
        move = float(np.abs(solution - point).max())
        if move <= 1e-10 * max(size, np.abs(point).max()):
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
