"""Line every per-row argument up with the covariates, and decide which rows are analysed."""

import contextlib
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Booleans, Floats, Integers
from ..checks import is_whole
from ..errors import InputError, NothingToFit, listed
from .survival import Surv
from .table import Table, as_table
from .vectors import Vector, vector_of

_TRANSPOSE = " If features are in rows and samples in columns, transpose it: X.T."


class Column(NamedTuple):
    """A per-row argument in the rows' order, under its own name or else the argument's."""

    name: Hashable
    values: Vector
    named: bool = False


Gaps = dict[Hashable, Booleans]  # the rows that each column lacks
Response = dict[str, Column]  # "y", or the parts of a Surv


class Kept(NamedTuple):
    """The rows to analyse."""

    rows: Integers  # their positions, in the caller's order
    counts: Integers | None  # how many observations each stands for, unless that is 1 for all
    dropped: int  # how many others have missing values
    missing: dict[Hashable, int]  # and how many of those each column lacks

    @classmethod
    def of(cls, counts: Floats | Integers) -> "Kept":
        """The rows with a count above zero."""
        rows = np.flatnonzero(counts)
        return cls(rows, counts[rows].astype(np.int64) if counts.max() > 1 else None, 0, {})

    def part_of(self, column: Column) -> Column:
        """A column without the other rows."""
        return column._replace(values=take(column.values, unless_all(self.rows, len(column.values))))


def is_name(value: Any) -> bool:
    """Whether an argument names a column, as opposed to holding values."""
    return isinstance(value, str) or is_whole(value)


