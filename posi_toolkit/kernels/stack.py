"""Cox's objective for many problems that share their times: one call, and no fitting."""

import math

from ..arrays import Floats
from .compile import kernel
from .cox import cox_value, weigh_events
from .objective import differentiate
from .state import Problem, RiskSets, Rows, Solver
from .vectors import copy


@kernel
def evaluate_cox(
    problem: Problem,
    rows: Rows,
    sets: RiskSets,
    solver: Solver,
    columns: Floats,
    observations: Floats,
    coef: Floats,
    gradient: Floats,
    hessian: Floats,
    expected: Floats,
    values: Floats,
) -> None:
    """Evaluate problem m at coef[m]. `columns` holds one matrix for all problems, or one for each.

    `observations` holds each one's events, weights and offset. `expected` gets the rows' expected
    events.
    """
    k, n = columns.shape[1:]
    for m in range(len(coef)):
        for j in range(k if m < len(columns) else 0):
            copy(rows.x[j], columns[m, j], n)
        copy(rows.y, observations[m, 0], n)
        copy(rows.weight, observations[m, 1], n)
        copy(rows.offset, observations[m, 2], n)
        weigh_events(rows, sets)
        differentiate(problem, rows, sets, solver, coef[m], k, False)
        in_range = not math.isnan(rows.totals[0])
        for j in range(k):
            gradient[m, j] = solver.gradient[j] if in_range else math.nan
            for i in range(k):
                hessian[m, j, i] = solver.hessian[max(i, j), min(i, j)]
        copy(expected[m], rows.curve, n)
        cox_value(rows, sets)
        values[m] = rows.totals[0]
