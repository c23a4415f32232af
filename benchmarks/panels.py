"""Panels and families of fits beside pyfixest, on one thread; then time and memory at a million levels.

pip install pyfixest wildboottest
python benchmarks/panels.py
"""

from timing import ONE_THREAD, fastest  # isort: skip

import itertools
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd

import posi_toolkit as pt

OURS, THEIRS = {"absorb": ["firm", "year"], "cluster": "firm"}, {"vcov": {"CRV1": "firm"}}
CONTROLS = [f"z{j}" for j in range(6)]


def panel(rng, rows, firms):
    """Firms of uneven size, whose effects move the treatment too."""
    firm = (firms * rng.random(rows) ** 1.5).astype(int)
    d = pd.DataFrame(rng.normal(size=(rows, 6)), columns=CONTROLS).assign(
        firm=firm, year=rng.integers(20, size=rows)
    )
    level = rng.normal(size=firms)[firm] / 2 + d.year / 20
    d["x"] = level + rng.normal(size=rows)
    return d.assign(y=0.2 * d.x + level + rng.normal(size=rows), count=rng.poisson(np.exp(0.2 * d.x + level)))


def jobs(rng, pyfixest):
    """Each job's name, and our call and theirs, which give the treatment's estimates."""
    big, middle, small = panel(rng, 1_000_000, 40_000), panel(rng, 100_000, 4000), panel(rng, 5000, 100)
    right = "x + z0 + z1 + z2 + z3"
    for left, family, peer in ("y", "gaussian", pyfixest.feols), ("count", "poisson", pyfixest.fepois):
        yield (
            f"{family}, 1,000,000 rows",
            lambda left=left, family=family: pt.fit(
                f"{left} ~ {right}", data=big, family=family, **OURS
            ).coef["x"],
            lambda left=left, peer=peer: peer(f"{left} ~ {right} | firm + year", big, **THEIRS).coef()["x"],
        )

    def curve():
        result = pt.posi(f"y ~ x + {' + '.join(CONTROLS)}", data=middle, focus="x", **OURS, **ONE_THREAD)
        return result.curve().to_frame().estimate

    def stepwise():
        models = (
            " + ".join(("x", *own)) for size in range(7) for own in itertools.combinations(CONTROLS, size)
        )
        fits = pyfixest.feols(f"y ~ sw({', '.join(models)}) | firm + year", middle, **THEIRS)
        return sorted(fit.coef()["x"] for fit in fits.to_list())

    yield "64 specifications, 100,000 rows", curve, stepwise
    formulas = [f"y{j} ~ x + z0 + z1" for j in range(10)]
    small = small.assign(**{f"y{j}": small.y + rng.normal(size=len(small)) for j in range(10)})

    def simultaneous():
        fits = [pt.fit(formula, data=small, cluster="firm") for formula in formulas]
        return pt.simultaneous(fits, "x", rng=0).to_frame().estimate

    def romano_wolf():
        fits = [pyfixest.feols(formula, small, **THEIRS) for formula in formulas]
        pyfixest.rwolf(fits, "x", reps=2000, seed=0)
        return [fit.coef()["x"] for fit in fits]

    yield "ten outcomes, 5,000 rows", simultaneous, romano_wolf


if __name__ == "__main__":
    import pyfixest

    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    for name, ours, theirs in jobs(rng, pyfixest):
        difference = np.abs(np.asarray(ours()) - np.asarray(theirs())).max()
        mine, peer = fastest(ours, theirs, rounds=3)
        print(f"{name}: {mine:.3f} s against {peer:.3f} s, {peer / mine:.1f}x; apart by {difference:.0e}")
    d = panel(rng, 3_000_000, 1_200_000)
    for left, family in ("y", "gaussian"), ("count", "poisson"):
        tracemalloc.start()
        start = time.perf_counter()
        pt.fit(f"{left} ~ x + z0", data=d, family=family, **OURS)
        seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{family}, 3,000,000 rows, {d.firm.nunique():,} firms: {seconds:.1f} s, {peak / 2**20:.0f} MB")
