"""The linear bootstrap's draws of Wald statistics, for joint regions and tests."""

from ..arrays import Booleans, Floats, Integers
from .cholesky import factorise
from .compile import kernel, routine
from .linear import Moments, Scratch, draw_scores, prepare_model
from .maxima import fold_row
from .vectors import combine, dot, fill

_LEAST_PIVOT = 1e-4  # whitening magnifies the rounding of single precision by its inverse root


@routine
def _whiten(scratch: Scratch, k: int, first: int, count: int) -> bool:
    """Make some rows of the bread give uncorrelated draws. False if they are too nearly dependent."""
    bread, product, ones = scratch.bread[first:], scratch.vectors[0], scratch.vectors[1]
    for j in range(count):
        for m in range(k):
            product[m] = dot(scratch.meat[m], bread[j], k)
        for m in range(j + 1):
            scratch.matrix[j, m] = dot(product, bread[m], k)
    fill(ones, 1.0)
    factorise(scratch.matrix, ones, count, 0.0, scratch.factor)
    for j in range(count):
        factor = scratch.factor[j]
        if not 0 < factor[j] ** 2 < 1 / _LEAST_PIVOT:
            return False
        for column in range(k):
            value = float(bread[j, column])
            for m in range(j):
                value -= factor[m] * bread[m, column]
            bread[j, column] = value * factor[j]
    return True


@kernel
def fold_linear_wald(
    moments: Moments,
    scratch: Scratch,
    position: Integers,
    covered: Booleans,
    members: Integers,
    bounds: Integers,
    labels: Integers,
    counts: Integers,
    squares: Floats,
    largest: Floats,
    deferred: Booleans,
) -> None:
    """As `fold_linear`, for the Wald statistic of each run of covered columns that share a label.

    `largest` has a row for each dimension. `counts` and `squares` are buffers.
    """
    width = len(squares)
    for model in range(len(deferred)):
        own = members[bounds[model] : bounds[model + 1]]
        k, filled = prepare_model(moments, scratch, position, covered, own)
        n_runs, label = 0, -1
        for column in scratch.columns[:k]:
            if covered[column]:
                if labels[column] != label:
                    counts[n_runs], label = 0, labels[column]
                    n_runs += 1
                counts[n_runs - 1] += 1
        usable, first = filled >= 0, 0
        for count in counts[:n_runs]:
            usable = usable and _whiten(scratch, k, first, count)
            first += count
        deferred[model] = not usable
        for tile in range(len(moments.perturbed) if usable else 0):
            draw_scores(moments, scratch, k, tile)
            line = 0
            for count in counts[:n_runs]:
                fill(squares, 0.0)
                for _ in range(count):
                    combine(scratch.draws, scratch.scores, scratch.order, scratch.bread[line], k)
                    for b in range(width):
                        squares[b] += scratch.draws[b] ** 2
                    line += 1
                fold_row(squares, largest[count, tile * width :])
