"""The one loop over models: a collection makes batches, a measure computes, and reducers keep a little."""

from .bootstrap import Bootstrap, bootstraps, wald_maxima
from .collection import Batch, Collection, fitting_work
from .fixed_design import PosiConstant, fixed_design_constant
from .marginals import FeaturesChanged, Marginals
from .reducers import Keep, Max, StepDown, Strongest, Total
from .responses import Responses
from .separate import Separate, SeparateDraws
from .submodels import Submodels, submodels_of, variant_columns
from .sweep import Measure, Measured, Null, Reducer, sweep
from .tabulate import Lines, Redraw, Tabulate
