"""Simultaneous intervals for the features' correlations with the response: the paper's (27)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import by_group
from ..engine import FEWEST_CLUSTERS, Residualiser, Status
from ..errors import InputError
from ..inference import Estimates, Maxima, Multipliers, guard, limit_df
from ..losses import Gaussian
from ..runtime import Runner
from ..sweep import Keep, Marginals, Max, Measured, sweep
from ..tables import Interactions
from ..tolerances import LEAST_ROOM, TINY

_COPIES = 4  # of a block's size that its arrays take, against a screen's
_NEARLY_ONE = 1 - 1e-15  # keeps Fisher's z finite


def correlations(marginals: Marginals, multipliers: Multipliers, runner: Runner) -> tuple[Estimates, Maxima]:
    """Fisher's z of each column's partial correlation given the covariates, and the bootstrap's maxima."""
    sample = marginals.design.sample
    if sample.family.conditional or sample.varies_by_model or sample.has_trials or sample.two_way:
        raise InputError(
            "Correlations are not defined for Cox models, matched sets, trials, weight functions or "
            "two-way clusters. Use max_effect()."
        )
    if isinstance(marginals.features, Interactions):
        raise InputError("Correlations are not defined with interact=. Use max_effect().")
    if sample.has_offset and not isinstance(sample.family, Gaussian):
        raise InputError("A correlation cannot allow for this family's offset. Use max_effect().")
    measure = _Correlations(marginals, multipliers, Residualiser(marginals.design, sample.weights))
    found, maxima = sweep([measure], [Keep(), Max()], runner)
    return found, Maxima.of(maxima)


@dataclass(frozen=True, eq=False)
class _Correlations:
    marginals: Marginals
    multipliers: Multipliers
    residualise: Residualiser

    def parts(self) -> list[range]:
        return self.marginals.parts(self.multipliers.rows_per_block(_COPIES * len(self.residualise.room)))

    def __call__(self, part: range) -> Iterator[Measured]:
        own, _, added, *_ = self.marginals.batch(part)
        assert added is not None
        sample, columns = own.design.sample, added.values
        residualise = self.residualise if own is self.marginals else Residualiser(own.design, sample.weights)
        present = ~np.isnan(columns)
        x = residualise(columns, float)
        response, units = sample.y - sample.offset, present @ sample.repeats
        y = residualise(response[None] if present.all() else np.where(present, response, np.nan), float)
        rho = np.clip((x * y).sum(axis=1, keepdims=True), -_NEARLY_ONE, _NEARLY_ONE)
        influence = (x * y - rho * (x * x + y * y) / 2) / (1 - rho**2)
        # The guards are a slope's: the jackknife, the variance for normal data, and the feature's spread.
        share, repeats = x * x, sample.repeats
        jackknife = influence / np.maximum(residualise.room - np.maximum(share, y * y) / repeats, LEAST_ROOM)
        df = units - residualise.rank - 1.0
        if sample.clusters is not None:
            members, bounds = by_group(sample.clusters)
            units = np.logical_or.reduceat(present[:, members], bounds[:-1], axis=1).sum(axis=1)
            influence, share = np.add.reduceat(np.stack([influence, share])[..., members], bounds[:-1], 2)
            jackknife = influence / np.maximum(1 - share, LEAST_ROOM)
        else:  # the squares of a row's repeats add up
            influence, jackknife, share = (rows / np.sqrt(repeats) for rows in (influence, jackknife, share))
        length = np.linalg.norm(influence, axis=1)
        too_few = (df <= 1) | (units < FEWEST_CLUSTERS) | (length == 0)
        status = np.select([~share.any(axis=1), too_few], [Status.CONSTANT, Status.TOO_FEW_ROWS])
        usable = status == Status.OK
        effective = 1 / np.maximum((share**2).sum(axis=1), TINY)
        squared = guard((jackknife**2).sum(axis=1), 1 / np.maximum(df - 1, 1), effective)
        df = limit_df(sample, df, effective, units)
        draws = self.multipliers.apply((influence[usable] / length[usable, None]).astype(np.float32))
        fisher = np.where(status == Status.CONSTANT, np.nan, np.arctanh(rho[:, 0]))
        std_error = np.where(usable, np.sqrt(squared), np.inf)
        found = Estimates(fisher, std_error, df, status, np.zeros(len(df)))
        yield Measured(found, draws, np.zeros(len(draws), np.int64))
