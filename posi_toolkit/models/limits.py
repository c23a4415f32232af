"""The largest designs that are built, and the most extreme units."""

from collections.abc import Hashable, Mapping

import numpy as np

from ..errors import InputError

MAX_COEFFICIENTS = 2_000  # in one model
MAX_CANDIDATES = 100_000  # in a design of which every model takes only a part
MAX_CELLS = 2**31
MAX_INTERACTIONS = 20_000
MAX_REPEATED_ROWS = 2**22
# Variances hold the square of a column's size, and that of its ratio to the response's.
_MAX_DECADES = 140


def check_size(
    rows: int, width: int, widths: Mapping[Hashable, int] | None = None, widest: int = MAX_COEFFICIENTS
) -> None:
    """Refuse a design that is too large to hold. `widths` names the terms that may be to blame."""
    name, most = max((widths or {}).items(), key=lambda item: item[1], default=(None, 0))
    if most > MAX_COEFFICIENTS:
        widest = MAX_COEFFICIENTS
    if width <= widest and rows * width <= MAX_CELLS:
        return
    remedy = (
        f"{name!r} alone has {most:,} columns: merge its levels, leave it out, or give it as absorb=."
        if 2 * most > min(width, 2 * MAX_COEFFICIENTS)
        else "Use fewer covariates, posi with max_size=, or pt.screen to test many features one at a time."
    )
    raise InputError(
        f"The design would have {width:,} coefficients and {rows:,} rows; the limits are "
        f"{widest:,} coefficients and {MAX_CELLS:,} cells. {remedy}"
    )


def too_many_interactions() -> InputError:
    """The refusal of a formula that multiplies out too far."""
    return InputError(
        f"The formula expands to more than {MAX_INTERACTIONS:,} interactions. "
        "Use fewer columns or a lower power, or list the terms."
    )


def extreme_units(sizes: np.ndarray, unit: float = 1.0) -> np.ndarray:
    """Which columns, by their largest sizes, would take a variance out of floating-point range."""
    decades = np.log10(sizes, out=np.zeros(len(sizes)), where=sizes != 0)
    return (sizes != 0) & ~(np.maximum(np.abs(decades), np.abs(decades - np.log10(unit))) <= _MAX_DECADES)


def rescale(name: Hashable, size: float) -> InputError:
    """The refusal of such a column."""
    return InputError(
        f"{name!r} is in units too extreme for floating point: its largest size is {size:.3g}. "
        "Rescale it, and the response, to be nearer 1."
    )
