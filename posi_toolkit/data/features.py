"""The wide side of a screen."""

import itertools
from collections.abc import Container, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..errors import InputError
from .labels import Factor
from .limits import MAX_COEFFICIENTS, check_size
from .records import LowerTerms, Term
from .rows import Rows, take, unless_all
from .sample import SampleBuilder
from .tables import Table, refuse_duplicates
from .vectors import as_numbers, is_factor

if TYPE_CHECKING:
    from .parsing import Formula, Product

# Terms, each with its position among the features, or None if it is a covariate or the strata.
Lower = list[tuple[int | None, "Product"]]


class Built(NamedTuple):
    """A feature that is not a numeric column: a factor's codes, or finished columns."""

    name: Hashable
    values: Any
    factor: Factor | None = None
    names: tuple[str, ...] = ()
    lower: LowerTerms | None = None

    def take(self, order: Integers) -> "Built":
        """The same on rearranged rows."""
        lower = self.lower and self.lower._replace(columns=self.lower.columns[:, order])
        return self._replace(values=self.values[..., order], lower=lower)

    @property
    def width(self) -> int:
        return self.factor.width if self.factor else len(self.values)


class TableFeatures:
    """Features read from the caller's table a block at a time. Reading changes no state.

    Parameters
    ----------
    sources
        Each feature's column in `table`. It is ignored for those in `built`.
    built
        The other features, on the sample's rows, by their position.
    """

    def __init__(self, table: Table, rows: Integers, sources: Integers, built: dict[int, Built]) -> None:
        self.table, self.sources, self.built = table, sources, built
        self.length, self.rows = len(rows), unless_all(rows, table.length)
        self.direct = np.ones(len(sources), bool)
        self.direct[list(built)] = False
        widths = np.ones(len(sources), np.int64)
        widths[list(built)] = [feature.width for feature in built.values()]
        self.starts: Integers = np.concatenate([[0], np.cumsum(widths)])
        self.levels: Mapping[int, tuple[str, ...]] = {j: f.names for j, f in built.items() if f.names}
        self.lower: Mapping[int, LowerTerms] = {j: f.lower for j, f in built.items() if f.lower}

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the table's other columns, which may identify people."""
        sources = np.where(self.direct, np.cumsum(self.direct) - 1, -1)
        return vars(self) | {"table": self.table.only(self.sources[self.direct]), "sources": sources}

    @cached_property
    def names(self) -> pd.Index:
        names = self.table.names
        if (self.sources >= 0).all():
            return names if np.array_equal(self.sources, np.arange(len(names))) else names[self.sources]
        every = [self.built[j].name if j in self.built else names[i] for j, i in enumerate(self.sources)]
        return pd.Index(every, tupleize_cols=False)

    def read(self, first: int, last: int) -> Floats:
        last = min(last, len(self.sources))
        direct = self.direct[first:last]
        numbers = self.table.read(self.sources[first:last][direct], self.rows)
        if direct.all():
            return numbers
        starts = self.starts[first : last + 1] - self.starts[first]
        out = np.empty((starts[-1], self.length))
        out[starts[:-1][direct]] = numbers
        for j in np.flatnonzero(~direct).tolist():
            feature, own = self.built[first + j], out[starts[j] : starts[j + 1]]
            if feature.factor:
                feature.factor.fill(own, feature.values)
            else:
                own[:] = feature.values
        return out


def build_features(
    source: "Table | Formula",
    builder: SampleBuilder,
    covariates: Iterable[Term],
    spanned: bool,
    context: Mapping[str, Any],
) -> TableFeatures:
    """The features of a table or of a formula, on the sample's rows."""
    table, kept, order, built = builder.rows.lead, builder.kept, builder.order, {}
    if isinstance(source, Table):
        sources = np.arange(table.width)
        if table.named:
            refuse_duplicates(table.names)
    else:
        sources = np.array([term if isinstance(term, int) else -1 for term in source.terms], dtype=np.int64)
        adjusted = {frozenset(map(str, term.parts)) for term in covariates}
        adjusted |= {frozenset([str(column.name)]) for column in builder.strata}
        for j, lower in _lower_terms(source, adjusted).items():
            built[j] = _formula_feature(source, j, lower, builder, spanned, context)
    if not len(sources):
        raise InputError("There are no features to screen. Give X at least one column or term.")
    plain, tallied = np.flatnonzero(sources >= 0), builder.counts is not None
    for j in plain[~table.numeric[sources[plain]]].tolist():
        built[j] = _column_feature(table.column(sources[j])[kept], table.names[sources[j]], spanned, tallied)
    if order is not None:
        built = {j: feature.take(order) for j, feature in built.items()}
    return TableFeatures(table, take(kept, order), sources, built)


def _column_feature(values: Any, name: Hashable, spanned: bool, tallied: bool) -> Built:
    if not is_factor(values):
        return Built(name, as_numbers(values, name)[None])
    factor, codes = Factor.of(values, name, not spanned, tallied)
    check_size(len(codes), factor.width, {name: factor.width})
    return Built(name, codes.astype(np.int16), factor, factor.names)


def _lower_terms(formula: "Formula", adjusted: Container[frozenset[str]]) -> dict[int, Lower]:
    """For each term that is no plain column, the terms within it that its model holds."""
    computed = {j: term for j, term in enumerate(formula.terms) if not isinstance(term, int)}
    if all(len(term) == 1 for term in computed.values()):
        return {j: [] for j in computed}

    def key(product: "Product") -> frozenset[str]:
        return frozenset(factor.text for factor in product)

    def within(product: "Product") -> Lower:
        subsets = (some for size in range(1, len(product)) for some in itertools.combinations(product, size))
        return [
            (None, some) if key(some) in adjusted else (positions[key(some)], some)
            for some in subsets
            if key(some) in adjusted or key(some) in positions
        ]

    positions = {key(formula.factors(term)): j for j, term in enumerate(formula.terms)}
    return {j: within(term) for j, term in computed.items()}


def _formula_feature(
    formula: "Formula",
    position: int,
    lower: Lower,
    builder: SampleBuilder,
    spanned: bool,
    context: Mapping[str, Any],
) -> Built:
    """One term, coded on its own complete rows as in a formula of it and its `lower` terms."""
    from .formulas import FormulaCovariates

    kept, own = builder.kept, Rows(builder.rows.lead, builder.rows.label, builder.rows.data)
    formula = replace(formula, terms=[*(product for _, product in lower), formula.terms[position]])
    covariates = FormulaCovariates(formula, own, context, MAX_COEFFICIENTS)
    complete = np.ones(len(kept), bool)
    for gaps in own.gaps.values():
        complete &= ~gaps[kept]
    if not complete.any():
        return Built(covariates.term_names[-1], np.full((1, len(kept)), np.nan))
    counts = builder.counts
    coded = covariates.code(kept[complete], spanned, None if counts is None else counts[complete])
    known = np.empty((len(coded.names), np.count_nonzero(complete)))
    coded.fill(known)
    values = np.repeat(known[:, :1], len(kept), axis=1)
    values[:, complete] = known
    *others, term = coded.terms
    first = term.columns[0]
    values[first:, ~complete] = np.nan
    names = tuple(map(str, coded.names[first:])) if term.categorical or len(term.columns) > 1 else ()
    needed = {j: other for (j, _), other in zip(lower, others, strict=True) if j is not None}
    columns = [column for other in needed.values() for column in other.columns]
    beside = LowerTerms(tuple(needed), tuple(coded.names[j] for j in columns), values[columns])
    return Built(term.name, values[first:].copy(), None, names, beside if needed else None)
