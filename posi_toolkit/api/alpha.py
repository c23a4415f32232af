"""`estimate_alpha`: a negative binomial dispersion from the data."""

from typing import Any

from ..data import Inputs, read_study
from ..inference import OneModel, best_alpha, design_of_one
from ..losses import NegativeBinomial


def estimate_alpha(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    intercept: bool = True,
    weights: Any = None,
    offset: Any = None,
    counts: Any = None,
    strata: Any = None,
    absorb: Any = None,
) -> float:
    """The maximum likelihood alpha of one negative binomial model, for `NegativeBinomial`.

    Give it the full model, and hold the result fixed over the submodels. The intervals then treat
    alpha as known: it sets only how rows are weighted, and the sandwich does not need it to be right.

    Parameters
    ----------
    X, y, data, intercept, weights, offset, counts, strata, absorb
        As in `fit`.

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(5000, 2))
    >>> y = rng.poisson(np.exp(1 + X[:, 0]) * rng.gamma(2, 0.5, 5000))
    >>> round(pt.estimate_alpha(X, y), 1)
    0.5
    """
    family = NegativeBinomial(1.0)
    inputs = Inputs(
        X, y, data, family, intercept, weights, offset, counts=counts, strata=strata, absorb=absorb
    )
    return best_alpha(OneModel.of(design_of_one(read_study(inputs))).objective)
