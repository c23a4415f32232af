"""The permutation half of the default screening test (Freedman and Lane's scheme)."""

import itertools

import numpy as np

from ..arrays import Floats, Integers
from ..data import Design, Sample
from ..engine import Fitter
from ..engine.weighting import varies_by_model
from ..engine.workspace import index_clusters
from ..errors import InputError
from ..kernels import state
from ..kernels.permutation import studentise
from ..losses import SingleIndex
from ..models import Block
from .residuals import Residualiser

MAX_CELLS = 2**28
_AUTO_MAX_ROWS = 10_000


def obstacle(sample: Sample, n_draws: int) -> str | None:
    """Why the rows cannot be permuted, if they cannot."""
    reasons = {
        "cluster or serial": sample.clusters is not None,
        "weights": sample.weighted or varies_by_model(sample),
        "trials": sample.repeats.max() > 1,
        "an offset": sample.has_offset,
        "(start, stop] rows": sample.start is not None,
        f"more than {MAX_CELLS:,} rows times resamples": len(sample) * n_draws > MAX_CELLS,
    }
    return next((reason for reason, present in reasons.items() if present), None)


def choose_permutation(
    test: str, design: Design, fitter: Fitter, seed: int, n_draws: int
) -> "Permutation | None":
    """The permutation test, if `test` asks for it, or is "auto" and it is valid and of use."""
    if test not in ("auto", "permutation", "multiplier"):
        raise InputError(f"test must be 'auto', 'permutation' or 'multiplier', not {test!r}.")
    sample = design.sample
    if test == "multiplier" or not n_draws or (test == "auto" and len(sample) > _AUTO_MAX_ROWS):
        return None
    reason = obstacle(sample, n_draws)
    null = None if reason else _null_residuals(design, fitter)
    if null is not None:
        return Permutation(design, *null, seed, n_draws)
    if test == "permutation":
        reason = reason or "a null model that is separated, perfect or too large for the rows"
        raise InputError(f"test='permutation' is not valid with {reason}. Use test='multiplier'.")
    return None


def _null_residuals(design: Design, fitter: Fitter) -> tuple[Floats, Floats] | None:
    """The Pearson residuals (for Cox, martingale residuals) of the covariates' fit, and the rows' weights."""
    sample, n = design.sample, len(design.sample)
    # A column of zeros changes nothing, and gives a model even where there are no covariates.
    fits = fitter.covering_all().run(Block.of([range(len(design.names) + 1)]), np.zeros((1, n)))
    broken = [state.SEPARATED, state.PERFECT_FIT, state.TOO_FEW_ROWS, state.NOT_CONVERGED]
    if np.isin(fits.table[:, state.STATUS], broken).any() or n < fits.table[0, state.RANK] + 3:
        return None
    rows = fits.workspace.rows
    if not rows.slope.any():
        return None
    weights = (
        sample.family.information(rows.eta[:n]) if isinstance(sample.family, SingleIndex) else np.ones(n)
    )
    weights = np.maximum(weights, 1e-12 * weights.mean())
    return -rows.slope[:n] / np.sqrt(weights), weights


class Permutation:
    """Statistics of features against the null residuals, as observed and as permuted within strata."""

    def __init__(self, design: Design, residuals: Floats, weights: Floats, seed: int, n_draws: int) -> None:
        self.residualise = Residualiser(design, weights)
        basis = self.residualise.basis.astype(np.float32)
        self.df = float(max(len(residuals) - len(basis) - 1, 1))
        self._room = self.residualise.room.astype(np.float32)

        generator, strata = np.random.default_rng([seed, 2**32]), design.sample.strata
        members, bounds = index_clusters(np.zeros(len(residuals), int) if strata is None else strata)
        stacked = np.tile((residuals / np.abs(residuals).max())[members].astype(np.float32), (n_draws + 1, 1))
        for first, last in itertools.pairwise(bounds):
            generator.permuted(stacked[1:, first:last], axis=1, out=stacked[1:, first:last])
        stacked = stacked if strata is None else stacked.take(np.argsort(members), axis=1)
        stacked -= (stacked @ basis.T) @ basis
        stacked /= np.maximum(np.linalg.norm(stacked, axis=1, keepdims=True), 1e-30)
        self.observed_residuals, self.permuted_residuals = stacked[:1], stacked[1:]

    def observed(self, units: Floats) -> Floats:
        """The guarded t of each residualised feature."""
        everyone = np.arange(len(units))
        return self._statistics(units, self.observed_residuals, everyone, np.zeros(len(units)), 0, False)[
            :, 0
        ].astype(float)

    def draws(self, units: Floats, order: Integers, floors: Floats, side: int, records_only: bool) -> Floats:
        """The same under each permutation, shaped (features, draws). See `studentise` for what is exact."""
        return self._statistics(units, self.permuted_residuals, order, floors, side, records_only)

    def influences(self, units: Floats) -> Floats:
        """The statistics' own influences, of length 1, for features whose models have no finite fit."""
        residuals = self.observed_residuals[0]
        influences = units * (residuals - (units @ residuals)[:, None] * units)
        return influences / np.maximum(np.linalg.norm(influences, axis=1, keepdims=True), 1e-30)

    def _statistics(
        self, units: Floats, residuals: Floats, order: Integers, floors: Floats, side: int, records_only: bool
    ) -> Floats:
        draws = units @ residuals.T
        buffers = np.empty((2, len(residuals)), np.float32), np.empty(units.shape[1], np.float32)
        studentise(
            draws,
            units,
            residuals,
            self._room,
            self.df,
            order,
            floors.astype(float),
            side,
            records_only,
            *buffers,
        )
        return draws
