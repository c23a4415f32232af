"""Designs and blocks of models in, named arrays out. Only this folder knows the kernels' layouts."""

from .absorb import absorb, absorb_if_quicker
from .constraints import Restriction, restrict, unrestricted
from .cross_products import CrossProducts
from .fits import NO_COLUMN, Added, Fits
from .fitter import QUICK, Fitter
from .fixed_effects import FittedEffects
from .objective import Objective, standardise
from .projection import Projection
from .risk_sets import RiskSetFit, cox_derivatives, risk_sets_near
from .scores import Residualiser, TwoSums, correlated, tilt_to
from .solution import Solution, solve_model
from .status import ALIASES, EXPLANATIONS, FEWEST_CLUSTERS, STATUS_NAMES, Status
from .within import Within
