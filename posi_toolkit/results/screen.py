"""The result of `screen`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Booleans, Floats, Integers
from ..checks import check_flags, is_whole
from ..engine import STATUS_NAMES
from ..errors import InputError
from ..execution import Runner
from ..inference.agreement import agree_with_tests
from ..inference.correlation import correlations
from ..inference.critical import Maxima, check_level, order_for
from ..inference.marginal import Marginals
from ..inference.screening import SIDES, Screened, Screening, Tests
from ..inference.stepdown import benjamini_hochberg, control_fdp
from ..inference.variance import Estimates
from .condition import HasCondition
from .largest import Largest, largest
from .report import Displayed, Report, describe_flags, describe_sample
from .tables import name_counts, name_index

_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class ScreenResult(Displayed, HasCondition):
    """Each feature's marginal effect, with intervals and tests that hold for all features at once.

    The result keeps a reference to the features, not a copy: `condition`, `max_correlation` and
    `selected` with `k` or `fdp` read them again.

    Attributes
    ----------
    level : float
        The intervals' default level. Methods take another without refitting.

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

    _screening: Screening
    _screened: Screened
    _runner: Runner
    level: float
    variance: str

    @property
    def n_models(self) -> int:
        """The number of features."""
        return len(self._screening.marginals)

    @property
    def n_resamples(self) -> int:
        return self._screening.multipliers.n_draws

    @property
    def test(self) -> str:
        """The test that was run: "permutation" or "multiplier"."""
        return "multiplier" if self._screening.permutation is None else "permutation"

    @property
    def flagged(self) -> dict[str, int]:
        """How many features have an unbounded interval, by status."""
        return name_counts(np.bincount(self._screened.estimates.status[self._leading]))

    @property
    def critical_value(self) -> float:
        """K for the intervals, on the normal scale. NaN if there are none."""
        return float(self._maxima.critical(self.level)) if self._screening.intervals else np.nan

    @property
    def critical_value_error(self) -> float:
        """The Monte Carlo standard error of `critical_value`."""
        return self._maxima.error(self.level) if self._screening.intervals else np.nan

    @property
    def global_p_value(self) -> float:
        """The p-value of the hypothesis that no feature is active."""
        return float(self._screened.p_adjusted.min())

    def to_frame(self, level: float | None = None) -> pd.DataFrame:
        """A row for each feature, in the order given.

        The columns are estimate, std_error, the simultaneous lower and upper, statistic, the raw
        p_value, the step-down p_adjusted, n and status. A factor has one joint test; its row shows
        its strongest contrast, named in an extra column, and `conf_int` shows them all.
        """
        return self._rows(np.arange(self.n_models), level)

    def conf_int(self, level: float | None = None) -> pd.DataFrame:
        """The simultaneous interval of every coefficient, with a row for each level of a factor."""
        everything = self._screening.marginals.coefficient_names(range(self.n_models))
        found = self._screened.estimates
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
        tests, alpha = self._screened.tests, check_level(alpha, "alpha")
        if not is_whole(k) or k < 1:
            raise InputError(f"k must be a whole number of 1 or more, not {k!r}.")
        if not isinstance(fdr, bool | np.bool_):
            raise InputError(f"fdr must be True or False, not {fdr!r}. Give the rate as alpha.")
        if (k > 1) + (fdp is not None) + fdr > 1:
            raise InputError("k, fdp and fdr each choose an error rate. Give only one of them.")
        if fdr:
            rejected = ~np.isnan(tests.strength)
            rejected[rejected] = benjamini_hochberg(tests.p_value[rejected]) <= alpha
        else:
            rejected = self._resampled_rejections(alpha, int(k), fdp)
        return self._screening.marginals.features.names[self._ranking[rejected[self._ranking]]].tolist()

    def max_effect(self, level: float | None = None, *, absolute: bool = True) -> Largest:
        """An interval for the largest coefficient, by size unless not `absolute`: the paper's (28).

        It compares coefficients in the features' own units, so standardise them first if those differ.
        """
        found = self._screened.estimates
        bounds = self._intervals(np.arange(len(found.estimate)), level)
        return self._largest(found, (found.estimate, *bounds), absolute)

    def max_correlation(self, level: float | None = None, *, absolute: bool = True) -> Largest:
        """An interval for the largest partial correlation with the response: the paper's (27)."""
        found, maxima = self._correlations
        lower, upper = found.interval(maxima.critical(self._level(level)))
        return self._largest(found, (np.tanh(found.estimate), np.tanh(lower), np.tanh(upper)), absolute)

    def summary(self, level: float | None = None) -> Report:
        """The screen and its global test, with the strongest features."""
        overview = self._overview(level)
        return replace(overview, facts={**overview.facts, **self._condition_facts()})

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

        plots.check_kind(kind, "features")
        if kind == "condition":
            return plots.condition(self.condition.to_frame(), ax)
        level = self._level(level)
        if kind == "maxima":
            return plots.maxima(self._maxima, level, 0, ax)
        selected = self._resampled_rejections(1 - level, 1, None) if self.n_resamples else None
        return plots.features(self.to_frame(level), selected, 1 - level, ax)

    def _overview(self, level: float | None = None) -> Report:
        level, design = self._level(level), self._screening.marginals.design
        covariates = ", ".join(str(term.name) for term in design.terms)
        facts = describe_sample(design.sample) | {
            "Features": f"{self.n_models:,}" + f", each adjusted for {covariates}" * bool(covariates)
        }
        if self._screening.marginals.features.lower:
            facts["Features"] += "; an interaction is fitted beside the terms within it"
        if self.n_resamples:
            alternative = next(name for name, side in SIDES.items() if side == self._screening.side)
            facts["Test"] = f"{self.test}, {alternative}, step-down, {self.n_resamples:,} draws"
            if self._screening.obstacle:
                facts["Test"] += f" (permutation does not apply with {self._screening.obstacle})"
            facts["Global p-value"] = f"{self.global_p_value:.3g}"
            facts["Selected"] = (
                f"{len(self.selected(1 - level)):,} at a family-wise error of {100 * (1 - level):.3g}%"
            )
        if self._screening.intervals:
            facts["Intervals"] = f"{100 * level:g}% at once for every feature, {self.variance} variance"
            facts["Critical value"] = (
                f"{self._maxima.critical(level):.3f} (Monte Carlo error {self._maxima.error(level):.3f})"
            )
        if self.flagged:
            facts["Flagged"] = describe_flags(self.flagged, self.n_models, "features")
        notes = [f"The {_SHOWN} strongest are shown; to_frame() has them all."] * (self.n_models > _SHOWN)
        table = self._rows(self._ranking[:_SHOWN], level)
        if ((table.p_adjusted <= 1 - level) & (table.lower < 0) & (table.upper > 0)).any():
            notes.append(
                "A selected feature's interval holds zero: it has a status, or a joint or one-sided test."
            )
        return Report("Marginal screen", facts, table, notes)

    def _model_sets(self) -> Mapping[Hashable, Marginals]:
        return {None: self._screening.marginals}

    def _level(self, level: float | None) -> float:
        return self.level if level is None else check_level(level)

    def _need_draws(self) -> None:
        if not self.n_resamples:
            raise InputError(
                "This needs resampling, but the screen ran with n_resamples=0. Run it again with draws."
            )

    @cached_property
    def _maxima(self) -> Maxima:
        self._need_draws()
        if not self._screening.intervals:
            raise InputError("This needs the intervals. Run the screen again with intervals=True.")
        return Maxima.of(self._screened.maxima)

    @cached_property
    def _ranking(self) -> Integers:
        return np.argsort(-self._screened.tests.strength, kind="stable")

    def _strongest(self, count: int) -> Integers:
        """The positions of up to `count` tested features, strongest first."""
        top = self._ranking[:count]
        return top[~np.isnan(self._screened.tests.strength[top])]

    @cached_property
    def _leading(self) -> Integers:
        """Each feature's column to show: for a factor, a flagged level or else its strongest."""
        features = self._screening.marginals.features
        leading, strength = (
            features.starts[:-1].copy(),
            np.nan_to_num(np.abs(self._screened.estimates.statistic), nan=np.inf),
        )
        for factor in features.levels:
            leading[factor] += np.argmax(strength[features.starts[factor] : features.starts[factor + 1]])
        return leading

    @cached_property
    def _correlations(self) -> tuple[Estimates, Maxima]:
        self._need_draws()
        return correlations(self._screening.marginals, self._screening.multipliers, self._runner)

    def _intervals(self, columns: Integers, level: float | None) -> tuple[Floats, Floats]:
        """The simultaneous bounds of some columns."""
        level, screening, screened = self._level(level), self._screening, self._screened
        found, critical = screened.estimates.take(columns), float(self._maxima.critical(level))
        lower, upper = found.interval(critical)
        if screening.score_test is None or self.variance != "guarded" or screening.side:
            return lower, upper
        features = np.searchsorted(screening.marginals.features.starts, columns, "right") - 1
        tests = Tests._make(own[features] for own in screened.tests)
        p_adjusted = screened.p_adjusted[features]
        return agree_with_tests(lower, found.estimate, upper, tests, p_adjusted, critical, level)

    def _bounds(self, columns: Integers, level: float | None) -> dict[str, Any]:
        found = self._screened.estimates.take(columns)
        lower, upper = self._intervals(columns, level) if self._screening.intervals else (np.nan, np.nan)
        return {"estimate": found.estimate, "std_error": found.std_error, "lower": lower, "upper": upper}

    def _rows(self, features: Integers, level: float | None) -> pd.DataFrame:
        marginals, tests, columns = self._screening.marginals, self._screened.tests, self._leading[features]
        found = self._screened.estimates.take(columns)
        table = self._bounds(columns, level) | {
            "statistic": tests.statistic[features],
            "p_value": tests.p_value[features],
            "p_adjusted": self._screened.p_adjusted[features],
            "n": tests.n[features],
            "status": STATUS_NAMES[found.status],
        }
        if marginals.features.levels:
            table["coefficient"] = (
                name_index(marginals.coefficient_names(range(self.n_models))).take(columns).to_numpy()
            )
        return pd.DataFrame(table, name_index(marginals.features.names[features], "feature"))

    def _resampled_rejections(self, alpha: float, k: int, fdp: float | None) -> Booleans:
        self._need_draws()
        order_for(1 - alpha, self.n_resamples)
        tests = self._screened.tests
        family_wise, candidates = self._screened.p_adjusted <= alpha + 1e-12, tests.p_value <= alpha
        if fdp is not None:
            k = int(check_level(fdp, "fdp") * (candidates.sum() + 1)) + 1
        if k == 1 or (fdp is not None and family_wise.sum() < 1 / fdp - 1):
            return family_wise
        thresholds = self._screening.thresholds(min(k, self.n_models + 1), alpha, self._runner)

        def rejections(k: int) -> Booleans:
            return family_wise | (
                candidates & (tests.evidence > thresholds[min(k, len(thresholds)) - 1]).all(axis=1)
            )

        return rejections(k) if fdp is None else control_fdp(rejections, fdp)

    def _largest(self, found: Estimates, values: tuple[Floats, ...], absolute: bool) -> Largest:
        check_flags(absolute=absolute)
        features = self._screening.marginals.features
        return largest(features, self._screened.tests.n > 0, found.status, values, absolute)
