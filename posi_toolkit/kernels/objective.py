"""The objective's value, gradient and Hessian: all that Newton's method knows of a family.

`sets` is None for a sum over rows. Numba then drops the other branches without compiling them.
"""

from ..arrays import Floats
from .compile import call_loop, inlined, kernel
from .sets import keep_start, sets_derivatives, sets_hessian, sets_value
from .state import Problem, Rows, Sets, Solver, Start
from .vectors import combine, copy, dot, project, weighted_gram


@inlined
def _predict(problem: Problem, rows: Rows, coef: Floats, k: int) -> None:
    combine(rows.eta, rows.x, rows.order, coef, k)
    if problem.has_offset:
        for i in range(len(rows.eta)):
            rows.eta[i] += rows.offset[i]


@kernel
def value_at(
    problem: Problem, rows: Rows, sets: Sets | None, solver: Solver, coef: Floats, k: int
) -> tuple[float, float]:
    """The objective, and the size of the terms that were added to get it."""
    _predict(problem, rows, coef, k)
    if sets is not None:
        sets_value(rows, sets)
    else:
        vectors = (rows.eta, rows.y, rows.weight, rows.scratch, rows.scratch, rows.totals)
        call_loop(problem.value_loop, len(rows.eta), problem.parameter, vectors)
    value = rows.totals[0]
    for j in range(len(solver.penalty)):
        value += 0.5 * coef[j] * dot(solver.penalty[j], coef, k)
    return value, rows.totals[1]


@inlined
def differentiate(
    problem: Problem, rows: Rows, sets: Sets | None, solver: Solver, coef: Floats, k: int, moved: bool
) -> None:
    """Fill the gradient and Hessian at `coef`. A quadratic's Hessian is kept once it has `moved`."""
    _predict(problem, rows, coef, k)
    if sets is not None:
        sets_derivatives(rows, sets)
    else:
        vectors = (rows.eta, rows.y, rows.weight, rows.slope, rows.curve, rows.totals)
        call_loop(problem.derivative_loop, len(rows.eta), problem.parameter, vectors)
    project(rows.x, rows.slope, 0, k, solver.gradient)
    for j in range(len(solver.penalty)):
        solver.gradient[j] += dot(solver.penalty[j], coef, k)
    if moved and problem.quadratic:
        return
    weighted_gram(rows.x, rows.curve, 0, k, solver.hessian)
    for j in range(k):
        solver.gross[j] = abs(solver.hessian[j, j])
    if sets is not None:
        sets_hessian(rows, sets, solver, k)
    for j in range(len(solver.penalty)):
        for m in range(j + 1):
            solver.hessian[j, m] += solver.penalty[j, m]


@inlined
def remember_start(rows: Rows, sets: Sets | None, solver: Solver, start: Start, k: int) -> None:
    if sets is not None:
        keep_start(sets, False)
    copy(start.slope, rows.slope, len(rows.slope))
    copy(start.curve, rows.curve, len(rows.curve))
    copy(start.totals, rows.totals, 2)
    copy(start.gradient, solver.gradient, k)
    for j in range(k):
        copy(start.hessian[j], solver.hessian[j], j + 1)


@inlined
def extend_start(rows: Rows, sets: Sets | None, solver: Solver, start: Start, known: int, k: int) -> None:
    """The gradient and Hessian at the remembered start, where only the columns from `known` on are new."""
    project(rows.x, start.slope, known, k, start.gradient)
    weighted_gram(rows.x, start.curve, known if sets is None else 0, k, start.hessian)
    copy(rows.totals, start.totals, 2)
    for j in range(k):
        solver.gradient[j], solver.gross[j] = start.gradient[j], abs(start.hessian[j, j])
        copy(solver.hessian[j], start.hessian[j], j + 1)
    if sets is not None:
        keep_start(sets, True)
        sets_hessian(rows, sets, solver, k)
