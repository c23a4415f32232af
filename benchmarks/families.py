"""Every family through every call, against logistic regression; and the gain from a second core.

python benchmarks/families.py
"""

from timing import ONE_THREAD, covariates, fastest, outcome  # isort: skip

from functools import partial

import numpy as np
import pandas as pd

import posi_toolkit as pt
from posi_toolkit.losses import exp

LINEX = pt.Loss(lambda eta, y: exp(eta - y) - eta, lambda eta, y: (exp(eta - y) - 1, exp(eta - y)))
FAMILIES = {
    "logistic": ("binomial", "binary"),
    "linear": ("gaussian", "normal"),
    "Poisson": ("poisson", "count"),
    "probit": ("probit", "binary"),
    "Gamma": ("gamma", "positive"),
    "negative binomial": (pt.NegativeBinomial(0.5), "count"),
    "pseudo-Huber": (pt.PseudoHuber(1.3), "normal"),
    "a user's loss": (LINEX, "normal"),
    "Cox": ("cox", "survival"),
}
# name: (call, rows, columns)
JOBS = {
    "fit 300 x 5": (pt.fit, 300, 5),
    "fit 200,000 x 20": (pt.fit, 200_000, 20),
    "posi 700 x 11": (partial(pt.posi, **ONE_THREAD), 700, 11),
    "screen 700 x 8,000": (partial(pt.screen, **ONE_THREAD), 700, 8000),
    "fits only 700 x 8,000": (partial(pt.screen, n_resamples=0, **ONE_THREAD), 700, 8000),
}


def by_family(rng):
    milliseconds = {}
    for job, (call, n, p) in JOBS.items():
        X = covariates(rng, n, p)
        runs = [partial(call, X, outcome(rng, kind, X), family=family) for family, kind in FAMILIES.values()]
        milliseconds[job] = 1000 * fastest(*runs, rounds=4)
    table = pd.DataFrame(milliseconds, list(FAMILIES))
    print("Milliseconds", table.round(1).to_string(), sep="\n")
    print("\nRelative to logistic", (table / table.loc["logistic"]).round(2).to_string(), sep="\n")


def two_cores(rng):
    print("\nTwo cores against one")
    for name, call, family, kind, p in [
        ("linear posi, 18 terms", pt.posi, "gaussian", "normal", 18),
        ("logistic posi, 13 terms", pt.posi, "binomial", "binary", 13),
        ("logistic screen, 50,000 features", pt.screen, "binomial", "binary", 50_000),
    ]:
        X = covariates(rng, 1000, p)
        run = partial(call, X, outcome(rng, kind, X), family=family, progress=False)
        one, two = fastest(partial(run, n_jobs=1), partial(run, n_jobs=2), rounds=3)
        print(f"{name}: {one:.2f} s and {two:.2f} s, {one / two:.2f}x")


if __name__ == "__main__":
    by_family(np.random.default_rng(0))
    two_cores(np.random.default_rng(0))
