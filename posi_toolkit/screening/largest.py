"""An interval for the largest of a screen's parameters."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Booleans, Floats, Integers
from ..engine import Status
from ..models import FeatureNames


class Largest(NamedTuple):
    """The largest of many parameters: its estimate, its interval, and the estimate's feature."""

    estimate: float
    lower: float
    upper: float
    feature: Any


def largest(
    features: FeatureNames, observed: Booleans, status: Integers, values: tuple[Floats, ...], absolute: bool
) -> Largest:
    """Every parameter lies in its interval, so the largest lies between the largest ends.

    `values` holds each column's estimate and bounds. `observed` says which features have any rows.
    """
    (estimate, lower, upper), widths = values, np.diff(features.starts)
    defined = ~np.isin(status, [Status.CONSTANT, Status.COLLINEAR]) & np.repeat(observed, widths)
    if np.isnan(estimate[defined]).all():
        return Largest(np.nan, 0.0 if absolute else -np.inf, np.inf, None)
    if absolute:
        estimate = np.abs(estimate)
        lower, upper = np.maximum(np.maximum(lower, -upper), 0), np.maximum(-lower, upper)
    best = int(np.nanargmax(np.where(defined, estimate, np.nan)))
    [name] = features.names[features.owners(np.array([best]))].tolist()
    return Largest(float(estimate[best]), float(lower[defined].max()), float(upper[defined].max()), name)
