"""The sums of the score test: a feature, less its fit on the covariates, against the null residuals."""

import math
from typing import NamedTuple

from ..arrays import Floats, Integers
from ..tolerances import ALIASED, LEAST_ROOM
from .cholesky import factorise, solve
from .columns import load_column
from .compile import kernel, routine
from .vectors import combine, copy, dot, fill, project, weighted_gram


class Covariates(NamedTuple):
    """What is projected out of every feature, under the weights of the model that they share."""

    centred: bool  # a constant is among them
    strata: Integers  # the bounds of runs of rows that each have a constant of their own; may be empty
    root_weights: Floats
    limit: Floats  # the share of a feature's sum of squares at which a row alone determines it
    basis: Floats  # orthonormal rows
    order: Integers  # 0, 1, 2, ...


@routine
def _centre_strata(x: Floats, weight: Floats, strata: Integers) -> None:
    for stratum in range(len(strata) - 1):
        part, root = x[strata[stratum] : strata[stratum + 1]], weight[strata[stratum] : strata[stratum + 1]]
        total = dot(root, root, len(root))
        mean = dot(part, root, len(root)) / total if total > 0 else 0.0
        for i in range(len(root)):
            part[i] -= mean * root[i]


@kernel
def residualise(
    features: Floats,
    own_root_weights: Floats,
    covariates: Covariates,
    vectors: Floats,
    matrices: Floats,
    coefs: Floats,
    out: Floats,
    lengths: Floats,
) -> None:
    """Weight each feature, project out the covariates on its own rows, and scale it to length 1.

    `own_root_weights` is empty, or has a row for each feature. Missing rows give 0. So does a whole feature
    that nothing is left of, or that one row determines. `lengths` gets the length before scaling.
    """
    x, weight, fitted, ratio = vectors[0], vectors[1], vectors[2], vectors[3]
    shared, basis, k = covariates.root_weights, covariates.basis, len(covariates.basis)
    copy(weight, shared, len(weight))
    for feature in range(len(features)):
        if len(own_root_weights):
            copy(weight, own_root_weights[feature], features.shape[1])
        _, spread, gaps = load_column(features[feature], covariates.centred, x, weight, fitted)
        reweighted, before = gaps or len(own_root_weights) > 0, 0.0
        for i in range(len(x)):
            x[i] *= weight[i]
            before += x[i] ** 2
        _centre_strata(x, weight, covariates.strata)
        if reweighted:
            for i in range(len(x)):
                ratio[i] = weight[i] / shared[i] if weight[i] > 0 else 0.0
                fitted[i] = ratio[i] ** 2
            weighted_gram(basis, fitted, 0, k, matrices[0])
            for i in range(len(x)):
                fitted[i] = ratio[i] * x[i]
            project(basis, fitted, 0, k, coefs[0])
            fill(coefs[1], 1.0)
            factorise(matrices[0], coefs[1], k, 0.0, matrices[1])
            solve(matrices[1], k, coefs[0], coefs[0])
            combine(fitted, basis, covariates.order, coefs[0], k)
            for i in range(len(x)):
                x[i] -= ratio[i] * fitted[i]
            _centre_strata(x, weight, covariates.strata)
            copy(weight, shared, len(weight))
        else:
            project(basis, x, 0, k, coefs[0])
            combine(fitted, basis, covariates.order, coefs[0], k)
            for i in range(len(x)):
                x[i] -= fitted[i]
        after, lone = dot(x, x, len(x)), 0
        for i in range(len(x)):
            lone += x[i] ** 2 > after * covariates.limit[i]
        scale = 1 / math.sqrt(after) if after > ALIASED * before and not lone else 0.0
        unit, lengths[feature] = out[feature], spread * math.sqrt(after)
        for i in range(len(unit)):
            unit[i] = x[i] * scale


class NullRows(NamedTuple):
    """The null model's rows, in single precision. Those in two dimensions have one row, or one a feature."""

    clusters: Integers  # empty for independent rows
    residuals: Floats  # of length 1
    prior: Floats  # each row's weight
    share: Floats  # 1 / repeats
    room: Floats  # 1 less the leverage
    mass: Floats  # each unit's share of the squared scores
    reverse_weight: Floats  # what restores the variance of a unit's term in the reverse regression


@kernel
def correlate(units: Floats, null: NullRows, products: Floats, sums: Floats, out: Floats) -> None:
    """Regress the residuals on each of `units`, which have length 1.

    The rows of `out` get the slope and its HC3 variance; the sums of unit^2 times the prior weight, and of
    their squares; and the sandwich of the reverse regression, with the sum of its squared terms.
    """
    single, share = units.dtype.type, null.share
    for feature in range(len(units)):
        own = min(feature, len(null.residuals) - 1)
        unit, residuals, prior = units[feature], null.residuals[own], null.prior[own]
        rooms = null.room[min(feature, len(null.room) - 1)]
        slope = jackknifed = pooled = concentration = reverse = reverse_squares = single(0)
        for i in range(len(unit)):
            products[i] = unit[i] * residuals[i]
            slope += products[i]
        for i in range(len(unit)):
            square = unit[i] * unit[i]
            room = max(rooms[i] - square * share[i], single(LEAST_ROOM))
            deleted = (products[i] - slope * square) / room
            jackknifed += share[i] * deleted * deleted
            pooled += square * prior[i]
            concentration += share[i] * (square * prior[i]) * (square * prior[i])
        terms, mass, weight = products, null.mass[own], null.reverse_weight[own]
        if len(null.clusters):
            terms = sums
            for cluster in range(len(sums)):
                sums[cluster] = 0
            for i in range(len(unit)):
                sums[null.clusters[i]] += products[i]
        for i in range(len(terms)):
            term = (terms[i] - slope * mass[i]) * (terms[i] - slope * mass[i]) * weight[i]
            reverse += term
            reverse_squares += term * term * (single(1) if len(null.clusters) else share[i])
        out[0, feature], out[1, feature] = slope, jackknifed
        out[2, feature], out[3, feature] = pooled, concentration
        out[4, feature], out[5, feature] = reverse, reverse_squares
