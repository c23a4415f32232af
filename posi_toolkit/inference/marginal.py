"""The marginal models of a screen: the covariates, and one feature at a time."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Floats, Integers
from ..data import Design, Features
from ..engine import Fitter
from ..engine.absorb import Projection, absorb_if_quicker
from ..engine.fitter import QUICK, Fits
from ..engine.weighting import varies_by_model
from ..errors import InputError
from ..execution import blocks
from ..kernels import state
from ..models import Block


class Batch(NamedTuple):
    """Some features' columns, and the model of each. Feature j owns columns starts[j]:starts[j + 1].

    The columns' `names` are there only if a weight function needs them.
    """

    features: range
    columns: Floats
    starts: Integers
    names: Sequence[Hashable]
    models: Block


@dataclass(frozen=True, eq=False)
class Marginals:
    """A design of covariates with the features to screen.

    Attributes
    ----------
    fitter
        Holds the covariates, and reports only the features' coefficients.
    reduced, projection
        The same with the covariates absorbed, where that is quicker.
    """

    design: Design
    features: Features
    fitter: Fitter
    reduced: Fitter = field(repr=False)
    projection: Projection | None = field(repr=False)
    fingerprint: bytes

    @classmethod
    def of(cls, design: Design, features: Features) -> Self:
        """Prepare whatever the models share."""
        base = range(len(design.names))
        fitter = replace(Fitter.of(design, np.zeros(len(base), bool)).warmed(base), tolerance=QUICK)
        return cls(
            design,
            features,
            fitter,
            *absorb_if_quicker(fitter, design, base, exactly=True),
            _fingerprint(features),
        )

    def __len__(self) -> int:
        return len(self.features.starts) - 1

    def parts(self, size: float) -> list[range]:
        """Blocks of about `size` columns, or fewer if they would take long to fit."""
        absorbed = 0 if self.reduced.absorbed is None else self.reduced.absorbed.sum()
        affordable = 2e9 / (len(self.design.sample) * (len(self.design.names) - absorbed + 9) ** 2)
        return blocks(len(self), min(size * len(self) / self.features.starts[-1], affordable))

    def check_unchanged(self) -> None:
        """The features are the caller's own array, so a later pass must see that they are as they were."""
        if _fingerprint(self.features) != self.fingerprint:
            raise InputError(
                "The features were modified after the screen ran. Screen them again, or screen a copy."
            )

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
        return Batch(features, self.features.read(features.start, features.stop), starts, names, models)

    def fit(self, batch: Batch, directions: bool = False) -> Fits:
        """Fit each feature's model. The table has a row for each of the batch's columns."""
        fitter, columns = self.fitter, batch.columns
        if self.projection is not None and np.isfinite(columns).all():
            fitter, columns = self.reduced, self.projection.residuals(columns)
        fits = fitter.run(batch.models, columns, batch.names, directions=directions)
        infinite = np.flatnonzero(fits.table[:, state.STATUS] == state.INFINITE)
        if len(infinite):
            name = self.coefficient_names(batch.features)[infinite[0]]
            raise InputError(
                f"Feature {name!r} holds an infinite value. Replace it, with NaN if it is unknown."
            )
        return fits


def _fingerprint(features: Features) -> bytes:
    """A digest of a few evenly spaced features: cheap, and enough to notice a transformation in place."""
    digest = hashlib.sha256()
    for feature in np.unique(np.linspace(0, len(features.starts) - 2, 8).astype(int)).tolist():
        digest.update(features.read(feature, feature + 1).tobytes())
    return digest.digest()
