"""A formula's terms as the features of a screen."""

import itertools
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..models.limits import MAX_COEFFICIENTS
from ..tables import Built, Kept, LowerTerms, Rows
from .covariates import FormulaCovariates
from .formula import Formula, Product

# Terms, each with its position among the features, or None if it is a covariate or the strata.
_Lower = list[tuple[int | None, Product]]


class FormulaFeature:
    """One term, read as in a formula of it and its `lower` terms. Its gaps take no row from the others."""

    def __init__(self, formula: Formula, position: int, lower: _Lower, context: Mapping[str, Any]) -> None:
        formula = replace(formula, terms=[*(product for _, product in lower), formula.terms[position]])
        self.rows = Rows(formula.data, "data", formula.data)
        self.covariates = FormulaCovariates(formula, self.rows, context, MAX_COEFFICIENTS)
        self.lower = [feature for feature, _ in lower]

    def build(self, kept: Kept, spanned: bool) -> Built:
        """Code it on its own complete rows."""
        complete = np.ones(len(kept.rows), bool)
        for gaps in self.rows.gaps.values():
            complete &= ~gaps[kept.rows]
        if not complete.any():
            return Built(self.covariates.term_names[-1], np.full((1, len(complete)), np.nan))
        counts = None if kept.counts is None else kept.counts[complete]
        coded = self.covariates.code(kept._replace(rows=kept.rows[complete], counts=counts), spanned)
        known = np.empty((len(coded.names), np.count_nonzero(complete)))
        coded.fill(known)
        values = np.repeat(known[:, :1], len(complete), axis=1)
        values[:, complete] = known

        *others, term = coded.terms
        first = term.columns[0]
        values[first:, ~complete] = np.nan
        names = tuple(map(str, coded.names[first:])) if term.categorical or len(term.columns) > 1 else ()
        needed = {j: other for j, other in zip(self.lower, others, strict=True) if j is not None}
        columns = [column for other in needed.values() for column in other.columns]
        beside = LowerTerms(tuple(needed), tuple(coded.names[j] for j in columns), values[columns])
        return Built(term.name, values[first:].copy(), None, names, beside if needed else None)


def lower_terms(formula: Formula, adjusted: Container[frozenset[str]]) -> dict[int, _Lower]:
    """For each term that is no plain column, the terms within it that its model holds."""
    computed = {j: term for j, term in enumerate(formula.terms) if not isinstance(term, int)}
    if all(len(term) == 1 for term in computed.values()):
        return {j: [] for j in computed}

    def key(product: Product) -> frozenset[str]:
        return frozenset(factor.text for factor in product)

    def within(product: Product) -> _Lower:
        subsets = (some for size in range(1, len(product)) for some in itertools.combinations(product, size))
        present = [some for some in subsets if key(some) in adjusted or key(some) in positions]
        return [(None if key(some) in adjusted else positions[key(some)], some) for some in present]

    positions = {key(formula.factors(term)): j for j, term in enumerate(formula.terms)}
    return {j: within(term) for j, term in computed.items()}
