"""Standard errors and degrees of freedom, from the kernel's table."""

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


def jackknifed(sample: Sample, variance: str) -> bool:
    """Whether a variance uses the jackknife's sandwich. Guarded Cox rows use Lin and Wei's plain one."""
    independent_cox = isinstance(sample.family, Cox) and sample.clusters is None
    return variance == "hc3" or (variance == "guarded" and not independent_cox)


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
            squared = np.maximum(squared, phi * table[:, state.POOLED])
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
    effective = table[:, state.EFFECTIVE_UNITS] if variance == "guarded" else np.inf
    return limit_df(sample, residual, effective, table[:, state.CLUSTERS])


def limit_df(sample: Sample, residual: Floats, effective: Floats | float, clusters: Floats | int) -> Floats:
    """Degrees of freedom: fewer than the residual ones where few units carry the information."""
    if sample.clusters is not None:
        return np.maximum(np.minimum(clusters - 1, effective), 1.5)
    return np.maximum(np.minimum(residual, (2 if isinstance(sample.family, Cox) else 3) * effective), 1.0)
