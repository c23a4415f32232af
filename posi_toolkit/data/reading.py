"""From a call's arguments to its `Study`."""

import contextlib
from collections import ChainMap
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from ..checks import check_flags
from ..errors import InputError, NothingToFit, caller, warn
from ..models.limits import MAX_CANDIDATES, MAX_COEFFICIENTS
from ..tables import Gaps, Kept, Response, Rows, TableCovariates, describe_missing, take
from ..tables.table import Table, as_table, refuse_duplicates, refuse_row_numbers
from .annotated import with_annotations
from .inputs import Inputs, as_family
from .options import RowOptions
from .recipe import Recipe
from .study import FeatureSource, Study
from .variants import Variants, check_count, read_other_responses, read_subsets

if TYPE_CHECKING:
    from ..formula.formula import Formula


_MOST_NAMED = 6
_Source: TypeAlias = "Table | Formula"


def read_study(inputs: Inputs, in_parts: bool = False) -> Study:
    """The study of `fit` and `posi`. `in_parts` says that no model takes every column, so more may come."""
    reader = Reader(inputs)
    model = reader.model([])
    return reader.study(model, model, "X", MAX_CANDIDATES if in_parts else MAX_COEFFICIENTS)


def read_screen(inputs: Inputs) -> Study:
    """The study of a screen: `adjust` gives its covariates, and X its features."""
    reader = Reader(inputs)
    shared = reader.adjust(inputs.adjust)
    columns = _columns_of(shared)
    model = reader.model(columns.names.tolist() if columns.named else [])
    study = reader.study(model, shared, "adjust", MAX_COEFFICIENTS, reader.features(model, shared))
    reader.refuse_response_in(model, study, "the features")
    return study


