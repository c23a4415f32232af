"""One column of values: what kind they are, and as numbers."""

from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_string_dtype

from ..arrays import Floats
from ..errors import InputError, listed

Vector = Any  # a 1-D NumPy array or pandas extension array

NUMBER_KINDS = "biuf"
_NUMBER_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_TIME_OBJECTS = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}


def vector_of(series: pd.Series) -> Vector:
    """A Series' values, in a form whose missing entries `pd.isna` finds. Blank text is missing."""
    dtype = series.dtype
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return vector_of(from_dictionary(series.array.__arrow_array__().to_pandas()))
    series = _without_blanks(series)
    if isinstance(dtype, np.dtype | pd.SparseDtype):
        return in_native_order(series.to_numpy())
    if dtype.kind == "f":  # nullable floats can hold NaN beside NA
        return series.to_numpy(dtype=float, na_value=np.nan)
    return series.array


def from_dictionary(series: pd.Series) -> pd.Series:
    """An unordered Arrow dictionary only saves space, and lists its values as they happened to come."""
    if series.cat.ordered:
        return series
    plain = series.astype(object)
    return plain if is_string_dtype(series.cat.categories) else plain.astype("category")


def in_native_order(values: Any) -> Any:
    """An array in this machine's byte order, which pandas needs. FITS and netCDF files give the other."""
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _without_blanks(series: pd.Series) -> pd.Series:
    if isinstance(series.dtype, pd.CategoricalDtype):
        blanks = list(filter(_is_blank, series.cat.categories.tolist()))
        return series.cat.remove_categories(blanks) if blanks else series
    if series.dtype.type is np.object_:  # pandas 2's mask would turn long whole numbers into floats
        values = series.to_numpy()
        return pd.Series(np.where(list(map(_is_blank, values)), np.array(None), values), dtype=object)
    if series.dtype.type is str:
        return series.mask((series.str.strip() == "").to_numpy(bool, na_value=False))
    return series


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and not value.strip()


def kind_of(values: Vector) -> str:
    """One of "number", "category", "time", "complex" and "text"."""
    kind = values.dtype.kind
    if isinstance(values, pd.Categorical):
        return "category"
    if kind in NUMBER_KINDS:
        return "number"
    if kind in "mMc":
        return "complex" if kind == "c" else "time"
    known = np.asarray(values[~pd.isna(values)], dtype=object)
    inferred = infer_dtype(known)
    if inferred in _NUMBER_OBJECTS or all(isinstance(value, Real | Decimal | np.bool_) for value in known):
        return "number"
    return "time" if inferred in _TIME_OBJECTS else "complex" if inferred == "complex" else "text"


def is_factor(values: Vector) -> bool:
    """Whether a covariate is coded by its levels."""
    return kind_of(values) in ("text", "category")


def as_numbers(values: Vector, name: Hashable) -> Floats:
    """Float64 values with NaN where missing, which may be a view of the caller's."""
    kind = kind_of(values)
    if kind == "time":
        raise InputError(
            f"{name!r} holds dates or durations. Convert it to a number in units of your choice, "
            "as in (dates - dates.min()) / pd.Timedelta(days=1)."
        )
    if kind == "complex":
        raise InputError(f"{name!r} holds complex numbers. Use its real part or its modulus.")
    if kind != "number":
        raise InputError(
            f"{name!r} must hold numbers, not text or categories{why_text(values)} "
            "Convert it with pd.to_numeric."
        )
    if isinstance(values, np.ndarray) and values.dtype.kind in NUMBER_KINDS:
        return values.astype(float, copy=False)
    if values.dtype.kind in NUMBER_KINDS:
        return values.to_numpy(dtype=float, na_value=np.nan)
    return np.where(pd.isna(values), np.nan, np.asarray(values, dtype=object)).astype(float)


def why_text(values: Vector) -> str:
    """The end of a sentence that shows which values keep a column from being numbers."""
    texts = pd.Series(pd.Series(values).dropna().astype(str).unique())
    odd = texts[pd.to_numeric(texts, errors="coerce").isna()]
    if len(odd):
        return f", such as {listed(odd.tolist(), 3)}. Correct any such values, or make them NaN."
    return f", such as {listed(texts.tolist(), 3)}. Padding, or a stray row of units, can do that to a file."


def finite_numbers(values: Vector, name: Hashable) -> Floats:
    """Float64 values, refused unless all are finite."""
    numbers = as_numbers(values, name)
    bad = ~np.isfinite(numbers)
    if bad.any():
        raise InputError(
            f"{name!r} is infinite or undefined in {bad.sum():,} of {len(bad):,} rows. "
            "Correct those values, or set them to NaN in the data to leave their rows out."
        )
    return numbers
