"""Berk et al.'s constant: the largest t statistic over the submodels of a fixed design."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, chdtri, fdtrc, fdtri, stdtrit

from ..arrays import Booleans, Floats, Integers
from ..data import Design
from ..engine.absorb import Projection
from ..errors import InputError
from ..execution import Runner, blocks
from ..kernels.cholesky import ALIASED
from ..kernels.maxima import fold_rows
from ..models import Block, Collection
from .moments import LinearBootstrap, sum_moments
from .multipliers import Multipliers

_MAX_CROSSED = 60  # with more columns, their products cost more than they save


class PosiConstant(NamedTuple):
    """Multipliers of the classical standard errors that cover every submodel at once.

    Attributes
    ----------
    posi, error
        Berk et al.'s constant, and its Monte Carlo standard error.
    bonferroni, scheffe
        Two upper bounds: from the number of coefficients covered, and from the design's rank.
    naive
        The quantile for one coefficient.
    """

    posi: float
    error: float
    bonferroni: float
    scheffe: float
    naive: float
    n_models: int


def fixed_design_constant(
    design: Design, collection: Collection, df: float, level: float, seed: int, n_draws: int, runner: Runner
) -> PosiConstant:
    """Simulate the noise in the span of the design, where alone it matters."""
    nuisance = [column for column in collection.forced_columns if not collection.covered[column]]
    active = np.setdiff1d(np.arange(len(design.names)), nuisance)
    projection = Projection(design.columns[nuisance], np.ones(len(design.sample)), design.intercept)
    columns = projection.residuals(design.columns[active])
    columns /= np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-300)
    axes, sizes, _ = np.linalg.svd(np.asarray(np.linalg.qr(columns.T, mode="r")).T, full_matrices=False)
    columns = np.ascontiguousarray((axes * sizes)[:, sizes**2 > ALIASED / 10])
    rank = columns.shape[1]
    position = np.full(len(design.names), -1)
    position[active] = np.arange(len(active))

    multipliers, covered, crossed = Multipliers(seed, rank, n_draws), collection.covered[active], None
    if rank > 0 and len(active) <= _MAX_CROSSED:
        # With residuals of 1 throughout, the linear bootstrap draws exactly these statistics.
        augmented = np.vstack([columns, np.ones(rank)])
        gram = augmented @ augmented.T
        gram[-1, :-1] = gram[:-1, -1] = 0.0
        crossed = LinearBootstrap(
            sum_moments(augmented, gram, None, multipliers, runner), position, covered, n_draws
        )
    job = _ConstantJob(collection, columns, position, covered, multipliers, crossed)
    maxima, count = np.zeros(n_draws), 0
    for own, lines in runner.map(
        job, blocks(len(collection) * bool(rank), 2e9 / (n_draws * (collection.max_columns + 2) ** 2))
    ):
        maxima, count = np.maximum(maxima, own), count + lines
    if not maxima.any():
        raise InputError("No covered coefficient can be estimated in any model. Give X columns that vary.")

    alpha = 1 - level
    scheffe = np.sqrt(chdtri(rank, alpha) if np.isinf(df) else rank * fdtri(rank, df, level))
    naive, bonferroni = -stdtrit(df, alpha / 2), -stdtrit(df, alpha / 2 / count)
    cosines = maxima / np.linalg.norm(multipliers.matrix, axis=0)
    value, error = _solve(cosines, rank, df, alpha, scheffe)
    value = np.clip(value, naive, min(scheffe, bonferroni))
    return PosiConstant(
        float(value), float(error), float(bonferroni), float(scheffe), float(naive), len(collection)
    )


def _solve(cosines: Floats, rank: int, df: float, alpha: float, scheffe: float) -> tuple[float, float]:
    """The noise's length is independent of its direction, so only the direction needs simulating."""

    def tails(constant: float) -> Floats:
        squares = (constant / np.maximum(cosines, 1e-30)) ** 2
        return chdtrc(rank, squares) if np.isinf(df) else fdtrc(rank, df, squares / rank)

    value = brentq(lambda constant: tails(constant).mean() - alpha, 0.0, 1.01 * scheffe, xtol=1e-8)
    at_value = tails(value)
    slope = (at_value.mean() - tails(1.001 * value).mean()) / (0.001 * value)
    return value, at_value.std() / np.sqrt(len(cosines)) / slope


@dataclass(frozen=True, eq=False)
class _ConstantJob:
    collection: Collection
    columns: Floats
    position: Integers
    covered: Booleans
    multipliers: Multipliers
    crossed: LinearBootstrap | None

    def __call__(self, models: range) -> tuple[Floats, int]:
        """The maxima of some models, and how many coefficients they cover."""
        block = self.collection.block(models)
        block = Block(block.members, block.bounds, np.zeros_like(block.sizes))
        count = int(self.collection.covered[block.members].sum())
        maxima = np.zeros((1, self.multipliers.n_draws), np.float32)
        if self.crossed is not None:
            block = block.select(self.crossed.fold(block, maxima))
        directions = self._directions(block)
        for part in blocks(len(directions), 2**22 / self.multipliers.n_draws):
            draws = self.multipliers.apply(directions[part.start : part.stop])
            fold_rows(draws, np.zeros(len(part), np.int64), maxima)
        return maxima[0], count

    def _directions(self, block: Block) -> Floats:
        """The unit vector of each identified coefficient, also in models that are singular or nearly so."""
        places = self.position[block.members]
        bounds = np.r_[0, np.cumsum(places >= 0)][block.bounds]
        places, widths = places[places >= 0], np.diff(bounds)
        found = [np.zeros((0, self.columns.shape[1]))]
        for width in np.unique(widths[widths > 0]):
            members = places[bounds[:-1][widths == width, None] + np.arange(width)]
            left, sizes, right = np.linalg.svd(self.columns[members], full_matrices=False)
            left = left * (sizes**2 > ALIASED / 10)[:, None]
            identified = np.einsum("mjk,mjk->mj", left, left) > 1 - 1e-9
            rows = ((left / np.maximum(sizes, 1e-30)[:, None]) @ right)[identified & self.covered[members]]
            found.append(rows / np.linalg.norm(rows, axis=1, keepdims=True))
        return np.vstack(found).astype(np.float32)
