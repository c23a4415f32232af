"""`cutpoints`: every way to split a marker in two."""

from collections.abc import Hashable
from decimal import ROUND_CEILING, Context, Decimal
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..checks import check_number, check_whole
from ..errors import InputError
from ..models.limits import MAX_CELLS
from ..tables import as_numbers, as_table, finite_numbers, refuse_duplicates
from ..tolerances import LEVEL_SLACK

_MOST_CUTS = 10_000


def cutpoints(x: Any, *, lower: float = 0.1, upper: float = 0.9, max_cuts: int = 200) -> pd.DataFrame:
    """The indicators ``x > c`` over the central values of a marker, as features for `screen`.

    Screening them allows for having picked the best cutpoint. With ``interact=``, it finds where a
    treatment's effect changes.

    Parameters
    ----------
    x : Series, array or DataFrame
        One marker, or one in each column.
    lower, upper : float
        The least and the most of the rows that may be at or below a cutpoint.
    max_cuts : int
        The most cutpoints for a marker. With more distinct values, they are evenly spaced among those.

    Returns
    -------
    DataFrame
        With the index of `x`, and a column for each cutpoint, named like "age > 45". It holds 0 and 1, or
        NaN where the marker is missing.

    Examples
    --------
    >>> import numpy as np, pandas as pd, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> age = pd.Series(rng.integers(20, 80, 400), name="age")
    >>> pt.screen(pt.cutpoints(age), 2 * (age > 60) + rng.normal(size=400), rng=0).strongest(1)
    ['age > 60']
    """
    lower, upper = check_number("lower", lower, 0, 1), check_number("upper", upper, 0, 1)
    if lower > upper:
        raise InputError(f"lower={lower:g} is above upper={upper:g}. They are shares, such as 0.1 and 0.9.")
    table, most = as_table(x, "x"), check_whole("max_cuts", max_cuts, 1, _MOST_CUTS)
    names = table.names.tolist() if table.named or table.width > 1 else ["x"]
    refuse_duplicates(names)
    if not table.width or table.length * table.width * min(most, table.length) > MAX_CELLS:
        raise InputError(
            f"x has {table.width:,} columns, and their indicators must fill from 1 to {MAX_CELLS:,} cells. "
            "Give at least one marker, and lower max_cuts if there are many."
        )
    labels, parts = [], []
    for j, name in enumerate(names):
        values = as_numbers(column := table.column(j), name)
        if column.dtype in (np.float32, np.float16):  # as its values print, and as NumPy compares them
            values = column.astype(str).astype(float)
        cuts = _cuts(values, name, lower, upper, most)
        labels += [f"{name} > {np.format_float_positional(cut, trim='-')}" for cut in cuts]
        parts.append(np.where(np.isnan(values), np.float32("nan"), values > cuts[:, None]))
    return pd.DataFrame(np.vstack(parts).T, table.index, labels, copy=False)


def _cuts(values: Floats, name: Hashable, lower: float, upper: float, most: int) -> Floats:
    """Each is the shortest decimal that makes its split, so that a column's name says just what it holds."""
    distinct, counts = np.unique(finite_numbers(values[~np.isnan(values)], name), return_counts=True)
    shares = np.cumsum(counts)[:-1] / counts.sum()
    places = np.flatnonzero((shares >= lower - LEVEL_SLACK) & (shares <= upper + LEVEL_SLACK))
    if not len(places):
        raise InputError(
            f"No cutpoint of {name!r} has from {lower:.0%} to {upper:.0%} of its {counts.sum():,} values at "
            "or below it. Widen lower= and upper=, or leave it out."
        )
    if len(places) > most:
        places = places[((np.arange(most) + 0.5) * len(places) / most).astype(int)]
    return np.array([_shortest(distinct[place], distinct[place + 1]) for place in places])


def _shortest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not including, `high`."""
    exact = Decimal(repr(float(low)))
    for digits in range(1, len(exact.as_tuple().digits)):
        cut = float(Context(digits, ROUND_CEILING).plus(exact))
        with np.errstate(over="ignore"):  # single precision, perhaps widened since, must agree too
            below = cut < high and float(np.float32(cut)) != high
        if below:
            return cut + 0.0
    return low + 0.0
