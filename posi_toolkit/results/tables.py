"""The columns that the results' tables share."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..arrays import Floats, Integers
from ..engine.status import EXPLANATIONS, STATUS_NAMES
from ..inference.critical import Maxima, pointwise_critical
from ..inference.variance import Estimates

FEW_DF = 10


def name_index(names: Iterable[Hashable], title: str = "coefficient") -> pd.Index:
    """An index of names exactly as given, tuples included."""
    return pd.Index(list(names), name=title, tupleize_cols=False)


def pointwise_columns(found: Estimates, level: float) -> dict[str, Any]:
    """Intervals and p-values for coefficients that were chosen before seeing the data."""
    lower, upper = found.interval(pointwise_critical(level))
    return {
        "estimate": found.estimate,
        "std_error": found.std_error,
        "lower": lower,
        "upper": upper,
        "p_value": np.nan_to_num(2 * ndtr(-np.abs(found.normal_score)), nan=1.0),
        "df": found.df,
        "status": STATUS_NAMES[found.status],
    }


def simultaneous_columns(
    found: Estimates, allowance: Floats, maxima: Maxima, level: float, group: int | Integers
) -> dict[str, Any]:
    """Intervals and p-values that hold over a collection, beside the intervals that ignore selection."""
    widened = found._replace(std_error=found.std_error * allowance)
    lower, upper = widened.interval(maxima.critical(level, group))
    naive_lower, naive_upper = found.interval(pointwise_critical(level))
    return {
        "estimate": found.estimate,
        "std_error": found.std_error,
        "lower": lower,
        "upper": upper,
        "p_adjusted": maxima.p_values(widened.normal_score, group),
        "naive_lower": naive_lower,
        "naive_upper": naive_upper,
        "status": STATUS_NAMES[found.status],
    }


def name_counts(counts: Integers) -> dict[str, int]:
    """Counts by status code as a mapping from names, without "ok" or zeros."""
    named = zip(STATUS_NAMES, counts.tolist(), strict=False)
    return {name: count for name, count in named if count and name in EXPLANATIONS}


def caution(names: Iterable[Hashable], found: Estimates) -> list[str]:
    """A note on the coefficients that rest on few rows or clusters."""
    few = [str(name) for name, df in zip(names, found.df, strict=True) if df < FEW_DF]
    listed = ", ".join(few[:8]) + ", ..." * (len(few) > 8)
    return (
        [f"Few rows or clusters carry {listed}: intervals are widened, and should be read with caution."]
        if few
        else []
    )
