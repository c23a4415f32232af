"""The error and the warning that the package raises, and where it was called from."""

import sys
import warnings
from pathlib import Path
from types import FrameType
from typing import Any

_PACKAGE = str(Path(__file__).parent)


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


class NothingToFit(InputError):
    """A response's rows cannot support any model. Among several responses, that is only a status."""


class PosiWarning(UserWarning):
    """Rows were left out of the analysis, or some intervals are unbounded.

    Examples
    --------
    >>> import warnings, posi_toolkit as pt
    >>> with warnings.catch_warnings(action="ignore", category=pt.PosiWarning):
    ...     model = pt.fit([[1.0], [2.0], [4.0], [5.0], [None]], [1, 3, 2, 5, 4])
    """


def caller() -> tuple[FrameType, int]:
    """The innermost frame outside the package, and how many calls deep the asking function is in it."""
    frame, depth = sys._getframe(1), 0
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def warn(message: str) -> None:
    """Issue a `PosiWarning` that points at the caller's own line."""
    warnings.warn(message, PosiWarning, stacklevel=caller()[1] + 1)


def listed(items: Any, most: int = 6) -> str:
    """The first few items, for a message."""
    return ", ".join(map(repr, list(items[:most]))) + (", ..." if len(items) > most else "")
