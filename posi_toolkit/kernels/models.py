"""Fit a block of models, and report each covered coefficient."""

from ..arrays import Floats, Integers
from . import state
from .columns import load_column
from .compile import inlined, kernel, routine
from .newton import minimise
from .objective import differentiate, extend_start, remember_start, value_at
from .report import Assessment, assess, report
from .sets import weigh_sets
from .state import Clusters, Columns, Flaws, Models, Problem, Rows, Sets, Solver, Start, Units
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
def _set_start(problem: Problem, columns: Columns, solver: Solver, start: Floats) -> None:
    """Restate the start, and a single model's penalty, for the standardised columns."""
    for j in range(len(start)):
        solver.coef[j] = start[j] * columns.scale[j]
        if problem.intercept:
            solver.coef[0] += start[j] * columns.centre[j]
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
    models: Models,
    absorbed: Floats,
    table: Floats,
    directions: Floats,
    by_row: Floats,
) -> None:
    """Fit some models, whose columns number `shared` first, then their own `extra` ones.

    `absorbed` is empty, or holds the rows' leverage among absorbed columns and their cells' weights: once,
    or once for each model. Each reported coefficient, and then each contrast, fills a row of `table` and of
    `directions`, which may have no columns. `by_row`, unless it is empty, gets each model's predictors,
    weights, slopes and curvatures.
    """
    observations, bounds = models.observations, models.bounds
    fill(columns.source, -1)
    line, count, stale_weights = 0, 0.0, True
    known = _NO_START  # how many leading columns `at_start` is right for
    for m in range(len(bounds) - 1):
        model = models.members[bounds[m] : bounds[m + 1]]
        k = len(model)
        if stale_weights:
            own = observations[min(m, len(observations) - 1)]
            copy(rows.y, own[0], own.shape[1])
            copy(rows.weight, own[1], own.shape[1])
            copy(rows.offset, own[2], own.shape[1])
        if m < len(absorbed):
            copy(units.absorbed_leverage, absorbed[m, 0], absorbed.shape[2])
            copy(units.cell_weight, absorbed[m, 1], absorbed.shape[2])
        unchanged, gaps = _load_model(problem, rows, columns, shared, models.extra, model)
        known = min(known, unchanged)
        if stale_weights or gaps:
            count, known = _take_in_weights(problem, rows, sets, units, gaps), _NO_START
        stale_weights, flaws.filled[0] = gaps or len(observations) > 1, 0

        if count == 0:
            status = state.TOO_FEW_ROWS
        else:
            _set_start(problem, columns, solver, models.start[bounds[m] : bounds[m + 1]])
            if known == _NO_START:
                differentiate(problem, rows, sets, solver, solver.coef, k, False)
                remember_start(rows, sets, solver, at_start, k)
            else:
                extend_start(rows, sets, solver, at_start, known, k)
            status, known = minimise(problem, rows, sets, solver, flaws, columns, k, known != _NO_START), k
        if status == state.OK:
            found = assess(problem, rows, sets, clusters, solver, units, flaws, k, count, models.ranks[m])
        else:
            found = Assessment(status, False, 1.0, count, count, 0, 0)
        if len(by_row):
            for part, values in enumerate((rows.eta, rows.weight, rows.slope, rows.curve)):
                copy(by_row[m, part], values, by_row.shape[2])

        first_line, contrasts = (
            line,
            models.contrasts[models.contrast_bounds[m] : models.contrast_bounds[m + 1]],
        )
        for j in range(k + len(contrasts)):
            if j >= k or models.reported[bounds[m] + j]:
                for i in range(k):
                    units.contrast[i] = contrasts[j - k, i] if j >= k else i == j
                slot = min(line - first_line, len(units.influence) - 1)
                out, direction = table[line], directions[line]
                fit = problem, rows, sets, clusters, solver, units, flaws, columns
                report(*fit, found, k, slot, out, direction)
                line += 1
        if problem.with_loss and found.fitted:
            fill(table[first_line:line, state.LOSS], value_at(problem, rows, sets, solver, solver.coef, k)[0])
