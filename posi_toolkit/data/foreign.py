"""Polars and Arrow input, turned into pandas and NumPy through narwhals."""

from collections import defaultdict
from typing import Any

import narwhals.stable.v2 as nw
import pandas as pd


def from_foreign(value: Any) -> Any:
    """A table as a DataFrame and a column as a Series, with a meaningless index; otherwise None."""
    wrapped = nw.from_native(value, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    if isinstance(wrapped, nw.Series):
        return _to_pandas(wrapped.to_frame()).iloc[:, 0].rename(wrapped.name or None)
    return _to_pandas(wrapped) if isinstance(wrapped, nw.DataFrame) else None


def _to_pandas(frame: Any) -> pd.DataFrame:
    if not frame.implementation.is_polars():
        return frame.to_pandas()
    # Polars' own conversion needs pyarrow, and orders a Categorical's levels by first appearance.
    by_type = defaultdict(list)
    for name, dtype in frame.schema.items():
        by_type[dtype].append(name)
    pieces = []
    for dtype, names in by_type.items():
        if dtype.is_float() or dtype.is_integer():
            pieces.append(pd.DataFrame(frame[:, names].to_numpy(), columns=names, copy=False))
            continue
        piece = pd.DataFrame({name: frame[name].to_numpy() for name in names})
        if dtype == nw.Enum:
            piece = piece.astype(pd.CategoricalDtype(dtype.categories))
        pieces.append(piece.astype("category") if dtype == nw.Categorical else piece)
    return pd.concat(pieces, axis=1)[frame.columns] if pieces else pd.DataFrame()
