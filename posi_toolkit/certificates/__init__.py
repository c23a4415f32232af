"""Deterministic bounds on a root, from the objective near one point. They hold, or they decline.

The arithmetic runs into infinities and NaN on hopeless problems, by design: every test is written
so that a NaN fails it. Entry points therefore silence NumPy's floating-point warnings.
"""

from .deletion import Deleted, Deleter
from .equations import Equation
from .findings import Findings
from .published import Published, published_limit
from .radii import LIMIT
from .risk import LOSSES, held_out_risk
from .sets import Partition, RowSets, UnitSets, choose_sets
from .single import certify_model
from .uniform import UniformCheck
from .verdict import CHECK_STATUSES, Checks, Verdict
from .worst_case import worst_case
