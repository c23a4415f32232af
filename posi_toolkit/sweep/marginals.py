"""The collection of `screen`: the covariates, and one feature at a time."""

import copy
import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers, blocks
from ..data import dummies_for, read_reported
from ..engine import QUICK, Added, Fitter, absorb_if_quicker
from ..errors import InputError
from ..models import Block, Design
from ..models.limits import extreme_units, rescale
from ..tables import Features, digest, name_index
from .collection import Batch, Collection, fitting_work, no_target

_BLOCK_WORK = 2e9


class FeaturesChanged(InputError):
    """The features are no longer those that were screened."""


class Marginals(Collection):
    """Only the features' coefficients are covered."""

    checksums: Integers | None = None  # as screened: the features are the caller's, and so may change

    def __init__(self, design: Design, features: Features) -> None:
        self.design, self.features, self.labels = design, features, features.labels
        self.null_columns = shared = range(len(design.names))
        self.fitter = replace(Fitter.of(design, np.zeros(len(shared), bool)).warmed(shared), tolerance=QUICK)
        self.reduced = absorb_if_quicker(self.fitter, design, shared, exactly=True)
        self.n_coefficients = int(self.labels.starts[-1])
        self.width = len(shared) + self.n_coefficients / len(self)

    def __len__(self) -> int:
        return len(self.labels.names)

    def sealed(self, checksums: Integers) -> Self:
        """The same, refusing to read features that no longer have these checksums."""
        sealed = copy.copy(self)
        sealed.checksums = checksums
        return sealed

    def with_dummies(self, purpose: str) -> "Marginals":
        if self.design.sample.effects is None:
            return self
        dense = Marginals(dummies_for(self.design, purpose), self.features)
        dense.checksums = self.checksums
        return dense

    def batch(self, part: range) -> Batch:
        """An interaction's model has its lower terms among the covariates."""
        design, own = self.design, self
        if (lower := self.features.lower.get(part.start)) is not None:
            columns, names = np.vstack([design.columns, lower.columns]), design.names + lower.names
            own = Marginals(replace(design, columns=columns, names=names), self.features)
        starts, shared = self.starts(part), len(own.design.names)
        values, beside = self.features.read_with_beside(part.start, part.stop)
        others = np.tile(np.arange(shared), (len(part), 1))
        if beside is not None:
            others = np.c_[others, shared + len(values) + starts[:-1]]
        bounds = starts + others.shape[1] * np.arange(len(starts))
        members = np.full(bounds[-1], -1)
        members[bounds[:-1, None] + np.arange(others.shape[1])] = others
        members[members < 0] = shared + np.arange(starts[-1])
        added = Added(
            values, self.labels.coefficients(part) if design.sample.varies_by_model else (), None, beside
        )
        block = Block(members, bounds, np.ones(len(part), np.int64))
        return Batch(own, block, added, self._check(part, added))

    def starts(self, part: range) -> Integers:
        """Where each of some features' columns begin in their batch, and where the last end."""
        return self.labels.starts[part.start : part.stop + 1] - self.labels.starts[part.start]

    def affordable(self) -> float:
        return _BLOCK_WORK / fitting_work(len(self.design.sample), self.width - self.reduced.n_absorbed)

    def cut(self, size: float) -> list[range]:
        """Each interaction has a block of its own."""
        cuts = {len(self), *(part.start for part in blocks(len(self), size)), *self.features.lower}
        cuts.update(position + 1 for position in self.features.lower)
        return [range(first, last) for first, last in itertools.pairwise(sorted(cuts))]

    def labelled(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        return pd.DataFrame(columns, name_index(self.labels.names, "feature"))

    def label(self, number: int) -> tuple[Any, str]:
        [name] = self.labels.names[[number]].tolist()
        return name, str(name)

    def read_targets(self, targets: Mapping[Any, Any]) -> list[Floats]:
        found = []
        for j, name in enumerate(self.labels.names):
            if name not in targets:
                raise no_target(name)
            names = [*self.design.names, *self.features.within(j), *self.labels.levels.get(j, [name])]
            found.append(read_reported(targets[name], names, self.design, f"targets[{name!r}]"))
        return found

    def _check(self, part: range, added: Added) -> Integers:
        """Refuse columns that cannot be fitted, or that have changed. Returns their checksums."""
        columns, rows = added.values, self.design.sample.caller_rows
        checksums, sizes = digest(columns[:, rows])
        if added.beside is not None:
            own, own_sizes = digest(added.beside[:, rows])
            checksums, sizes = checksums + own, np.where(np.isinf(own_sizes), np.inf, sizes)
        first = self.labels.starts[part.start]
        if self.checksums is not None and (checksums != self.checksums[first : first + len(columns)]).any():
            raise FeaturesChanged(
                "The features were modified after the screen ran. Screen them again, or screen a copy."
            )
        for j in np.flatnonzero(extreme_units(sizes, self.design.sample.unit)).tolist():
            name = self.labels.coefficients(part)[j]
            if np.isfinite(sizes[j]):
                raise rescale(name, sizes[j])
            raise InputError(
                f"Feature {name!r} holds an infinite value. Replace it, with NaN if it is unknown."
            )
        return checksums
