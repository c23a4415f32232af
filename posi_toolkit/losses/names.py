"""The families that go by a name."""

from ..errors import InputError
from .binomial import Binomial
from .cox import Cox
from .family import Family
from .gamma import Gamma
from .gaussian import Gaussian
from .poisson import Poisson
from .probit import Probit

_BY_NAME = {family.name: family for family in (Gaussian, Binomial, Poisson, Probit, Gamma, Cox)}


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
