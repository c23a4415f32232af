"""What the sweep needs of any set of models."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers, blocks, entries, joined
from ..engine import Added, Fits, Fitter, Projection, Status, Within
from ..errors import InputError
from ..models import Block, Design

_OVERHEAD = 8  # what a fit costs besides its Hessian, in columns


class Batch(NamedTuple):
    """Some models, ready to fit."""

    collection: "Collection"  # the one whose design and fitters they use
    block: Block
    added: Added | None = None  # any columns that the design lacks
    checksums: Integers = np.zeros(0, np.int64)  # of those columns, or of the responses
    responses: Floats | None = None  # each model's own, in place of the design's

    def fit(self, directions: bool = False) -> Fits:
        """Fit them, with the shared columns absorbed where that is quicker and exact."""
        fitter, added = self.collection.reduced, self.added
        if added is None or fitter.absorbed is None:
            fits = fitter.fit(self.block, added, directions=directions, responses=self.responses)
        else:
            fits = self._fit_projected(added, fitter.absorbed.projection, directions)
        # Once projected, a constant column looks like any other that the absorbed ones reproduce.
        for line in np.flatnonzero((fits.status == Status.COLLINEAR) & (fits.column >= len(fitter.columns))):
            values = None if added is None else added.values[fits.column[line] - len(fitter.columns)]
            if values is not None and np.nanmin(values) == np.nanmax(values):
                fits.status[line] = Status.CONSTANT
        return fits

    def _fit_projected(self, added: Added, projection: Projection | Within, directions: bool) -> Fits:
        fitter = self.collection.reduced
        gaps, shared = np.isnan(added.values).any(axis=1), len(fitter.columns)
        values = np.nan_to_num(added.every) if gaps.any() else added.every
        values, beside = np.split(projection.residuals(values), [len(added.values)])
        projected = added._replace(values=values, beside=None if added.beside is None else beside)
        if not gaps.any():
            return fitter.fit(self.block, projected, directions=directions)
        # A gap changes what is absorbed, so only the models with one are fitted in full.
        in_full = np.isin(
            range(len(self.block.sizes)),
            self.block.owners[np.isin(self.block.members, shared + np.flatnonzero(gaps))],
        )
        parts = []
        for chosen, own, columns in (~in_full, fitter, projected), (in_full, self.collection.fitter, added):
            if chosen.any():
                fits = own.fit(self.block.select(chosen), columns, directions=directions)
                parts.append(fits._replace(model=np.flatnonzero(chosen)[fits.model]))
        fits = joined(parts)
        return entries(fits, np.argsort(fits.model, kind="stable"))


class Collection(ABC):
    """Numbered models of one design: its rows and its response, with different terms."""

    design: Design
    fitter: Fitter  # reports the covered coefficients
    reduced: Fitter  # the same, but it may have absorbed columns that every model holds
    width: float  # about the most columns in a model
    n_coefficients: float  # about how many are covered in all
    null_columns: Sequence[int]  # those that keep their own fit under the hypothesis of no effects

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def batch(self, part: range) -> Batch:
        """The models of a block that `cut` gave."""

    @abstractmethod
    def affordable(self) -> float:
        """How many models can be fitted in a fraction of a second."""

    @abstractmethod
    def labelled(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        """A table with a row for each model, and the models' names."""

    @abstractmethod
    def label(self, number: int) -> tuple[Any, str]:
        """One model's name, as a value and as text."""

    @abstractmethod
    def read_targets(self, targets: Mapping[Any, Any]) -> list[Floats]:
        """Every model's coefficients, in the order of its batch's columns. NaN stands for a stratum's."""

    def with_dummies(self, purpose: str) -> "Collection":
        """The same models with any fixed effects as columns, where the collection can have them so."""
        return self

    def parts(self, coefficients: float) -> list[range]:
        """Blocks of about so many covered coefficients, or fewer if they would take long to fit."""
        return self.cut(min(coefficients * len(self) / max(self.n_coefficients, 1), self.affordable()))

    def cut(self, size: float) -> list[range]:
        """Blocks of at most `size` models."""
        return blocks(len(self), size)


def fitting_work(rows: int, width: float) -> float:
    """About how many multiplications one Newton step of one model takes."""
    return rows * (width + _OVERHEAD) ** 2


def no_target(model: Any) -> InputError:
    """The refusal of targets that lack a model."""
    return InputError(f"targets has nothing for {model!r}. The condition is over all models: give each one.")
