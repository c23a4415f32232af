"""From the arguments of `fit`, `posi` and `screen` to the frozen records."""

from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..checks import check_flags
from ..errors import InputError, warn
from ..losses import Family
from .covariates import TableCovariates
from .design import assemble
from .features import build_features
from .limits import MAX_CANDIDATES, MAX_COEFFICIENTS
from .records import Design, Features
from .rows import Rows, describe_missing
from .sample import Response, SampleBuilder, read_response
from .tables import Table, as_table, refuse_row_numbers

if TYPE_CHECKING:
    from .formulas import FormulaCovariates
    from .parsing import Formula

Context = Mapping[str, Any]
_NO_VARIABLES: Context = MappingProxyType({})


def build_design(
    X: Any,
    y: Any = None,
    data: Any = None,
    *,
    family: Family,
    intercept: bool = True,
    context: Context = _NO_VARIABLES,
    in_parts: bool = False,
    **options: Any,
) -> Design:
    """The design of `fit` and `posi`.

    `X` is a table, a matrix or a formula, which may look names up in `context`. The `options` are those
    of `SampleBuilder`. `in_parts` says that no model will take every column, so there may be more of them.
    """
    call = _Call(X, y, data, family, intercept, context, options)
    design = call.design(call.read_model([]), "X", MAX_CANDIDATES if in_parts else MAX_COEFFICIENTS)
    if not design.names:
        raise InputError("The model has no coefficients. Give it at least one covariate.")
    _report_missing(design, call.rows)
    return design


def build_screen(
    X: Any,
    y: Any = None,
    data: Any = None,
    *,
    family: Family,
    adjust: Any = None,
    intercept: bool = True,
    context: Context = _NO_VARIABLES,
    **options: Any,
) -> tuple[Design, Features]:
    """The design that every model of a screen shares, and the features that are added to it in turn."""
    call = _Call(X, y, data, family, intercept, context, options)
    shared = call.read_adjust(adjust)
    source = call.read_model(call.names_read(shared))
    design = call.design(shared, "adjust", MAX_COEFFICIENTS)
    call.refuse_response_in(source, "the features")
    spanned = call.spanned or any(term.categorical for term in design.terms)
    features = build_features(source, call.builder, design.terms, spanned, context)
    _report_missing(design, call.rows)
    return design, features


