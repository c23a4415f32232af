"""Fits any subsets of a design's columns, through the one kernel."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..arrays import Booleans, Floats, Integers, blocks, joined, read_only
from ..kernels import state
from ..kernels.loops import derivative_loop, value_loop
from ..kernels.models import fit_models
from ..losses import Dispersion, Gaussian, SingleIndex
from ..models import Block, Design, Sample
from .fits import Added, Fits, FittedRows
from .observations import observations_of, rounding_of, starting_level, with_responses
from .profiled import Profiled
from .projection import Projection
from .request import Request
from .two_way import combined
from .ways import Way, ways_of
from .weighting import reweight
from .within import Within
from .workspace import Workspace, allocate

# The last Newton step, in standard errors. It is still taken, so the estimate's error is about its
# square; the variances are those from just before it.
EXACT, QUICK = 1e-10, 1e-6

_DISPERSIONS = {Dispersion.PEARSON: state.PEARSON, Dispersion.RATIO: state.RATIO, Dispersion.ONE: state.UNIT}
_STEP_LIMIT = 0.02  # a converged step changes no row's log curvature by more
_PROFILED_CELLS = 2**18  # of the models whose effects are fitted side by side


class Absorbed(NamedTuple):
    """Columns, or fixed effects, that were projected out of a linear problem. Its models go without them."""

    columns: Booleans
    projection: Projection | Within
    rank: int
    jackknife: Sequence[Floats]  # for each of the fitter's ways, as from `Way.absorbed`; or none
    noise_floor: float  # that of the response before the projection
    ways: Sequence[Way] = ()  # those of the sample with its effects, whose rows are sorted by cell


class Run(NamedTuple):
    """What the kernel leaves. The workspace and `columns` are the last model's, and for the engine alone."""

    fits: Fits
    workspace: Workspace
    rows: FittedRows
    columns: Floats  # as the kernel saw them, if the model has every one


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
    declared: Floats | None = None  # contrasts by column, each reported in the models that hold its columns
    start_eta: Floats | None = None  # with fixed effects, the predictors that go with `start`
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

    @property
    def needed(self) -> Booleans:
        """The columns that are reported, alone or in a contrast."""
        return self.covered if self.declared is None else self.covered | self.declared.any(axis=0)

    def present(self, block: Block) -> Block:
        """The same models, less any absorbed columns."""
        if self.absorbed is None:
            return block
        return block.without(np.isin(block.members, np.flatnonzero(self.absorbed.columns)))

    def warmed(self, base: Sequence[int]) -> Self:
        """The same, starting every model from the fit of the `base` columns that they share."""
        with_effects = self.sample.effects is not None
        if not (len(base) or with_effects) or self.linear or not self.sample.family.convex:
            return self
        fits, rows = self.fitted_rows(Block.of([base]))
        if np.isnan(estimates := fits.estimate[: len(base)]).any() or np.isnan(fits.hc0).all():
            return self
        start = np.zeros(len(self.columns))
        start[list(base)] = estimates
        return replace(self, start=start, start_eta=rows.eta[0] if with_effects else None)

    def covering_all(self) -> Self:
        """The same, reporting every coefficient."""
        return replace(self, covered=np.ones(len(self.columns), bool), declared=None)

    def without_clusters(self) -> Self:
        """The same estimates, more quickly, where no variance is needed."""
        return replace(self, sample=self.sample.clustered_by(None))

    def fit(
        self,
        block: Block,
        added: Added | None = None,
        *,
        directions: bool = False,
        responses: Floats | None = None,
    ) -> Fits:
        """Fit a block of models: to the sample's response, or each to its row of `responses`."""
        return self._in_parts(block, added, responses, directions=directions)[0]

    def fitted_rows(
        self, block: Block, added: Added | None = None, responses: Floats | None = None
    ) -> tuple[Fits, FittedRows]:
        """The same, with every coefficient and every row, but without regard to clusters."""
        return self.without_clusters().covering_all()._in_parts(block, added, responses, by_row=True)

    def unweighted(self) -> Self:
        """The same, without any weight functions."""
        return replace(self, sample=self.sample_of([]))

    def run(
        self,
        block: Block,
        added: Added | None = None,
        responses: Floats | None = None,
        *,
        directions: bool = False,
        contrasts: Floats | None = None,
        by_row: bool = False,
    ) -> list[Run]:
        """Call the kernel for each way. `contrasts` reports those of one model, with their influences."""
        request, kept = self._request(block, added, responses), 1
        if contrasts is not None:
            request, kept = request.of_contrasts(contrasts), max(len(contrasts), request.width)
        problem = self.problem(directions, request.models.observations)
        call = partial(self._call_kernel, problem, kept=kept, directions=directions, by_row=by_row)
        if self.sample.effects is None:
            jackknife = self.absorbed.jackknife if self.absorbed else ()
            return [
                call(request, *own) for own in itertools.zip_longest(self.ways, jackknife[: len(self.ways)])
            ]
        eta = self.start_eta if responses is None else None
        profiled = Profiled.of(request, self.sample, self.columns, problem, eta)
        runs = [call(profiled.request, way, way.absorbed(profiled.found.within)) for way in self.ways]
        for run in runs:
            run.rows.eta[:] = profiled.found.eta[: len(run.rows.eta)]
        columns = profiled.request.models.extra
        return [run._replace(fits=profiled.judged(run.fits), columns=columns) for run in runs]

    def _call_kernel(
        self,
        problem: state.Problem,
        request: Request,
        way: Way,
        jackknife: Floats | None,
        *,
        kept: int,
        directions: bool,
        by_row: bool,
    ) -> Run:
        n, count = len(self.sample), len(request.model)
        workspace = allocate(way.sample, way.index, request.width, kept, self.penalty)
        table = np.empty((count, state.N_FIELDS))
        units = np.empty((count, way.sample.n_units if directions and not way.subtracted else 0), np.float32)
        rows = np.empty((len(request.models.ranks) if by_row else 0, len(FittedRows._fields), n))
        absorbed = read_only(np.zeros((0, 2, n)) if jackknife is None else jackknife)
        given = read_only(self.columns), request.for_kernel(), absorbed
        fit_models(problem, *workspace, *given, table, units, rows)
        fits = Fits.of(request.model, request.column, units, table)
        return Run(fits, workspace, FittedRows(*rows.swapaxes(0, 1)), self.columns)

    def _in_parts(
        self, block: Block, added: Added | None, responses: Floats | None, **wanted: Any
    ) -> tuple[Fits, FittedRows]:
        """With fixed effects each model takes a copy of its columns, so only a few are fitted at once."""
        count, found = len(block.sizes), []
        cells = len(self.sample) * (np.diff(block.bounds).max() + 1)
        for part in blocks(count, count if self.sample.effects is None else _PROFILED_CELLS / cells):
            own = None if responses is None else responses[part.start : part.stop]
            runs = self.run(block.part(part), added, own, **wanted)
            fits = runs[0].fits if len(runs) == 1 else combined(*(run.fits for run in runs))
            found.append((fits._replace(model=fits.model + part.start), runs[0].rows))
        all_fits, rows = zip(*found, strict=True)
        return found[0] if len(found) == 1 else (joined(all_fits), joined(rows))

    def _request(self, block: Block, added: Added | None, responses: Floats | None) -> Request:
        sample, observations = self.sample, self._observations
        if sample.varies_by_model:
            observations = np.array([observations_of(self.sample_of(own, added)) for own in block.models()])
        if responses is not None:
            observations = with_responses(observations, responses, sample)
        extra = np.zeros((0, len(sample))) if added is None else added.every
        covered = np.r_[self.covered, np.arange(len(extra)) < (0 if added is None else len(added.values))]
        start, rank = np.r_[self._start, np.zeros(len(extra))], self.absorbed.rank if self.absorbed else 0
        request = Request.of(self.present(block), extra, observations, start, covered, self.declared, rank)
        if responses is not None and self.intercept:
            request.models.start[request.models.bounds[:-1]] = self._levels(observations)
        return request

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

    def problem(self, quick: bool = False, observations: Floats | None = None) -> state.Problem:
        """The kernel's settings. They hold addresses, so they are made afresh in each process."""
        sample, family, single = self.sample, self.sample.family, self._single_index
        floor, with_effects = self.noise_floor, sample.effects is not None
        if observations is not None and observations is not self._observations:
            floor = rounding_of(family, observations, self._levels(observations))
        return state.Problem(
            derivative_loop=derivative_loop(single.pointwise_derivatives).address if single else 0,
            value_loop=value_loop(single.pointwise_value).address if single else 0,
            parameter=single.parameter if single else 0.0,
            convex=family.convex,
            quadratic=isinstance(family, Gaussian),
            intercept=bool(self.intercept),
            centred=bool(self.intercept or single is None),
            has_offset=bool(self._observations[0, 2].any() or sample.varies_by_model or with_effects),
            weighted=bool(sample.varies_by_model or (sample.weights != 1).any()),
            dispersion=self._dispersion,
            with_loss=self.with_loss,
            absorbed=self.absorbed is not None or with_effects,
            max_iterations=self.max_iterations,
            tolerance=QUICK if quick else self.tolerance,
            step_limit=np.inf if family.curvature == 0 else _STEP_LIMIT / (family.curvature or 1.0),
            noise_floor=floor,
        )

    @cached_property
    def ways(self) -> Sequence[Way]:
        """The sets of units that the variances are summed over."""
        if self.absorbed and self.absorbed.ways and self.sample.clusters is not None:
            return self.absorbed.ways
        return ways_of(self.sample)

    @cached_property
    def noise_floor(self) -> float:
        """The sum of squared slopes below which a fit is perfect but for rounding."""
        before = self.absorbed.noise_floor if self.absorbed else 0.0
        return rounding_of(self.sample.family, self._observations, self._levels(self._observations)) + before

    @property
    def _single_index(self) -> SingleIndex | None:
        return self.sample.family if isinstance(self.sample.family, SingleIndex) else None

    @cached_property
    def _start(self) -> Floats:
        if self.start is not None:
            return self.start
        return np.where(np.arange(len(self.columns)) < self.intercept, self._levels(self._observations), 0.0)

    def _levels(self, observations: Floats) -> Floats:
        """For each model's observations, a constant to start from, if the models have one."""
        if not self.intercept and self.sample.effects is None:
            return np.zeros(len(observations))
        return np.array([starting_level(self.sample.family, *own) for own in observations])

    @cached_property
    def _dispersion(self) -> int:
        return state.UNIT if self.sample.binary else _DISPERSIONS[self.sample.family.dispersion]

    @cached_property
    def _observations(self) -> Floats:
        return np.array([observations_of(self.sample)])
