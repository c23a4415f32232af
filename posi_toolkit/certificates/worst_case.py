"""How far deleting any k rows can move each coefficient."""

import itertools
import math
from typing import Any

import numpy as np

from ..arrays import Floats, Integers, length_of
from ..runtime import Runner
from .cox_deletion import cox_effects
from .deletion import Deleter
from .sets import UnitSets

_MOST_SETS, _MOST_WORK = 50_000, 2e7  # for trying every set: their number, and that times the rows
_TOLERANCE = 0.01  # in standard errors
_LARGEST_COUNTED = 20  # sets of more rows are too many to try, whatever their number


def top_sum(values: Floats, k: int) -> Floats:
    """The largest sum of at most k entries along the first axis."""
    return np.maximum(np.partition(values, len(values) - k, axis=0)[-k:], 0).sum(axis=0)


@np.errstate(all="ignore")
def worst_case(deleter: Deleter, k: int, runner: Runner) -> dict[str, Any]:
    """The columns of `FitResult.worst_case` but the first, for any set of up to k of the caller's rows."""
    coords, units = deleter.coords, deleter.caller_rows
    estimate, n = coords.coefficients(deleter.fit), len(units)
    singles = deleter.delete(units, _TOLERANCE, runner)
    moves = estimate - coords.coefficients(singles.centre)
    towards_zero = np.nan_to_num(moves * np.sign(estimate), nan=-np.inf)
    sets: list[Integers] = [np.sort(np.argsort(-column, kind="stable")[:k]) for column in towards_zero.T]

    count = sum(math.comb(n, size) for size in range(2, min(k, _LARGEST_COUNTED) + 1))
    if k == 1 or count <= min(_MOST_SETS, _MOST_WORK / n):
        every = [np.array(own) for size in range(k + 1) for own in itertools.combinations(range(n), size)][1:]
        found = singles if k == 1 else deleter.delete(UnitSets.listed(units, every), _TOLERANCE, runner)
        coef = deleter.coefficients(found)
        own = coords.margins(deleter.full.enclosure)[0] + np.abs(coords.basis @ deleter.full.step[0])
        lower = np.minimum((coef - found.margins).min(axis=0), estimate - own)
        upper = np.maximum((coef + found.margins).max(axis=0), estimate + own)
        sets = [every[best] for best in np.nan_to_num(coef * np.sign(estimate), nan=np.inf).argmin(axis=0)]
    else:
        down, up = _shift_bounds(deleter, k)
        lower, upper = estimate - down, estimate + up
    lower, upper = np.where(np.isnan(lower), -np.inf, lower), np.where(np.isnan(upper), np.inf, upper)
    found = deleter.delete(UnitSets.listed(units, sets), 0.0, runner)
    refits, labels = deleter.coefficients(found).diagonal(), deleter.sample.index[deleter.sample.firsts]
    flips = refits * np.sign(estimate) + found.margins.diagonal() < 0
    verdict = np.where((lower > 0) | (upper < 0), "no", np.where(flips, "yes", "unknown"))
    rows = np.fromiter((labels[own].tolist() for own in sets), object)
    return {"lower": lower, "upper": upper, "can_flip": verdict, "without_rows": refits, "rows": rows}


def _shift_bounds(deleter: Deleter, k: int) -> tuple[Floats, Floats]:
    """How far down and up each coefficient can go: its k largest influences, and the higher orders."""
    full, coords = deleter.full, deleter.coords
    contrasts = coords.basis @ full.whitener[0].T
    sizes = length_of(contrasts)
    if not full.family.convex:
        return np.inf + sizes, np.inf + sizes
    if full.stack.cox:
        scores, unexplained, changes = cox_effects(coords.objective, full, k)
        lost = top_sum(changes, k)
        bent = lost * sizes
    else:
        rows, slope, curve = deleter.by_row()
        scores, unexplained, reach = rows * slope[:, None], np.zeros(len(rows)), length_of(rows)
        lost = top_sum(curve * reach**2, k)
        bent = np.minimum(lost * sizes, top_sum(np.abs(rows @ contrasts.T) * (curve * reach)[:, None], k))
    influence, doubt = scores @ contrasts.T, unexplained[:, None] * sizes
    # The remaining gradient is no longer than its k longest terms, nor than its coordinates allow.
    box = length_of(np.maximum(top_sum(scores, k), top_sum(-scores, k))) + top_sum(unexplained, k)
    gradient = min(top_sum(length_of(scores) + unexplained, k), box) + full.length[0]
    share = np.array([1 - lost])
    error = deleter.remainder(gradient / np.sqrt(share), 2 * full.noise, share)[0]
    if not np.isfinite(error).all():
        return np.inf + sizes, np.inf + sizes
    from_hessian, from_step = bent * gradient / share, sizes * (full.length + error / np.sqrt(share))
    rest = from_hessian + from_step + coords.rounding(deleter.fit)
    return top_sum(doubt - influence, k) + rest, top_sum(doubt + influence, k) + rest
