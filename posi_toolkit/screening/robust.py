"""A feature's score, and its test under unequal variances."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..engine import correlated
from ..inference import guard, limit_by_events, limit_df, t_deviate
from ..tolerances import LEAST_ROOM, TINY_ROOT
from .null_model import NullModel

_ONE_CASE = 1.5  # effective cases below which they show no spread, and Welch's test finds nothing
_LEAST_LEFT = 0.25  # of the clusters' degrees of freedom, however many covariates there are
_SINGLE_ROUNDING = 1e-7  # of a squared correlation
_LEAST_REVERSE = 1e-8  # of the pooled variance: below it, the reverse regression's is rounding


class Regression(NamedTuple):
    """The null residuals regressed on each of some features, at length 1."""

    slope: Floats  # the score
    spread: Floats  # its variance under the null model, at a dispersion of 1
    effective: Floats  # how many observations carry that variance
    shortfall: Floats  # by how much its own rows have less room beside the covariates than all the rows do
    statistic: Floats  # the t statistic under one pooled variance
    robust_statistic: Floats  # the size of that under unequal variances
    robust: Floats  # and its normal deviate


def regress(null: NullModel, rank: int, left_by_row: Floats, units: Floats) -> Regression:
    """NaN for a row of zeros. The null models have `rank`, and leave 1 less its leverage to each row."""
    sample, length = null.sample, np.linalg.norm(null.residuals, axis=1)
    share, room = 1 / sample.repeats, np.maximum(left_by_row, LEAST_ROOM)
    mass = null.by_unit(null.squares)
    mass = mass / mass.sum(axis=1, keepdims=True)
    if sample.clusters is None:
        reverse_weight = share / np.maximum(room - mass * share, room / 2)
    else:
        left = max(1 - rank / sample.n_units, _LEAST_LEFT)
        reverse_weight = 1 / np.maximum(left - mass, left / 2)
    # With the residuals at length 1, single precision holds them in any units.
    rows = {"residuals": null.residuals / length[:, None], "prior": null.prior, "share": share, "room": room}
    found = correlated(units, sample, **rows, mass=mass, reverse_weight=reverse_weight)
    slope, jackknifed, spread, concentration, reverse, reverse_squares = found
    size, df, effective = np.abs(slope), null.df - 1, spread**2 / concentration
    mean_room = np.average(left_by_row, axis=1, weights=sample.repeats)
    shortfall = np.broadcast_to(np.maximum(mean_room * null.counts.sum(axis=1) / null.df, 1.0), len(units))
    pooled = null.dispersion / length**2 * spread * np.maximum(1 - slope**2, _SINGLE_ROUNDING) * null.df / df
    shared = slope * length, spread, effective, shortfall, slope / np.sqrt(pooled)

    # Welch's test regresses the feature on the residuals, so a few cases may vary more than the controls.
    cases = 1 / (mass**2 * (share if sample.clusters is None else 1.0)).sum(axis=1)
    reverse = np.maximum(reverse, _LEAST_REVERSE * pooled)
    welch_df = np.minimum(2 * reverse**2 / np.maximum(reverse_squares, TINY_ROOT), np.minimum(cases - 1, df))
    welch_statistic = size / np.sqrt(reverse * shortfall)
    welch = t_deviate(welch_statistic * (cases > _ONE_CASE), np.maximum(welch_df, 1.0))
    if sample.clusters is not None or sample.binary:
        return Regression(*shared, welch_statistic, welch)

    guarded = size / np.sqrt(guard(jackknifed * shortfall**2, pooled, effective))
    guarded_df = limit_df(sample, df, effective, 0)
    if not sample.family.counts_events:
        return Regression(*shared, guarded, t_deviate(guarded, guarded_df))
    # Rare events are cases too, and then Welch's test is the sharper.
    events = effective * (null.information.sum(axis=1) / null.weights.sum(axis=1) / null.dispersion)
    by_events = t_deviate(guarded, limit_by_events(guarded_df, events))
    return Regression(*shared, guarded, np.maximum(welch, by_events))
