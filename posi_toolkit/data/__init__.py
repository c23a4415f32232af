"""Where data enters: tables, formulas and per-row arguments become one validated `Design`."""

from .builders import build_design, build_screen
from .leverage import leverage_weights
from .records import INTERCEPT, Design, Features, Sample, Term
from .survival import Surv

__all__ = [
    "INTERCEPT",
    "Design",
    "Features",
    "Sample",
    "Surv",
    "Term",
    "build_design",
    "build_screen",
    "leverage_weights",
]
