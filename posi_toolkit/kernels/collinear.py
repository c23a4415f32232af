"""Collinear columns: found from the design, and told apart from nearly collinear ones."""

import math

from .cholesky import factorise, null_vector
from .compile import routine
from .flaws import add_flaw, first_flaw
from .state import COLLINEAR, OK, REPLACED, Columns, Flaws, Problem, Rows, Sets, Solver
from .vectors import combine, copy, fill, weighted_gram

# A remainder is real if it exceeds what the null vector's error, and centring its columns, could leave.
_NULL_VECTOR_ERROR, _CENTRING_ERROR = 1e-10, 1e-15
_NEARLY_ALIASED = 1e-4  # a larger remainder was aliased by the curvature, and not by the design


@routine
def factorise_design(rows: Rows, sets: Sets | None, solver: Solver, k: int) -> int:
    """Fill the factor of the design itself, which no curvature has distorted, and return its rank."""
    if sets is not None:  # only the sets show what their likelihood cannot see
        return factorise(solver.hessian, solver.gross, k, 0.0, solver.factor)
    weighted_gram(rows.x, rows.weight, 0, k, solver.factor)
    for j in range(k):
        solver.reference[j] = solver.factor[j, j]
    return factorise(solver.factor, solver.reference, k, 0.0, solver.factor)


@routine
def _remainder(problem: Problem, rows: Rows, solver: Solver, k: int) -> float:
    """Leave the combination `solver.step` of the columns in `rows.scratch`. Returns its spread."""
    combine(rows.scratch, rows.x, rows.order, solver.step, k)
    total, moment, squares = 0.0, 0.0, 0.0
    for i in range(len(rows.scratch)):
        total += rows.weight[i]
        moment += rows.weight[i] * rows.scratch[i]
    for i in range(len(rows.scratch)):
        rows.scratch[i] -= problem.centred * moment / total
        squares += rows.weight[i] * rows.scratch[i] ** 2
    return math.sqrt(squares / total)


@routine
def mend_near_alias(
    problem: Problem, rows: Rows, solver: Solver, flaws: Flaws, columns: Columns, k: int
) -> bool:
    """Replace one aliased column that is more than rounding away from the others by its remainder.

    To drop it would change the model, and so bias the other coefficients. The remainder spans the same
    space. Only the coefficients of the columns that it combines lose their meaning, and are flagged.
    """
    for j in range(k):
        if solver.factor[j, j] != 0:
            continue
        free = flaws.filled[0]
        null_vector(solver.factor, k, j, flaws.directions[free])
        add_flaw(flaws, k, COLLINEAR)
        copy(solver.step, flaws.directions[free], k)
        flaws.filled[0], rounding = free, 0.0
        for m in range(k):
            centring = _CENTRING_ERROR * abs(columns.centre[m]) / (columns.scale[m] or math.inf)
            rounding += abs(solver.step[m]) * (_NULL_VECTOR_ERROR + centring)
        spread = _remainder(problem, rows, solver, k)
        if solver.step[j] != 0 and rounding < spread < _NEARLY_ALIASED:
            for i in range(len(rows.scratch)):
                rows.x[j, i] = rows.scratch[i] / spread
            columns.source[j], solver.coef[j] = REPLACED, 0.0
            _flag_each(flaws, solver, k)
            return True
    return False


@routine
def _flag_each(flaws: Flaws, solver: Solver, k: int) -> None:
    """A flaw for each coefficient in `solver.step` that has none yet."""
    for j in range(k):
        axis = flaws.directions[flaws.filled[0]]
        fill(axis, 0.0)
        axis[j] = 1.0
        if solver.step[j] != 0 and first_flaw(flaws, axis, k, 0.0) == OK:
            add_flaw(flaws, k, COLLINEAR)
