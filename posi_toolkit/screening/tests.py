"""What a screen finds for each feature."""

from typing import NamedTuple

from ..arrays import Floats, Integers
from ..inference import Estimates


class Tests(NamedTuple):
    """One entry a feature.

    Attributes
    ----------
    statistic
        A t statistic; for a factor, the normal deviate of its joint test; NaN if there is no test.
    evidence
        What the draws are compared with, a column for each kind of draw: larger is further from the null.
    tails
        For each kind of draw, the p-value that it would approach with one feature and endless draws.
    step
        As in `Scores`, with the sign of the test's deviate; NaN for a factor.
    """

    statistic: Floats
    evidence: Floats
    tails: Floats
    step: Floats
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
