"""The bootstrap for linear models, without touching the rows.

A coefficient's influence is (a combination of columns) x (the residual), so it is a combination of
the pairwise products of [X y]. Multiply those products by the multipliers once, and each draw of a
model costs O(k^2). Their Gram matrix gives the influence's length.
"""

import math
from typing import NamedTuple

from ..arrays import Booleans, Floats, Integers
from .cholesky import factorise, solve
from .compile import inlined, kernel, routine
from .maxima import fold_row
from .vectors import combine, dot

# How far the terms of an influence may exceed their sum. Single precision then gives 4 digits or more.
MAX_CANCELLATION = 1000.0

# In place of a column's position: it was projected out, or its models need the general kernel.
PROJECTED, DOUBTFUL = -1, -2


class Moments(NamedTuple):
    """Sums over units of the standardised columns, of which the response is the last."""

    gram: Floats
    pair: Integers  # the position of each product of two columns
    lengths: Floats  # of each product
    fourth: Floats  # [pair[a, b], pair[j, m]] holds the sum of (x_j x_a)(x_m x_b), over both orders of a, b
    perturbed: Floats  # tiles of draws, by products, by draws


class Scratch(NamedTuple):
    matrix: Floats
    factor: Floats
    vectors: Floats
    meat: Floats
    all_meat: Floats
    pairs: Integers
    pair_weights: Floats
    products: Integers
    order: Integers
    columns: Integers
    residual: Floats  # this and the rest are single precision
    bread: Floats
    scores: Floats
    draws: Floats


@routine
def _fill_meat(moments: Moments, scratch: Scratch, k: int, residual: Floats) -> None:
    """meat[j, m] = the sum over units of (x_j residual)(x_m residual)."""
    count = 0
    for a in range(k + 1):
        for b in range(a + 1):
            scratch.pairs[count] = scratch.products[a, b]
            scratch.pair_weights[count] = residual[a] * residual[b]
            count += 1
    whole_rows = len(scratch.all_meat) < 8 * count  # then vector loads beat picking entries out
    if whole_rows:
        combine(scratch.all_meat, moments.fourth, scratch.pairs, scratch.pair_weights, count)
    for j in range(k):
        for m in range(j + 1):
            pair = scratch.products[j, m]
            total = scratch.all_meat[pair] if whole_rows else 0.0
            for other in range(0 if whole_rows else count):
                total += scratch.pair_weights[other] * moments.fourth[scratch.pairs[other], pair]
            scratch.meat[j, m] = scratch.meat[m, j] = total


@routine
def _prepare(moments: Moments, scratch: Scratch, k: int, covered: Booleans) -> int:
    """Fit one model, and fill its normalised bread. Returns the rows filled, or -1 if precision is short."""
    columns, residual, right = scratch.columns, scratch.vectors[0], scratch.vectors[1]
    bread, sizes = scratch.vectors[2], scratch.vectors[3]
    for j in range(k + 1):
        for m in range(k + 1):
            scratch.products[j, m] = moments.pair[columns[j], columns[m]]
            scratch.matrix[j, m] = moments.gram[columns[j], columns[m]]
        right[j] = scratch.matrix[j, j]
    if factorise(scratch.matrix, right, k, 0.0, scratch.factor) < k:
        return -1
    solve(scratch.factor, k, scratch.matrix[k], residual)
    residual[k] = -1.0
    _fill_meat(moments, scratch, k, residual)
    for j in range(k + 1):
        scratch.residual[j], sizes[j] = -residual[j], 0.0
        for m in range(k + 1):
            sizes[j] += abs(residual[m]) * moments.lengths[scratch.products[j, m]]

    filled = 0
    for j in range(k):
        if covered[columns[j]]:
            for m in range(k):
                right[m] = m == j
            solve(scratch.factor, k, right, bread)
            variance, gross = 0.0, 0.0
            for m in range(k):
                variance += bread[m] * dot(scratch.meat[m], bread, k)
                gross += abs(bread[m]) * sizes[m]
            if not gross**2 < MAX_CANCELLATION**2 * variance:
                return -1
            scale = 1 / math.sqrt(variance)
            for m in range(k):
                scratch.bread[filled, m] = bread[m] * scale
            filled += 1
    return filled


@inlined
def prepare_model(
    moments: Moments, scratch: Scratch, position: Integers, covered: Booleans, model: Integers
) -> tuple[int, int]:
    """Find a model's columns and fit it. Returns their number, and the rows of bread filled or -1."""
    k, usable = 0, True
    for column in model:
        usable &= position[column] != DOUBTFUL
        if position[column] >= 0:
            scratch.columns[k] = position[column]
            k += 1
    scratch.columns[k] = len(moments.gram) - 1
    return k, _prepare(moments, scratch, k, covered) if usable else -1


@inlined
def draw_scores(moments: Moments, scratch: Scratch, k: int, tile: int) -> None:
    """Fill one tile of draws of the prepared model's scores."""
    for j in range(k):
        combine(scratch.scores[j], moments.perturbed[tile], scratch.products[j], scratch.residual, k + 1)


@kernel
def fold_linear(
    moments: Moments,
    scratch: Scratch,
    position: Integers,
    covered: Booleans,
    members: Integers,
    bounds: Integers,
    groups: Integers,
    maxima: Floats,
    deferred: Booleans,
) -> None:
    """Fold each model's draws into its group's row of `maxima`, or mark the model as `deferred`.

    `position` gives each design column's place in `moments`.
    """
    width = len(scratch.draws)
    for model in range(len(groups)):
        own = members[bounds[model] : bounds[model + 1]]
        k, filled = prepare_model(moments, scratch, position, covered, own)
        deferred[model] = filled < 0
        for tile in range(len(moments.perturbed) if filled > 0 else 0):
            draw_scores(moments, scratch, k, tile)
            for j in range(filled):
                combine(scratch.draws, scratch.scores, scratch.order, scratch.bread[j], k)
                fold_row(scratch.draws, maxima[groups[model], tile * width :])
