"""Checks of plain arguments. Each names the argument, and returns the value in its plain type."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from .errors import InputError


def is_whole(value: Any) -> bool:
    """Whether a value is an integer, which True is not."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _is_number(value: Any) -> bool:
    return is_whole(value) or isinstance(value, float | np.floating)


def check_flags(remedy: str = "", /, **flags: Any) -> None:
    """Refuse anything but True and False: the text "no" would count as true."""
    for name, value in flags.items():
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {value!r}. {remedy}".strip())


def check_choice(name: str, value: Any, choices: Iterable[str]) -> str:
    """One of some words."""
    *others, last = choices
    if not isinstance(value, str) or value not in (*others, last):
        raise InputError(f"{name} must be {', '.join(map(repr, others))} or {last!r}, not {value!r}.")
    return value


def check_whole(name: str, value: Any, least: int = 0, most: float = math.inf) -> int:
    """An integer within limits."""
    if not (is_whole(value) and least <= value <= most):
        raise InputError(f"{name} must be a whole number {_span(least, most)}, not {value!r}.")
    return int(value)


def check_number(name: str, value: Any, least: int = 0, most: float = math.inf) -> float:
    """A number within limits. It may be infinite if `most` is."""
    if not (_is_number(value) and least <= value <= most):
        raise InputError(f"{name} must be a number {_span(least, most)}, not {value!r}.")
    return float(value)


def check_positive(name: str, value: Any) -> float:
    """A finite number above zero."""
    if not (_is_number(value) and 0 < value < math.inf):
        raise InputError(f"{name} must be a positive, finite number, not {value!r}.")
    return float(value)


def check_share(name: str, value: Any, example: float = 0.95) -> float:
    """A probability or a fraction, other than 0 and 1."""
    if not (_is_number(value) and 0 < value < 1):
        raise InputError(f"{name} must lie strictly between 0 and 1, such as {example}, not {value!r}.")
    return float(value)


def _span(least: int, most: float) -> str:
    if most == math.inf:
        return f"of {least} or more"
    return f"from {least} to {most:,}" if least else f"from 0 up to {most:,}"


def check_lists(name: str, value: Any, items: str) -> list[list[Any]]:
    """One or more lists."""
    given = list(value) if is_list_like(value) else []
    if not (given and all(map(is_list_like, given))):
        raise InputError(f"{name} must be a list of {name}, each a list of {items}.")
    return [list(own) for own in given]
