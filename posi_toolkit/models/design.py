"""A sample with the columns that its models are made of."""

from collections.abc import Container, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from .sample import Sample
from .term import Term

INTERCEPT = "Intercept"


class Encoder(Protocol):
    """Builds a design's columns, shaped (columns, rows), from new data. Missing values give NaN.

    With `terms`, only the columns of the terms at those positions are meaningful, or need their data.
    """

    @property
    def levels(self) -> Mapping[Hashable, pd.Index]:
        """The levels of each of the data's columns that is a factor."""

    def __call__(self, data: Any, terms: Container[int] | None = None) -> tuple[Floats, pd.Index]: ...


@dataclass(frozen=True, eq=False)
class Design:
    """A sample with its covariates: finite, in the caller's units."""

    sample: Sample
    columns: Floats  # shaped (columns, rows), C-contiguous; with an intercept, the first is all ones
    names: tuple[Hashable, ...]  # one a column
    terms: tuple[Term, ...]
    intercept: bool
    strata_columns: tuple[int, ...]  # any dummies of strata and absorbed factors: last, and in no term
    encoder: Encoder

    @property
    def base_columns(self) -> tuple[int, ...]:
        """The columns that are in every model without being a term."""
        return (0, *self.strata_columns) if self.intercept else self.strata_columns

    @property
    def own_names(self) -> tuple[Hashable, ...]:
        """Those of the intercept and the terms' columns."""
        return self.names[: len(self.names) - len(self.strata_columns)]

    @property
    def has_constant(self) -> bool:
        """Whether every model allows for a level, by its intercepts or by conditioning."""
        return bool(self.base_columns) or self.sample.family.conditional or self.sample.effects is not None

    @property
    def strata_intercepts(self) -> list[int]:
        """The columns that are not reported. With strata, the intercept is just the first one's own."""
        return list(self.base_columns) if self.strata_columns else []

    def with_sample(self, **changes: Any) -> Self:
        """The same, with some of the sample's fields replaced."""
        return replace(self, sample=replace(self.sample, **changes))

    def with_strata_intercepts(self, reported: Floats) -> Floats:
        """Values for the reported coefficients, along the last axis, with zeros for the others."""
        values = np.zeros((*reported.shape[:-1], len(self.names)))
        values[..., self.reported_columns] = reported
        return values

    @property
    def reported_columns(self) -> Integers:
        """All but the strata's intercepts."""
        return np.delete(np.arange(len(self.names)), self.strata_intercepts)

    @property
    def reference(self) -> Floats:
        """The covariates that predictions are relative to: the means, where a likelihood has no level."""
        if not self.sample.family.conditional:
            return np.zeros(len(self.columns))
        return np.average(self.columns, axis=1, weights=self.sample.weights)
