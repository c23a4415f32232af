"""Standard errors and degrees of freedom, from the kernel's table.

docs/calibration.md states the guarded rule, and holds the measurements that its constants rest on.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from ..arrays import Floats, Integers
from ..data import Sample
from ..engine.status import FIXED
from ..errors import InputError
from ..kernels import state
from ..losses import Cox

VARIANCES = ("guarded", "hc0", "hc3", "model")


class Estimates(NamedTuple):
    """Coefficients or contrasts. One with a status has an infinite standard error."""

    estimate: Floats
    std_error: Floats
    df: Floats
    status: Integers

    def take(self, which: Integers) -> "Estimates":
        """Some of the entries."""
        return Estimates(self.estimate[which], self.std_error[which], self.df[which], self.status[which])

    def interval(self, critical: float | Floats) -> tuple[Floats, Floats]:
        """Bounds from the t quantile that has the tail probability of the normal `critical` value."""
        margin = -stdtrit(self.df, ndtr(-critical)) * self.std_error
        bounded = np.isfinite(margin)
        return np.where(bounded, self.estimate - margin, -np.inf), np.where(
            bounded, self.estimate + margin, np.inf
        )

    @property
    def statistic(self) -> Floats:
        """The t statistics against zero, or NaN where there is a status."""
        return np.divide(
            self.estimate, self.std_error, out=np.full(len(self.df), np.nan), where=self.status == state.OK
        )

    @property
    def normal_score(self) -> Floats:
        """The normal deviates with the statistics' tail probabilities."""
        statistic = self.statistic
        return np.sign(statistic) * normal_scale(stdtr(self.df, -np.abs(statistic)), np.abs(statistic))


def normal_scale(tail: Floats, size: Floats) -> Floats:
    """The deviate with a given upper tail. Past floating-point range, `size` keeps the order."""
    return np.where(tail < 1e-300, 37.1 + np.log1p(size), -ndtri(np.maximum(tail, 1e-300)))


def check_variance(variance: str) -> str:
    """`variance`, refused unless it names one."""
    if not isinstance(variance, str) or variance not in VARIANCES:
        raise InputError(f"variance must be one of {', '.join(map(repr, VARIANCES))}, not {variance!r}.")
    return variance


def binary_rows(sample: Sample) -> bool:
    """Whether the units are single 0/1 outcomes, whose bounded residuals need less guarding."""
    return sample.clusters is None and sample.binary


def jackknifed(sample: Sample, variance: str) -> bool:
    """Whether a variance uses the jackknife's sandwich. Cox and 0/1 rows are safe with the plain one."""
    plain = binary_rows(sample) or (isinstance(sample.family, Cox) and sample.clusters is None)
    return variance == "hc3" or (variance == "guarded" and not plain)


def guard(
    sandwich: Floats, pooled: Floats | float, effective: Floats | float, binary: bool = False
) -> Floats:
    """Raise a sandwich towards a larger pooled variance, and less so the more units it rests on."""
    worth = 5.0 if binary else 100.0  # what the pooled variance counts for, in effective units
    return sandwich + np.maximum(pooled - sandwich, 0.0) * worth / (worth + effective)


def estimates(table: Floats, sample: Sample, variance: str) -> Estimates:
    """Apply a variance rule to the rows of the kernel's table."""
    status = table[:, state.STATUS].astype(int)
    phi = table[:, state.DISPERSION]
    with np.errstate(invalid="ignore"):
        if variance == "model":
            squared = table[:, state.INVERSE_HESSIAN] * (1.0 if sample.family.unit_dispersion else phi)
        else:
            squared = table[:, state.HC3 if jackknifed(sample, variance) else state.HC0]
        if variance == "guarded":
            pooled = phi * table[:, state.POOLED]
            squared = guard(squared, pooled, table[:, state.EFFECTIVE_UNITS], binary_rows(sample))
    usable = status == state.OK
    std_error = np.sqrt(np.where(usable, squared, np.where(status == FIXED, 0.0, np.inf)))
    df = np.where(usable, _degrees_of_freedom(table, sample, variance), np.inf)
    return Estimates(table[:, state.ESTIMATE], std_error, df, status)


def _degrees_of_freedom(table: Floats, sample: Sample, variance: str) -> Floats | float:
    residual = table[:, state.OBSERVATIONS] - table[:, state.RANK]
    if variance == "hc0" or (variance == "model" and sample.family.unit_dispersion):
        return np.inf
    if variance == "model":
        return residual
    if variance == "hc3":
        return residual if sample.clusters is None else table[:, state.CLUSTERS] - 1
    if binary_rows(sample):  # Satterthwaite's, from the influences themselves
        return np.minimum(residual, 2 * table[:, state.INFLUENTIAL_ROWS])
    return limit_df(sample, residual, table[:, state.EFFECTIVE_UNITS], table[:, state.CLUSTERS])


def limit_df(
    sample: Sample, residual: Floats | float, effective: Floats, clusters: Integers | Floats | int
) -> Floats:
    """Degrees of freedom: fewer than the residual ones where few units carry the information."""
    if sample.clusters is None:
        return np.maximum(np.minimum(residual, 1.5 * effective), 1.0)
    # Sums over clusters have heavy tails, and the blocks of a series are not quite independent.
    df = np.minimum(effective, 10 + effective / 2) * (0.8 if sample.serial else 1.0)
    return np.maximum(np.minimum(clusters - 1, df), 1.5)
