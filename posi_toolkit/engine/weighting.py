"""Weights that are functions of a model's own covariates: the paper's h, H1 and H2."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import InputError
from ..losses import Cox
from ..models import Sample
from ..runtime import Portable
from ..tolerances import TINY


def reweight(sample: Sample, covariates: pd.DataFrame) -> Sample:
    """The sample of one model: every weight function applied, and rows with gaps given no weight.

    A model with no covariates keeps the sample's own weights.
    """
    complete = ~np.isnan(covariates.to_numpy()).any(axis=1)
    weights, applies = sample.weights * complete, complete.any() and covariates.shape[1] > 0
    if sample.weight_function is not None and applies:
        own = _evaluate(sample.weight_function, "weights", covariates, complete)
        weights = weights * own * (weights.sum() / (weights @ own))
    family, y, offset = sample.family, sample.y, sample.offset
    if isinstance(family, Cox) and applies:
        if family.event_weights is not None:
            # An event of weight 0 is still one of its time's tied events.
            y = y * np.maximum(_evaluate(family.event_weights, "event_weights", covariates, complete), TINY)
        if family.risk_weights is not None:
            own = _evaluate(family.risk_weights, "risk_weights", covariates, complete)
            if not own.all():
                raise InputError(
                    "risk_weights returned 0. It must be above 0; to remove a row, use weights=."
                )
            offset = offset + np.log(own)
    if isinstance(family, Cox):
        family = Cox(family.ties)
    return replace(sample, family=family, y=y, weights=weights, offset=offset, weight_function=None)


def _evaluate(function: Portable, argument: str, covariates: pd.DataFrame, complete: Any) -> Floats:
    given = covariates[complete]
    returned = function.value(given)
    if isinstance(returned, pd.Series) and not returned.index.equals(given.index):
        raise InputError(
            f"{argument} returned a Series whose index differs from its argument's. Keep the rows' order."
        )
    values = np.asarray(pd.to_numeric(np.ravel(returned), errors="coerce"), float)
    one_each = values.shape == (len(given),) and np.isfinite(values).all()
    if not (one_each and values.min() >= 0 and values.any()):
        raise InputError(
            f"{argument} must return one finite number of 0 or more for each of its {len(given)} rows, "
            f"not all 0. It did not for the model with columns {list(covariates.columns)}."
        )
    full = np.ones(len(covariates))
    full[complete] = values
    return full
