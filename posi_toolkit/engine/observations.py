"""A model's response, weights and offset, as the kernel takes them, and what follows from those alone."""

import numpy as np

from ..arrays import Floats, ratio
from ..losses import Family, SingleIndex
from ..models import Sample

_SLOPE_ROUNDING, _PREDICTOR_ROUNDING = 1e-11, 1e-14  # relative, once a fit has converged


def observations_of(sample: Sample) -> tuple[Floats, Floats, Floats]:
    """Those of a sample."""
    # A conditional likelihood ignores a constant, which could only overflow.
    offset = sample.offset - sample.offset.mean() if sample.family.conditional else sample.offset
    return sample.y, sample.weights, offset


def with_responses(observations: Floats, responses: Floats, sample: Sample) -> Floats:
    """Those of a model for each response. A gap gets no weight, and the rest still average 1."""
    found, gaps = np.empty((len(responses), *observations.shape[1:])), np.isnan(responses)
    found[:], found[:, 0] = observations, responses
    for (y, weights, _), lacking in zip(found, gaps, strict=True):
        if lacking.any():
            y[lacking], weights[lacking] = np.nan_to_num(y[lacking.argmin()]), 0.0
            weights *= ratio(sample.repeats @ (weights > 0), weights.sum())
    return found


def starting_level(family: Family, y: Floats, weights: Floats, eta: Floats) -> float:
    """A constant to add to the predictors `eta`, for Newton's method to set out from."""
    if not (isinstance(family, SingleIndex) and weights.any()):
        return 0.0
    return family.start(y, weights) - float(eta.mean())


def rounding_of(family: Family, observations: Floats, levels: Floats) -> float:
    """The sum of squared slopes below which a fit is perfect but for rounding: the most for any model.

    Each model's predictors start at its offset plus one of `levels`.
    """
    if not isinstance(family, SingleIndex):
        return 0.0
    y, weights, offset = observations.swapaxes(0, 1)
    eta = offset + levels[:, None]
    slope, curve = family.derivatives(eta, y)
    size = np.abs(eta) + (0.0 if family.in_response_units else 1.0)
    with np.errstate(all="ignore"):  # an extreme offset can overflow here, and still be fitted
        rounding = _SLOPE_ROUNDING * np.abs(slope) + _PREDICTOR_ROUNDING * np.abs(curve) * size
        floors = np.sum((weights * rounding) ** 2, axis=1)
    return float(np.nan_to_num(floors, posinf=0.0).max())
