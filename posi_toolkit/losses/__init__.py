"""The families: each one's derivatives and curvature bound, written once."""

from ..errors import InputError
from ..kernels.special import exp
from .base import Dispersion, Family, SingleIndex
from .binomial import Binomial
from .conditional_logit import ConditionalLogit
from .cox import Cox
from .custom import Loss
from .gamma import Gamma
from .gaussian import Gaussian
from .negative_binomial import NegativeBinomial
from .nonlinear import NonlinearLeastSquares
from .poisson import Poisson
from .probit import Probit
from .pseudo_huber import PseudoHuber

__all__ = [
    "Binomial",
    "ConditionalLogit",
    "Cox",
    "Dispersion",
    "Family",
    "Gamma",
    "Gaussian",
    "Loss",
    "NegativeBinomial",
    "NonlinearLeastSquares",
    "Poisson",
    "Probit",
    "PseudoHuber",
    "SingleIndex",
    "as_family",
    "exp",
]

_BY_NAME = {
    "gaussian": Gaussian,
    "binomial": Binomial,
    "poisson": Poisson,
    "probit": Probit,
    "gamma": Gamma,
    "cox": Cox,
}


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
