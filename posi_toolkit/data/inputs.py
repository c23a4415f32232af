"""The arguments that say what the data are, as the caller gave them."""

from typing import Any, NamedTuple

from ..losses import Family


class Inputs(NamedTuple):
    """See `fit` and `screen`."""

    X: Any
    y: Any = None
    data: Any = None
    family: str | Family = "gaussian"
    intercept: bool = True
    weights: Any = None
    offset: Any = None
    trials: Any = None
    counts: Any = None
    cluster: Any = None
    serial: bool | int = False
    strata: Any = None
    adjust: Any = None
