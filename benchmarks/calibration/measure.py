"""Run one cell, through public calls only."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata
from threadpoolctl import threadpool_limits

import posi_toolkit as pt

from .populations import (
    N_STRONG,
    N_TERMS,
    Sample,
    as_observed,
    draw_regression,
    draw_screen,
    family_of,
    shape_columns,
)
from .real import TABLES, draw_expression, draw_table
from .scenarios import Cell

N_RESAMPLES = 499
N_PLANTED = 6
COLLECTIONS: dict[str, dict[str, Any]] = {"subsets": {"max_size": 3}, "focus": {"focus": ["x0"]}}
COLLECTIONS |= {
    task: {"focus": ["x0"], "models": [[f"x{j}" for j in range(count)]]}
    for task, count in N_TERMS.items()
    if task.startswith("one")
}
_STRENGTHS = {"rare": 7.0, "sparse": 12.0, "factor": 7.0}  # of planted signals, times the root of n
_TARGET_ROWS = 300  # times n, so a target is off by about 0.06 standard errors


def measure(cell: Cell, replicates: int, seed: int) -> dict[str, float]:
    """The cell's figures. Rates are percentages."""
    rng = cell.generator(seed)
    with warnings.catch_warnings(action="ignore", category=pt.PosiWarning), threadpool_limits(1):
        if cell.task == "screen":
            runs = [_screen_once(cell, rng) for _ in range(replicates)]
        else:
            targets = find_targets(cell, rng)
            runs = [_posi_once(cell, rng, targets) for _ in range(replicates)]
    columns = {key: np.array([run[key] for run in runs]) for key in runs[0]}
    figures = {}
    for prefix in ("", "textbook_"):
        # Scaling every interval by the 95% point of these gives exactly 95% coverage.
        reaches = columns.pop(prefix + "reach")
        figures[prefix + "coverage"] = 100 * np.mean(reaches <= 1)
        figures[prefix + "width"] = 1 / (np.quantile(reaches, 0.95) or np.nan)
    return figures | {key: 100 * values.mean() for key, values in columns.items()}


def settings(cell: Cell, rng: np.random.Generator) -> dict[str, Any]:
    seed = int(rng.integers(2**31))
    return {
        "family": family_of(cell),
        "n_resamples": N_RESAMPLES,
        "rng": seed,
        "n_jobs": 1,
        "progress": False,
    }


def draw(cell: Cell, rng: np.random.Generator, n: int) -> Sample:
    return (draw_table if cell.design in TABLES else draw_regression)(cell, rng, n) | COLLECTIONS[cell.task]


def find_targets(cell: Cell, rng: np.random.Generator) -> np.ndarray:
    """Every submodel's population minimiser, from one huge sample."""
    huge = draw(cell, rng, _TARGET_ROWS * cell.n) | {"cluster": None, "serial": False, "n_resamples": 19}
    if cell.family == "poisson":  # independent multiplicative effects leave its slopes as they are
        huge.pop("strata", None)
    table = pt.posi(**settings(cell, rng) | huge).to_frame()
    assert (table.status == "ok").all()
    return table.estimate.to_numpy()


def draw_planted(cell: Cell, rng: np.random.Generator) -> tuple[Sample, np.ndarray, slice]:
    """A screen whose last features are weak signals, its null residuals, and where its null features are."""
    if cell.response == "permuted":
        sample = draw_expression(cell, rng)
    elif cell.design in ("sparse", "factor", "gaps"):
        sample = draw_screen(cell, rng, 20 if cell.design == "factor" else 100)
    else:
        sample = draw_screen(cell, rng, 1000 if cell.n < 200 else 500 if cell.n < 1000 else 250)
    # The signals are drawn given the response, which leaves the other features' law as it was.
    residuals = _null_residuals(cell, sample)
    scores = ndtri(rankdata(residuals) / (len(residuals) + 1))
    strength = _STRENGTHS.get(cell.design, 4.5) / len(scores) ** 0.5
    latent = strength * ((scores - scores.mean()) / scores.std())[:, None]
    latent = (latent + rng.standard_normal((len(scores), N_PLANTED))) / np.hypot(1, strength)
    sample["X"][:, -N_PLANTED:] = shape_columns(cell.design, latent.reshape(-1, 1)).reshape(latent.shape)
    sample["X"] = as_observed(cell, rng, sample["X"], residuals)
    return sample, residuals, slice(N_STRONG * (cell.response == "strong"), -N_PLANTED)