class _Call:
    """The steps that both builders take, in the order of its methods."""

    response: Response

    def __init__(
        self, X: Any, y: Any, data: Any, family: Family, intercept: bool, context: Context, options: Any
    ) -> None:
        check_flags(intercept=intercept)
        self.text = X if isinstance(X, str) else None
        if self.text is not None and data is None and len(getattr(y, "shape", ())) == 2:
            y, data = None, y  # as in fit("y ~ x", frame)
        table = None if data is None else as_table(data, "data")
        if self.text is not None:
            if table is None:
                raise InputError(f"The formula {X!r} needs its table: pass data=.")
            self.rows = Rows(table, "data", table)
        elif (
            table is not None and isinstance(X, list | pd.Index) and all(isinstance(name, str) for name in X)
        ):
            self.rows = Rows(table.select(table.locate(list(X))), "X", table)
        else:
            self.rows = Rows(as_table(X, "X"), "X", table)
            refuse_row_numbers(self.rows.lead)
        self.y, self.context = y, context
        self.intercept = bool(intercept)
        self.response = {} if y is None and self.text is not None else read_response(y, self.rows)
        self.builder = SampleBuilder(self.rows, family, **options)
        self.left: Any = None

    @property
    def spanned(self) -> bool:
        """Whether the model has a constant already, so that every factor needs a reference level."""
        return self.intercept or self.builder.family.conditional or bool(self.builder.strata)

    def _parse(self, text: str, taken: list[Hashable]) -> "Formula":
        from .parsing import parse

        if self.rows.data is None:
            raise InputError(f"The formula {text!r} needs its table: pass data=.")
        responses = [column.name for column in self.response.values() if column.named]
        return parse(text, self.rows.data, [*taken, *responses, *self.builder.used_names])

    def read_adjust(self, adjust: Any) -> "Table | Formula":
        """A screen's covariates."""
        rows = self.rows
        if isinstance(adjust, str) and "~" in adjust and not (rows.data and adjust in rows.data):
            formula = self._parse(adjust, self._response_names())
            if formula.response is not None or not formula.intercept:
                raise InputError(
                    f"adjust={adjust!r} must list only covariates, as in '~ age + sex'. "
                    "To remove the intercept, pass intercept=False."
                )
            return formula
        if adjust is None or (isinstance(adjust, list | tuple) and not adjust):
            return Table(np.empty((rows.length, 0)), None, "z")
        names = rows.names_in(adjust)
        if names is not None:
            return rows.named(names, "adjust")
        refuse_row_numbers(table := as_table(adjust, "adjust", "z"))
        return table

    def _response_names(self) -> list[Hashable]:
        left = None if self.text is None else self._parse(self.text, []).response
        return list(left.reads) if left else []

    def names_read(self, source: "Table | Formula") -> list[Hashable]:
        """The names of the columns that some covariates are made from."""
        table = self._columns_of(source)
        return table.names.tolist() if table.named else []

    def _columns_of(self, source: "Table | Formula") -> Table:
        return source if isinstance(source, Table) else source.data.select(source.columns_read)

    def read_model(self, taken: list[Hashable]) -> "Table | Formula":
        """X, with a formula's response and intercept noted. Its `.` leaves out the columns `taken`."""
        if self.text is None:
            return self.rows.lead
        from .scope import Scope

        formula = self._parse(self.text, taken)
        self.intercept &= formula.intercept
        if (formula.response is None) == (self.y is None):
            problem = "has no response" if self.y is None else "has a response, and y is given too"
            raise InputError(f"The formula {self.text!r} {problem}. Write it as 'y ~ a + b', with data=.")
        if formula.response is not None:
            self.left = formula.response, Scope([formula.response], formula, self.rows, self.context)
        return formula

    def _covariates(
        self, source: "Table | Formula", label: str, widest: int
    ) -> "TableCovariates | FormulaCovariates":
        """The covariates of the design. A formula of plain columns is read as a table, which is quicker."""
        if isinstance(source, Table) or len(source.plain_columns) == len(source.terms):
            return TableCovariates(self._columns_of(source), self.rows, label, widest)
        from .formulas import FormulaCovariates

        return FormulaCovariates(source, self.rows, self.context, widest)

    def design(self, source: "Table | Formula", label: str, widest: int) -> Design:
        """Settle the rows, and build the sample and the design on them."""
        builder, covariates = self.builder, self._covariates(source, label, widest)
        kept = builder.settle()
        if self.left:
            factor, scope = self.left
            self.response, name = scope.response(factor, kept, builder.counts), factor.text
        else:
            self.response = {role: builder.on_kept(column) for role, column in self.response.items()}
            name = ", ".join(str(column.name) for column in self.response.values())
            name = name if "y" in self.response else f"Surv({name})"
        sample = builder.build(self.response, name)
        self.refuse_response_in(source, label)
        coded = covariates.code(kept, self.spanned, builder.counts)
        return assemble(sample, builder, coded, self.intercept, widest)

    def refuse_response_in(self, source: "Table | Formula", label: str) -> None:
        """Refuse a column with the name and the values of the response: it would predict itself."""
        table = source if isinstance(source, Table) else source.data.select(source.plain_columns)
        for role, (name, values, _) in self.response.items():
            if role == "start" or name not in table:
                continue
            order = self.rows.align(table.index, table.length, label)
            kept = self.builder.kept
            column = table.column(table.locate([name])[0])[kept if order is None else order[kept]]
            if not pd.isna(column).any() and np.array_equal(np.asarray(column), np.asarray(values)):
                raise InputError(
                    f"The response {name!r} is also among the columns of {label}. Remove it there."
                )


def _report_missing(design: Design, rows: Rows) -> None:
    sample = design.sample
    if sample.dropped:
        warn(
            f"Left out {sample.dropped:,} of {rows.length:,} rows from every model, for missing values in "
            f"{describe_missing(dict(sample.missing))}."
        )
