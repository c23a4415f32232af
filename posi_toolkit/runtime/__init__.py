"""Where work runs: threads, executors and BLAS. No statistics here."""

from .blas import single_threaded_blas
from .portable import Portable
from .runner import Runner
