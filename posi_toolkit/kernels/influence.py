"""From a fit to the influences and variances of any contrast of its coefficients.

This sees only the rows' scores and the Hessian. With a_i the contrast of H^-1 x_i, w the rows'
curvatures and v their weights, it reports
    HC0, HC3          the sums over units of squared influences, plain and jackknifed;
    POOLED            sum v w a^2, the variance under a common dispersion of 1;
    EFFECTIVE_UNITS   (sum v w a^2)^2 / sum (v w a^2)^2, with the inner sums taken within clusters;
    INFLUENTIAL_ROWS  the same ratio for the squared jackknifed influences, without clusters only;
    EFFECTIVE_EVENTS  (sum v w a^2)^2 / sum v^3 w a^4, which for counts is how many events carry the contrast.
"""

import math

from ..arrays import Floats
from ..tolerances import ALIASED
from . import state
from .cholesky import factorise, solve
from .compile import inlined, prefetch, routine
from .flaws import add_aliases, add_flaw
from .state import Clusters, Flaws, Rows, Sets, Solver, Units
from .vectors import combine, copy, quadratic_forms

_FULL_LEVERAGE = 1e-8  # 1 - leverage, below which only rounding is left of it
_AHEAD = 8  # rows: a cluster's may lie anywhere in memory, so they are asked for early
_FADED = 1e-9  # of the average: such rows have no weight, or their outcomes are predicted perfectly


@inlined
def measure_rows(rows: Rows, x: Floats, solver: Solver, units: Units, flaws: Flaws, k: int) -> None:
    """Fill 1 / (1 - leverage), and add a flaw for each row that alone determines a direction."""
    forms = units.inflation
    for j in range(k):
        for m in range(k):
            units.contrast[m] = m == j
        solve(solver.factor, k, units.contrast, units.inverse[j])
        for m in range(j):
            units.inverse[j, m] *= 2
    quadratic_forms(x, units.inverse, k, forms)
    lone = 0
    for i in range(len(forms)):
        rest = 1 - units.absorbed_leverage[i] - forms[i] * rows.curve[i] * units.root_share[i] ** 2
        forms[i] = 1 / rest if abs(rest) > _FULL_LEVERAGE else 0.0
        lone += forms[i] == 0
    for i in range(len(forms) if lone else 0):
        if forms[i] == 0 and units.absorbed_leverage[i] < 1 - 2 * _FULL_LEVERAGE:
            for j in range(k):
                units.contrast[j] = x[j, i]
            solve(solver.factor, k, units.contrast, flaws.directions[flaws.filled[0]])
            add_flaw(flaws, k, state.LEVERAGE_ONE)


@routine
def _keep_main_parts(direction: Floats, gross: Floats, k: int, slack: float) -> None:
    """Clear the entries of a direction that are within the error of an approximate Hessian."""
    largest = 0.0
    for j in range(k):
        largest = max(largest, direction[j] ** 2 * gross[j])
    for j in range(k):
        direction[j] *= direction[j] ** 2 * gross[j] > slack * largest


@routine
def measure_clusters(
    rows: Rows,
    x: Floats,
    sets: Sets | None,
    solver: Solver,
    units: Units,
    clusters: Clusters,
    flaws: Flaws,
    k: int,
) -> int:
    """Fill each cluster's score and jackknife step, and add the directions that it alone determines.

    Leaving those directions out of the step is the same as absorbing a fixed effect nested in the
    cluster. Returns how many clusters say anything besides: a singleton with its own effect does not.
    """
    row, score = clusters.vectors[0], clusters.vectors[1]
    inflated, identified, cell = clusters.vectors[2], clusters.vectors[3], clusters.vectors[4]
    reference = clusters.vectors[5]
    for j in range(k):
        identified[j] = solver.factor[j, j]
        pivot = identified[j] ** -2 if identified[j] != 0 else 0.0
        reference[j] = max(solver.reference[j], clusters.slack * pivot / ALIASED)
    present, last = 0, len(clusters.members) - 1
    least_square = _FADED**2 * rows.totals[0] / len(rows.slope)
    least_curve = _FADED * rows.totals[1] / len(rows.curve)
    for cluster in range(len(clusters.bounds) - 1):
        spare = 0.0  # the observations, less the coefficients that only they inform
        cell_slope = 0.0
        for j in range(k):
            score[j] = inflated[j] = cell[j] = 0.0
            copy(clusters.hessian[j], solver.hessian[j], j + 1)
        for member in range(clusters.bounds[cluster], clusters.bounds[cluster + 1]):
            i, later = clusters.members[member], clusters.members[min(member + _AHEAD, last)]
            for vector in (
                rows.curve,
                rows.slope,
                units.absorbed_leverage,
                units.root_share,
                units.cell_weight,
            ):
                prefetch(vector, later)
            informs = abs(rows.curve[i]) > least_curve or rows.slope[i] ** 2 > least_square
            if informs and units.absorbed_leverage[i] < 1 - _FULL_LEVERAGE:
                spare += 1 / units.root_share[i] ** 2
            inflation = 1 / max(1 - units.absorbed_leverage[i], _FULL_LEVERAGE**0.5)
            for j in range(k):
                row[j] = x[j, i]
                prefetch(x[j], later)
                own = rows.slope[i] * row[j] if sets is None else sets.scores[j, i]
                score[j] += own
                inflated[j] += own * inflation
                scaled, remaining = rows.curve[i] * row[j], clusters.hessian[j]
                cell[j] += scaled
                for m in range(j + 1):
                    remaining[m] -= scaled * row[m]
            cell_slope += rows.slope[i]
            if units.cell_weight[i] > 0:  # without the cluster, that level's effect moves too
                for j in range(k):
                    scaled, remaining = units.cell_weight[i] * cell[j], clusters.hessian[j]
                    inflated[j] += scaled * cell_slope
                    for m in range(j + 1):
                        remaining[m] -= scaled * cell[m]
                cell_slope = 0.0
                for j in range(k):
                    cell[j] = 0.0
        factorise(clusters.hessian, reference, k, 0.0, clusters.factor)
        for j in range(k):
            spare -= identified[j] != 0 and clusters.factor[j, j] == 0
        present += spare > 0.5
        first_flaw = flaws.filled[0]
        add_aliases(flaws, clusters.factor, k, state.ONE_CLUSTER, identified)
        for flaw in range(first_flaw, flaws.filled[0] if clusters.slack else 0):
            _keep_main_parts(flaws.directions[flaw], solver.gross, k, clusters.slack)
        solve(clusters.factor, k, inflated, row)
        for j in range(k):
            clusters.scores[j, cluster], clusters.shifts[j, cluster] = -score[j], -row[j]
    return present


