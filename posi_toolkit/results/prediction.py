"""New rows to predict for."""

from collections.abc import Container
from typing import Any

import pandas as pd

from ..arrays import Floats
from ..data import Design
from ..data.rows import Rows
from ..data.tables import as_table
from ..data.vectors import as_numbers
from ..errors import InputError
from ..losses import ConditionalLogit, Family


def check_scale(scale: Any, family: Family) -> None:
    """Refuse a name that is no scale of prediction for the family."""
    if scale not in ("response", "link"):
        raise InputError(f"scale must be 'response' or 'link', not {scale!r}.")
    if scale == "response" and isinstance(family, ConditionalLogit):
        raise InputError(
            "Conditioning on the strata leaves no intercepts, and so no probabilities. Pass scale='link' for "
            "log odds within a stratum or, if the strata are large, write them as a factor in the formula."
        )


def new_rows(
    design: Design, data: Any, offset: Any, terms: Container[int] | None = None
) -> tuple[Floats, Floats | float, pd.Index]:
    """The columns for `data` (those of `terms`, if given) less their reference, with offsets and labels."""
    assert design.encoder is not None
    if offset is None and design.sample.offset.any():
        raise InputError(
            "The model has an offset, so new rows need one too. Pass offset=, or offset=0 for rates."
        )
    columns, index = design.encoder(data, terms)
    columns -= design.reference[:, None]
    if offset is None or isinstance(offset, int | float):
        return columns, float(offset or 0.0), index
    table = as_table(data, "data")
    return columns, as_numbers(Rows(table, "data", table).column(offset, "offset").values, "offset"), index
