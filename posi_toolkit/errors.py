"""The error and the warnings that the package raises."""

import sys
import warnings
from pathlib import Path


class InputError(ValueError):
    """An argument or column cannot be used. The message names it and gives the remedy.

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> try:
    ...     pt.fit([[1.0], [2.0], [3.0]], [1, -2, 3], family="poisson")
    ... except pt.InputError:
    ...     print("refused")
    refused
    """


class PosiWarning(UserWarning):
    """Rows were left out of the analysis, or some intervals are unbounded.

    Examples
    --------
    >>> import warnings, posi_toolkit as pt
    >>> with warnings.catch_warnings(action="ignore", category=pt.PosiWarning):
    ...     model = pt.fit([[1.0], [2.0], [4.0], [5.0], [None]], [1, 3, 2, 5, 4])
    """


def warn(message: str) -> None:
    """Issue a `PosiWarning` that points at the caller's own line."""
    package, frame, level = str(Path(__file__).parent), sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PosiWarning, stacklevel=level)
