"""The marginal models of a screen: the covariates, and one feature at a time."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Floats, Integers, read_only
from ..data import Design, Features
from ..data.limits import extreme_units, rescale
from ..engine import Fitter
from ..engine.absorb import Projection, absorb_if_quicker
from ..engine.fitter import QUICK, Fits
from ..engine.weighting import varies_by_model
from ..errors import InputError
from ..execution import blocks
from ..kernels.digest import digest_columns
from ..models import Block


class FeaturesChanged(InputError):
    """The features are no longer those that were screened."""


class Batch(NamedTuple):
    """Some features' columns, and the model of each. Feature j owns columns starts[j]:starts[j + 1].

    The columns' `names` are there only if a weight function needs them.
    """

    features: range
    columns: Floats
    starts: Integers
    names: Sequence[Hashable]
    models: Block
    checksums: Integers


@dataclass(frozen=True, eq=False)
class Marginals:
    """A design of covariates with the features to screen.

    Attributes
    ----------
    fitter
        Holds the covariates, and reports only the features' coefficients.
    reduced, projection
        The same with the covariates absorbed, where that is quicker.
    checksums
        Of each column when it was screened. The features are the caller's own array, and so may change.
    """

    design: Design
    features: Features
    fitter: Fitter
    reduced: Fitter = field(repr=False)
    projection: Projection | None = field(repr=False)
    checksums: Integers | None = field(default=None, repr=False)

    @classmethod
    def of(cls, design: Design, features: Features) -> Self:
        """Prepare whatever the models share."""
        base = range(len(design.names))
        fitter = replace(Fitter.of(design, np.zeros(len(base), bool)).warmed(base), tolerance=QUICK)
        return cls(design, features, fitter, *absorb_if_quicker(fitter, design, base, exactly=True))

    def __len__(self) -> int:
        return len(self.features.starts) - 1

    def parts(self, size: float) -> list[range]:
        """Blocks of about `size` columns, or fewer if they would take long to fit."""
        absorbed = 0 if self.reduced.absorbed is None else self.reduced.absorbed.sum()
        affordable = 2e9 / (len(self.design.sample) * (len(self.design.names) - absorbed + 9) ** 2)
        return self.apart(blocks(len(self), min(size * len(self) / self.features.starts[-1], affordable)))

    def apart(self, parts: list[range]) -> list[range]:
        """The same blocks, but with each interaction in one of its own."""
        cuts = {len(self), *(part.start for part in parts), *self.features.lower}
        cuts.update(position + 1 for position in self.features.lower)
        return [range(first, last) for first, last in itertools.pairwise(sorted(cuts))]

    def around(self, part: range) -> Self:
        """The models of one of those blocks. An interaction's have its lower terms among the covariates."""
        lower, design = self.features.lower.get(part.start), self.design
        if lower is None:
            return self
        columns, names = np.vstack([design.columns, lower.columns]), design.names + lower.names
        own = self.of(replace(design, columns=columns, names=names), self.features)
        return replace(own, checksums=self.checksums)

    def coefficient_names(self, features: range) -> Sequence[Hashable]:
        """The names of some features' columns."""
        names, levels = self.features.names[features.start : features.stop], self.features.levels
        if not levels:
            return names
        return [name for j, own in zip(features, names, strict=True) for name in levels.get(j, [own])]

    def read(self, features: range) -> Batch:
        """Some features, ready to fit."""
        starts = (
            self.features.starts[features.start : features.stop + 1] - self.features.starts[features.start]
        )
        shared = len(self.design.names)
        bounds = starts + shared * np.arange(len(starts))
        members = np.full(bounds[-1], -1)
        members[bounds[:-1, None] + np.arange(shared)] = np.arange(shared)
        members[members < 0] = shared + np.arange(starts[-1])
        models = Block(members, bounds, np.ones(len(features), np.int64))
        names = self.coefficient_names(features) if varies_by_model(self.design.sample) else ()
        columns = self.features.read(features.start, features.stop)
        return Batch(features, columns, starts, names, models, self._check(features, columns))

    def _check(self, features: range, columns: Floats) -> Integers:
        """Refuse columns that cannot be fitted, or that have changed. Returns their checksums."""
        checksums, largest = np.empty((2, len(columns)), np.int64)
        digest_columns(read_only(columns).view(np.int64), checksums, largest)
        first, sizes = self.features.starts[features.start], largest.view(float)
        if self.checksums is not None and (checksums != self.checksums[first : first + len(columns)]).any():
            raise FeaturesChanged(
                "The features were modified after the screen ran. Screen them again, or screen a copy."
            )
        for j in np.flatnonzero(extreme_units(sizes, self.design.sample.unit)).tolist():
            name = self.coefficient_names(features)[j]
            if np.isfinite(sizes[j]):
                raise rescale(name, sizes[j])
            raise InputError(
                f"Feature {name!r} holds an infinite value. Replace it, with NaN if it is unknown."
            )
        return checksums

    def fit(self, batch: Batch, directions: bool = False) -> Fits:
        """Fit each feature's model. The table has a row for each of the batch's columns."""
        fitter, columns = self.fitter, batch.columns
        if self.projection is not None and np.isfinite(columns).all():
            fitter, columns = self.reduced, self.projection.residuals(columns)
        return fitter.run(batch.models, columns, batch.names, directions=directions)
