"""The result of `leave_one_out` and `leave_out`."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..certificates import LOSSES, Deleted, Deleter, Partition, RowSets, UnitSets, held_out_risk
from ..checks import check_choice, check_number, check_share
from ..engine import STATUS_NAMES
from ..errors import InputError
from ..inference import OneModel
from ..losses import Loss, Mixture
from ..runtime import Runner
from ..tolerances import ORDER_SLACK
from .report import Displayed, Report, describe_sample, explain


class Risk(NamedTuple):
    """A cross-validated risk. What exact refits would give lies between `lower` and `upper`."""

    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False, repr=False)
class Deletions(Displayed):
    """The estimate without each of some sets of rows, each with a proved bound on its error.

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 2))
    >>> left_out = pt.fit(X, X[:, 0] + rng.logistic(size=1000) > 0, family="binomial").leave_one_out()
    >>> left_out.coef.shape, bool(left_out.error_bound.max(axis=None) < 0.001)
    ((1000, 3), True)
    >>> risk = left_out.risk()
    >>> bool(risk.upper - risk.lower < 0.001)
    True
    """

    _deleter: Deleter
    _sets: RowSets
    _found: Deleted
    _index: pd.Index
    _names: pd.Index
    _reported: Integers
    _what: str

    @property
    def coef(self) -> pd.DataFrame:
        """A row of coefficients for each set. NaN where the other rows give no finite, unique estimate."""
        values = self._deleter.coefficients(self._found)[:, self._reported]
        return pd.DataFrame(values, self._index, self._names)

    @property
    def error_bound(self) -> pd.DataFrame:
        """How far each entry of `coef` can be from the exact one. Infinite where nothing is proved."""
        return pd.DataFrame(self._margins, self._index, self._names)

    @property
    def refitted(self) -> pd.Series:
        """Whether a set was refitted, because its bound declined or exceeded the tolerance."""
        return pd.Series(self._found.refitted, self._index, name="refitted", copy=True)

    @property
    def status(self) -> pd.Series:
        """For each set "ok", why it lacks an estimate, or "uncertified" for a refit with no proved bound."""
        names = STATUS_NAMES[self._found.status[:, self._reported].max(axis=1, initial=0)]
        names[(names == "ok") & np.isinf(self._found.ball)] = "uncertified"
        return pd.Series(names, self._index, name="status")

    def risk(self, loss: str = "model") -> Risk:
        """The weighted mean loss of the rows left out, with bounds on what exact refits would give.

        Parameters
        ----------
        loss : {"model", "squared_error", "misclassification"}
            "model" is the family's own: the log loss, half the squared error, and so on, up to a term
            in the response alone. For Cox it is the cross-validated partial likelihood, negated.
        """
        family = self._deleter.full.family
        check_choice("loss", loss, LOSSES)
        if loss != "model" and (self._deleter.full.stack.cox or isinstance(family, Loss | Mixture)):
            raise InputError(f"Family {family.name!r} predicts no mean response, so loss must be 'model'.")
        if loss == "misclassification" and not np.isin(self._deleter.full.stack.y, [0, 1]).all():
            raise InputError("loss='misclassification' needs a response of 0s and 1s. Choose another loss.")
        return Risk(*held_out_risk(self._deleter, self._sets, self._found, loss).tolist())

    def jackknife(self) -> pd.DataFrame:
        """Each coefficient's jackknife std_error, and lower and upper bounds on the exact refits' one.

        It is the delete-1 jackknife for single rows, the grouped one for clusters, groups or folds,
        and the delete-d one for random sets of one `size`.
        """
        sets = self._resampling_sets("The jackknife")
        units_a_set = len(sets.units) / sets.size if isinstance(sets, UnitSets) else len(sets)
        factor, coef = math.sqrt((units_a_set - 1) / len(sets)), self.coef.to_numpy()
        spread = factor * np.linalg.norm(coef - coef.mean(axis=0), axis=0)
        # Centring is a projection, so it cannot lengthen the errors.
        doubt = factor * np.linalg.norm(self._margins, axis=0)
        table = {"lower": np.fmax(spread - doubt, 0), "upper": np.fmin(spread + doubt, np.inf)}
        return pd.DataFrame({"std_error": np.fmin(spread, np.inf)} | table, self._names)

    def subsampling_interval(self, level: float = 0.95) -> pd.DataFrame:
        """Each coefficient's estimate and equal-tailed interval, from random sets of one `size`.

        The interval contains the one that exact refits would give. A subsample with no estimate
        counts as extreme in both tails.
        """
        sets = self._resampling_sets("A subsampling interval")
        if not isinstance(sets, UnitSets):
            raise InputError("A subsampling interval needs random sets. Call leave_out(size=...).")
        tail = (1 - check_share("level", level)) / 2
        order = math.floor((len(sets) + 1) * tail + ORDER_SLACK)
        if order < 1:
            least = math.ceil(1 / tail - 1 - ORDER_SLACK)
            raise InputError(f"level={level} needs n_sets of at least {least}.")
        estimate = self._estimate
        # Sampling without replacement shrinks the spread, and this factor restores it.
        factor = math.sqrt((len(sets.units) - sets.size) / sets.size)
        shifts, margins = self.coef.to_numpy() - estimate, self._margins
        low = np.sort(np.fmax(shifts - margins, -np.inf), axis=0)[order - 1]
        high = np.sort(np.fmin(shifts + margins, np.inf), axis=0)[-order]
        table = {"estimate": estimate, "lower": estimate - factor * high, "upper": estimate - factor * low}
        return pd.DataFrame(table, self._names)

    @property
    def _estimate(self) -> Floats:
        return self._deleter.coords.coefficients(self._deleter.fit)[self._reported]

    @property
    def _margins(self) -> Floats:
        return self._found.margins[:, self._reported]

    def _resampling_sets(self, method: str) -> RowSets:
        sets, sample = self._sets, self._deleter.sample
        if (isinstance(sets, UnitSets) and not sets.size) or len(sets) < 2:
            raise InputError(f"{method} needs groups, folds or several random sets, not a list of sets.")
        if sample.two_way:
            raise InputError(
                f"{method} needs independent units, which two-way clusters lack. Use std_error()."
            )
        if isinstance(sets, Partition) and sample.clusters is not None:
            pieces = np.unique(sample.clusters * len(sets) + sets.codes)
            if len(pieces) > sample.n_units:
                raise InputError(f"{method} must leave out whole clusters. Call leave_out() with no sets.")
        return sets

    def _overview(self) -> Report:
        coef, status, estimate = self.coef, self.status, self._estimate
        facts = describe_sample(self._deleter.sample) | {
            "Left out": self._what,
            "Refitted": f"{int(self._found.refitted.sum()):,} of {len(coef):,}",
        }
        if counts := status[status != "ok"].value_counts().to_dict():
            facts["Flagged"] = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        moves = np.nan_to_num(np.abs(coef.to_numpy() - estimate), nan=np.inf)
        table = {
            "estimate": estimate,
            "smallest": coef.min(),
            "largest": coef.max(),
            "moved_most_by": self._index.take(moves.argmax(axis=0)).to_numpy(),
            "error_bound": self._margins.max(axis=0),
        }
        title = "Estimates with rows left out"
        return Report(title, facts, pd.DataFrame(table, self._names), explain(status))


def delete(
    model: OneModel, deleter: Deleter, chosen: tuple[RowSets, pd.Index, str], tolerance: Any, n_jobs: Any
) -> Deletions:
    """Leave out each of some sets, which come with their labels and a description."""
    sets, labels, what = chosen
    found = deleter.delete(sets, check_number("tolerance", tolerance), Runner(n_jobs))
    return Deletions(deleter, sets, found, labels, model.names, model.design.reported_columns, what)
