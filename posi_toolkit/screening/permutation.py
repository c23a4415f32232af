"""Draws for a screen of exchangeable rows: the null residuals, permuted and with flipped signs.

Permutation (Freedman and Lane's scheme) is right under skewness, but not under unequal variances.
Sign flips are right under unequal variances, but not when feature and residuals are both skewed.
A feature must pass both.
"""

import itertools

import numpy as np
from scipy.linalg import hadamard

from ..arrays import Booleans, Floats, blocks, by_group, ratio
from ..checks import check_choice
from ..engine import Residualiser, Status
from ..errors import InputError
from ..models import Design
from ..models.limits import MAX_REPEATED_ROWS
from ..sweep import Marginals
from ..tables import Interactions
from ..tolerances import LEAST_ROOM, TINY_SINGLE
from .null_model import NullModel
from .score import ScoreTest

_CELLS = 2**20
MAX_CELLS = 2**28
_AUTO_MAX_CELLS = 2**25  # past this, shuffling takes longer than the rest of a screen
_STREAM = 2**32  # apart from the multipliers' streams, which are numbered by their first unit

_LEAST_FLIPS = 120  # independent draws, for a feature that one part of the rows dominates
_MAX_FLIP_VARIANCE = 4.0
_MAX_MISSING = 0.1  # of the rows, and of the squared residuals, for the shared draws to stand for a feature


def most_permuted_rows(method: str, n_draws: int) -> int:
    """The most rows that a test would permute."""
    if check_choice("test", method, ("auto", "permutation", "multiplier")) == "multiplier" or not n_draws:
        return 0
    return min((_AUTO_MAX_CELLS if method == "auto" else MAX_CELLS) // n_draws, MAX_REPEATED_ROWS)


def obstacle_to_permuting(marginals: Marginals, test: ScoreTest | None, method: str, n_draws: int) -> str:
    """Why the rows cannot be permuted, or "" if they can."""
    design, most_rows = marginals.design, most_permuted_rows(method, n_draws)
    sample = design.sample
    reasons = {
        "interact": isinstance(marginals.features, Interactions),
        "cluster or serial": sample.clustered,
        "weights": sample.weighted or sample.varies_by_model,
        "trials": sample.has_trials,
        "an offset": sample.has_offset,
        "(start, stop] rows": sample.start is not None,
        f"more than {most_rows:,} rows at {n_draws:,} resamples": sample.n > most_rows,
        "covariates that leave no residuals to permute": test is None,
    }
    if test is not None:
        separated = [design.names[j] for j in np.flatnonzero(test.null.status[0] == Status.SEPARATED)]
        reasons[f"separation by {', '.join(map(repr, separated[:4]))}"] = bool(separated)
    obstacle = next((reason for reason, present in reasons.items() if present), "")
    if obstacle and method == "permutation":
        raise InputError(f"test='permutation' is not valid with {obstacle}. Use test='multiplier'.")
    return obstacle


class Permutation:
    """Scores of features against the null residuals: observed, permuted within strata, and flipped."""

    def __init__(self, design: Design, null: NullModel, seed: int, n_draws: int) -> None:
        residuals, weights = null.residuals[0], null.information[0]
        if design.sample.family.survival:  # an early event's Pearson residual is huge
            residuals, weights = null.scores[0], np.ones(len(weights))
        self.residualise = Residualiser(design, weights)
        basis, scale = self.residualise.basis.astype(np.float32), np.float32(np.sqrt(null.df[0]))

        generator, strata = np.random.default_rng([seed, _STREAM]), design.sample.strata
        members, bounds = by_group(design.sample.stratum)
        stacked = np.tile((residuals / np.abs(residuals).max())[members].astype(np.float32), (n_draws + 1, 1))
        for first, last in itertools.pairwise(bounds):
            generator.permuted(stacked[1:, first:last], axis=1, out=stacked[1:, first:last])
        stacked = stacked if strata is None else stacked.take(np.argsort(members), axis=1)
        if (within := self.residualise.within) is not None:
            root = np.sqrt(weights)
            for part in blocks(len(stacked), _CELLS / len(root)):
                stacked[part] = root * within.residuals(ratio(stacked[part], root), aliased=0.0)
        stacked -= (stacked @ basis.T) @ basis
        stacked *= scale / np.maximum(np.linalg.norm(stacked, axis=1, keepdims=True), TINY_SINGLE)
        self.observed_residuals, self.permuted_residuals = stacked[0], stacked[1:]
        # Centring shrinks a feature most where the large residuals are. Half their share offsets that.
        room = np.maximum(self.residualise.room, LEAST_ROOM).astype(np.float32)
        self._shares = (stacked[0] / scale) ** 2
        self._inflated = stacked[0] / np.sqrt(np.maximum(room - self._shares / 2, room / 2))
        self.flips = SignFlips(self._inflated, generator, n_draws)

    def stands_for(self, gaps: Booleans) -> Booleans:
        """Whether features with these gaps have nearly all of the residuals that are permuted."""
        return np.maximum(gaps.mean(axis=1), gaps @ self._shares) <= _MAX_MISSING

    def observed(self, units: Floats) -> tuple[Floats, Floats]:
        """The scores of residualised features, of variance 1 under permutation, and their damping.

        The damping, at most 1, holds a score's variance under sign flips to 4. Without it, a large effect in
        two or three rows would set the threshold for every feature. A row of zeros has a score of NaN.
        """
        flipped = np.square(units) @ self._inflated**2
        score = np.where(flipped > 0, units @ self.observed_residuals, np.nan)
        return score.astype(float), np.maximum(flipped / _MAX_FLIP_VARIANCE, 1.0) ** -0.5

    def draws(self, units: Floats, damping: Floats) -> list[Floats]:
        """The permuted scores, and the damped flipped ones, each shaped (features, draws)."""
        flipped, damped = self.flips.apply(units), np.flatnonzero(damping < 1)
        flipped[damped] *= damping[damped, None]
        return [units @ self.permuted_residuals.T, flipped]


class SignFlips:
    """Sums over rows with random signs, at a fraction of the cost of a full matrix product.

    The rows are cut into g parts. One draw of signs gives each part's sum, and the rows of a Hadamard
    matrix combine those in g ways, each of which has independent fair signs too.
    """

    def __init__(self, residuals: Floats, generator: np.random.Generator, n_draws: int) -> None:
        count = max(parts for parts in (1, 2, 4, 8) if parts == 1 or n_draws >= _LEAST_FLIPS * parts)
        signs = 2 * generator.integers(2, size=(len(residuals), -(-n_draws // count)), dtype=np.int8) - 1
        self._signed, self._mixer = residuals[:, None] * signs, hadamard(count, np.float32)
        self._bounds, self._n_draws = np.arange(count + 1) * len(residuals) // count, n_draws

    def apply(self, units: Floats) -> Floats:
        """Each row of `units` times the signed residuals, shaped (features, draws)."""
        sums = np.empty((len(units), len(self._mixer), self._signed.shape[1]), np.float32)
        for part, (first, last) in enumerate(itertools.pairwise(self._bounds)):
            np.matmul(units[:, first:last], self._signed[first:last], out=sums[:, part])
        return np.ascontiguousarray((self._mixer @ sums).reshape(len(units), -1)[:, : self._n_draws])
