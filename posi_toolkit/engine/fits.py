"""What a fit gives to everything above the engine."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Booleans, Floats, Integers
from ..kernels import state
from .status import Status

NO_COLUMN = -1


class Fits(NamedTuple):
    """One entry for each reported coefficient, or contrast, of each model in turn."""

    model: Integers  # its place in the block
    # Declared contrasts are numbered after the fitter's columns. Any other has `NO_COLUMN`, as does the one
    # entry of a model with no columns.
    column: Integers
    status: Integers  # a `Status`
    directions: Floats  # the influences by unit, at length 1, in single precision; zeros for a status
    bias: Floats  # about how far fixed effects that are held as codes may have moved the estimate
    estimate: Floats  # NaN where it is not finite and unique
    hc0: Floats  # the sandwich variance; NaN if the model could not be fitted
    hc3: Floats  # its jackknife
    pooled: Floats  # the variance at a dispersion of 1, with the weights as sampling weights
    inverse_hessian: Floats  # the same, with the weights as precisions
    effective_units: Floats  # how many units carry the pooled variance
    influential_rows: Floats  # how many rows carry the jackknife
    effective_events: Floats  # how many events carry the pooled variance
    dispersion: Floats  # this and the rest are of the whole model
    observations: Floats  # for a conditional family, the events
    curved_rows: Floats  # how many rows carry the Hessian
    rank: Floats
    clusters: Floats
    loss: Floats  # NaN unless the fitter is `with_loss`

    @classmethod
    def of(cls, model: Integers, column: Integers, directions: Floats, table: Floats) -> "Fits":
        """Name the columns of the kernel's table."""
        numbers = {name: table[:, getattr(state, name.upper())] for name in cls._fields[5:]}
        return cls(
            model,
            column,
            table[:, state.STATUS].astype(np.int64),
            directions,
            np.zeros(len(table)),
            **numbers,
        )

    @property
    def ok(self) -> Booleans:
        return self.status == Status.OK


class FittedRows(NamedTuple):
    """Shaped (models, rows): the predictors, the weights, and the weighted l' and l''."""

    eta: Floats
    weights: Floats
    slopes: Floats
    curvatures: Floats


class Added(NamedTuple):
    """Columns that are numbered after a fitter's own, and always reported. NaN takes a row out of a model.

    Only a weight function needs their `names`. It sees `seen`, if that is given, in place of the values.
    Each may have a column `beside` it, with the same gaps. Those are numbered last, and are not reported.
    """

    values: Floats
    names: Sequence[Hashable] = ()
    seen: Floats | None = None
    beside: Floats | None = None

    @property
    def every(self) -> Floats:
        """All of the columns, as they are numbered."""
        return self.values if self.beside is None else np.vstack([self.values, self.beside])

    def take(self, which: Integers) -> "Added":
        """Some of the columns, by rising position."""
        if len(which) == len(self.values):
            return self
        names = [self.names[j] for j in which] if len(self.names) else ()
        return Added(self.values[which], names, None, None if self.beside is None else self.beside[which])
