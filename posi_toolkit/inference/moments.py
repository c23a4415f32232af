"""Sets up the bootstrap of linear models from cross-products, whose cost is free of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Booleans, Floats, Integers, aligned_zeros
from ..engine import Fitter
from ..engine.absorb import absorb
from ..engine.workspace import index_clusters
from ..execution import Runner
from ..kernels import state
from ..kernels.linear import Moments, Scratch, fold_linear
from ..kernels.linear_wald import fold_linear_wald
from ..models import Block
from .multipliers import Multipliers

_MAX_CELLS = 2**24
_TILE = 512
_UNROLLED = 64
_PROJECTED, _DOUBTFUL = -1, -2


@dataclass(frozen=True, eq=False)
class LinearBootstrap:
    """Folds blocks of linear models into the maxima.

    Attributes
    ----------
    position
        Each design column's place in `moments`.
    covered
        By that place.
    """

    moments: Moments
    position: Integers
    covered: Booleans
    n_draws: int

    def fold(self, block: Block, maxima: Floats) -> Booleans:
        """Update the maxima by model size. Returns which models were left for the general kernel."""
        tiles, _, width = self.moments.perturbed.shape
        wide, deferred = (
            aligned_zeros(len(maxima), tiles * width, dtype=np.float32),
            np.zeros(len(block.sizes), bool),
        )
        fold_linear(self.moments, self._scratch(block), self.position, self.covered, *block, wide, deferred)
        np.maximum(maxima, wide[:, : self.n_draws], out=maxima)
        return deferred

    def fold_wald(self, block: Block, labels: Integers, largest: Floats) -> Booleans:
        """The same for Wald statistics, by dimension, of the columns that share one of `labels`."""
        tiles, _, width = self.moments.perturbed.shape
        wide = aligned_zeros(len(largest), tiles * width, dtype=np.float32)
        deferred = np.zeros(len(block.sizes), bool)
        buffers = np.zeros(len(largest), np.int64), aligned_zeros(width, dtype=np.float32)
        models = self.position, self.covered, block.members, block.bounds, labels[self.position >= 0]
        fold_linear_wald(self.moments, self._scratch(block), *models, *buffers, wide, deferred)
        np.maximum(largest, wide[:, : self.n_draws], out=largest)
        return deferred

    def _scratch(self, block: Block) -> Scratch:
        width = self.moments.perturbed.shape[2]
        k = min(int(np.diff(block.bounds).max()), len(self.covered)) + 1
        matrix, factor, meat = np.zeros((3, k, k))
        return Scratch(
            matrix=matrix,
            factor=factor,
            vectors=np.zeros((4, k)),
            meat=meat,
            all_meat=aligned_zeros(self.moments.fourth.shape[1]),
            pairs=np.zeros(k * k, np.int64),
            pair_weights=np.zeros(k * k),
            products=np.zeros((k, k), np.int64),
            order=np.arange(k),
            columns=np.zeros(k, np.int64),
            residual=np.zeros(k, np.float32),
            bread=np.zeros((k, k), np.float32),
            scores=aligned_zeros(k, width, dtype=np.float32),
            draws=aligned_zeros(width, dtype=np.float32),
        )


def worthwhile(n_columns: int, n_coefficients: float, multipliers: Multipliers) -> bool:
    """Whether cross-products beat one matrix product over every coefficient's influence."""
    products = (n_columns + 1) * (n_columns + 2) // 2
    work = n_coefficients * max(multipliers.n_units, 200) * multipliers.n_draws
    fits_in_memory = products * max(products, multipliers.n_draws) <= _MAX_CELLS
    return fits_in_memory and n_coefficients > 3 * products and work > 5e8


