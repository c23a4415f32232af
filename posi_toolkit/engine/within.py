"""Least squares on fixed effects, by conjugate gradients, in memory linear in the rows and the levels."""

import itertools

import numpy as np

from ..arrays import Floats, Integers, ratio, read_only
from ..errors import InputError, listed
from ..kernels.levels import normal_product, rank_of_pair, subtract_levels, sum_by_level
from ..models import Effects
from ..tolerances import ALIASED

_TOLERANCE, _ROUGH = 1e-10, 1e-4  # of a column's length: what the levels' means may still hold
_MUCH_SHORTER = 1e-4  # a column left with less of its sum of squares is projected again, on its own scale
_ROUNDS, _MAX_STEPS = 4, 100_000


class Within:
    """The effects under some sets of `weights`, shaped (sets, rows), which may hold zeros.

    Methods take an equal number of columns for each set, in the sets' order, shaped (columns, rows).
    """

    def __init__(self, effects: Effects, weights: Floats) -> None:
        self.effects, self.weights = effects, read_only(weights)
        self.totals = self.sums(np.ones(weights.shape))  # each level's weight
        self.failed = False  # whether some solve has run out of steps

    def sums(self, values: Floats, weighted: bool = True) -> Floats:
        """Each column's total in each level."""
        weights = self.weights if weighted else read_only(np.ones((1, values.shape[1])))
        found = np.zeros((len(values), self.effects.n_levels))
        sum_by_level(self._codes, weights, read_only(values), found)
        return found

    def expand(self, by_level: Floats) -> Floats:
        """Each row's total of its levels' effects."""
        found = np.zeros((len(by_level), len(self._codes)))
        subtract_levels(self._codes, -by_level, found)
        return found

    def residuals(self, values: Floats, aliased: float = ALIASED) -> Floats:
        """Each column less its fit; zeros where under `aliased` of its sum of squares is left."""
        values = self.centred(values)
        self.remove(values, aliased * self.squares(values))
        if self.failed:
            names = listed([factor.name for factor in self.effects.factors])
            raise InputError(
                f"Too few rows link the levels of {names} for their effects to be told apart. "
                "Absorb fewer factors, or keep the rows of well-linked levels."
            )
        return values

    def centred(self, values: Floats) -> Floats:
        """A copy of each column less one of its values, which is exact, so that a constant leaves zeros."""
        typical = self.weights.argmax(axis=1).repeat(len(values) // len(self.weights))
        return np.subtract(values, values[np.arange(len(values)), typical, None], order="C")

    def remove(self, values: Floats, least: Floats, rough: bool = False) -> None:
        """Subtract each column's fit, in place. One whose sum of squares falls to `least` becomes zeros."""
        squares, tolerance = self.squares(values), _ROUGH if rough else _TOLERANCE
        for _ in range(_ROUNDS):
            subtract_levels(self._codes, self.solve(self.sums(values), tolerance**2 * squares), values)
            before, squares = squares, self.squares(values)
            values[squares <= least] = 0.0
            if self.failed or ((squares >= _MUCH_SHORTER * before) | (squares <= least)).all():
                break

    def squares(self, values: Floats) -> Floats:
        """Each column's weighted sum of squares."""
        by_set = values.reshape(len(self.weights), -1, values.shape[1])
        return np.einsum("sci,sci,si->sc", by_set, by_set, self.weights).ravel()

    def solve(self, sums: Floats, goal: Floats, share: float = 0.0) -> Floats:
        """Effects with these weighted `sums`, to within `goal` squared, or a `share` of their own square."""
        inverse = ratio(np.ones(1), self.totals).repeat(len(sums) // len(self.totals), axis=0)
        direction = sums * inverse
        if len(self.effects.factors) == 1:
            return direction
        found, left, size = np.zeros(sums.shape), sums.copy(), np.einsum("cl,cl->c", sums, direction)
        goal = np.maximum(goal, share * size)
        for _ in range(_MAX_STEPS):
            if not (active := size > goal).any():
                return found
            product = np.zeros(sums.shape)
            normal_product(self._codes, self.weights, direction, active, product)
            step = ratio(size, np.einsum("cl,cl->c", direction, product))[:, None]
            found += step * direction
            left -= step * product
            means = left * inverse
            before, size = size, np.einsum("cl,cl->c", left, means) * (step[:, 0] > 0)
            direction = means + ratio(size, before)[:, None] * direction
        self.failed = True
        return found

    def ranks(self) -> Integers:
        """The rank of the dummies under each set of weights. Past two factors, it may be too high."""
        spans = itertools.pairwise(self.effects.bounds)
        own = [np.count_nonzero(self.totals[:, first:last], axis=1) for first, last in spans]
        added = [np.min([self.rank_of(i, j) - own[i] for i in range(j)], axis=0) for j in range(1, len(own))]
        return sum(added, own[0])

    def rank_of(self, one: int, other: int) -> Integers:
        """That of two of the factors."""
        found, parents = np.empty(len(self.weights), np.int64), np.empty(self.effects.n_levels, np.int64)
        rank_of_pair(self._codes, one, other, self.weights, parents, found)
        return found

    @property
    def _codes(self) -> Integers:
        return read_only(self.effects.codes, np.uint32)
