"""The default screening test: correlations with the null residuals, permuted and with flipped signs.

Permutation (Freedman and Lane's scheme) is right under skewness, but not under unequal variances.
Sign flips are right under unequal variances, but not when feature and residuals are both skewed.
A feature must pass both.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard
from scipy.special import stdtr

from ..arrays import Floats
from ..data import Design, Sample
from ..engine import Fitter
from ..engine.weighting import varies_by_model
from ..engine.workspace import index_clusters
from ..errors import InputError
from ..kernels import state
from ..kernels.permutation import correlate
from ..losses import SingleIndex
from ..models import Block
from .residuals import Residualiser
from .variance import guard, limit_df

MAX_CELLS = 2**28
_AUTO_MAX_ROWS = 10_000
_MAX_STRATA = 500
_MAX_FLIP_VARIANCE = 4.0


def obstacle(sample: Sample, n_draws: int) -> str | None:
    """Why the rows cannot be permuted, if they cannot."""
    reasons = {
        "cluster or serial": sample.clusters is not None,
        "weights": sample.weighted or varies_by_model(sample),
        "trials": sample.repeats.max() > 1,
        "an offset": sample.has_offset,
        "(start, stop] rows": sample.start is not None,
        f"more than {_MAX_STRATA} strata": sample.strata is not None and sample.strata.max() >= _MAX_STRATA,
        f"more than {MAX_CELLS:,} rows times resamples": len(sample) * n_draws > MAX_CELLS,
    }
    return next((reason for reason, present in reasons.items() if present), None)


def choose_permutation(
    test: str, design: Design, fitter: Fitter, seed: int, n_draws: int
) -> tuple["Permutation | None", str]:
    """The permutation test, if `test` asks for it or is "auto" and it applies; or else the obstacle."""
    if test not in ("auto", "permutation", "multiplier"):
        raise InputError(f"test must be 'auto', 'permutation' or 'multiplier', not {test!r}.")
    if test == "multiplier" or not n_draws or (test == "auto" and len(design.sample) > _AUTO_MAX_ROWS):
        return None, ""
    null = obstacle(design.sample, n_draws) or _null_residuals(design, fitter)
    if not isinstance(null, str):
        return Permutation(design, *null, seed, n_draws), ""
    if test == "permutation":
        raise InputError(f"test='permutation' is not valid with {null}. Use test='multiplier'.")
    return None, null


def _null_residuals(design: Design, fitter: Fitter) -> tuple[Floats, Floats] | str:
    """The covariates' Pearson (for Cox, martingale) residuals and the rows' weights, or why not."""
    sample, n = design.sample, len(design.sample)
    # A column of zeros changes nothing, and gives a model even where there are no covariates.
    fits = fitter.covering_all().run(Block.of([range(len(design.names) + 1)]), np.zeros((1, n)))
    status, rows = fits.table[:, state.STATUS], fits.workspace.rows
    if separated := [name for name, own in zip(design.names, status, strict=False) if own == state.SEPARATED]:
        return f"separation by {', '.join(map(repr, separated[:4]))}"
    broken = [state.SEPARATED, state.PERFECT_FIT, state.TOO_FEW_ROWS, state.NOT_CONVERGED]
    if np.isin(status, broken).any() or n < fits.table[0, state.RANK] + 3 or not rows.slope.any():
        return "covariates that leave no residuals to permute"
    weights = (
        sample.family.information(rows.eta[:n]) if isinstance(sample.family, SingleIndex) else np.ones(n)
    )
    weights = np.maximum(weights, 1e-12 * weights.mean())
    return -rows.slope[:n] / np.sqrt(weights), weights


class Scores(NamedTuple):
    """One entry a feature.

    Attributes
    ----------
    score
        The correlation, scaled to variance 1 under permutation.
    damping
        The factor, at most 1, that holds its variance under sign flips to 4. Without it, a large effect
        in two or three rows would set the threshold for every feature.
    statistic
        The ordinary least-squares t.
    tail
        The raw one-sided p-value, guarded against unequal variances.
    """

    score: Floats
    damping: Floats
    statistic: Floats
    tail: Floats


class Permutation:
    """Scores of features against the null residuals: observed, permuted within strata, and flipped."""

    def __init__(self, design: Design, residuals: Floats, weights: Floats, seed: int, n_draws: int) -> None:
        self.residualise, self._sample = Residualiser(design, weights), design.sample
        basis = self.residualise.basis.astype(np.float32)
        self._df = float(max(len(residuals) - len(basis) - 1, 1))
        self._scale = np.float32(np.sqrt(self._df + 1))
        self._room = np.maximum(self.residualise.room, 1e-6).astype(np.float32)

        generator, strata = np.random.default_rng([seed, 2**32]), design.sample.strata
        members, bounds = index_clusters(np.zeros(len(residuals), int) if strata is None else strata)
        stacked = np.tile((residuals / np.abs(residuals).max())[members].astype(np.float32), (n_draws + 1, 1))
        for first, last in itertools.pairwise(bounds):
            generator.permuted(stacked[1:, first:last], axis=1, out=stacked[1:, first:last])
        stacked = stacked if strata is None else stacked.take(np.argsort(members), axis=1)
        stacked -= (stacked @ basis.T) @ basis
        stacked *= self._scale / np.maximum(np.linalg.norm(stacked, axis=1, keepdims=True), 1e-30)
        self.observed_residuals, self.permuted_residuals = stacked[0], stacked[1:]
        # Centring shrinks a feature most where the large residuals are. Half their share offsets that.
        shrinkage = np.maximum(self._room - (stacked[0] / self._scale) ** 2 / 2, self._room / 2)
        self._inflated = stacked[0] / np.sqrt(shrinkage)
        self.flips = SignFlips(self._inflated, generator, n_draws)

    def observed(self, units: Floats, side: int) -> Scores:
        """The statistics of residualised features. They are NaN for a row of zeros."""
        sums = np.empty((6, len(units)))
        correlate(units, self.observed_residuals / self._scale, self._inflated, self._room, sums)
        slope, jackknifed, flipped, fourth, reverse, reverse_squares = np.where(sums[3] > 0, sums, np.nan)
        pooled, effective = np.maximum(1 - slope**2, 1e-7) / self._df, 1 / fourth
        size = side * slope if side else np.abs(slope)
        df = limit_df(self._sample, self._df, effective, 0)
        tail = stdtr(df, -size / np.sqrt(guard(jackknifed, pooled, effective)))
        if self._sample.binary:  # as in Welch's test: a few cases may vary more than the many controls
            reverse = np.maximum(reverse, 1e-15)
            df = np.clip(2 * reverse**2 / np.maximum(reverse_squares, 1e-30), 1, self._df)
            tail = np.maximum(tail, stdtr(df, -size * self._scale / np.sqrt(reverse)))
        damping = np.fmax(flipped / _MAX_FLIP_VARIANCE, 1.0) ** -0.5
        return Scores(slope * self._scale, damping, slope / np.sqrt(pooled), tail)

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
        # Keep at least 120 independent draws, for a feature that one part dominates.
        count = max(parts for parts in (1, 2, 4, 8) if parts == 1 or n_draws >= 120 * parts)
        signs = 2 * generator.integers(2, size=(len(residuals), -(-n_draws // count)), dtype=np.int8) - 1
        self._signed, self._mixer = residuals[:, None] * signs, hadamard(count, np.float32)
        self._bounds, self._n_draws = np.arange(count + 1) * len(residuals) // count, n_draws

    def apply(self, units: Floats) -> Floats:
        """Each row of `units` times the signed residuals, shaped (features, draws)."""
        sums = np.empty((len(units), len(self._mixer), self._signed.shape[1]), np.float32)
        for part, (first, last) in enumerate(itertools.pairwise(self._bounds)):
            np.matmul(units[:, first:last], self._signed[first:last], out=sums[:, part])
        return np.ascontiguousarray((self._mixer @ sums).reshape(len(units), -1)[:, : self._n_draws])
