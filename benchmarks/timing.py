"""What the speed benchmarks share. Import it first: it holds BLAS to one thread."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
os.environ["NUMBA_NUM_THREADS"] = os.environ["RAYON_NUM_THREADS"] = "1"  # for the peers that use them
# Where these are set, they make OpenBLAS use an older processor's kernels.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import time

import numpy as np

import posi_toolkit as pt

ONE_THREAD = {"n_jobs": 1, "progress": False, "rng": 0}


def fastest(*jobs, rounds=5):
    """The least wall time of each job. The jobs take turns, so that they meet the same conditions."""
    seconds = np.full(len(jobs), np.inf)
    for _ in range(rounds):
        for position, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            seconds[position] = min(seconds[position], time.perf_counter() - start)
    return seconds


def covariates(rng, n, p):
    """Standard normal columns, each correlated 0.5 with the last, stored column by column."""
    X = rng.standard_normal((p, n)).T
    for j in range(1, p):
        X[:, j] = 0.5 * X[:, j - 1] + np.sqrt(0.75) * X[:, j]
    return X


def outcome(rng, kind, X):
    """A response that depends on two of the columns."""
    eta = 0.5 * X[:, 0] - 0.3 * X[:, 2]
    if kind == "survival":
        return pt.Surv(rng.exponential(np.exp(-eta)), rng.random(len(eta)) < 0.7)
    return {
        "normal": lambda: rng.normal(eta),
        "binary": lambda: 1.0 * (rng.logistic(eta) > 0),
        "count": lambda: rng.poisson(np.exp(eta)),
        "positive": lambda: rng.gamma(2, np.exp(eta)),
    }[kind]()
