"""The columns that the results' tables share."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..arrays import Floats, Integers
from ..engine import EXPLANATIONS, STATUS_NAMES
from ..inference import Estimates, Maxima, pointwise_critical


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


def by_response(tables: list[pd.DataFrame], names: list[str]) -> pd.DataFrame:
    """The tables of the forms of the response, with a column for its name if there are several."""
    if len(tables) == 1:
        return tables[0]
    return pd.concat(tables, keys=names, names=["response"]).reset_index(level=0).reset_index(drop=True)
