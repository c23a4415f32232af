"""A formula's transformations and interactions as the terms of a design, built by formulaic."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.materializers import PandasMaterializer
from formulaic.parser.types import Factor as FormulaFactor
from formulaic.parser.types import Term as FormulaTerm

from ..arrays import Floats, Integers
from ..errors import InputError
from .covariates import Coded
from .limits import check_size
from .parsing import Formula, is_literal, is_lookup, uses
from .records import Term
from .rows import Rows
from .scope import Scope, Variables, evaluating, plain_frame
from .tables import Table
from .vectors import Factor, as_numbers, codes_among, encode_labels, kind_of

ONE = FormulaTerm([FormulaFactor("1", eval_method="literal")])


class FormulaCovariates:
    """Covariates given as a formula. Creating it notes the rows that they are missing in."""

    def __init__(self, formula: Formula, rows: Rows, context: Mapping[str, Any] | None) -> None:
        assert rows.data is not None
        check_size(rows.length, len(formula.terms))
        names = rows.data.names
        self.text = formula.text
        self.terms = [_column_term(names[term]) if isinstance(term, int) else term for term in formula.terms]
        self.factors = list(dict.fromkeys(factor for term in self.terms for factor in term.factors))
        self.scope = Scope(self.factors, formula, rows, context)

    def _name(self, factor: Any) -> Hashable:
        column = self.scope.columns.get(factor.expr) if is_lookup(factor) else None
        return factor.expr if column is None else column.name

    def _levels(self, kept: Integers) -> dict[str, pd.Index]:
        """The levels of each column that is coded as a factor, with the checks that a table gets."""
        levels = {}
        for factor in self.factors:
            column = factor.expr if is_lookup(factor) else uses(factor).coded
            if column not in self.scope.columns:
                continue
            name, values = self.scope.columns[column].name, self.scope.columns[column].values[kept]
            if not is_lookup(factor):
                levels[factor.expr] = encode_labels(values, name)[1]
            elif kind_of(values) in ("text", "category"):
                levels[factor.expr] = Factor.of(values, name)[0].levels
            else:
                as_numbers(values, name)
        return levels

    def code(self, kept: Integers, spanned: bool) -> Coded:
        """Code the kept rows, as in a formula with an intercept if that is `spanned`."""
        levels = self._levels(kept)
        least: dict[Hashable, int] = {
            str(term): math.prod(max(len(levels.get(f.expr, ())) - 1, 1) for f in term.factors)
            for term in self.terms
        }
        check_size(len(kept), sum(least.values()), least)
        # Main effects must be coded before their interactions, whatever the written order.
        ordered = SimpleFormula([ONE] * spanned + self.terms, _ordering="degree")
        spec = ModelSpec(formula=ordered, na_action="raise", output="numpy")
        matrix, spec = _materialize(spec, self.scope.frame(kept), self.scope.variables, self.text)

        names: list[Hashable] = []
        sources: list[int] = []
        terms = []
        for term in self.terms:
            factors = [factor for factor in term.factors if not is_literal(factor)]
            alone = len(term.factors) == 1
            name = self._name(factors[0]) if alone else ":".join(factor.expr for factor in term.factors)
            categorical = alone and spec.encoder_state[factors[0].expr][0] is FormulaFactor.Kind.CATEGORICAL
            # A one-level factor has no dummies. It gets a constant column, for the fit to flag.
            own = spec.term_indices[term] or [-1]
            columns = tuple(range(len(names), len(names) + len(own)))
            terms.append(Term(name, columns, frozenset(map(self._name, factors)), categorical))
            whole = own == [-1] or (alone and is_lookup(factors[0]) and not categorical)
            names += [name] if whole else [spec.column_names[j] for j in own]
            sources += own
        coded_columns = {
            f.expr if is_lookup(f) else uses(f).coded: levels[f.expr]
            for f in self.factors
            if f.expr in levels
        }
        coding = FormulaCoding(
            self.text,
            spec,
            sources,
            {name: column.name for name, column in self.scope.columns.items()},
            coded_columns,
            self.scope.discrete,
            self.scope.variables,
            list(self.scope.variables),
        )
        return Coded(names, terms, lambda out: _pick(matrix, sources, out, slice(None)), coding)


@dataclass(frozen=True, eq=False)
class FormulaCoding:
    """Applies a formula to new data, with the levels, knots and centres of the fitted rows."""

    text: str
    spec: Any
    sources: list[int]
    columns: dict[str, Hashable]
    levels: dict[Any, pd.Index]
    discrete: set[str]
    variables: Variables
    needed: list[str]

    def fill(self, table: Table, out: Floats) -> None:
        if lost := [name for name in self.needed if name not in self.variables]:
            raise InputError(
                f"The formula uses {lost[0]!r}, which could not be pickled with this result. "
                "Define it at the top level of a module, or fit again."
            )
        found = table.locate(list(self.columns.values()), "The new data")
        columns = {name: table.column(j) for name, j in zip(self.columns, found, strict=True)}
        complete = np.ones(table.length, bool)
        for values in columns.values():
            complete &= ~pd.isna(values)
        columns = {name: values[complete] for name, values in columns.items()}
        for name, levels in self.levels.items():
            codes_among(levels, columns[name], name)
        out[:] = np.nan
        if complete.any():
            frame = plain_frame(columns, self.discrete, int(complete.sum()))
            _pick(_materialize(self.spec, frame, self.variables, self.text)[0], self.sources, out, complete)


def _column_term(name: Hashable) -> Any:
    """The term of one column. The name is looked up, and never parsed."""
    if str(name) == "1":
        return FormulaTerm([FormulaFactor("Q('1')", eval_method="python")])
    return FormulaTerm([FormulaFactor(str(name), eval_method="lookup")])


def _materialize(spec: Any, frame: pd.DataFrame, variables: Variables, text: str) -> tuple[Floats, Any]:
    materializer = PandasMaterializer(frame, context=variables)
    with evaluating(text):
        matrix: Any = materializer.get_model_matrix(spec)
        spec, values = matrix.model_spec, matrix.__wrapped__
        if values.dtype.kind in "cmM":
            raise TypeError("a term gives dates, durations or complex numbers. Convert it to real numbers.")
        values = np.asarray(values, dtype=float)
    # formulaic codes a value outside the levels as the reference level, with only a warning.
    for expression, (_, state) in spec.encoder_state.items():
        if "categories" in state:
            seen = pd.Series(materializer.factor_cache[expression].values.__wrapped__).unique()
            codes_among(pd.Index(state["categories"]), seen, expression)
    return values, spec


def _pick(matrix: Floats, sources: list[int], out: Floats, rows: Any) -> None:
    for column, source in zip(out, sources, strict=True):
        column[rows] = matrix[:, source] if source >= 0 else 1.0
