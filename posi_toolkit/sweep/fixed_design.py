"""Berk et al.'s constant: the largest t statistic over the submodels of a fixed design."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, chdtri, fdtrc, fdtri, stdtrit

from ..arrays import Floats
from ..engine import CrossProducts, Projection
from ..errors import InputError
from ..inference import Multipliers, Resampling, sum_products
from ..tolerances import ALIASED, TINY, TINY_SINGLE
from .bootstrap import Bootstrap
from .collection import Batch
from .reducers import Max, Total
from .submodels import Submodels
from .sweep import Measured, sweep

_MAX_CROSSED = 60  # with more columns, their products cost more than they save
_IN_SPAN = ALIASED / 10  # a squared singular value: a direction that a fit would keep must be kept here
_IDENTIFIED = 1e-9  # the share of a coefficient that may lie outside the span of its model
_ROOT_ERROR, _SLOPE_STEP = 1e-8, 0.001  # both far below the Monte Carlo error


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


def fixed_design_constant(collection: Submodels, df: float, run: Resampling) -> PosiConstant:
    """Simulate the noise in the span of the design, where alone it matters."""
    design, nuisance, covered = collection.design, collection.nuisance, collection.fitter.covered
    active = np.setdiff1d(np.arange(len(design.names)), nuisance)
    projection = Projection(design.columns[nuisance], np.ones(len(design.sample)), design.intercept)
    residuals = projection.residuals(design.columns[active])
    residuals /= np.maximum(np.linalg.norm(residuals, axis=1, keepdims=True), TINY)
    axes, sizes, _ = np.linalg.svd(np.asarray(np.linalg.qr(residuals.T, mode="r")).T, full_matrices=False)
    rank = int(np.count_nonzero(sizes**2 > _IN_SPAN))
    columns = np.zeros((len(design.names), rank))
    columns[active] = (axes * sizes)[:, :rank]
    if not columns[covered].any():
        raise _nothing_estimable()

    multipliers, products = Multipliers(run.seed, rank, run.n_draws), None
    if len(active) <= _MAX_CROSSED:
        # With residuals of 1 throughout, the linear bootstrap draws exactly these statistics.
        augmented = np.vstack([columns[active], np.ones(rank)])
        gram = augmented @ augmented.T
        gram[-1, :-1] = gram[:-1, -1] = 0.0
        sums = gram, *sum_products(augmented, None, multipliers, run.runner)
        products = CrossProducts(collection.fitter, sums, active, doubtful=active[:0])
    measure = _FixedDesign(collection, multipliers, products, columns=columns, nuisance=nuisance)
    by_size, count = sweep([measure], [Max(collection.space.max_size + 1), Total()], run.runner)
    if not by_size.any():
        raise _nothing_estimable()

    alpha = 1 - run.level
    scheffe = np.sqrt(chdtri(rank, alpha) if np.isinf(df) else rank * fdtri(rank, df, run.level))
    naive, bonferroni = -stdtrit(df, alpha / 2), -stdtrit(df, alpha / 2 / count)
    cosines = by_size.max(axis=0).astype(float) / np.linalg.norm(multipliers.matrix, axis=0)
    value, error = _solve(cosines, rank, df, alpha, scheffe)
    found = np.clip(value, naive, min(scheffe, bonferroni)), error, bonferroni, scheffe, naive
    return PosiConstant._make([*map(float, found), len(collection)])


def _nothing_estimable() -> InputError:
    return InputError("No covered coefficient can be estimated in any model. Give X columns that vary.")


def _solve(cosines: Floats, rank: int, df: float, alpha: float, scheffe: float) -> tuple[float, float]:
    """The noise's length is independent of its direction, so only the direction needs simulating."""

    def tails(constant: float) -> Floats:
        squares = (constant / np.maximum(cosines, TINY_SINGLE)) ** 2
        return chdtrc(rank, squares) if np.isinf(df) else fdtrc(rank, df, squares / rank)

    value = brentq(lambda constant: tails(constant).mean() - alpha, 0.0, 1.01 * scheffe, xtol=_ROOT_ERROR)
    at_value = tails(value)
    slope = (at_value.mean() - tails((1 + _SLOPE_STEP) * value).mean()) / (_SLOPE_STEP * value)
    return value, at_value.std() / np.sqrt(len(cosines)) / slope


@dataclass(frozen=True, eq=False, kw_only=True)
class _FixedDesign(Bootstrap):
    """`columns` are the design's, in coordinates of their span. It counts the covered coefficients."""

    columns: Floats
    nuisance: list[int]

    def __call__(self, part: range) -> Iterator[Measured]:
        count = self.collection.fitter.covered[self.collection.batch(part).block.members].sum()
        yield Measured(draws=np.zeros((0, self.multipliers.n_draws)), counts=count)
        yield from super().__call__(part)

    def draw(self, batch: Batch) -> Measured:
        """From the unit vector of each identified coefficient, also in models that are nearly singular."""
        block = batch.block.without(np.isin(batch.block.members, self.nuisance))
        widths, found = np.diff(block.bounds), [self.columns[:0]]
        for width in np.unique(widths[widths > 0]):
            members = block.members[block.bounds[:-1][widths == width, None] + np.arange(width)]
            left, sizes, right = np.linalg.svd(self.columns[members], full_matrices=False)
            left = np.where((sizes**2 > _IN_SPAN)[:, None], left, 0.0)
            identified = np.einsum("mjk,mjk->mj", left, left) > 1 - _IDENTIFIED
            rows = (left / np.maximum(sizes, TINY_SINGLE)[:, None]) @ right
            rows = rows[identified & self.collection.fitter.covered[members]]
            found.append(rows / np.linalg.norm(rows, axis=1, keepdims=True))
        draws = self.multipliers.apply(np.vstack(found).astype(np.float32))
        return Measured(draws=draws, groups=np.zeros(len(draws), np.int64))
