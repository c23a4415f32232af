"""The arguments that say what the data are, as the caller gave them."""

from typing import Any, NamedTuple

from ..errors import InputError
from ..losses import Binomial, Cox, Family, Gamma, Gaussian, Poisson, Probit

_BY_NAME = {family.name: family for family in (Gaussian, Binomial, Poisson, Probit, Gamma, Cox)}


class Inputs(NamedTuple):
    """See `fit`, `posi` and `screen`."""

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
    absorb: Any = None
    adjust: Any = None
    feature_names: Any = None
    interact: Any = None
    responses: Any = None
    subsets: Any = None
    untrusted: tuple[str, ...] = ()  # the texts among these that came from a file
    dot: tuple[str, ...] | None = None  # the only columns that a formula's `.` may stand for


def as_family(family: str | Family) -> Family:
    """The family that a `family=` argument names."""
    if isinstance(family, Family):
        return family
    if isinstance(family, str) and family in _BY_NAME:
        return _BY_NAME[family]()
    raise InputError(
        f"family must be one of {', '.join(map(repr, _BY_NAME))}, or an object such as "
        f"pt.NegativeBinomial(alpha=1), not {family!r}. Logistic regression is 'binomial'."
    )
