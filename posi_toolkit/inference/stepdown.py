"""Error rates over many tests: step-down p-values, k-FWER, and the false discovery proportion."""

from collections.abc import Callable

import numpy as np

from ..arrays import Booleans, Floats, Integers
from ..kernels.maxima import exceedance_spans


def spans_of(draws: Floats, order: Integers, observed: Floats, side: int) -> Floats:
    """Reduce a block's draws to rows of (draw, low, high). See `exceedance_spans`."""
    low, high = np.empty((2, draws.shape[1]), np.float32)
    spans = np.empty((8 * draws.shape[1], 3), np.float32)
    while (count := exceedance_spans(draws, order, observed, side, low, high, spans)) > len(spans):
        spans = np.empty((count, 3), np.float32)
    return spans[:count].copy()


def merge_spans(spans: Floats) -> Floats:
    """Join the overlapping spans of each draw."""
    draw, ends = np.tile(spans[:, 0], 2), np.r_[spans[:, 1], spans[:, 2]]
    order = np.lexsort((ends, draw))  # stable, so a span opens before one closes at the same value
    depth = np.cumsum(np.where(order < len(spans), 1, -1))
    closes = np.flatnonzero(depth == 0)
    opens = np.r_[0, closes + 1][:-1]
    return np.column_stack([draw[order[opens]], ends[order[opens]], ends[order[closes]]])


def step_down(observed: Floats, spans: Floats, n_draws: int) -> Floats:
    """Westfall and Young's adjusted p-values, from the spans of every block."""
    spans, order = merge_spans(spans), np.argsort(-observed)
    levels = observed[order].astype(np.float32)
    exceeding = np.searchsorted(np.sort(spans[:, 1]), levels, "right") - np.searchsorted(
        np.sort(spans[:, 2]), levels
    )
    adjusted = np.empty(len(observed))
    adjusted[order] = np.maximum.accumulate((1 + exceeding) / (1 + n_draws))
    return adjusted


def keep_largest(draws: Floats, count: int) -> Floats:
    """The `count` largest rows of each column, in no order."""
    return draws if len(draws) <= count else np.partition(draws, -count, axis=0)[-count:]


def control_fdp(rejections: Callable[[int], Booleans], proportion: float) -> Booleans:
    """Romano and Wolf's rule: tolerate one more false rejection for as long as the total allows it."""
    k = 1
    while (rejected := rejections(k)).sum() >= k / proportion - 1:
        k += 1
    return rejected


def holm(p_values: Floats) -> Floats:
    """The smallest family-wise error rate at which each test is rejected, under any dependence."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted


def benjamini_hochberg(p_values: Floats) -> Floats:
    """The smallest false discovery rate at which each test is rejected."""
    order = np.argsort(-p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted
