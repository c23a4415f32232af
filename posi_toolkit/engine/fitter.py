"""Fits any subsets of a design's columns, through the one kernel."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..arrays import Booleans, Floats, Integers, read_only
from ..kernels import state
from ..kernels.loops import derivative_loop, value_loop
from ..kernels.models import fit_models
from ..losses import Dispersion, Gaussian, SingleIndex
from ..models import Block, Design, Sample
from .fits import NO_COLUMN, Added, Fits, FittedRows
from .projection import Projection
from .weighting import reweight
from .workspace import RowIndex, Workspace, allocate, index_rows

# The last Newton step, in standard errors. It is still taken, so the estimate's error is about its
# square; the variances are those from just before it.
EXACT, QUICK = 1e-10, 1e-6

_DISPERSIONS = {Dispersion.PEARSON: state.PEARSON, Dispersion.RATIO: state.RATIO, Dispersion.ONE: state.UNIT}
_STEP_LIMIT = 0.02  # a converged step changes no row's log curvature by more
_SLOPE_ROUNDING, _PREDICTOR_ROUNDING = 1e-11, 1e-14  # relative, once a fit has converged


class Absorbed(NamedTuple):
    """Columns that were projected out of a linear problem. Its models then go without them."""

    columns: Booleans
    projection: Projection
    leverage: Floats | None  # each observation's, among those columns
    noise_floor: float  # that of the response before the projection


class Run(NamedTuple):
    """What the kernel leaves. The workspace is the last model's, and is for the engine alone."""

    fits: Fits
    workspace: Workspace
    rows: FittedRows


