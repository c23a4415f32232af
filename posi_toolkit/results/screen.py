"""The result of `screen`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..arrays import Booleans, Floats, Integers, entries
from ..checks import check_choice, check_flags, check_share, check_whole
from ..data import Study
from ..engine import STATUS_NAMES
from ..errors import InputError, warn
from ..inference import Estimates, Maxima, Multipliers, Resampling, order_for
from ..runtime import single_threaded_blas
from ..screening import (
    Largest,
    Outcome,
    Plan,
    Screening,
    Tester,
    correlations,
    largest,
    marginals_of,
    rejections,
    run_screen,
    screen_intervals,
    thresholds,
)
from ..sweep import Marginals
from ..tables import name_index
from .columns import name_counts
from .report import Report, describe_flags, describe_sample
from .saved import needed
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

    _TITLE: ClassVar[str] = "Marginal screen"
    _THINGS: ClassVar[str] = "features"

    _plan: Plan
    _found: Outcome
    _split: tuple[float, int] | None  # the fraction and the seed, if it screened the first part of a split

    @classmethod
    def _of(cls, study: Study, plan: Plan, run: Resampling, split: tuple[float, int] | None = None) -> Self:
        """Fit and test every feature."""
        with single_threaded_blas():
            screening = Screening.of(marginals := marginals_of(study, plan), plan)
        covariates = ", ".join(str(term.name) for term in marginals.design.terms)
        features = f"{len(marginals):,}" + (f", each adjusted for {covariates}" if covariates else "")
        if marginals.features.lower:
            features += "; an interaction is fitted beside the terms within it"
        facts = describe_sample(marginals.design.sample) | {"Features": features}
        return cls._running(screening, marginals, study, run, _facts=facts, _split=split)

    @classmethod
    def _running(
        cls, screening: Tester, marginals: Marginals, study: Study, run: Resampling, **fields: Any
    ) -> Self:
        plan = screening.plan
        with single_threaded_blas():
            found, maxima, checksums = run_screen(screening, run.runner)
        result = cls(
            level=run.level,
            variance=plan.variance,
            n_resamples=plan.n_draws,
            _flagged=name_counts(np.bincount(found.estimates.status[found.leading])),
            _maxima=maxima if plan.intervals else None,
            _recipe=study.recipe.covering(marginals.features.of_direct(checksums)),
            _collections=(marginals.sealed(checksums),),
            _runner=run.runner.local(),
            _plan=plan,
            _found=found,
            **fields,
        )
        if result.flagged:
            warn(f"{describe_flags(result.flagged, result.n_models, cls._THINGS)} The others are valid.")
        return result

    def _collection(self, study: Study) -> Marginals:
        """The models that the result came from, given its study again."""
        return marginals_of(study, self._plan)

    def _screening(self, marginals: Any, plan: Plan) -> Tester:
        """The measure that the result came from, or the same under another plan."""
        return Screening.of(marginals, plan)

    @property
    def n_models(self) -> int:
        """The number of features."""
        return len(self._found.labels.names)

    @property
    def test(self) -> str:
        """The test that was run: "permutation" or "multiplier"."""
        return "permutation" if self._found.permuted else "multiplier"

    @property
    def global_p_value(self) -> float:
        """The p-value of the hypothesis that no feature is active."""
        return float(self._found.p_adjusted.min())

    def to_frame(self, level: float | None = None) -> pd.DataFrame:
        """A row for each feature, in the order given.

        The columns are estimate, std_error, the simultaneous lower and upper, statistic, the raw
        p_value, the step-down p_adjusted, n and status. A factor has one joint test; its row shows
        its strongest contrast, named in an extra column, and `conf_int` shows them all.
        """
        return self._rows(np.arange(self.n_models), level)

    def conf_int(self, level: float | None = None) -> pd.DataFrame:
        """The simultaneous interval of every coefficient, with a row for each level of a factor."""
        everything = self._found.labels.coefficients(range(self.n_models))
        found = self._found.estimates
        table = self._bounds(np.arange(len(everything)), level) | {"status": STATUS_NAMES[found.status]}
        return pd.DataFrame(table, name_index(everything))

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
        tests, alpha, k = self._found.tests, check_share("alpha", alpha, 0.05), check_whole("k", k, 1)
        fdp = None if fdp is None else check_share("fdp", fdp, 0.1)
        check_flags("Give the rate as alpha.", fdr=fdr)
        if (k > 1) + (fdp is not None) + fdr > 1:
            raise InputError("k, fdp and fdr each choose an error rate. Give only one of them.")
        if fdr:
            from scipy.stats import false_discovery_control  # slow to load

            rejected = ~np.isnan(tests.strength)
            rejected[rejected] = false_discovery_control(tests.p_value[rejected]) <= alpha
        else:
            rejected = self._resampled_rejections(alpha, k, fdp)
        ranking = self._found.ranking
        return self._found.labels.names[ranking[rejected[ranking]]].tolist()

    def strongest(self, count: int) -> list[Any]:
        """The `count` tested features with the most evidence, strongest first, whether or not they pass."""
        top = self._found.ranking[: check_whole("count", count)]
        return self._found.labels.names[top[~np.isnan(self._found.tests.strength[top])]].tolist()

    def max_effect(self, level: float | None = None, *, absolute: bool = True) -> Largest:
        """An interval for the largest coefficient, by size unless not `absolute`: the paper's (28).

        It compares coefficients in the features' own units, so standardise them first if those differ.
        """
        found = self._found.estimates
        bounds = self._intervals(np.arange(len(found.estimate)), level)
        return largest(self._found, found.status, (found.estimate, *bounds), absolute)

    def max_correlation(self, level: float | None = None, *, absolute: bool = True) -> Largest:
        """An interval for the largest partial correlation with the response: the paper's (27)."""
        found, maxima = self._correlations
        fisher = found.estimate, *found.interval(maxima.critical(self._level(level)))
        return largest(self._found, found.status, tuple(np.tanh(fisher)), absolute)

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
        level = self._level(level)
        if kind != "features":
            return self._plot_of(kind, level, ax)
        selected = self._resampled_rejections(1 - level, 1, None) if self.n_resamples else None
        return plots.features(self.to_frame(level), selected, 1 - level, ax)

    def _overview(self, level: float | None = None) -> Report:
        level, facts = self._level(level), dict(self._facts)
        if self.n_resamples:
            facts["Test"] = f"{self.test}, {self._plan.alternative}, step-down, {self.n_resamples:,} draws"
            if self._found.obstacle:
                facts["Test"] += f" (permutation does not apply with {self._found.obstacle})"
            facts["Global p-value"] = f"{self.global_p_value:.3g}"
            count = len(self.selected(1 - level))
            facts["Selected"] = f"{count:,} at a family-wise error of {100 * (1 - level):.3g}%"
        if self._maxima is not None:
            facts["Intervals"] = f"{100 * level:g}% at once for every feature, {self.variance} variance"
            critical, error = self._maxima.critical(level), self._maxima.error(level)
            facts["Critical value"] = f"{critical:.3f} (Monte Carlo error {error:.3f})"
        if self.flagged:
            facts["Flagged"] = describe_flags(self.flagged, self.n_models, self._THINGS)
        note = f"The {_SHOWN} strongest are shown; to_frame() has them all."
        notes = [note] if self.n_models > _SHOWN else []
        table = self._rows(self._found.ranking[:_SHOWN], level)
        if ((table.p_adjusted <= 1 - level) & (table.lower < 0) & (table.upper > 0)).any():
            notes.append(
                "A selected feature's interval holds zero: it has a status, or a joint or one-sided test."
            )
        return Report(self._TITLE, facts, table, notes)

    def _need_draws(self) -> None:
        if not self.n_resamples:
            raise InputError(
                "This needs resampling, but the screen ran with n_resamples=0. Run it again with draws."
            )

    @cached_property
    def _correlations(self) -> tuple[Estimates, Maxima]:
        self._need_draws()
        [marginals] = needed(self._collections, "the correlations")
        [multipliers] = Multipliers.of([marginals.design.sample], self._plan.seed, self._plan.n_draws)
        return correlations(marginals, multipliers, self._runner)

    def _intervals(self, columns: Integers, level: float | None) -> tuple[Floats, Floats]:
        """The simultaneous bounds of some columns."""
        level = self._level(level)
        return screen_intervals(self._found, columns, float(self._drawn.critical(level)), level)

    def _bounds(self, columns: Integers, level: float | None) -> dict[str, Any]:
        found = entries(self._found.estimates, columns)
        lower, upper = self._intervals(columns, level) if self._plan.intervals else (np.nan, np.nan)
        return {"estimate": found.estimate, "std_error": found.std_error, "lower": lower, "upper": upper}

    def _rows(self, features: Integers, level: float | None) -> pd.DataFrame:
        labels, tests, columns = self._found.labels, self._found.tests, self._found.leading[features]
        found = entries(self._found.estimates, columns)
        table = self._bounds(columns, level) | {
            "statistic": tests.statistic[features],
            "p_value": tests.p_value[features],
            "p_adjusted": self._found.p_adjusted[features],
            "n": tests.n[features],
            "status": STATUS_NAMES[found.status],
        }
        if labels.levels:
            names = name_index(labels.coefficients(range(self.n_models)))
            table["coefficient"] = names.take(columns).to_numpy()
        return pd.DataFrame(table, name_index(labels.names[features], "feature"))

    def _resampled_rejections(self, alpha: float, k: int, fdp: float | None) -> Booleans:
        def limits(count: int) -> Floats:
            [marginals] = needed(self._collections, "the draws that k and fdp need")
            with single_threaded_blas():
                return thresholds(self._screening(marginals, self._plan), count, alpha, self._runner)

        self._need_draws()
        order_for(1 - alpha, self.n_resamples)
        return rejections(self._found, alpha, k, fdp, limits)
