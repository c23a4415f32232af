"""A table's columns as the features of a screen."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..models.limits import check_size
from .labels import Factor
from .rows import unless_all
from .table import Table
from .vectors import as_numbers, is_factor


class LowerTerms(NamedTuple):
    """The terms within a screened interaction, which its model holds too."""

    features: tuple[int, ...]  # their positions among the features
    names: tuple[Hashable, ...]
    columns: Floats  # finite, on the sample's rows; where the interaction is missing, they hold a stand-in


class FeatureNames(NamedTuple):
    """What a screen's features and their columns are called."""

    names: pd.Index  # one a feature, in the caller's order
    starts: Integers  # feature j owns columns starts[j]:starts[j + 1]: one, or a factor's dummies
    levels: Mapping[int, tuple[str, ...]]  # the names of each factor's dummies, by its position

    def coefficients(self, features: range) -> Sequence[Hashable]:
        """The names of some features' columns."""
        names = self.names[features.start : features.stop]
        if not self.levels:
            return names
        return [name for j, own in zip(features, names, strict=True) for name in self.levels.get(j, [own])]

    def owners(self, columns: Integers) -> Integers:
        """The feature that each of some columns belongs to."""
        return np.searchsorted(self.starts, columns, "right") - 1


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


class Features:
    """Read from the caller's table a block at a time, and never copied whole.

    The `direct` features are the table's numeric columns `sources`. The others come `built`, by position.
    """

    def __init__(self, table: Table, rows: Integers, sources: Integers, built: dict[int, Built]) -> None:
        self.table, self.sources, self.built = table, sources, built
        self.length, self.rows = len(rows), unless_all(rows, table.length)
        self.direct = np.ones(len(sources), bool)
        self.direct[list(built)] = False
        widths = np.ones(len(sources), np.int64)
        widths[list(built)] = [feature.width for feature in built.values()]
        names = table.names
        if (sources < 0).any():
            every = [built[j].name if j in built else names[i] for j, i in enumerate(sources)]
            names = pd.Index(every, tupleize_cols=False)
        elif not np.array_equal(sources, np.arange(len(names))):
            names = names[sources]
        levels = {j: feature.names for j, feature in built.items() if feature.names}
        self.labels = FeatureNames(names, np.r_[0, np.cumsum(widths)], levels)
        self.lower: Mapping[int, LowerTerms] = {j: f.lower for j, f in built.items() if f.lower}

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the table's other columns, which may identify people."""
        sources = np.where(self.direct, np.cumsum(self.direct) - 1, -1)
        return vars(self) | {"table": self.table.only(self.sources[self.direct]), "sources": sources}

    def of_direct(self, by_column: Integers) -> Integers:
        """The entries for the `direct` features."""
        return by_column[self.labels.starts[:-1][self.direct]]

    def within(self, position: int) -> Sequence[Hashable]:
        """The names of the columns that a feature's model holds besides its own and the covariates."""
        return self.lower[position].names if position in self.lower else ()

    def read_with_beside(self, first: int, last: int) -> tuple[Floats, Floats | None]:
        """`read`, with any column that stands beside each in its model."""
        return self.read(first, last), None

    def read(self, first: int, last: int) -> Floats:
        """The columns of features first to last - 1, with NaN where missing. They may be the caller's own."""
        last = min(last, len(self.sources))
        direct = self.direct[first:last]
        numbers = self.table.read(self.sources[first:last][direct], self.rows)
        if direct.all():
            return numbers
        starts = self.labels.starts[first : last + 1] - self.labels.starts[first]
        out = np.empty((starts[-1], self.length))
        out[starts[:-1][direct]] = numbers
        for j in np.flatnonzero(~direct).tolist():
            feature, own = self.built[first + j], out[starts[j] : starts[j + 1]]
            if feature.factor:
                feature.factor.fill(own, feature.values)
            else:
                own[:] = feature.values
        return out


def column_feature(values: Any, name: Hashable, spanned: bool, tallied: bool) -> Built:
    """A column whose type is not a number's."""
    if not is_factor(values):
        return Built(name, as_numbers(values, name)[None])
    factor, codes = Factor.of(values, name, not spanned, tallied)
    check_size(len(codes), factor.width, {name: factor.width})
    return Built(name, codes.astype(np.int16), factor, factor.names)
