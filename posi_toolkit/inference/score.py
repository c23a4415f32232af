"""A screen's raw test. It needs no draws, and is the same however the screen resamples.

Two readings of a feature's score must both find it extreme. The pooled one takes every row to be as variable
as the null model says, and follows the skewness of rare events far into the tail. The robust one allows for
unequal variances. docs/calibration.md states the rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Booleans, Floats, Integers
from ..engine import Fitter
from ..engine.weighting import varies_by_model
from ..execution import blocks
from ..kernels import state
from ..kernels.report import MIN_CLUSTERS
from .marginal import Marginals
from .null_model import NullModel, ratio
from .residuals import Residualiser
from .robust import Regression, regress
from .tails import far_deviates, yielding
from .variance import Estimates, t_deviate

# The normal approximation gives way to the saddlepoint's past the first deviate; or past the second, where
# there are plenty of events and the two readings agree.
_TAIL, _LATE_TAIL, _PLENTY, _AGREEMENT = 2.0, 3.0, 100, 0.15
_CELLS = 2**19  # features times rows to work on at once
# A feature that separates the outcomes has no estimate, but its score is sound.
NO_ESTIMATE = [state.SEPARATED, state.PERFECT_FIT, state.NOT_CONVERGED]


class Scores(NamedTuple):
    """One entry a column, NaN if it has no test.

    Attributes
    ----------
    statistic, df
        The t statistic under the pooled variance.
    deviate
        The signed normal deviate whose tail is the p-value.
    robust
        The same for the robust reading alone: infinite where unequal variances could not explain the score.
    step
        The size of coefficient at which the deviate's tangent at zero vanishes: a cautious estimate.
    """

    statistic: Floats
    df: Floats
    deviate: Floats
    robust: Floats
    step: Floats


class _Group(NamedTuple):
    """Some of the columns, with their null models, and their residuals at length 1."""

    which: Integers
    null: NullModel
    units: Floats
    lengths: Floats


@dataclass(frozen=True, eq=False)
class ScoreTest:
    """Tests columns against the model of the covariates, which is refitted to the rows of one with gaps."""

    fitter: Fitter
    null: NullModel
    residualise: Residualiser

    @classmethod
    def of(cls, marginals: Marginals) -> Self | None:
        """None if the features share no null model, or it leaves nothing to test against."""
        sample = marginals.design.sample
        if varies_by_model(sample) or (sample.clusters is not None and sample.n_units < MIN_CLUSTERS):
            return None
        null = NullModel.of(marginals.fitter)
        if not null.usable[0]:
            return None
        return cls(marginals.fitter, null, Residualiser(marginals.design, null.information[0]))

    def of_fitted(self, columns: Floats, wald: Estimates, table: Floats) -> Scores:
        """Test columns that have been fitted. Their Wald tests serve wherever those are as good."""
        sample, fitted = self.null.sample, wald.status == state.OK
        scored = np.isin(wald.status, NO_ESTIMATE) | (fitted & sample.family.counts_events)
        found = np.full((len(Scores._fields), len(columns)), np.nan)
        if scored.any():
            # Only the fit allows for the covariates' leverage in clusters, and for risk sets that change.
            trusted = sample.clustered or sample.start is not None
            robust = wald.take(scored).normal_score if trusted else None
            found[:, scored] = self.of_columns(columns if scored.all() else columns[scored], robust)
        rest = fitted & np.isnan(found[0])
        if rest.any():
            found[:, rest] = _from_fits(wald.take(rest), table[rest], self.null.kurtosis)
        return Scores(*found)

    def of_columns(self, columns: Floats, robust: Floats | None = None) -> Scores:
        """Test columns by their scores. Any `robust` deviate that is not NaN replaces the score's own."""
        found = np.full((len(Scores._fields), len(columns)), np.nan)
        for group in self._groups(columns):
            regression = regress(group.null, self.residualise, group.units)
            if robust is not None:
                given = np.abs(robust[group.which])
                regression = regression._replace(
                    robust=np.where(np.isnan(given), regression.robust, given),
                    robust_statistic=np.where(np.isnan(given), regression.robust_statistic, given),
                )
            found[:, group.which] = self._combine(columns, group, regression)
        return Scores(*found)

    def directions(self, columns: Floats) -> Floats:
        """Each column's score by unit, at length 1, for the multipliers; zeros if it has none."""
        sample = self.null.sample
        found = np.zeros((len(columns), sample.n_units), np.float32)
        for which, null, units, _ in self._groups(columns):
            terms = null.by_unit(units * null.residuals)
            if sample.clusters is None:
                terms /= np.sqrt(sample.repeats)
            else:
                terms -= terms.mean(axis=1, keepdims=True)
            found[which] = ratio(terms, np.linalg.norm(terms, axis=1, keepdims=True))
        return found

    def _groups(self, columns: Floats) -> Iterator[_Group]:
        for part in blocks(len(columns), _CELLS / columns.shape[1]):
            own, places = columns[part.start : part.stop], np.array(part)
            gaps = has_gaps(own)
            if not gaps.all():
                complete = own[~gaps] if gaps.any() else own
                yield _Group(places[~gaps], self.null, *self.residualise.with_lengths(complete))
            if gaps.any():
                null = NullModel.of(self.fitter, np.isnan(own[gaps]))
                which, null = places[gaps][null.usable], null.take(np.flatnonzero(null.usable))
                if len(which):
                    yield _Group(
                        which, null, *self.residualise.with_lengths(columns[which], null.information)
                    )

    def _combine(self, columns: Floats, group: _Group, regression: Regression) -> Scores:
        """Join the robust reading with the pooled one."""
        null, slope, robust = group.null, regression.slope, regression.robust.copy()
        df = np.broadcast_to(null.df - 1, slope.shape)
        effective = np.minimum(regression.effective / null.kurtosis, null.sample.n_units)
        if null.sample.family.counts_events:
            pooled = np.abs(slope) / np.sqrt(null.dispersion * regression.spread)
            deviate = np.minimum(robust, pooled)
            regular = (effective > _PLENTY) & (np.abs(robust - pooled) < _AGREEMENT)
            far = np.flatnonzero(np.maximum(robust, pooled) > np.where(regular, _LATE_TAIL, _TAIL))
            if len(far):
                own = columns[group.which[far]] / group.lengths[far, None], group.units[far]
                part = Regression(*(values[far] for values in regression))
                tail, robust[far] = far_deviates(null.take(far), *own, self.residualise.room, part)
                deviate[far] = np.minimum(tail, robust[far])
        else:
            pooled = np.abs(regression.statistic)
            deviate = np.minimum(
                robust, t_deviate(pooled / yielding(pooled, regression.robust_statistic, effective), df)
            )
        one_step = slope / (group.lengths * np.maximum(null.dispersion, 1.0))
        sign = np.sign(slope)
        return Scores(
            regression.statistic, df, sign * deviate, sign * robust, _step(one_step, deviate, pooled)
        )


