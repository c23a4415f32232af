"""The result of `posi`."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Floats, entries, is_measured
from ..checks import check_choice, check_flags, check_lists
from ..data import read_choice
from ..errors import InputError, warn
from ..inference import Maxima, Resampling, pointwise_critical
from ..models import Design, Listing, Model, Space
from ..runtime import single_threaded_blas
from ..selection import SEARCHES, Criterion, Scorer, choose
from ..storage import write_record
from ..sweep import Bootstrap, Lines, Max, Total, bootstraps, submodels_of, sweep
from ..tables import name_index
from .columns import by_response, name_counts, simultaneous_columns
from .curve import Curve, curve_column
from .fit import FitResult
from .model_tables import MAX_SAVED_ROWS, ModelTables
from .region import Region, WaldSweeps
from .report import Report, caution, describe_flags, describe_sample, explain
from .saved import needed
from .swept import Swept

_NOTABLE = 1.005  # an allowance that shows in whole percents


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PosiResult(Swept):
    """Intervals that hold at once for every model in a collection, and so for whichever was chosen.

    Attributes
    ----------
    level : float
        The default level. Methods take another without refitting.
    variance : str
    n_resamples : int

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

    _space: Space
    _seed: int
    _tables: tuple[ModelTables, ...]
    _spreads: Floats | None = None

    @classmethod
    def _of(
        cls, designs: Mapping[Hashable, Design], space: Space, run: Resampling, balanced: bool, **fields: Any
    ) -> Self:
        """Run the bootstrap over every model, for each form of the response."""
        with single_threaded_blas():
            collections = submodels_of(designs.values(), space)
            measures = bootstraps(collections, run.seed, run.n_draws, run.runner, Bootstrap)
            maxima, counts = sweep(measures, [Max(space.max_size + 1), Total()], run.runner)
            tables = tuple(ModelTables.of(own, run.variance) for own in collections)
        result = cls(
            level=run.level,
            variance=run.variance,
            n_resamples=run.n_draws,
            _facts=describe_sample(collections[0].design.sample),
            _flagged=name_counts(np.atleast_1d(counts)),
            _maxima=Maxima.of(maxima, balanced),
            _responses=tuple(designs),
            _collections=collections,
            _runner=run.runner.local(),
            _space=space,
            _seed=run.seed,
            _tables=tables,
            **fields,
        )
        if result.flagged:
            flags = describe_flags(result.flagged, result.n_models, "models")
            warn(f"{flags} The other intervals are valid.")
        return result

    @cached_property
    def models(self) -> Listing:
        """The collection. It has a length, tests membership, and yields tuples of terms."""
        return Listing(self._space) if self._collections is None else self._collections[0].models

    @property
    def n_models(self) -> int:
        """The number of models, counted once for each form of the response."""
        return len(self.models) * len(self._responses)

    def critical_values(self, level: float | None = None) -> pd.Series:
        """K by the number of terms that are not forced. They differ only with `balanced`."""
        sizes = self._drawn.groups
        values = self._drawn.critical(self._level(level), sizes)
        return pd.Series(values, pd.Index(sizes, name="size"), name="critical_value")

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
        check_choice("search", search, SEARCHES)
        collection = needed(self._collections, "what a search needs")[self._place(response)]
        with single_threaded_blas():
            if criterion == "cv":  # it predicts the held rows' effects too
                collection = collection.with_dummies("Cross-validation")
            forced = collection.space.forced_columns
            scores = Criterion.of(collection.design, forced, criterion, folds, self._seed)
            return choose(search, Scorer(collection.space, scores, self._runner))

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
        tables = self._tables[self._place(response)]
        lines = tables.one(self._resolve(terms))
        return pd.DataFrame(self._columns(tables, lines, level), self._names(lines))

    def region(self, terms: Any = None, level: float | None = None, *, response: Hashable = None) -> Region:
        """One model's joint region: for contrasts, predictions and tests of whole factors.

        The arguments are those of `conf_int`. The first use passes over the collection once more.
        """
        self._drawn.critical(level := self._level(level))
        if not (model := self._resolve(terms)):
            raise InputError("The model has no terms, so it has no region.")
        sweeps = self._wald_sweeps
        collection = sweeps.collections[self._place(response)]
        return Region(collection, self._space.resolve(model), sweeps, level, self.variance)

    def curve(
        self, coefficient: Hashable = None, level: float | None = None, *, response: Hashable = None
    ) -> Curve:
        """The specification curve of a coefficient: by default, that of the `focus` term.

        It spans every form of the response, unless `response` names one.
        """
        space, level, column = self._space, self._level(level), curve_column(self._space, coefficient)
        chosen = self._tables if response is None else [self._tables[self._place(response)]]
        frames = [self._frame(own, *own.every(self._runner, column), level) for own in chosen]
        table = by_response(frames, [own.response for own in chosen])
        if table.empty:
            raise InputError(f"No model in the collection holds {space.names[column]!r}.")
        table = table.drop(columns="coefficient").sort_values("estimate", kind="stable", ignore_index=True)
        choices = space.label(term for term in space.free if column not in space.terms[term].columns)
        return Curve(_table=table, _choices=choices, coefficient=space.names[column], level=level)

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

        check_choice("kind", kind, ("intervals", "maxima", "condition"))
        check_flags(per_sd=per_sd)
        level = self._level(level)
        if kind != "intervals":
            return self._plot_of(kind, level, ax)
        table = self.conf_int(terms, level, response=response)
        units = self._spreads_by_column() if per_sd else np.ones(len(self._space.names))
        columns = [self._space.names.index(name) for name in table.index]
        return plots.intervals(table, units[columns], level, ax)

    def to_frame(self, level: float | None = None) -> pd.DataFrame:
        """The table of `conf_int` for every model, smallest first, with columns model and coefficient."""
        self._drawn.critical(level := self._level(level))
        if self._collections is None and not self._tables[0].complete:
            warn(f"The table has only the {len(self._tables[0].saved):,} saved models. The rest need data=.")
            frames = [self._frame(own, own.saved, own.lines, level) for own in self._tables]
        else:
            frames = [self._frame(own, *own.every(self._runner), level) for own in self._tables]
        return by_response(frames, [own.response for own in self._tables])

    def save(self, path: Any, models: Any = None) -> None:
        """Write the result to one small file, for `load`. It holds nothing about any single row.

        Parameters
        ----------
        path : str or Path
            Any file there is replaced whole, or not at all.
        models : list, optional
            The models whose estimates to save, each a list of terms, beside that of every term. By default
            it saves them all, if their table has at most 262,144 rows.
        """
        tables = self._tables
        if models is not None:
            models = check_lists("models", models, "terms, such as [['a'], ['a', 'b']]")
        if models is not None or (self._collections is not None and not tables[0].complete):
            chosen = self._models_to_save(models)
            tables = tuple(own.holding(chosen, self._runner) for own in tables)
        write_record(path, replace(self._for_saving(), _tables=tables, _spreads=self._spreads_by_column()))

    def summary(self, terms: Any = None, level: float | None = None, *, response: Hashable = None) -> Report:
        """The collection and its critical value, with the table of one model: by default the full one."""
        overview = self._with_condition(self._overview(level))
        if terms is None and not self._full_model:
            return overview
        model = self._resolve(terms)
        table = self.conf_int(model, level, response=response)
        found = self._tables[self._place(response)].one(model).estimates
        shown = " + ".join(map(str, model)) or "no terms"
        facts = {**overview.facts, "Shown": shown if response is None else f"{response} ~ {shown}"}
        return Report(overview.title, facts, table, explain(table.status) + caution(table.index, found))

    def _overview(self, level: float | None = None) -> Report:
        level, space = self._level(level), self._space
        critical = self.critical_values(level)
        low, high = critical.min(), critical.max()
        value = f"{high:.3f}" if low == high else f"{low:.3f} to {high:.3f} by model size"
        models = f"{self.n_models:,}, from {len(space.terms):,} terms"
        if space.forced:
            models += f"; always with {', '.join(map(str, space.label(space.forced)))}"
        if len(self._responses) > 1:
            models += f"; the response also as {', '.join(map(str, self._responses[1:]))}"
        covered = ", ".join(map(str, space.label(space.focus))) or "every term"
        facts = {
            **self._facts,
            "Models": models,
            "Intervals": f"{100 * level:g}% at once for {covered} in every model, {self.variance} variance",
            "Critical value": f"{value} (naive {pointwise_critical(level):.3f}; Monte Carlo error "
            f"{self._drawn.error(level):.3f} from {self.n_resamples:,} draws)",
        }
        if (allowance := self._tables[0].allowances.max()) >= _NOTABLE:
            facts["Extreme units"] = (
                f"a few carry some coefficients, so intervals for terms of over two values "
                f"are {allowance - 1:.0%} wider"
            )
        if self.flagged:
            facts["Flagged"] = describe_flags(self.flagged, self.n_models, "models")
        notes = ["conf_int(terms) gives any model's intervals."]
        return Report("Inference after model selection", facts, notes=notes)

    @property
    def _full_model(self) -> Model:
        """That of every term, if the collection has it."""
        everything = frozenset(range(len(self._space.terms)))
        return () if self._space.objection(everything) else self._space.label(everything)

    @cached_property
    def _wald_sweeps(self) -> WaldSweeps:
        collections = needed(self._collections, "what a region needs")
        return WaldSweeps(collections, self._seed, self.n_resamples, self._runner)

    def _design(self) -> Design:
        return needed(self._collections, "what matches another library's columns to terms")[0].design

    def _place(self, response: Hashable) -> int:
        """A form also goes by the name that tables give it."""
        names = [own.response for own in self._tables]
        return names.index(response) if response in names else super()._place(response)

    def _resolve(self, terms: Any) -> Model:
        """The model that an argument stands for. It may be empty, which no collection holds."""
        space = self._space
        if terms is None:
            terms = [term.name for term in space.terms]
        names = terms._terms if isinstance(terms, FitResult) else read_choice(terms, self._design)
        chosen = space.label(space.positions(names, "terms"))
        return space.label(space.resolve(chosen)) if chosen or space.forced else ()

    def _names(self, lines: Lines) -> pd.Index:
        return name_index(self._space.names).take(lines.column)

    def _columns(self, tables: ModelTables, lines: Lines, level: float | None) -> dict[str, Any]:
        allowance = tables.allowances[lines.column]
        return simultaneous_columns(lines.estimates, allowance, self._drawn, self._level(level), lines.size)

    def _frame(
        self, tables: ModelTables, models: Sequence[Model], lines: Lines, level: float
    ) -> pd.DataFrame:
        lines = entries(lines, np.argsort(lines.size, kind="stable"))
        keys = {"model": np.fromiter(models, object)[lines.model], "coefficient": self._names(lines)}
        return pd.DataFrame(keys | self._columns(tables, lines, level), copy=False)

    def _spreads_by_column(self) -> Floats:
        """The standard deviation of each column with over two values, and otherwise 1."""
        if self._spreads is not None:
            return self._spreads
        design = self._design()
        columns, repeats = design.columns[: len(self._space.names)], design.sample.repeats.astype(np.int64)
        return np.array([np.cov(own, fweights=repeats) if is_measured(own) else 1 for own in columns]) ** 0.5

    def _models_to_save(self, named: Iterable[Any] | None) -> list[Model] | None:
        """None stands for all of them."""
        if named is None:
            if sum(own.n_coefficients for own in self._collections or ()) <= MAX_SAVED_ROWS:
                return None
            named = self._tables[0].saved
            if not named:
                warn(
                    f"The {self.n_models:,} models are too many to save, so most will need the data again. "
                    "Name those that you need: save(path, models=[...])."
                )
        # `load` refits saved models to check its data, so there is always one.
        [last] = self.models.labels(range(len(self.models))[-1:])
        models = [model for model in (*map(self._resolve, named), self._full_model) if model]
        return list(dict.fromkeys(models)) or [last]