@dataclass(frozen=True, eq=False)
class Fitter:
    """A sample, its columns, and how to fit them. Safe to share among threads, and to pickle."""

    sample: Sample
    columns: Floats  # shaped (columns, rows); with `intercept`, the first is all ones and leads every model
    names: Sequence[Hashable]
    intercept: bool
    covered: Booleans  # the columns whose coefficients are reported
    own: Booleans  # the columns that a weight function sees
    start: Floats | None = None  # by column, and zero for any that some model lacks; by default a constant
    tolerance: float = EXACT  # draws are in single precision, so fits for them are always `QUICK`
    max_iterations: int = 200
    with_loss: bool = False  # whether to find each model's total loss
    absorbed: Absorbed | None = None
    penalty: Floats | None = None  # adds coef' penalty coef / 2 to the whole model, which has no intercept

    @classmethod
    def of(cls, design: Design, covered: Booleans | None = None) -> Self:
        """The fitter of a design, which reports every coefficient unless told otherwise."""
        own = np.ones(len(design.names), bool)
        own[list(design.base_columns)] = False
        covered = np.ones(len(own), bool) if covered is None else covered
        return cls(design.sample, design.columns, design.names, design.intercept, covered, own)

    @property
    def linear(self) -> bool:
        """Whether every model is least squares under one set of weights."""
        return isinstance(self.sample.family, Gaussian) and not self.sample.varies_by_model

    @property
    def whole(self) -> Block:
        """The block of the one model with every column."""
        return Block.of([range(len(self.columns))])

    @property
    def n_absorbed(self) -> int:
        return 0 if self.absorbed is None else int(self.absorbed.columns.sum())

    def present(self, block: Block) -> Block:
        """The same models, less any absorbed columns."""
        if self.absorbed is None:
            return block
        return block.without(np.isin(block.members, np.flatnonzero(self.absorbed.columns)))

    def warmed(self, base: Sequence[int]) -> Self:
        """The same, starting every model from the fit of the `base` columns that they share."""
        if not len(base) or self.linear or not self.sample.family.convex:
            return self
        estimates = self.covering_all().fit(Block.of([base])).estimate
        if np.isnan(estimates).any():
            return self
        start = np.zeros(len(self.columns))
        start[list(base)] = estimates
        return replace(self, start=start)

    def covering_all(self) -> Self:
        """The same, reporting every coefficient."""
        return replace(self, covered=np.ones(len(self.columns), bool))

    def without_clusters(self) -> Self:
        """The same estimates, more quickly, where no variance is needed."""
        return replace(self, sample=replace(self.sample, clusters=None))

    def fit(self, block: Block, added: Added | None = None, *, directions: bool = False) -> Fits:
        """Fit a block of models."""
        return self.run(block, added, directions=directions).fits

    def fitted_rows(self, block: Block, added: Added | None = None) -> tuple[Fits, FittedRows]:
        """The same, with every coefficient and every row, but without regard to clusters."""
        fits, _, rows = self.without_clusters().covering_all().run(block, added, by_row=True)
        return fits, rows

    def unweighted(self) -> Self:
        """The same, without any weight functions."""
        return replace(self, sample=self.sample_of([]))

    def run(
        self,
        block: Block,
        added: Added | None = None,
        *,
        directions: bool = False,
        contrasts: Floats | None = None,
        by_row: bool = False,
    ) -> Run:
        """Call the kernel. `contrasts` reports those of one model instead, and keeps their influences."""
        sample, observations = self.sample, self._observations
        if sample.varies_by_model:
            observations = np.array([_observations_of(self.sample_of(own, added)) for own in block.models()])
        extra = np.zeros((0, len(sample))) if added is None else added.values
        block, blank = self.present(block), len(self.columns) + len(extra)
        if (empty := np.diff(block.bounds) == 0).any():  # the kernel needs a column, so they get zeros
            members = np.insert(block.members, block.bounds[:-1][empty], blank)
            block = Block(members, block.bounds + np.r_[0, np.cumsum(empty)], block.sizes)
            extra = np.vstack([extra, np.zeros(len(sample))])
        k = int(np.diff(block.bounds).max())
        if contrasts is None:
            reported = np.concatenate([self.covered, np.ones(len(extra), bool)])[block.members]
            model, column = block.owners[reported], np.where(block.members == blank, NO_COLUMN, block.members)
            column, contrasts, kept = column[reported], np.zeros((0, k)), 1
        else:
            model, column = np.zeros(len(contrasts), np.int64), np.full(len(contrasts), NO_COLUMN)
            kept = max(len(contrasts), k)

        leverage = None if self.absorbed is None else self.absorbed.leverage
        workspace = allocate(sample, self._index, k, kept, leverage, self.penalty)
        table = np.empty((len(model), state.N_FIELDS))
        unit_rows = np.empty((len(model), sample.n_units if directions else 0), np.float32)
        rows = np.empty((len(block.sizes) if by_row else 0, len(FittedRows._fields), len(sample)))
        data = map(read_only, (self.columns, extra, observations, self._start))
        models = read_only(self.covered, bool), *(read_only(own, np.int64) for own in block[:2])
        problem = self.problem(quick=directions)
        fit_models(problem, *workspace, *data, *models, read_only(contrasts), table, unit_rows, rows)
        return Run(Fits.of(model, column, unit_rows, table), workspace, FittedRows(*rows.swapaxes(0, 1)))

    def sample_of(self, model: Sequence[int] | Integers, added: Added | None = None) -> Sample:
        """One model's sample, with any weight functions applied to its covariates."""
        if not self.sample.varies_by_model:
            return self.sample
        shared = len(self.columns)
        covariates = {self.names[j]: self.columns[j] for j in sorted(model) if j < shared and self.own[j]}
        if added is not None:
            seen = added.values if added.seen is None else added.seen
            covariates |= {added.names[j - shared]: seen[j - shared] for j in model if j >= shared}
        return reweight(self.sample, pd.DataFrame(covariates, index=self.sample.index, dtype=float))

    def problem(self, quick: bool = False) -> state.Problem:
        """The kernel's settings. They hold addresses, so they are made afresh in each process."""
        family, single = self.sample.family, self._single_index
        return state.Problem(
            derivative_loop=derivative_loop(single.pointwise_derivatives).address if single else 0,
            value_loop=value_loop(single.pointwise_value).address if single else 0,
            parameter=single.parameter if single else 0.0,
            convex=family.convex,
            quadratic=isinstance(family, Gaussian),
            intercept=bool(self.intercept),
            centred=bool(self.intercept or single is None),
            has_offset=bool(self._observations[0, 2].any() or self.sample.varies_by_model),
            weighted=bool(self.sample.varies_by_model or (self.sample.weights != 1).any()),
            dispersion=self._dispersion,
            with_loss=self.with_loss,
            absorbed_rank=0 if self.absorbed is None else len(self.absorbed.projection.basis),
            max_iterations=self.max_iterations,
            tolerance=QUICK if quick else self.tolerance,
            step_limit=np.inf if family.curvature == 0 else _STEP_LIMIT / (family.curvature or 1.0),
            noise_floor=self.noise_floor,
        )

    @cached_property
    def noise_floor(self) -> float:
        """The sum of squared slopes below which a fit is perfect but for rounding."""
        if self._single_index is None:
            return 0.0
        sample = self.sample
        eta = sample.offset + self._constant_start
        slope, curve = self._single_index.derivatives(eta, sample.y)
        size = np.abs(eta) + (0.0 if sample.family.in_response_units else 1.0)
        with np.errstate(all="ignore"):  # an extreme offset can overflow here, and still be fitted
            rounding = _SLOPE_ROUNDING * np.abs(slope) + _PREDICTOR_ROUNDING * np.abs(curve) * size
            floor = np.sum((sample.weights * rounding) ** 2)
        return float(np.nan_to_num(floor, posinf=0.0)) + (self.absorbed.noise_floor if self.absorbed else 0.0)

    @property
    def _single_index(self) -> SingleIndex | None:
        return self.sample.family if isinstance(self.sample.family, SingleIndex) else None

    @cached_property
    def _constant_start(self) -> float:
        sample = self.sample
        if not self.intercept or self._single_index is None:
            return 0.0
        return self._single_index.start(sample.y, sample.weights) - float(sample.offset.mean())

    @cached_property
    def _start(self) -> Floats:
        if self.start is not None:
            return self.start
        return np.where(np.arange(len(self.columns)) == 0, self._constant_start, 0.0)

    @cached_property
    def _dispersion(self) -> int:
        return state.UNIT if self.sample.binary else _DISPERSIONS[self.sample.family.dispersion]

    @cached_property
    def _observations(self) -> Floats:
        return np.array([_observations_of(self.sample)])

    @cached_property
    def _index(self) -> RowIndex:
        return index_rows(self.sample)


def _observations_of(sample: Sample) -> tuple[Floats, Floats, Floats]:
    # A conditional likelihood ignores a constant, which could only overflow.
    offset = sample.offset - sample.offset.mean() if sample.family.conditional else sample.offset
    return sample.y, sample.weights, offset
