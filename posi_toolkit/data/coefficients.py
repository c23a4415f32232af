"""Numbers that a user gives for a model's coefficients: targets, starts, contrasts and constraints."""

import contextlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..arrays import Floats
from ..errors import InputError, listed
from ..models import Design
from ..tables import name_index

Constraints = tuple[Floats, Floats] | Callable[[Floats], Floats]  # A @ coef = b, or function(coef) = 0


def read_target(target: Any, names: Sequence[Hashable], argument: str = "target") -> Floats:
    """A finite value for each coefficient, from values in order or a mapping by name."""
    problem = f"{argument} must give a finite value for each of {listed(names, 12)}, in order or by name"
    if isinstance(target, Mapping | pd.Series):
        if len(target) == len(names) and set(target.keys()) == set(names):
            target = [target[name] for name in names]
        elif not (isinstance(target, pd.Series) and isinstance(target.index, pd.RangeIndex)):
            raise InputError(f"{problem}, but it names {listed(list(target.keys()), 12)}.")
    try:
        values = np.array(target, float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"{problem}, but it holds something other than numbers.") from error
    if values.shape != (len(names),):
        raise InputError(f"{problem}, but its shape is {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError(f"{problem}, but it holds {values[~np.isfinite(values)][0]}.")
    return values


def read_reported(target: Any, names: Sequence[Hashable], design: Design, argument: str = "target") -> Floats:
    """The same, where the intercepts of the design's strata may be left out. They are then NaN."""
    hidden = {design.names[column] for column in design.strata_intercepts}
    shown = [j for j, name in enumerate(names) if name not in hidden]
    if is_list_like(target) and len(target) == len(names):
        return read_target(target, names, argument)
    values = np.full(len(names), np.nan)
    values[shown] = read_target(target, [names[j] for j in shown], argument)
    return values


def read_start(start: Any, design: Design) -> Floats | None:
    """Where Newton's method sets out, if that is given. A coefficient that is not named starts at zero."""
    if start is None:
        return None
    names = list(design.names)
    if isinstance(start, Mapping | pd.Series) and set(start.keys()) <= set(names):
        start = [start.get(name, 0.0) for name in names]
    values = np.asarray(pd.to_numeric(np.ravel(np.asarray(start, object)), errors="coerce"), float)
    if len(values) + len(design.strata_intercepts) == len(names):
        values = design.with_strata_intercepts(values)
    if isinstance(start, Mapping) or len(values) != len(names) or not np.isfinite(values).all():
        raise InputError(f"start must give finite values for the coefficients {names}, in order or by name.")
    return values


def read_matrix(matrix: Any, size: int, argument: str) -> Floats:
    """A finite square matrix."""
    try:
        values = np.array(matrix, float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(f"{argument} must be a {size} by {size} matrix of numbers.") from error
    if values.shape != (size, size) or not np.isfinite(values).all():
        raise InputError(f"{argument} must be a finite {size} by {size} matrix; its shape is {values.shape}.")
    return values


def read_combinations(given: Any, names: list[Hashable], argument: str) -> tuple[pd.Index, Floats]:
    """Labelled rows with a number for each coefficient. A mapping holds one row, or names several."""
    given = [given] if isinstance(given, str) else given
    with _reading(argument, "In text, put backticks around a name that is not a plain word", names):
        if isinstance(given, Mapping) and not any(isinstance(own, Real) for own in given.values()):
            rows = [_one_combination(own, names) for own in given.values()]
            return name_index(given, "contrast"), np.reshape(rows, (len(rows), len(names)))
        if isinstance(given, Mapping | pd.Series):
            given = pd.DataFrame([list(dict(given).values())], columns=name_index(given.keys()))
        if isinstance(given, pd.DataFrame) or not all(isinstance(text, str) for text in given):
            matrix = _by_name(given, names)
            labels = given.index if isinstance(given, pd.DataFrame) else pd.RangeIndex(len(matrix))
        else:
            labels, (matrix, constants) = name_index(given, "contrast"), _equations(given, names)
            if constants.any() or len(constants) != len(given):
                raise ValueError("each text must be one combination of coefficients, with no constant")
        if matrix.ndim != 2 or matrix.shape[1] != len(names) or not np.isfinite(matrix).all():
            raise ValueError(f"it needs {len(names)} finite numbers a row")
    return labels, matrix


def _one_combination(given: Any, names: list[Hashable]) -> Floats:
    try:
        [row] = read_combinations(given, names, "")[1]
    except InputError as error:
        raise error.__cause__ or error from None
    return row


def read_constraints(given: Any, design: Design) -> Constraints:
    """Constraints in any form that `fit` takes."""
    names = list(design.names)
    if callable(given):
        return partial(_evaluate_constraints, given, names)
    remedy = "Pass text such as 'a + b = 1', a mapping from coefficient to value, (A, b), or a function"
    with _reading("constraints", remedy, names):
        if isinstance(given, Mapping):
            given = pd.DataFrame(np.eye(len(given)), columns=name_index(given)), [*given.values()]
        elif isinstance(given, str) or all(isinstance(part, str) for part in given):
            given = _equations([given] if isinstance(given, str) else given, names)
        matrix, values = given
        matrix, values = _by_name(matrix, names), np.atleast_1d(np.asarray(values, float))
        if matrix.shape[1] == len(design.reported_columns):
            matrix = design.with_strata_intercepts(matrix)
        if matrix.shape != (len(values), len(names)) or not np.isfinite(matrix.sum() + values.sum()):
            raise ValueError(f"A has shape {matrix.shape} and b {values.shape}; both must be finite")
    return matrix, values


@contextlib.contextmanager
def _reading(argument: str, remedy: str, names: list[Hashable]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        problem = f"{argument} could not be read ({error})"
        raise InputError(f"{problem}. {remedy}. The coefficients are {names}.") from error


def _by_name(rows: Any, names: list[Hashable]) -> Floats:
    """A matrix. A DataFrame's columns say which coefficients they are for."""
    if isinstance(rows, pd.DataFrame):
        return rows.to_numpy(float) @ np.eye(len(names))[[names.index(name) for name in rows.columns]]
    return np.atleast_2d(np.asarray(rows, float))


def _equations(texts: Iterable[str], names: list[Hashable]) -> tuple[Floats, Floats]:
    from ..formula.compat import linear_equations

    return linear_equations(list(texts), names)


def _evaluate_constraints(function: Callable[..., Any], names: list[Hashable], coef: Floats) -> Floats:
    try:
        values = np.atleast_1d(np.asarray(function(pd.Series(coef, names)), float))
    except KeyError as error:
        raise InputError(f"constraints looked up {error}, but the coefficients are {names}.") from error
    if values.ndim != 1 or not np.isfinite(values).all():
        raise InputError(
            "constraints must return finite numbers, one for each constraint. Try another start=."
        )
    return values