class Reader:
    """Lines the arguments up with the rows of X or, for a formula, of `data`."""

    def __init__(self, inputs: Inputs, label: str = "X") -> None:
        inputs = with_annotations(inputs, label)
        X, y, data = inputs.X, inputs.y, inputs.data
        check_flags(intercept=inputs.intercept)
        self.family, self.intercept = as_family(inputs.family), bool(inputs.intercept)
        self.text = X if isinstance(X, str) else None
        if self.text is not None and data is None and len(getattr(y, "shape", ())) == 2:
            y, data = None, y  # as in fit("y ~ x", frame)
        table = None if data is None else as_table(data, "data")
        if self.text is not None:
            if table is None:
                raise InputError(f"The formula {X!r} needs its table: pass data=.")
            self.rows = Rows(table, "data", table)
        elif table is not None and isinstance(X, list | pd.Index) and all(isinstance(own, str) for own in X):
            self.rows = Rows(table.select(table.locate(list(X))), "X", table)
        else:
            self.rows = Rows(as_table(X, label), label, table)
            refuse_row_numbers(self.rows.lead)
        self.inputs = inputs._replace(y=y)
        self.gaps: Gaps = {}  # those of the response
        with self.rows.apart(self.gaps):
            self.given = {} if y is None and self.text is not None else self.rows.response(y)
        left = (self.text or "").partition("~")[0].strip(" `")
        first = [column.name for column in self.given.values()] or [left]
        self.variants = Variants(read_other_responses(inputs.responses, self.rows, first), {})
        self.options = RowOptions(inputs, self.rows, self.family)
        frame = caller()[0]
        self.context = ChainMap(dict(frame.f_locals), frame.f_globals)  # what a formula may refer to

    def adjust(self, adjust: Any, label: str = "adjust") -> _Source:
        """A screen's covariates."""
        rows = self.rows
        if isinstance(adjust, str) and "~" in adjust and not (rows.data and adjust in rows.data):
            left = None if self.text is None else self.parse(self.text, []).response
            formula = self.parse(adjust, list(left.reads) if left else [])
            if formula.response is not None or not formula.intercept:
                raise InputError(
                    f"adjust={adjust!r} must list only covariates, as in '~ age + sex'. "
                    "To remove the intercept, pass intercept=False."
                )
            return formula
        if adjust is None or (isinstance(adjust, list | tuple) and not adjust):
            return Table(np.empty((rows.length, 0)), None, "z")
        if (names := rows.names_in(adjust)) is not None:
            return rows.named(names, label)
        refuse_row_numbers(table := as_table(adjust, label, "z"))
        return table

    def model(self, taken: list[Hashable]) -> _Source:
        """X. A formula's `.` leaves out the columns `taken`."""
        if self.text is None:
            return self.rows.lead
        formula = self.parse(self.text, taken)
        if (formula.response is None) != bool(self.given):
            problem = "has a response, and y is given too" if self.given else "has no response"
            raise InputError(f"The formula {self.text!r} {problem}. Write it as 'y ~ a + b', with data=.")
        return formula

    def study(
        self, model: _Source, shared: _Source, label: str, widest: int, features: FeatureSource | None = None
    ) -> Study:
        """Read the response of `model` and the covariates `shared`, and settle the rows."""
        rows, intercept = self.rows, self.intercept and (isinstance(model, Table) or model.intercept)
        with rows.apart(self.gaps):
            name, respond = self._response(model)
        covariates = self._covariates(shared, label, widest)
        kept, other_rows, every_row = self._settle()
        variants = self.variants._replace(subsets=read_subsets(self.inputs.subsets, rows, every_row.rows))
        check_count(variants)
        index = pd.RangeIndex(rows.length) if rows.index is None else rows.index
        rows.read += [] if features is None else features.read
        dot = [name for own in (shared, model) if not isinstance(own, Table) for name in own.dot]
        parts = self.options, name, respond, respond(kept), covariates, widest, features
        recipe = Recipe.of(self.inputs, rows, every_row, dot)
        further = variants, other_rows, every_row if other_rows else None
        study = Study(self.family, intercept, index, kept, *parts, recipe, *further)
        self.refuse_response_in(shared, study, label)
        _warn_of_gaps(rows.length, {name: kept, **other_rows})
        return study

    def _settle(self) -> tuple[Kept, dict[Hashable, Kept], Kept]:
        """The rows of the response, those of each other that has some, and those of any."""
        counts, others = self.options.counts, {}
        kept = self.rows.settle(counts, self.gaps)
        for name, other in self.variants.others.items():
            with contextlib.suppress(NothingToFit):
                others[name] = self.rows.settle(counts, other.gaps)
        if not others:
            return kept, others, kept
        every = np.concatenate([own.rows for own in (kept, *others.values())])
        used = np.bincount(every, minlength=self.rows.length)
        return kept, others, Kept.of(np.where(used > 0, counts, 0))

    def features(self, model: _Source, shared: _Source) -> FeatureSource:
        """The features of a table or of a formula."""
        table = self.rows.lead
        if not (table.width if isinstance(model, Table) else model.terms):
            raise InputError("There are no features to screen. Give X at least one column or term.")
        if isinstance(model, Table):
            refuse_duplicates(table.names if table.named else [])
            return FeatureSource(table, np.arange(table.width), {})
        from ..formula.features import FormulaFeature, lower_terms

        products = [[name] for name in shared.names] if isinstance(shared, Table) else shared.spellings
        products += [[column.name] for column in (*self.options.strata, *self.options.absorb)]
        lower = lower_terms(model, {frozenset(map(str, own)) for own in products})
        columns = np.array([term if isinstance(term, int) else -1 for term in model.terms])
        computed = {j: FormulaFeature(model, j, own, self.context) for j, own in lower.items()}
        return FeatureSource(table, columns, computed)

    def refuse_response_in(self, source: _Source, study: Study, label: str) -> None:
        """Refuse a column with the name and the values of the response: it would predict itself."""
        table = source if isinstance(source, Table) else source.data.select(source.plain_columns)
        responses = [(study.kept, study.response)]
        for name, kept in study.other_rows.items():
            columns = study.variants.others[name].columns
            responses.append((kept, {role: kept.part_of(column) for role, column in columns.items()}))
        parts = ((kept, role, column) for kept, response in responses for role, column in response.items())
        for kept, role, (name, values, _) in parts:
            if role == "start" or name not in table:
                continue
            order = self.rows.align(table.index, table.length, label)
            column = take(table.column(table.locate([name])[0]), order)[kept.rows]
            if not pd.isna(column).any() and np.array_equal(np.asarray(column), np.asarray(values)):
                raise InputError(
                    f"The response {name!r} is also among the columns of {label}. Remove it there."
                )

    def parse(self, text: str, taken: list[Hashable]) -> "Formula":
        """A formula on `data`, whose `.` leaves out the columns `taken`."""
        from ..formula.formula import parse
        from ..formula.trust import harmless

        if self.rows.data is None:
            raise InputError(f"The formula {text!r} needs its table: pass data=.")
        responses = [column.name for column in self.given.values() if column.named]
        further = (column for other in self.variants.others.values() for column in other.columns.values())
        options = [own.name for own in (*self.options.every_column, *further) if self.rows.is_in_data(own)]
        others = () if self.inputs.dot is None else {*map(str, self.rows.data.names)} - {*self.inputs.dot}
        formula = parse(text, self.rows.data, [*taken, *responses, *options, *others])
        return harmless(formula) if text in self.inputs.untrusted else formula

    def _response(self, model: _Source) -> tuple[str, Callable[[Kept], Response]]:
        if isinstance(model, Table) or model.response is None:
            given = self.given
            name = ", ".join(str(column.name) for column in given.values())
            name = name if "y" in given else f"Surv({name})"
            return name, lambda kept: {role: kept.part_of(column) for role, column in given.items()}
        from ..formula.scope import Scope

        left = model.response
        scope = Scope([left], model, self.rows, self.context)
        return left.text, lambda kept: scope.response(left, kept.rows, kept.counts)

    def _covariates(self, source: _Source, label: str, widest: int) -> Any:
        """A formula of plain columns is read as a table, which is quicker."""
        if isinstance(source, Table) or len(source.plain_columns) == len(source.terms):
            return TableCovariates(_columns_of(source), self.rows, label, widest)
        from ..formula.covariates import FormulaCovariates

        return FormulaCovariates(source, self.rows, self.context, widest)


def _columns_of(source: _Source) -> Table:
    return source if isinstance(source, Table) else source.data.select(source.columns_read)


def _warn_of_gaps(length: int, by_response: Mapping[Hashable, Kept]) -> None:
    losses = []
    for name, kept in by_response.items():
        models = "every model" if len(by_response) == 1 else f"the models of {name!r}"
        if kept.dropped:
            causes = describe_missing(kept.missing)
            losses.append(
                f"{kept.dropped:,} of {length:,} rows from {models}, for missing values in {causes}"
            )
    if losses:
        warn(f"Left out {'; '.join(losses[:_MOST_NAMED])}{'; ...' if losses[_MOST_NAMED:] else '.'}")