class Rows:
    """The rows of the `lead` table. Arguments with an index follow its labels; others, its order."""

    def __init__(self, lead: Table, label: str, data: Table | None) -> None:
        self.lead, self.label, self.data = lead, label, data
        self.length, self.index = lead.length, lead.index
        self.gaps: Gaps = {}
        self.read: list[tuple[list[Hashable], Vector]] = []  # columns, or blocks of them, by name or role
        self.absent = np.zeros(self.length, bool)
        self._index_from = label

    def align(self, index: pd.Index | None, length: int, label: str) -> Integers | None:
        """Where each row is in an argument; None if it is in order already."""
        if length != self.length:
            hint = _TRANSPOSE if length == self.lead.width else ""
            raise InputError(
                f"{label} has {length:,} rows but {self.label} has {self.length:,}. "
                f"Give both the same rows, with the same index if they have one.{hint}"
            )
        if index is None:
            return None
        if self.index is None:
            self.index, self._index_from = index, label
        if index.nlevels == self.index.nlevels == len({*index.names} & {*self.index.names}) > 1:
            index = index.reorder_levels(self.index.names)
        if index is self.index or index.equals(self.index):
            return None
        mismatch = f"The index of {label} does not match that of {self._index_from}"
        if not (index.is_unique and self.index.is_unique):
            raise InputError(
                f"{mismatch}, and duplicate labels make the pairing ambiguous. Give both one unique "
                f"index, or pass {label} as an array to pair rows by position."
            )
        order = index.get_indexer(self.index) if index.nlevels == self.index.nlevels else np.full(length, -1)
        if (order < 0).any():
            hint = _TRANSPOSE if self.lead.named and index.isin(self.lead.names).all() else ""
            raise InputError(
                f"{mismatch}: it lacks {listed(self.index[order < 0], 3)}. Give both the same index, "
                f"or pass {label} as an array to pair rows by position.{hint}"
            )
        if self.lead.index is None:
            raise InputError(
                f"{mismatch} in order, and {self.label} has no index to say which order its rows are in. "
                f"Put both in the order of {self.label}, or make {self.label} a pandas DataFrame."
            )
        return order

    def named(self, names: list[Any], label: str) -> Table:
        """The columns of `data` that an argument names."""
        if self.data is None:
            raise InputError(
                f"{label}={listed(names)} is read as a column name, but there is no data=. "
                "Pass the table as data=, or give one value a row."
            )
        return self.data.select(self.data.locate(names, f"{label} names a column, but data"))

    def names_in(self, value: Any) -> list[Any] | None:
        """The column names that an argument gives, or None if it holds values."""
        if is_name(value):
            return [value]
        if not isinstance(value, list | tuple | pd.Index) or not all(map(is_name, value)):
            return None
        if len(value) != self.length:
            return list(value) if any(isinstance(name, str) for name in value) or self._has(value) else None
        return list(value) if self._has(value) and len(set(value)) == len(value) else None

    def _has(self, names: Any) -> bool:
        data = self.data
        is_list = isinstance(names, list | tuple | pd.Index)
        return data is not None and is_list and all(name in data for name in names)

    def column(self, value: Any, label: str) -> Column:
        """Align one per-row argument, and note where it is missing."""
        if isinstance(value, pd.Series):
            name, index, values = value.name, value.index, vector_of(value)
        elif type(value) is np.ndarray and value.ndim == 1 and value.dtype.kind in "biufO":
            name, index, values = None, None, vector_of(pd.Series(value, dtype=value.dtype, copy=False))
        else:
            names = self.names_in(value) if is_name(value) or self._has(value) else None
            table = self.named(names, label) if names else as_table(value, label)
            if table.width != 1:
                remedy = "For survival times, pass pt.Surv(time, event)." if label == "y" else "Choose one."
                raise InputError(f"{label} must be one column, but it has {table.width:,}. {remedy}")
            name, index = table.names[0] if table.named else None, table.index
            values = table.column(0)
        order = self.align(index, len(values), label)
        column = Column(label if name is None else name, take(values, order), name is not None)
        self.note_missing(column.name, pd.isna(column.values))
        self.read.append(([column.name if label == "data" else label], column.values))
        return column

    def response(self, y: Any, label: str = "") -> Response:
        """Align a response. Any but the first has a `label`."""
        if y is None:
            raise InputError("There is no response. Pass y, or a formula such as 'y ~ a + b' with data=.")
        parts = y.parts() if isinstance(y, Surv) else {"y": y}
        return {role: self.column(value, label or role) for role, value in parts.items()}

    def is_in_data(self, column: Column) -> bool:
        """Whether an argument is a column of `data`. One computed from a column keeps its name too."""
        data = self.data
        if data is None or not column.named or column.name not in data:
            return False
        values = take(data.column(data.locate([column.name])[0]), self.align(data.index, data.length, "data"))
        return bool(pd.Series(values, copy=False).equals(pd.Series(column.values, copy=False)))

    def note_missing(self, name: Hashable, missing: Booleans) -> None:
        """Record the rows that a column takes out of the analysis."""
        if missing.any():
            self.gaps[name] = missing | self.gaps.get(name, False)

    @contextlib.contextmanager
    def apart(self, own: Gaps) -> Iterator[None]:
        """Note missing values in `own` for a while, so that they take no row from the other columns."""
        shared, self.gaps = self.gaps, own
        try:
            yield
        finally:
            self.gaps = shared

    def settle(self, counts: Floats | float, own: Gaps) -> Kept:
        """The rows to analyse, once every column has noted its missing values, with a response's `own`."""
        present = ~self.absent
        kept, missing = present.copy(), {}
        for name in {**own, **self.gaps}:
            gaps = own.get(name, False) | self.gaps.get(name, False)
            if count := int(np.count_nonzero(gaps & present)):
                missing[name] = count
                kept &= ~gaps
        if not kept.any():
            cause = f"values are missing in {describe_missing(missing)}" if missing else "every weight is 0"
            raise NothingToFit(
                f"No rows are left to analyse: {cause if self.length else 'the data is empty'}."
            )
        dropped = int(present.sum() - kept.sum())
        return Kept.of(np.where(kept, counts, 0))._replace(dropped=dropped, missing=missing)


def describe_missing(missing: dict[Hashable, int], most: int = 8) -> str:
    """The columns with most missing values, and their counts."""
    worst = sorted(missing.items(), key=lambda item: -item[1])
    rest = f" and {len(worst) - most:,} more columns" if len(worst) > most else ""
    return ", ".join(f"{name!r} ({count:,})" for name, count in worst[:most]) + rest


def unless_all(rows: Integers, length: int) -> Integers | None:
    """Some of `length` rows, or None if they are all of them in order."""
    return None if len(rows) == length and (rows[1:] > rows[:-1]).all() else rows


def take(values: Vector, rows: Integers | None) -> Vector:
    """Some rows of a vector, or all for None."""
    return values if rows is None else values[rows]
