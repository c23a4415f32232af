"""The joint test of a screened feature with several columns, such as a factor."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ..arrays import Floats
from ..engine import Fitter
from .joint import Joint, whitener
from .multipliers import Multipliers
from .permutation import Permutation
from .variance import normal_scale


class JointTest(NamedTuple):
    """A two-sided normal deviate, NaN if there is no test, and its draws."""

    score: float
    draws: Floats


def wald_test(
    fitter: Fitter,
    model: Sequence[int],
    columns: Floats,
    names: Sequence[Hashable],
    variance: str,
    multipliers: Multipliers,
    multiplied: Floats,
) -> JointTest:
    """Test the contrasts that can be measured. `multiplied` holds the draws of the feature's coefficients."""
    own = np.eye(len(model))[len(fitter.columns) :]
    joint = Joint.of(fitter, model, own, columns, names)
    rows, rebased = joint.testable(variance), False
    if len(rows) < len(own) or joint.estimates(variance).df.max() < 2 * len(own):
        # The fault may be the reference level's: measure from another.
        other = Joint.of(fitter, model, np.vstack([own[1:] - own[0], own[0]]), columns, names)
        if rebased := _information(other, variance) > 2 * _information(joint, variance):
            joint, rows = other, other.testable(variance)
    if not len(rows):
        return JointTest(np.nan, np.zeros(multipliers.n_draws))
    joint = joint.select(rows)
    directions = joint.influence / np.linalg.norm(joint.influence, axis=1, keepdims=True)
    draws = (
        multipliers.apply(directions.astype(np.float32)) if rebased and multiplied.size else multiplied[rows]
    )
    score = float(joint.reference(variance).deviate(joint.wald(variance)))
    return JointTest(score, joint_draws(directions, draws))


def score_test(permutation: Permutation, columns: Floats) -> JointTest:
    """For a feature with a separated level, which has no estimate but is the strongest evidence of all."""
    units = permutation.residualise(columns)
    scores = joint_draws(units, units @ permutation.observed_residuals[:, None])
    return JointTest(float(scores[0]), joint_draws(units, units @ permutation.permuted_residuals.T))


def joint_draws(directions: Floats, draws: Floats) -> Floats:
    """The draws of the Wald statistic of several coefficients, as two-sided normal deviates."""
    directions = directions.astype(float)
    whitened = whitener(directions @ directions.T) @ draws
    squares = np.einsum("jb,jb->b", whitened, whitened)
    return normal_scale(chdtrc(max(len(whitened), 1), squares) / 2, squares)


def _information(joint: Joint, variance: str) -> float:
    rows = joint.testable(variance)
    return float(np.minimum(joint.estimates(variance).df[rows], 1e3).sum())
