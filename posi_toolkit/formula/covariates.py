"""A formula's transformations and interactions as the terms of a design."""

import itertools
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..models import Term, check_size, once_each, repetition
from ..tables import Coded, Kept, Rows
from .coding import FormulaCoding, spelled
from .expression import Expression
from .formula import Formula, Product
from .scope import Scope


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
        sources = {name: column.name for name, column in self.scope.columns.items()}
        coding = FormulaCoding(self.products, spanned, sources, self.scope.variables, kept.counts is not None)
        repeats = kept.counts if self.scope.across_rows else None
        rows = kept.rows if repeats is None else kept.rows[repetition(repeats, self.scope.across_rows)]
        blocks, labels, spanning = coding.learn(self.scope.on(rows), len(rows), self.widest)
        if repeats is not None:
            blocks = [
                once_each(own.T, repeats, spelled(p)).T for own, p in zip(blocks, self.products, strict=True)
            ]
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
