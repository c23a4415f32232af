"""What the results of a sweep have in common: the bootstrap's maxima, and the C-condition."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..arrays import Floats
from ..certificates import UniformCheck
from ..checks import check_share
from ..data import WHOLE, Recipe
from ..errors import InputError, listed
from ..inference import Maxima, pointwise_critical
from ..runtime import Runner
from ..storage import live
from ..sweep import FeaturesChanged
from .condition import Condition, check_all
from .report import Report
from .saved import Saved, needed

_CHEAP = 5e6  # models times rows times columns that a summary, or saving, may check unasked


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Swept(Saved):
    """Its `_collections` are one for each of `_subsets`, within each of `_responses`."""

    level: float
    variance: str
    n_resamples: int
    _facts: Mapping[str, str]
    _flagged: Mapping[str, int]
    _maxima: Maxima | None  # None for a screen without intervals
    _recipe: Recipe
    _responses: tuple[Hashable, ...] = (None,)
    _subsets: tuple[Hashable, ...] = (WHOLE,)
    _condition: Condition | None = None
    _collections: tuple[Any, ...] | None = live()
    _runner: Runner = live(Runner())

    @property
    def critical_value(self) -> float:
        """K, on the normal scale. With `balanced`, the largest over the sizes. NaN without intervals."""
        maxima, level = self._maxima, self.level
        return np.nan if maxima is None else float(maxima.critical(level, maxima.widest(level)))

    @property
    def critical_value_error(self) -> float:
        """The Monte Carlo standard error of `critical_value`."""
        return np.nan if self._maxima is None else self._maxima.error(self.level)

    @property
    def flagged(self) -> dict[str, int]:
        """How many models have an unbounded interval, by the status of the first such coefficient."""
        return dict(self._flagged)

    @property
    def null_distribution(self) -> Floats:
        """The largest statistic of each draw, sorted. With `balanced`, each size's is standardised first."""
        return self._drawn.values.copy()

    @cached_property
    def condition(self) -> Condition:
        """The C-condition from the data alone: for the worst target in an ellipsoid around each fit.

        An ellipsoid's squared radius is the chi-square quantile with the critical value's two-sided
        tail probability, or Bonferroni's where there is no critical value.
        """
        if self._collections is None and self._condition is not None:
            return self._condition
        checks = [own.with_dummies() for own in self._checks()]
        where = "the worst in an ellipsoid around each fit, with a chi-square tail probability of"
        return check_all(checks, self._runner, f"{where} {checks[0].tail:.3g}")

    def check_condition(
        self, targets: Any, *, response: Hashable = None, subset: Hashable = None
    ) -> Condition:
        """The C-condition at given targets, such as a simulation's truth.

        Parameters
        ----------
        targets : "null" or mapping
            "null" puts the slopes at zero, and the intercepts and a screen's covariates at their own fit.
            A mapping takes every model (a tuple of terms, a feature or a fit) to its coefficients: a Series
            by name, or values in order, with the intercept first and a screened feature last. Any
            intercepts of strata are taken from the fit, unless they are given too.
        response, subset : optional
            With several, those that a mapping is for; by default the first response, on every row.

        Returns
        -------
        Condition
        """
        checks = [own.with_dummies() for own in self._checks()]
        targeted = self._targeted(checks, response, subset)
        if isinstance(targets, str) and targets == "null":
            return check_all([own.at_null() for own in checks], self._runner, "the null: no slopes")
        if not isinstance(targets, Mapping | pd.Series):
            raise InputError(
                "targets must be 'null', or a mapping from each model (a tuple of terms, or a screened "
                "feature) to its coefficients, intercept first."
            )
        given = [replace(own, targets=own.collection.read_targets(targets)) for own in targeted]
        return check_all(given, self._runner, "as given")

    def _targeted(
        self, checks: list[UniformCheck], response: Hashable, subset: Hashable
    ) -> list[UniformCheck]:
        """Those that a mapping of targets is for."""
        return [checks[self._place(response, subset)]]

    def _describe_critical(self, value: str, level: float) -> str:
        error = f"Monte Carlo error {self._drawn.error(level):.3f} from {self.n_resamples:,} draws"
        return f"{value} (naive {pointwise_critical(level):.3f}; {error})"

    @property
    def _drawn(self) -> Maxima:
        if self._maxima is None:
            raise InputError("This needs the intervals. Run the screen again with draws, and intervals=True.")
        return self._maxima

    def _plot_of(self, kind: str, level: float, ax: Any) -> Any:
        """The picture of the "maxima" or of the "condition"."""
        from .. import plots

        if kind == "maxima":
            return plots.maxima(self._drawn, level, ax)
        return plots.condition(self.condition.to_frame(), ax)

    def _level(self, level: float | None) -> float:
        return self.level if level is None else check_share("level", level)

    def _place(self, response: Hashable, subset: Hashable = None) -> int:
        """That of one of the collections."""
        if not isinstance(response, Hashable) or response not in self._responses:
            raise InputError(
                f"response must be None or one of {list(self._responses[1:])}, not {response!r}."
            )
        if not isinstance(subset, Hashable) or (subset is not None and subset not in self._subsets):
            raise InputError(f"subset must be None or one of {listed(self._subsets, 30)}, not {subset!r}.")
        return self._responses.index(response) * len(self._subsets) + self._subsets.index(
            WHOLE if subset is None else subset
        )

    def _checks(self) -> list[UniformCheck]:
        collections = needed(self._collections, "what the C-condition needs")
        tail = 2 * ndtr(-self.critical_value)
        if not 0 < tail < 1:
            tail = (1 - self.level) / sum(own.n_coefficients for own in collections)
        return [UniformCheck(own, self.variance, float(tail)) for own in collections]

    def _cheap_condition(self) -> Condition | None:
        """The condition, if it is known or quick to check."""
        if self._collections is None:
            return self._condition
        cheap = "condition" in vars(self) or sum(own.work for own in self._checks()) <= _CHEAP
        return self.condition if cheap else self._condition

    def _with_condition(self, overview: Report) -> Report:
        try:
            condition = self._cheap_condition()
            line = condition._report.facts["Valid form"] if condition else "not checked yet: see .condition"
        except FeaturesChanged:
            line = "cannot be checked: the features were modified after the screen ran"
        return replace(overview, facts={**overview.facts, "C-condition": line})

    def _for_saving(self) -> Self:
        try:
            condition = self._cheap_condition()
        except FeaturesChanged:
            condition = None
        return replace(self, _condition=condition and condition._for_saving())
