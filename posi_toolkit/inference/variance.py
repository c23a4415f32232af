"""Standard errors and degrees of freedom, from a model's fits.

docs/calibration.md states the guarded rule, and holds the measurements that its constants rest on.
"""

import numpy as np

from ..arrays import Floats, Integers
from ..data import MOST_DESIGN_EFFECT
from ..engine import Fits, Status
from ..models import Sample
from ..tolerances import TINY_ROOT
from .estimates import Estimates

VARIANCES = ("guarded", "hc0", "hc3", "model")

_FEW_COEFFICIENTS = 5  # up to so many, a 0/1 or Cox model needs no allowance for crowding
_COX_INFLATION = 0.5  # Cox's estimates are inflated about half as much as logistic ones
_MOST_OVERFIT = 0.9

_POOLED_WORTH, _POOLED_WORTH_BINARY = 100.0, 5.0  # what the pooled variance counts for, in effective units
_DF_PER_ROW, _DF_PER_EVENT = 1.5, 2.0  # for each effective one
_HALVED_PAST = 20  # effective clusters: their sums have heavy tails, so each further one counts for half
_SERIAL_SHARE = 0.8  # of the degrees of freedom: the blocks of a series are not quite independent
_LEAST_DF = 1.5  # with fewer, a quantile is too large to be of any use
_LEAST_SKEWNESS = 1e-6


def binary_rows(sample: Sample) -> bool:
    """Whether the units are single 0/1 outcomes, whose bounded residuals need less guarding."""
    return sample.clusters is None and sample.binary


def _crowding(fits: Fits) -> Floats:
    """0 for models of a few coefficients, and rising to 1 for many."""
    return 1 - _FEW_COEFFICIENTS / np.maximum(fits.rank, _FEW_COEFFICIENTS)


def jackknife_share(fits: Fits, sample: Sample, variance: str) -> Floats | float:
    """How far a variance moves from the plain sandwich to the jackknife's.

    Cox and 0/1 rows are safe with the plain one until the model is crowded.
    """
    if variance != "guarded":
        return float(variance == "hc3")
    plain = sample.clusters is None and (sample.binary or sample.family.conditional)
    return _crowding(fits) if plain else 1.0


def overfit(fits: Fits, sample: Sample, variance: str) -> Floats:
    """The share of each estimate that is bias: about k / m, for k coefficients on m rows of 0/1 outcomes."""
    family = sample.family
    if variance != "guarded" or not (family.proportions or family.conditional):
        return np.zeros(len(fits.status))
    # A model, or a subset, may lack some of the levels.
    hidden = np.minimum(sample.hidden_rank, (MOST_DESIGN_EFFECT - 1) * fits.rank)
    share = (fits.rank + hidden) / np.fmax(fits.curved_rows, 1.0) * np.sqrt(_crowding(fits))
    share *= _COX_INFLATION if family.survival else 1.0
    return np.where(fits.ok, np.minimum(share, _MOST_OVERFIT), 0.0)


def guard(
    sandwich: Floats, pooled: Floats | float, effective: Floats | float, binary: bool = False
) -> Floats:
    """Raise a sandwich towards a larger pooled variance, and less so the more units it rests on."""
    worth = _POOLED_WORTH_BINARY if binary else _POOLED_WORTH
    return sandwich + np.maximum(pooled - sandwich, 0.0) * worth / (worth + effective)


def estimates(fits: Fits, sample: Sample, variance: str, means: Floats | None = None) -> Estimates:
    """Apply a variance rule to some fits. If each has a response of its own, `means` gives their means."""
    status, phi = fits.status, fits.dispersion
    with np.errstate(invalid="ignore"):
        if variance == "model":
            squared = fits.inverse_hessian * (1.0 if sample.family.unit_dispersion else phi)
        else:
            share = jackknife_share(fits, sample, variance)
            squared = (1 - share) * fits.hc0 + share * fits.hc3
        if variance == "guarded":
            pooled = phi * fits.pooled
            squared = guard(squared, pooled, fits.effective_units, binary_rows(sample)) + fits.bias**2
    usable = status == Status.OK
    std_error = np.sqrt(np.where(usable, squared, np.where(status == Status.FIXED, 0.0, np.inf)))
    df = np.where(usable, _degrees_of_freedom(fits, sample, variance, means), np.inf)
    return Estimates(fits.estimate, std_error, df, status, overfit(fits, sample, variance))


def _degrees_of_freedom(fits: Fits, sample: Sample, variance: str, means: Floats | None) -> Floats | float:
    residual = fits.observations - fits.rank
    if variance == "hc0" or (variance == "model" and sample.family.unit_dispersion):
        return np.inf
    if variance == "model":
        return residual
    if variance == "hc3":
        return residual if sample.clusters is None else fits.clusters - 1
    if binary_rows(sample):  # Satterthwaite's, from the influences themselves
        return np.minimum(residual, 2 * fits.influential_rows)
    df = limit_df(sample, residual, fits.effective_units, fits.clusters)
    return limit_for_skewness(df, fits, sample, means)


def limit_for_skewness(df: Floats, fits: Fits, sample: Sample, means: Floats | None = None) -> Floats:
    """`limit_by_events`, for a family that counts them."""
    if not sample.family.counts_events:
        return df
    events = fits.effective_events / np.maximum(fits.dispersion, TINY_ROOT)
    if sample.family.proportions:  # an even chance has no skewness
        mean = np.average(sample.y, weights=sample.repeats) if means is None else means
        events /= np.maximum((1 - 2 * mean) ** 2, _LEAST_SKEWNESS)
    return limit_by_events(df, events)


def limit_by_events(df: Floats, events: Floats) -> Floats:
    """Fewer degrees of freedom for few events: a small count is far from normal, on however many rows."""
    return np.minimum(df, np.maximum(_DF_PER_EVENT * events, _LEAST_DF))


def limit_df(
    sample: Sample, residual: Floats | float, effective: Floats, clusters: Integers | Floats | int
) -> Floats:
    """Degrees of freedom: fewer than the residual ones where few units carry the information."""
    if not sample.clustered:
        residual = np.minimum(residual, clusters - 1) if sample.strata_are_units else residual
        return np.maximum(np.minimum(residual, _DF_PER_ROW * effective), 1.0)
    df = np.minimum(effective, _HALVED_PAST / 2 + effective / 2) * (_SERIAL_SHARE if sample.serial else 1.0)
    return np.maximum(np.minimum(clusters - 1, df), _LEAST_DF)
