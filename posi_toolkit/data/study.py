"""A call's data, parsed once and in the caller's row order."""

import contextlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd

from ..arrays import Integers
from ..errors import InputError, NothingToFit
from ..losses import Family
from ..models import Design
from ..tables import Coded, Features, Kept, Response, Table, TableCovariates, Vector, column_feature
from .design import assemble, order_among
from .effects import prefers_dummies, with_dummies
from .options import RowOptions
from .recipe import Recipe
from .response import transformed
from .sample import arrange, build_sample
from .subsets import without_rows
from .variants import Other, Variants

if TYPE_CHECKING:
    from ..formula.covariates import FormulaCovariates
    from ..formula.features import FormulaFeature


class FeatureSource(NamedTuple):
    """A screen's features: each one's column in `table`, or -1 for those that a formula computes."""

    table: Table
    columns: Integers
    computed: "dict[int, FormulaFeature]"

    @property
    def not_numeric(self) -> list[int]:
        """The features that are columns of some other type."""
        plain = np.flatnonzero(self.columns >= 0)
        return plain[~self.table.numeric[self.columns[plain]]].tolist()

    @property
    def read(self) -> list[tuple[list[Hashable], Vector]]:
        """As in `Rows`: what all but the plain numbers are made from."""
        others = [([self.table.names[j]], self.table.column(j)) for j in self.columns[self.not_numeric]]
        return others + [pair for feature in self.computed.values() for pair in feature.rows.read]


@dataclass(frozen=True, eq=False)
class Study:
    """Everything that was read, with nothing yet learnt from the rows: no levels, knots or centres.

    So a design on some of the rows owes nothing to the others.
    """

    family: Family
    intercept: bool
    index: pd.Index  # the labels of all the caller's rows
    kept: Kept
    options: RowOptions
    response_name: str
    respond: Callable[[Kept], Response]  # gives the response on any rows
    response: Response  # on the kept ones
    covariates: "TableCovariates | FormulaCovariates"
    widest: int  # the most columns that a design may have
    source: FeatureSource | None
    recipe: Recipe  # its fingerprint lacks the features that are plain numbers, which a sweep reads
    variants: Variants = field(default_factory=lambda: Variants({}, {}))
    other_rows: Mapping[Hashable, Kept] = field(default_factory=dict)  # of each other response that has any
    coded_on: Kept | None = None  # the rows of any response, if there are others
    dummies: bool = False  # whether fixed effects are columns however many they are

    def take(self, counts: Integers) -> Self:
        """The study of so many observations of each of the caller's rows."""
        kept = Kept.of(counts)
        return replace(self, kept=kept, response=self.respond(kept))

    def design(self, repeat_up_to: float = 0) -> Design:
        """The response and the covariates. Tallies that add up to at most `repeat_up_to` are repeated."""
        coded = self.covariates.code(self.coded_on or self.kept, self._spanned)
        return self._design(coded, self.response_name, self.response, self.kept, repeat_up_to)

    def designs(self) -> dict[Hashable, Design]:
        """That design under None, and one for each further response. Their terms are coded alike."""
        coded = self.covariates.code(self.coded_on or self.kept, self._spanned)
        first = self._design(coded, self.response_name, self.response, self.kept)
        if self.variants.responses and "trials" in self.options.columns:
            raise InputError("responses= does not apply with trials=, which belong to one response.")
        found: dict[Hashable, Design] = {None: first}
        for name, other in self.variants.responses.items():
            if not isinstance(other, Other):
                found[name] = transformed(first, name, other)
                continue
            found[name] = without_rows(first).with_sample(response=str(name))
            with contextlib.suppress(NothingToFit):
                if kept := self.other_rows.get(name):
                    response = {role: kept.part_of(column) for role, column in other.columns.items()}
                    found[name] = self._design(coded, str(name), response, kept, like=first)
        return found

    def _design(
        self,
        coded: Coded,
        name: str,
        response: Response,
        kept: Kept,
        repeat_up_to: float = 0,
        like: Design | None = None,
    ) -> Design:
        sample = build_sample(self.family, response, name, self.options, kept, self.index)
        sample = arrange(sample, self.options, kept, repeat_up_to)
        design = assemble(sample, self.coded_on or kept, coded, self.intercept, self.widest)
        if like is not None and sample.family.conditional != like.sample.family.conditional:
            raise InputError(f"Matched sets need every response to be 0 or 1. Check {name!r} and the first.")
        dummies = self.dummies or prefers_dummies(design) if like is None else like.sample.effects is None
        return with_dummies(design) if dummies else design

    def features(self, design: Design) -> Features:
        """A screen's features, on the rows of the study's design."""
        assert self.source is not None
        (table, columns, computed), kept = self.source, self.kept
        spanned = self._spanned or any(term.categorical for term in design.terms)
        built = {j: feature.build(kept, spanned) for j, feature in computed.items()}
        for j in self.source.not_numeric:
            values = table.column(columns[j])[kept.rows]
            built[j] = column_feature(values, table.names[columns[j]], spanned, kept.counts is not None)
        if (order := order_among(kept, design.sample)) is not None:
            built = {j: feature.take(order) for j, feature in built.items()}
        return Features(table, design.sample.rows, columns, built)

    @property
    def _spanned(self) -> bool:
        """Whether the model has a constant already, so that every factor needs a reference level."""
        return self.intercept or self.family.conditional or bool(self.options.strata or self.options.absorb)
