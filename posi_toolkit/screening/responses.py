"""The measure of `screen_responses`: every response's test, once all have been fitted, and its draws."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from ..arrays import Floats, blocks, entries
from ..inference import (
    MOST_ROTATED,
    Estimates,
    Geometry,
    Likeness,
    Multipliers,
    Rotations,
    Shape,
    borrow,
    oriented,
    t_deviate,
)
from ..runtime import Runner
from ..sweep import Keep, Max, Measured, Null, Responses, sweep
from ..tables import FeatureNames
from ..tolerances import TINY
from .focus import Focus, joint_deviates
from .outcome import Plan, Screened, Tests
from .response_fits import Fitted, ResponseFits
from .response_permutation import FocusPermutation
from .score import _step

_CELLS = 2**21
_NEARLY_ONE = 1 - 1e-15
_REST_FLOOR = 0.3  # of its median: a prior that has borrowed already does not follow a small dispersion down


@dataclass(frozen=True, eq=False)
class ResponseScreening:
    """As `Screening`. The `table` is known, since no test could be finished before every fit was."""

    fits: ResponseFits
    plan: Plan
    labels: FeatureNames
    table: Screened
    emphasis: Floats  # as in `Likeness`
    permutation: FocusPermutation | None
    obstacle = ""

    @classmethod
    def of(cls, responses: Responses, plan: Plan, names: list[str], runner: Runner) -> Self:
        """Fit and test every response. `names` are those of the contrasts."""
        focus = Focus.of(responses.design, responses.declared, ", ".join(names))
        permuting = plan.test == "permutation" and plan.n_draws
        permutation = FocusPermutation(responses, focus, plan) if permuting else None
        fits = ResponseFits(responses, focus, plan.variance)
        [(fitted, probes, checksums)] = sweep([fits], [Keep()], runner)
        found, borrowed, emphasis = fitted.wald, np.full(fitted.borrows.shape, np.nan), np.ones(1)
        if fits.geometries:
            likeness = Likeness.of(fits.leading, probes)
            (found, borrowed), emphasis = _borrowing(fitted, fits.geometries, likeness), likeness.emphasis
        shown = Estimates(*(own[:, : focus.shown].ravel() for own in found))
        table = Screened(shown, _tests(found, borrowed, fitted, focus, plan), checksums)
        return cls(fits, plan, _labels(responses.labels, names), table, emphasis, permutation)

    @property
    def permuted(self) -> bool:
        return self.permutation is not None

    @property
    def by_score(self) -> bool:
        return self.plan.variance == "guarded"

    def parts(self) -> list[range]:
        if not self.plan.n_draws:
            return [range(len(self.fits.responses))]
        rows = len(self.fits.responses.design.sample)
        return self.fits.responses.cut(min(self._multipliers.rows_per_block(rows), _CELLS / rows))

    def __call__(self, part: range) -> Iterator[Measured]:
        shown, own, one_group = self.fits.focus.shown, slice(part.start, part.stop), np.zeros(1, np.int64)
        lines, tests = slice(shown * part.start, shown * part.stop), entries(self.table.tests, own)
        table = Screened(entries(self.table.estimates, lines), tests, self.table.checksums[own])
        if not self.plan.n_draws:
            yield Measured(table, np.zeros((1, 0), np.float32), one_group)
            return
        values = self.fits.responses.batch(part).responses
        assert values is not None
        draws = self._draws(values, part.start)
        maxima = Max().reduce(Measured(None, draws, np.zeros(len(draws), np.int64)))
        evidence = self._rotations[0].from_deviates(_sidak(tests.strength, 1 / shown))
        nulls = [Null(evidence, draws, np.flatnonzero(~np.isnan(evidence)))]
        if self.permutation is not None:
            nulls.append(Null(*self.permutation(values), nulls[0].tested))
            evidence, tails = np.c_[tests.evidence, nulls[1].evidence], np.tile(tests.tails, 2)
            table = table._replace(tests=tests._replace(evidence=evidence, tails=tails))
        yield Measured(table, self._rotations[0].deviates(maxima), one_group, nulls=nulls)

    def as_evidence(self, kinds: list[Floats]) -> list[Floats]:
        """Each kind's draws, on the scale of the tests' evidence."""
        return [_sidak(self._rotations[0].deviates(kinds[0]), self.fits.focus.shown), *kinds[1:]]

    def _draws(self, values: Floats, first: int) -> Floats:
        """With several contrasts, the largest of independent draws for each, which is on the safe side."""
        parts = blocks(len(values), len(self.fits.parts()[0]))
        directions = np.concatenate([self.fits.directions(values[own.start : own.stop]) for own in parts])
        found = np.zeros(0)
        for line, rotations in enumerate(self._rotations):
            draws = rotations.apply(directions[:, line % directions.shape[1]] * self.emphasis, first)
            found = np.maximum(np.abs(found), np.abs(draws)) if line else draws
        return found

    @cached_property
    def _multipliers(self) -> Multipliers:
        return next(Multipliers.of([self.fits.responses.design.sample], self.plan.seed, self.plan.n_draws))

    @cached_property
    def _rotations(self) -> list[Rotations]:
        """For each shown line. They share one span, so that their draws have one law."""
        sample, span = self.fits.responses.design.sample, None
        if sample.n_units <= MOST_ROTATED and not sample.two_way:
            if self.fits.geometries:
                span = self.fits.leading.residual_span()
            elif sample.repeats.max() == 1 or sample.clusters is not None:  # the influences add up to zero
                span = np.linalg.svd(np.ones((1, sample.n_units)))[2][1:]
        seeds = range(self.plan.seed, self.plan.seed + self.fits.focus.shown)
        return [Rotations(next(Multipliers.of([sample], seed, self.plan.n_draws)), span) for seed in seeds]


def _borrowing(fitted: Fitted, geometries: list[Geometry], likeness: Likeness) -> tuple[Estimates, Floats]:
    """The estimates, with the errors of those that borrow; and those ones' deviates."""
    std_error, df = fitted.wald.std_error.copy(), fitted.wald.df.copy()
    deviates, leading = np.full(df.shape, np.nan), Geometry.leading(geometries)
    for line, geometry in enumerate(geometries):
        if len(which := np.flatnonzero(fitted.borrows[:, line])):
            own = which, line
            sides = entries(fitted.sides, own)
            sides = sides._replace(df=sides.df * geometry.evenness(likeness.noise))
            trends = _trends(sides.rest, fitted.level[which])
            shape = _shape(geometry, leading, likeness)
            found, deviates[own] = borrow(entries(fitted.wald, own), sides, trends, likeness, shape)
            std_error[own], df[own] = found.std_error, found.df
    return fitted.wald._replace(std_error=std_error, df=df), deviates


