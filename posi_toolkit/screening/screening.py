"""The measure of a screen: each feature's fit, its test, and its draws under the null."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from ..arrays import Floats, Integers
from ..data import Study, interacting
from ..engine import Added, Fits, Fitter, Status
from ..errors import InputError
from ..inference import Estimates, Multipliers, estimates, oriented, settle_screen
from ..models import Sample
from ..sweep import Batch, Marginals, Max, Measured, Null
from ..tables import FeatureNames
from .factors import JointTest, score_test, wald_test
from .outcome import Plan, Screened, Tests
from .permutation import Permutation, most_permuted_rows, obstacle_to_permuting
from .score import NO_ESTIMATE, Scores, ScoreTest, from_fits, has_gaps
from .uneven import for_uneven_noise

# A draw this close to the observed value may equal it but for single precision. Rare events make exact ties
# common under permutation, and there the allowance must grow as the rounding of a sum over the rows does.
_TIE, _TIE_ROWS = 1e-5, 1000
_UNKNOWN_ASYMMETRY = 1e12  # so large that the pooled variance never yields

_Rows = Callable[[Any], Floats]  # gives the multiplier draws of some of a batch's columns


@dataclass(frozen=True, eq=False)
class Screening:
    """It measures a `Screened` table, the maxima for the intervals, and a `Null` for each kind of draw.

    The raw p-values are those of `score_test` or, without one, come from the fits. They are adjusted by
    `permutation` or, without one, by the multipliers.
    """

    marginals: Marginals
    plan: Plan
    score_test: ScoreTest | None
    multipliers: Multipliers
    permutation: Permutation | None
    obstacle: str  # why the default could not permute, if so

    @classmethod
    def of(cls, marginals: Marginals, plan: Plan) -> Self:
        """Fit the null model, and choose the draws."""
        design, test, permutation, obstacle = marginals.design, ScoreTest.of(marginals), None, ""
        if plan.test != "multiplier" and plan.n_draws:
            obstacle = obstacle_to_permuting(marginals, test, plan.test, plan.n_draws)
            if test is not None and not obstacle:
                permutation = Permutation(design, test.null, plan.seed, plan.n_draws)
        [multipliers] = Multipliers.of([design.sample], plan.seed, plan.n_draws)
        scored = plan.variance == "guarded" or permutation is not None
        return cls(marginals, plan, test if scored else None, multipliers, permutation, obstacle)

    @property
    def labels(self) -> FeatureNames:
        return self.marginals.labels

    @property
    def permuted(self) -> bool:
        return self.permutation is not None

    @property
    def by_score(self) -> bool:
        return self.score_test is not None and self.plan.variance == "guarded"

    def as_evidence(self, kinds: list[Floats]) -> list[Floats]:
        return kinds

    def parts(self) -> list[range]:
        return self.marginals.parts(self.multipliers.rows_per_block(len(self._sample)))

    def __call__(self, part: range) -> Iterator[Measured]:
        batch, starts = self.marginals.batch(part), self.marginals.starts(part)
        if batch.collection is self.marginals:
            yield self._measure(batch, starts)
            return
        # An interaction has null residuals of its own, so the multipliers stand in for each kind of draw.
        own = replace(self, score_test=self.score_test and ScoreTest.of(batch.collection), permutation=None)
        found = own._measure(batch, starts)
        if self.permutation is not None:
            tests = found.table.tests
            tests = tests._replace(evidence=np.tile(tests.evidence, 2), tails=np.tile(tests.tails, 2))
            found = found._replace(table=found.table._replace(tests=tests), nulls=2 * list(found.nulls))
        yield found

    @property
    def _sample(self) -> Sample:
        return self.marginals.design.sample

    def _measure(self, batch: Batch, starts: Integers) -> Measured:
        assert batch.added is not None
        columns, plan, firsts = batch.added, self.plan, starts[:-1]
        fits = batch.fit(directions=plan.n_draws > 0)
        if interaction := columns.beside is not None or batch.collection is not self.marginals:
            fits = for_uneven_noise(fits, self._sample)
        wald, directions = estimates(fits, self._sample, plan.variance), fits.directions
        scores = self._raw_tests(columns, wald, fits)
        # Had the outcomes fallen otherwise, a separated feature would have an interval. So it counts too.
        unfitted = np.flatnonzero(np.isin(wald.status, NO_ESTIMATE))
        if self.score_test is not None and plan.n_draws and len(unfitted):
            directions[unfitted] = self.score_test.directions(columns.take(unfitted))

        maxima, one_group = np.zeros((1, plan.n_draws), np.float32), np.zeros(len(directions), np.int64)
        multiplied: _Rows = partial(_multiply_rows, self.multipliers, directions)
        if self.permutation is None or plan.intervals:  # otherwise only a few features need the multipliers
            every_draw = self.multipliers.apply(directions) if plan.n_draws else directions
            maxima, multiplied = Max().reduce(Measured(None, every_draw, one_group)), every_draw.__getitem__
        if self.permutation is not None:
            observed, draws = _permute(self.permutation, columns.values, scores, multiplied)
        else:
            observed = scores.deviate[None].copy()
            draws = [self._studentised(every_draw)] if plan.n_draws else []

        statistic, deviates = scores.statistic, np.array([scores.deviate, scores.robust][: len(observed)])
        step = np.copysign(scores.step, scores.deviate)
        for factor in np.flatnonzero(np.diff(starts) > 1):  # its first column stands for it
            first, own = starts[factor], np.arange(starts[factor], starts[factor + 1])
            fitter, its_draws = batch.collection.fitter, partial(multiplied, own)
            joint = self._joint_test(fitter, columns.take(own), wald.status[own], its_draws, interaction)
            statistic[first] = observed[:, first] = deviates[:, first] = joint.score
            step[first] = np.nan
            for kind in draws:
                kind[first] = joint.draws

        tie = _TIE if self.permutation is None else tie_allowance(len(self._sample))
        evidence = oriented(observed, plan.side) - tie * np.abs(observed)
        tails = np.nan_to_num(ndtr(-oriented(deviates, plan.side)) * (1 if plan.side else 2), nan=1.0)
        counts = self._count_rows(columns.values, firsts, fits)
        tests = Tests(statistic[firsts], evidence.T[firsts], tails.T[firsts], step[firsts], counts)
        tested = firsts[~np.isnan(tests.strength)]
        nulls = [Null(own, kind, tested) for own, kind in zip(evidence, draws, strict=False)]
        table = Screened(wald, tests, batch.checksums)
        return Measured(table, self._studentised(maxima), one_group[:1], nulls=nulls)

    def _raw_tests(self, columns: Added, wald: Estimates, fits: Fits) -> Scores:
        if self.score_test is None and self.plan.variance == "guarded":
            return from_fits(wald, fits, _UNKNOWN_ASYMMETRY)._replace(statistic=wald.statistic)
        if self.score_test is None:
            deviate = wald.normal_score
            return Scores(wald.statistic, wald.df, deviate, deviate, np.abs(wald.estimate))
        scores = self.score_test.of_fitted(columns, wald, fits)
        if self._sample.clustered or self._sample.weighted:  # the pooled statistic would then mislead
            return scores._replace(statistic=np.where(fits.ok, wald.statistic, scores.deviate))
        return scores

    def _studentised(self, draws: Floats) -> Floats:
        guarded = (
            self.plan.variance == "guarded" and self._sample.clusters is not None and not self._sample.two_way
        )
        return self.multipliers.studentise(draws) if guarded and draws.size else draws

    def _joint_test(
        self, fitter: Fitter, columns: Added, status: Integers, draws: Callable[[], Floats], interaction: bool
    ) -> JointTest:
        def by_wald() -> JointTest:
            return wald_test(fitter, columns, self.plan.variance, self.multipliers, draws(), interaction)

        by_score = self._sample.family.counts_events or Status.SEPARATED in status
        if self.score_test is None or not by_score or self._sample.varies_by_model:
            return by_wald()
        return score_test(self.score_test, columns, self.multipliers, by_wald)

    def _count_rows(self, columns: Floats, firsts: Integers, fits: Fits) -> Integers:
        sample = self._sample
        if not sample.family.conditional and (fits.observations == sample.repeats.sum()).all():
            return np.full(len(firsts), sample.n)
        missing = np.isnan(columns)[firsts]
        if sample.repeats.max() == 1:
            return sample.n - np.count_nonzero(missing, axis=1)
        counts = np.ones(len(sample), np.int64) if sample.counts is None else sample.counts
        return sample.n - missing[:, sample.firsts] @ counts[sample.firsts]


def tie_allowance(n_rows: int) -> float:
    """The share of a score by which a permuted one may fall short of it, and still be a tie."""
    return _TIE * max(n_rows / _TIE_ROWS, 1.0)


def _permute(
    permutation: Permutation, columns: Floats, scores: Scores, multiplied: _Rows
) -> tuple[Floats, list[Floats]]:
    """Each column's permuted and flipped score, and their draws; or its deviate and the multipliers'."""
    units = permutation.residualise(columns)
    score, damping = permutation.observed(units)
    gaps = np.flatnonzero(has_gaps(columns))
    if len(gaps):  # the correlation with the residuals of its own rows, on the same scale
        t, df = scores.statistic[gaps], scores.df[gaps]
        stands = permutation.stands_for(np.isnan(columns[gaps])) & ~np.isnan(score[gaps])
        score[gaps] = np.where(stands, t * np.sqrt((df + 1) / (df + t**2)), np.nan)
    observed, draws = np.array([score, score * damping]), permutation.draws(units, damping)
    others = np.flatnonzero(np.isnan(score + scores.deviate))
    observed[:, others] = scores.deviate[others]
    draws[0][others] = draws[1][others] = multiplied(others)
    return observed, draws


def _multiply_rows(multipliers: Multipliers, directions: Floats, rows: Any) -> Floats:
    return multipliers.apply(directions[rows])


def marginals_of(study: Study, plan: Plan) -> Marginals:
    """The models of a study's screen."""
    design = study.design(repeat_up_to=most_permuted_rows(plan.test, plan.n_draws))
    features = study.features(design)
    if (modifier := study.options.columns.get("interact")) is not None:
        design, features = interacting(design, features, modifier)
    wide = [position for position, levels in features.labels.levels.items() if len(levels) > 1]
    if wide and plan.side:
        raise InputError(
            f"Feature {features.labels.names[wide[0]]!r} has several coefficients, so its test has no side. "
            "Use alternative='two-sided'."
        )
    return Marginals(settle_screen(design, features), features)
