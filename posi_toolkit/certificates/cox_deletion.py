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

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..engine import Objective
from ..kernels.state import RiskSets
from .expansion import Expansion, length_of

_EPSILON = np.finfo(float).eps


class RowEffects(NamedTuple):
    """For each row, in whitened coordinates. A set's effects are at most the sums of its rows'.

    Attributes
    ----------
    scores
        The first-order loss of gradient.
    unexplained, change
        Bounds on the rest of the gradient's change, and on the norm of the Hessian's.
    """

    scores: Floats
    unexplained: Floats
    change: Floats


def cox_effects(objective: Objective, full: Expansion, k: int) -> RowEffects:
    """The effects of the sample's rows at the fit, as members of any set of up to k."""
    sample, n = replace(objective.sample, clusters=None), len(objective.sample)
    workspace = replace(objective.fitter, sample=sample, start=full.point[0]).run(objective.whole).workspace
    sets, scale = workspace.sets, workspace.columns.scale
    assert isinstance(sets, RiskSets)
    events, sizes, whitener = sets.event_rows, np.diff(sets.ties), full.whitener[0] * scale
    scores, rows = ((whitener @ own[:, :n]).T for own in (sets.scores, workspace.rows.x))
    risk, mass, inverse = sets.risk[:n], sets.mass[: len(events)], sets.inverse_total[: len(events)]
    expected, own, diameter = np.abs(full.at.curve[0]), sample.weights * sample.y, full.reach.max()

    def over_ties(reduction: np.ufunc, values: Floats) -> Floats:
        by_row = np.zeros(n)
        by_row[events] = np.repeat(reduction.reduceat(values, sets.ties[:-1]), sizes)
        return by_row

    means, squares = (whitener @ sets.means[:, : len(events)]).T, length_of(rows) ** 2
    traces = np.clip(_over_rows(sets, risk * squares) * inverse - length_of(means) ** 2, 0, diameter**2 / 4)
    terms = (mass * inverse)[:, None] * np.c_[
        np.ones(len(events)), inverse, traces, length_of(means) ** 2, means
    ]
    sums = risk[:, None] * _over_events(sets, terms)
    rounding = len(events) * _EPSILON * risk[:, None] * np.abs(terms).sum(axis=0)
    spread = squares * sums[:, 0] + sums[:, 3] - 2 * np.einsum("ij,ij->i", rows, sums[:, 4:])

    deleted = risk + np.sort(risk)[n - k + 1 :].sum()
    squared_shares = np.fmin(deleted * (sums[:, 1] + rounding[:, 1]), expected)
    unexplained = squared_shares + own * np.fmin(deleted * over_ties(np.maximum, inverse), 0.25)
    change = np.maximum(spread + own * over_ties(np.maximum, traces), sums[:, 2])
    change += squared_shares * diameter**2 + 4 * rounding[:, 0] * squares.max()
    if sets.efron:
        heaviest = over_ties(np.maximum, own[events] * np.repeat(sizes > 1, sizes))
        left = np.maximum(1 / over_ties(np.minimum, np.where(mass > 0, inverse, np.inf)) - deleted, 0)
        tau = np.fmin(over_ties(np.add, risk[events]) / left, 1.0)
        unexplained += heaviest * tau
        regridded = np.fmin(-2 * heaviest * np.log1p(-tau), over_ties(np.add, mass) / 4) * (heaviest > 0)
        change += regridded * diameter**2
    # All this is from the solver's last point, which is the fit to within its tolerance.
    drift = np.abs(workspace.solver.coef / scale - full.point[0]) @ np.abs(objective.columns)
    stale = (4 * np.expm1(4 * drift.max()) + full.slack[0]) * (expected + own) * diameter
    if not (np.isfinite(scores).all() and scores.any()):
        stale += np.inf
    return RowEffects(scores, unexplained * diameter + stale, change + stale * diameter)


def _over_events(sets: RiskSets, values: Floats) -> Floats:
    """For each row, the sums of `values` over the events at which it is at risk, even in part."""
    running = np.cumsum(np.r_[0 * values[:1], values], axis=0)
    return running[sets.last_event] - running[sets.first_event]


def _over_rows(sets: RiskSets, values: Floats) -> Floats:
    """For each event, an upper bound on the sum of non-negative `values` over its risk set."""
    count = len(sets.event_rows)
    changes = np.bincount(sets.first_event, values, count + 1) - np.bincount(
        sets.last_event, values, count + 1
    )
    tied = np.repeat(np.add.reduceat(values[sets.event_rows], sets.ties[:-1]), np.diff(sets.ties))
    return np.cumsum(changes)[:-1] - sets.fraction[:count] * tied + 4 * len(values) * _EPSILON * values.sum()
