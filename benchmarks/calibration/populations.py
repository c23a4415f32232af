"""Simulated populations. A sample is a dict of keyword arguments for `posi` or `screen`."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import log_ndtr, ndtri

import posi_toolkit as pt

from .scenarios import Cell

Sample = dict[str, Any]

N_TERMS = {"subsets": 10, "focus": 7} | {f"one{k}": k for k in (20, 30, 40, 50, 60, 80)}
N_COVARIATES = 3
N_STRONG = 5
_CLUSTER_SIZE = 10
_SET_SIZES = {"pairs": 2, "sets5": 5}
_CARRIERS = 0.02
_LEVEL_SHARES = [0.6, 0.25, 0.1, 0.03, 0.02]


def family_of(cell: Cell) -> Any:
    if cell.family == "huber":
        return pt.PseudoHuber()
    return pt.NegativeBinomial(alpha=0.5) if cell.family == "negbin" else cell.family


def shape_columns(design: str, latent: np.ndarray) -> np.ndarray:
    """Standard normal columns in the shape of a design. A factor's levels are numbered from the commonest."""
    if design == "sparse":
        return 1.0 * (latent > ndtri(1 - _CARRIERS))
    if design == "factor":
        return 1.0 * np.searchsorted(ndtri(np.cumsum(_LEVEL_SHARES[:-1])), latent)
    if design == "skewed":  # truncated, or a log-linear mean would have no expectation
        return (np.exp(0.7 * np.minimum(latent, 3.5)) - 1.28) / 1.01
    if design != "rare":
        return latent
    columns = latent.copy()
    columns[:, 0::3] = ((latent[:, 0::3] > ndtri(0.9)) - 0.1) / 0.3
    columns[:, 2::3] = np.sign(latent[:, 2::3])
    return columns


def draw_regression(cell: Cell, rng: np.random.Generator, n: int) -> Sample:
    """A few correlated terms, of which the first three matter."""
    latent, sample = _draw_rows(cell, rng, n, N_TERMS[cell.task] + 1)
    X = shape_columns(cell.design, _autoregress(latent[:, 1:], 0.5, axis=1))
    eta = X[:, :3] @ [0.3, -0.3, 0.2] * (4 if cell.response == "steep" else 1)
    if cell.response == "curved":
        eta += 0.6 * np.abs(X[:, 1]) - 0.5 + 0.5 * np.tanh(X[:, 0] * X[:, 2])
    return sample | {"X": X} | _respond(cell, rng, sample, eta, X[:, 0], latent[:, 0])


def draw_screen(cell: Cell, rng: np.random.Generator, n_features: int) -> Sample:
    """Features whose slopes are all zero, after `N_STRONG` others if the response is "strong"."""
    latent, sample = _draw_rows(cell, rng, cell.n, n_features + N_COVARIATES + 2)
    noise, factor, covariates, own = np.split(latent, [1, 2, 2 + N_COVARIATES], axis=1)
    eta, driver = np.zeros(len(latent)), shape_columns(cell.design, factor)[:, 0]
    if cell.design == "subgroup":  # a noisy fifth of the rows, in which alone the features are independent
        noisy = rng.random(len(latent)) < 0.2
        X, driver = np.where(noisy[:, None], own, 0.9**0.5 * factor + 0.1**0.5 * own), 6.0 * noisy
    else:
        X = shape_columns(cell.design, 0.5 * factor + 0.75**0.5 * own)
    if cell.rows == "covariates":
        sample["adjust"] = covariates if cell.design == "sparse" else shape_columns(cell.design, covariates)
        eta += sample["adjust"] @ [0.4, -0.3, 0.2]
    if cell.response == "strong":
        X[:, :N_STRONG] = shape_columns(cell.design, own[:, :N_STRONG])
        eta += X[:, :N_STRONG].sum(axis=1)
    sample |= _respond(cell, rng, sample, eta, driver, noise[:, 0])
    if cell.design == "spread":  # the features have the same mean in cases, and twice the deviation
        X *= 1 + sample["y"][:, None]
    return sample | {"X": X}


