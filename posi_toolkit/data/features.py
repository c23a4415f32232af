"""The wide side of a screen."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..errors import InputError
from .limits import check_size
from .rows import Rows, take, unless_all
from .tables import Table, refuse_duplicates
from .vectors import Factor, as_numbers, is_factor

if TYPE_CHECKING:
    from .parsing import Formula


class Built(NamedTuple):
    """A feature that is not a numeric column: a factor's codes, or finished columns."""

    name: Hashable
    values: Any
    factor: Factor | None = None
    names: tuple[str, ...] = ()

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
    rows: Rows,
    kept: Integers,
    order: Integers | None,
    spanned: bool,
    context: Mapping[str, Any],
) -> TableFeatures:
    """The features of a table or of a formula, on the rows `kept` taken in `order`."""
    table, built = rows.lead, {}
    if isinstance(source, Table):
        sources = np.arange(table.width)
        if table.named:
            refuse_duplicates(table.names)
    else:
        sources = np.array([term if isinstance(term, int) else -1 for term in source.terms], dtype=np.int64)
        for j in np.flatnonzero(sources < 0).tolist():
            built[j] = _formula_feature(
                replace(source, terms=[source.terms[j]]), rows, kept, spanned, context
            )
    if not len(sources):
        raise InputError("There are no features to screen. Give X at least one column or term.")
    plain = np.flatnonzero(sources >= 0)
    for j in plain[~table.numeric[sources[plain]]].tolist():
        built[j] = _column_feature(table.column(sources[j])[kept], table.names[sources[j]], spanned)
    if order is not None:
        built = {j: feature._replace(values=feature.values[..., order]) for j, feature in built.items()}
    return TableFeatures(table, take(kept, order), sources, built)


def _column_feature(values: Any, name: Hashable, spanned: bool) -> Built:
    if not is_factor(values):
        return Built(name, as_numbers(values, name)[None])
    factor, codes = Factor.of(values, name, not spanned)
    check_size(len(codes), factor.width, {name: factor.width})
    return Built(name, codes.astype(np.int16), factor, factor.names)


def _formula_feature(
    formula: "Formula", rows: Rows, kept: Integers, spanned: bool, context: Mapping[str, Any]
) -> Built:
    """One term, coded on its own complete rows as if it were the formula's only term."""
    from .formulas import FormulaCovariates

    own = Rows(rows.lead, rows.label, rows.data)
    covariates = FormulaCovariates(formula, own, context)
    complete = np.ones(len(kept), bool)
    for gaps in own.gaps.values():
        complete &= ~gaps[kept]
    if not complete.any():
        return Built(covariates.term_names[0], np.full((1, len(kept)), np.nan))
    coded = covariates.code(kept[complete], spanned)
    known = np.empty((len(coded.names), np.count_nonzero(complete)))
    coded.fill(known)
    values = np.full((len(known), len(kept)), np.nan)
    values[:, complete] = known
    term = coded.terms[0]
    names = tuple(map(str, coded.names)) if term.categorical or len(known) > 1 else ()
    return Built(term.name, values, None, names)
