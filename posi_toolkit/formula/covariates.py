"""A formula's terms as those of a design. Each factor is evaluated on its own, then coded and multiplied."""

import itertools
import math
from collections import defaultdict
from collections.abc import Container, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import InputError
from ..models import Term, once_each, repetition
from ..models.limits import check_size
from ..runtime import Portable
from ..tables import Coded, Kept, Rows, Table
from ..tables.labels import Factor, codes_among, encode_labels, read_labels
from ..tables.vectors import Vector, as_numbers, finite_numbers, is_factor
from . import compat
from .expression import Expression, alias
from .formula import Formula, Product
from .functions import works_row_by_row
from .scope import Scope, evaluate, evaluating, one_per_row

_CHECKED_ROWS = 16
_SAME_RELATIVE, _SAME_ABSOLUTE = 1e-9, 1e-12  # a term's values on old rows may differ by so much rounding


class FormulaCoding:
    """Applies a formula's terms to rows, with the levels, knots and centres of those that it learnt from."""

    def __init__(self, products: list[Product], scope: Scope, spanned: bool, tallied: bool) -> None:
        self.products, self.spanned, self.tallied = products, spanned, tallied
        self.sources = {name: column.name for name, column in scope.columns.items()}
        self.variables, self.expressions = Portable(scope.variables), scope.expressions
        self.states: dict[str, Any] = defaultdict(dict)
        self.learnt_levels: dict[str, pd.Index] = {}
        self.known: list[tuple[dict[str, Vector], list[Floats]]] = []

    @property
    def levels(self) -> dict[Hashable, pd.Index]:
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
            spelled(product): math.prod(max(len(self.learnt_levels.get(f.text, ())) - 1, 1) for f in product)
            for product in self.products
        }
        check_size(length, sum(least.values()), least, widest)
        blocks, labels = self._multiply(values, length)
        spread = np.linspace(0, length - 1, _CHECKED_ROWS).astype(int)
        tops = np.array([block[0].argmax() for block in blocks])  # alone, no row is above the median
        doubtful = [not all(works_row_by_row(f, self.variables.value) for f in own) for own in self.products]
        for rows in (spread[:1], spread[1:], *np.unique(tops[doubtful])[:_CHECKED_ROWS, None]):
            self.known.append(({n: v[rows] for n, v in columns.items()}, [b[:, rows] for b in blocks]))
        spanning = {text for text, value in values.items() if compat.spans_constant(value)}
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
            known = {name: values[complete] for name, values in columns.items()}
            out[:, complete] = np.concatenate(self._apply(known, length))

    def _refuse_terms_across_rows(self) -> None:
        """A term such as ``x - x.mean()`` would mean something else on new rows. A few old rows show it."""
        for columns, expected in self.known:
            blocks = self._apply(columns, expected[0].shape[1])
            for product, now, then in zip(self.products, blocks, expected, strict=True):
                allowed = _SAME_RELATIVE * np.abs(then).max() + _SAME_ABSOLUTE
                if now.shape != then.shape or np.abs(now - then).max() > allowed:
                    raise InputError(
                        f"{spelled(product)!r} cannot be computed for new rows: it depends on the other "
                        "rows, or on a changed variable. Use center(), scale() or fixed numbers in it."
                    )

    def _apply(self, columns: dict[str, Vector], length: int) -> list[Floats]:
        values = {factor.text: self._value(factor, columns, length, False) for factor in self.expressions}
        return self._multiply(values, length)[0]

    def _value(self, factor: Expression, columns: dict[str, Vector], length: int, learning: bool) -> Any:
        """A factor's value: numbers, a categorical with exactly the learnt levels, or several columns."""
        text = factor.text
        value = evaluate(factor, columns, self.variables.value, self.states[text])
        coded = compat.is_contrast(value)
        if not coded and (isinstance(value, dict) or getattr(value, "ndim", 1) == 2):
            return compat.as_numerical(value)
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
            return compat.as_numerical(as_numbers(vector, text))
        series = pd.Series(pd.Categorical.from_codes(codes, self.learnt_levels[text]))
        return compat.as_categorical(series, value)

    def _multiply(self, values: dict[str, Any], length: int) -> tuple[list[Floats], list[Any]]:
        texts = [[factor.text for factor in product] for product in self.products]
        with evaluating(" + ".join(map(spelled, self.products))):
            matrix = compat.multiply(texts, values, length, self.spanned)
        # formulaic codes a value outside C()'s levels= as the reference level, with only a warning.
        for text, levels in matrix.levels.items():
            codes_among(pd.Index(levels), self.learnt_levels[text], text)
        for j in np.flatnonzero(~np.isfinite(matrix.columns).all(axis=1)).tolist():
            finite_numbers(matrix.columns[j], matrix.names[j])
        blocks, labels = [], []
        for product, own in zip(self.products, matrix.of_terms, strict=True):
            # A one-level factor has no dummies. It gets a column of zeros, for the fit to flag.
            blocks.append(matrix.columns[own[0] : own[-1] + 1] if own else np.zeros((1, length)))
            labels.append([matrix.names[j] for j in own] or [spelled(product)])
        return blocks, labels


def spelled(product: Product) -> str:
    """A term as a formula writes it."""
    return ":".join(factor.text for factor in product)


class FormulaCovariates:
    """Covariates given as a formula. Creating it notes the rows that they are missing in."""

    def __init__(self, formula: Formula, rows: Rows, context: Mapping[str, Any], widest: int) -> None:
        check_size(rows.length, len(formula.terms), widest=widest)
        self.widest = widest
        self.products = [formula.factors(term) for term in formula.terms]
        self.scope = Scope(itertools.chain(*self.products), formula, rows, context)
        self.term_names = [self._name(p[0]) if len(p) == 1 else spelled(p) for p in self.products]

    def _name(self, factor: Expression) -> Hashable:
        return factor.text if factor.code else self.scope.columns[factor.reads[0]].name

    def code(self, kept: Kept, spanned: bool) -> Coded:
        """Code the kept rows, as in a formula with an intercept if that is `spanned`."""
        coding = FormulaCoding(self.products, self.scope, spanned, kept.counts is not None)
        repeats = kept.counts if self.scope.across_rows else None
        rows = kept.rows if repeats is None else kept.rows[repetition(repeats, self.scope.across_rows)]
        blocks, labels, spanning = coding.learn(self.scope.on(rows), len(rows), self.widest)
        if repeats is not None:
            texts = map(spelled, self.products)
            blocks = [once_each(own.T, repeats, text).T for own, text in zip(blocks, texts, strict=True)]
        names: list[Hashable] = []
        terms = []
        relied_on = _coded_against(self.products, spanning, spanned)
        for product, name, own, others in zip(self.products, self.term_names, labels, relied_on, strict=True):
            categorical = len(product) == 1 and product[0].text in coding.learnt_levels
            own = [name] if own == [spelled(product)] else own
            columns = tuple(range(len(names), len(names) + len(own)))
            against = frozenset(self.term_names[other] for other in others)
            terms.append(Term(name, columns, frozenset(map(self._name, product)), categorical, against))
            names += own
        return Coded(names, terms, lambda out: np.concatenate(blocks, out=out), coding)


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
