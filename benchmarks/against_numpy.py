"""`posi` and `screen` beside batched NumPy, on one thread, with 1,000 draws.

    python benchmarks/against_numpy.py [--seed N] [--stretch F]

The last column is the time that the single-precision matrix product alone would take at this
machine's peak, as a share of ours. Linear collections do not need that product.
"""

from timing import ONE_THREAD, covariates, fastest, outcome  # isort: skip

import argparse
import math

import numpy as np
import numpy_peer

import posi_toolkit as pt

DRAWS = 1000
# name: (family, rows, columns, largest model or None for a screen, covariates)
JOBS = {
    "linear, all subsets of 15": ("gaussian", 1000, 15, 15, 0),
    "the same, 10,000 rows": ("gaussian", 10_000, 15, 15, 0),
    "linear, up to 3 of 50": ("gaussian", 1000, 50, 3, 0),
    "logistic, all subsets of 12": ("binomial", 1000, 12, 12, 0),
    "linear screen of 50,000": ("gaussian", 1000, 50_000, None, 0),
    "logistic screen of 20,000": ("binomial", 1000, 20_000, None, 0),
    "the same, 5 covariates": ("binomial", 1000, 20_000, None, 5),
}


def peak_flops():
    left, right, out = np.ones((3, 3000, 3000), np.float32)
    return 2 * 3000**3 / fastest(lambda: np.matmul(left, right, out=out))[0]


def compare(name, rng, stretch, peak):
    family, n, p, largest, q = JOBS[name]
    n, linear = round(n * stretch), family == "gaussian"
    X, adjust = covariates(rng, n, p), rng.normal(size=(n, q))
    y, critical = outcome(rng, "normal" if linear else "binary", X), [0.0, 0.0]
    options = {"family": family, "n_resamples": DRAWS, **ONE_THREAD}

    def ours():
        if largest:
            critical[0] = pt.posi(X, y, max_size=largest, **options).critical_value
        else:
            critical[0] = pt.screen(
                X, y, adjust=adjust if q else None, test="multiplier", **options
            ).critical_value

    def theirs():
        G = rng.standard_normal((n, DRAWS))
        if largest:
            maxima = (numpy_peer.linear_subsets if linear else numpy_peer.logistic_subsets)(X, y, largest, G)
        else:
            maxima = (
                numpy_peer.linear_screen(X, y, G) if linear else numpy_peer.logistic_screen(X, y, adjust, G)
            )
        critical[1] = np.quantile(maxima, 0.95)

    own, peer = fastest(ours, theirs)
    coefficients = sum(size * math.comb(p, size) for size in range(largest + 1)) if largest else p
    share = "" if largest and linear else f"; {2 * coefficients * n * DRAWS / peak / own:.0%} of peak"
    agreement = "K {:.2f} and {:.2f}".format(*critical)
    print(f"{name}: {own:.3f} s, NumPy {peer:.3f} s, {peer / own:.1f}x; {agreement}{share}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stretch", type=float, default=1.0, help="scales the number of rows")
    arguments, peak = parser.parse_args(), peak_flops()
    print(f"single-precision product: {peak / 1e9:.0f} GFLOP/s")
    for job in JOBS:
        compare(job, np.random.default_rng(arguments.seed), arguments.stretch, peak)
