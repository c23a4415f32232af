"""The result of `posi`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..blas import single_threaded_blas
from ..checks import check_flags
from ..errors import InputError
from ..execution import Runner
from ..inference.criteria import Criterion
from ..inference.critical import Maxima, pointwise_critical
from ..inference.search import Search, check_search
from ..inference.submodels import Submodels
from ..inference.variance import Estimates, estimates
from ..kernels import state
from ..models import Collection, Model
from .chosen import read_choice
from .condition import HasCondition
from .curve import Curve, covering_one
from .region import Region, WaldSweeps
from .report import Displayed, Report, describe_flags, describe_sample, explain
from .tables import caution, name_index, simultaneous_columns

MAX_TABLE_ROWS = 20_000_000


@dataclass(frozen=True, eq=False, repr=False)
class PosiResult(Displayed, HasCondition):
    """Intervals that hold at once for every model in a collection, and so for whichever was chosen.

    Attributes
    ----------
    level : float
        The default level. Methods take another without refitting.
    variance : str
    n_resamples : int
    flagged : dict
        How many models have an unbounded interval, by the status of the first such coefficient.

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 4))
    >>> result = pt.posi(X, X[:, 0] + rng.normal(size=200), rng=0)
    >>> result.n_models
    15
    >>> (result.conf_int(["x0", "x3"]).p_adjusted < 0.05).to_dict()
    {'x0': True, 'x3': False}
    """

    _by_response: Mapping[Hashable, Submodels]
    _maxima: Maxima
    _seed: int
    _runner: Runner
    level: float
    variance: str
    flagged: Mapping[str, int]

    @property
    def models(self) -> Collection:
        """The collection. It has a length, tests membership, and yields tuples of terms."""
        return self._submodels().collection

    @property
    def n_models(self) -> int:
        """The number of models, counted once for each form of the response."""
        return len(self.models) * len(self._by_response)

    @property
    def n_resamples(self) -> int:
        return len(self._maxima.values)

    @property
    def critical_value(self) -> float:
        """K, on the normal scale. With `balanced`, the largest over the model sizes."""
        return float(self.critical_values().max())

    @property
    def critical_value_error(self) -> float:
        """The Monte Carlo standard error of `critical_value`."""
        return self._maxima.error(self.level, int(self.critical_values().idxmax()))

    def critical_values(self, level: float | None = None) -> pd.Series:
        """K by the number of terms that are not forced. They differ only with `balanced`."""
        sizes = np.flatnonzero(self._maxima.used) if self._maxima.used.any() else np.zeros(1, int)
        return pd.Series(
            self._maxima.critical(self._level(level), sizes),
            pd.Index(sizes, name="size"),
            name="critical_value",
        )

    def select(
        self,
        criterion: str = "aic",
        search: str = "exhaustive",
        *,
        folds: int | None = None,
        response: Hashable = None,
    ) -> Model:
        """Choose a model from the collection, and return its terms for `conf_int`.

        A model without a finite, unique estimate is passed over, with a warning if it might have won.
        It also warns if only `max_size` kept it from adding a term. The tuple is empty if no term improves
        on the intercept alone.

        Parameters
        ----------
        criterion : {"aic", "bic", "cv"}
            "cv" is the held-out loss. Its folds keep clusters whole, and follow from the `rng` of `posi`.
        search : {"exhaustive", "forward", "backward", "both"}
            "backward" is R's ``step(model)``. "both" starts as that does, and may also add terms.
        folds : int, optional
            For "cv"; 10 by default.
        response : optional
            As in `conf_int`.

        Examples
        --------
        >>> import numpy as np, posi_toolkit as pt
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(200, 5))
        >>> pt.posi(X, X[:, 0] - X[:, 3] + rng.normal(size=200), rng=0).select("bic", "forward")
        ('x0', 'x3')
        """
        check_search(search)
        if folds is not None and criterion != "cv":
            raise InputError("folds goes with criterion='cv'. Leave it out, or pass that too.")
        submodels = self._submodels(response)
        with single_threaded_blas():
            scorer = Criterion.of(submodels, criterion, folds, self._seed)
            return Search(submodels, scorer, self._runner).run(search)

    def conf_int(
        self, terms: Any = None, level: float | None = None, *, response: Hashable = None
    ) -> pd.DataFrame:
        """The intervals of one model, valid however it was chosen from the collection.

        Parameters
        ----------
        terms : list of names or fitted model, optional
            The model; forced terms may be left out. The default is every term. A scikit-learn linear
            model, selector or Pipeline, or a statsmodels result, stands for the terms that it uses: a
            factor enters whole if any of its dummies does. No terms at all give an empty table.
        level : float, optional
        response : optional
            The name of one of `responses`, for the model of that form of the response.

        Returns
        -------
        DataFrame
            A row for each covered coefficient, with estimate, std_error, lower, upper, p_adjusted,
            naive_lower, naive_upper and status. The naive bounds ignore the selection.
        """
        names, found, allowance, size = self._one_model(terms, response)
        return pd.DataFrame(
            simultaneous_columns(found, allowance, self._maxima, self._level(level), size), names
        )

    def region(self, terms: Any = None, level: float | None = None, *, response: Hashable = None) -> Region:
        """One model's joint region: for contrasts, predictions and tests of whole factors.

        The arguments are those of `conf_int`. The first use passes over the collection once more.
        """
        self._maxima.critical(self._level(level))
        model = self._resolve(terms)
        if not model:
            raise InputError("The model has no terms, so it has no region.")
        return Region(self._submodels(response), model, self._wald_sweeps, self._level(level), self.variance)

    def curve(
        self, coefficient: Hashable = None, level: float | None = None, *, response: Hashable = None
    ) -> Curve:
        """The specification curve of a coefficient: by default, that of the `focus` term.

        It spans every form of the response, unless `response` names one.
        """
        level, sets = self._level(level), self._by_response.values()
        chosen = [
            covering_one(own, coefficient)
            for own in (sets if response is None else [self._submodels(response)])
        ]
        return Curve.of(chosen[0], self._table_of(chosen, level), level)

    def plot(
        self,
        terms: Any = None,
        level: float | None = None,
        *,
        kind: str = "intervals",
        per_sd: bool = False,
        response: Hashable = None,
        ax: Any = None,
    ) -> Any:
        """Draw on `ax`, or on a new figure, and return the Axes. It needs matplotlib.

        Parameters
        ----------
        terms, level, response
            As in `conf_int`.
        kind : {"intervals", "maxima", "condition"}
            One model's naive and simultaneous intervals, the bootstrap's maxima, or each model's condition.
        per_sd : bool
            Show the coefficient of a covariate with over two values per standard deviation.
        """
        from .. import plots

        plots.check_kind(kind, "intervals")
        check_flags(per_sd=per_sd)
        level = self._level(level)
        if kind == "maxima":
            return plots.maxima(self._maxima, level, self.critical_values(level).idxmax(), ax)
        if kind == "condition":
            return plots.condition(self.condition.to_frame(), ax)
        table, design = self.conf_int(terms, level, response=response), self._submodels().design
        columns = [design.columns[design.names.index(name)] for name in table.index]
        repeats = design.sample.repeats.astype(np.int64)
        units = [
            np.cov(own, fweights=repeats) ** 0.5 if per_sd and len(np.unique(own)) > 2 else 1.0
            for own in columns
        ]
        return plots.intervals(table, np.array(units), level, ax)

    def to_frame(self, level: float | None = None) -> pd.DataFrame:
        """The table of `conf_int` for every model, smallest first, with columns model and coefficient."""
        self._maxima.critical(self._level(level))
        rows = self._submodels().n_coefficients * len(self._by_response)
        if rows > MAX_TABLE_ROWS:
            raise InputError(
                f"The table would have about {rows:,.0f} rows, above the limit of {MAX_TABLE_ROWS:,}. "
                "Call conf_int on the models that you need, or set focus=."
            )
        return self._table_of(list(self._by_response.values()), self._level(level))

    def summary(self, terms: Any = None, level: float | None = None, *, response: Hashable = None) -> Report:
        """The collection and its critical value, with the table of one model: by default the full one."""
        overview = self._overview(self._level(level))
        overview = replace(overview, facts={**overview.facts, **self._condition_facts()})
        if terms is None and [term.name for term in self.models.terms] not in self.models:
            return overview
        terms = self.models.label(self._resolve(terms))
        names, found, *_ = self._one_model(terms, response)
        table = self.conf_int(terms, level, response=response)
        facts = {**overview.facts, "Shown": " + ".join(map(str, terms)) or "no terms"}
        if response is not None:
            facts["Shown"] = f"{response} ~ {facts['Shown']}"
        return Report(overview.title, facts, table, explain(table.status) + caution(names, found))

    def _overview(self, level: float | None = None) -> Report:
        level, collection = self._level(level), self.models
        critical = self.critical_values(level)
        low, high = critical.min(), critical.max()
        value = f"{high:.3f}" if low == high else f"{low:.3f} to {high:.3f} by model size"
        models = f"{self.n_models:,}, from {len(collection.terms):,} terms"
        if collection.forced:
            models += f"; always with {', '.join(map(str, collection.label(collection.forced)))}"
        if len(self._by_response) > 1:
            models += f"; the response also as {', '.join(map(str, list(self._by_response)[1:]))}"
        covered = ", ".join(map(str, collection.label(collection.focus))) or "every term"
        facts = describe_sample(self._submodels().design.sample) | {
            "Models": models,
            "Intervals": f"{100 * level:g}% at once for {covered} in every model, {self.variance} variance",
            "Critical value": f"{value} (naive {pointwise_critical(level):.3f}; Monte Carlo error "
            f"{self._maxima.error(level, int(critical.idxmax())):.3f} from {self.n_resamples:,} draws)",
        }
        if (allowance := self._allowances(self._submodels()).max()) >= 1.005:
            facts["Extreme units"] = (
                f"a few carry some coefficients, so intervals for terms of over two values "
                f"are {allowance - 1:.0%} wider"
            )
        if self.flagged:
            facts["Flagged"] = describe_flags(self.flagged, self.n_models, "models")
        return Report(
            "Inference after model selection", facts, notes=["conf_int(terms) gives any model's intervals."]
        )

    def _model_sets(self) -> Mapping[Hashable, Submodels]:
        return self._by_response

    def _level(self, level: float | None) -> float:
        return self.level if level is None else level

    def _submodels(self, response: Hashable = None) -> Submodels:
        for name, submodels in self._by_response.items():
            if response in (name, submodels.design.sample.response):
                return submodels
        raise InputError(f"response must be None or one of {list(self._by_response)[1:]}, not {response!r}.")

    def _resolve(self, terms: Any) -> tuple[int, ...]:
        collection = self.models
        if terms is None:
            terms = [term.name for term in collection.terms]
        chosen = collection.positions(read_choice(terms, self._submodels().design), "terms")
        return collection.resolve(collection.label(chosen)) if chosen or collection.forced else ()

    @property
    def _labels(self) -> Any:
        return np.fromiter(self.models, object, len(self.models))

    @cached_property
    def _wald_sweeps(self) -> WaldSweeps:
        return WaldSweeps(self._by_response, self._seed, self.n_resamples, self._runner)

    def _allowances(self, submodels: Submodels) -> Floats:
        return submodels.allowances if self.variance == "guarded" else np.ones(len(submodels.design.names))

    def _one_model(self, terms: Any, response: Hashable) -> tuple[pd.Index, Estimates, Floats, int]:
        """A model's covered coefficients, their estimates and allowances, and its size."""
        submodels, model = self._submodels(response), self._resolve(terms)
        nothing = np.zeros(0, int), np.zeros((0, state.N_FIELDS))
        columns, table = submodels.table(self.models.columns(model)) if model else nothing
        names = name_index(submodels.design.names[column] for column in columns)
        return (
            names,
            estimates(table, submodels.design.sample, self.variance),
            self._allowances(submodels)[columns],
            len(model) - len(self.models.forced),
        )

    def _table_of(self, sets: list[Submodels], level: float) -> pd.DataFrame:
        """Every model's table, with a column for the response if there are several."""
        labels = self._labels
        frames = [self._every_model(own, labels, level) for own in sets]
        if len(frames) == 1:
            return frames[0]
        names = [own.design.sample.response for own in sets]
        return pd.concat(frames, keys=names, names=["response"]).reset_index(level=0).reset_index(drop=True)

    def _every_model(self, submodels: Submodels, labels: Any, level: float) -> pd.DataFrame:
        sample = submodels.design.sample
        parts = [
            (*keys, *estimates(table, sample, self.variance))
            for *keys, table in submodels.tables(self._runner)
        ]
        joined = [np.concatenate(column) for column in zip(*parts, strict=True)]
        order = np.argsort(joined[1], kind="stable")
        models, sizes, columns, *found = (column[order] for column in joined)
        keys = {"model": labels[models], "coefficient": name_index(submodels.design.names).take(columns)}
        allowance = self._allowances(submodels)[columns]
        table = simultaneous_columns(Estimates(*found), allowance, self._maxima, level, sizes)
        return pd.DataFrame(keys | table, copy=False)
