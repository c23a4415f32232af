"""The data and the caller's variables that a formula's expressions are evaluated in."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Integers
from ..errors import InputError, listed
from ..models import once_each, repetition
from ..tables import Column, Response, Rows, Surv, Table, read_labels
from ..tables.vectors import Vector, as_numbers, is_factor, kind_of, why_text
from . import compat
from .expression import AS_COUNT, Expression, alias
from .formula import Formula
from .functions import BUILT_IN, IN_R, as_count, log, refuse_outputs, works_row_by_row


@contextmanager
def evaluating(text: str) -> Iterator[None]:
    """Report a failure in the user's expressions as an `InputError`. Values are checked afterwards."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot evaluate {text!r}: {error}") from error


class Scope:
    """What some expressions read. Creating it notes the missing values of those columns in `rows`."""

    def __init__(
        self, expressions: Iterable[Expression], formula: Formula, rows: Rows, context: Mapping[str, Any]
    ) -> None:
        self.columns: dict[str, Column] = {}  # the per-row values, by their names in the formula
        self.variables: dict[str, Any] = {}
        self.expressions = list(dict.fromkeys(expressions))
        for expression in self.expressions:
            for name in expression.calls:
                if callable(context.get(name)):  # a number named C or scale must not hide the function
                    self.variables[name] = log if context[name] is np.log else context[name]
                elif name not in BUILT_IN:
                    remedy = IN_R.get(name, "Define or import it where you make the call.")
                    raise InputError(f"The formula calls {name!r}, which is not a known function. {remedy}")
            for name in expression.reads:
                if name not in self.columns:
                    self._find(name, expression.code is None, formula, rows, context)
            refuse_outputs(expression, self.variables)

    def _find(
        self, name: str, per_row: bool, formula: Formula, rows: Rows, context: Mapping[str, Any]
    ) -> None:
        value = context.get(name)
        shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", None)
        if name in formula.columns:
            self.columns[name] = rows.column(formula.data.select([formula.columns[name]]), "data")
        elif isinstance(value, pd.Series) or shape == (rows.length,):
            self.columns[name] = rows.column(value, name)._replace(name=name)
        elif isinstance(shape, tuple) and shape[:1] == (rows.length,):
            raise InputError(
                f"The formula reads the table {name!r} from outside data=, so its rows cannot be matched. "
                "Put its columns in data and use their names."
            )
        elif name in context and not per_row:
            self.variables[name] = value
        elif per_row or name not in BUILT_IN:
            raise InputError(
                f"The formula uses {name!r}, but data has no such column. The nearest are "
                f"{listed(formula.data.nearest(name))}. Put a name with spaces or symbols in `backticks`."
            )

    def on(self, kept: Integers) -> dict[str, Vector]:
        """The columns on some rows."""
        return {name: column.values[kept] for name, column in self.columns.items()}

    @property
    def across_rows(self) -> str:
        """An expression that may look at other rows, as a mean does, in quotes. Empty if there is none."""
        doubtful = (own for own in self.expressions if not works_row_by_row(own, self.variables))
        return next((repr(own.text) for own in doubtful), "")

    def response(self, expression: Expression, kept: Integers, counts: Integers | None) -> Response:
        """Evaluate the left side of the formula on the kept rows."""
        if expression.code is None:
            column = self.columns[expression.reads[0]]
            return {"y": column._replace(values=column.values[kept])}
        if counts is not None and self.across_rows:
            parts = self.response(expression, kept[repetition(counts, self.across_rows)], None).items()
            text = expression.text
            return {role: own._replace(values=once_each(own.values, counts, text)) for role, own in parts}
        value = evaluate(expression, self.on(kept), self.variables, {})
        if isinstance(value, Surv):
            return _numbered_rows(len(kept)).response(value)
        return {"y": Column(expression.text, one_per_row(value, expression.text, len(kept)))}


def evaluate(
    expression: Expression, columns: dict[str, Vector], variables: Mapping[str, Any], state: Any
) -> Any:
    """An expression's value on complete rows. `state` gets, or gives, the centres and knots."""
    if expression.code is None:
        return columns[expression.reads[0]]
    own = {name: variables[name] for name in expression.calls if callable(variables.get(name))}
    names = {name: own[name] if name in own else BUILT_IN[name] for name in expression.calls}
    names[AS_COUNT] = as_count
    for position, name in enumerate(expression.reads):
        if name in columns:
            names[alias(position)] = _plain(columns[name], name, expression.discrete)
        else:
            names[alias(position)] = variables[name] if name in variables else BUILT_IN[name]
    for name, others in expression.compared:
        if name in columns:
            _check_comparison(columns[name], name, others, expression.text)
    try:
        with evaluating(expression.text):
            return compat.run(expression.code, names, state)
    except InputError as error:
        for name in expression.reads:
            if name in columns and kind_of(columns[name]) == "text":
                raise InputError(f"{error}. Note that {name!r} is text{why_text(columns[name])}") from error
        raise


def _check_comparison(values: Vector, name: str, others: tuple[Any, ...], text: str) -> None:
    """Refuse what would be unequal without a word: "Case" or "NA" against "case", and "1" against 1."""
    labels = read_labels(values, name)[1] if is_factor(values) else values
    held = kind_of(np.asarray(labels))
    if held == "text" and others and not any(isinstance(own, str) or own in list(labels) for own in others):
        raise InputError(
            f"{text!r} compares {name!r} with {others[0]!r}, but that column is text{why_text(labels)} "
            "Convert it with pd.to_numeric, or compare it with text."
        )
    if held == "number" and others and all(isinstance(own, str) for own in others):
        raise InputError(
            f"{text!r} compares the numbers {name!r} with the text {others[0]!r}. Remove the quotes."
        )


def one_per_row(value: Any, text: str, length: int) -> Vector:
    """An expression's value as a column, with none missing."""
    value = compat.unwrapped(value)
    if not pd.api.types.is_list_like(value):
        raise InputError(f"{text!r} must give one value a row, not {value!r}.")
    rows = _numbered_rows(length)
    values = rows.column(value, repr(text)).values
    if rows.gaps:
        raise InputError(
            f"{text!r} is undefined in {pd.isna(values).sum():,} of {length:,} rows. Change it, or compute "
            "it as a column of data, whose missing rows are then left out."
        )
    return values


def _numbered_rows(length: int) -> Rows:
    return Rows(Table(np.empty((length, 0)), pd.RangeIndex(length), "x"), "data", None)


def _plain(values: Vector, name: Hashable, discrete: bool) -> pd.Series:
    """A copy of a complete column, in a NumPy type or as a categorical."""
    kind = kind_of(values)
    if kind == "text":
        return pd.Series(values, dtype=object, name=name, copy=True)
    if kind == "number" and discrete:
        values = np.array(values.tolist()) if values.dtype == object else np.asarray(values)
        if values.dtype.kind in "biu":
            short = values.dtype.kind != "b" and values.itemsize < 8
            return pd.Series(values.astype(np.int64 if short else values.dtype), name=name)
    # As floats, powers and products of integers cannot overflow.
    return pd.Series(as_numbers(values, name) if kind == "number" else values, name=name, copy=True)
