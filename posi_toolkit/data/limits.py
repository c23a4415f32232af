"""The largest dense design that is built."""

from collections.abc import Hashable, Mapping

from ..errors import InputError

MAX_COEFFICIENTS = 2_000
MAX_CELLS = 2**31
MAX_DOT_INTERACTIONS = 20_000


def check_size(rows: int, width: int, widths: Mapping[Hashable, int] | None = None) -> None:
    """Refuse a design that is too large to hold. `widths` names the terms that may be to blame."""
    if width <= MAX_COEFFICIENTS and rows * width <= MAX_CELLS:
        return
    name, most = max((widths or {}).items(), key=lambda item: item[1], default=(None, 0))
    remedy = (
        f"{name!r} alone has {most:,} columns: merge its levels or leave it out."
        if 2 * most > width
        else "Use fewer covariates, or pt.screen to test many features one at a time."
    )
    raise InputError(
        f"The design would have {width:,} coefficients and {rows:,} rows; the limits are "
        f"{MAX_COEFFICIENTS:,} coefficients and {MAX_CELLS:,} cells. {remedy}"
    )
