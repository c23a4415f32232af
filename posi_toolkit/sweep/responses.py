"""The collection of `screen_responses`: one design, and one response at a time."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats, Integers
from ..data import dummies_for, read_reported
from ..engine import QUICK, Added, Fitter
from ..errors import InputError
from ..losses import SingleIndex
from ..models import Block, Design
from ..tables import Features
from .collection import Batch, no_target
from .marginals import Marginals


class Responses(Marginals):
    """The `features` are the responses. `contrasts` has a column for each of the design's reported ones."""

    def __init__(self, design: Design, features: Features, contrasts: Floats) -> None:
        self.design, self.features, self.labels, self.contrasts = design, features, features.labels, contrasts
        self.declared = design.with_strata_intercepts(contrasts)
        covered = np.count_nonzero(self.declared, axis=0) > 0
        self.fitter = self.reduced = replace(Fitter.of(design, covered), tolerance=QUICK)
        self.null_columns = np.flatnonzero(~covered).tolist()
        self.n_coefficients, self.width = len(self) * len(contrasts), len(design.names)

    def with_dummies(self, purpose: str) -> "Responses":
        if self.design.sample.effects is None:
            return self
        dense = Responses(dummies_for(self.design, purpose), self.features, self.contrasts)
        dense.checksums = self.checksums
        return dense

    def batch(self, part: range) -> Batch:
        values, width = self.features.read(part.start, part.stop), len(self.design.names)
        bounds, sizes = width * np.arange(len(part) + 1), np.zeros(len(part), np.int64)
        block = Block(np.tile(np.arange(width), len(part)), bounds, sizes)
        return Batch(self, block, None, self._check(part, Added(values)), values)

    def read_targets(self, targets: Mapping[Any, Any]) -> list[Floats]:
        if lacking := [name for name in self.labels.names if name not in targets]:
            raise no_target(lacking[0])
        names, design = self.design.names, self.design
        return [read_reported(targets[own], names, design, f"targets[{own!r}]") for own in self.labels.names]

    def _check(self, part: range, added: Added) -> Integers:
        """Refuse a value outside the family's range too."""
        checksums, columns, sample = super()._check(part, added), added.values, self.design.sample
        if isinstance(family := sample.family, SingleIndex) and not sample.binary:
            needed, right = family.response_range, family.in_range(columns)
        else:
            needed, right = "0 or 1, or a share of trials=", (columns == 0) | (columns == 1)
        if not right.all() and (wrong := ~right & ~np.isnan(columns)).any():
            response, row = np.argwhere(wrong)[0]
            raise InputError(
                f"The response {self.label(part.start + response)[0]!r} holds {columns[response, row]:g}, "
                f"but family {family.name!r} needs {needed}. Recode it, or choose another family."
            )
        return checksums
