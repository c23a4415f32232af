"""A formula's transformations and interactions as the terms of a design.

Each factor is evaluated on its own, and formulaic then codes the contrasts and multiplies them out.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Container, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.materializers import FactorValues, PandasMaterializer
from formulaic.parser.types import Factor as FormulaFactor
from formulaic.parser.types import Term as FormulaTerm

from ..arrays import Floats, Integers
from ..errors import InputError
from .covariates import Coded
from .expressions import Expression, alias
from .functions import works_row_by_row
from .labels import Factor, codes_among, encode_labels, read_labels
from .limits import check_size
from .parsing import Formula, Product
from .records import Term
from .rows import Rows
from .scope import Scope, Variables, evaluate, evaluating, one_per_row
from .tables import Table
from .tallies import once_each, repetition
from .vectors import Vector, as_numbers, finite_numbers, is_factor

_ONE = FormulaTerm([FormulaFactor("1", eval_method="literal")])
_CHECKED_ROWS = 16


class FormulaCovariates:
    """Covariates given as a formula. Creating it notes the rows that they are missing in."""

    def __init__(self, formula: Formula, rows: Rows, context: Mapping[str, Any], widest: int) -> None:
        check_size(rows.length, len(formula.terms), widest=widest)
        self.widest = widest
        self.products = [formula.factors(term) for term in formula.terms]
        self.scope = Scope(itertools.chain(*self.products), formula, rows, context)
        self.term_names = [self._name(p[0]) if len(p) == 1 else _text(p) for p in self.products]

    def _name(self, factor: Expression) -> Hashable:
        return factor.text if factor.code else self.scope.columns[factor.reads[0]].name

    def code(self, kept: Integers, spanned: bool, counts: Integers | None = None) -> Coded:
        """Code the kept rows, as in a formula with an intercept if that is `spanned`."""
        sources = {name: column.name for name, column in self.scope.columns.items()}
        coding = FormulaCoding(self.products, spanned, sources, self.scope.variables, counts is not None)
        repeats = counts if counts is not None and self.scope.across_rows else None
        rows = kept if repeats is None else kept[repetition(repeats, self.scope.across_rows)]
        blocks, labels, spanning = coding.learn(self.scope.on(rows), len(rows), self.widest)
        if repeats is not None:
            blocks = [
                once_each(own.T, repeats, _text(p)).T for own, p in zip(blocks, self.products, strict=True)
            ]
        names: list[Hashable] = []
        terms = []
        relied_on = _coded_against(self.products, spanning, spanned)
        for product, name, own, others in zip(self.products, self.term_names, labels, relied_on, strict=True):
            categorical = len(product) == 1 and product[0].text in coding.learnt_levels
            own = [name] if own == [_text(product)] else own
            columns = tuple(range(len(names), len(names) + len(own)))
            against = frozenset(self.term_names[other] for other in others)
            terms.append(Term(name, columns, frozenset(map(self._name, product)), categorical, against))
            names += own
        return Coded(names, terms, lambda out: np.concatenate(blocks, out=out), coding)


class FormulaCoding:
    """Applies a formula's terms to rows, with the levels, knots and centres of those that it learnt from."""

    def __init__(
        self,
        products: list[Product],
        spanned: bool,
        sources: dict[str, Hashable],
        variables: Variables,
        tallied: bool,
    ) -> None:
        self.products, self.spanned, self.sources, self.variables = products, spanned, sources, variables
        self.tallied = tallied
        self.expressions = list(dict.fromkeys(itertools.chain(*products)))
        self.states: dict[str, Any] = defaultdict(dict)
        self.learnt_levels: dict[str, pd.Index] = {}
        self.known: list[tuple[dict[str, Vector], list[Floats]]] = []

    @property
    def levels(self) -> dict[str, pd.Index]:
        """The levels of each column that is a factor, as it stands or through C()."""
        starts = (f"C({alias(0)})", f"C({alias(0)},")
        direct = [factor for factor in self.expressions if not factor.code or factor.code.startswith(starts)]
        return {f.reads[0]: self.learnt_levels[f.text] for f in direct if f.text in self.learnt_levels}

    def learn(
        self, columns: dict[str, Vector], length: int, widest: int
    ) -> tuple[list[Floats], list[Any], set[str]]:
        """Each term's columns and their names, and the factors whose columns add up to a constant."""
        values = {factor.text: self._value(factor, columns, length, True) for factor in self.expressions}
        least: dict[Hashable, int] = {
            _text(product): math.prod(max(len(self.learnt_levels.get(f.text, ())) - 1, 1) for f in product)
            for product in self.products
        }
        check_size(length, sum(least.values()), least, widest)
        blocks, labels = self._multiply(values, length)
        spread = np.linspace(0, length - 1, _CHECKED_ROWS).astype(int)
        tops = np.array([block[0].argmax() for block in blocks])  # alone, no row is above the median
        doubtful = [not all(works_row_by_row(f, self.variables) for f in own) for own in self.products]
        for rows in (spread[:1], spread[1:], *np.unique(tops[doubtful])[:_CHECKED_ROWS, None]):
            self.known.append(({n: v[rows] for n, v in columns.items()}, [b[:, rows] for b in blocks]))
        spanning = {text for text, value in values.items() if value.__formulaic_metadata__.spans_intercept}
        return blocks, labels, spanning

    def fill(self, table: Table, out: Floats, terms: Container[int] | None) -> None:
        """Write the columns of new rows, with NaN where a value is missing."""
        self._refuse_terms_across_rows()
        wanted = [product for j, product in enumerate(self.products) if terms is None or j in terms]
        read = {name for factor in itertools.chain(*wanted) for name in factor.reads}
        # A column that no wanted term reads takes a fitted row's value, so the data need not have it.
        columns = {name: values[np.zeros(table.length, int)] for name, values in self.known[0][0].items()}
        needed = [name for name in self.sources if name in read]
        found = table.locate([self.sources[name] for name in needed], "The new data")
        columns |= {name: table.column(j) for name, j in zip(needed, found, strict=True)}
        complete = np.ones(table.length, bool)
        for values in columns.values():
            complete &= ~pd.isna(values)
        out[:] = np.nan
        if length := int(complete.sum()):
            out[:, complete] = np.concatenate(
                self._apply({n: v[complete] for n, v in columns.items()}, length)
            )

    def _refuse_terms_across_rows(self) -> None:
        """A term such as ``x - x.mean()`` would mean something else on new rows. A few old rows show it."""
        for columns, expected in self.known:
            blocks = self._apply(columns, expected[0].shape[1])
            for product, now, then in zip(self.products, blocks, expected, strict=True):
                if now.shape != then.shape or np.abs(now - then).max() > 1e-9 * np.abs(then).max() + 1e-12:
                    raise InputError(
                        f"{_text(product)!r} cannot be computed for new rows: it depends on the other rows, "
                        "or on a variable that has changed. Use center(), scale() or fixed numbers in it."
                    )

    def _apply(self, columns: dict[str, Vector], length: int) -> list[Floats]:
        values = {factor.text: self._value(factor, columns, length, False) for factor in self.expressions}
        return self._multiply(values, length)[0]

    def _value(self, factor: Expression, columns: dict[str, Vector], length: int, learning: bool) -> Any:
        """A factor's value: numbers, a categorical with exactly the learnt levels, or several columns."""
        text = factor.text
        value = evaluate(factor, columns, self.variables, self.states[text])
        metadata = getattr(value, "__formulaic_metadata__", None)
        coded = metadata is not None and metadata.kind is FormulaFactor.Kind.CATEGORICAL
        if not coded and (isinstance(value, dict) or getattr(value, "ndim", 1) == 2):
            return FactorValues(value)
        vector = one_per_row(value, text, length)
        if learning and coded:
            codes, levels = (encode_labels if "levels=" in str(factor.code) else read_labels)(vector, text)
            vector = pd.Categorical.from_codes(codes, levels)
        if learning and is_factor(vector):
            coding, codes = Factor.of(vector, text, tallied=self.tallied)
            self.learnt_levels[text] = coding.levels
        elif text in self.learnt_levels:
            codes = codes_among(self.learnt_levels[text], vector, text)
        else:
            return FactorValues(as_numbers(vector, text), kind="numerical")
        series = pd.Series(pd.Categorical.from_codes(codes, self.learnt_levels[text]))
        if coded:
            return FactorValues(series, metadata=metadata)
        return FactorValues(series, kind="categorical", spans_intercept=True)

    def _multiply(self, values: dict[str, Any], length: int) -> tuple[list[Floats], list[Any]]:
        terms = [FormulaTerm([FormulaFactor(f.text, eval_method="lookup") for f in p]) for p in self.products]
        # Main effects must be coded before their interactions, whatever the written order.
        formula = SimpleFormula([_ONE] * self.spanned + terms, _ordering="degree")
        materializer = PandasMaterializer(pd.DataFrame(index=pd.RangeIndex(length)), context=values)
        with evaluating(" + ".join(map(_text, self.products))):
            matrix: Any = materializer.get_model_matrix(
                ModelSpec(formula, na_action="ignore", output="numpy")
            )
            spec, columns = (
                matrix.model_spec,
                matrix.__wrapped__.T.astype(float, casting="same_kind", copy=False),
            )
        # formulaic codes a value outside C()'s levels= as the reference level, with only a warning.
        for text, (_, state) in spec.encoder_state.items():
            if "categories" in state:
                codes_among(pd.Index(state["categories"]), self.learnt_levels[text], text)
        for j in np.flatnonzero(~np.isfinite(columns).all(axis=1)):
            finite_numbers(columns[j], spec.column_names[j])
        blocks, labels = [], []
        for product, term in zip(self.products, terms, strict=True):
            # A one-level factor has no dummies. It gets a column of zeros, for the fit to flag.
            own = spec.term_indices[term]
            blocks.append(columns[own[0] : own[-1] + 1] if own else np.zeros((1, length)))
            labels.append([spec.column_names[j] for j in own] or [_text(product)])
        return blocks, labels


def _text(product: Product) -> str:
    return ":".join(factor.text for factor in product)


def _coded_against(products: list[Product], spanning: set[str], spanned: bool) -> list[set[int]]:
    """For each term, the others that stand in for its reference levels.

    A term spans each product of its numeric factors with a subset of its categorical ones. It gets
    columns only for those that no earlier term spans.
    """
    owners: dict[frozenset[str], int | None] = {frozenset(): None} if spanned else {}
    against: list[set[int]] = [set() for _ in products]
    for position in sorted(range(len(products)), key=lambda position: len(products[position])):
        choices = [(f.text, None) if f.text in spanning else (f.text,) for f in products[position]]
        for chosen in itertools.product(*choices):
            owner = owners.setdefault(frozenset(filter(None, chosen)), position)
            if owner is not None and owner != position:
                against[position] |= {owner, *against[owner]}
    return against
