"""How many blocks a series can be cut into, from the persistence of its covariates and residuals."""

from collections.abc import Iterable

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from ..arrays import Floats, ratio
from ..engine import Fitter
from ..models import Block

_CLOSELY_READ = 16  # the columns with the largest first autocorrelation, whose later lags count too
# At an autocorrelation of 0.8 this gives the usual count, at which such series were calibrated.
_BLOCK_FACTOR = 1.8
_LEAST_MEMORY = 1e-9  # keeps the count finite for white noise, and above zero for a random walk
_NEARLY_CENTRED = 0.95  # the share of a column's sum of squares that is left without its mean


class Persistence:
    """The residuals of the one model in `block`, in the caller's order.

    A score is a covariate times a residual, so its autocorrelations are about the products of theirs.
    """

    def __init__(self, fitter: Fitter, block: Block) -> None:
        self._places = fitter.sample.firsts
        slopes = np.nan_to_num(fitter.unweighted().fitted_rows(block)[1].slopes[0])
        residuals = np.bincount(fitter.sample.places, slopes).astype(float)
        self._lags = _autocorrelations(_centred(residuals[None]))[0]
        # A sample's autocorrelation is too low: by Kendall's bias, and more for each persistent covariate.
        fitted = np.maximum(_first_lag(_centred(fitter.columns[block.members][:, self._places])), 0).sum()
        first = float(self._lags[0])
        self._first = min(first + (1 + (3 + 2 * float(fitted)) * first) / len(residuals), 1.0)

    def blocks(self, covariates: Iterable[Floats], has_constant: bool, level: bool = False) -> float:
        """The most blocks that leave nearly all of the dependence of some covariates' scores within blocks.

        `level` adds the intercept's score. Without a constant in the model, any covariate whose mean is not
        near zero takes the intercept's part.
        """
        n = len(self._places)
        persistent = np.zeros((0, n))
        for columns in covariates:
            centred = _centred(columns[:, self._places])
            if not has_constant:
                squares = np.nansum(columns[:, self._places] ** 2, axis=1)
                level |= bool(((centred**2).sum(axis=1) < _NEARLY_CENTRED * squares).any())
            persistent = np.vstack([persistent, centred])
            persistent = persistent[np.argsort(-_first_lag(persistent))[:_CLOSELY_READ]]
        lags = _autocorrelations(np.vstack([persistent, np.full(n, float(level))]))
        first = float(lags[:, 0].max())
        first = min(first + (1 + 3 * first) / n, 1.0) * self._first

        # Blocks of length L miss a share 2 sum(lag * product) / (L * (1 + 2 sum(product))) of the variance.
        # The first lag gives that for an autoregression, and the rest catch persistence under noise.
        products = lags * self._lags
        seen = 2 * products @ np.arange(1, products.shape[1] + 1) / (1 + 2 * products.sum(axis=1))
        memory = max(seen.max(), 2 * first / max(1 - first**2, _LEAST_MEMORY), _LEAST_MEMORY)
        return _BLOCK_FACTOR * (n / (4 * memory)) ** (2 / 3)


def _centred(columns: Floats) -> Floats:
    """Less their means, with zeros in any gaps. A constant leaves no rounding."""
    present = ~np.isnan(columns)
    known = np.where(present, columns - np.fmax.reduce(columns, axis=1, keepdims=True), 0.0)
    return (known - ratio(known.sum(axis=1), present.sum(axis=1))[:, None]) * present


def _first_lag(series: Floats) -> Floats:
    return ratio(np.einsum("ji,ji->j", series[:, 1:], series[:, :-1]), np.einsum("ji,ji->j", series, series))


def _autocorrelations(series: Floats) -> Floats:
    """From lag 1, and zero from the first lag at which they are within noise of it."""
    n = series.shape[1]
    length = next_fast_len(2 * n)
    sums = irfft(np.abs(rfft(series, length)) ** 2, length)[:, : max(n // 2, 2)]
    found = ratio(sums[:, 1:], sums[:, :1])
    return found * np.logical_and.accumulate(found > 1 / np.sqrt(n), axis=1)