@inlined
def row_variances(rows: Rows, sets: Sets | None, units: Units, k: int, slot: int, out: Floats) -> None:
    """Fill a contrast's influences and variances for independent rows. `rows.scratch` holds a."""
    influence, a = units.influence[slot], rows.scratch
    if sets is not None:
        combine(influence, sets.scores, rows.order, units.bread, k)
    plain = jackknifed = fourth = pooled = concentration = unweighted = jumps = 0.0
    for i in range(len(a)):
        root = units.root_share[i]
        influence[i] = -root * (a[i] * rows.slope[i] if sets is None else influence[i])
        plain += influence[i] ** 2
        square = (influence[i] * units.inflation[i]) ** 2
        jackknifed += square
        fourth += (square * root) ** 2
        information = rows.curve[i] * a[i] ** 2
        prior = rows.weight[i] * root**2
        part = information * prior
        jumps += part * (prior * a[i]) ** 2
        unweighted += information
        pooled += part
        concentration += (part * root) ** 2
    out[state.INFLUENTIAL_ROWS], out[state.EFFECTIVE_EVENTS] = jackknifed**2 / fourth, pooled**2 / jumps
    _report(sets, out, (plain, jackknifed, pooled, concentration, unweighted))


@routine
def cluster_variances(
    rows: Rows, sets: Sets | None, units: Units, clusters: Clusters, k: int, slot: int, out: Floats
) -> None:
    """The same for clusters. It overwrites `rows.scratch`."""
    influence, jackknife = units.influence[slot], clusters.jackknife[slot]
    combine(influence, clusters.scores, rows.order, units.bread, k)
    combine(jackknife, clusters.shifts, rows.order, units.contrast, k)
    plain = jackknifed = pooled = concentration = unweighted = jumps = 0.0
    parts = rows.scratch  # filled in the rows' order, so that only one array is read in the clusters'
    for i in range(len(parts)):
        information = rows.curve[i] * parts[i] ** 2
        prior = rows.weight[i] * units.root_share[i] ** 2
        jumps += information * prior * (prior * parts[i]) ** 2
        unweighted += information
        parts[i] = information * prior
    for cluster in range(len(clusters.bounds) - 1):
        part = 0.0
        for member in range(clusters.bounds[cluster], clusters.bounds[cluster + 1]):
            part += parts[clusters.members[member]]
        plain += influence[cluster] ** 2
        jackknifed += jackknife[cluster] ** 2
        pooled += part
        concentration += part**2
    out[state.EFFECTIVE_EVENTS] = pooled**2 / jumps
    _report(sets, out, (plain, jackknifed, pooled, concentration, unweighted))


@inlined
def _report(sets: Sets | None, out: Floats, sums: tuple[float, float, float, float, float]) -> None:
    plain, jackknifed, pooled, concentration, unweighted = sums
    out[state.HC0], out[state.HC3], out[state.EFFECTIVE_UNITS] = plain, jackknifed, pooled**2 / concentration
    # The rows of sets hold only part of their information, so they lend just their average weight.
    out[state.POOLED] = pooled if sets is None else out[state.INVERSE_HESSIAN] * pooled / unweighted


@routine
def normalise(influence: Floats, variance: float, out: Floats) -> None:
    """Scale influences to length 1, in the bootstrap's single precision."""
    scale = 1 / math.sqrt(variance)
    for i in range(len(out)):
        out[i] = influence[i] * scale
