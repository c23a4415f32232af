"""The validated, frozen records that everything downstream reads."""

import pickle
from collections.abc import Callable, Container, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
from numba.core.serialize import dumps

from ..arrays import Floats, Integers
from ..losses import Family

INTERCEPT = "Intercept"
_BY_ROW = "y weights offset repeats rows index counts copies clusters strata start stop".split()  # noqa: SIM905


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of one analysis, and all that is known of them but the covariates.

    Every array has one entry per analysed row. Rows keep the caller's order, with three exceptions.
    Cox rows are sorted by stratum, then by falling stop time, with censored rows before events at a
    tie. Matched sets are sorted by stratum. With `trials`, a row becomes its successes (y = 1) and its
    failures (y = 0), side by side. With `counts`, a row either stays a tally or has been repeated.

    Attributes
    ----------
    y
        The response; for Cox, the event indicator.
    weights
        Positive: the prior weights, rescaled to average 1, times `repeats`.
    repeats
        How many independent, identical observations the row stands for: its trials times its count.
    counts, copies
        The caller's counts while the rows are tallies, and which copy each row is once they have been
        repeated. Otherwise None.
    rows, index
        Each row's position in the caller's data, and its label there.
    clusters
        Codes 0, 1, ... for clusters or blocks of a series; None for independent rows.
    serial, chosen_blocks
        Whether the clusters are blocks of a series, and whether their length is left to the data.
    drifting
        Whether the series' own level is too persistent for an intercept to have an interval.
    strata, strata_labels
        Codes 0, 1, ... and what they stand for, or None.
    strata_are_units
        Whether the clusters are the strata, because those are small and no clusters were given.
    start, stop
        Cox only: a row is at risk in (start, stop]. `start` is None without delayed entry.
    weight_function
        The paper's h, when `weights` is a function of each model's own covariates.
    weights_name
        What the caller gave as weights, if they were numbers.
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
    counts: Integers | None = None
    copies: Integers | None = None
    clusters: Integers | None = None
    cluster_labels: pd.Index | None = None
    serial: bool = False
    chosen_blocks: bool = False
    drifting: bool = False
    strata: Integers | None = None
    strata_labels: pd.Index | None = None
    strata_are_units: bool = False
    start: Floats | None = None
    stop: Floats | None = None
    weight_function: Callable[..., Any] | None = None
    weights_name: Hashable | None = None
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
        """The number of the caller's rows that are analysed, each as often as it counts."""
        if self.repeats.max() == 1:
            return len(self.y)
        return len(self.firsts) if self.counts is None else int(self.counts[self.firsts].sum())

    @cached_property
    def places(self) -> Integers:
        """Each row's place in the caller's order. Copies have places of their own, and trials share one."""
        keys = self.rows if self.copies is None else self.rows * (self.copies.max() + 1) + self.copies
        return np.unique(keys, return_inverse=True)[1]

    @cached_property
    def firsts(self) -> Integers:
        """The first row at each of the `places`."""
        return np.unique(self.places, return_index=True)[1]

    @property
    def counted(self) -> bool:
        """Whether some of the caller's rows stand for several."""
        return self.counts is not None or self.copies is not None

    @property
    def has_trials(self) -> bool:
        """Whether the response was a proportion of several trials."""
        return bool((self.repeats > (1 if self.counts is None else self.counts)).any())

    @property
    def unit(self) -> float:
        """The size of a predictor: that of the response, if the two share their units."""
        return float(np.abs(self.y).max() or 1.0) if self.family.in_response_units else 1.0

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

    def take(self, order: Integers) -> Self:
        """The same with its rows rearranged."""
        by_row = {name: getattr(self, name) for name in _BY_ROW}
        return replace(self, **{name: own[order] for name, own in by_row.items() if own is not None})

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

    @property
    def strata_intercepts(self) -> list[int]:
        """The columns that are not reported. With strata, the intercept is just the first one's own."""
        return list(self.base_columns) if self.strata_columns else []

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


class LowerTerms(NamedTuple):
    """The terms within a screened interaction, which its model holds too.

    Attributes
    ----------
    features
        Their positions among the features.
    columns
        Finite, on the sample's rows. Where the interaction is missing, they hold a stand-in.
    """

    features: tuple[int, ...]
    names: tuple[Hashable, ...]
    columns: Floats


class Features(Protocol):
    """The wide side of a screen, converted a block at a time and never copied whole.

    Attributes
    ----------
    starts
        Feature j owns columns ``starts[j]:starts[j + 1]``: one, or a factor's dummies.
    levels
        The coefficient names of each factor's dummies, by the feature's position.
    lower
        The lower terms of each interaction that has any, likewise.
    """

    starts: Integers
    levels: Mapping[int, tuple[str, ...]]
    lower: Mapping[int, LowerTerms]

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
