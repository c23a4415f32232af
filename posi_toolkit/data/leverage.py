"""A built-in choice of the paper's weight function h(x)."""

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri

from ..arrays import Floats, is_measured
from ..tolerances import TINY_ROOT

TAIL = 0.025
NORMAL_MAD = ndtri(0.75)


def leverage_weights(covariates: pd.DataFrame) -> Floats:
    """Mallows-type weights that shrink rows with outlying covariates: ``weights=pt.leverage_weights``.

    A row's weight is ``min(1, c / d**2)``. Here ``d**2`` sums its squared robust z-scores over the k
    columns that take more than two values, and c is the 97.5% point of chi-square(k). Dummies and
    constants do not count, so a rare level keeps its rows. Shifting or scaling a column changes nothing.

    Parameters
    ----------
    covariates : DataFrame
        One model's own covariate columns.

    Returns
    -------
    ndarray
        One weight a row, above 0 and at most 1.

    Examples
    --------
    >>> import pandas as pd, posi_toolkit as pt
    >>> pt.leverage_weights(pd.DataFrame({"dose": [1, 2, 3, 4, 5, 30]})).round(3)
    array([1.   , 1.   , 1.   , 1.   , 1.   , 0.035])
    """
    table = np.asarray(covariates, dtype=float)
    distance, counted = np.zeros(len(table)), 0
    for column in np.atleast_2d(table.T):
        known = column[~np.isnan(column)]
        if not len(known) or not is_measured(known):
            continue
        deviation = np.abs(column - _median(known))
        # Rows at the median are left out of the scale, which would be 0 for a mostly-zero column.
        scale = _median(deviation[deviation > 0]) / NORMAL_MAD
        distance += np.minimum(np.fmax(deviation / scale, 0), 1 / TINY_ROOT) ** 2
        counted += 1
    cutoff = chdtri(max(counted, 1), TAIL)
    return cutoff / np.maximum(distance, cutoff)


def _median(values: Floats) -> float:
    """The median, without `np.median`'s overhead, which would dominate on a few hundred rows."""
    half = len(values) // 2
    ordered = np.partition(values, half)
    return ordered[half] if len(values) % 2 else (ordered[:half].max() + ordered[half]) / 2
