"""Short runs of the simulations in benchmarks/error_rates.py."""

import pytest
from scipy import stats

from benchmarks.error_rates import ALPHA, STUDIES, error_rates

REPETITIONS = 60


@pytest.mark.parametrize("study", STUDIES)
def test_errors_are_no_more_frequent_than_promised(study):
    limit = stats.binom.ppf(0.999, REPETITIONS, ALPHA) / REPETITIONS
    for claim, rate in error_rates(study, REPETITIONS).items():
        assert (rate > limit) == claim.startswith("INVALID"), (claim, rate)
