"""Polars and Arrow input, turned into pandas and NumPy through narwhals."""

from collections import defaultdict
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .vectors import from_dictionary


def from_foreign(value: Any) -> Any:
    """A table as a DataFrame and a column as a Series, with a meaningless index; otherwise None."""
    wrapped = nw.from_native(value, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    if isinstance(wrapped, nw.Series):
        return _to_pandas(wrapped.to_frame()).iloc[:, 0].rename(wrapped.name or None)
    return _to_pandas(wrapped) if isinstance(wrapped, nw.DataFrame) else None


def _to_pandas(frame: Any) -> pd.DataFrame:
    schema = frame.schema
    table = _from_polars(frame, schema) if frame.implementation.is_polars() else _from_arrow(frame)
    # Integers with nulls arrive as floats, which would merge long identifiers.
    wide = [name for name, kind in schema.items() if kind in (nw.Int64, nw.UInt64)]
    long = table.columns.intersection(wide)
    rounded = table[long].select_dtypes(float)
    for name in rounded.columns[(rounded.abs() >= 2**53).any().to_numpy(bool)]:
        table[name] = np.array(frame[name].to_list(), dtype=object)
    return table


def _from_arrow(frame: Any) -> pd.DataFrame:
    table = frame.to_pandas()
    for name in table.select_dtypes("category").columns:
        table[name] = from_dictionary(table[name])
    return table


def _from_polars(frame: Any, schema: Any) -> pd.DataFrame:
    """Polars' own conversion needs pyarrow, and orders a Categorical's levels by first appearance."""
    by_type = defaultdict(list)
    for name, dtype in schema.items():
        by_type[dtype].append(name)
    pieces = []
    for dtype, names in by_type.items():
        as_objects = dtype.is_nested() or dtype in (nw.Int128, nw.UInt128)  # NumPy has no such types
        if (dtype.is_float() or dtype.is_integer()) and not as_objects:
            pieces.append(pd.DataFrame(frame[:, names].to_numpy(), columns=names, copy=False))
            continue
        if as_objects:
            piece = pd.DataFrame({name: frame[name].to_list() for name in names}, dtype=object)
        else:
            piece = pd.DataFrame({name: frame[name].to_numpy() for name in names})
        if dtype == nw.Enum:
            piece = piece.astype(pd.CategoricalDtype(dtype.categories, ordered=True))
        pieces.append(piece.astype("category") if dtype == nw.Categorical else piece)
    return pd.concat(pieces, axis=1).reindex(columns=frame.columns) if pieces else pd.DataFrame()
