"""The fitted effects of a model that holds them as codes."""

import numpy as np

from ..arrays import Floats
from .fitter import Fitter
from .profile import FAR
from .within import Within

_ACCURACY = 1e-24  # of the squared predictors


def fitted_effects(fitter: Fitter, coef: Floats, columns: Floats, offset: Floats) -> Floats:
    """Each level's effect in the fitter's whole model, whose predictors are offset + coef @ columns + them.

    A level that is fitted perfectly in the limit gets plus or minus `FAR`. With several factors, only each
    row's total is unique.
    """
    assert fitter.sample.effects is not None
    rows = fitter.fitted_rows(fitter.whole)[1]
    within, remainder = (
        Within(fitter.sample.effects, 1.0 * (rows.weights > 0)),
        rows.eta - offset - coef @ columns,
    )
    [found] = within.solve(within.sums(remainder), np.zeros(1), _ACCURACY)
    return np.where(within.totals[0] > 0, found, FAR * np.sign(within.sums(rows.eta, weighted=False)[0]))
