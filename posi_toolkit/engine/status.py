"""The names of the kernels' status codes."""

import numpy as np

from ..kernels import state

FIXED = state.INFINITE + 1

_NAMES = {
    state.OK: "ok",
    state.SEPARATED: "separated",
    state.COLLINEAR: "collinear",
    state.CONSTANT: "constant",
    state.LEVERAGE_ONE: "leverage one",
    state.ONE_CLUSTER: "one cluster",
    state.PERFECT_FIT: "perfect fit",
    state.TOO_FEW_ROWS: "too few rows",
    state.TOO_FEW_CLUSTERS: "too few clusters",
    state.NOT_CONVERGED: "not converged",
    state.INFINITE: "infinite",
    FIXED: "fixed",
}
STATUS_NAMES = np.array([_NAMES[code] for code in range(len(_NAMES))], object)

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
