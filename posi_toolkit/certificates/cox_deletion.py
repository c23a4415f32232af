"""What deleting any k rows can do to Cox's gradient and Hessian, in terms that add over the rows.

Let D bound the whitened distance between two rows of a stratum, and P be the share of a risk set's
risk that is deleted. The set's mean moves by P / (1 - P) times the deleted rows' mean deviation,
which is at most (1 - P) D, so it is within P^2 D of its first-order term. That term is at most
min(P, 1/4) D, and is counted wrongly for a deleted event. The set's covariance changes by at most
P D^2, and is itself at most D^2 / 4.

Efron's rule averages a set's mean and covariance over a grid of fractions of the tied events' risk,
and deleting one of those changes the grid. Each average is within the function's total variation,
over the number of points, of its integral. With tau the tied events' share of the risk, those
variations are at most tau D and -log(1 - tau) D^2.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..engine import Objective
from ..kernels.state import RiskSets
from .expansion import Expansion, length_of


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
    fitter = replace(objective.fitter, sample=sample, start=full.point[0])
    workspace = fitter.run(objective.whole).workspace
    sets = workspace.sets
    assert sets is not None
    scores = (full.whitener[0] @ (sets.scores[:, :n] * workspace.columns.scale[:, None])).T
    events, sizes = sets.event_rows, np.diff(sets.ties)
    risk, mass, inverse = sets.risk[:n], sets.mass[: len(events)], sets.inverse_total[: len(events)]
    expected, own = np.abs(full.at.curve[0]), sample.weights * sample.y

    def over_ties(reduction: np.ufunc, values: Floats) -> Floats:
        by_row = np.zeros(n)
        by_row[events] = np.repeat(reduction.reduceat(values, sets.ties[:-1]), sizes)
        return by_row

    deleted = risk + np.sort(risk)[n - k + 1 :].sum()
    inverse_own = over_ties(np.maximum, inverse)
    unexplained = np.fmin(risk * deleted * _over_risk_sets(sets, mass * inverse**2, n), expected)
    unexplained += own * np.fmin(deleted * inverse_own, 0.25)
    regridded = np.zeros(n)
    if sets.efron:
        heaviest = over_ties(np.maximum, own[events] * np.repeat(sizes > 1, sizes))
        left = np.maximum(1 / over_ties(np.minimum, np.where(mass > 0, inverse, np.inf)) - deleted, 0)
        tau = np.fmin(over_ties(np.add, risk[events]) / left, 1.0)
        unexplained += heaviest * tau
        regridded = np.fmin(-2 * heaviest * np.log1p(-tau), over_ties(np.add, mass) / 4) * (heaviest > 0)
    diameter = full.reach.max()
    change = expected * ((full.reach[0] + diameter) / 2) ** 2 + (own / 4 + regridded) * diameter**2
    # The scores are those of the solver's last point, which is the fit to within its tolerance.
    drift = np.abs(workspace.solver.coef / workspace.columns.scale - full.point[0]) @ np.abs(
        objective.columns
    )
    stale = (4 * np.expm1(4 * drift.max()) + full.slack[0]) * (expected + own) * diameter
    trusted = np.isfinite(length_of(scores)).all() and sets.scores.any()
    return RowEffects(scores, np.where(trusted, unexplained * diameter + stale, np.inf), change * (1 + 1e-6))


def _over_risk_sets(sets: RiskSets, values: Floats, n: int) -> Floats:
    """For each row, an upper bound on the sum of `values` over the events at which it is at risk."""
    stratum = np.repeat(np.arange(len(sets.strata) - 1), np.diff(sets.strata))
    first = np.searchsorted(sets.through, np.arange(n) + stratum, "right")
    last = np.searchsorted(sets.event_rows, sets.strata[1:])[stratum]
    if len(sets.entries):
        last = np.minimum(last, np.searchsorted(sets.gone, np.argsort(sets.entries) + stratum, "right"))
    running = np.r_[0, np.cumsum(values)]
    return np.maximum(running[last] - running[first], 0) + len(values) * np.spacing(running[last])
