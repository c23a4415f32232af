"""Fit a block of models, and report each covered coefficient."""

from ..arrays import Booleans, Floats, Integers
from . import state
from .columns import load_column
from .compile import inlined, kernel, routine
from .newton import minimise
from .objective import differentiate, extend_start, remember_start, value_at
from .report import Assessment, assess, report
from .sets import weigh_sets
from .state import Clusters, Columns, Flaws, Problem, Rows, Sets, Solver, Start, Units
from .vectors import copy, fill

_NO_START = -1


@routine
def _take_in_weights(problem: Problem, rows: Rows, sets: Sets | None, units: Units, gaps: bool) -> float:
    """Prepare what depends on the weights. Returns the rows that have any, with repeats; for sets, events."""
    present, events, total = 0.0, 0.0, 0.0
    for i in range(len(rows.weight)):
        repeats = 1 / units.root_share[i] ** 2 if rows.weight[i] > 0 else 0.0
        present += repeats
        events += repeats if rows.y[i] > 0 else 0.0
        total += rows.weight[i]
    if gaps and problem.weighted and total > 0:  # the weights must average 1 over the model's own rows
        for i in range(len(rows.weight)):
            rows.weight[i] *= present / total
    if sets is not None:
        weigh_sets(rows, sets)
    return float(round(present if sets is None else events))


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
            centre, scale, gaps = load_column(values, centred, rows.x[j], rows.weight, rows.scratch)
            columns.centre[j], columns.scale[j] = centre, scale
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


@kernel
def fit_models(
    problem: Problem,
    rows: Rows,
    sets: Sets | None,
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
    by_row: Floats,
) -> None:
    """Fit the models whose columns are members[bounds[m]:bounds[m + 1]].

    Columns number `shared` first, then `features`, which are always covered. `start` must be zero for
    every column that some model lacks. `observations` holds y, the weights and the offset: once, or once
    for each model. Each covered coefficient (or, if there are any, each of `contrasts`) fills a row of
    `table` and of `directions`, which may have no columns. `by_row`, unless it is empty, gets each model's
    predictors, weights, slopes and curvatures.
    """
    fill(columns.source, -1)
    line, count, stale_weights = 0, 0.0, True
    known = _NO_START  # how many leading columns `at_start` is right for
    for m in range(len(bounds) - 1):
        model = members[bounds[m] : bounds[m + 1]]
        k = len(model)
        if stale_weights:
            own = observations[min(m, len(observations) - 1)]
            copy(rows.y, own[0], own.shape[1])
            copy(rows.weight, own[1], own.shape[1])
            copy(rows.offset, own[2], own.shape[1])
        unchanged, gaps = _load_model(problem, rows, columns, shared, features, model)
        known = min(known, unchanged)
        if stale_weights or gaps:
            count, known = _take_in_weights(problem, rows, sets, units, gaps), _NO_START
        stale_weights, flaws.filled[0] = gaps or len(observations) > 1, 0

        if count == 0:
            status = state.TOO_FEW_ROWS
        else:
            _set_start(problem, columns, solver, start, model)
            if known == _NO_START:
                differentiate(problem, rows, sets, solver, solver.coef, k, False)
                remember_start(rows, sets, solver, at_start, k)
            else:
                extend_start(rows, sets, solver, at_start, known, k)
            status, known = minimise(problem, rows, sets, solver, flaws, columns, k, known != _NO_START), k
        if status == state.OK:
            found = assess(problem, rows, sets, clusters, solver, units, flaws, k, count)
        else:
            found = Assessment(status, False, 1.0, count, count, 0, 0)
        if len(by_row):
            for part, values in enumerate((rows.eta, rows.weight, rows.slope, rows.curve)):
                copy(by_row[m, part], values, by_row.shape[2])

        first_line = line
        for j in range(len(contrasts) or k):
            if len(contrasts) or model[j] >= len(covered) or covered[model[j]]:
                for i in range(k):
                    units.contrast[i] = contrasts[j, i] if len(contrasts) else i == j
                slot, out, direction = min(j, len(units.influence) - 1), table[line], directions[line]
                fit = problem, rows, sets, clusters, solver, units, flaws, columns
                report(*fit, found, k, slot, out, direction)
                line += 1
        if problem.with_loss and found.fitted:
            fill(table[first_line:line, state.LOSS], value_at(problem, rows, sets, solver, solver.coef, k)[0])
