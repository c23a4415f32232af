"""The wide side of a screen: features that enter a model one at a time."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from ..arrays import Booleans, Floats, Integers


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


class FeatureNames(NamedTuple):
    """What a screen's features and their columns are called.

    Attributes
    ----------
    names
        One per feature, in the caller's order.
    starts
        Feature j owns columns ``starts[j]:starts[j + 1]``: one, or a factor's dummies.
    levels
        The coefficient names of each factor's dummies, by the feature's position.
    """

    names: pd.Index
    starts: Integers
    levels: Mapping[int, tuple[str, ...]]

    def coefficients(self, features: range) -> Sequence[Hashable]:
        """The names of some features' columns."""
        names = self.names[features.start : features.stop]
        if not self.levels:
            return names
        return [name for j, own in zip(features, names, strict=True) for name in self.levels.get(j, [own])]

    def owners(self, columns: Integers) -> Integers:
        """The feature that each of some columns belongs to."""
        return np.searchsorted(self.starts, columns, "right") - 1


class Features(Protocol):
    """Converted a block at a time, and never copied whole. `lower` is by an interaction's position.

    `direct` marks the features that are the caller's own columns of numbers.
    """

    labels: FeatureNames
    direct: Booleans
    lower: Mapping[int, LowerTerms]

    def read(self, first: int, last: int) -> Floats:
        """The columns of features first to last - 1, shaped (columns, the sample's rows).

        They are C-contiguous float64, with NaN where missing, and may be a view of the caller's data.
        Infinities pass through: the screen refuses them when it meets them.
        """
        ...
