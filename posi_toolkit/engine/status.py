"""Why a coefficient has no bounded interval."""

from enum import IntEnum

import numpy as np

from ..kernels import state


class Status(IntEnum):
    """Saved results hold these codes, so a new one goes at the end."""

    OK = state.OK
    SEPARATED = state.SEPARATED
    COLLINEAR = state.COLLINEAR
    CONSTANT = state.CONSTANT
    LEVERAGE_ONE = state.LEVERAGE_ONE
    ONE_CLUSTER = state.ONE_CLUSTER
    PERFECT_FIT = state.PERFECT_FIT
    TOO_FEW_ROWS = state.TOO_FEW_ROWS
    TOO_FEW_CLUSTERS = state.TOO_FEW_CLUSTERS
    NOT_CONVERGED = state.NOT_CONVERGED
    FIXED = state.NOT_CONVERGED + 1  # by constraints


STATUS_NAMES = np.array([status.name.lower().replace("_", " ") for status in Status], object)
ALIASES = [Status.COLLINEAR, Status.CONSTANT]  # the other columns leave nothing for this one to fit
FEWEST_CLUSTERS = state.MIN_CLUSTERS

EXPLANATIONS = {
    "separated": "the estimate diverges, as a covariate predicts some outcomes perfectly",
    "collinear": "other columns of the model reproduce this one, exactly or nearly",
    "constant": "the column does not vary",
    "leverage one": "a single row determines the coefficient, so its variance cannot be estimated",
    "one cluster": "a single cluster determines the coefficient, so its variance cannot be estimated",
    "perfect fit": "the residuals are zero, so they say nothing of the noise",
    "too few rows": "there are no more rows (for Cox, events) than coefficients",
    "too few clusters": "there are fewer than 5 clusters, or a series is too persistent for 5 blocks",
    "not converged": "Newton's method found no minimum",
}
