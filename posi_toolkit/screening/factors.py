"""The joint test of a screened feature with several columns, such as a factor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from ..arrays import Floats
from ..engine import Added, Fitter
from ..inference import Hotelling, Joint, Multipliers, chi_deviate, whitener
from .score import ScoreTest
from .uneven import for_uneven_noise

_TAIL = 1.5  # a deviate below this is not worth a second fit
_AMPLE_DF = 1000  # more add nothing to a contrast


class JointTest(NamedTuple):
    """A two-sided normal deviate, NaN if there is no test, and its draws."""

    score: float
    draws: Floats


def wald_test(
    fitter: Fitter,
    columns: Added,
    variance: str,
    multipliers: Multipliers,
    multiplied: Floats,
    interaction: bool = False,
) -> JointTest:
    """Test the contrasts that can be measured. `multiplied` holds the draws of the feature's coefficients."""
    first, count = len(fitter.columns), len(columns.values)
    model = range(first + count + (columns.beside is not None))
    own = np.eye(len(model))[first : first + count]

    def joint_of(contrasts: Floats) -> Joint:
        joint = Joint.of(fitter, model, contrasts, columns)
        return (
            joint.with_fits(**for_uneven_noise(joint.fits, fitter.sample)._asdict()) if interaction else joint
        )

    joint = joint_of(own)
    rows, rebased = joint.testable(variance), False
    if len(rows) < len(own) or joint.estimates(variance).df.max() < 2 * len(own):
        # The fault may be the reference level's: measure from another.
        other = joint_of(np.vstack([own[1:] - own[0], own[0]]))
        if rebased := _information(other, variance) > 2 * _information(joint, variance):
            joint, rows = other, other.testable(variance)
    if not len(rows):
        return JointTest(np.nan, np.zeros(multipliers.n_draws))
    joint = joint.select(rows)
    directions = joint.solution.influence / np.linalg.norm(joint.solution.influence, axis=1, keepdims=True)
    redrawn = rebased and multiplied.size
    draws = multipliers.apply(directions.astype(np.float32)) if redrawn else multiplied[rows]
    score = float(joint.reference(variance).deviate(joint.wald(variance)))
    return JointTest(score, joint_draws(directions, draws))


def score_test(
    test: ScoreTest, columns: Added, multipliers: Multipliers, wald: Callable[[], JointTest]
) -> JointTest:
    """Add up the squared deviates of independent contrasts, each of which is right in its tails."""
    found = _independent_contrasts(test, columns)
    contrasts = Added(found, beside=None if columns.beside is None else columns.beside[0] + 0 * found)
    deviates = test.of_columns(contrasts).deviate
    tested = ~np.isnan(deviates)
    if not tested.any():
        return JointTest(np.nan, np.zeros(multipliers.n_draws))
    squares, sample = deviates[tested] ** 2, test.null.sample
    score = float(Hotelling(len(squares), np.inf).deviate(squares.sum()))
    if score > _TAIL and (sample.clusters is not None or sample.weighted or not sample.binary):
        # Unequal variances correlate the contrasts. The Wald test and Bonferroni's bound each allow for that.
        bonferroni = -ndtri_exp(min(log_ndtr(-np.sqrt(squares.max())) + np.log(len(squares)), np.log(0.5)))
        score = score if bonferroni >= score else min(score, np.fmax(wald().score, bonferroni))
    if not multipliers.n_draws:
        return JointTest(score, np.zeros(0))
    directions = test.directions(contrasts.take(np.flatnonzero(tested)))
    return JointTest(score, joint_draws(directions, multipliers.apply(directions)))


def _independent_contrasts(test: ScoreTest, added: Added) -> Floats:
    """For a factor, each level against the larger ones, on their rows alone. Otherwise, orthogonal columns.

    The first is Lancaster's partition of a table: its parts are independent, whatever the reference level.
    """
    columns = added.values
    present = ~np.isnan(columns).any(axis=0)
    known = columns[:, present]
    reference = 1 - known.sum(axis=0)
    dummies = present.any() and ((known == 0) | (known == 1)).all() and (reference >= 0).all()
    if not dummies:
        return test.orthogonalised(added._replace(names=()))
    levels = np.vstack([known, reference])
    # Ties in size go by the first row of each level, which no coding changes.
    levels = levels[np.lexsort((levels.argmax(axis=1), levels @ test.null.sample.repeats[present]))]
    levels = levels[:-1] if reference.any() else levels[1:]
    contrasts = np.full(columns.shape, np.nan)
    contrasts[:, present] = np.where(np.cumsum(levels, axis=0) > levels, np.nan, levels)
    return contrasts


def joint_draws(directions: Floats, draws: Floats) -> Floats:
    """The draws of the Wald statistic of several coefficients, as two-sided normal deviates."""
    directions = directions.astype(float)
    whitened = whitener(directions @ directions.T) @ draws
    return chi_deviate(np.einsum("jb,jb->b", whitened, whitened), max(len(whitened), 1))


def _information(joint: Joint, variance: str) -> float:
    rows = joint.testable(variance)
    return float(np.minimum(joint.estimates(variance).df[rows], _AMPLE_DF).sum())
