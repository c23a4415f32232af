"""Any table or matrix behind one interface, read a block of columns at a time."""

import difflib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..arrays import Booleans, Floats, Integers
from ..errors import InputError, listed
from .annotated import Backed, is_annotated, matrix_of
from .vectors import NUMBER_KINDS, Vector, in_native_order, kind_of, vector_of

TILE_CELLS = 2**15  # a tile of a transposing copy stays in the cache
# What pandas, polars, Arrow and R call an index once it has been through a file.
_SAVED_INDEX = ("Unnamed: 0", "Unnamed: 0.1", "Unnamed__0", "", "__UNNAMED__0", "__index_level_0__", "...1")
_PERHAPS_SAVED_INDEX = ("index", "level_0", "rownames", "row.names")


class Table:
    """Columns of the caller's data, neither copied nor converted until they are read.

    `values` is a DataFrame or a numeric matrix (dense, masked, CSC or `Backed`), whose columns `labels` may
    name. `positions` may pick some of them. Input without an `index` is matched by position.
    """

    def __init__(
        self,
        values: Any,
        index: pd.Index | None = None,
        prefix: str | None = None,
        positions: Integers | None = None,
        labels: pd.Index | None = None,
    ) -> None:
        self.labels = labels
        self.values, self.index, self.prefix, self.positions = values, index, prefix, positions
        self.named = prefix is None  # otherwise the columns are called `prefix` and a number
        self.length: int = values.shape[0]
        self.width: int = values.shape[1] if positions is None else len(positions)

    @cached_property
    def names(self) -> pd.Index:
        if self.labels is not None:
            names = self.labels
        elif self.named:
            names = self.values.columns.to_flat_index()
        else:
            names = pd.Index([f"{self.prefix}{j}" for j in range(self.values.shape[1])], dtype=object)
        return names if self.positions is None else names[self.positions]

    @cached_property
    def numeric(self) -> Booleans:
        """Which columns are numbers by their dtype, so that `read` can convert them."""
        return self._dtypes_that(lambda dtype: dtype.kind in NUMBER_KINDS)

    @cached_property
    def _native(self) -> Booleans:
        return self._dtypes_that(lambda dtype: isinstance(dtype, np.dtype))

    def _dtypes_that(self, test: Any) -> Booleans:
        if not isinstance(self.values, pd.DataFrame):
            return np.ones(self.width, bool)
        codes, dtypes = pd.factorize(self.values.dtypes.to_numpy())
        passed = np.array([test(dtype) for dtype in dtypes], bool)[codes]
        return passed if self.positions is None else passed[self.positions]

    def __contains__(self, name: Any) -> bool:
        return self.named and pd.api.types.is_hashable(name) and name in self.names

    def locate(self, names: Sequence[Hashable], label: str = "data") -> Integers:
        """The positions of named columns, each of which must be there exactly once."""
        wanted = pd.Index(names, dtype=object, tupleize_cols=False)
        found, absent = self.names.astype(object).get_indexer_non_unique(wanted)
        if len(absent):
            nearest = listed(self.nearest(wanted[absent[0]]))
            raise InputError(f"{label} has no column {listed(wanted[absent])}. The nearest are {nearest}.")
        if len(found) > len(wanted):
            refuse_duplicates(self.names[np.unique(found)])
        return found

    def nearest(self, name: Hashable) -> list[Hashable]:
        """The few names that are most like one that is absent."""
        known = {str(own).casefold(): own for own in self.names[:5000]}
        return [known[text] for text in difflib.get_close_matches(str(name).casefold(), known, 6, 0.0)]

    def select(self, columns: Integers | list[int]) -> "Table":
        """The table of some of the columns."""
        positions = np.asarray(columns, np.int64) if self.positions is None else self.positions[columns]
        return Table(self.values, self.index, self.prefix, positions, self.labels)

    def called(self, names: pd.Index) -> "Table":
        """The same columns under other names."""
        assert self.positions is None
        return Table(self.values, self.index, labels=names)

    def only(self, columns: Integers) -> "Table":
        """The same as `select`, but without keeping a DataFrame's other columns."""
        chosen = self.select(columns)
        if not isinstance(self.values, pd.DataFrame) or chosen.width == self.values.shape[1]:
            return chosen
        labels = None if self.labels is None else chosen.names
        return Table(self.values.iloc[:, chosen.positions], self.index, self.prefix, None, labels)

    def column(self, j: int) -> Vector:
        """One column, in its own type."""
        position = j if self.positions is None else self.positions[j]
        if isinstance(self.values, pd.DataFrame):
            return vector_of(self.values.iloc[:, position])
        if sparse.issparse(self.values):
            return self.read(np.array([j]))[0]
        column = in_native_order(self.values[:, position])
        if np.ma.is_masked(column):  # as objects, because floats would merge long identifiers
            return np.where(column.mask, np.array(None), column.data)
        return np.asarray(column)

    def read(self, columns: Integers, rows: Integers | None = None) -> Floats:
        """Numeric columns as C-contiguous float64, shaped (columns, rows): a view where possible."""
        if not len(columns):
            return np.empty((0, self.length if rows is None else len(rows)))
        chosen: Any = columns if self.positions is None else self.positions[columns]
        if (np.diff(chosen) == 1).all():
            chosen = slice(int(chosen[0]), int(chosen[-1]) + 1)
        if isinstance(self.values, pd.DataFrame):
            frame = self.values.iloc[:, chosen]
            if self._native[columns].all():
                block = frame.to_numpy(dtype=float)
            else:
                block = frame.to_numpy(dtype=float, na_value=np.nan)
        elif sparse.issparse(self.values):
            block = self.values[:, chosen].toarray(order="F")
        else:
            block = self.values[:, chosen]
        if isinstance(block, np.ma.MaskedArray):
            block = np.ma.filled(block.astype(float), np.nan)
        return _transposed(block, rows)


