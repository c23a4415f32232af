"""One column of values: as numbers, or as the levels of a factor."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..arrays import Floats, Integers
from ..errors import InputError

Vector = Any  # a 1-D NumPy array or pandas extension array

NUMBER_KINDS = "biuf"
_NUMBER_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_TIME_OBJECTS = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}
_NUMBER_TEXT = re.compile(r"\s*[-+<>]?[$€£]?\s*[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*%?\s*")
_MISSING_TEXT = {"", ".", "-", "?", "na", "n/a", "nan", "null"}


def vector_of(series: pd.Series) -> Vector:
    """A Series' values, in a form whose missing entries `pd.isna` finds."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype | pd.SparseDtype):
        return series.to_numpy()
    if dtype.kind == "f":  # nullable floats can hold NaN beside NA
        return series.to_numpy(dtype=float, na_value=np.nan)
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return series.array.__arrow_array__().to_pandas().array
    return series.array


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
            f"{name!r} must hold numbers, not text or categories. Convert it with pd.to_numeric."
        )
    if isinstance(values, np.ndarray) and values.dtype.kind in NUMBER_KINDS:
        return values.astype(float, copy=False)
    if values.dtype.kind in NUMBER_KINDS:
        return values.to_numpy(dtype=float, na_value=np.nan)
    return np.where(pd.isna(values), np.nan, np.asarray(values, dtype=object)).astype(float)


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


def encode_labels(values: Vector, name: Hashable) -> tuple[Integers, pd.Index]:
    """Codes, -1 where missing, and the levels in use: sorted, or in a categorical's own order."""
    try:
        codes, levels = pd.factorize(values, sort=True)
    except TypeError as error:
        raise InputError(
            f"{name!r} holds values that cannot be labels ({error}). Convert it to text."
        ) from error
    # An Index cannot hold float16.
    return codes, pd.Index(
        np.asarray(levels, float if levels.dtype.kind == "f" else None), tupleize_cols=False
    )


def codes_among(levels: pd.Index, values: Vector, name: Hashable) -> Integers:
    """The codes of new values, -1 where missing. A level that is not among `levels` is refused."""
    codes, labels = encode_labels(values, name)
    position = {level: code for code, level in enumerate(levels.tolist())}
    try:
        return np.array([*(position[label] for label in labels.tolist()), -1])[codes]
    except KeyError as error:
        raise InputError(
            f"{name!r} holds the level {error.args[0]!r}, which is not among the model's levels "
            f"({listed(levels)}). Recode it or leave its rows out."
        ) from None


def listed(items: Any, most: int = 6) -> str:
    """The first few items, for a message."""
    return ", ".join(map(repr, list(items[:most]))) + (", ..." if len(items) > most else "")


@dataclass(frozen=True, eq=False)
class Factor:
    """Treatment coding: a dummy for each level from `first` on."""

    name: Hashable
    levels: pd.Index
    first: int

    @classmethod
    def of(cls, values: Vector, name: Hashable, all_levels: bool = False) -> tuple[Self, Integers]:
        """The coding of a covariate, and its codes. A lone level gets zeros, for the fit to flag."""
        codes, levels = encode_labels(values, name)
        if not isinstance(values, pd.Categorical):
            _refuse_numbers_as_text(levels, name)
        rows = np.count_nonzero(codes >= 0)
        nearly_unique = not isinstance(values, pd.Categorical) and len(levels) > max(20, 0.9 * rows)
        if len(levels) == rows > 2 or nearly_unique:
            raise InputError(
                f"{name!r} has {len(levels):,} levels in {rows:,} rows, so it looks like an ID and not a "
                "covariate. Leave it out, or make it the table's index."
            )
        return cls(name, levels, int(not all_levels)), codes

    @property
    def width(self) -> int:
        return max(len(self.levels) - self.first, 1)

    @property
    def names(self) -> tuple[str, ...]:
        marker = "T." * self.first
        return tuple(f"{self.name}[{marker}{level}]" for level in self.levels[self.first :]) or (
            str(self.name),
        )

    def fill(self, out: Floats, codes: Integers) -> None:
        """Write the dummies, shaped (width, rows), with NaN where the level is missing."""
        np.equal(np.arange(self.first, self.first + self.width)[:, None], codes, out=out)
        out[:, codes < 0] = np.nan


def _refuse_numbers_as_text(levels: pd.Index, name: Hashable) -> None:
    texts = [text for text in map(str, levels[:1000]) if text.strip().lower() not in _MISSING_TEXT]
    numbers = [text for text in texts if _NUMBER_TEXT.fullmatch(text)]
    # A few numerals among other labels, as in stages "1", "2", "3a", are an ordinary factor.
    if numbers and (len(numbers) == len(texts) or len(numbers) > max(10, 0.8 * len(texts))):
        raise InputError(
            f"{name!r} holds numbers as text ({listed(numbers, 3)}). Convert it with pd.to_numeric, "
            "or with .astype('category') if it is a factor."
        )
