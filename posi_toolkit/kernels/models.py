"""Fit a block of models, and report each covered coefficient."""

import math

from ..arrays import Booleans, Floats, Integers
from . import state
from .cholesky import solve
from .columns import load_column
from .compile import inlined, kernel, routine
from .cox import cox_scores, weigh_events
from .flaws import first_flaw
from .influence import cluster_variances, dispersion, measure_clusters, measure_rows, normalise, row_variances
from .newton import minimise
from .objective import differentiate, extend_start, remember_start, value_at
from .state import Clusters, Columns, Flaws, Problem, RiskSets, Rows, Solver, Start, Units
from .vectors import combine, copy, count_beyond, dot, fill

MIN_CLUSTERS = 5


@routine
def _count_observations(rows: Rows, sets: RiskSets | None, units: Units) -> float:
    """Rows with weight, counted with their repeats; for Cox, events."""
    count = 0.0
    for i in range(len(rows.weight)):
        present = rows.weight[i] > 0 and (sets is None or rows.y[i] > 0)
        count += 1 / units.root_share[i] ** 2 if present else 0.0
    return float(round(count))


@inlined
def _load_model(
    problem: Problem, rows: Rows, columns: Columns, shared: Floats, features: Floats, model: Integers
) -> tuple[int, bool]:
    """Bring in the columns that are not in place. Returns the first of them, and whether any has gaps."""
    first, any_gaps = len(model), False
    for j in range(len(model)):
        if columns.source[j] != model[j]:
            values = shared[model[j]] if model[j] < len(shared) else features[model[j] - len(shared)]
            centred = problem.centred and not (problem.intercept and j == 0)
            columns.centre[j], columns.scale[j], gaps = load_column(
                values, centred, rows.x[j], rows.weight, rows.scratch
            )
            columns.source[j] = -1 if gaps else model[j]
            first, any_gaps = min(first, j), any_gaps or gaps
    return first, any_gaps


@inlined
def _set_start(problem: Problem, columns: Columns, solver: Solver, start: Floats, model: Integers) -> None:
    """Restate the start, and a single model's penalty, for the standardised columns."""
    for j in range(len(model)):
        value = start[model[j]] if model[j] < len(start) else 0.0
        solver.coef[j] = value * columns.scale[j]
        if problem.intercept:
            solver.coef[0] += value * columns.centre[j]
    for j in range(len(solver.penalty)):
        for m in range(len(solver.penalty)):
            solver.penalty[j, m] /= (columns.scale[j] * columns.scale[m]) or 1.0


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


