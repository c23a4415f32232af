"""The result of `posi`."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Booleans, Floats, entries, is_measured
from ..checks import check_choice, check_flags, check_lists
from ..data import WHOLE, read_choice
from ..errors import InputError, warn
from ..inference import Maxima, Resampling
from ..models import Design, Listing, Model, Space
from ..runtime import single_threaded_blas
from ..selection import SEARCHES, Criterion, Scorer, choose
from ..storage import write_record
from ..sweep import Bootstrap, Lines, Max, Total, bootstraps, submodels_of, sweep, variant_columns
from ..tables import name_index
from .columns import end_to_end, name_counts, simultaneous_columns
from .curve import Curve, curve_lines
from .describe import describe_covered, describe_models, describe_variants
from .fit import FitResult
from .model_tables import MAX_SAVED_ROWS, ModelTables, step_down_over
from .region import Region, WaldSweeps
from .report import Report, caution, describe_flags, describe_sample, explain
from .saved import needed
from .swept import Swept

_CHEAP_STEP_DOWN = 2e10  # multiplications that saving may spend on it unasked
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
    _step_down: Floats | None = None  # a p-value for each line of each of the tables

    @classmethod
    def _of(
        cls,
        designs: Mapping[Hashable, Design],
        space: Space,
        run: Resampling,
        balanced: bool,
        subsets: Mapping[Hashable, Booleans],
        **fields: Any,
    ) -> Self:
        """Run the bootstrap over every model, for each response and subset."""
        with single_threaded_blas():
            collections = submodels_of(designs, subsets, space)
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
            _subsets=(WHOLE, *subsets),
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
        """The number of models, counted once for each response and subset."""
        return len(self.models) * len(self._tables)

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
        subset: Hashable = None,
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
        response, subset : optional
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
        collection = needed(self._collections, "what a search needs")[self._place(response, subset)]
        with single_threaded_blas():
            if criterion == "cv":  # it predicts the held rows' effects too
                collection = collection.with_dummies("Cross-validation")
            forced = collection.space.forced_columns
            scores = Criterion.of(collection.design, forced, criterion, folds, self._seed)
            return choose(search, Scorer(collection.space, scores, self._runner))

    def conf_int(
        self,
        terms: Any = None,
        level: float | None = None,
        *,
        response: Hashable = None,
        subset: Hashable = None,
    ) -> pd.DataFrame:
        """The intervals of one model, valid however it was chosen from the collection.

        Parameters
        ----------
        terms : list of names or fitted model, optional
            The model; forced terms may be left out. The default is every term. A scikit-learn linear
            model, selector or Pipeline, or a statsmodels result, stands for the terms that it uses: a
            factor enters whole if any of its dummies does. No terms at all give an empty table.
        level : float, optional
        response, subset : optional
            The name of one of `responses`, and of one of `subsets`. By default it is the first response, on
            all of its rows.

        Returns
        -------
        DataFrame
            A row for each covered coefficient and contrast, with estimate, std_error, lower, upper,
            p_adjusted, naive_lower, naive_upper and status. The naive bounds ignore the selection.
        """
        tables = self._tables[self._place(response, subset)]
        lines = tables.one(self._resolve(terms))
        return pd.DataFrame(self._columns(tables, lines, level), self._names(lines))

    def region(
        self,
        terms: Any = None,
        level: float | None = None,
        *,
        response: Hashable = None,
        subset: Hashable = None,
    ) -> Region:
        """One model's joint region: for contrasts, predictions and tests of whole factors.

        The arguments are those of `conf_int`. The first use passes over the collection once more.
        """
        self._drawn.critical(level := self._level(level))
        if not (model := self._resolve(terms)):
            raise InputError("The model has no terms, so it has no region.")
        sweeps = self._wald_sweeps
        collection = sweeps.collections[self._place(response, subset)]
        return Region(collection, self._space.resolve(model), sweeps, level, self.variance)

    def curve(
        self,
        coefficient: Hashable = None,
        level: float | None = None,
        *,
        response: Hashable = None,
        subset: Hashable = None,
    ) -> Curve:
        """The specification curve of a coefficient: by default, that of the `focus` term.

        It spans every response and subset, unless `response` or `subset` names one, and any alternatives for
        the focus term. A contrast has a curve too.
        """
        space, level, lines = self._space, self._level(level), curve_lines(self._space, coefficient)
        places = self._places(response, subset)
        spanned = {"response": response is None, "subset": subset is None, "coefficient": len(lines) > 1}
        table = end_to_end(
            [self._frame(own, *self._tables[own].every(self._runner, lines), level) for own in places]
        )
        names = [space.lines[line] for line in lines]
        if table.empty:
            raise InputError(f"No model in the collection holds {names[0]!r}.")
        table = table.drop(columns=[axis for axis, kept in spanned.items() if not kept], errors="ignore")
        table = table.sort_values("estimate", kind="stable", ignore_index=True)
        choices = space.label(term for term in space.free if {*lines}.isdisjoint(space.terms[term].columns))
        name = names[0] if len(names) == 1 else " or ".join(map(str, names))
        return Curve(_table=table, _choices=choices, coefficient=name, level=level)

    def plot(
        self,
        terms: Any = None,
        level: float | None = None,
        *,
        kind: str = "intervals",
        per_sd: bool = False,
        response: Hashable = None,
        subset: Hashable = None,
        ax: Any = None,
    ) -> Any:
        """Draw on `ax`, or on a new figure, and return the Axes. It needs matplotlib.

        Parameters
        ----------
        terms, level, response, subset
            As in `conf_int`.
        kind : {"intervals", "paths", "maxima", "condition"}
            One model's naive and simultaneous intervals; the same for every response and subset, or those
            named; the bootstrap's maxima; or each model's condition.
        per_sd : bool
            Show the coefficient of a covariate with over two values per standard deviation.
        """
        from .. import plots

        check_choice("kind", kind, ("intervals", "paths", "maxima", "condition"))
        check_flags(per_sd=per_sd)
        level = self._level(level)
        if kind in ("maxima", "condition"):
            return self._plot_of(kind, level, ax)
        places = self._places(response, subset) if kind == "paths" else [self._place(response, subset)]
        model, spreads = self._resolve(terms), self._spreads_by_column() if per_sd else np.ones(0)
        table = end_to_end([self._frame(own, [model], self._tables[own].one(model), level) for own in places])
        by_name = dict(zip(self._space.names, spreads, strict=False))
        units = np.array([by_name.get(name, 1.0) for name in table.coefficient])
        keys = table[table.columns.intersection(["response", "subset", "coefficient"])].map(str)
        varying = [name for name in keys if keys[name].nunique() > 1] or ["coefficient"]
        labels = [", ".join(row) for row in keys[varying].to_numpy()]
        return plots.intervals(table.loc[:, "estimate":].set_axis(labels), units, level, ax)

    def to_frame(self, level: float | None = None, *, step_down: bool = False) -> pd.DataFrame:
        """The table of `conf_int` for every model, smallest first.

        It has the columns model and coefficient, after response and subset where there are several.

        Parameters
        ----------
        level : float, optional
        step_down : bool
            Give Romano and Wolf's step-down p_adjusted, from one more pass over the models. It bounds the
            same error and rejects more, so a rejected coefficient's interval may hold zero.
        """
        check_flags(step_down=step_down)
        self._drawn.critical(level := self._level(level))
        held: list[tuple[Sequence[Model], Lines]]
        if self._collections is None and not self._tables[0].complete:
            warn(f"The table has only the {len(self._tables[0].saved):,} saved models. The rest need data=.")
            held = [(own.saved, own.lines) for own in self._tables]
        else:
            held = [own.every(self._runner) for own in self._tables]
        adjusted: list[Any] = [None] * len(held)
        if step_down:
            adjusted = np.split(self._stepped_down, np.cumsum([len(lines.model) for _, lines in held])[:-1])
        return end_to_end(
            [self._frame(place, *own, level, adjusted[place]) for place, own in enumerate(held)]
        )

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
        work = sum(own.n_coefficients * len(own.design.sample) for own in self._collections or ())
        quick = 0 < work * self.n_resamples <= _CHEAP_STEP_DOWN
        known = tables[0].complete and (quick or "_stepped_down" in vars(self) or self._step_down is not None)
        held: dict[str, Any] = {
            "_spreads": self._spreads_by_column(),
            "_step_down": self._stepped_down if known else None,
        }
        write_record(path, replace(self._for_saving(), _tables=tables, **held))

    def summary(
        self,
        terms: Any = None,
        level: float | None = None,
        *,
        response: Hashable = None,
        subset: Hashable = None,
    ) -> Report:
        """The collection and its critical value, with the table of one model: by default the full one."""
        overview = self._with_condition(self._overview(level))
        if terms is None and not self._full_model:
            return overview
        model = self._resolve(terms)
        table = self.conf_int(model, level, response=response, subset=subset)
        found = self._tables[self._place(response, subset)].one(model).estimates
        shown = " + ".join(map(str, model)) or "no terms"
        facts = {**overview.facts, "Shown": shown if response is None else f"{response} ~ {shown}"}
        facts["Shown"] += "" if subset is None else f", on {subset}"
        return Report(overview.title, facts, table, explain(table.status) + caution(table.index, found))

    def _overview(self, level: float | None = None) -> Report:
        level, space = self._level(level), self._space
        critical = self.critical_values(level)
        low, high = critical.min(), critical.max()
        value = f"{high:.3f}" if low == high else f"{low:.3f} to {high:.3f} by model size"
        facts = {
            **self._facts,
            **describe_variants(self._responses, self._subsets, self._tables),
            "Models": describe_models(space, self.n_models),
            "Intervals": f"{100 * level:g}% at once for {describe_covered(space)} in every model, "
            f"{self.variance} variance",
            "Critical value": self._describe_critical(value, level),
        }
        if (allowance := max(own.allowances.max() for own in self._tables)) >= _NOTABLE:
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

    def _place(self, response: Hashable, subset: Hashable = None) -> int:
        """A response also goes by the name that tables give it."""
        names = [own.response for own in self._tables[:: len(self._subsets)]]
        named = isinstance(response, str) and response in names
        return super()._place(self._responses[names.index(str(response))] if named else response, subset)

    def _places(self, response: Hashable, subset: Hashable) -> list[int]:
        """Those of every response and subset, but for any that are named."""
        responses = self._responses if response is None else [response]
        subsets = self._subsets if subset is None else [subset]
        return [self._place(*own) for own in itertools.product(responses, subsets)]

    @cached_property
    def _stepped_down(self) -> Floats:
        if self._step_down is not None:
            return self._step_down
        return step_down_over(self._tables, self._seed, self.n_resamples, self._runner)

    def _resolve(self, terms: Any) -> Model:
        """The model that an argument stands for. It may be empty, which no collection holds."""
        space = self._space
        if terms is None and space.choices:
            raise InputError(f"Name the model's terms, with one of {list(space.label(space.choices[0]))}.")
        if terms is None:
            terms = [term.name for term in space.terms]
        names = terms._terms if isinstance(terms, FitResult) else read_choice(terms, self._design)
        chosen = space.label(space.positions(names, "terms"))
        return space.label(space.resolve(chosen)) if chosen or space.forced else ()

    def _names(self, lines: Lines) -> pd.Index:
        return name_index(self._space.lines).take(lines.column)

    def _columns(self, tables: ModelTables, lines: Lines, level: float | None) -> dict[str, Any]:
        allowance = tables.allowances[lines.column]
        return simultaneous_columns(lines.estimates, allowance, self._drawn, self._level(level), lines.size)

    def _frame(
        self, place: int, models: Sequence[Model], lines: Lines, level: float, adjusted: Floats | None = None
    ) -> pd.DataFrame:
        tables, order = self._tables[place], np.argsort(lines.size, kind="stable")
        lines, variant = entries(lines, order), dict[str, Hashable]()
        if len(self._responses) > 1:
            variant["response"] = tables.response
        if len(self._subsets) > 1:
            variant["subset"] = self._subsets[place % len(self._subsets)]
        keys = {"model": np.fromiter(models, object)[lines.model], "coefficient": self._names(lines)}
        columns = variant_columns(variant, len(order)) | keys | self._columns(tables, lines, level)
        return pd.DataFrame(
            columns if adjusted is None else columns | {"p_adjusted": adjusted[order]}, copy=False
        )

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
