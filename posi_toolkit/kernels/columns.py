"""Copying a column into a model: centred, scaled, and with its missing rows given no weight."""

import math

from ..arrays import Floats
from .compile import routine

_ROUNDING = 4e-16  # a spread of two units in the last place is no spread


@routine
def _standardise(values: Floats, centred: bool, out: Floats) -> tuple[float, float]:
    # Any typical value centres well enough. A median of three is free, and ignores an outlier.
    n, centre, spread = len(values), 0.0, 0.0
    if centred:
        a, b, c = values[0], values[n // 2], values[n - 1]
        centre = max(min(a, b), min(max(a, b), c))
    for i in range(n):
        spread += abs(values[i] - centre)
    scale = spread / n
    if scale < _ROUNDING * abs(centre):
        scale = 0.0
    inverse = 1 / scale if scale != 0 else 0.0
    for i in range(n):
        out[i] = (values[i] - centre) * inverse
    return centre, scale


@routine
def load_column(
    values: Floats, centred: bool, out: Floats, weight: Floats, scratch: Floats
) -> tuple[float, float, bool]:
    """Returns the centre, the scale (0 if constant; finite if the column is) and whether it has gaps."""
    centre, scale = _standardise(values, centred, out)
    if not math.isnan(scale):
        return centre, scale, False
    stand_in = 0.0
    for value in values:
        if not math.isnan(value):
            stand_in = value
            break
    for i in range(len(values)):
        missing = math.isnan(values[i])
        scratch[i] = stand_in if missing else values[i]
        weight[i] = 0.0 if missing else weight[i]
    centre, scale = _standardise(scratch[: len(values)], centred, out)
    return centre, scale, True
