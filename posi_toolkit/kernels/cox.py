"""Cox's partial likelihood: O(n k^2) an evaluation, on rows that were sorted once.

With risks v exp(eta), the objective is a sum over events of mass * log(total risk), less a linear
term. Its gradient is X' slope and its Hessian X' diag(curve) X less the events' mean covariates.
"""

import math

from ..arrays import Floats
from .compile import routine
from .special import exp
from .state import RiskSets, Rows, Solver
from .vectors import count_beyond, fill, weighted_gram

_LARGE = 300.0


@routine
def weigh_events(rows: Rows, sets: RiskSets) -> None:
    """Set each event's mass and Efron fraction, which change with the rows that have weight."""
    for group in range(len(sets.ties) - 1):
        present, total = 0, 0.0
        for event in range(sets.ties[group], sets.ties[group + 1]):
            row = sets.event_rows[event]
            sets.fraction[event] = present * sets.efron
            present += rows.weight[row] > 0
            total += rows.weight[row] * rows.y[row]
        for event in range(sets.ties[group], sets.ties[group + 1]):
            sets.fraction[event] /= max(present, 1)
            sets.mass[event] = total / present if rows.weight[sets.event_rows[event]] > 0 else 0.0


@routine
def _sum_over_sets(sets: RiskSets, values: Floats, out: Floats) -> None:
    """For each event, the sum of `values` over its risk set."""
    running, strata = sets.running, sets.strata
    for stratum in range(len(strata) - 1):
        part, sums = values[strata[stratum] : strata[stratum + 1]], running[strata[stratum] + stratum :]
        total = sums[0] = 0.0
        for i in range(len(part)):
            total += part[i]
            sums[i + 1] = total
    for event in range(len(sets.through)):
        share = sets.fraction[event]
        out[event] = (1 - share) * running[sets.through[event]] + share * running[sets.before[event]]
    if len(sets.entries):
        for stratum in range(len(strata) - 1):
            total = 0.0
            for i in range(strata[stratum], strata[stratum + 1]):
                total += values[sets.entries[i]]
                running[i + stratum + 1] = total
        for event in range(len(sets.gone)):
            out[event] -= running[sets.gone[event]]


@routine
def _sum_over_events(sets: RiskSets, values: Floats, out: Floats) -> None:
    """For each row, the sum of `values` over the events at which it is at risk: the transpose."""
    running, strata = sets.running, sets.strata
    fill(running, 0.0)
    for event in range(len(sets.through)):
        share = sets.fraction[event]
        running[sets.through[event]] += (1 - share) * values[event]
        if share > 0:
            running[sets.before[event]] += share * values[event]
    for stratum in range(len(strata) - 1):
        part, sums = out[strata[stratum] : strata[stratum + 1]], running[strata[stratum] + stratum + 1 :]
        total = 0.0
        for back in range(len(part)):
            i = len(part) - 1 - back
            total += sums[i]
            part[i] = total
    if len(sets.entries):
        fill(running, 0.0)
        for event in range(len(sets.gone)):
            running[sets.gone[event]] += values[event]
        for stratum in range(len(strata) - 1):
            total = 0.0
            for i in range(strata[stratum + 1] - 1, strata[stratum] - 1, -1):
                total += running[i + stratum + 1]
                out[sets.entries[i]] -= total


@routine
def _total_risks(rows: Rows, sets: RiskSets) -> bool:
    """Fill the risks and their totals' reciprocals. False if they leave floating-point range."""
    if count_beyond(rows.eta, _LARGE):  # the likelihood ignores a common shift
        top = -math.inf
        for i in range(len(rows.eta)):
            top = max(top, rows.eta[i]) if rows.weight[i] > 0 else top
        for i in range(len(rows.eta)):
            rows.eta[i] -= top - _LARGE
    for i in range(len(rows.eta)):
        sets.risk[i] = rows.weight[i] * exp(rows.eta[i]) if rows.weight[i] > 0 else 0.0
    _sum_over_sets(sets, sets.risk, sets.inverse_total)
    for event in range(len(sets.mass)):
        sets.inverse_total[event] = 1 / sets.inverse_total[event] if sets.mass[event] > 0 else 0.0
    return count_beyond(sets.risk, 1e280) + count_beyond(sets.inverse_total, 1e280) == 0


@routine
def cox_value(rows: Rows, sets: RiskSets) -> None:
    total, size = 0.0, 0.0
    if not _total_risks(rows, sets):
        total = math.inf
    for event in range(len(sets.event_rows)):
        if sets.mass[event] > 0:
            row = sets.event_rows[event]
            own = rows.weight[row] * rows.y[row] * rows.eta[row]
            total -= sets.mass[event] * math.log(sets.inverse_total[event]) + own
            size += abs(own) + sets.mass[event]
    rows.totals[0], rows.totals[1] = total, size


@routine
def cox_derivatives(rows: Rows, sets: RiskSets) -> None:
    """Fill each row's expected events (curve) and its martingale residual, negated (slope)."""
    in_range = _total_risks(rows, sets)
    for event in range(len(sets.mass)):
        sets.hazard[event] = sets.mass[event] * sets.inverse_total[event]
    _sum_over_events(sets, sets.hazard, rows.curve)
    for i in range(len(rows.eta)):
        rows.curve[i] *= sets.risk[i]
        rows.slope[i] = rows.curve[i] - rows.weight[i] * rows.y[i]
    rows.totals[0], rows.totals[1] = (1.0 if in_range else math.nan), 1.0


@routine
def centre_hessian(rows: Rows, sets: RiskSets, solver: Solver, k: int) -> None:
    """Turn second moments over the risk sets into covariances."""
    for j in range(k):
        column, means = rows.x[j], sets.means[j]
        for i in range(len(column)):
            rows.scratch[i] = sets.risk[i] * column[i]
        _sum_over_sets(sets, rows.scratch, means)
        for event in range(len(means)):
            means[event] *= sets.inverse_total[event]
    weighted_gram(sets.means, sets.mass, 0, k, sets.between)
    for j in range(k):
        for m in range(j + 1):
            solver.hessian[j, m] -= sets.between[j, m]


@routine
def cox_scores(rows: Rows, sets: RiskSets, k: int) -> None:
    """Fill each row's score residual, under the same tie rule, and its centred covariates."""
    for j in range(k):
        column, means, centred, scores = rows.x[j], sets.means[j], sets.centred[j], sets.scores[j]
        for event in range(len(means)):
            sets.hazard[event] = sets.mass[event] * sets.inverse_total[event] * means[event]
        _sum_over_events(sets, sets.hazard, scores)
        for i in range(len(column)):
            scores[i] = rows.curve[i] * column[i] - sets.risk[i] * scores[i]
            centred[i] = scores[i] / rows.curve[i] if rows.curve[i] > 0 else 0.0
        for group in range(len(sets.ties) - 1):
            mass, moment = 0.0, 0.0
            for event in range(sets.ties[group], sets.ties[group + 1]):
                mass += sets.mass[event]
                moment += sets.mass[event] * means[event]
            for event in range(sets.ties[group], sets.ties[group + 1] if mass > 0 else 0):
                row = sets.event_rows[event]
                scores[row] -= rows.weight[row] * rows.y[row] * (column[row] - moment / mass)
