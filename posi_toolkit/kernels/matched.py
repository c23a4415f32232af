"""The exact conditional likelihood of matched sets, at a cost linear in the rows for sets of any size.

Given a set's number of cases, its outcomes are independent 0/1 variables conditioned on their sum, under
any common shift of their log odds. The chance of that sum, and every conditional moment, is a Fourier
sum of their characteristic function. With the shift that makes the observed sum the expected one, a few
dozen frequencies give it to rounding.

Everything is written in each row's chance of the outcome that it did not have. So slopes and curvatures
keep their relative accuracy as they vanish, which is how Newton's method recognises separation.
"""

import cmath
import math

from .compile import inlined, routine
from .special import sigmoids, softplus
from .state import MatchedSets, Rows, Solver
from .vectors import copy, fill, weighted_gram

_NEGLIGIBLE = 40.0  # a term below exp(-40) is lost to rounding
_MAX_SHIFTS = 100
_BALANCED = 0.1  # any shift gives the same answer; this is near enough for the sums not to cancel

# The rows of `MatchedSets.chances`. The last three hold one value a set, at its first row.
_OWN, _OTHER, _LIKELIHOOD, _PERIOD, _FREQUENCIES = range(5)


@routine
def _shift_chances(rows: Rows, sets: MatchedSets, first: int, last: int, shift: float) -> None:
    """Fill a set's chances. `sums` gets its controls' and cases' expected switches, then their variances."""
    own, other, sums = sets.chances[_OWN], sets.chances[_OTHER], sets.sums
    fill(sums, 0.0)
    for i in range(first, last):
        if rows.weight[i] > 0:
            own[i], other[i] = sigmoids((2 * rows.y[i] - 1) * (rows.eta[i] + shift))
            sums[int(rows.y[i])] += sets.repeats[i] * other[i]
            sums[2 + int(rows.y[i])] += sets.repeats[i] * own[i] * other[i]


