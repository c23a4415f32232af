"""What the sweep needs of any set of models."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers, blocks
from ..engine import Added, Fits, Fitter
from ..errors import InputError
from ..models import Block, Design

_OVERHEAD = 8  # what a fit costs besides its Hessian, in columns


class Batch(NamedTuple):
    """Some models, ready to fit.

    Attributes
    ----------
    collection
        The one whose design and fitters they use.
    added, checksums
        Any columns that the design lacks, and what shows whether those have changed.
    """

    collection: "Collection"
    block: Block
    added: Added | None = None
    checksums: Integers = np.zeros(0, np.int64)

    def fit(self, directions: bool = False) -> Fits:
        """Fit them, with the shared columns absorbed where that is quicker and exact."""
        fitter, added = self.collection.reduced, self.added
        if added is not None and fitter.absorbed is not None:
            if np.isfinite(added.values).all():
                added = added._replace(values=fitter.absorbed.projection.residuals(added.values))
            else:
                fitter = self.collection.fitter
        return fitter.fit(self.block, added, directions=directions)


class Collection(ABC):
    """Numbered models of one design: its rows and its response, with different terms.

    Attributes
    ----------
    fitter, reduced
        Both report the covered coefficients. The second may have absorbed columns that every model holds.
    width, n_coefficients
        About the most columns in a model, and about how many coefficients are covered in all.
    null_columns
        Those that keep their own fit under the hypothesis of no effects.
    """

    design: Design
    fitter: Fitter
    reduced: Fitter
    width: float
    n_coefficients: float
    null_columns: Sequence[int]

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

    def block_size(self, coefficients: float) -> float:
        """How many models have about so many covered coefficients, or fewer if they would take long."""
        return min(coefficients * len(self) / max(self.n_coefficients, 1), self.affordable())

    def cut(self, size: float) -> list[range]:
        """Blocks of at most `size` models."""
        return blocks(len(self), size)

    def fitting_work(self, rows: int) -> float:
        """About how many multiplications one Newton step of one model takes."""
        return rows * (self.width - self.reduced.n_absorbed + _OVERHEAD) ** 2


def no_target(model: Any) -> InputError:
    """The refusal of targets that lack a model."""
    return InputError(f"targets has nothing for {model!r}. The condition is over all models: give each one.")