def as_observed(cell: Cell, rng: np.random.Generator, X: np.ndarray, residuals: np.ndarray) -> Any:
    """A screen's features as factors, or with gaps: mostly where the response is below its prediction."""
    if cell.design == "factor":
        return pd.DataFrame(X.astype(int)).add_prefix("x").astype("category")
    if cell.design == "gaps":
        return np.where(rng.random(X.shape) < np.where(residuals < 0, 0.6, 0.1)[:, None], np.nan, X)
    return X


def _autoregress(values: np.ndarray, rho: float, axis: int) -> np.ndarray:
    """Independent standard normals as a stationary AR(1) series along an axis."""
    innovations = values * (1 - rho**2) ** 0.5
    np.moveaxis(innovations, axis, 0)[0] = np.moveaxis(values, axis, 0)[0]
    return lfilter([1.0], [1.0, -rho], innovations, axis=axis)


def _draw_rows(cell: Cell, rng: np.random.Generator, n: int, width: int) -> tuple[np.ndarray, Sample]:
    """Independent standard normal columns with the cell's dependence between rows, and its arguments."""
    if cell.rows in ("clusters", "uneven"):  # half of every column's variance lies between clusters
        count = n // _CLUSTER_SIZE
        sizes = np.ceil(rng.lognormal(1.93, 0.8, count)) if cell.rows == "uneven" else _CLUSTER_SIZE
        cluster = np.repeat(np.arange(count), np.asarray(sizes, int))
        shared = rng.standard_normal((count, width))[cluster]
        return (shared + rng.standard_normal(shared.shape)) * 0.5**0.5, {"cluster": cluster}
    latent = rng.standard_normal((n, width))
    if cell.rows.startswith("ar"):
        return _autoregress(latent, float(cell.rows[2:]), axis=0), {"serial": True}
    if cell.rows in _SET_SIZES:
        return latent, {"strata": np.arange(n) // _SET_SIZES[cell.rows]}
    if cell.rows == "sampling":
        return latent, {"weights": rng.lognormal(0, 0.7, n)}
    return latent, {"offset": rng.normal(0, 0.7, n)} if cell.rows == "offset" else {}


def _respond(
    cell: Cell,
    rng: np.random.Generator,
    sample: Sample,
    eta: np.ndarray,
    driver: np.ndarray,
    noise: np.ndarray,
) -> Sample:
    """The response, from standard normal noise. If "unequal", the noise's scale grows with `driver`."""
    eta, skewed = eta + sample.get("offset", 0.0), cell.response == "skewed"
    scarce = cell.response == "scarce"  # about 2% of the rows have an event
    if "strata" in sample:
        eta = eta + rng.standard_normal(sample["strata"].max() + 1)[sample["strata"]]
    scale = (1 + np.abs(driver) / 2 if cell.design == "subgroup" else 0.4 + 0.75 * np.abs(driver)) ** (
        cell.response == "unequal"
    )
    if cell.family in ("gaussian", "huber"):
        y = eta + scale * (np.exp(noise) if skewed else noise)
        return {"y": y} | ({"weights": scale**-2} if cell.rows == "precision" else {})
    if cell.family in ("binomial", "probit"):  # if skewed, about 15% are cases
        error = noise if cell.family == "probit" else log_ndtr(noise) - log_ndtr(-noise)
        threshold = (2.3 if cell.family == "probit" else 4.0) if scarce else 1.75 * skewed
        return {"y": (eta + scale * error > threshold).astype(float)}
    if cell.family == "cox":  # about a third are censored
        time = (-log_ndtr(noise)) ** np.minimum(scale, 3) * np.exp(-eta)
        end = rng.exponential(0.02 if scarce else 2, len(eta))
        return {"y": pt.Surv(np.minimum(time, end), time <= end)}
    exact = cell.response in ("right", "curved") and not {"cluster", "serial"} & {*sample}
    frailty = 0.0 if exact else 0.9 if skewed else 0.6 * np.minimum(scale, 1.5)
    mean = np.exp((-4.0 if scarce else 0.5) + eta + frailty * noise - frailty**2 / 2)
    if cell.family != "poisson":
        mean *= rng.gamma(2, 0.5, len(eta))
    return {"y": mean if cell.family == "gamma" else rng.poisson(mean).astype(float)}
