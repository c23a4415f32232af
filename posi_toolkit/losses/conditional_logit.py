"""Conditional logistic regression."""

from .base import Dispersion, Family


class ConditionalLogit(Family):
    """What ``family="binomial"`` becomes with `strata`: the likelihood given each one's number of cases."""

    name = "binomial, conditional on the strata"
    dispersion = Dispersion.ONE
    unit_dispersion = True
    proportions = True
    counts_events = True
    conditional = True
