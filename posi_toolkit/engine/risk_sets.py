"""Cox's objective away from a fit, and the risk sets behind it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Integers, read_only
from ..kernels.stack import evaluate_cox
from ..kernels.state import RiskSets
from ..models import Sample
from .objective import Objective


class RiskSetFit(NamedTuple):
    """Cox's risk sets at `point`. Events are in the rows' order, and each group of `ties` lies together."""

    point: Floats
    efron: bool
    event_rows: Integers
    ties: Integers
    first_event: Integers  # a row is at risk from this event,
    last_event: Integers  # up to but not including this one
    fraction: Floats  # by event: Efron's share of its tied events that is removed,
    mass: Floats  # its weight,
    inverse_total: Floats  # and 1 / the total risk
    risk: Floats
    centre: Floats
    rows: Floats  # shaped (rows, coefficients): the covariates, less `centre`
    means: Floats  # by event: their means over its risk set
    scores: Floats  # by row: the score residuals


def risk_sets_near(objective: Objective, point: Floats, refit: bool) -> RiskSetFit:
    """The risk sets at a point, or at the minimum that Newton's method reaches from it."""
    fitter = replace(objective.fitter.without_clusters(), start=point)
    at = (fitter if refit else replace(fitter, max_iterations=0)).run(fitter.whole)[0].workspace
    sets, scale, n = at.sets, at.columns.scale, len(objective.sample)
    assert isinstance(sets, RiskSets)
    count = len(sets.event_rows)
    fraction, mass, inverse = (own[:count] for own in (sets.fraction, sets.mass, sets.inverse_total))
    standard = at.rows.x[:, :n], sets.means[:, :count], sets.scores[:, :n]
    rows, means, scores = (own.T * scale for own in standard)
    index = sets.efron, sets.event_rows, sets.ties, sets.first_event, sets.last_event
    by_row = sets.risk[:n], at.columns.centre, rows, means, scores
    return RiskSetFit(at.solver.coef / scale, *index, fraction, mass, inverse, *by_row)


def cox_derivatives(
    sample: Sample, columns: Floats, y: Floats, weights: Floats, offset: Floats, coef: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The objective, gradient, Hessian and rows' expected events of many problems with the sample's times.

    The first axis of each argument runs over the problems, or has length 1 and serves them all.
    """
    (count, k), n = coef.shape, len(sample)
    fitter = replace(Objective(sample, columns[0]).fitter.without_clusters(), max_iterations=0)
    at, observations = fitter.run(fitter.whole)[0].workspace, np.empty((count, 3, n))
    observations[:, 0], observations[:, 1], observations[:, 2] = y, weights, offset
    gradient, hessian, expected, values = (np.empty((count, *shape)) for shape in ([k], [k, k], [n], []))
    problem, given = fitter.problem()._replace(has_offset=True), map(read_only, (columns, observations, coef))
    evaluate_cox(problem, at.rows, at.sets, at.solver, *given, gradient, hessian, expected, values)
    return values, gradient, hessian, expected
