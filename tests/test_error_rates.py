"""The simulations in benchmarks/error_rates.py, each run until the evidence on its claims is clear.

Each claim gets Wald's sequential test of an error rate of 10% against one of 20%. It passes once the data
are 50 times likelier under 10%. It fails once they are 2,000 times likelier under 20%, or if 1,000 data
sets do not settle it. `test_the_design_tells_20_percent_from_10` computes these figures exactly:

    True rate    Chance of passing    Data sets, on average
    10%          99.96%               108
    20%          1.90%                172

The false discovery rate's outcomes are shares, not 0 or 1. The likelihood ratio is convex in the outcome,
so Wald's bounds hold for them too: 1 in 50 for passing at 20%, and 1 in 2,000 for rejecting at 10%.
"""

from collections import defaultdict

import numpy as np
import pytest

from benchmarks.error_rates import ALPHA, DRAWS, STUDIES, clustered_regions

EXCESSIVE = 0.2
PASS_AT, FAIL_AT = -np.log(50), np.log(2000)
MOST_REPETITIONS = 1000


def evidence(errors, repetitions):
    """The log likelihood ratio of the excessive rate to the promised one."""
    return errors * np.log(EXCESSIVE / ALPHA) + (repetitions - errors) * np.log((1 - EXCESSIVE) / (1 - ALPHA))


def passes(errors, repetitions):
    return evidence(errors, repetitions) <= PASS_AT


def fails(errors, repetitions):
    return (evidence(errors, repetitions) >= FAIL_AT) | (repetitions >= MOST_REPETITIONS)


def settle(study):
    """Each claim's verdict, errors and repetitions, as they stand when its own test stops."""
    errors, verdicts, repetitions = defaultdict(float), {}, 0
    while not errors or len(verdicts) < len(errors):
        outcomes = study(np.random.default_rng(repetitions))
        repetitions += 1
        for claim in outcomes.keys() - verdicts.keys():
            errors[claim] += outcomes[claim]
            passed = passes(errors[claim], repetitions)
            if passed or fails(errors[claim], repetitions):
                verdicts[claim] = (passed, errors[claim], repetitions)
    return verdicts


def chance_and_length(rate):
    """The chance that a claim with this error rate passes, and the mean number of repetitions."""
    undecided, chance, length = np.ones(1), 0.0, 0.0  # the chance of each count of errors, with no verdict
    for repetitions in range(1, MOST_REPETITIONS + 1):
        length += undecided.sum()
        undecided, errors = np.convolve(undecided, [1 - rate, rate]), np.arange(repetitions + 1)
        chance += undecided[passes(errors, repetitions)].sum()
        undecided[passes(errors, repetitions) | fails(errors, repetitions)] = 0
    return chance, length


@pytest.mark.parametrize("study", STUDIES)
def test_errors_are_no_more_frequent_than_promised(study):
    for claim, (passed, errors, repetitions) in settle(study).items():
        assert passed != claim.startswith("INVALID"), f"{claim}: {errors:g} errors in {repetitions} data sets"


@pytest.mark.parametrize(("rate", "chance", "length"), [(0.1, 0.9996, 108), (0.2, 0.0190, 172)])
def test_the_design_tells_20_percent_from_10(rate, chance, length):
    exact_chance, exact_length = chance_and_length(rate)
    assert exact_chance == pytest.approx(chance, abs=5e-5)
    assert exact_length == pytest.approx(length, abs=0.5)


def test_simulated_claims_pass_as_often_as_the_design_says():
    rates = np.repeat([0.1, 0.2], 200)
    verdicts = settle(lambda rng: dict(enumerate(rng.random(len(rates)) < rates)))
    passed = np.array([verdicts[claim][0] for claim in range(len(rates))])
    assert passed[rates == 0.1].mean() >= 0.98 and passed[rates == 0.2].mean() <= 0.06


def test_80_percent_regions_fail_as_90_percent_ones(monkeypatch):
    monkeypatch.setitem(DRAWS, "level", 1 - EXCESSIVE)
    ((passed, _, _),) = settle(clustered_regions).values()
    assert not passed
