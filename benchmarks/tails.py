"""How often a screen's raw p-values fall below 1e-3, 1e-4 and 1e-5 under the null, over the level.

    python -m benchmarks.tails [FEATURES] [PATTERN]

Then 5e-8, which no simulation reaches, from every outcome of some two-by-two tables and its exact chance.
"""

import re
import sys
import warnings

import numpy as np
from scipy import stats

import posi_toolkit as pt

LEVELS = np.array([1e-3, 1e-4, 1e-5])
ROWS, AT_ONCE = 1000, 2000

# family, features, outcome, rows
SETTINGS = """
binomial rare    rare    plain
binomial rare    rare    covariate
binomial rare    rare    weights
binomial rare    rare    case-control
binomial rare    rare    clusters
binomial skewed  rare    plain
binomial skewed  rare    offset
binomial spread  rare    plain
binomial rare    common  pairs
binomial normal  common  pairs
probit   counts  rare    covariate
poisson  rare    rare    offset
poisson  rare    common  plain
poisson  spread  common  plain
cox      spread  rare    plain
poisson  skewed  rare    covariate
poisson  spread  rare    plain
cox      rare    rare    covariate
cox      rare    common  plain
cox      skewed  rare    plain
cox      counts  rare    weights
gaussian rare    common  plain
gaussian skewed  common  weights
gaussian rare    unequal plain
gamma    rare    common  covariate
poisson  rare    hidden  plain
"""


def draw(rng, family, features, outcome, rows):
    """The arguments of a screen whose features are all null."""
    z, options = rng.normal(size=ROWS), {}
    noisy = (
        rng.random(ROWS) < 0.1
    )  # for "unequal" and "hidden": these rows vary more, and hold all the carriers
    eta = np.full(ROWS, -3.7 if outcome == "rare" else 0.0)
    if rows in ("covariate", "offset"):
        options, eta = {"adjust" if rows == "covariate" else "offset": z}, eta + z
    elif rows == "weights":
        options = {"weights": np.exp(0.7 * z)}
    elif rows == "clusters":
        options = {"cluster": np.arange(ROWS) // 10}
        eta += z[options["cluster"]]
    elif rows == "pairs":
        options = {"strata": np.arange(ROWS) // 2}

    if family in ("binomial", "probit"):
        y = rng.random(ROWS) < (stats.norm.cdf(eta / 1.8) if family == "probit" else 1 / (1 + np.exp(-eta)))
        if rows == "case-control":
            y = np.arange(ROWS) < ROWS // 2
            options = {"weights": np.where(y, 1.0, 40.0)}
        events = y
    elif family == "cox":
        time, end = rng.exponential(np.exp(-eta)), rng.uniform(0, 2, ROWS)
        y, events = pt.Surv(np.minimum(time, end), time < end), time < end
    else:
        shape = np.where(noisy, 0.2, 5.0) if outcome == "hidden" else 1.0
        mean = np.exp(eta) * rng.gamma(shape, 1 / shape, ROWS)
        y = rng.poisson(mean) if family == "poisson" else mean
        y = rng.normal(0, 1 + 2 * noisy) if outcome == "unequal" else y
        events = y > 0

    size = AT_ONCE, ROWS
    if features in ("rare", "counts"):
        share = np.exp(rng.uniform(np.log(0.003), np.log(0.2), (AT_ONCE, 1)))
        share = share * (
            5 * noisy if outcome in ("unequal", "hidden") else np.exp(-0.5 * z) if rows == "covariate" else 1
        )
        X = 1.0 * (rng.random(size, np.float32) < share)
        X += rng.random(size, np.float32) < share if features == "counts" else 0
    else:
        X = rng.standard_normal(size, np.float32)
        X = np.exp(X) if features == "skewed" else X * (1 + 2 * events) if features == "spread" else X
    return {"X": X.T, "y": y, "family": family, **options}


def exact_rate(n, cases, carriers, level):
    """The chance that the p-value of a two-by-two table with these margins is at most `level`."""
    both, row = np.arange(min(cases, carriers) + 1)[:, None], np.arange(n)
    X = (row < both) | ((row >= cases) & (row < cases + carriers - both))
    p = pt.screen(X.T, row < cases, family="binomial", n_resamples=0).to_frame().p_value.to_numpy()
    return stats.hypergeom.pmf(both[:, 0], n, cases, carriers)[p <= level].sum()


if __name__ == "__main__":
    warnings.simplefilter("ignore", pt.PosiWarning)
    count, pattern = int(float(sys.argv[1])) if sys.argv[1:] else 10**6, "".join(sys.argv[2:])
    for line in SETTINGS.strip().splitlines():
        if re.search(pattern, line):
            rng, below = np.random.default_rng(0), np.zeros(len(LEVELS))
            for _ in range(count // AT_ONCE):
                table = pt.screen(
                    **draw(rng, *line.split()), n_resamples=0, n_jobs=1, progress=False
                ).to_frame()
                below += (table.p_value.to_numpy()[:, None] <= LEVELS).sum(axis=0)
            print(f"{line:40}", *(f"{ratio:5.2f}" for ratio in below / count / LEVELS), flush=True)
    margins = [(n, n // a, m) for n in (200, 20_000) for a in (2, 10, 100) for m in (5, 20, 100, n // 4)]
    for level in (1e-3, 5e-8):
        worst = max(exact_rate(*table, level) for table in margins if min(table[1:]) <= 200) / level
        print(f"two-by-two tables at {level:g}, the worst: {worst:.2f}")
