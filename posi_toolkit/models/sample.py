"""The rows of an analysis, with their response."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ..arrays import Booleans, Floats, Integers
from ..errors import InputError
from ..losses import Family
from ..runtime import Portable
from .effects import Effects

_BY_ROW = (
    *("y", "weights", "offset", "repeats", "rows", "index", "counts", "copies"),
    *("clusters", "second_clusters", "strata", "effects", "start", "stop"),
)


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of one analysis, and all that is known of them but the covariates.

    Every array has one entry per analysed row. With `trials`, a row becomes its successes (y = 1) and its
    failures (y = 0), side by side. With `counts`, a row either stays a tally or has been repeated. Rows keep
    the caller's order, unless the family's kernel needs them sorted.
    """

    family: Family
    response: str
    y: Floats  # for Cox, the event indicator
    weights: Floats  # positive: the prior weights, rescaled to average 1, times `repeats`
    offset: Floats
    repeats: Floats  # how many independent, identical observations a row stands for: trials times count
    rows: Integers  # each row's position in the caller's data
    index: pd.Index  # and its label there
    counts: Integers | None = None  # the caller's, while the rows are tallies
    copies: Integers | None = None  # which copy each row is, once they have been repeated
    clusters: Integers | None = None  # codes 0, 1, ... for clusters, or for the blocks of a series
    cluster_labels: pd.Index | None = None
    second_clusters: Integers | None = None  # with two-way clusters, the other set, whose units come second
    second_labels: pd.Index | None = None
    cluster_names: tuple[Hashable, ...] = ()  # of the caller's columns
    serial: bool = False  # whether the clusters are such blocks
    chosen_blocks: bool = False  # whether their length is left to the data
    drifting: bool = False  # whether the series' level is too persistent for an intercept's interval
    strata: Integers | None = None  # codes 0, 1, ...
    strata_labels: pd.Index | None = None
    strata_are_units: bool = False  # whether small strata serve as clusters, for want of others
    effects: Effects | None = None  # the strata and absorbed factors, unless the design has their dummies
    absorbed: Mapping[Hashable, int] = field(default_factory=dict)  # the levels of each column in `absorb`
    # How many more coefficients its levels may count for in biasing the others, as their rows are dependent.
    hidden_rank: float = 0.0
    start: Floats | None = None  # for Cox with delayed entry: a row is at risk in (start, stop]
    stop: Floats | None = None
    weight_function: Portable | None = None  # the paper's h, of each model's own covariates
    weights_name: Hashable | None = None  # what the caller gave as weights, if they were numbers
    weighted: bool = False  # whether the caller's weights differ, or are a function
    has_offset: bool = False  # whether the offset varies
    event: Hashable | None = None  # the level of a two-level response that counts as 1, unless a number
    dropped: int = 0  # how many rows were left out for missing values
    missing: Mapping[Hashable, int] = field(default_factory=dict)  # how many of those each column lacks

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n(self) -> int:
        """The number of the caller's rows that are analysed, each as often as it counts."""
        if self.repeats.max() == 1:
            return len(self.y)
        return len(self.firsts) if self.counts is None else int(self.counts[self.firsts].sum())

    @cached_property
    def places(self) -> Integers:
        """Each row's place in the caller's order. Copies have places of their own, and trials share one."""
        copies = 1 if self.copies is None else int(self.copies.max()) + 1
        return np.unique(self.row_keys(copies), return_inverse=True)[1]

    def row_keys(self, most_copies: int) -> Integers:
        """A number for each row, which rises with its place and is the same in every sample of the study."""
        return self.rows * most_copies + (0 if self.copies is None else self.copies)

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
        if self.clusters is None:
            return len(self)
        return sum(int(own.max()) + 1 for own in (self.clusters, self.second_clusters) if own is not None)

    @property
    def two_way(self) -> bool:
        return self.second_clusters is not None

    def clustered_by(self, clusters: Integers | None) -> Self:
        """The same with one set of clusters, or none."""
        return replace(self, clusters=clusters, second_clusters=None)

    @property
    def varies_by_model(self) -> bool:
        """Whether each model has weights of its own."""
        return self.weight_function is not None or self.family.weighs_risk_sets

    @property
    def stratum(self) -> Integers:
        """Each row's stratum: without strata, they are all in one."""
        return np.zeros(len(self), np.int64) if self.strata is None else self.strata

    @property
    def stratum_bounds(self) -> Integers:
        """For a conditional family, whose rows are sorted by stratum, where each begins and the last ends."""
        return np.r_[0, np.cumsum(np.bincount(self.stratum))]

    @cached_property
    def caller_rows(self) -> Integers | slice:
        """What picks each of the caller's analysed rows once, in the caller's order."""
        return slice(None) if (np.diff(self.rows) > 0).all() else np.unique(self.rows, return_index=True)[1]

    def shuffled_units(self, seed: int) -> Integers:
        """Each row's place in a random order of the clusters, or of the caller's rows.

        Any cut of that order keeps clusters whole. A series keeps its order, so its parts are consecutive.
        """
        if self.two_way:
            raise InputError(
                "Two-way clusters link every row to every other, so the rows cannot be cut into independent "
                "parts. Give cluster= one column."
            )
        units = self.places if self.clusters is None else self.clusters
        return units if self.serial else np.random.default_rng(seed).permutation(units.max() + 1)[units]

    def take(self, order: Integers) -> Self:
        """The same with its rows rearranged, or with some of them."""
        by_row = {name: getattr(self, name) for name in _BY_ROW}
        return replace(self, **{name: own[order] for name, own in by_row.items() if own is not None})

    def without(self, deleted: Booleans) -> Self:
        """The same rows, with no weight on some."""
        return replace(self, weights=self.weights * ~deleted)
