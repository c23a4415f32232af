"""Sums the products of a linear problem's columns, so that its models' draws need no rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..arrays import Floats, Integers, by_group
from ..engine import CrossProducts, Fitter, absorb
from ..runtime import Runner
from ..tolerances import TINY
from .multipliers import Multipliers

_MAX_CELLS = 2**24
# Cross-products pay for themselves past so many coefficients a product, and so many multiplications in all.
_REUSES, _LEAST_WORK = 3, 5e8
_LEAST_UNITS = 200  # a matrix product over fewer units is no quicker


def worthwhile(n_columns: int, n_coefficients: float, multipliers: Multipliers) -> bool:
    """Whether cross-products beat one matrix product over every coefficient's influence."""
    products = (n_columns + 1) * (n_columns + 2) // 2
    work = n_coefficients * max(multipliers.n_units, _LEAST_UNITS) * multipliers.n_draws
    fits_in_memory = products * max(products, multipliers.n_draws) <= _MAX_CELLS
    return fits_in_memory and n_coefficients > _REUSES * products and work > _LEAST_WORK


def cross_products(
    fitter: Fitter, nuisance: Sequence[int], multipliers: Multipliers, runner: Runner
) -> CrossProducts:
    """Prepare the models of a linear `fitter`, which all hold the uncovered columns `nuisance`."""
    # A flaw of any submodel is one of the full model too, so columns that pass there pass everywhere.
    full = fitter.covering_all().fit(fitter.whole)
    active, doubtful = (np.setdiff1d(full.column[own], nuisance) for own in (full.ok, ~full.ok))
    if remaining := np.intersect1d(nuisance, full.column).tolist():
        fitter = absorb(fitter, remaining)
    sample = fitter.sample
    columns = np.vstack([fitter.columns[active], sample.y - sample.offset])
    columns *= np.sqrt(sample.weights)
    columns /= np.maximum(np.sqrt(np.einsum("ji,ji->j", columns, columns)), TINY)[:, None]
    gram = columns @ columns.T
    if sample.clusters is None:  # a row's product sums independent repeats, so it varies as their root
        columns *= sample.repeats**-0.25
    sums = gram, *sum_products(columns, sample.clusters, multipliers, runner)
    return CrossProducts(fitter, sums, active, doubtful)


def sum_products(
    columns: Floats, clusters: Integers | None, multipliers: Multipliers, runner: Runner
) -> tuple[Floats, Floats]:
    """The Gram matrix of the units' pairwise products of `columns`, and their draws."""
    count = len(columns) * (len(columns) + 1) // 2
    fourth, perturbed = np.zeros((count, count)), np.zeros((count, multipliers.n_draws))
    job = partial(_chunk_moments, columns, None if clusters is None else by_group(clusters), multipliers)
    for own_fourth, own_perturbed in runner.local().map(job, multipliers.chunks, "rows"):
        fourth += own_fourth
        perturbed += own_perturbed
    return fourth, perturbed


def _chunk_moments(
    columns: Floats, cluster_index: tuple[Integers, Integers] | None, multipliers: Multipliers, units: range
) -> tuple[Floats, Floats]:
    if cluster_index is None:
        part = columns[:, units.start : units.stop]
        products = np.vstack([part[: j + 1] * part[j] for j in range(len(part))])
    else:
        members, bounds = cluster_index[0], cluster_index[1][units.start : units.stop + 1]
        part, firsts = columns[:, members[bounds[0] : bounds[-1]]], bounds[:-1] - bounds[0]
        by_cluster = [np.add.reduceat(part[: j + 1] * part[j], firsts, axis=1) for j in range(len(part))]
        products = np.vstack(by_cluster)
    return products @ products.T, products.astype(np.float32) @ multipliers.chunk(units)
