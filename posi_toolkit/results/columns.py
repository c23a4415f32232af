"""The columns that the results' tables share."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..arrays import Floats, Integers
from ..engine import EXPLANATIONS, STATUS_NAMES
from ..inference import Estimates, Exceedances, Maxima, pointwise_critical, widened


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
    allowed = widened(found, allowance)
    lower, upper = allowed.interval(maxima.critical(level, group))
    naive_lower, naive_upper = found.interval(pointwise_critical(level))
    return {
        "estimate": found.estimate,
        "std_error": found.std_error,
        "lower": lower,
        "upper": upper,
        "p_adjusted": maxima.p_values(allowed.normal_score, group),
        "naive_lower": naive_lower,
        "naive_upper": naive_upper,
        "status": STATUS_NAMES[found.status],
    }


def name_counts(counts: Integers) -> dict[str, int]:
    """Counts by status code as a mapping from names, without "ok" or zeros."""
    named = zip(STATUS_NAMES, counts.tolist(), strict=False)
    return {name: count for name, count in named if count and name in EXPLANATIONS}


def end_to_end(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The tables of some collections."""
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)


def stepped_down(scores: Floats, exceedances: Exceedances, n_draws: int) -> Floats:
    """Step-down p-values, which are never below the raw ones. A score of NaN had no draws, and gets 1."""
    tested, found = ~np.isnan(scores), np.ones(len(scores))
    found[tested] = np.maximum(exceedances.p_values(n_draws), 2 * ndtr(-scores[tested]))
    return found
