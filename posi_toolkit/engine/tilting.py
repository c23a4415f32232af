"""The saddlepoints of sums of independent 0/1 or Poisson variables."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..kernels.saddlepoint import saddlepoints
from ..tolerances import TINY_ROOT


class TwoSums(NamedTuple):
    """Shaped (problems, variables): the sums' coefficients, and the variables' means and numbers."""

    tested: Floats
    given: Floats
    means: Floats
    counts: Floats


def tilt_to(excess: Floats, sums: TwoSums, bernoulli: bool) -> tuple[Floats, Floats, Floats]:
    """Tilt each tested sum to `excess` above its mean, with the given one held at its own.

    Returns the deviance, the tilt, and Skovgaard's ratio of determinants, each kept above zero.
    """
    problems, found = np.empty((len(excess), len(sums), sums.tested.shape[1])), np.empty((3, len(excess)))
    for row, part in enumerate(sums):
        problems[:, row] = part
    saddlepoints(bernoulli, problems, excess, found)
    deviance, tilt, information = np.maximum(found, TINY_ROOT**2)
    return deviance, tilt, information
