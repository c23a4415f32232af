"""The collection of `posi`: the models of a space, on one design."""

import copy
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Booleans, Floats, Integers
from ..data import WHOLE, dummies_for, read_reported, subset_of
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
    """It covers the columns and contrasts that its space does, unless `covered` names the columns alone.

    Among several collections, `variant` tells it from the others, as in {"subset": "sex=F"}.
    """

    def __init__(
        self,
        design: Design,
        models: Listing,
        covered: Booleans | None = None,
        variant: Mapping[str, Hashable] | None = None,
    ) -> None:
        space = models.space
        check_size(len(design.sample), space.max_columns)
        self.design, self.models, self.space = design, models, space
        self.width, self.null_columns = space.max_columns, design.base_columns
        fitter = Fitter.of(design, space.covered if covered is None else covered)
        if covered is None and space.contrasts:
            fitter = replace(fitter, declared=space.declared)
        self.variant = dict(variant or {})
        self.fitter = fitter.warmed(space.forced_columns)
        self.reduced = absorb_if_quicker(self.fitter, design, space.forced_columns)
        self.probes = models.block(models.probes(_PROBES))
        self.n_coefficients = len(models) * fitter.covered[self.probes.members].sum() / len(self.probes.sizes)
        self.n_coefficients += 0 if fitter.declared is None else len(models) * len(fitter.declared)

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
        return Submodels(design, Listing(self.space.on(design)), variant=self.variant)

    def reporting(self, lines: Sequence[int] | Integers) -> Self:
        """The same fits, with only some of the space's `lines`, or at least with no other column."""
        changes: dict[str, Any] = {
            "covered": self.fitter.covered & np.isin(range(len(self.design.names)), lines)
        }
        if max(lines) < len(self.space.names):
            changes["declared"] = None
        own = copy.copy(self)
        own.fitter, own.reduced = replace(self.fitter, **changes), replace(self.reduced, **changes)
        return own

    def batch(self, part: range) -> Batch:
        return Batch(self, self.models.block(part))

    def affordable(self) -> float:
        sample = self.design.sample
        most = _OWN_WEIGHTS / len(sample) if sample.varies_by_model else math.inf
        work = fitting_work(min(len(sample), _TALL), self.width - self.reduced.n_absorbed)
        return min(_BLOCK_WORK / work, most)

    def labelled(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        return pd.DataFrame(
            variant_columns(self.variant, len(self)) | {"model": np.fromiter(self.models, object), **columns}
        )

    def label(self, number: int) -> tuple[Any, str]:
        [terms] = self.models.labels(range(number, number + 1))
        where = "".join(f", {axis} {name}" for axis, name in self.variant.items())
        return terms, " + ".join(map(str, terms)) + where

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


def variant_columns(variant: Mapping[str, Hashable], count: int) -> dict[str, Any]:
    """The columns that say which collection some rows of a table belong to."""
    return {axis: np.fromiter([name], object).repeat(count) for axis, name in variant.items()}


def submodels_of(
    designs: Mapping[Hashable, Design], subsets: Mapping[Hashable, Booleans], space: Space
) -> tuple[Submodels, ...]:
    """A collection for each response: on all of its rows, and then on each subset."""
    spaces = {design.base_columns: space.on(design) for design in designs.values()}
    listings = {base: Listing(own) for base, own in spaces.items()}
    models, found = [listings[design.base_columns] for design in designs.values()], []
    for design, own in zip(settle_collection(list(designs.values()), models), models, strict=True):
        variant: dict[str, Hashable] = {"response": design.sample.response} if len(designs) > 1 else {}
        found.append(Submodels(design, own, variant=variant | ({"subset": WHOLE} if subsets else {})))
        for name, mask in subsets.items():
            found.append(Submodels(subset_of(design, mask), own, variant=variant | {"subset": name}))
    return tuple(found)
