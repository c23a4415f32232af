"""New rows to predict for."""

from collections.abc import Container
from typing import Any

import pandas as pd

from ..arrays import Floats
from ..checks import check_choice
from ..errors import InputError
from ..losses import ConditionalLogit, Family
from ..models import Design
from ..tables import Rows, as_numbers, as_table


def check_scale(scale: Any, family: Family) -> None:
    """Refuse a name that is no scale of prediction for the family."""
    check_choice("scale", scale, ("response", "link"))
    if scale == "response" and isinstance(family, ConditionalLogit):
        raise InputError(
            "Conditioning on the strata leaves no intercepts, and so no probabilities. Pass scale='link' for "
            "log odds within a stratum or, if the strata are large, write them as a factor in the formula."
        )


def new_rows(
    design: Design, data: Any, offset: Any, terms: Container[int] | None = None
) -> tuple[Floats, Floats | float, pd.Index]:
    """The columns for `data` (those of `terms`, if given) less their reference, with offsets and labels."""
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
