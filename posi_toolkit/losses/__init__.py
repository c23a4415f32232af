"""The families: each one's derivatives and curvature bound, written once."""

from ..kernels.special import exp
from .binomial import Binomial
from .conditional_logit import ConditionalLogit
from .cox import Cox
from .custom import Loss
from .family import Dispersion, Family
from .gamma import Gamma
from .gaussian import Gaussian
from .negative_binomial import NegativeBinomial
from .nonlinear import LinkChange, NonlinearLeastSquares
from .poisson import LogLink, Poisson
from .probit import Probit
from .pseudo_huber import PseudoHuber
from .single_index import Mixture, SingleIndex
