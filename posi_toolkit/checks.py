"""Checks of plain arguments."""

from typing import Any

import numpy as np

from .errors import InputError


def check_flags(**flags: Any) -> None:
    """Refuse anything but True and False: the text "no" would count as true."""
    for name, value in flags.items():
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {value!r}.")


def is_whole(value: Any) -> bool:
    """Whether a value is an integer, which True is not."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool)
