"""The result of `screen`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Booleans, Floats, Integers, entries
from ..checks import check_choice, check_flags, check_share, check_whole
from ..data import Recipe, Study, read_screen, split_counts
from ..engine import STATUS_NAMES
from ..errors import InputError, warn
from ..inference import Estimates, Maxima, Multipliers, Resampling, benjamini_hochberg, order_for
from ..models import FeatureNames
from ..runtime import single_threaded_blas
from ..screening import (
    Largest,
    Plan,
    Screening,
    Tests,
    agree_with_tests,
    correlations,
    largest,
    marginals_of,
    rejections,
    run_screen,
    thresholds,
)
from ..sweep import Marginals
from ..tables import name_index
from ..tolerances import LEVEL_SLACK
from .columns import name_counts
from .report import Report, describe_flags, describe_sample
from .saved import another_model, check_refit, needed
from .swept import Swept

_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ScreenResult(Swept):
    """Each feature's marginal effect, with intervals and tests that hold for all features at once.

    The result keeps a reference to the features, not a copy: `condition`, `max_correlation` and
    `selected` with `k` or `fdp` read them again.

    Attributes
    ----------
    level : float
        The intervals' default level. Methods take another without refitting.
    test : str
        The test that was run: "permutation" or "multiplier".

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 500))
    >>> hits = pt.screen(X, X[:, 7] + rng.normal(size=100), rng=0)
    >>> hits.selected()
    ['x7']
    >>> hits.global_p_value < 0.001
    True
    """

    test: str
    _plan: Plan
    _labels: FeatureNames
    _estimates: Estimates
    _tests: Tests
    _p_adjusted: Floats
    _obstacle: str  # why the default could not permute, if so
    _by_score: bool  # whether the intervals are made to agree with a score test
    _split: tuple[float, int] | None  # the fraction and the seed, if it screened the first part of a split

    @classmethod
    def _of(cls, study: Study, plan: Plan, run: Resampling, split: tuple[float, int] | None = None) -> Self:
        """Fit and test every feature."""
        with single_threaded_blas():
            screening = Screening.of(marginals := marginals_of(study, plan), plan)
            (found, tests, checksums), p_adjusted, maxima = run_screen(screening, run.runner)
        labels, covariates = marginals.labels, ", ".join(str(term.name) for term in marginals.design.terms)
        features = f"{len(marginals):,}" + (f", each adjusted for {covariates}" if covariates else "")
        if marginals.features.lower:
            features += "; an interaction is fitted beside the terms within it"
        result = cls(
            level=run.level,
            variance=plan.variance,
            test="multiplier" if screening.permutation is None else "permutation",
            _facts=describe_sample(marginals.design.sample) | {"Features": features},
            _flagged=name_counts(np.bincount(found.status[_leading(labels, found)])),
            _maxima=maxima,
            _recipe=_with_features(study.recipe, marginals, checksums),
            _collections=(marginals.sealed(checksums),),
            _runner=run.runner.local(),
            _plan=plan,
            _labels=labels,
            _estimates=found,
            _tests=tests,
            _p_adjusted=p_adjusted,
            _obstacle=screening.obstacle,
            _by_score=screening.score_test is not None and plan.variance == "guarded" and not plan.side,
            _split=split,
        )
        if result.flagged:
            warn(f"{describe_flags(result.flagged, result.n_models, 'features')} The others are valid.")
        return result

    @property
    def n_models(self) -> int:
        """The number of features."""
        return len(self._labels.names)

    @property
    def critical_value(self) -> float:
        """K for the intervals, on the normal scale. NaN if there are none."""
        return float(self._maxima.critical(self.level)) if self._plan.intervals else np.nan

    @property
    def critical_value_error(self) -> float:
        """The Monte Carlo standard error of `critical_value`."""
        return self._maxima.error(self.level) if self._plan.intervals else np.nan

    @property
    def global_p_value(self) -> float:
        """The p-value of the hypothesis that no feature is active."""
        return float(self._p_adjusted.min())

    def to_frame(self, level: float | None = None) -> pd.DataFrame:
        """A row for each feature, in the order given.

        The columns are estimate, std_error, the simultaneous lower and upper, statistic, the raw
        p_value, the step-down p_adjusted, n and status. A factor has one joint test; its row shows
        its strongest contrast, named in an extra column, and `conf_int` shows them all.
        """
        return self._rows(np.arange(self.n_models), level)

    def conf_int(self, level: float | None = None) -> pd.DataFrame:
        """The simultaneous interval of every coefficient, with a row for each level of a factor."""
        everything = self._labels.coefficients(range(self.n_models))
        found = self._estimates
        return pd.DataFrame(
            self._bounds(np.arange(len(everything)), level) | {"status": STATUS_NAMES[found.status]},
            name_index(everything),
        )

    def selected(
        self, alpha: float = 0.05, *, k: int = 1, fdp: float | None = None, fdr: bool = False
    ) -> list[Any]:
        """The features whose null hypothesis is rejected, strongest first.

        Parameters
        ----------
        alpha : float
            By default, the chance of any false rejection.
        k : int
            Bound instead the chance of k or more false rejections.
        fdp : float, optional
            Bound instead the chance that more than this share of the rejections is false.
        fdr : bool
            Bound instead the expected share, by Benjamini and Hochberg's rule on the raw p-values.
        """
        tests, alpha, k = self._tests, check_share("alpha", alpha, 0.05), check_whole("k", k, 1)
        fdp = None if fdp is None else check_share("fdp", fdp, 0.1)
        check_flags("Give the rate as alpha.", fdr=fdr)
        if (k > 1) + (fdp is not None) + fdr > 1:
            raise InputError("k, fdp and fdr each choose an error rate. Give only one of them.")
        if fdr:
            rejected = ~np.isnan(tests.strength)
            rejected[rejected] = benjamini_hochberg(tests.p_value[rejected]) <= alpha
        else:
            rejected = self._resampled_rejections(alpha, k, fdp)
        return self._labels.names[self._ranking[rejected[self._ranking]]].tolist()

    def strongest(self, count: int) -> list[Any]:
        """The `count` tested features with the most evidence, strongest first, whether or not they pass."""
        top = self._ranking[: check_whole("count", count)]
        return self._labels.names[top[~np.isnan(self._tests.strength[top])]].tolist()

    def max_effect(self, level: float | None = None, *, absolute: bool = True) -> Largest:
        """An interval for the largest coefficient, by size unless not `absolute`: the paper's (28).

        It compares coefficients in the features' own units, so standardise them first if those differ.
        """
        found = self._estimates
        bounds = self._intervals(np.arange(len(found.estimate)), level)
        return self._largest(found, (found.estimate, *bounds), absolute)

    def max_correlation(self, level: float | None = None, *, absolute: bool = True) -> Largest:
        """An interval for the largest partial correlation with the response: the paper's (27)."""
        found, maxima = self._correlations
        lower, upper = found.interval(maxima.critical(self._level(level)))
        return self._largest(found, (np.tanh(found.estimate), np.tanh(lower), np.tanh(upper)), absolute)

    def summary(self, level: float | None = None) -> Report:
        """The screen and its global test, with the strongest features."""
        return self._with_condition(self._overview(level))

    def plot(self, level: float | None = None, *, kind: str = "features", ax: Any = None) -> Any:
        """Draw on `ax`, or on a new figure, and return the Axes. It needs matplotlib.

        Parameters
        ----------
        level : float, optional
            One less the family-wise error of the threshold.
        kind : {"features", "maxima", "condition"}
            Each feature's p-value with the threshold, the bootstrap's maxima, or each model's condition.
        """
        from .. import plots

        check_choice("kind", kind, ("features", "maxima", "condition"))
        if kind == "condition":
            return plots.condition(self.condition.to_frame(), ax)
        level = self._level(level)
        if kind == "maxima":
            return plots.maxima(self._drawn, level, 0, ax)
        selected = self._resampled_rejections(1 - level, 1, None) if self.n_resamples else None
        return plots.features(self.to_frame(level), selected, 1 - level, ax)

    def _overview(self, level: float | None = None) -> Report:
        level, facts = self._level(level), dict(self._facts)
        if self.n_resamples:
            facts["Test"] = f"{self.test}, {self._plan.alternative}, step-down, {self.n_resamples:,} draws"
            if self._obstacle:
                facts["Test"] += f" (permutation does not apply with {self._obstacle})"
            facts["Global p-value"] = f"{self.global_p_value:.3g}"
            facts["Selected"] = (
                f"{len(self.selected(1 - level)):,} at a family-wise error of {100 * (1 - level):.3g}%"
            )
        if self._plan.intervals:
            facts["Intervals"] = f"{100 * level:g}% at once for every feature, {self.variance} variance"
            facts["Critical value"] = (
                f"{self._maxima.critical(level):.3f} (Monte Carlo error {self._maxima.error(level):.3f})"
            )
        if self.flagged:
            facts["Flagged"] = describe_flags(self.flagged, self.n_models, "features")
        notes = (
            [f"The {_SHOWN} strongest are shown; to_frame() has them all."] if self.n_models > _SHOWN else []
        )
        table = self._rows(self._ranking[:_SHOWN], level)
        if ((table.p_adjusted <= 1 - level) & (table.lower < 0) & (table.upper > 0)).any():
            notes.append(
                "A selected feature's interval holds zero: it has a status, or a joint or one-sided test."
            )
        return Report("Marginal screen", facts, table, notes)

    def _need_draws(self) -> None:
        if not self.n_resamples:
            raise InputError(
                "This needs resampling, but the screen ran with n_resamples=0. Run it again with draws."
            )

    @property
    def _drawn(self) -> Maxima:
        self._need_draws()
        if not self._plan.intervals:
            raise InputError("This needs the intervals. Run the screen again with intervals=True.")
        return self._maxima

    @cached_property
    def _ranking(self) -> Integers:
        return np.argsort(-self._tests.strength, kind="stable")

    @cached_property
    def _correlations(self) -> tuple[Estimates, Maxima]:
        self._need_draws()
        [marginals] = needed(self._collections, "the correlations")
        [multipliers] = Multipliers.of([marginals.design.sample], self._plan.seed, self._plan.n_draws)
        return correlations(marginals, multipliers, self._runner)

    def _intervals(self, columns: Integers, level: float | None) -> tuple[Floats, Floats]:
        """The simultaneous bounds of some columns."""
        found, level = entries(self._estimates, columns), self._level(level)
        lower, upper = found.interval(critical := float(self._drawn.critical(level)))
        if not self._by_score:
            return lower, upper
        features = self._labels.owners(columns)
        tests, p_adjusted = entries(self._tests, features), self._p_adjusted[features]
        return agree_with_tests(lower, found.estimate, upper, tests, p_adjusted, critical, level)

    def _bounds(self, columns: Integers, level: float | None) -> dict[str, Any]:
        found = entries(self._estimates, columns)
        lower, upper = self._intervals(columns, level) if self._plan.intervals else (np.nan, np.nan)
        return {"estimate": found.estimate, "std_error": found.std_error, "lower": lower, "upper": upper}

    def _rows(self, features: Integers, level: float | None) -> pd.DataFrame:
        labels, tests, columns = self._labels, self._tests, _leading(self._labels, self._estimates)[features]
        found = entries(self._estimates, columns)
        table = self._bounds(columns, level) | {
            "statistic": tests.statistic[features],
            "p_value": tests.p_value[features],
            "p_adjusted": self._p_adjusted[features],
            "n": tests.n[features],
            "status": STATUS_NAMES[found.status],
        }
        if labels.levels:
            table["coefficient"] = (
                name_index(labels.coefficients(range(self.n_models))).take(columns).to_numpy()
            )
        return pd.DataFrame(table, name_index(labels.names[features], "feature"))

    def _resampled_rejections(self, alpha: float, k: int, fdp: float | None) -> Booleans:
        def limits(count: int) -> Floats:
            [marginals] = needed(self._collections, "the draws that k and fdp need")
            return thresholds(marginals, self._plan, count, alpha, self._runner)

        self._need_draws()
        order_for(1 - alpha, self.n_resamples)
        return rejections(self._tests, self._p_adjusted <= alpha + LEVEL_SLACK, alpha, k, fdp, limits)

    def _largest(self, found: Estimates, values: tuple[Floats, ...], absolute: bool) -> Largest:
        check_flags(absolute=absolute)
        return largest(self._labels, self._tests.n > 0, found.status, values, absolute)

    def _with_data(self, data: Any, arguments: Mapping[str, Any]) -> Self:
        return self._on(read_screen(self._recipe.again(data, arguments)[0]))

    def _on(self, study: Study) -> Self:
        """The same, with the study that it came from. The features are fitted again, to be sure of them."""
        if self._split is not None:
            study = study.take(split_counts(study, *self._split)[0])
        marginals, plan = marginals_of(study, self._plan), self._plan._replace(n_draws=0, intervals=False)
        found, _, checksums = run_screen(Screening.of(marginals, plan), self._runner)[0]
        self._recipe.check(_with_features(study.recipe, marginals, checksums))
        if (marginals.labels.names.tolist(), marginals.labels.levels) != (
            self._labels.names.tolist(),
            self._labels.levels,
        ):
            raise another_model()
        check_refit(self._estimates, found)
        return replace(self, _collections=(marginals.sealed(checksums),))


def _with_features(recipe: Recipe, marginals: Marginals, checksums: Integers) -> Recipe:
    return recipe.covering(checksums[marginals.labels.starts[:-1][marginals.features.direct]])


def _leading(labels: FeatureNames, found: Estimates) -> Integers:
    """Each feature's column to show: for a factor, a flagged level or else its strongest."""
    leading, strength = labels.starts[:-1].copy(), np.nan_to_num(np.abs(found.statistic), nan=np.inf)
    for factor in labels.levels:
        leading[factor] += np.argmax(strength[labels.starts[factor] : labels.starts[factor + 1]])
    return leading
