"""Newton's method, for every family.

A small gradient proves nothing: it also vanishes along a separating direction. A fit is accepted
only when the Newton step barely moves any linear predictor, which proves that a finite minimum
exists. Under separation every step moves some predictor by about 1 or more, so the iteration goes
on until the curvature in that direction is lost to rounding. The direction is then held and
reported, and the other coefficients converge to those of the limiting model.
"""

import math

from .cholesky import factorise, solve
from .collinear import factorise_design, mend_near_alias
from .compile import inlined, routine
from .flaws import add_aliases
from .objective import differentiate, value_at
from .state import COLLINEAR, NOT_CONVERGED, OK, SEPARATED, Columns, Flaws, Problem, Rows, Sets, Solver
from .vectors import combine, copy, count_beyond, dot, fill

_STALLED = 1e-10  # a squared step, in standard errors, that need not shrink further if it cannot
_FADED = 1e-14  # keeps a column's reference up when all of its rows lose their curvature together
_VALUE_ROUNDING = 1e-13  # of the size of the objective's terms: a rise within it is no rise
_LEAST_RIDGE, _MOST_RIDGE = 1e-8, 1e12  # against the Hessian's first diagonal
_COMPANIONS = 1e4  # once one direction is lost, so are those about to follow it


@inlined
def _move(solver: Solver, k: int, length: float) -> None:
    for j in range(k):
        solver.trial[j] = solver.coef[j] - length * solver.step[j]


@routine
def _search(problem: Problem, rows: Rows, sets: Sets | None, solver: Solver, k: int) -> bool:
    """Halve the step while that lowers the objective, and move there. False if nothing lowers it."""
    best, size = value_at(problem, rows, sets, solver, solver.coef, k)
    best += _VALUE_ROUNDING * size
    length, best_length = 1.0, 0.0
    for _ in range(100):
        _move(solver, k, length)
        value = value_at(problem, rows, sets, solver, solver.trial, k)[0]
        if value < best:
            best, best_length = value, length
        elif best_length > 0:
            break
        length *= 0.5
    _move(solver, k, best_length)
    differentiate(problem, rows, sets, solver, solver.trial, k, True)
    return best_length > 0


@inlined
def _plainly_descends(problem: Problem, rows: Rows, solver: Solver, k: int, decrement: float) -> bool:
    """Whether the derivatives after a full step show descent, so that the costly value is not needed."""
    overshoot = -dot(solver.gradient, solver.step, k)
    bend = 0.0
    for j in range(k):
        earlier = dot(solver.hessian[j], solver.step, j)
        bend += solver.step[j] * (2 * earlier + solver.hessian[j, j] * solver.step[j])
    nearly_quadratic = abs(overshoot) <= 0.5 * decrement and 0.5 * decrement <= bend <= 2 * decrement
    return rows.totals[0] < math.inf and (nearly_quadratic or (problem.convex and overshoot <= 0))


@inlined
def _predictors_settled(problem: Problem, rows: Rows, solver: Solver, k: int) -> bool:
    total = 0.0
    for j in range(k):
        total += abs(solver.step[j])
    if total * len(rows.eta) <= problem.step_limit:  # no standardised value exceeds n
        return True
    combine(rows.scratch, rows.x, rows.order, solver.step, k)
    for i in range(len(rows.scratch)):
        rows.scratch[i] *= rows.weight[i] > 0
    return count_beyond(rows.scratch, problem.step_limit) == 0


@inlined
def _factorise_hessian(solver: Solver, k: int, separated: bool) -> int:
    for j in range(k):
        now, first = solver.gross[j], solver.first_gross[j]
        solver.reference[j] = _COMPANIONS * max(now, first) if separated else max(now, _FADED * first)
    return factorise(solver.hessian, solver.reference, k, 0.0, solver.factor)


@routine
def _factorise_damped(solver: Solver, k: int) -> None:
    """Add a ridge that is just large enough to make the Hessian safely positive definite."""
    ridge = _LEAST_RIDGE
    while factorise(solver.hessian, solver.first_gross, k, ridge, solver.factor) < 0 and ridge < _MOST_RIDGE:
        ridge *= 10
    factorise(solver.hessian, solver.first_gross, k, 2 * ridge, solver.factor)


@routine
def _settle_rank(
    problem: Problem,
    rows: Rows,
    sets: Sets | None,
    solver: Solver,
    flaws: Flaws,
    columns: Columns,
    k: int,
) -> int:
    """Flag the design's collinear columns, and return its rank."""
    rank = factorise_design(rows, sets, solver, k)
    for _ in range(k):
        if not mend_near_alias(problem, rows, solver, flaws, columns, k):
            break
        differentiate(problem, rows, sets, solver, solver.coef, k, False)
        copy(solver.first_gross, solver.gross, k)
        rank = factorise_design(rows, sets, solver, k)
    add_aliases(flaws, solver.factor, k, COLLINEAR, None)
    return rank


@inlined
def minimise(
    problem: Problem,
    rows: Rows,
    sets: Sets | None,
    solver: Solver,
    flaws: Flaws,
    columns: Columns,
    k: int,
    borrowed: bool,
) -> int:
    """Minimise from `solver.coef`, whose gradient and Hessian are filled. Returns the model's status.

    It leaves the last derivatives and factor. With `borrowed`, the rows' own derivatives at the start
    are not in `rows`, so at least one step is taken.
    """
    copy(solver.first_gross, solver.gross, k)
    full_rank, previous, separated = k, math.inf, False
    for iteration in range(problem.max_iterations):
        rank = _factorise_hessian(solver, k, separated)
        if rank < k and iteration == 0:
            full_rank = _settle_rank(problem, rows, sets, solver, flaws, columns, k)
            rank = _factorise_hessian(solver, k, separated)
        noise = rows.totals[0] / rows.totals[1]

        damped = rank < full_rank
        if damped:
            _factorise_damped(solver, k)
        decrement = solve(solver.factor, k, solver.gradient, solver.step)
        if damped and decrement <= _STALLED * max(noise, 1.0):
            if rank >= 0:  # the gradient vanished with the curvature: hold that direction
                full_rank, separated = rank, True
                continue
            fill(solver.step, -1.0)  # a saddle: leave it

        small = decrement <= problem.tolerance**2 * noise + problem.noise_floor / rows.totals[1]
        stalled = 0.25 * previous < decrement <= _STALLED * noise
        converged = not damped and (small or stalled) and _predictors_settled(problem, rows, solver, k)
        _move(solver, k, 1.0)
        if converged and not borrowed:
            copy(solver.coef, solver.trial, k)
            if rank < k:
                add_aliases(flaws, solver.factor, k, SEPARATED, None)
            return OK
        previous, borrowed = decrement, False

        differentiate(problem, rows, sets, solver, solver.trial, k, True)
        trusted = problem.quadratic or converged
        trusted = trusted or (not damped and _plainly_descends(problem, rows, solver, k, decrement))
        if not (trusted or _search(problem, rows, sets, solver, k)):
            break
        copy(solver.coef, solver.trial, k)
    # An objective of sets is bounded and convex, so it stalls only where its terms overflow on the way out.
    return NOT_CONVERGED if sets is None else SEPARATED
