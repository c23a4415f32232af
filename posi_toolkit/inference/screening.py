"""A screen's tests: each feature's statistic, and its draws under the null."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from ..arrays import Booleans, Floats, Integers
from ..engine.weighting import varies_by_model
from ..errors import InputError
from ..execution import Runner
from ..kernels import state
from ..kernels.maxima import fold_rows
from .critical import order_for, pointwise_critical
from .factors import JointTest, score_test, wald_test
from .marginal import Batch, Marginals
from .multipliers import Multipliers
from .permutation import Permutation
from .score import NO_ESTIMATE, Scores, ScoreTest, from_fits, has_gaps, some_names
from .stepdown import holm, keep_largest, merge_spans, spans_of, step_down
from .variance import Estimates, estimates

SIDES = {"two-sided": 0, "greater": 1, "less": -1}
# A draw this close to the observed value may equal it but for single precision. Rare events make exact ties
# common under permutation, and there the allowance must grow as the rounding of a sum over the rows does.
_TIE, _TIE_ROWS = 1e-5, 1000
# Draws cannot show how extreme a feature is when its own effect, or a rare one's skewness, dominates them.
# Holm's bound can. It overrules them at this many times its p-value, and so adds at most a tenth of alpha.
_HOLM_PRICE = 10.0
_UNKNOWN_ASYMMETRY = 1e12  # so large that the pooled variance never yields
_MERGE_EVERY = 64
_MAX_KEPT_DRAWS = 2**27

_Rows = Callable[[Any], Floats]  # gives the multiplier draws of some of a batch's columns


class Tests(NamedTuple):
    """One entry a feature.

    Attributes
    ----------
    statistic
        A t statistic; for a factor, the normal deviate of its joint test; NaN if there is no test.
    evidence
        What the draws are compared with, a column for each kind of draw: larger is further from the null.
    tails
        For each kind of draw, the p-value that it would approach with one feature and endless draws.
    step
        As in `Scores`, with the sign of the test's deviate; NaN for a factor.
    """

    statistic: Floats
    evidence: Floats
    tails: Floats
    step: Floats
    n: Integers

    @property
    def p_value(self) -> Floats:
        """The raw p-values."""
        return self.tails[:, 0]

    @property
    def strength(self) -> Floats:
        """What ranks the features. NaN if there is no test."""
        return self.evidence[:, 0]


class Screened(NamedTuple):
    """A whole screen. `estimates` and `checksums` have an entry a column, and `maxima` one a draw."""

    estimates: Estimates
    tests: Tests
    p_adjusted: Floats
    maxima: Floats
    checksums: Integers


class _Drawn(NamedTuple):
    """A block, with its draws of each kind. `tested` and `evidence` refer to the rows of those."""

    estimates: Estimates
    tests: Tests
    maxima: Floats
    checksums: Integers
    draws: list[Floats]
    tested: Integers
    evidence: Floats


@dataclass(frozen=True, eq=False)
class Screening:
    """The marginal models with their resampling.

    The raw p-values are those of `score_test` or, without one, come from the fits. They are adjusted by
    `permutation` or, without one, by the multipliers.
    """

    marginals: Marginals
    score_test: ScoreTest | None
    multipliers: Multipliers
    permutation: Permutation | None
    obstacle: str  # why the default could not permute, if so
    variance: str
    side: int
    intervals: bool

    def run(self, runner: Runner) -> Screened:
        """Fit and test every feature."""
        n_draws = self.multipliers.n_draws
        fitted, tested, checksums, maxima = [], [], [], np.zeros(n_draws, np.float32)
        spans: list[list[Floats]] = [[] for _ in range(self._kinds)]
        for own_estimates, own_tests, own_maxima, own_checksums, own_spans in runner.map(
            self._reduce_to_spans, self._parts, "features"
        ):
            fitted.append(own_estimates)
            tested.append(own_tests)
            checksums.append(own_checksums)
            np.maximum(maxima, own_maxima, out=maxima)
            for held, new in zip(spans, own_spans, strict=True):
                held.append(new)
                if len(held) > _MERGE_EVERY:
                    held[:] = [merge_spans(np.concatenate(held))]
        tests = Tests(*map(np.concatenate, zip(*tested, strict=True)))
        adjusted = tests.p_value.copy() if n_draws else np.full(len(tests.n), np.nan)
        has_test = ~np.isnan(tests.strength)
        for kind, held in enumerate(spans):
            drawn = step_down(tests.evidence[has_test, kind], np.concatenate(held), n_draws)
            if self.permutation is not None:
                bound = np.maximum(_HOLM_PRICE * holm(tests.tails[has_test, kind]), 1 / (1 + n_draws))
                drawn = np.minimum(drawn, bound)
            adjusted[has_test] = np.maximum(adjusted[has_test], drawn)
        found = Estimates(*map(np.concatenate, zip(*fitted, strict=True)))
        return Screened(found, tests, adjusted, maxima, np.concatenate(checksums))

    def thresholds(self, count: int, alpha: float, runner: Runner) -> Floats:
        """For k = 1 to `count`, each kind's evidence that k or more nulls exceed with chance `alpha`."""
        if count * self.multipliers.n_draws > _MAX_KEPT_DRAWS:
            raise InputError(
                f"This error rate needs the {count:,} largest statistics of each draw, above the limit of "
                f"{_MAX_KEPT_DRAWS:,} in all. Lower k, fdp or n_resamples, or use fdr=True."
            )
        floor = (
            pointwise_critical(1 - alpha) if self.side == 0 else pointwise_critical(max(1 - 2 * alpha, 1e-9))
        )
        largest = [np.full((count, self.multipliers.n_draws), floor, np.float32)] * self._kinds
        for own in runner.map(partial(self._reduce_to_largest, count), self._parts, "features"):
            largest = [keep_largest(np.vstack(pair), count) for pair in zip(largest, own, strict=True)]
        order = order_for(1 - alpha, self.multipliers.n_draws) - 1
        return np.column_stack([np.sort(np.sort(kind, axis=0)[::-1], axis=1)[:, order] for kind in largest])

    @property
    def _kinds(self) -> int:
        return bool(self.multipliers.n_draws) + (self.permutation is not None)

    @property
    def _parts(self) -> list[range]:
        return self.marginals.parts(self.multipliers.rows_per_block(len(self.marginals.design.sample)))

    def _reduce_to_spans(self, features: range) -> tuple[Estimates, Tests, Floats, Integers, list[Floats]]:
        drawn, spans = self._draw(features), []
        for draws, evidence in zip(drawn.draws, drawn.evidence, strict=False):
            order = drawn.tested[np.argsort(evidence[drawn.tested])]
            spans.append(spans_of(draws, order, evidence, self.side))
        return *drawn[:4], spans

    def _reduce_to_largest(self, count: int, features: range) -> list[Floats]:
        drawn = self._draw(features)
        return [keep_largest(self._oriented(draws[drawn.tested]), count) for draws in drawn.draws]

    def _oriented(self, values: Floats) -> Floats:
        return self.side * values if self.side else np.abs(values)

    def _draw(self, features: range) -> _Drawn:
        marginals = self.marginals.around(features)
        if marginals is self.marginals:
            return self._draw_beside_covariates(features)
        # An interaction has null residuals of its own, so the multipliers stand in for each kind of draw.
        score_test = self.score_test and ScoreTest.of(marginals)
        own = replace(self, marginals=marginals, score_test=score_test, permutation=None)
        drawn = own._draw_beside_covariates(features)
        if self.permutation is None:
            return drawn
        tests = drawn.tests._replace(
            evidence=np.tile(drawn.tests.evidence, 2), tails=np.tile(drawn.tests.tails, 2)
        )
        return drawn._replace(tests=tests, draws=drawn.draws * 2, evidence=np.tile(drawn.evidence, (2, 1)))

    def _draw_beside_covariates(self, features: range) -> _Drawn:
        batch, n_draws = self.marginals.read(features), self.multipliers.n_draws
        table, directions, *_ = self.marginals.fit(batch, directions=n_draws > 0)
        wald = estimates(table, self.marginals.design.sample, self.variance)
        firsts, factors = batch.starts[:-1], np.flatnonzero(np.diff(batch.starts) > 1).tolist()
        scores = self._raw_tests(batch, wald, table)
        # Had the outcomes fallen otherwise, a separated feature would have an interval. So it counts too.
        unfitted = np.flatnonzero(np.isin(wald.status, NO_ESTIMATE))
        if self.score_test is not None and n_draws and len(unfitted):
            directions[unfitted] = self.score_test.directions(
                batch.columns[unfitted], some_names(batch.names, unfitted)
            )

        maxima = np.zeros((1, n_draws), np.float32)
        if self.permutation is None or self.intervals:
            every_draw = (
                self.multipliers.apply(directions) if n_draws else np.zeros((len(table), 0), np.float32)
            )
            fold_rows(every_draw, np.zeros(len(table), np.int64), maxima)
            multiplied: _Rows = every_draw.__getitem__
        else:  # only the features that cannot be permuted need the multipliers
            multiplied = partial(_multiply_rows, self.multipliers, directions)
        if self.permutation is None:
            observed, draws = scores.deviate[None].copy(), [self._studentised(every_draw)] * bool(n_draws)
        else:
            observed, draws = self._permute(self.permutation, batch, scores, multiplied)

        statistic, deviates = scores.statistic, np.array([scores.deviate, scores.robust][: len(observed)])
        step = np.copysign(scores.step, scores.deviate)
        for factor in factors:  # its first column stands for it
            joint, first = self._joint_test(batch, factor, wald, multiplied), firsts[factor]
            statistic[first] = observed[:, first] = deviates[:, first] = joint.score
            step[first] = np.nan
            for kind in draws:
                kind[first] = joint.draws

        tie = _TIE * (1.0 if self.permutation is None else max(batch.columns.shape[1] / _TIE_ROWS, 1.0))
        evidence = self._oriented(observed) - tie * np.abs(observed)
        tails = np.nan_to_num(ndtr(-self._oriented(deviates)) * (1 if self.side else 2), nan=1.0)
        by_feature = statistic[firsts], evidence.T[firsts], tails.T[firsts], step[firsts]
        tests = Tests(*by_feature, self._count_rows(batch, table))
        tested = firsts[~np.isnan(tests.strength)]
        return _Drawn(wald, tests, self._studentised(maxima[0]), batch.checksums, draws, tested, evidence)

    def _raw_tests(self, batch: Batch, wald: Estimates, table: Floats) -> Scores:
        if self.score_test is None and self.variance == "guarded":
            return from_fits(wald, table, _UNKNOWN_ASYMMETRY)._replace(statistic=wald.statistic)
        if self.score_test is None:
            deviate = wald.normal_score
            return Scores(wald.statistic, wald.df, deviate, deviate, np.abs(wald.estimate))
        scores, sample = (
            self.score_test.of_fitted(batch.columns, batch.names, wald, table),
            self.marginals.design.sample,
        )
        if sample.clustered or sample.weighted:  # the pooled statistic would then mislead
            return scores._replace(
                statistic=np.where(wald.status == state.OK, wald.statistic, scores.deviate)
            )
        return scores

    def _studentised(self, draws: Floats) -> Floats:
        guarded = self.variance == "guarded" and self.marginals.design.sample.clusters is not None
        return self.multipliers.studentise(draws) if guarded and draws.size else draws

    def _permute(
        self, permutation: Permutation, batch: Batch, scores: Scores, multiplied: _Rows
    ) -> tuple[Floats, list[Floats]]:
        """Each column's permuted and flipped score, and their draws; or its deviate and the multipliers'."""
        units = permutation.residualise(batch.columns)
        score, damping = permutation.observed(units)
        gaps = np.flatnonzero(has_gaps(batch.columns))
        if len(gaps):  # the correlation with the residuals of its own rows, on the same scale
            t, df = scores.statistic[gaps], scores.df[gaps]
            stands = permutation.stands_for(np.isnan(batch.columns[gaps])) & ~np.isnan(score[gaps])
            score[gaps] = np.where(stands, t * np.sqrt((df + 1) / (df + t**2)), np.nan)
        observed, draws = np.array([score, score * damping]), permutation.draws(units, damping)
        others = np.flatnonzero(np.isnan(score + scores.deviate))
        observed[:, others] = scores.deviate[others]
        draws[0][others] = draws[1][others] = multiplied(others)
        return observed, draws

    def _joint_test(self, batch: Batch, factor: int, wald: Estimates, multiplied: _Rows) -> JointTest:
        own = slice(*batch.starts[factor : factor + 2])
        model = batch.models.members[slice(*batch.models.bounds[factor : factor + 2])].tolist()

        def by_wald() -> JointTest:
            data = self.marginals.fitter, model, batch.columns, batch.names
            return wald_test(*data, self.variance, self.multipliers, multiplied(own))

        sample = self.marginals.design.sample
        by_score = sample.family.counts_events or state.SEPARATED in wald.status[own]
        if self.score_test is None or not by_score or varies_by_model(sample):
            return by_wald()
        return score_test(self.score_test, batch.columns[own], self.multipliers, by_wald)

    def _count_rows(self, batch: Batch, table: Floats) -> Integers:
        sample, firsts = self.marginals.design.sample, batch.starts[:-1]
        if not sample.family.conditional and (table[:, state.OBSERVATIONS] == sample.repeats.sum()).all():
            return np.full(len(firsts), sample.n)
        missing: Booleans = np.isnan(batch.columns)[firsts]
        if not missing.any():
            return np.full(len(firsts), sample.n)
        if sample.repeats.max() > 1:
            missing = missing[:, sample.firsts]
        if sample.counts is None:
            return sample.n - np.count_nonzero(missing, axis=1)
        return sample.n - missing @ sample.counts[sample.firsts]


def _multiply_rows(multipliers: Multipliers, directions: Floats, rows: Any) -> Floats:
    return multipliers.apply(directions[rows])
