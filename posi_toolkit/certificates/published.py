"""The paper's own conditions, for comparison. With two or more coefficients they guarantee nothing."""

import numpy as np

from ..arrays import Floats
from ..losses import Binomial, Cox, Family, NegativeBinomial


def published_c(family: Family, shift: Floats) -> Floats:
    """The paper's C at `shift`, which is delta times the longest row (for Cox, times mu)."""
    if family.curvature is None:
        return np.full(np.shape(shift), np.inf)
    if family.curvature == 0:
        return np.ones(np.shape(shift))
    # Example 3.3 takes exp(3u) for the first two, though exp(u) would do.
    factor = 3 if isinstance(family, Binomial | NegativeBinomial) else 2 if isinstance(family, Cox) else 1
    return np.exp(np.where(np.isnan(shift), np.inf, factor * family.curvature * shift))


def published_limit(family: Family) -> float:
    """The most that C may be. Theorem 4.1 asks for mu delta <= 1/16."""
    return float(np.exp(1 / 8)) if isinstance(family, Cox) else 4 / 3
