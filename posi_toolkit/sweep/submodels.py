"""The collection of `posi`: the models of a space, on one design."""

import copy
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Booleans, Floats
from ..data import dummies_for, read_reported
from ..engine import Fitter, absorb_if_quicker
from ..inference import settle_collection
from ..models import Design, Listing, Space
from ..models.limits import check_size
from .collection import Batch, Collection, fitting_work, no_target

_PROBES = 101
_BLOCK_WORK = 1e9
_TALL = 30_000  # rows past which a block's time matters less than making its multipliers again
_OWN_WEIGHTS = 2**22  # the cells that a block may take, where each model holds its own copy of the sample


class Submodels(Collection):
    """It covers the columns that its space does, unless `covered` says otherwise."""

    def __init__(self, design: Design, models: Listing, covered: Booleans | None = None) -> None:
        space = models.space
        check_size(len(design.sample), space.max_columns)
        self.design, self.models, self.space = design, models, space
        self.width, self.null_columns = space.max_columns, design.base_columns
        fitter = Fitter.of(design, space.covered if covered is None else covered)
        self.fitter = fitter.warmed(space.forced_columns)
        self.reduced = absorb_if_quicker(self.fitter, design, space.forced_columns)
        self.probes = models.block(models.probes(_PROBES))
        self.n_coefficients = len(models) * fitter.covered[self.probes.members].sum() / len(self.probes.sizes)

    def __len__(self) -> int:
        return len(self.models)

    @property
    def nuisance(self) -> list[int]:
        """The columns that every model holds, and none reports."""
        return [column for column in self.space.forced_columns if not self.fitter.covered[column]]

    def covering_all(self) -> "Submodels":
        """The same models, with every coefficient covered."""
        return Submodels(self.design, self.models, np.ones(len(self.design.names), bool))

    def with_dummies(self, purpose: str) -> "Submodels":
        if self.design.sample.effects is None:
            return self
        design = dummies_for(self.design, purpose)
        return Submodels(design, Listing(self.space.on(design)))

    def reporting(self, column: int) -> Self:
        """The same fits, with only one of the covered coefficients."""
        own, only = copy.copy(self), np.arange(len(self.design.names)) == column
        own.fitter, own.reduced = replace(self.fitter, covered=only), replace(self.reduced, covered=only)
        return own

    def batch(self, part: range) -> Batch:
        return Batch(self, self.models.block(part))

    def affordable(self) -> float:
        sample = self.design.sample
        most = _OWN_WEIGHTS / len(sample) if sample.varies_by_model else math.inf
        work = fitting_work(min(len(sample), _TALL), self.width - self.reduced.n_absorbed)
        return min(_BLOCK_WORK / work, most)

    def labelled(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        return pd.DataFrame({"model": np.fromiter(self.models, object), **columns})

    def label(self, number: int) -> tuple[Any, str]:
        [terms] = self.models.labels(range(number, number + 1))
        return terms, " + ".join(map(str, terms))

    def read_targets(self, targets: Mapping[Any, Any]) -> list[Floats]:
        space, design, found = self.space, self.design, {}
        for key, target in targets.items():
            model = space.resolve(key)
            columns, named = space.columns(model), space.columns_of(space.positions(key, "targets"))
            # The values follow the design's order, except that the named terms come in the key's own.
            given = iter(named)
            order = [next(given) if column in named else column for column in sorted(columns)]
            values = read_reported(target, [design.names[j] for j in order], design, f"targets[{key!r}]")
            found[space.label(model)] = values[[order.index(column) for column in columns]]
        try:
            return [found[model] for model in self.models]
        except KeyError as error:
            raise no_target(error.args[0]) from None


def submodels_of(designs: Iterable[Design], space: Space) -> tuple[Submodels, ...]:
    """A collection for each form of the response."""
    models = Listing(space)
    return tuple(Submodels(design, models) for design in settle_collection(list(designs), models))
