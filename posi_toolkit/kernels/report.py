"""From a fitted model to its rows of the output table."""

import math
from typing import NamedTuple

from ..arrays import Floats
from . import state
from .cholesky import solve
from .compile import inlined, routine
from .flaws import first_flaw
from .influence import cluster_variances, measure_clusters, measure_rows, normalise, row_variances
from .sets import sets_scores
from .state import Clusters, Columns, Flaws, Problem, Rows, Sets, Solver, Units
from .vectors import combine, dot, fill

_CENTRING_NOISE = 1e-9  # what uncentring leaks from the other coefficients into a contrast of the intercept
_SILENT = 1e-20  # a sandwich this far below the pooled variance comes from residuals that are only rounding


class Assessment(NamedTuple):
    """What a model's coefficients share. If it was `fitted`, they have estimates despite any status."""

    status: int
    fitted: bool
    dispersion: float
    observations: float
    curved_rows: float
    rank: int
    clusters: int


@inlined
def dispersion(problem: Problem, rows: Rows) -> float:
    """The ratio of Var l' to l'', before the correction for degrees of freedom."""
    if problem.dispersion == state.RATIO and not problem.weighted:
        return rows.totals[0] / rows.totals[1]
    pearson = problem.dispersion == state.PEARSON
    inner, outer = (rows.curve, rows.weight) if pearson else (rows.weight, rows.curve)
    squares, total = 0.0, 0.0
    for i in range(len(inner)):
        squares += rows.slope[i] ** 2 / inner[i] if inner[i] > 0 else 0.0
        total += abs(outer[i])
    return squares / total


@inlined
def curved_rows(rows: Rows, units: Units) -> float:
    """How many rows of equal curvature would be as spread as these."""
    total, squares = 0.0, 0.0
    for i in range(len(rows.curve)):
        total += rows.curve[i]
        squares += (rows.curve[i] * units.root_share[i]) ** 2
    return total * total / squares


@inlined
def assess(
    problem: Problem,
    rows: Rows,
    sets: Sets | None,
    clusters: Clusters | None,
    solver: Solver,
    units: Units,
    flaws: Flaws,
    k: int,
    count: float,
    absorbed_rank: int,
) -> Assessment:
    """Measure a fit's units, and judge whether they can support any interval."""
    status, rank, n_clusters = state.OK, absorbed_rank, 0
    for j in range(k):
        rank += solver.factor[j, j] > 0
    phi = 1.0 if problem.dispersion == state.UNIT else dispersion(problem, rows) * count / (count - rank)
    if count <= rank:
        status = state.TOO_FEW_ROWS
    elif rows.totals[0] <= problem.noise_floor:
        status = state.PERFECT_FIT
    if sets is not None:
        sets_scores(rows, sets, k)
    x = rows.x if sets is None else sets.centred
    if clusters is None:
        measure_rows(rows, x, solver, units, flaws, k)
    else:
        n_clusters = measure_clusters(rows, x, sets, solver, units, clusters, flaws, k)
        if n_clusters < state.MIN_CLUSTERS:
            status = state.TOO_FEW_CLUSTERS
    return Assessment(status, True, phi, count, curved_rows(rows, units), rank, n_clusters)


@inlined
def _standardise_contrast(
    problem: Problem, columns: Columns, contrast: Floats, k: int
) -> tuple[float, float]:
    """Restate a contrast for the standardised columns, at size 1. Returns its size and intercept part."""
    intercept, size = contrast[0] * problem.intercept, 0.0
    for j in range(k):
        contrast[j] = (contrast[j] - intercept * columns.centre[j]) / (columns.scale[j] or 1.0)
        size = max(size, abs(contrast[j]))
    size = size or 1.0
    for j in range(k):
        contrast[j] /= size
    return size, abs(intercept) / size


@routine
def _is_constant(columns: Columns, contrast: Floats, k: int) -> bool:
    """Whether the contrast involves constant columns alone."""
    varying = 0
    for j in range(k):
        varying += contrast[j] != 0 and columns.scale[j] != 0
    return varying == 0


@inlined
def report(
    problem: Problem,
    rows: Rows,
    sets: Sets | None,
    clusters: Clusters | None,
    solver: Solver,
    units: Units,
    flaws: Flaws,
    columns: Columns,
    model: Assessment,
    k: int,
    slot: int,
    out: Floats,
    direction: Floats,
) -> None:
    """Fill the table's row for `units.contrast`, and its influences of length 1 (zeros if flagged)."""
    fill(out, math.nan)
    out[state.DISPERSION], out[state.OBSERVATIONS] = model.dispersion, model.observations
    out[state.CURVED_ROWS] = model.curved_rows
    out[state.RANK], out[state.CLUSTERS], status = model.rank, model.clusters, model.status
    if model.fitted:
        size, intercept = _standardise_contrast(problem, columns, units.contrast, k)
        out[state.INVERSE_HESSIAN] = solve(solver.factor, k, units.contrast, units.bread)
        combine(rows.scratch, rows.x if sets is None else sets.centred, rows.order, units.bread, k)
        if clusters is None:
            row_variances(rows, sets, units, k, slot, out)
        else:
            cluster_variances(rows, sets, units, clusters, k, slot, out)

        flaw = first_flaw(flaws, units.contrast, k, _CENTRING_NOISE * intercept)
        if flaw == state.COLLINEAR and not problem.absorbed and _is_constant(columns, units.contrast, k):
            status = state.CONSTANT
        elif flaw == state.COLLINEAR or flaw == state.SEPARATED:
            status = flaw
        else:
            out[state.ESTIMATE] = size * dot(units.contrast, solver.coef, k)
            silent = not out[state.HC0] > _SILENT * model.dispersion * out[state.POOLED]
            status = status or flaw or (state.PERFECT_FIT if silent else state.OK)
        if status == state.OK:
            normalise(units.influence[slot], out[state.HC0], direction)
        for field in range(state.HC0, state.INVERSE_HESSIAN + 1):
            out[field] *= size * size
    if status != state.OK:
        fill(direction, 0.0)
    out[state.STATUS] = status
