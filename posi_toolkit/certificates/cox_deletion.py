"""What deleting any k rows can do to Cox's gradient and Hessian, in terms that add over the rows.

Let D bound the whitened distance between two rows of a stratum. In one risk set, with covariance V,
let the deleted rows have shares p of the risk, P in all, and deviations d from the mean.

- The mean moves by -sum(p d) / (1 - P), and that sum is at most P (1 - P) D. So the move is within
  P^2 D of its first-order term, which itself is counted wrongly for a deleted event.
- V falls by at most sum(p |d|^2) + P^2 D^2, and rises by at most P trace(V) + P^2 D^2.

Efron's rule averages the mean and V over a grid of fractions of the tied events' risk, and deleting
one of those events changes the grid. Each average is within the function's total variation, over the
number of points, of its integral. With tau the tied events' share of the risk, those variations are
at most tau D and -log(1 - tau) D^2.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, length_of
from ..engine import Objective, RiskSetFit, risk_sets_near
from .expansion import Expansion

_EPSILON = np.finfo(float).eps


class RowEffects(NamedTuple):
    """For each row, in whitened coordinates. A set's effects are at most the sums of its rows'."""

    scores: Floats  # the first-order loss of gradient
    unexplained: Floats  # a bound on the rest of the gradient's change
    change: Floats  # a bound on the norm of the Hessian's


class _Exposure(NamedTuple):
    """For each row, its risk times a sum over the events at which it is at risk, each with its hazard."""

    events: Floats  # of 1
    shares: Floats  # of 1 / the total risk
    traces: Floats  # of trace(V)
    mean_squares: Floats  # of the risk set's squared mean
    means: Floats  # of its mean


def cox_effects(objective: Objective, full: Expansion, k: int) -> RowEffects:
    """The effects of the sample's rows at the fit, as members of any set of up to k."""
    sets, sample = risk_sets_near(objective, full.point[0], refit=True), objective.sample
    rows, means, scores = (own @ full.whitener[0].T for own in (sets.rows, sets.means, sets.scores))
    risk, inverse_total, row_squares = sets.risk, sets.inverse_total, length_of(rows) ** 2
    expected, observed, diameter = np.abs(full.at.curve[0]), sample.weights * sample.y, full.reach.max()

    mean_squares = length_of(means) ** 2
    traces = np.clip(_over_rows(sets, risk * row_squares) * inverse_total - mean_squares, 0, diameter**2 / 4)
    hazard = sets.mass * inverse_total
    terms = hazard, hazard * inverse_total, hazard * traces, hazard * mean_squares, hazard[:, None] * means
    exposure = _Exposure(*((risk * _over_events(sets, term).T).T for term in terms))
    rounding = len(hazard) * _EPSILON * risk  # of a running sum, for each unit of its terms
    events_error, shares_error = rounding * hazard.sum(), rounding * (hazard * inverse_total).sum()

    # The sums over a row's risk sets of p |d|^2, and of p P, where P is at most `deleted_risk` / the total.
    deviations = row_squares * exposure.events + exposure.mean_squares - 2 * np.vecdot(rows, exposure.means)
    deleted_risk = risk + np.sort(risk)[len(risk) - k + 1 :].sum()
    squared_shares = np.fmin(deleted_risk * (exposure.shares + shares_error), expected)

    # In units of D: the means' second-order moves, and the first-order one at a deleted event.
    miscounted = observed * np.fmin(deleted_risk * _over_ties(sets, np.maximum, inverse_total), 1 / 4)
    unexplained = squared_shares + miscounted
    # A deleted event takes its own V with it too.
    fall, rise = deviations + observed * _over_ties(sets, np.maximum, traces), exposure.traces
    change = np.maximum(fall, rise) + squared_shares * diameter**2 + 4 * events_error * row_squares.max()
    if sets.efron:
        in_mean, in_covariance = _regridding(sets, observed, deleted_risk)
        unexplained, change = unexplained + in_mean, change + in_covariance * diameter**2

    # All this is from the solver's last point, which is the fit to within its tolerance.
    drift = np.abs(sets.point - full.point[0]) @ np.abs(objective.columns)
    stale = (4 * np.expm1(4 * drift.max()) + full.slack[0]) * (expected + observed) * diameter
    if not (np.isfinite(scores).all() and scores.any()):
        stale += np.inf
    return RowEffects(scores, unexplained * diameter + stale, change + stale * diameter)


def _regridding(sets: RiskSetFit, observed: Floats, deleted_risk: Floats) -> tuple[Floats, Floats]:
    """What deleting a tied event does to Efron's averages: of the mean over D, and of V over D^2."""
    sizes = np.diff(sets.ties)
    tied = np.where(np.repeat(sizes > 1, sizes), observed[sets.event_rows], 0)
    heaviest = _over_ties(sets, np.maximum, tied)
    total = 1 / _over_ties(sets, np.minimum, np.where(sets.mass > 0, sets.inverse_total, np.inf))
    tied_risk = _over_ties(sets, np.add, sets.risk[sets.event_rows])
    tau = np.fmin(tied_risk / np.maximum(total - deleted_risk, 0), 1.0)
    in_covariance = np.fmin(-2 * heaviest * np.log1p(-tau), _over_ties(sets, np.add, sets.mass) / 4)
    return heaviest * tau, np.where(heaviest > 0, in_covariance, 0.0)


def _over_ties(sets: RiskSetFit, reduction: np.ufunc, values: Floats) -> Floats:
    """For each row with an event, the `reduction` of `values` over the events tied with it; otherwise 0."""
    by_row = np.zeros(len(sets.risk))
    by_row[sets.event_rows] = np.repeat(reduction.reduceat(values, sets.ties[:-1]), np.diff(sets.ties))
    return by_row


def _over_events(sets: RiskSetFit, values: Floats) -> Floats:
    """For each row, the sums of `values` over the events at which it is at risk, even in part."""
    running = np.cumsum(np.r_[0 * values[:1], values], axis=0)
    return running[sets.last_event] - running[sets.first_event]


def _over_rows(sets: RiskSetFit, values: Floats) -> Floats:
    """For each event, an upper bound on the sum of non-negative `values` over its risk set."""
    count = len(sets.event_rows)
    entering, leaving = (np.bincount(own, values, count + 1) for own in (sets.first_event, sets.last_event))
    changes = entering - leaving
    tied = np.repeat(np.add.reduceat(values[sets.event_rows], sets.ties[:-1]), np.diff(sets.ties))
    return np.cumsum(changes)[:-1] - sets.fraction * tied + 4 * len(values) * _EPSILON * values.sum()
