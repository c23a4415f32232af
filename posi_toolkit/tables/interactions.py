"""The features of a screen, each times one variable."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import Floats
from .features import FeatureNames, Features, LowerTerms


class Interactions(Features):
    """Each feature's columns are its products with the `modifier`'s, and its model holds the feature too.

    A feature of one column stands `beside` its products. One of several is their `lower` term.
    """

    def __init__(self, features: Features, modifier: Floats, names: Sequence[Hashable]) -> None:
        self.main, self.modifier, self.direct = features, modifier, features.direct
        own, widths = features.labels, np.diff(features.labels.starts)
        named = range(len(widths)) if len(names) > 1 else own.levels
        levels = {
            j: tuple(f"{a}:{b}" for a in own.coefficients(range(j, j + 1)) for b in names) for j in named
        }
        self.labels = FeatureNames(own.names, own.starts * len(names), levels)
        self.lower = _MainEffects(features, np.flatnonzero(widths > 1).tolist())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def read_with_beside(self, first: int, last: int) -> tuple[Floats, Floats | None]:
        main = self.main.read(first, last)
        with np.errstate(invalid="ignore"):  # an infinite value is refused later
            products = (main[:, None] * self.modifier).reshape(-1, main.shape[1])
        beside = main if len(self.modifier) == 1 else main.repeat(len(self.modifier), axis=0)
        return products, None if first in self.lower else beside

    def read(self, first: int, last: int) -> Floats:
        return self.read_with_beside(first, last)[0]

    def within(self, position: int) -> Sequence[Hashable]:
        return [f"{name} alone" for name in self.main.labels.coefficients(range(position, position + 1))]


class _MainEffects(Mapping[int, LowerTerms]):
    """Those of some features, read only when they are asked for."""

    def __init__(self, features: Features, positions: list[int]) -> None:
        self.features, self.positions = features, dict.fromkeys(positions)

    def __getitem__(self, position: int) -> LowerTerms:
        if position not in self:
            raise KeyError(position)
        names = tuple(self.features.labels.coefficients(range(position, position + 1)))
        return LowerTerms((), names, np.nan_to_num(self.features.read(position, position + 1)))

    def __contains__(self, position: object) -> bool:
        return position in self.positions

    def __iter__(self) -> Iterator[int]:
        return iter(self.positions)

    def __len__(self) -> int:
        return len(self.positions)
