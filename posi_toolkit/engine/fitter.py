"""Fits any subsets of a design's columns, through the one kernel."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..arrays import Booleans, Floats, Integers, read_only
from ..data import Design, Sample
from ..kernels import state
from ..kernels.loops import derivative_loop, value_loop
from ..kernels.models import fit_models
from ..losses import Cox, Dispersion, Gaussian, SingleIndex
from ..models import Block
from .weighting import reweight, varies_by_model
from .workspace import RiskIndex, Workspace, allocate, index_clusters, index_risk_sets

# The last Newton step, in standard errors. It is still taken, so the estimate's error is about its
# square; the variances are those from just before it.
EXACT, QUICK = 1e-10, 1e-6

_DISPERSIONS = {Dispersion.PEARSON: state.PEARSON, Dispersion.RATIO: state.RATIO, Dispersion.ONE: state.UNIT}


class Fits(NamedTuple):
    """What a run leaves.

    Attributes
    ----------
    table
        A row for each covered coefficient or contrast, with the columns named in `kernels.state`.
    directions
        The same rows' influences, scaled to length 1, in single precision; empty unless asked for.
    workspace
        The last model's state.
    by_row
        Shaped (models, 4, rows): the predictors, weights, slopes and curvatures; empty unless asked for.
    """

    table: Floats
    directions: Floats
    workspace: Workspace
    by_row: Floats


@dataclass(frozen=True, eq=False)
class Fitter:
    """A sample, its columns, and how to fit them. Safe to share among threads, and to pickle.

    Attributes
    ----------
    columns
        Shaped (columns, rows). With `intercept`, the first is all ones and leads every model.
    covered
        The columns whose coefficients are reported.
    own
        The columns that a weight function sees.
    start
        Where Newton's method sets out, by column; None for the constant that suits the response.
        It must be zero for any column that some model lacks.
    with_loss
        Whether the table gives each model's total loss at its fit.
    absorbed, absorbed_rank, absorbed_leverage
        The columns already projected out of a linear problem, which models then go without, and each
        observation's leverage among them.
    inherited_noise
        The noise floor of the response before that projection.
    penalty
        A matrix P that adds coef' P coef / 2 to the objective of the model with every column.
        Only for a fitter without an intercept.
    """

    sample: Sample
    columns: Floats
    names: Sequence[Hashable]
    intercept: bool
    covered: Booleans
    own: Booleans
    start: Floats | None = None
    tolerance: float = EXACT
    max_iterations: int = 200
    with_loss: bool = False
    absorbed: Booleans | None = None
    absorbed_rank: int = 0
    absorbed_leverage: Floats | None = None
    inherited_noise: float = 0.0
    penalty: Floats | None = None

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
        return isinstance(self.sample.family, Gaussian) and not varies_by_model(self.sample)

    def warmed(self, base: Sequence[int]) -> Self:
        """The same, starting every model from the fit of the `base` columns that they share."""
        if not len(base) or self.linear or not self.sample.family.convex:
            return self
        estimates = self.covering_all().run(Block.of([base])).table[:, state.ESTIMATE]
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

    def run(
        self,
        block: Block,
        features: Floats | None = None,
        feature_names: Sequence[Hashable] = (),
        *,
        directions: bool = False,
        contrasts: Floats | None = None,
        keep_influence: bool = False,
        by_row: bool = False,
        weighed_by: Floats | None = None,
    ) -> Fits:
        """Fit a block of models. Column numbers past the fitter's own refer to the rows of `features`.

        `contrasts` reports those combinations of a single model's coefficients instead, and
        `keep_influence` leaves each reported row's influences in the workspace. A weight function sees
        `weighed_by`, if given, in place of the features.
        """
        sample = self.sample
        features = np.zeros((0, len(sample))) if features is None else features
        observations = self._observations
        if varies_by_model(sample):
            seen = features if weighed_by is None else weighed_by
            samples = [self.sample_of(model, seen, feature_names) for model in block.models()]
            observations = np.array([_observations_of(own) for own in samples])
        members, bounds = block.members, block.bounds
        if self.absorbed is not None:
            kept = ~np.r_[self.absorbed, np.zeros(len(features), bool)][members]
            members, bounds = members[kept], np.r_[0, np.cumsum(kept)][bounds]
        k = int(np.diff(bounds).max())
        if contrasts is None:
            lines, contrasts = (
                int(np.r_[self.covered, np.ones(len(features), bool)][members].sum()),
                np.zeros((0, k)),
            )
        else:
            lines = len(contrasts)
        kept_rows = max(len(contrasts), k) if keep_influence else 1
        workspace = allocate(
            sample, k, kept_rows, self._risk_index, self._cluster_index, self.absorbed_leverage, self.penalty
        )
        table = np.empty((lines, state.N_FIELDS))
        unit_rows = np.empty((lines, sample.n_units if directions else 0), np.float32)
        row_values = np.empty((len(block.sizes) * by_row, 4, len(sample)))
        fit_models(
            self.problem(),
            *workspace,
            *map(read_only, (self.columns, features, observations, self._start)),
            read_only(self.covered, bool),
            read_only(members, np.int64),
            read_only(bounds, np.int64),
            read_only(contrasts),
            table,
            unit_rows,
            row_values,
        )
        return Fits(table, unit_rows, workspace, row_values)

    def fitted_rows(self, block: Block) -> Floats:
        """`Fits.by_row` for models that may have no columns at all. Weight functions play no part."""
        plain = replace(self, sample=self.sample_of([])).without_clusters()
        with_blank = Block.of([model.tolist() or [len(self.columns)] for model in block.models()])
        return plain.run(with_blank, np.zeros((1, len(self.sample))), by_row=True).by_row

    def sample_of(
        self,
        model: Sequence[int] | Integers,
        features: Floats | None = None,
        feature_names: Sequence[Hashable] = (),
    ) -> Sample:
        """One model's sample, with any weight functions applied to its covariates."""
        if not varies_by_model(self.sample):
            return self.sample
        shared = len(self.columns)
        covariates = {self.names[j]: self.columns[j] for j in sorted(model) if j < shared and self.own[j]}
        if features is not None:
            covariates |= {feature_names[j - shared]: features[j - shared] for j in model if j >= shared}
        return reweight(self.sample, pd.DataFrame(covariates, index=self.sample.index, dtype=float))

    def problem(self) -> state.Problem:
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
            has_offset=bool(self._observations[0, 2].any() or varies_by_model(self.sample)),
            weighted=bool(varies_by_model(self.sample) or (self.sample.weights != 1).any()),
            dispersion=self._dispersion,
            with_loss=self.with_loss,
            absorbed_rank=int(self.absorbed_rank),
            max_iterations=self.max_iterations,
            tolerance=self.tolerance,
            step_limit=np.inf if family.curvature == 0 else 0.02 / (family.curvature or 1.0),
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
        on_link_scale = not sample.family.in_response_units
        with np.errstate(all="ignore"):  # an extreme offset can overflow here, and still be fitted
            rounding = 1e-11 * np.abs(slope) + 1e-14 * np.abs(curve) * (np.abs(eta) + on_link_scale)
            floor = np.sum((sample.weights * rounding) ** 2)
        return float(np.nan_to_num(floor, posinf=0.0)) + self.inherited_noise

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
        return (
            self._constant_start * (np.arange(len(self.columns)) == 0) if self.start is None else self.start
        )

    @cached_property
    def _dispersion(self) -> int:
        return state.UNIT if self.sample.binary else _DISPERSIONS[self.sample.family.dispersion]

    @cached_property
    def _observations(self) -> Floats:
        return np.array([_observations_of(self.sample)])

    @cached_property
    def _risk_index(self) -> RiskIndex | None:
        family = self.sample.family
        return index_risk_sets(self.sample, family.ties == "efron") if isinstance(family, Cox) else None

    @cached_property
    def _cluster_index(self) -> tuple[Integers, Integers] | None:
        return None if self.sample.clusters is None else index_clusters(self.sample.clusters)


def _observations_of(sample: Sample) -> tuple[Floats, Floats, Floats]:
    # A conditional likelihood ignores a constant, which could only overflow.
    offset = sample.offset - sample.offset.mean() if sample.family.conditional else sample.offset
    return sample.y, sample.weights, offset