def _transposed(block: Any, rows: Integers | None) -> Floats:
    if block.flags.f_contiguous:
        return np.asarray(block.T if rows is None else block.T.take(rows, axis=1), dtype=float)
    out = np.empty((block.shape[1], len(block) if rows is None else len(rows)))
    step = max(64, TILE_CELLS // len(out))
    for first in range(0, out.shape[1], step):
        tile = slice(first, first + step)
        out[:, tile] = block[tile if rows is None else rows[tile]].T
    return out


def refuse_duplicates(names: Sequence[Hashable] | pd.Index) -> None:
    """Refuse names that would not tell columns apart."""
    index = pd.Index(names, tupleize_cols=False)
    if not index.is_unique:
        repeated = index[index.duplicated()].unique()
        raise InputError(f"Duplicate column names: {listed(repeated)}. Rename or remove the repeats.")


def refuse_row_numbers(table: Table) -> None:
    """Refuse a saved index among columns that were taken wholesale. In a sorted file it predicts well."""
    for name in (name for name in (*_SAVED_INDEX, *_PERHAPS_SAVED_INDEX) if name in table):
        values = table.column(table.locate([name])[0])
        if _whole_numbers(values) and (name in _SAVED_INDEX or pd.Index(values).is_unique):
            raise InputError(
                f"The column {name!r} looks like row numbers that were saved with the table. Drop it, or "
                "read the file with index_col=0. If it is a covariate, rename it."
            )


def _whole_numbers(values: Vector) -> bool:
    known = values[~pd.isna(values)]
    return len(known) > 0 and kind_of(known) == "number" and bool((known == known // 1).all())


def as_table(value: Any, label: str, prefix: str = "x") -> Table:
    """Wrap a table, a matrix or a single column."""
    if isinstance(value, Table):
        return value
    if isinstance(value, pd.DataFrame):
        return Table(_native_frame(value), value.index)
    if isinstance(value, pd.Series):
        return Table(_native_frame(value.to_frame()), value.index, prefix if value.name is None else None)
    if is_annotated(value):
        matrix = matrix_of(value, label)
        values = matrix if isinstance(matrix, Backed) else as_table(matrix, label).values
        return Table(values, value.obs.index, labels=pd.Index(value.var_names).rename(None))
    if isinstance(value, pd.MultiIndex):
        value = value.to_flat_index()
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return Table(pd.Series(value).to_frame(), None, prefix)
    if sparse.issparse(value):
        if value.dtype.kind not in NUMBER_KINDS:
            raise InputError(f"{label} holds complex numbers. Use their real part or their modulus.")
        # Slicing the columns of any other format would scan the whole matrix for each block.
        return Table((value.reshape(-1, 1) if value.ndim == 1 else value).tocsc(), None, prefix)
    if not isinstance(value, np.ndarray | Sequence | Mapping):
        from .foreign import from_foreign

        converted = from_foreign(value)
        if converted is not None:
            table = as_table(converted, label, prefix)
            table.index = None
            return table
    try:
        return _from_mapping(value) if isinstance(value, Mapping) else _from_array(value, prefix)
    except ValueError as error:
        raise InputError(f"{label} must be a column or a rectangular table: {error}") from error


def _native_frame(frame: pd.DataFrame) -> pd.DataFrame:
    dtypes = frame.dtypes.tolist()
    swapped = {dtype for dtype in set(dtypes) if isinstance(dtype, np.dtype) and not dtype.isnative}
    if swapped:
        frame = frame.copy(deep=False)
        for j in (j for j, dtype in enumerate(dtypes) if dtype in swapped):
            frame.isetitem(j, in_native_order(frame.iloc[:, j].to_numpy()))
    return frame


def _from_mapping(columns: Mapping[Hashable, Any]) -> Table:
    indexes = [column.index for column in columns.values() if isinstance(column, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise ValueError("its Series have different indexes. Join them in a DataFrame first.")
    frame = _native_frame(pd.DataFrame(dict(columns)))
    return Table(frame, frame.index if indexes else None)


def _from_array(value: Any, prefix: str) -> Table:
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        return Table(pd.DataFrame(value))
    array = value if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
    if array.dtype.names:
        return Table(pd.DataFrame(in_native_order(array)))
    if array.ndim not in (1, 2):
        raise ValueError(f"this {type(value).__name__} has {array.ndim} dimensions.")
    if array.dtype.kind in "US" and not isinstance(value, np.ndarray):
        array = np.array(value, dtype=object)  # NumPy would turn a list's numbers and NaNs into text
    array = array[:, None] if array.ndim == 1 else array
    return Table(array if array.dtype.kind in NUMBER_KINDS else pd.DataFrame(array), None, prefix)


def name_index(names: Iterable[Hashable], title: str = "coefficient") -> pd.Index:
    """An index of names exactly as given, tuples included."""
    return pd.Index(list(names), name=title, tupleize_cols=False)
