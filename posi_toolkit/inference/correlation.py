"""Simultaneous intervals for the features' correlations with the response: the paper's (27)."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..engine.weighting import varies_by_model
from ..engine.workspace import index_clusters
from ..errors import InputError
from ..execution import Runner
from ..kernels import state
from ..kernels.report import MIN_CLUSTERS
from ..losses import Gaussian
from .critical import Maxima
from .marginal import Marginals
from .multipliers import Multipliers
from .residuals import Residualiser
from .variance import Estimates, guard, limit_df


def correlations(marginals: Marginals, multipliers: Multipliers, runner: Runner) -> tuple[Estimates, Maxima]:
    """Fisher's z of each column's partial correlation given the covariates, and the bootstrap's maxima."""
    sample = marginals.design.sample
    if sample.family.conditional or varies_by_model(sample) or sample.has_trials:
        raise InputError(
            "Correlations are not defined for Cox models, matched sets, trials or weight functions. "
            "Use max_effect()."
        )
    if sample.has_offset and not isinstance(sample.family, Gaussian):
        raise InputError("A correlation cannot allow for this family's offset. Use max_effect().")
    job = _CorrelationJob(marginals, multipliers, Residualiser(marginals.design, sample.weights))
    parts = marginals.parts(multipliers.rows_per_block(4 * len(sample)))
    found, maxima = zip(*runner.map(job, parts, "features"), strict=True)
    return Estimates(*map(np.concatenate, zip(*found, strict=True))), Maxima.of(np.array(maxima))


@dataclass(frozen=True, eq=False)
class _CorrelationJob:
    marginals: Marginals
    multipliers: Multipliers
    residualise: Residualiser

    def __call__(self, features: range) -> tuple[Estimates, Floats]:
        marginals, residualise = self.marginals.around(features), self.residualise
        sample, columns = marginals.design.sample, marginals.read(features).columns
        if marginals is not self.marginals:
            residualise = Residualiser(marginals.design, sample.weights)
        present = ~np.isnan(columns)
        x = residualise(columns, float)
        response, units = sample.y - sample.offset, present @ sample.repeats
        y = residualise(response[None] if present.all() else np.where(present, response, np.nan), float)
        rho = np.clip((x * y).sum(axis=1, keepdims=True), -1 + 1e-15, 1 - 1e-15)
        influence = (x * y - rho * (x * x + y * y) / 2) / (1 - rho**2)
        # The guards are a slope's: the jackknife, the variance for normal data, and the feature's spread.
        share, repeats = x * x, sample.repeats
        jackknife = influence / np.maximum(residualise.room - np.maximum(share, y * y) / repeats, 1e-6)
        df = units - len(residualise.basis) - 1.0
        if sample.clusters is not None:
            members, bounds = index_clusters(sample.clusters)
            units = np.logical_or.reduceat(present[:, members], bounds[:-1], axis=1).sum(axis=1)
            influence, share = (
                np.add.reduceat(rows[:, members], bounds[:-1], axis=1) for rows in (influence, share)
            )
            jackknife = influence / np.maximum(1 - share, 1e-6)
        else:  # the squares of a row's repeats add up
            influence, jackknife, share = (rows / np.sqrt(repeats) for rows in (influence, jackknife, share))
        length = np.linalg.norm(influence, axis=1)
        status = np.select(
            [~share.any(axis=1), (df <= 1) | (units < MIN_CLUSTERS) | (length == 0)],
            [state.CONSTANT, state.TOO_FEW_ROWS],
        )
        usable = status == state.OK
        effective = 1 / np.maximum((share**2).sum(axis=1), 1e-300)
        squared = guard((jackknife**2).sum(axis=1), 1 / np.maximum(df - 1, 1), effective)
        df = limit_df(sample, df, effective, units)
        draws = self.multipliers.apply((influence[usable] / length[usable, None]).astype(np.float32))
        fisher = np.where(status == state.CONSTANT, np.nan, np.arctanh(rho[:, 0]))
        std_error = np.where(usable, np.sqrt(squared), np.inf)
        return Estimates(fisher, std_error, df, status, np.zeros(len(df))), np.abs(draws).max(
            axis=0, initial=0
        )