def _shape(geometry: Geometry, leading: Geometry, likeness: Likeness) -> Shape:
    sample = geometry.sample
    if sample.family.counts_events and not sample.family.proportions:
        reach = np.abs(geometry.loadings[0]) @ np.sqrt(sample.weights) / (1 + geometry.members[1].any())
        return Shape(geometry.lightness(), 0.0, 1 / reach)
    return Shape(geometry.lightness(), likeness.skewness(leading.unit_residuals(geometry.loadings)[0]), 0.0)


def _trends(rest: Floats, level: Floats) -> Floats:
    """What a response's scale is regressed on, the most telling first."""
    trends = []
    if (usual := np.median(rest)) > 0:
        trends += [np.log(rest / usual + _REST_FLOOR), np.log(np.where(rest > 0, rest / usual, 1.0))]
    if (spread := level.std()) > np.sqrt(np.finfo(float).eps):
        standard = np.clip((level - level.mean()) / spread, -3, 3)
        trends = [standard, *trends, standard**2, standard**3]
    return np.reshape(trends, (-1, len(rest)))


def _tests(found: Estimates, borrowed: Floats, fitted: Fitted, focus: Focus, plan: Plan) -> Tests:
    """A line's test is its score's if it has one, or else that of its `borrowed` deviate, or else Wald's."""
    tested = np.s_[:, focus.tested]
    found, (by_score, step) = entries(found, tested), np.moveaxis(fitted.scores[tested], 2, 0)
    scored = ~np.isnan(by_score)
    statistic, df = np.where(scored, by_score, found.statistic), np.where(scored, np.inf, found.df)
    if focus.shown > 1:
        correlations = fitted.correlations * ~scored[:, None] * ~scored[:, :, None]
        statistic = deviate = joint_deviates(statistic, df, correlations, plan.variance)
        step = np.full(len(deviate), np.nan)
    else:
        deviate = np.where(scored, by_score, borrowed[tested])
        plain = np.isnan(deviate)
        deviate[plain] = t_deviate(statistic[plain], df[plain])
        step = np.copysign(np.where(scored, step, _step(found.estimate, deviate, statistic)), deviate)
        statistic, deviate, step = statistic[:, 0], deviate[:, 0], step[:, 0]
    evidence = oriented(deviate, plan.side)[:, None]
    tails = np.nan_to_num(ndtr(-evidence) * (1 if plan.side else 2), nan=1.0)
    return Tests(statistic, evidence, tails, step, fitted.n)


def _sidak(deviates: Floats, power: float) -> Floats:
    """The two-sided deviates whose chance of not being exceeded is that of `deviates`, to some power."""
    if power == 1:
        return deviates
    inside = np.log1p(-np.minimum(2 * ndtr(-deviates), _NEARLY_ONE))
    return -ndtri(np.maximum(-np.expm1(power * inside), TINY) / 2)


def _labels(responses: FeatureNames, contrasts: list[str]) -> FeatureNames:
    if len(contrasts) == 1:
        return responses
    levels = {j: tuple(f"{name}: {own}" for own in contrasts) for j, name in enumerate(responses.names)}
    return FeatureNames(responses.names, len(contrasts) * responses.starts, levels)
