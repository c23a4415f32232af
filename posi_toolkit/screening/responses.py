"""The measure of `screen_responses`: every response's test, once all have been fitted, and its draws."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from ..arrays import Floats, blocks, entries
from ..inference import MOST_ROTATED, Estimates, Likeness, Multipliers, Rotations
from ..runtime import Runner
from ..sweep import Keep, Max, Measured, Null, Responses, sweep
from ..tables import FeatureNames
from ..tolerances import TINY
from .focus import Focus
from .outcome import Plan, Screened
from .response_fits import ResponseFits
from .response_permutation import FocusPermutation
from .response_tests import borrowing, tests_of

_CELLS = 2**25
_NEARLY_ONE = 1 - 1e-15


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
        found, borrowed = fitted.wald, np.full(fitted.borrows.shape, np.nan)
        emphasis: Floats = np.ones(1)
        if fits.geometries:
            likeness = Likeness.of(fits.leading, probes)
            (found, borrowed), emphasis = borrowing(fitted, fits.geometries, likeness), likeness.emphasis
        shown = Estimates(*(own[:, : focus.shown].ravel() for own in found))
        table = Screened(shown, tests_of(found, borrowed, fitted, focus, plan), checksums)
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
        found: Floats = np.zeros(0)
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
