"""The statistic of the permutation test: a guarded least-squares t of null residuals on a feature."""

import math

from ..arrays import Floats, Integers
from .cholesky import ALIASED, factorise, solve
from .columns import load_column
from .compile import kernel, routine
from .maxima import oriented
from .vectors import combine, copy, dot, fill, project, weighted_gram


@kernel
def residualise(
    features: Floats,
    centred: bool,
    root_weights: Floats,
    room: Floats,
    basis: Floats,
    order: Integers,
    vectors: Floats,
    matrices: Floats,
    coefs: Floats,
    out: Floats,
) -> None:
    """Weight each feature, project out the orthonormal `basis` on its own rows, and scale it to length 1.

    Missing rows give 0. So does a whole feature that nothing is left of, or that one row determines:
    `room` is 1 less each row's leverage in the basis.
    """
    x, weight, fitted, k = vectors[0], vectors[1], vectors[2], len(basis)
    copy(weight, root_weights, len(weight))
    for feature in range(len(features)):
        gaps = load_column(features[feature], centred, x, weight, fitted)[2]
        before = 0.0
        for i in range(len(x)):
            x[i] *= weight[i]
            before += x[i] ** 2
        project(basis, x, 0, k, coefs[0])
        if gaps:
            for i in range(len(x)):
                fitted[i] = weight[i] > 0
            weighted_gram(basis, fitted, 0, k, matrices[0])
            fill(coefs[1], 1.0)
            factorise(matrices[0], coefs[1], k, 0.0, matrices[1])
            solve(matrices[1], k, coefs[0], coefs[0])
        combine(fitted, basis, order, coefs[0], k)
        for i in range(len(x)):
            x[i] = x[i] - fitted[i] if weight[i] > 0 else 0.0
        after, lone = dot(x, x, len(x)), 0
        for i in range(len(x)):
            lone += x[i] ** 2 > after * max(room[i] - 1e-6, 1e-9)
        scale = 1 / math.sqrt(after) if after > ALIASED * before and not lone else 0.0
        unit = out[feature]
        for i in range(len(unit)):
            unit[i] = x[i] * scale
        if gaps:
            copy(weight, root_weights, len(weight))


@routine
def _sandwich(gains: Floats, unit: Floats, residuals: Floats, slope: float) -> float:
    total = gains.dtype.type(0)
    for i in range(len(unit)):
        rest = residuals[i] - slope * unit[i]
        total += gains[i] * rest * rest
    return float(total)


@kernel
def studentise(
    draws: Floats,
    units: Floats,
    residuals: Floats,
    room: Floats,
    df: float,
    order: Integers,
    floors: Floats,
    side: int,
    records_only: bool,
    vectors: Floats,
    gains: Floats,
) -> None:
    """Turn correlations of `units` with `residuals` into t statistics, in place.

    The guarded t never exceeds the ordinary one. So the ordinary t stands in, as an upper bound,
    wherever it is below its row's floor or, with `records_only`, below an earlier row of its draw.
    """
    single = draws.dtype.type
    slopes, record = vectors[0], vectors[1]
    fill(record, 0.0)
    for feature in order:
        row, unit, floor, open_draws = draws[feature], units[feature], single(floors[feature]), 0
        for b in range(len(row)):
            slopes[b] = row[b]
            row[b] *= math.sqrt(single(df) / max(single(1) - row[b] * row[b], single(1e-7)))
            open_draws += oriented(row[b], side) > max(record[b], floor)
        if open_draws:
            for i in range(len(unit)):
                ratio = unit[i] / max(room[i] - unit[i] * unit[i], single(1e-6))
                gains[i] = ratio * ratio
        for b in range(len(row) if open_draws else 0):
            if oriented(row[b], side) > max(record[b], floor):
                robust = slopes[b] / math.sqrt(_sandwich(gains, unit, residuals[b], slopes[b]))
                row[b] = robust if abs(robust) < abs(row[b]) else row[b]
                record[b] = max(record[b], oriented(row[b], side)) if records_only else 0.0
