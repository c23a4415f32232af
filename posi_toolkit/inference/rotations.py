"""Draws for many responses on few units: the cosines of their residuals with a random direction.

A few units span few dimensions, so a plain multiplier draw could never be as large as the most extreme of
many independent statistics. A cosine has a known law, and so gives an exact normal deviate of any size.
The cosines of independent responses are independent, and those of correlated ones go together.
"""

from functools import cached_property

import numpy as np
from scipy.special import ndtr, stdtrit

from ..arrays import Floats, length_of, ratio
from ..tolerances import TINY, TINY_ROOT
from .estimates import t_deviate
from .multipliers import Multipliers

MOST_ROTATED = 500  # units; with more, a multiplier draw is as good
_LEAST_SPAN = 4  # with fewer dimensions, extreme cosines are too near 1 for single precision
_SPARE_SPAN = 32
_STREAM = 2**33  # apart from the multipliers' streams


class Rotations:
    """`span` has orthonormal rows, which span the responses' directions. Without it, draws are deviates."""

    def __init__(self, multipliers: Multipliers, span: Floats | None) -> None:
        self.multipliers, self.blind = multipliers, span is not None and len(span) < _LEAST_SPAN
        self.span = None if span is None else span.astype(np.float32)
        self.df = np.inf if span is None else (_SPARE_SPAN if self.blind else len(span)) - 1.0

    def apply(self, directions: Floats, first: int) -> Floats:
        """The draws of some responses, which are numbered from `first`. Zeros give zeros."""
        directions = ratio(directions, length_of(directions)[:, None]).astype(np.float32)
        if self.span is None:
            return self.multipliers.apply(directions)
        within = directions @ self.span.T
        if self.blind:  # so few residuals say nothing of correlation, and independence is the safe guess
            generator = np.random.default_rng([self.multipliers.seed, _STREAM, first])
            within = generator.standard_normal((len(within), _SPARE_SPAN), np.float32)
            within *= directions.any(axis=1, keepdims=True)
        return ratio(within, length_of(within)[:, None]) @ self._directions

    def deviates(self, draws: Floats) -> Floats:
        """Draws on the normal scale."""
        if self.span is None:
            return draws
        cosines = draws.astype(float)
        return t_deviate(cosines * np.sqrt(self.df / np.maximum(1 - cosines**2, TINY_ROOT)), self.df)

    def from_deviates(self, deviates: Floats) -> Floats:
        """The reverse."""
        if self.span is None:
            return deviates
        sizes = -stdtrit(self.df, np.maximum(ndtr(-np.abs(deviates)), TINY_ROOT))
        return np.sign(deviates) / np.sqrt(1 + self.df / np.maximum(sizes**2, TINY))

    @cached_property
    def _directions(self) -> Floats:
        if self.blind or self.span is None:
            drawn = Multipliers(self.multipliers.seed, _SPARE_SPAN, self.multipliers.n_draws).matrix
        else:
            drawn = self.span @ self.multipliers.matrix
        return drawn / np.linalg.norm(drawn, axis=0)
