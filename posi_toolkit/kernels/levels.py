"""Passes over the rows of fixed effects. `codes` is shaped (rows, factors), and numbers all their levels.

Other arrays have a row for each column that is worked on. `weights` has one row for each run of equally many.
"""

from ..arrays import Booleans, Floats, Integers
from .compile import inlined, kernel, routine


@kernel
def sum_by_level(codes: Integers, weights: Floats, values: Floats, sums: Floats) -> None:
    """Add each column's weighted values to the `sums` of their levels."""
    for column in range(len(values)):
        weight, own, out = weights[column * len(weights) // len(values)], values[column], sums[column]
        for i in range(len(codes)):
            value = weight[i] * own[i]
            for factor in range(codes.shape[1]):
                out[codes[i, factor]] += value


@kernel
def subtract_levels(codes: Integers, effects: Floats, values: Floats) -> None:
    """Take from each value the `effects` of its levels."""
    for column in range(len(values)):
        effect, own = effects[column], values[column]
        for i in range(len(codes)):
            total = 0.0
            for factor in range(codes.shape[1]):
                total += effect[codes[i, factor]]
            own[i] -= total


@inlined
def _add_product(codes: Integers, factors: int, weight: Floats, effect: Floats, out: Floats) -> None:
    for i in range(len(codes)):
        total = 0.0
        for factor in range(factors):
            total += effect[codes[i, factor]]
        total *= weight[i]
        for factor in range(factors):
            out[codes[i, factor]] += total


@kernel
def normal_product(codes: Integers, weights: Floats, effects: Floats, wanted: Booleans, sums: Floats) -> None:
    """Add D' W D times the `wanted` rows of `effects` to `sums`, where D holds the levels' dummies."""
    for column in range(len(effects)):
        weight, effect, out = weights[column * len(weights) // len(effects)], effects[column], sums[column]
        if wanted[column] and codes.shape[1] == 2:  # a constant lets the compiler unroll the usual case
            _add_product(codes, 2, weight, effect, out)
        elif wanted[column]:
            _add_product(codes, codes.shape[1], weight, effect, out)


@routine
def _root(parent: Integers, level: int) -> int:
    while parent[level] != level:
        parent[level] = parent[parent[level]]
        level = parent[level]
    return level


@kernel
def rank_of_pair(
    codes: Integers, one: int, other: int, weights: Floats, parent: Integers, out: Integers
) -> None:
    """The rank of two factors' dummies under each row of `weights`: how many rows join unlinked levels."""
    for model in range(len(weights)):
        for level in range(len(parent)):
            parent[level] = level
        out[model] = 0
        for i in range(len(codes)):
            if weights[model, i] > 0:
                left, right = _root(parent, int(codes[i, one])), _root(parent, int(codes[i, other]))
                parent[min(left, right)] = max(left, right)
                out[model] += left != right
