"""Parts of a sample that are independent of each other."""

import numpy as np

from ..arrays import Integers
from ..data import Sample


def shuffled_units(sample: Sample, seed: int) -> Integers:
    """Each row's place in a random order of the clusters, or of the caller's rows.

    Any cut of that order keeps clusters whole. A series keeps its own order, so its parts are consecutive.
    """
    units = sample.places if sample.clusters is None else sample.clusters
    return units if sample.serial else np.random.default_rng(seed).permutation(units.max() + 1)[units]
