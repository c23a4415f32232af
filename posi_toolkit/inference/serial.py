"""How many blocks a series can be cut into, from the persistence of its covariates and residuals."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from ..arrays import Floats
from ..data import Design
from ..engine import Fitter
from ..models import Block
from .null_model import ratio

_CLOSELY_READ = 16  # the columns with the largest first autocorrelation, whose later lags count too
# At an autocorrelation of 0.8 this gives the usual count, at which such series were calibrated.
_BLOCK_FACTOR = 1.8


def affordable_blocks(design: Design, model: Sequence[int], covariates: Iterable[Floats]) -> float:
    """The most blocks that leave nearly all of the scores' dependence within blocks.

    A score is a covariate times a residual of `model`, so its autocorrelations are about the products of
    theirs. `covariates` yields columns, and a constant one stands for the intercept.
    """
    sample = design.sample
    order, firsts = (
        np.argsort(sample.rows, kind="stable"),
        np.unique(np.sort(sample.rows), return_index=True)[1],
    )
    slopes = Fitter.of(design).fitted_rows(Block.of([model]))[0, 2]
    residuals, n = np.add.reduceat(np.nan_to_num(slopes)[order], firsts), len(firsts)
    persistent = np.zeros((0, n))
    for columns in covariates:
        persistent = np.vstack([persistent, _centred(columns[:, order[firsts]])])
        persistent = persistent[np.argsort(-_first_lag(persistent))[:_CLOSELY_READ]]
    if not len(persistent) or not residuals.any():
        return np.inf

    # A sample's autocorrelation is too low: by Kendall's bias, and more for each persistent covariate fitted.
    of_x, of_residuals = _autocorrelations(persistent), _autocorrelations(_centred(residuals[None]))[0]
    x, own = float(of_x[:, 0].max()), float(of_residuals[0])
    fitted = np.maximum(
        _first_lag(_centred(design.columns[list(model)][design.intercept :, order[firsts]])), 0
    )
    first = min(x + (1 + 3 * x) / n, 1.0) * min(own + (1 + 3 * own + 2 * own * float(fitted.sum())) / n, 1.0)

    # Blocks of length L miss a share 2 sum(lag * product) / (L * (1 + 2 sum(product))) of the variance. The
    # first lag gives that for an autoregression, and the rest catch persistence that lies under noise.
    products = of_x * of_residuals
    seen = 2 * products @ np.arange(1, products.shape[1] + 1) / (1 + 2 * products.sum(axis=1))
    memory = max(seen.max(), 2 * first / max(1 - first**2, 1e-9), 1e-9)
    return _BLOCK_FACTOR * (n / (4 * memory)) ** (2 / 3)


def _centred(columns: Floats) -> Floats:
    """Less their means, with zeros in any gaps. A constant becomes ones: it is as persistent as can be."""
    present = ~np.isnan(columns)
    known = np.where(present, columns, 0.0)
    centred = (known - ratio(known.sum(axis=1), present.sum(axis=1))[:, None]) * present
    return np.where((columns == 1).all(axis=1, keepdims=True), 1.0, centred)


def _first_lag(series: Floats) -> Floats:
    return ratio(np.einsum("ji,ji->j", series[:, 1:], series[:, :-1]), np.einsum("ji,ji->j", series, series))


def _autocorrelations(series: Floats) -> Floats:
    """From lag 1, and zero from the first lag at which they are within noise of it."""
    n = series.shape[1]
    length = next_fast_len(2 * n)
    sums = irfft(np.abs(rfft(series, length)) ** 2, length)[:, : max(n // 2, 2)]
    found = ratio(sums[:, 1:], sums[:, :1])
    return found * np.logical_and.accumulate(found > 1 / np.sqrt(n), axis=1)
