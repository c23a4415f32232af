"""Fits models: the Python side of the kernels. It knows nothing of resampling or of tables."""

from .fitter import Fitter
from .objective import Objective
from .status import STATUS_NAMES

__all__ = ["STATUS_NAMES", "Fitter", "Objective"]
