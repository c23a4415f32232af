"""A screen's raw test. It needs no draws, and is the same however the screen resamples.

Two readings of a feature's score must both find it extreme. The pooled one takes every row to be as variable
as the null model says, and follows the skewness of rare events far into the tail. The robust one allows for
unequal variances. docs/calibration.md states the rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Booleans, Floats, Integers, blocks, entries, ratio
from ..engine import FEWEST_CLUSTERS, Added, Fits, Fitter, Residualiser, Status
from ..inference import Estimates, t_deviate, whitener
from ..models import Design
from ..sweep import Collection
from .null_model import NullModel
from .robust import Regression, regress
from .tails import far_deviates, yielding

# The normal approximation gives way to the saddlepoint's past the first deviate; or past the second, where
# there are plenty of events and the two readings agree.
_TAIL, _LATE_TAIL, _PLENTY, _AGREEMENT = 2.0, 3.0, 100, 0.15
_COMMON = 0.5  # the share of rows with an event
_CELLS = 2**19  # features times rows to work on at once
# A feature that separates the outcomes has no estimate, but its score is sound.
NO_ESTIMATE = [Status.SEPARATED, Status.PERFECT_FIT, Status.NOT_CONVERGED]


class Scores(NamedTuple):
    """One entry a column, NaN if it has no test."""

    statistic: Floats  # the t statistic under the pooled variance
    df: Floats
    deviate: Floats  # the signed normal deviate whose tail is the p-value
    robust: Floats  # that of the robust reading: infinite where unequal variances could not explain the score
    # The size of coefficient at which the deviate's tangent at zero vanishes: a cautious estimate.
    step: Floats


class Residualised(NamedTuple):
    """Some of the columns, with their null models, and their residuals at length 1."""

    which: Integers
    null: NullModel
    units: Floats
    lengths: Floats
    room: Floats  # 1 less each observation's leverage, shaped as the null models' rows


@dataclass(frozen=True, eq=False)
class ScoreTest:
    """Tests columns against the model of the covariates, refitted for one that changes that model."""

    design: Design
    fitter: Fitter
    null: NullModel

    @classmethod
    def of(cls, marginals: Collection) -> Self | None:
        """None if there is nothing to test against, or the scores are not sums over independent units."""
        sample = marginals.design.sample
        few_clusters = sample.clusters is not None and sample.n_units < FEWEST_CLUSTERS
        if sample.family.weighs_risk_sets or few_clusters or sample.two_way:
            return None
        null = NullModel.of(marginals.fitter)
        return cls(marginals.design, marginals.fitter, null) if null.usable[0] else None

    @cached_property
    def _residualise(self) -> Residualiser:
        return Residualiser(self.design, self.null.information[0])

    def of_fitted(self, columns: Added, wald: Estimates, fits: Fits) -> Scores:
        """Test columns that have been fitted. Their Wald tests serve wherever those are as good."""
        sample, fitted = self.null.sample, wald.status == Status.OK
        scored = np.isin(wald.status, NO_ESTIMATE) | (fitted & sample.family.counts_events)
        found = np.full((len(Scores._fields), len(columns.values)), np.nan)
        if scored.any():
            tests = entries(wald, scored) if self._reads_wald else None
            found[:, scored] = self.of_columns(columns.take(np.flatnonzero(scored)), tests)
        rest = fitted & np.isnan(found[0])
        if rest.any():
            found = np.where(rest, from_fits(wald, fits, self.null.asymmetry), found)
        return Scores(*found)

    def of_columns(self, columns: Added, wald: Estimates | None = None) -> Scores:
        """Test columns by their scores, and by any `wald` tests of them in the robust reading."""
        found = np.full((len(Scores._fields), len(columns.values)), np.nan)
        for group in self._groups(columns):
            regression = regress(group.null, self._residualise.rank, group.room, group.units)
            if wald is not None:
                regression = self._with_wald(regression, entries(wald, group.which))
            found[:, group.which] = self._combine(columns.values, group, regression)
        return Scores(*found)

    def directions(self, columns: Added) -> Floats:
        """Each column's score by unit, at length 1, for the multipliers; zeros if it has none."""
        sample = self.null.sample
        found = np.zeros((len(columns.values), sample.n_units), np.float32)
        for which, null, units, _, _ in self._groups(columns):
            terms = null.by_unit(units * null.residuals)
            if sample.clusters is None:
                terms /= np.sqrt(sample.repeats)
            else:
                terms -= terms.mean(axis=1, keepdims=True)
            found[which] = ratio(terms, np.linalg.norm(terms, axis=1, keepdims=True))
        return found

    def orthogonalised(self, added: Added) -> Floats:
        """Combinations of columns with the same gaps, whose scores are uncorrelated under the null model."""
        columns = added.values
        scaled, units = np.zeros(columns.shape), np.zeros(columns.shape)
        for group in self._groups(added):
            scaled[group.which] = ratio(columns[group.which], group.lengths[:, None])
            units[group.which] = group.units
        return whitener(units @ units.T) @ scaled

    @property
    def _reads_wald(self) -> bool:
        sample = self.null.sample
        common = not sample.binary and np.average(sample.y > 0, weights=sample.repeats) >= _COMMON
        return bool(sample.clustered or sample.start is not None or common)

    def _with_wald(self, regression: Regression, wald: Estimates) -> Regression:
        """Only a fit allows for the covariates' leverage in clusters, so there its test replaces the score's.

        Where events are common it is as safe as the score's, and sharper against a large effect. So it is
        for (start, stop] rows, whose features may drift with the risk sets.
        """
        given = np.abs(wald.normal_score)
        better = ~np.isnan(given) if self.null.sample.clustered else given > regression.robust
        return regression._replace(
            robust=np.where(better, given, regression.robust),
            robust_statistic=np.where(better, np.abs(wald.statistic), regression.robust_statistic),
        )

    def _groups(self, columns: Added) -> Iterator[Residualised]:
        values, room = columns.values, self._residualise.room[None]
        for part in blocks(len(values), _CELLS / values.shape[1]):
            some, places = values[part.start : part.stop], np.array(part)
            refit = has_gaps(some) | (self.null.sample.varies_by_model or columns.beside is not None)
            if not refit.all():
                shared = some[~refit] if refit.any() else some
                yield Residualised(places[~refit], self.null, *self._residualise.with_lengths(shared), room)
            if refit.any():
                null = NullModel.of(self.fitter, columns.take(places[refit]))
                which, null = places[refit][null.usable], null.take(np.flatnonzero(null.usable))
                if len(which) and columns.beside is not None:
                    yield Residualised(
                        which,
                        null,
                        *self._residualise.beside(values[which], columns.beside[which], null.information),
                    )
                elif len(which):
                    residuals = self._residualise.with_lengths(values[which], null.information)
                    yield Residualised(which, null, *residuals, room)

    def _combine(self, columns: Floats, group: Residualised, regression: Regression) -> Scores:
        """Join the robust reading with the pooled one."""
        null, slope, robust = group.null, regression.slope, regression.robust.copy()
        df = np.broadcast_to(null.df - 1, slope.shape)
        if null.sample.family.counts_events:
            pooled = np.abs(slope) / np.sqrt(null.dispersion * regression.spread)
            deviate = np.minimum(robust, pooled)
            plenty = regression.effective > _PLENTY * null.kurtosis
            regular = plenty & (np.abs(robust - pooled) < _AGREEMENT)
            far = np.flatnonzero(np.maximum(robust, pooled) > np.where(regular, _LATE_TAIL, _TAIL))
            if len(far):
                own = columns[group.which[far]] / group.lengths[far, None], group.units[far]
                part = entries(regression, far)
                room = group.room if len(group.room) == 1 else group.room[far]
                tail, robust[far] = far_deviates(null.take(far), *own, room, part)
                deviate[far] = np.minimum(tail, robust[far])
        else:
            pooled, effective = np.abs(regression.statistic), regression.effective / null.asymmetry
            deviate = _held_to_pooled(robust, regression.robust_statistic, pooled, effective, df)
        one_step = slope / (group.lengths * np.maximum(null.dispersion, 1.0))
        sign = np.sign(slope)
        step = cautious_step(one_step, deviate, pooled)
        return Scores(regression.statistic, df, sign * deviate, sign * robust, step)


