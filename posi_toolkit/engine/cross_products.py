"""Draws of linear models from the products of their columns, at a cost that is free of the rows."""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Booleans, Floats, Integers, aligned_zeros
from ..kernels.linear import DOUBTFUL, PROJECTED, Moments, Scratch, fold_linear
from ..kernels.linear_wald import fold_linear_wald
from ..models import Block
from .fitter import Fitter

_TILE, _UNROLLED = 512, 64  # draws: those that stay in the cache, and those in one turn of the inner loop
_VECTOR = 32  # products in one turn of the inner loop


class CrossProducts:
    """The `sums` over units of the `active` columns of a `fitter`, and then of its response.

    Those are the columns' Gram matrix; that of their pairwise products, in the order of `np.tril_indices`;
    and the products' draws. Models with a `doubtful` column are deferred. Any others were projected out.
    """

    def __init__(self, fitter: Fitter, sums: Sequence[Floats], active: Integers, doubtful: Integers) -> None:
        gram, fourth, perturbed = sums
        left, right = np.tril_indices(len(gram))
        pair = np.zeros(gram.shape, np.int64)
        pair[left, right] = pair[right, left] = np.arange(len(left))
        arranged = aligned_zeros(len(left), math.ceil(len(left) / _VECTOR) * _VECTOR)
        if fitter.sample.clusters is not None:
            for row, a, b in zip(arranged[:, : len(left)], left, right, strict=True):
                row[:] = fourth[pair[left, a], pair[right, b]]
                if a != b:
                    row += fourth[pair[left, b], pair[right, a]]
        else:  # for single rows, the order of the four factors is immaterial
            np.multiply(fourth, np.where(left == right, 1.0, 2.0)[:, None], out=arranged[:, : len(left)])

        n_tiles = math.ceil(perturbed.shape[1] / _TILE)
        width = math.ceil(perturbed.shape[1] / (n_tiles * _UNROLLED)) * _UNROLLED
        tiles = aligned_zeros(n_tiles, len(left), width, dtype=np.float32)
        for tile, first in zip(tiles, range(0, n_tiles * width, width), strict=True):
            part = perturbed[:, first : first + width]
            tile[:, : part.shape[1]] = part

        self._moments = Moments(gram, pair, np.sqrt(fourth.diagonal()), arranged, tiles)
        self._n_draws, self._width, self._active = perturbed.shape[1], width, active
        position = np.full(len(fitter.covered), PROJECTED)
        position[doubtful], position[active] = DOUBTFUL, np.arange(len(active))
        self._columns = position, fitter.covered[active]

    def work(self, width: float) -> float:
        """About how many multiplications the draws of a model of so many columns take."""
        projected = np.count_nonzero(self._columns[0] == PROJECTED)
        return float(self._n_draws * (width - projected + 2) ** 2)

    def maxima(self, block: Block) -> tuple[Floats, Booleans]:
        """Each draw's largest statistic by model size, and which models need the general kernel."""
        largest, deferred = self._outputs(block, block.sizes.max() + 1)
        fold_linear(self._moments, self._scratch(block), *self._columns, *block, largest, deferred)
        return largest[:, : self._n_draws], deferred

    def wald_maxima(self, block: Block, labels: Integers) -> tuple[Floats, Booleans]:
        """The same by dimension, for the Wald statistics of the columns that share one of `labels`."""
        largest, deferred = self._outputs(block, self._widest(block))
        buffers = np.zeros(len(largest), np.int64), aligned_zeros(self._width, dtype=np.float32)
        models = *self._columns, block.members, block.bounds, labels[self._active]
        fold_linear_wald(self._moments, self._scratch(block), *models, *buffers, largest, deferred)
        return largest[:, : self._n_draws], deferred

    def _outputs(self, block: Block, groups: int) -> tuple[Floats, Booleans]:
        length = len(self._moments.perturbed) * self._width
        return aligned_zeros(groups, length, dtype=np.float32), np.zeros(len(block.sizes), bool)

    def _widest(self, block: Block) -> int:
        """The most columns that a model has here, with the response."""
        return min(int(np.diff(block.bounds).max()), len(self._active)) + 1

    def _scratch(self, block: Block) -> Scratch:
        k, width = self._widest(block), self._width
        matrix, factor, meat = np.zeros((3, k, k))
        return Scratch(
            matrix=matrix,
            factor=factor,
            vectors=np.zeros((4, k)),
            meat=meat,
            all_meat=aligned_zeros(self._moments.fourth.shape[1]),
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
