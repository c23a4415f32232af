"""A screen's tests: each feature's score, its draws under the null, and the error rates over all of them."""

from .correlation import correlations
from .error_rates import Tester, rejections, run_screen, thresholds
from .intervals import Largest, largest, screen_intervals
from .outcome import SIDES, Outcome, Plan, Tests
from .response_design import design_of_responses, responses_of
from .responses import ResponseScreening
from .screening import Screening, marginals_of
