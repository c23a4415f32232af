"""What a screen is asked for, and what it finds."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Integers
from ..inference import Estimates
from ..tables import FeatureNames

SIDES = {"two-sided": 0, "greater": 1, "less": -1}


class Plan(NamedTuple):
    """A screen's settings. With the data, they decide every draw. `test` is the method that was asked for."""

    seed: int
    n_draws: int
    test: str
    variance: str
    alternative: str
    intervals: bool

    @property
    def side(self) -> int:
        return SIDES[self.alternative]


class Tests(NamedTuple):
    """One entry a feature."""

    statistic: Floats  # a t statistic; for a factor, its joint test's normal deviate; NaN if there is no test
    evidence: Floats  # a column for each kind of draw, to compare with it: larger is further from the null
    tails: Floats  # the p-value that each kind would approach with one feature and endless draws
    step: Floats  # as in `Scores`, with the sign of the test's deviate; NaN for a factor
    n: Integers

    @property
    def p_value(self) -> Floats:
        """The raw p-values."""
        return self.tails[:, 0]

    @property
    def strength(self) -> Floats:
        """What ranks the features. NaN if there is no test."""
        return self.evidence[:, 0]


class Screened(NamedTuple):
    """Some features' `tests`, with the `estimates` and `checksums` of each of their columns."""

    estimates: Estimates
    tests: Tests
    checksums: Integers


class Outcome(NamedTuple):
    """A whole screen."""

    labels: FeatureNames
    estimates: Estimates  # one entry a column
    tests: Tests  # one a feature, as for `p_adjusted`
    p_adjusted: Floats
    permuted: bool
    obstacle: str  # why the default could not permute, if so
    by_score: bool  # whether the intervals are made to agree with a score test

    @property
    def ranking(self) -> Integers:
        """The features, strongest first, and those without a test last."""
        return np.argsort(-self.tests.strength, kind="stable")

    @property
    def leading(self) -> Integers:
        """Each feature's column to show: for a factor, a flagged level or else its strongest."""
        starts, strength = self.labels.starts, np.nan_to_num(np.abs(self.estimates.statistic), nan=np.inf)
        leading = starts[:-1].copy()
        for factor in self.labels.levels:
            leading[factor] += np.argmax(strength[starts[factor] : starts[factor + 1]])
        return leading
