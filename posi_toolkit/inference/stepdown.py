"""Adjusted p-values over many tests: by step-down draws, and by Holm's bound."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Integers
from ..kernels.maxima import exceedance_spans

_USUAL_SPANS = 8  # a draw, in one block


def oriented(statistics: Floats, side: int) -> Floats:
    """The evidence against the null: the size if `side` is 0, and else `side` times the statistic."""
    return side * statistics if side else np.abs(statistics)


class Exceedances(NamedTuple):
    """The evidence of some tests, and their draws as rows of (draw, low, high). See `exceedance_spans`."""

    evidence: Floats
    spans: Floats

    @classmethod
    def of(cls, evidence: Floats, draws: Floats, tested: Integers, side: int) -> "Exceedances":
        """Reduce the `tested` lines of a block."""
        order, (low, high) = tested[np.argsort(evidence[tested])], np.empty((2, draws.shape[1]), np.float32)
        spans = np.empty((_USUAL_SPANS * draws.shape[1], 3), np.float32)
        while (count := exceedance_spans(draws, order, evidence, side, low, high, spans)) > len(spans):
            spans = np.empty((count, 3), np.float32)
        return cls(evidence[tested], spans[:count].copy())

    def merged(self) -> "Exceedances":
        """The same, with the overlapping spans of each draw joined."""
        draw, ends = np.tile(self.spans[:, 0], 2), np.r_[self.spans[:, 1], self.spans[:, 2]]
        order = np.lexsort((ends, draw))  # stable, so a span opens before one closes at the same value
        closes = np.flatnonzero(np.cumsum(np.where(order < len(self.spans), 1, -1)) == 0)
        opens, closes = order[np.r_[0, closes + 1][:-1]], order[closes]
        return self._replace(spans=np.column_stack([draw[opens], ends[opens], ends[closes]]))

    def p_values(self, n_draws: int) -> Floats:
        """Westfall and Young's adjusted p-values, once the spans are merged."""
        order, (_, lows, highs) = np.argsort(-self.evidence), np.sort(self.spans, axis=0).T
        levels, adjusted = self.evidence[order].astype(np.float32), np.empty(len(order))
        exceeding = np.searchsorted(lows, levels, "right") - np.searchsorted(highs, levels)
        adjusted[order] = np.maximum.accumulate((1 + exceeding) / (1 + n_draws))
        return adjusted


def holm(p_values: Floats) -> Floats:
    """The smallest family-wise error rate at which each test is rejected, under any dependence."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted
