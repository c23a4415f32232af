"""The validated, frozen records that everything downstream reads."""

import pickle
from collections.abc import Callable, Container, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from numba.core.serialize import dumps

from ..arrays import Floats, Integers
from ..losses import Family

INTERCEPT = "Intercept"


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of one analysis, and all that is known of them but the covariates.

    Every array has one entry per analysed row. Rows keep the caller's order, with three exceptions.
    Cox rows are sorted by stratum, then by falling stop time, with censored rows before events at a
    tie. Matched sets are sorted by stratum. With `trials`, a row becomes its successes (y = 1) and its
    failures (y = 0), side by side.

    Attributes
    ----------
    y
        The response; for Cox, the event indicator.
    weights
        Positive: the prior weights, rescaled to average 1, times `repeats`.
    repeats
        How many independent, identical observations the row stands for: 1 without `trials`.
    rows, index
        Each row's position in the caller's data, and its label there.
    clusters
        Codes 0, 1, ... for clusters or blocks of a series; None for independent rows.
    serial, chosen_blocks
        Whether the clusters are blocks of a series, and whether their length is left to the data.
    drifting
        Whether the series' own level is too persistent for an intercept to have an interval.
    strata
        Codes 0, 1, ..., or None.
    strata_are_units
        Whether the clusters are the strata, because those are small and no clusters were given.
    start, stop
        Cox only: a row is at risk in (start, stop]. `start` is None without delayed entry.
    weight_function
        The paper's h, when `weights` is a function of each model's own covariates.
    weighted, has_offset
        Whether the caller gave weights that differ (or a function), and an offset that varies.
    event
        The level of a two-level response that counts as 1, when it was not a number.
    dropped
        How many rows were left out for missing values.
    missing
        How many of them each column or argument was missing in.
    """

    family: Family
    response: str
    y: Floats
    weights: Floats
    offset: Floats
    repeats: Floats
    rows: Integers
    index: pd.Index
    clusters: Integers | None = None
    cluster_labels: pd.Index | None = None
    serial: bool = False
    chosen_blocks: bool = False
    drifting: bool = False
    strata: Integers | None = None
    strata_are_units: bool = False
    start: Floats | None = None
    stop: Floats | None = None
    weight_function: Callable[..., Any] | None = None
    weighted: bool = False
    has_offset: bool = False
    event: Hashable | None = None
    dropped: int = 0
    missing: Mapping[Hashable, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.y)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"weight_function": dumps(self.weight_function)}  # it may be a lambda

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, weight_function=pickle.loads(state["weight_function"]))

    @property
    def n(self) -> int:
        """The number of the caller's rows that are analysed."""
        return len(np.unique(self.rows)) if self.repeats.max() > 1 else len(self.y)

    @property
    def binary(self) -> bool:
        """Whether the family models a probability, and every response is 0 or 1."""
        family = self.family
        return family.proportions and family.unit_dispersion and bool(((self.y == 0) | (self.y == 1)).all())

    @property
    def clustered(self) -> bool:
        """Whether the caller said that rows depend on each other, in clusters or as a series."""
        return self.clusters is not None and not self.strata_are_units

    @property
    def n_units(self) -> int:
        """The number of independent units, each with a multiplier of its own."""
        return len(self) if self.clusters is None else int(self.clusters.max()) + 1

    def with_weights(self, weights: Floats) -> Self:
        """The same rows under other weights. A weight of zero deletes its row from a fit."""
        return replace(self, weights=weights)


@dataclass(frozen=True)
class Term:
    """Columns that enter and leave a model together.

    Attributes
    ----------
    parts
        The formula's factors that multiply to give this term: {"a", "b"} for ``a:b``.
    categorical
        Whether its columns are the dummies of one factor.
    coded_against
        The terms that stand in for its reference levels, such as x for ``x:group``. Without them
        its columns are not the ones that a formula of the remaining terms would give.
    """

    name: Hashable
    columns: tuple[int, ...]
    parts: frozenset[Hashable]
    categorical: bool = False
    coded_against: frozenset[Hashable] = frozenset()


class Encoder(Protocol):
    """Builds a design's columns, shaped (columns, rows), from new data. Missing values give NaN.

    With `terms`, only the columns of the terms at those positions are meaningful, or need their data.
    """

    def __call__(self, data: Any, terms: Container[int] | None = None) -> tuple[Floats, pd.Index]: ...


@dataclass(frozen=True, eq=False)
class Design:
    """A sample with its covariates: finite, in the caller's units.

    Attributes
    ----------
    columns
        Shaped (columns, rows), C-contiguous. With an intercept, the first is all ones.
    names
        One coefficient name per column.
    strata_columns
        The dummies that give each stratum its own intercept; none for a conditional family. They belong
        to no term.
    """

    sample: Sample
    columns: Floats
    names: tuple[Hashable, ...]
    terms: tuple[Term, ...]
    intercept: bool
    strata_columns: tuple[int, ...] = ()
    encoder: Encoder | None = None

    @property
    def base_columns(self) -> tuple[int, ...]:
        """The columns that are in every model without being a term."""
        return (0,) * self.intercept + self.strata_columns


class Features(Protocol):
    """The wide side of a screen, converted a block at a time and never copied whole.

    Attributes
    ----------
    starts
        Feature j owns columns ``starts[j]:starts[j + 1]``: one, or a factor's dummies.
    levels
        The coefficient names of each factor's dummies, by the feature's position.
    """

    starts: Integers
    levels: Mapping[int, tuple[str, ...]]

    @property
    def names(self) -> pd.Index:
        """One per feature, in the caller's order."""
        ...

    def read(self, first: int, last: int) -> Floats:
        """The columns of features first to last - 1, shaped (columns, the sample's rows).

        They are C-contiguous float64, with NaN where missing, and may be a view of the caller's data.
        Infinities pass through: the screen refuses them when it meets them.
        """
        ...
