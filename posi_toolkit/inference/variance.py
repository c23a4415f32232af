"""Standard errors and degrees of freedom, from the kernel's table.

docs/calibration.md states the guarded rule, and holds the measurements that its constants rest on.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from ..arrays import Booleans, Floats, Integers
from ..data import Sample
from ..engine.status import FIXED
from ..errors import InputError
from ..kernels import state
from ..losses import Cox

VARIANCES = ("guarded", "hc0", "hc3", "model")

_FEW_COEFFICIENTS = 5  # up to so many, a 0/1 or Cox model needs no allowance for crowding
_COX_INFLATION = 0.5  # Cox's estimates are inflated about half as much as logistic ones
_MOST_OVERFIT = 0.9
_DF_PER_EVENT = 2.0


class Estimates(NamedTuple):
    """Coefficients or contrasts. One with a status has an infinite standard error.

    `overfit` is the share of each estimate that a crowded model may have added to it.
    """

    estimate: Floats
    std_error: Floats
    df: Floats
    status: Integers
    overfit: Floats

    def take(self, which: Integers | Booleans) -> "Estimates":
        """Some of the entries."""
        return Estimates._make(values[which] for values in self)

    def interval(self, critical: float | Floats) -> tuple[Floats, Floats]:
        """Bounds from the t quantile that has the tail probability of the normal `critical` value."""
        margin = -stdtrit(self.df, ndtr(-critical)) * self.std_error
        bounded = np.isfinite(margin)
        lower = np.where(bounded, self.estimate - margin, -np.inf)
        upper = np.where(bounded, self.estimate + margin, np.inf)
        # Overfitting moves an estimate away from zero, so only a bound on that side of it needs to give.
        kept = 1 - self.overfit
        return np.where(lower > 0, kept * lower, lower), np.where(upper < 0, kept * upper, upper)

    @property
    def statistic(self) -> Floats:
        """The t statistics against zero, or NaN where there is a status."""
        return np.divide(
            self.estimate, self.std_error, out=np.full(len(self.df), np.nan), where=self.status == state.OK
        )

    @property
    def normal_score(self) -> Floats:
        """The normal deviates with the statistics' tail probabilities."""
        return t_deviate(self.statistic, self.df)


def t_deviate(statistic: Floats, df: Floats | float) -> Floats:
    """The normal deviate with the tail probability, and the sign, of a t statistic."""
    return np.sign(statistic) * normal_scale(stdtr(df, -np.abs(statistic)), np.abs(statistic))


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


def _crowding(table: Floats) -> Floats:
    """0 for models of a few coefficients, and rising to 1 for many."""
    return 1 - _FEW_COEFFICIENTS / np.maximum(table[:, state.RANK], _FEW_COEFFICIENTS)


def jackknife_share(table: Floats, sample: Sample, variance: str) -> Floats | float:
    """How far a variance moves from the plain sandwich to the jackknife's.

    Cox and 0/1 rows are safe with the plain one until the model is crowded.
    """
    if variance != "guarded":
        return float(variance == "hc3")
    plain = sample.clusters is None and (sample.binary or sample.family.conditional)
    return _crowding(table) if plain else 1.0


def overfit(table: Floats, sample: Sample, variance: str) -> Floats:
    """The share of each estimate that is bias: about k / m, for k coefficients on m rows of 0/1 outcomes."""
    family = sample.family
    if variance != "guarded" or not (family.proportions or family.conditional):
        return np.zeros(len(table))
    share = table[:, state.RANK] / np.fmax(table[:, state.CURVED_ROWS], 1.0) * np.sqrt(_crowding(table))
    share *= _COX_INFLATION if isinstance(family, Cox) else 1.0
    return np.where(table[:, state.STATUS] == state.OK, np.minimum(share, _MOST_OVERFIT), 0.0)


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
            share = jackknife_share(table, sample, variance)
            squared = (1 - share) * table[:, state.HC0] + share * table[:, state.HC3]
        if variance == "guarded":
            pooled = phi * table[:, state.POOLED]
            squared = guard(squared, pooled, table[:, state.EFFECTIVE_UNITS], binary_rows(sample))
    usable = status == state.OK
    std_error = np.sqrt(np.where(usable, squared, np.where(status == FIXED, 0.0, np.inf)))
    df = np.where(usable, _degrees_of_freedom(table, sample, variance), np.inf)
    return Estimates(table[:, state.ESTIMATE], std_error, df, status, overfit(table, sample, variance))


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
    df = limit_df(sample, residual, table[:, state.EFFECTIVE_UNITS], table[:, state.CLUSTERS])
    if not sample.family.counts_events:
        return df
    events = table[:, state.EFFECTIVE_EVENTS] / np.maximum(table[:, state.DISPERSION], 1e-100)
    if sample.family.proportions:  # an even chance has no skewness
        events /= max((1 - 2 * float(np.average(sample.y, weights=sample.repeats))) ** 2, 1e-6)
    return limit_by_events(df, events)


def limit_by_events(df: Floats, events: Floats) -> Floats:
    """Fewer degrees of freedom for few events: a small count is far from normal, on however many rows."""
    return np.minimum(df, np.maximum(_DF_PER_EVENT * events, 1.5))


def limit_df(
    sample: Sample, residual: Floats | float, effective: Floats, clusters: Integers | Floats | int
) -> Floats:
    """Degrees of freedom: fewer than the residual ones where few units carry the information."""
    if not sample.clustered:
        residual = np.minimum(residual, clusters - 1) if sample.strata_are_units else residual
        return np.maximum(np.minimum(residual, 1.5 * effective), 1.0)
    # Sums over clusters have heavy tails, and the blocks of a series are not quite independent.
    df = np.minimum(effective, 10 + effective / 2) * (0.8 if sample.serial else 1.0)
    return np.maximum(np.minimum(clusters - 1, df), 1.5)
