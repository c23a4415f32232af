"""Where work runs: threads, executors and BLAS. No statistics here."""

from .blas import single_threaded_blas
from .runner import Portable, Runner