def _posi_once(cell: Cell, rng: np.random.Generator, targets: np.ndarray) -> dict[str, float]:
    arguments = draw(cell, rng, cell.n) | settings(cell, rng)
    default, textbook = pt.posi(**arguments).to_frame(), pt.posi(**arguments, variance="hc0").to_frame()
    return {
        "reach": reach(default, targets),
        "textbook_reach": reach(textbook, targets),
        "unbounded": np.isinf(default.upper.to_numpy()).mean(),
    }


def _screen_once(cell: Cell, rng: np.random.Generator) -> dict[str, float]:
    sample, residuals, null = draw_planted(cell, rng)
    arguments = sample | settings(cell, rng)
    result = pt.screen(**arguments)
    default = result.to_frame()
    # The textbook recipe has the same critical value, so it needs no draws of its own.
    textbook = pt.screen(**arguments | {"n_resamples": 0}, variance="hc0").to_frame()
    margin = result.critical_value * textbook.std_error.to_numpy()
    rejections = {
        "": default.p_adjusted.to_numpy() <= 0.05,
        "textbook_": np.abs(textbook.estimate.to_numpy()) > margin,
    }
    if cell.rows in ("independent", "covariates") and cell.design not in ("factor", "gaps"):
        rejections["plain_"] = plain_permutation(sample, residuals, rng)
    figures = {
        "reach": reach(default[null], 0.0),
        "textbook_reach": reach(
            textbook.assign(lower=textbook.estimate - margin, upper=textbook.estimate + margin)[null], 0.0
        ),
        "unbounded": np.isinf(default.upper.to_numpy()).mean(),
    }
    for prefix, rejected in rejections.items():
        figures |= {prefix + "error": rejected[null].any(), prefix + "power": rejected[-N_PLANTED:].mean()}
    return figures


def reach(table: pd.DataFrame, targets: Any) -> float:
    """The largest error, as a share of the interval's margin on that side. An unbounded interval covers."""
    estimate, lower, upper = (table[name].to_numpy() for name in ("estimate", "lower", "upper"))
    margins = np.where(targets < estimate, estimate - lower, upper - estimate)
    bounded = np.isfinite(margins)
    return float(np.max(np.abs(estimate - targets)[bounded] / margins[bounded], initial=0))


def _null_residuals(cell: Cell, sample: Sample) -> np.ndarray:
    """Pearson or martingale residuals of the model without features."""
    y, mean = sample["y"], np.ones(len(sample["X"]))
    if "adjust" in sample:
        mean = pt.fit(sample["adjust"], y, family=family_of(cell)).predict().to_numpy()
    elif cell.family != "cox":
        exposure = np.exp(sample.get("offset", 0.0))
        return (y - exposure * np.mean(y) / np.mean(exposure)) / np.sqrt(exposure)
    if cell.family == "cox":
        order = np.argsort(y.time)
        times, risks = y.time[order], np.cumsum(mean[order][::-1])[::-1]
        hazard = np.cumsum(y.event[order] / risks[np.searchsorted(times, times)])
        return y.event - mean * hazard[np.searchsorted(times, y.time, "right") - 1]
    variances = {"gaussian": 1.0, "poisson": mean, "negbin": mean, "gamma": mean**2}
    variance = variances.get(cell.family, mean * (1 - mean))
    return (y - mean) / np.sqrt(np.maximum(variance, 1e-12))


def plain_permutation(sample: Sample, residuals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The features that the usual max-T test rejects: correlations with permuted null residuals."""
    covariates = np.column_stack(
        [np.ones(len(residuals)), sample.get("adjust", np.empty((len(residuals), 0)))]
    )
    basis = np.linalg.qr(covariates)[0].astype(np.float32)

    def standardise(columns: np.ndarray) -> np.ndarray:
        columns = columns - basis @ (basis.T @ columns)
        lengths = np.sqrt(np.einsum("ij,ij->j", columns, columns))
        return columns / np.where(lengths > 1e-3, lengths, np.inf)

    stacked = np.tile(residuals.astype(np.float32), (N_RESAMPLES + 1, 1))
    rng.permuted(stacked[1:], axis=1, out=stacked[1:])
    sizes = np.abs(standardise(stacked.T).T @ standardise(sample["X"].astype(np.float32)))
    return sizes[0] > np.sort(sizes[1:].max(axis=1))[-(N_RESAMPLES + 1) // 20] * (1 + 1e-5)