def has_gaps(columns: Floats) -> Booleans:
    """Which columns hold a NaN."""
    return np.isnan(columns @ np.zeros(columns.shape[1]))


def _from_fits(wald: Estimates, table: Floats, kurtosis: Floats) -> Scores:
    """For least squares this is the score test, and for other losses of a measurement it is as good."""
    df, robust = table[:, state.OBSERVATIONS] - table[:, state.RANK], wald.normal_score
    pooled = wald.estimate / np.sqrt(table[:, state.DISPERSION] * table[:, state.POOLED])
    floor = pooled / yielding(pooled, wald.statistic, table[:, state.EFFECTIVE_UNITS] / kurtosis)
    deviate, binds = robust.copy(), np.abs(floor) < np.abs(wald.statistic)
    deviate[binds] = np.sign(robust[binds]) * np.minimum(
        np.abs(robust[binds]), t_deviate(np.abs(floor[binds]), df[binds])
    )
    return Scores(pooled, df, deviate, robust, _step(wald.estimate, deviate, pooled))


def _step(one_step: Floats, deviate: Floats, pooled: Floats) -> Floats:
    """A deviate that falls short of the pooled statistic is steeper at zero, by the square of their ratio."""
    return np.abs(one_step) * np.minimum(ratio(deviate**2, pooled**2), 1.0)