@kernel
def fit_models(
    problem: Problem,
    rows: Rows,
    sets: RiskSets | None,
    clusters: Clusters | None,
    solver: Solver,
    units: Units,
    flaws: Flaws,
    columns: Columns,
    at_start: Start,
    shared: Floats,
    features: Floats,
    observations: Floats,
    start: Floats,
    covered: Booleans,
    members: Integers,
    bounds: Integers,
    contrasts: Floats,
    table: Floats,
    directions: Floats,
) -> None:
    """Fit the models whose columns are members[bounds[m]:bounds[m + 1]].

    Columns number `shared` first, then `features`, which are always covered. `start` must be zero for
    every column that some model lacks.
    `observations` holds y, the weights and the offset: once, or once for each model. Each covered
    coefficient (or, if there are any, each of `contrasts`) fills a row of `table`, and a row of
    `directions`, unless that is empty, with its influences scaled to length 1, or zeros if flagged.
    """
    fill(columns.source, -1)
    x = rows.x if sets is None else sets.centred
    line, stale, count, known = 0, True, 0.0, -1
    for m in range(len(bounds) - 1):
        model = members[bounds[m] : bounds[m + 1]]
        k = len(model)
        if stale:
            own = observations[min(m, len(observations) - 1)]
            copy(rows.y, own[0], own.shape[1])
            copy(rows.weight, own[1], own.shape[1])
            copy(rows.offset, own[2], own.shape[1])
        unchanged, gaps = _load_model(problem, rows, columns, shared, features, model)
        known = -1 if stale or gaps else min(known, unchanged)
        if stale or gaps:
            count = _count_observations(rows, sets, units)
            if sets is not None:
                weigh_events(rows, sets)
        stale = gaps or len(observations) > 1

        flaws.count[0], rank, phi, n_clusters = 0, problem.absorbed_rank, 1.0, 0
        if count_beyond(columns.scale[:k], 1e300):
            status = state.INFINITE
        elif count == 0:
            status = state.TOO_FEW_ROWS
        else:
            _set_start(problem, columns, solver, start, model)
            if known < 0:
                differentiate(problem, rows, sets, solver, solver.coef, k, False)
                remember_start(rows, sets, solver, at_start, k)
            else:
                extend_start(rows, sets, solver, at_start, known, k)
            status, known = minimise(problem, rows, sets, solver, flaws, k, known >= 0), k
        fitted = status == state.OK
        if fitted:
            for j in range(k):
                rank += solver.factor[j, j] > 0
            if problem.dispersion != state.UNIT:
                phi = dispersion(problem, rows) * count / (count - rank)
            if sets is not None:
                cox_scores(rows, sets, k)
            if count <= rank:
                status = state.TOO_FEW_ROWS
            elif rows.totals[0] <= problem.noise_floor:
                status = state.PERFECT_FIT
            if clusters is None:
                measure_rows(rows, x, solver, units, flaws, k)
            else:
                n_clusters = measure_clusters(rows, x, sets, solver, units, clusters, flaws, k)
                if n_clusters < MIN_CLUSTERS:
                    status = state.TOO_FEW_CLUSTERS

        first_line = line
        for j in range(len(contrasts) or k):
            if not len(contrasts) and model[j] < len(covered) and not covered[model[j]]:
                continue
            out, slot = table[line], min(j, len(units.influence) - 1)
            fill(out, math.nan)
            verdict = status
            if fitted:
                for i in range(k):
                    units.contrast[i] = contrasts[j, i] if len(contrasts) else i == j
                size, intercept = _standardise_contrast(problem, columns, units.contrast, k)
                out[state.INVERSE_HESSIAN] = solve(solver.factor, k, units.contrast, units.bread)
                combine(rows.scratch, x, rows.order, units.bread, k)
                if clusters is None:
                    row_variances(rows, sets, units, k, slot, out)
                else:
                    cluster_variances(rows, sets, units, clusters, k, slot, out)
                flaw = first_flaw(flaws, units.contrast, k, 1e-9 * intercept)
                if (
                    flaw == state.COLLINEAR
                    and not problem.absorbed_rank
                    and _is_constant(columns, units.contrast, k)
                ):
                    flaw = state.CONSTANT
                undefined = state.OK < flaw <= state.CONSTANT
                if undefined or status == state.OK:
                    verdict = flaw
                if verdict == state.OK and not out[state.HC0] > 1e-20 * phi * out[state.POOLED]:
                    verdict = state.PERFECT_FIT
                if not undefined:
                    out[state.ESTIMATE] = size * dot(units.contrast, solver.coef, k)
                if verdict == state.OK and len(directions):
                    normalise(units.influence[slot], out[state.HC0], directions[line])
                for field in range(state.HC0, state.INVERSE_HESSIAN + 1):
                    out[field] *= size * size
            if verdict != state.OK and len(directions):
                fill(directions[line], 0.0)
            out[state.STATUS], out[state.DISPERSION], out[state.OBSERVATIONS] = verdict, phi, count
            out[state.RANK], out[state.CLUSTERS] = rank, n_clusters
            line += 1
        if problem.with_loss and fitted:
            fill(table[first_line:line, state.LOSS], value_at(problem, rows, sets, solver, solver.coef, k)[0])