def has_gaps(columns: Floats) -> Booleans:
    """Which columns hold a NaN."""
    return np.isnan(columns @ np.zeros(columns.shape[1]))


def from_fits(wald: Estimates, fits: Fits, asymmetry: Floats | float) -> Scores:
    """Both readings from the features' fits. For least squares, these are the score's.

    `asymmetry` is the scores' squared skewness. A column with a status gets NaN.
    """
    df, robust = np.where(fits.ok, fits.observations - fits.rank, np.nan), wald.normal_score
    pooled = wald.estimate / np.sqrt(np.where(fits.ok, fits.dispersion, np.nan) * fits.pooled)
    effective = np.where(fits.ok, fits.effective_units, np.nan) / asymmetry
    deviate = np.sign(robust) * _held_to_pooled(np.abs(robust), wald.statistic, pooled, effective, df)
    return Scores(pooled, df, deviate, robust, cautious_step(wald.estimate, deviate, pooled))


def _held_to_pooled(
    robust: Floats, statistic: Floats, pooled: Floats, effective: Floats, df: Floats
) -> Floats:
    """The size of a robust deviate, but no more than that of the pooled t statistic, as far as that holds."""
    limit = np.abs(pooled) / yielding(pooled, statistic, effective)
    deviate, binds = robust.copy(), limit < np.abs(statistic)
    deviate[binds] = np.minimum(robust[binds], t_deviate(limit[binds], df[binds]))
    return deviate


def cautious_step(one_step: Floats, deviate: Floats, pooled: Floats) -> Floats:
    """A deviate that falls short of the pooled statistic is steeper at zero, by the square of their ratio."""
    return np.abs(one_step) * np.minimum(ratio(deviate**2, pooled**2), 1.0)
