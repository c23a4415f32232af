"""A table's columns as the terms of a design: numbers as they are, and factors as dummies."""

from collections.abc import Callable, Container, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import InputError
from ..models import Term
from ..models.limits import check_size
from .labels import Factor, codes_among
from .rows import Kept, Rows, take, unless_all
from .table import Table, refuse_duplicates
from .vectors import as_numbers, is_factor


class Coding(Protocol):
    """What turns new data into the covariates' columns."""

    @property
    def levels(self) -> Mapping[Hashable, pd.Index]: ...

    def fill(self, table: Table, out: Floats, terms: Container[int] | None) -> None: ...


class Coded(NamedTuple):
    """Covariates that are ready to be written into a design, with columns counted from 0."""

    names: list[Hashable]
    terms: list[Term]
    fill: Callable[[Floats], object]
    coding: Coding


class TableCovariates:
    """Covariates given as a table. Creating it notes the rows that they are missing in."""

    def __init__(self, table: Table, rows: Rows, label: str, widest: int) -> None:
        check_size(table.length, table.width, widest=widest)
        if table.named:
            refuse_duplicates(table.names)
        self.table, self.names = table, table.names.tolist()
        self.order = rows.align(table.index, table.length, label)
        self.numeric = np.flatnonzero(table.numeric)
        self.numbers = table.read(self.numeric, self.order)
        self.others = {j: take(table.column(j), self.order) for j in np.flatnonzero(~table.numeric).tolist()}
        rows.read.append(([self.names[j] for j in self.numeric], self.numbers))
        rows.read += [([self.names[j]], values) for j, values in self.others.items()]
        missing = np.isnan(self.numbers)
        for i in np.flatnonzero(missing.any(axis=1)):
            rows.note_missing(self.names[self.numeric[i]], missing[i])
        for j, values in self.others.items():
            rows.note_missing(self.names[j], pd.isna(values))

    def code(self, kept: Kept, spanned: bool) -> Coded:
        """Code the kept rows. Unless the intercept is `spanned`, the first factor keeps all levels."""
        rows, tallied = unless_all(kept.rows, self.table.length), kept.counts is not None
        factors: dict[int, Factor] = {}
        values: dict[int, Any] = {}
        for j, column in self.others.items():
            column = take(column, rows)
            if is_factor(column):
                factors[j], values[j] = Factor.of(column, self.names[j], not (spanned or factors), tallied)
            else:
                values[j] = as_numbers(column, self.names[j])
        names: list[Hashable] = []
        terms = []
        stand_in = frozenset([] if spanned or not factors else [self.names[min(factors)]])
        for j, name in enumerate(self.names):
            own = factors[j].names if j in factors else (name,)
            columns = tuple(range(len(names), len(names) + len(own)))
            against = stand_in - {name} if j in factors else frozenset()
            terms.append(Term(name, columns, frozenset([name]), j in factors, against))
            names += own

        def fill(out: Floats) -> None:
            for numbers, j in zip(self.numbers, self.numeric.tolist(), strict=True):
                out[terms[j].columns[0]] = take(numbers, rows)
            for j, column in values.items():
                first = terms[j].columns[0]
                if j in factors:
                    factors[j].fill(out[first : first + factors[j].width], column)
                else:
                    out[first] = column

        return Coded(names, terms, fill, TableCoding(self.names, self.table.named, factors))


@dataclass(frozen=True, eq=False)
class TableCoding:
    """Finds a table's columns in new data: by name where both have names, otherwise by position."""

    names: list[Hashable]
    named: bool
    factors: dict[int, Factor]

    @property
    def levels(self) -> dict[Hashable, pd.Index]:
        return {factor.name: factor.levels for factor in self.factors.values()}

    def fill(self, table: Table, out: Floats, terms: Container[int] | None) -> None:
        wanted = [j for j in range(len(self.names)) if terms is None or j in terms]
        names, places = [self.names[j] for j in wanted], wanted
        if not wanted:
            return
        if table.named and (self.named or all(name in table for name in names)):
            places = table.locate(names, "The new data").tolist()
        elif table.width != len(self.names):
            raise InputError(
                f"The new data has {table.width:,} columns, but the model has {len(self.names):,} "
                "covariates. Give one row a case and one column a covariate, without an intercept."
            )
        widths = [self.factors[j].width if j in self.factors else 1 for j in range(len(self.names))]
        firsts = np.cumsum([0, *widths])
        for j, name, place in zip(wanted, names, places, strict=True):
            if factor := self.factors.get(j):
                codes = codes_among(factor.levels, table.column(place), name)
                factor.fill(out[firsts[j] : firsts[j + 1]], codes)
            else:
                out[firsts[j]] = as_numbers(table.column(place), name)
