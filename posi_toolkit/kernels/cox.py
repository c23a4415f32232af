"""Cox's partial likelihood: O(n k^2) an evaluation, on rows that were sorted once.

With risks v exp(eta), the objective is a sum over events of mass * log(total risk), less a linear
term. Its gradient is X' slope and its Hessian X' diag(curve) X less the events' mean covariates.
"""

import math

import numpy as np

from ..arrays import Floats
from .compile import in_order, inlined, routine
from .special import exp
from .state import RiskSets, Rows, Solver
from .vectors import copy, count_beyond, fill, weighted_gram

_LARGE = 300.0  # a predictor whose exponential can still be squared
_OUT_OF_RANGE = 1e280  # leaves room to sum over the rows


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


@in_order
def _accumulate(values: Floats, out: Floats, backwards: bool) -> None:
    """Running sums. Four terms are added ahead of the total, which would otherwise hold each one up."""
    count, total = len(values), 0.0
    step, first = (np.uint64(-1), np.uint64(count - 1)) if backwards else (np.uint64(1), np.uint64(0))
    for _ in range(count // 4):
        second, third, fourth = first + step, first + step + step, first + step + step + step
        two = values[first] + values[second]
        three, four = two + values[third], two + (values[third] + values[fourth])
        out[first], out[second], out[third] = total + values[first], total + two, total + three
        total = out[fourth] = total + four
        first = fourth + step
    for _ in range(count % 4):
        total = out[first] = total + values[first]
        first += step


@inlined
def _accumulate_strata(sets: RiskSets, rows: Floats, backwards: bool) -> None:
    """Running sums within strata, from `rows` into the slots or, backwards, from the slots into `rows`."""
    for stratum in range(len(sets.strata) - 1):
        first, last = sets.strata[stratum], sets.strata[stratum + 1]
        slots = sets.running[first + stratum + 1 : last + stratum + 1]
        if backwards:
            _accumulate(slots, rows[first:last], True)
        else:
            sets.running[first + stratum] = 0.0
            _accumulate(rows[first:last], slots, False)


@routine
def _walk_tree(sets: RiskSets, rows: Floats, events: Floats, backwards: bool) -> None:
    """The same sums under late entry, where a difference of running sums would cancel.

    A row is at risk over a range of events, which a few nodes of a binary tree cover exactly.
    """
    tree, count = sets.running, len(sets.event_rows)
    fill(tree, 0.0)
    if backwards:
        copy(tree[count:], events, count)
        for node in range(count - 1, 0, -1):
            tree[node] = tree[2 * node] + tree[2 * node + 1]
    for i in range(len(sets.first_event)):
        low, high, total = sets.first_event[i] + count, sets.last_event[i] + count, 0.0
        while low < high:
            if backwards:
                total += (tree[low] if low & 1 else 0.0) + (tree[high - 1] if high & 1 else 0.0)
            else:
                tree[low] += rows[i] if low & 1 else 0.0
                tree[high - 1] += rows[i] if high & 1 else 0.0
            low, high = (low + 1) >> 1, high >> 1
        if backwards:
            rows[i] = total
    if not backwards:
        for node in range(2, 2 * count):
            tree[node] += tree[node >> 1]
        copy(events, tree[count:], count)


@routine
def _sum_over_sets(sets: RiskSets, values: Floats, out: Floats) -> None:
    """For each event, the sum of `values` over its risk set."""
    if sets.late_entry:
        _walk_tree(sets, values, out, False)
    else:
        _accumulate_strata(sets, values, False)
        for event in range(len(sets.through)):
            out[event] = sets.running[sets.through[event]]
    for group in range(len(sets.ties) - 1 if sets.efron else 0):
        tied = 0.0
        for event in range(sets.ties[group], sets.ties[group + 1]):
            tied += values[sets.event_rows[event]]
        for event in range(sets.ties[group], sets.ties[group + 1]):
            out[event] -= sets.fraction[event] * tied


@routine
def _sum_over_events(sets: RiskSets, values: Floats, out: Floats) -> None:
    """For each row, the sum of `values` over the events at which it is at risk: the transpose."""
    if sets.late_entry:
        _walk_tree(sets, out, values, True)
    else:
        fill(sets.running, 0.0)
        for event in range(len(sets.through)):
            sets.running[sets.through[event]] += values[event]
        _accumulate_strata(sets, out, True)
    for group in range(len(sets.ties) - 1 if sets.efron else 0):
        removed = 0.0
        for event in range(sets.ties[group], sets.ties[group + 1]):
            removed += sets.fraction[event] * values[event]
        for event in range(sets.ties[group], sets.ties[group + 1]):
            out[sets.event_rows[event]] -= removed


@routine
def _shift_into_range(rows: Rows, sets: RiskSets) -> None:
    """Put each stratum's largest predictor near the top of the range. The likelihood ignores the shift."""
    for stratum in range(len(sets.strata) - 1):
        top = -math.inf
        for i in range(sets.strata[stratum], sets.strata[stratum + 1]):
            top = max(top, rows.eta[i]) if rows.weight[i] > 0 else top
        for i in range(sets.strata[stratum], sets.strata[stratum + 1] if top > -math.inf else 0):
            rows.eta[i] -= top - _LARGE


@inlined
def _total_risks(rows: Rows, sets: RiskSets) -> bool:
    """Fill the risks and their totals' reciprocals. False if they leave floating-point range."""
    if count_beyond(rows.eta, _LARGE):
        _shift_into_range(rows, sets)
    for i in range(len(rows.eta)):
        sets.risk[i] = rows.weight[i] * exp(rows.eta[i]) if rows.weight[i] > 0 else 0.0
    _sum_over_sets(sets, sets.risk, sets.inverse_total)
    for event in range(len(sets.mass)):
        sets.inverse_total[event] = 1 / sets.inverse_total[event] if sets.mass[event] > 0 else 0.0
    return count_beyond(sets.risk, _OUT_OF_RANGE) + count_beyond(sets.inverse_total, _OUT_OF_RANGE) == 0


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


@inlined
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


@inlined
def keep_risks(sets: RiskSets, restore: bool) -> None:
    """Copy what the Hessian needs to the remembered start, or back from it."""
    for now, kept in ((sets.risk, sets.start_risk), (sets.inverse_total, sets.start_inverse_total)):
        copy(now if restore else kept, kept if restore else now, len(now))


@inlined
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
        for group in range(len(sets.ties) - 1 if sets.efron else 0):  # tied events share their steps' mean
            mass, moment = 0.0, 0.0
            for event in range(sets.ties[group], sets.ties[group + 1]):
                mass += sets.mass[event]
                moment += sets.mass[event] * means[event]
            fill(means[sets.ties[group] : sets.ties[group + 1]], moment / mass if mass > 0 else 0.0)
        for event in range(len(sets.event_rows)):
            row = sets.event_rows[event]
            scores[row] -= rows.weight[row] * rows.y[row] * (column[row] - means[event])
