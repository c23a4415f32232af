"""The paper's own conditions, for comparison. With two or more coefficients they guarantee nothing."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import Floats, length_of, operator_norm
from ..engine import risk_sets_near
from ..losses import Binomial, Family, NegativeBinomial, NonlinearLeastSquares
from .coordinates import Coordinates
from .expansion import Expansion
from .stack import STACK_SIZE

DELTA_STEPS = 1.5  # the paper's delta, in Newton steps


def published_c(family: Family, shift: Floats) -> Floats:
    """The paper's C at `shift`, which is delta times the longest row (for Cox, times mu)."""
    if family.curvature is None:
        return np.full(np.shape(shift), np.inf)
    if family.curvature == 0:
        return np.ones(np.shape(shift))
    # Example 3.3 takes exp(3u) for the first two, though exp(u) would do.
    factor = 3 if isinstance(family, Binomial | NegativeBinomial) else 2 if family.survival else 1
    return np.exp(np.where(np.isnan(shift), np.inf, factor * family.curvature * shift))


def published_limit(family: Family) -> float:
    """The most that C may be. Theorem 4.1 asks for mu delta <= 1/16."""
    return float(np.exp(1 / 8)) if family.survival else 4 / 3


class Published(NamedTuple):
    """The paper's own quantities at a target. With two or more coefficients they guarantee nothing.

    Attributes
    ----------
    delta
        1.5 times the Newton step's Euclidean length.
    c
        The largest C; for Cox, exp(2 mu delta). NaN where the result has no C.
    holds
        Whether the printed hypothesis is met.
    remainder
        The printed bound on the Euclidean length of the linear representation's error.
    """

    delta: float
    c: float
    holds: bool
    remainder: float


def published_at(coords: Coordinates, near: Expansion) -> Published:
    """Corollary 3.1, Theorem 4.1 or Corollary 5.1, whichever suits the model.

    Corollary 6.1 leaves its multipliers and constant open, so constraints get Corollary 3.1 along them.
    """
    whole, family = coords.whole, near.family
    delta = DELTA_STEPS * float(length_of(coords.basis @ near.step[0]))
    if not near.usable[0]:
        return Published(np.nan, np.nan, False, np.nan)
    lengths = length_of(whole.columns.T) * (whole.sample.weights > 0)
    if coords.constrained and (family.survival or not family.convex):
        return Published(delta, np.nan, False, np.nan)
    if isinstance(family, NonlinearLeastSquares):
        sizes, powers = _link_moduli(coords, near, lengths)
        terms = sizes * delta**powers
        return Published(delta, np.nan, bool(terms.max() <= 1 / 12), float(terms.sum() * delta))
    longest = _cox_mu(coords, near.point[0]) if family.survival else lengths.max()
    c = float(published_c(family, np.array(delta * longest)))
    remainder = 8 * np.exp(0.25) * delta**2 * longest if family.survival else (c - 1) * delta
    return Published(delta, c, c <= published_limit(family), float(remainder))


def _link_moduli(coords: Coordinates, near: Expansion, lengths: Floats) -> tuple[Floats, Floats]:
    """Corollary 5.1's four constants L, and the powers of the radius that they multiply."""
    link, columns = near.link, coords.whole.columns
    alpha = link.exponent
    c0, c1, c2 = np.array(link.constants)[:, None] * [lengths, lengths, lengths**alpha]
    terms = np.array([c2 * link.residual[0], 2 * c1 * link.slope[0] + c0 * link.bend[0], c0 * c2, c1**2])
    root = coords.basis @ near.whitener[0].T
    inverse = (root * near.signs[0]) @ root.T
    forms = (columns * (terms * coords.whole.sample.weights)[:, None]) @ columns.T
    return operator_norm(inverse @ forms), np.array([alpha, 1, 1 + alpha, 2])


def _cox_mu(coords: Coordinates, point: Floats) -> float:
    """The greatest distance between a row and a risk set's mean, in the caller's units."""
    objective = coords.objective
    sets, scale = risk_sets_near(objective, point, refit=False), 1 / coords.back.diagonal()
    means = (sets.means[sets.mass > 0] + sets.centre) * scale
    rows = objective.columns.T[objective.sample.weights > 0] * scale
    means, sizes, farthest = means[np.argsort(-length_of(means))], length_of(rows), 0.0
    while len(means):
        # By the triangle inequality, a row that cannot beat the record against the longest mean never will.
        hopeful = sizes + length_of(means[0]) >= farthest
        rows, sizes = rows[hopeful], sizes[hopeful]
        if not len(rows):
            break
        some, means = np.split(means, [STACK_SIZE // len(rows) + 1])
        farthest = max(farthest, float(cdist(some, rows).max()))
    return farthest