@routine
def _balance(rows: Rows, sets: MatchedSets, first: int, last: int) -> float:
    """Fill a set's chances under the shift that expects its observed number of cases. Returns the shift."""
    size, cases, centre, low, high = 0.0, 0.0, 0.0, math.inf, -math.inf
    for i in range(first, last):
        sets.chances[_OWN, i], sets.chances[_OTHER, i] = 1.0, 0.0
        if rows.weight[i] > 0:
            size += sets.repeats[i]
            cases += sets.repeats[i] * rows.y[i]
            centre += sets.repeats[i] * rows.eta[i]
            low, high = min(low, -rows.eta[i]), max(high, -rows.eta[i])
    sets.chances[_FREQUENCIES, first] = 0.0
    if cases == 0 or cases == size:
        return 0.0

    # Newton's method, kept within a bracket, on the log of the expected gains over the expected losses.
    shift = math.log(cases / (size - cases)) - centre / size
    low, high = low - math.log(size), high + math.log(size)
    sums = sets.sums
    _shift_chances(rows, sets, first, last, shift)
    for _ in range(_MAX_SHIFTS):
        excess = math.log(sums[0] / sums[1])
        if not abs(excess) * (1 + sums[1]) > _BALANCED:
            break
        if excess > 0:
            high = shift
        else:
            low = shift
        shift -= excess / (sums[2] / sums[0] + sums[3] / sums[1])
        if not low < shift < high:
            shift = (low + high) / 2
        _shift_chances(rows, sets, first, last, shift)

    # Sums that differ by the period are confounded: make them impossible, or else negligible by Bernstein's
    # inequality. An odd period avoids the one frequency at which a row's factor can vanish.
    variance = sums[2] + sums[3]
    period = 2 * (min(max(cases, size - cases) + 1, 9 * math.sqrt(variance) + 30) // 2) + 1
    highest = period // 2
    if 2 * variance > _NEGLIGIBLE:  # a term is at most exp(-variance (1 - cos(angle)))
        highest = min(highest, math.acos(1 - _NEGLIGIBLE / variance) * period // (2 * math.pi))
    sets.chances[_PERIOD, first], sets.chances[_FREQUENCIES, first] = period, highest + 1
    return shift


@routine
def _transform(rows: Rows, sets: MatchedSets, first: int, last: int, frequency: int) -> complex:
    """One frequency's term in the chance of the observed sum. Fills each row's tilted chance of switching."""
    period = sets.chances[_PERIOD, first]
    turn = cmath.rect(1.0, 2 * math.pi * frequency / period) if frequency else 1 + 0j
    term = complex((2 if frequency else 1) / period)  # a frequency stands for its negative too
    for i in range(first, last):
        switched = sets.chances[_OTHER, i] * (turn.conjugate() if rows.y[i] else turn)
        factor = sets.chances[_OWN, i] + switched
        sets.switching[i] = switched * factor.conjugate() * (1 / (factor.real**2 + factor.imag**2))
        if sets.repeats[i] == 1:
            term *= factor
        else:
            term *= cmath.rect(abs(factor) ** sets.repeats[i], cmath.phase(factor) * sets.repeats[i])
    return term


@inlined
def _frequencies(sets: MatchedSets, first: int) -> int:
    """How many a set needs: none if its outcomes are all alike, or its predictors are not finite."""
    count = sets.chances[_FREQUENCIES, first]
    return int(count) if count >= 1 else 0


@inlined
def _set_weight(rows: Rows, sets: MatchedSets, first: int, last: int) -> float:
    weight = 0.0
    for i in range(first, last):
        weight = max(weight, rows.weight[i] / sets.repeats[i])
    return weight


@routine
def matched_value(rows: Rows, sets: MatchedSets) -> None:
    total, size = 0.0, 0.0
    for stratum in range(len(sets.strata) - 1):
        first, last = sets.strata[stratum], sets.strata[stratum + 1]
        shift = _balance(rows, sets, first, last)
        if sets.chances[_FREQUENCIES, first] == 0:
            continue
        likelihood, surprise, weight = 0.0, 0.0, _set_weight(rows, sets, first, last)
        for frequency in range(_frequencies(sets, first)):
            likelihood += _transform(rows, sets, first, last, frequency).real
        for i in range(first, last):
            if rows.weight[i] > 0:
                surprise += sets.repeats[i] * softplus((1 - 2 * rows.y[i]) * (rows.eta[i] + shift))
        total += weight * (surprise + math.log(likelihood))
        size += weight * (surprise + 1)
    rows.totals[0], rows.totals[1] = (total if math.isfinite(total) else math.inf), size


@routine
def matched_derivatives(rows: Rows, sets: MatchedSets) -> None:
    """Fill each row's conditional chance less its outcome (slope), and its conditional variance (curve)."""
    fill(rows.slope, 0.0)
    fill(rows.curve, 0.0)
    check = 0.0
    for stratum in range(len(sets.strata) - 1):
        first, last = sets.strata[stratum], sets.strata[stratum + 1]
        check += _balance(rows, sets, first, last)
        likelihood = 0.0
        for frequency in range(_frequencies(sets, first)):
            term = _transform(rows, sets, first, last, frequency)
            likelihood += term.real
            for i in range(first, last):
                rows.slope[i] += (term * sets.switching[i]).real
        sets.chances[_LIKELIHOOD, first] = likelihood
        for i in range(first, last if likelihood else first):
            switching = rows.slope[i] / likelihood
            rows.slope[i] = rows.weight[i] * switching * (1 - 2 * rows.y[i])
            rows.curve[i] = rows.weight[i] * max(switching * (1 - switching), 0.0)
    rows.totals[0], rows.totals[1] = (1.0 if math.isfinite(check) else math.nan), 1.0


@routine
def matched_hessian(rows: Rows, sets: MatchedSets, solver: Solver, k: int) -> None:
    """Fill the sum over sets of the conditional covariance of the cases' total covariates."""
    diagonal, moment, mean, between = rows.scratch, sets.moments[0], sets.moments[1], sets.between
    fill(diagonal, 0.0)
    for j in range(k):
        fill(between[j], 0.0)
    for stratum in range(len(sets.strata) - 1):
        first, last = sets.strata[stratum], sets.strata[stratum + 1]
        weight = _set_weight(rows, sets, first, last)
        for j in range(k):
            mean[j] = 0
        for frequency in range(_frequencies(sets, first)):
            share = _transform(rows, sets, first, last, frequency) * (1 / sets.chances[_LIKELIHOOD, first])
            for i in range(first, last):
                diagonal[i] += rows.weight[i] * (share * sets.switching[i] * (1 - sets.switching[i])).real
                sets.switching[i] *= sets.repeats[i] * (1 - 2 * rows.y[i])
            for j in range(k):
                total = 0j
                for i in range(first, last):
                    total += sets.switching[i] * rows.x[j, i]
                moment[j] = total
                mean[j] += share * total
                for m in range(j + 1):
                    between[j, m] += weight * (share * total * moment[m]).real
        for j in range(k):
            for m in range(j + 1):
                between[j, m] -= weight * mean[j].real * mean[m].real
    weighted_gram(rows.x, diagonal, 0, k, solver.hessian)
    for j in range(k):
        for m in range(j + 1):
            solver.hessian[j, m] += between[j, m]


@routine
def matched_scores(rows: Rows, sets: MatchedSets, k: int) -> None:
    """Fill each row's part of its set's score, and its centred covariates.

    Centring takes a row's worth of variance from each set. Hajek's factor restores it to the covariates,
    and to the scores too unless they will be summed over whole sets.
    """
    for stratum in range(len(sets.strata) - 1):
        first, last = sets.strata[stratum], sets.strata[stratum + 1]
        total, squares = 0.0, 0.0
        for i in range(first, last):
            total += rows.curve[i]
            squares += rows.curve[i] ** 2 / sets.repeats[i]
        informs = total * total > squares
        restore = total / math.sqrt(total * total - squares) if informs else 0.0
        for j in range(k):
            mean = 0.0
            for i in range(first, last):
                mean += rows.curve[i] * rows.x[j, i]
            for i in range(first, last):
                centred = rows.x[j, i] - mean / total if informs else 0.0
                sets.centred[j, i] = centred * restore
                sets.scores[j, i] = rows.slope[i] * centred * (1.0 if sets.whole else restore)


@inlined
def keep_chances(sets: MatchedSets, restore: bool) -> None:
    """Copy what the Hessian needs to the remembered start, or back from it."""
    now, kept = sets.chances, sets.start_chances
    for part in range(len(now)):
        copy(now[part] if restore else kept[part], kept[part] if restore else now[part], now.shape[1])


@inlined
def needs_no_weighing(rows: Rows, sets: MatchedSets) -> None:
    """A matched set reads its rows' weights afresh each time."""