def linear_bootstrap(
    fitter: Fitter, nuisance: Sequence[int], multipliers: Multipliers, runner: Runner
) -> LinearBootstrap:
    """Prepare the models of a linear `fitter`, which all hold the uncovered columns `nuisance`."""
    # A flaw of any submodel is one of the full model too, so columns that pass there pass everywhere.
    everything = np.arange(len(fitter.columns))
    reported = everything if fitter.absorbed is None else everything[~fitter.absorbed]
    status = fitter.covering_all().run(Block.of([everything])).table[:, state.STATUS]
    position = np.full(len(everything), _PROJECTED)
    position[reported[status != state.OK]] = _DOUBTFUL
    position[list(nuisance)] = _PROJECTED
    active = np.setdiff1d(reported[status == state.OK], nuisance)
    position[active] = np.arange(len(active))

    if remaining := np.intersect1d(nuisance, reported).tolist():
        fitter = absorb(fitter, remaining)[0]
    sample = fitter.sample
    columns = np.vstack([fitter.columns[active], sample.y - sample.offset])
    columns *= np.sqrt(sample.weights)
    columns /= np.maximum(np.sqrt(np.einsum("ji,ji->j", columns, columns)), 1e-300)[:, None]
    gram = columns @ columns.T
    if sample.clusters is None:  # a row's product sums independent repeats, so it varies as their root
        columns *= sample.repeats**-0.25
    moments = sum_moments(columns, gram, sample.clusters, multipliers, runner)
    return LinearBootstrap(moments, position, fitter.covered[active], multipliers.n_draws)


def sum_moments(
    columns: Floats, gram: Floats, clusters: Integers | None, multipliers: Multipliers, runner: Runner
) -> Moments:
    """The moments of `columns`, of which the last is the response."""
    left, right = np.tril_indices(len(columns))
    pair = np.zeros(gram.shape, np.int64)
    pair[left, right] = pair[right, left] = np.arange(len(left))
    fourth, perturbed = np.zeros((len(left), len(left))), np.zeros((len(left), multipliers.n_draws))
    job = partial(
        _chunk_moments, columns, None if clusters is None else index_clusters(clusters), multipliers
    )
    for own_fourth, own_perturbed in runner.local().map(job, multipliers.chunks, "rows"):
        fourth += own_fourth
        perturbed += own_perturbed

    arranged = aligned_zeros(len(left), -(-len(left) // 32) * 32)
    if clusters is None:  # for single rows, the order of the four factors is immaterial
        np.multiply(fourth, np.where(left == right, 1.0, 2.0)[:, None], out=arranged[:, : len(left)])
    else:
        for row, a, b in zip(arranged, left, right, strict=True):
            row[: len(left)] = (
                fourth[pair[left, a], pair[right, b]] + (a != b) * fourth[pair[left, b], pair[right, a]]
            )
    n_tiles = -(-multipliers.n_draws // _TILE)
    width = -(-multipliers.n_draws // (n_tiles * _UNROLLED)) * _UNROLLED
    tiles = aligned_zeros(n_tiles, len(left), width, dtype=np.float32)
    for tile, first in zip(tiles, range(0, n_tiles * width, width), strict=True):
        part = perturbed[:, first : first + width]
        tile[:, : part.shape[1]] = part
    return Moments(gram, pair, np.sqrt(fourth.diagonal()), arranged, tiles)


def _chunk_moments(
    columns: Floats, cluster_index: tuple[Integers, Integers] | None, multipliers: Multipliers, units: range
) -> tuple[Floats, Floats]:
    if cluster_index is None:
        part = columns[:, units.start : units.stop]
        products = np.vstack([part[: j + 1] * part[j] for j in range(len(part))])
    else:
        members, bounds = cluster_index[0], cluster_index[1][units.start : units.stop + 1]
        part, firsts = columns[:, members[bounds[0] : bounds[-1]]], bounds[:-1] - bounds[0]
        products = np.vstack(
            [np.add.reduceat(part[: j + 1] * part[j], firsts, axis=1) for j in range(len(part))]
        )
    return products @ products.T, products.astype(np.float32) @ multipliers.chunk(units)
