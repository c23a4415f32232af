"""Every model of a collection: the sweep for the bootstrap's maxima, and the tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Booleans, Floats, Integers
from ..data import Design
from ..engine import STATUS_NAMES, Fitter
from ..engine.absorb import absorb_if_quicker
from ..engine.fitter import QUICK
from ..engine.weighting import varies_by_model
from ..execution import Runner, blocks
from ..kernels import state
from ..kernels.maxima import fold_rows
from ..models import Block, Collection
from .extremes import allowances
from .moments import LinearBootstrap, linear_bootstrap, worthwhile
from .multipliers import Multipliers

_PROBES = 101
_TALL = 30_000  # rows past which a block's time matters less than making its multipliers again


class Sweep(NamedTuple):
    """The maxima, shaped (model sizes, draws), and how many models each status first flagged."""

    maxima: Floats
    flagged: Integers


@dataclass(frozen=True, eq=False)
class Submodels:
    """A design with its collection of models.

    Attributes
    ----------
    fitter
        Reports the covered coefficients. It may have absorbed columns that the design still holds.
    """

    design: Design
    collection: Collection
    fitter: Fitter

    @classmethod
    def of(cls, design: Design, collection: Collection) -> Self:
        """Prepare whatever the models share."""
        forced = collection.forced_columns
        fitter = absorb_if_quicker(Fitter.of(design, collection.covered), design, forced)[0]
        return cls(design, collection, fitter.warmed(forced))

    @cached_property
    def n_coefficients(self) -> float:
        """About how many coefficients are covered in all, judged from a hundred evenly spaced models."""
        some = self.collection.probes(_PROBES)
        return float(len(self.collection) * self.collection.covered[some.members].sum() / len(some.sizes))

    @cached_property
    def allowances(self) -> Floats:
        """By column, the factor by which guarded simultaneous intervals allow for extreme units."""
        fitter = replace(self.fitter, covered=self.collection.covered, tolerance=QUICK)
        return allowances(self.design, fitter, self.collection.probes(_PROBES))

    def table(self, columns: Sequence[int]) -> tuple[Integers, Floats]:
        """One model's covered columns, in the design's order, and their rows of the kernel's table."""
        _, reported, table = self._tabulate(Block.of([columns]))
        return reported, table

    def tables(self, runner: Runner) -> Iterator[tuple[Integers, Integers, Integers, Floats]]:
        """The same for every model, a block at a time, after each row's model number and model size."""
        parts = self.parts(4096)
        for part, (block, (models, reported, table)) in zip(
            parts, runner.map(self._tabulate_range, parts), strict=True
        ):
            yield models + part.start, block.sizes[models], reported, table

    def parts(self, coefficients: float) -> list[range]:
        """Blocks of about so many coefficients, or fewer if they would take long to fit."""
        collection = self.collection
        width = collection.max_columns - (0 if self.fitter.absorbed is None else self.fitter.absorbed.sum())
        rows = len(self.design.sample)
        affordable = 1e9 / (min(rows, _TALL) * (width + 8) ** 2)
        if varies_by_model(self.design.sample):  # each model then holds its own copy of the sample
            affordable = min(affordable, 2**22 / rows)
        return blocks(len(collection), min(coefficients * len(collection) / self.n_coefficients, affordable))

    def plan(
        self, multipliers: Multipliers, runner: Runner, shortcut: bool | None = None
    ) -> tuple[LinearBootstrap | None, list[range], int]:
        """A sweep's cross-products if they pay, its blocks, and how many models the general kernel takes.

        `shortcut` forces cross-products on or off.
        """
        collection, sample = self.collection, self.design.sample
        nuisance = [column for column in collection.forced_columns if not collection.covered[column]]
        if shortcut is None:
            shortcut = self.fitter.linear and worthwhile(
                len(self.design.names) - len(nuisance), self.n_coefficients, multipliers
            )
        parts = self.parts(multipliers.rows_per_block(len(sample)))
        if not shortcut:
            return None, parts, len(parts[0])
        size = 2e8 / (multipliers.n_draws * (collection.max_columns - len(nuisance) + 2) ** 2)
        linear = linear_bootstrap(self.fitter, nuisance, multipliers, runner)
        return linear, blocks(len(collection), size), len(parts[0])

    def sweep(self, multipliers: Multipliers, runner: Runner, shortcut: bool | None = None) -> Sweep:
        """Fit every model, and fold its draws into the maxima."""
        linear, parts, batch = self.plan(multipliers, runner, shortcut)
        job = _SweepJob(self.collection, replace(self.fitter, tolerance=QUICK), multipliers, batch, linear)
        total_sweep = job.empty()
        for sweep in runner.map(job, parts):
            np.maximum(total_sweep.maxima, sweep.maxima, out=total_sweep.maxima)
            total_sweep.flagged[:] += sweep.flagged
        return total_sweep

    def _tabulate_range(self, models: range) -> tuple[Block, tuple[Integers, Integers, Floats]]:
        block = self.collection.block(models)
        return block, self._tabulate(block)

    def _tabulate(self, block: Block) -> tuple[Integers, Integers, Floats]:
        models, columns = covered_lines(block, self.fitter)
        order = np.lexsort((columns, models))
        return models[order], columns[order], self.fitter.run(block).table[order]


def covered_lines(block: Block, fitter: Fitter) -> tuple[Integers, Integers]:
    """For each row that the kernel reports, its model's place in the block and its column."""
    covered = fitter.covered[block.members]
    return np.repeat(np.arange(len(block.sizes)), np.diff(block.bounds))[covered], block.members[covered]


def in_batches(block: Block, deferred: Booleans | None, batch: int) -> Iterator[Block]:
    """What is left for the general kernel: the `deferred` models, or without cross-products all of them."""
    if deferred is None:
        yield block
        return
    places = np.flatnonzero(deferred)
    for part in blocks(len(places), batch):
        yield block.select(np.isin(np.arange(len(deferred)), places[part]))


@dataclass(frozen=True, eq=False)
class _SweepJob:
    collection: Collection
    fitter: Fitter
    multipliers: Multipliers
    batch: int
    linear: LinearBootstrap | None

    def empty(self) -> Sweep:
        maxima = np.zeros((self.collection.max_size + 1, self.multipliers.n_draws), np.float32)
        return Sweep(maxima, np.zeros(len(STATUS_NAMES), np.int64))

    def __call__(self, models: range) -> Sweep:
        sweep, block = self.empty(), self.collection.block(models)
        deferred = None if self.linear is None else self.linear.fold(block, sweep.maxima)
        for part in in_batches(block, deferred, self.batch):
            self._fold(part, sweep)
        return sweep

    def _fold(self, block: Block, sweep: Sweep) -> None:
        fits = self.fitter.run(block, directions=True)
        models = covered_lines(block, self.fitter)[0]
        fold_rows(self.multipliers.apply(fits.directions), block.sizes[models], sweep.maxima)
        flagged = np.flatnonzero(fits.table[:, state.STATUS] != state.OK)
        first = flagged[np.unique(models[flagged], return_index=True)[1]]
        np.add.at(sweep.flagged, fits.table[first, state.STATUS].astype(int), 1)
