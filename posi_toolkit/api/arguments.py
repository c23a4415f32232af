"""Arguments that several calls share."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..inference.multipliers import draw_seed

__all__ = ["callers_variables", "draw_seed"]


def callers_variables() -> Mapping[str, Any]:
    """What a formula may refer to: the variables where the public call was made."""
    frame = sys._getframe(1)
    while frame.f_back and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame = frame.f_back
    return ChainMap(dict(frame.f_locals), frame.f_globals)
