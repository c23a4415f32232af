"""Conditional logistic regression."""

from .family import Dispersion, Family


class ConditionalLogit(Family):
    """What ``family="binomial"`` becomes with `strata`: the likelihood given each one's number of cases."""

    name = "binomial, conditional on the strata"
    missing_bound = "no bound is implemented for the conditional likelihood of matched sets"
    dispersion = Dispersion.ONE
    unit_dispersion = True
    proportions = True
    counts_events = True
    conditional = True
