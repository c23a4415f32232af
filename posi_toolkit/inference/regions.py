"""The bootstrap's maxima of Wald statistics, over groups of coefficients in every model."""

import copy
import functools
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from ..arrays import Floats, Integers
from ..engine import Fitter
from ..engine.fitter import QUICK
from ..execution import Runner
from ..kernels import state
from ..models import Block, Collection
from .moments import LinearBootstrap
from .multipliers import Multipliers
from .submodels import Submodels, covered_lines, in_batches
from .variance import normal_scale

_SPANNED = 1e-11  # smaller eigenvalues are the rounding of single-precision influences


def covering_all(submodels: Submodels) -> Submodels:
    """The same models, with every coefficient covered."""
    collection = copy.copy(submodels.collection)
    collection.covered = np.ones_like(collection.covered)
    return Submodels.of(submodels.design, collection)


def wald_maxima(
    submodels: Submodels,
    groups: Integers,
    multipliers: Multipliers,
    runner: Runner,
    shortcut: bool | None = None,
) -> Floats:
    """Each draw's largest Wald statistic, as a two-sided normal deviate, so that dimensions compete fairly.

    `groups` has a label for each column. A model's covered coefficients with one label form one statistic.
    """
    linear, parts, batch = submodels.plan(multipliers, runner, shortcut)
    job = _WaldJob(
        submodels.collection, replace(submodels.fitter, tolerance=QUICK), groups, multipliers, batch, linear
    )
    largest = functools.reduce(np.maximum, runner.map(job, parts)).astype(float)
    ranks = np.flatnonzero(largest.any(axis=1))
    return normal_scale(chdtrc(ranks[:, None], largest[ranks]) / 2, largest[ranks]).max(axis=0, initial=0.0)


@dataclass(frozen=True, eq=False)
class _WaldJob:
    collection: Collection
    fitter: Fitter
    groups: Integers
    multipliers: Multipliers
    batch: int
    linear: LinearBootstrap | None

    def __call__(self, models: range) -> Floats:
        """The largest squares of each rank. They become deviates only at the end, which is far cheaper."""
        block = self.collection.block(models)
        most = min(self.collection.max_columns, int(self.collection.covered.sum()))
        largest = np.zeros((most + 1, self.multipliers.n_draws), np.float32)
        deferred = None if self.linear is None else self.linear.fold_wald(block, self.groups, largest)
        for part in in_batches(block, deferred, self.batch):
            self._fold(part, largest)
        return largest

    def _fold(self, block: Block, largest: Floats) -> None:
        fits = self.fitter.run(block, directions=True)
        draws = self.multipliers.apply(fits.directions)
        model, column = covered_lines(block, self.fitter)
        usable = np.flatnonzero(fits.table[:, state.STATUS] == state.OK)
        keys = (model * (self.groups.max() + 1) + self.groups[column])[usable]
        usable = usable[np.argsort(keys, kind="stable")]
        counts = np.unique(keys, return_counts=True)[1]
        firsts = np.cumsum(counts) - counts

        for count in np.unique(counts):
            lines = usable[firsts[counts == count, None] + np.arange(count)]
            directions = fits.directions[lines].astype(float)
            sizes, axes = np.linalg.eigh(directions @ directions.mT)
            spanned = sizes > _SPANNED
            whiten = axes.mT * (spanned / np.sqrt(np.maximum(sizes, _SPANNED)))[..., None]
            whitened = whiten.astype(np.float32) @ draws[lines]
            squares, ranks = np.einsum("mjb,mjb->mb", whitened, whitened), spanned.sum(axis=1)
            for rank in np.unique(ranks).tolist():
                np.maximum(largest[rank], squares[ranks == rank].max(axis=0), out=largest[rank])
