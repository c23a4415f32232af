"""Honest inference after model selection and screening.

`posi` gives intervals that hold whichever model was chosen, `screen` tests many features at once,
and `fit` fits one model, with certificates for its approximations. `load` opens a saved result.
"""

from .api.alpha import estimate_alpha
from .api.certify import certify, certify_root
from .api.constant import posi_constant
from .api.cutpoints import cutpoints
from .api.fit import fit
from .api.posi import posi
from .api.responses import screen_responses
from .api.screen import screen
from .api.simultaneous import simultaneous
from .api.split import split_posi
from .data import leverage_weights
from .errors import InputError, PosiWarning
from .losses import (
    Binomial,
    Cox,
    Gamma,
    Gaussian,
    Loss,
    NegativeBinomial,
    NonlinearLeastSquares,
    Poisson,
    Probit,
    PseudoHuber,
)
from .results import (
    Certificate,
    Condition,
    Curve,
    Deletions,
    FitResult,
    PosiResult,
    Region,
    ScreenResult,
    SimultaneousResult,
)
from .results.load import load
from .tables import Surv

__version__ = "0.1.0"

__all__ = [
    "Binomial",
    "Certificate",
    "Condition",
    "Cox",
    "Curve",
    "Deletions",
    "FitResult",
    "Gamma",
    "Gaussian",
    "InputError",
    "Loss",
    "NegativeBinomial",
    "NonlinearLeastSquares",
    "Poisson",
    "PosiResult",
    "PosiWarning",
    "Probit",
    "PseudoHuber",
    "Region",
    "ScreenResult",
    "SimultaneousResult",
    "Surv",
    "certify",
    "certify_root",
    "cutpoints",
    "estimate_alpha",
    "fit",
    "leverage_weights",
    "load",
    "posi",
    "posi_constant",
    "screen",
    "screen_responses",
    "simultaneous",
    "split_posi",
]
