"""What a few hundred responses' residuals show of them all: which units are noisy, and how they correlate."""

import math
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Floats, length_of, ratio
from .sides import Geometry

_FEWEST_PROBES = 20
_TYLER_ROUNDS = 5
_QUIETEST = 0.01  # of the units' average noise
# A variance's degrees of freedom fall by half the excess kurtosis, but a small sample shows under half of it.
_KURTOSIS_COST, _LEAST_NORMALITY = 1.2, 0.65
_RESIDUALS_WORTH = 100.0  # in effective units, as the pooled variance is in `guard`


class Likeness(NamedTuple):
    """What all the responses have in common."""

    noise: Floats  # each unit's variance against the others'
    correlation: float  # the mean squared one between two responses
    normality: float  # the share of a variance's degrees of freedom that the residuals' kurtosis leaves
    probes: Floats  # at length 1; none if they are too few to go by
    emphasis: Floats  # what each unit's residual is multiplied by, for the draws

    @classmethod
    def of(cls, geometry: Geometry, probes: Floats) -> Self:
        """`probes` are some responses' `unit_residuals`."""
        probes = probes[probes.any(axis=1)]
        probes = probes / length_of(probes)[:, None]
        masses, room = geometry.masses[0] / geometry.masses.sum(), geometry.room[0] * probes.any(axis=0)
        noise, quieting, normality = _likely_noise(geometry), np.ones(len(masses)), 1.0
        if len(probes) >= _FEWEST_PROBES:
            noise = _noise(ratio(np.square(probes), room))
            quieting = 1 / noise
            normality = _normality(np.square(probes) * quieting, room, geometry.members)
        # Few influences span too few dimensions to show how responses correlate, so every unit helps.
        pooled = _RESIDUALS_WORTH / (_RESIDUALS_WORTH + masses.sum() ** 2 / np.square(masses).sum())
        emphasis = np.sqrt(pooled * quieting + (1 - pooled) * masses / masses.mean())
        correlation = _correlation(probes * np.sqrt(quieting), room.sum())
        return cls(
            noise, correlation, normality, probes[: len(probes) * (len(probes) >= _FEWEST_PROBES)], emphasis
        )

    def skewness(self, loadings: Floats) -> float:
        """An estimate's skewness, as far as the responses share it. It has `loadings` by unit."""
        if not len(self.probes):
            return 0.0
        influences = self.probes * (loadings / np.abs(loadings).max())
        found = ratio((influences**2 * influences).sum(axis=1), length_of(influences) ** 3)
        mean, error = float(found.mean()), float(found.std()) / len(found) ** 0.5
        return math.copysign(max(abs(mean) - 2 * error, 0.0), mean)


def _noise(squares: Floats) -> Floats:
    """Each unit's variance against the others', by Tyler's estimate, which no response's scale affects."""
    noise: Floats = np.ones(squares.shape[1])
    present = squares > 0
    for _ in range(_TYLER_ROUNDS):
        scales = ratio(squares @ (1 / noise), present.sum(axis=1))
        noise = ratio(ratio(np.ones(1), scales) @ squares, present.sum(axis=0))
        noise = np.maximum(ratio(noise, noise.mean()), _QUIETEST)
    return noise


def _normality(squares: Floats, room: Floats, members: Floats) -> float:
    """From the kurtosis within the larger side, taken at a low value. Unequal sides would mimic it."""
    side = members[np.argmax(members @ room)] > 0
    squares, rooms = squares[:, side], room[side] * (squares[:, side] > 0)
    dimensions = rooms.sum(axis=1)
    if (usable := dimensions > 2).sum() < _FEWEST_PROBES:
        return 1.0
    if_normal = ratio(3 * np.square(rooms).sum(axis=1), dimensions * (dimensions + 2))
    found = ratio(np.square(squares).sum(axis=1), squares.sum(axis=1) ** 2 * if_normal)[usable]
    kurtosis = 3 * (found.mean() - found.std() / np.sqrt(len(found)) - 1)
    return float(max(1 / (1 + _KURTOSIS_COST * max(kurtosis, 0.0)), _LEAST_NORMALITY))


def _likely_noise(geometry: Geometry) -> Floats:
    """If no responses can say: the weights are sampling weights, and a cluster's rows move together."""
    sample = geometry.sample
    if sample.clusters is None:
        return sample.weights
    return 1 + np.square(geometry.unit_residuals(np.sqrt(sample.weights)[None])[0])


def _correlation(probes: Floats, dimensions: float) -> float:
    """The pairs' mean squared cosine, less what independent responses would show in so many dimensions."""
    count = len(probes)
    if count < 2 or dimensions < 2:
        return 1.0
    directions = probes / length_of(probes)[:, None]
    squared = (np.square(directions @ directions.T).sum() - count) / (count * (count - 1))
    return float(np.clip((squared - 1 / dimensions) * (dimensions + 2) / (dimensions - 1), 0.0, 1.0))
