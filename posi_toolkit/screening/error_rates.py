"""From a screen's draws to the features that pass."""

import itertools
from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from ..arrays import Booleans, Floats, Integers
from ..errors import InputError
from ..inference import Maxima, holm, order_for
from ..runtime import Runner
from ..sweep import Keep, Max, Measure, StepDown, Strongest, sweep
from ..tables import FeatureNames
from ..tolerances import LEVEL_SLACK
from .outcome import Outcome, Plan

# Draws cannot show how extreme a feature is when its own effect, or a rare one's skewness, dominates them.
# Holm's bound can. It overrules them at this many times its p-value, and so adds at most a tenth of alpha.
_HOLM_PRICE = 10.0
_MAX_KEPT_DRAWS = 2**27


class Tester(Measure, Protocol):
    """Measures a `Screened` table, the maxima for its intervals, and a `Null` for each kind of draw.

    Its properties are those of `Outcome`.
    """

    @property
    def plan(self) -> Plan: ...

    @property
    def labels(self) -> FeatureNames: ...

    @property
    def permuted(self) -> bool: ...

    @property
    def obstacle(self) -> str: ...

    @property
    def by_score(self) -> bool: ...

    def as_evidence(self, kinds: list[Floats]) -> list[Floats]:
        """Each kind's draws, on the scale of the tests' evidence."""


def run_screen(screening: Tester, runner: Runner) -> tuple[Outcome, Maxima, Integers]:
    """Fit and test every feature. Also returns the maxima for the intervals, and the columns' checksums."""
    plan, n_draws, permuted = screening.plan, screening.plan.n_draws, screening.permuted
    table, maxima, kinds = sweep([screening], [Keep(), Max(), StepDown(plan.side)], runner)
    tests, labels = table.tests, screening.labels
    adjusted = tests.p_value.copy() if n_draws else np.full(len(tests.n), np.nan)
    tested = ~np.isnan(tests.strength)
    for tails, exceedances in zip(tests.tails.T, kinds, strict=False):
        drawn = exceedances.p_values(n_draws)
        if permuted:
            drawn = np.minimum(drawn, np.maximum(_HOLM_PRICE * holm(tails[tested]), 1 / (1 + n_draws)))
        adjusted[tested] = np.maximum(adjusted[tested], drawn)
    by_score = screening.by_score and not plan.side
    outcome = Outcome(labels, table.estimates, tests, adjusted, permuted, screening.obstacle, by_score)
    return outcome, Maxima.of(maxima), table.checksums


def thresholds(screening: Tester, count: int, alpha: float, runner: Runner) -> Floats:
    """For k = 1 to `count`, each kind's evidence that k or more nulls exceed with chance `alpha`."""
    plan = screening.plan
    if count * plan.n_draws > _MAX_KEPT_DRAWS:
        raise InputError(
            f"This error rate needs the {count:,} largest statistics of each draw, above the limit of "
            f"{_MAX_KEPT_DRAWS:,} in all. Lower k, fdp or n_resamples, or use fdr=True."
        )
    reducer, order = Strongest(count, plan.side), order_for(1 - alpha, plan.n_draws) - 1
    kinds = screening.as_evidence(*sweep([screening], [reducer], runner))
    floor = np.full((count, plan.n_draws), max(-ndtri(alpha if plan.side else alpha / 2), 0.0), np.float32)
    kinds = reducer.combine([kinds, [floor] * len(kinds)])  # no threshold is below that of a single test
    return np.column_stack([np.sort(np.sort(kind, axis=0)[::-1], axis=1)[:, order] for kind in kinds])


def rejections(
    found: Outcome, alpha: float, k: int, fdp: float | None, limits: Callable[[int], Floats]
) -> Booleans:
    """Those that bound the chance of k false ones, or of a share `fdp`. `limits` gives `thresholds`."""
    tests, family_wise = found.tests, found.p_adjusted <= alpha + LEVEL_SLACK
    candidates = tests.p_value <= alpha
    if fdp is not None:
        k = int(fdp * (candidates.sum() + 1)) + 1
    if k == 1 or (fdp is not None and family_wise.sum() < 1 / fdp - 1):
        return family_wise
    by_count = limits(min(k, len(candidates) + 1))

    def tolerating(count: int) -> Booleans:
        return family_wise | (candidates & (tests.evidence > by_count[:count][-1]).all(axis=1))

    if fdp is None:
        return tolerating(k)
    # Romano and Wolf's rule: tolerate one more false rejection for as long as the total allows it.
    return next(own for count in itertools.count(1) if (own := tolerating(count)).sum() < count / fdp - 1)
