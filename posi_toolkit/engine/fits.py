"""What a fit gives to everything above the engine."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Booleans, Floats, Integers
from ..kernels import state
from .status import Status

NO_COLUMN = -1


class Fits(NamedTuple):
    """One entry for each reported coefficient, or contrast, of each model in turn.

    Attributes
    ----------
    model, column
        The model's place in its block, and the coefficient's column. A model with no columns has one
        entry, with `NO_COLUMN`.
    status
        A `Status`. The estimate is NaN where it is not finite and unique.
    directions
        Shaped (entries, units): the influences at length 1, in single precision, and zeros where there is a
        status. It has no columns unless it was asked for.
    hc0, hc3
        The sandwich variance and its jackknife. NaN if the model could not be fitted.
    pooled, inverse_hessian
        The variance at a dispersion of 1, with the weights taken as sampling weights and as precisions.
    effective_units, influential_rows, effective_events
        How many units carry the pooled variance, how many rows the jackknife, and how many events.
    dispersion, observations, curved_rows, rank, clusters, loss
        Of the whole model. For a conditional family the observations are events. The curved rows are those
        that carry the Hessian. The loss is NaN unless the fitter is `with_loss`.
    """

    model: Integers
    column: Integers
    status: Integers
    directions: Floats
    estimate: Floats
    hc0: Floats
    hc3: Floats
    pooled: Floats
    inverse_hessian: Floats
    effective_units: Floats
    influential_rows: Floats
    effective_events: Floats
    dispersion: Floats
    observations: Floats
    curved_rows: Floats
    rank: Floats
    clusters: Floats
    loss: Floats

    @classmethod
    def of(cls, model: Integers, column: Integers, directions: Floats, table: Floats) -> "Fits":
        """Name the columns of the kernel's table."""
        numbers = {name: table[:, getattr(state, name.upper())] for name in cls._fields[4:]}
        return cls(model, column, table[:, state.STATUS].astype(np.int64), directions, **numbers)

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
    """

    values: Floats
    names: Sequence[Hashable] = ()
    seen: Floats | None = None

    def take(self, which: Integers) -> "Added":
        """Some of the columns, by rising position."""
        if len(which) == len(self.values):
            return self
        return Added(self.values[which], [self.names[j] for j in which] if len(self.names) else ())
