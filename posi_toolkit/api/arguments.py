"""Arguments that several calls share."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError


def callers_variables() -> Mapping[str, Any]:
    """What a formula may refer to: the variables where the public call was made."""
    frame = sys._getframe(1)
    while frame.f_back and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame = frame.f_back
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def draw_seed(rng: Any) -> int:
    """One integer, from which any worker can make any of the multipliers."""
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"rng must be a non-negative integer, a NumPy Generator or None, not {rng!r}."
        ) from error
