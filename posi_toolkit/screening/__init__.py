"""A screen's tests: each feature's score, its draws under the null, and the error rates over all of them."""

from .agreement import agree_with_tests
from .correlation import correlations
from .error_rates import rejections, run_screen, thresholds
from .largest import Largest, largest
from .plan import SIDES, Plan, marginals_of
from .screening import Screening
from .tests import Tests
