"""The collection of `simultaneous`: one model that has been fitted already, and its draws."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers, blocks, length_of, ratio
from ..data import read_reported
from ..engine import Fitter
from ..inference import Multipliers, OneModel
from .collection import Batch, Collection, no_target
from .sweep import Measured, Null


class Separate(Collection):
    """The fit called `name`, of which the coefficients in `columns` are covered."""

    def __init__(self, name: Hashable, model: OneModel, columns: Integers) -> None:
        self.name, self.model, self.columns, self.design = name, model, columns, model.design
        self.fitter = self.reduced = Fitter.of(self.design, np.isin(range(len(self.design.names)), columns))
        self.width, self.n_coefficients = len(self.design.names), len(columns)
        self.null_columns = self.design.base_columns

    def __len__(self) -> int:
        return 1

    def batch(self, part: range) -> Batch:
        return Batch(self, self.fitter.whole)

    def affordable(self) -> float:
        return 1

    def with_dummies(self, purpose: str) -> "Separate":
        dense = self.model.with_dummies(purpose)
        return Separate(self.name, dense, self.columns + dense.design.intercept - self.design.intercept)

    def labelled(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        return pd.DataFrame({"fit": np.fromiter([self.name], object), **columns})

    def label(self, number: int) -> tuple[Any, str]:
        return self.name, str(self.name)

    def read_targets(self, targets: Mapping[Any, Any]) -> list[Floats]:
        if self.name not in targets:
            raise no_target(self.name)
        return [read_reported(targets[self.name], self.design.names, self.design, f"targets[{self.name!r}]")]


@dataclass(frozen=True, eq=False)
class SeparateDraws:
    """Measures the draws of a fit's covered coefficients, beside their normal `scores`."""

    collection: Separate
    scores: Floats  # NaN for a coefficient with a status
    of_row: Integers | None  # as in `FitUnits`
    multipliers: Multipliers

    def parts(self) -> list[range]:
        return blocks(len(self.scores), self.multipliers.rows_per_block(self.multipliers.n_units))

    def __call__(self, part: range) -> Iterator[Measured]:
        scores, columns = self.scores[part], self.collection.columns[part]
        influence = self.collection.model.joint.solution.influence[columns]
        if self.of_row is not None:  # a row's copies share its multiplier, as they do while it is a tally
            copies = np.bincount(self.of_row)
            influence = np.array([np.bincount(self.of_row, own) for own in influence]) / np.sqrt(copies)
        influence[np.isnan(scores)] = 0.0
        draws = self.multipliers.apply(ratio(influence, length_of(influence)[:, None]).astype(np.float32))
        null = Null(scores, draws, np.flatnonzero(~np.isnan(scores)))
        yield Measured(draws=draws, groups=np.zeros(len(draws), np.int64), nulls=[null])
