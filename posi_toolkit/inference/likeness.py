"""What a few hundred responses' residuals show of them all: which units are noisy, and how they correlate."""

from typing import NamedTuple, Self

import numpy as np

from ..arrays import Floats, length_of, ratio
from .sides import Geometry

_FEWEST_PROBES = 20
_TYLER_ROUNDS = 5
_QUIETEST = 0.01  # of the units' average noise
_RESIDUALS_WORTH = 100.0  # in effective units, as the pooled variance is in `guard`


class Likeness(NamedTuple):
    """What all the responses have in common."""

    noise: Floats  # each unit's variance against the others'
    correlation: float  # the mean squared one between two responses
    emphasis: Floats  # what each unit's residual is multiplied by, for the draws

    @classmethod
    def of(cls, geometry: Geometry, probes: Floats) -> Self:
        """`probes` are some responses' `unit_residuals`."""
        probes = probes[probes.any(axis=1)]
        probes = probes / length_of(probes)[:, None]
        masses, room = geometry.masses[0] / geometry.masses.sum(), geometry.room[0] * probes.any(axis=0)
        if len(probes) >= _FEWEST_PROBES:
            noise = _noise(ratio(np.square(probes), room))
            quieting = 1 / noise
        else:
            noise, quieting = _likely_noise(geometry), np.ones(len(masses))
        # Few influences span too few dimensions to show how responses correlate, so every unit helps.
        pooled = _RESIDUALS_WORTH / (_RESIDUALS_WORTH + masses.sum() ** 2 / np.square(masses).sum())
        emphasis = np.sqrt(pooled * quieting + (1 - pooled) * masses / masses.mean())
        return cls(noise, _correlation(probes * np.sqrt(quieting), room.sum()), emphasis)


def _noise(squares: Floats) -> Floats:
    """Each unit's variance against the others', by Tyler's estimate, which no response's scale affects."""
    noise, present = np.ones(squares.shape[1]), squares > 0
    for _ in range(_TYLER_ROUNDS):
        scales = ratio(squares @ (1 / noise), present.sum(axis=1))
        noise = ratio(ratio(np.ones(1), scales) @ squares, present.sum(axis=0))
        noise = np.maximum(ratio(noise, noise.mean()), _QUIETEST)
    return noise


def _likely_noise(geometry: Geometry) -> Floats:
    """Where the responses cannot say: the weights are sampling weights, and a cluster's rows move together."""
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
