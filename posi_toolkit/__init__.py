"""Honest inference after model selection and screening.

`posi` gives intervals that hold whichever model was chosen, `screen` tests many features at once,
and `fit` fits one model, with certificates for its approximations.
"""

from .api.alpha import estimate_alpha
from .api.constant import posi_constant
from .api.fit import fit
from .api.posi import posi
from .api.screen import screen
from .api.split import split_posi
from .data import Surv, leverage_weights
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
from .results.condition import Condition
from .results.fit import FitResult
from .results.posi import PosiResult
from .results.screen import ScreenResult

__version__ = "0.1.0"

__all__ = [
    "Binomial",
    "Condition",
    "Cox",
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
    "ScreenResult",
    "Surv",
    "estimate_alpha",
    "fit",
    "leverage_weights",
    "posi",
    "posi_constant",
    "screen",
    "split_posi",
]
