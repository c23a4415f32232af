"""Screens beside plink2, R's survival and nilearn, on the same data and one thread.

    python benchmarks/against_peers.py

A peer that is not installed is skipped. plink2 is timed as a whole process, since it has no other
interface; R is timed inside its process, after the data is loaded.
"""

from timing import ONE_THREAD, covariates, fastest, outcome  # isort: skip

import importlib.util
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import posi_toolkit as pt

COX_LOOP = """
library(survival)
x <- matrix(readBin("x.bin", "double", 500 * 10000), 500)
y <- with(read.csv("y.csv"), Surv(time, event))
control <- coxph.control()
one <- function(j)
  coxph.fit(x[, j, drop = FALSE], y, NULL, NULL, NULL, control, NULL, "efron", NULL, FALSE)$coefficients
seconds <- min(replicate(5, system.time(found <<- vapply(1:10000, one, 0))[["elapsed"]]))
cat(format(c(seconds, found), digits = 12))
"""


def report(name, ours, theirs, difference=None):
    agreement = "" if difference is None else f"; estimates differ by at most {np.abs(difference).max():.0e}"
    print(f"{name}: {ours:.3f} s against {theirs:.3f} s, {theirs / ours:.1f}x{agreement}", flush=True)


def write_genotypes(folder, genotypes, y, adjust):
    """plink's binary format: two bits a genotype, a variant at a time."""
    n, p = genotypes.shape
    codes = np.array([3, 2, 0], np.uint8)[genotypes.T].reshape(p, -1, 4)
    packed = (codes << np.arange(0, 8, 2, dtype=np.uint8)).sum(axis=2, dtype=np.uint8)
    (folder / "g.bed").write_bytes(bytes([0x6C, 0x1B, 1]) + packed.tobytes())
    (folder / "g.bim").write_text("".join(f"1 v{j} 0 {j + 1} A C\n" for j in range(p)))
    (folder / "g.fam").write_text("".join(f"s{i} s{i} 0 0 0 {y[i] + 1:.0f}\n" for i in range(n)))
    names = [f"s{i}" for i in range(n)]
    pd.DataFrame({"#FID": names, "IID": names}).join(pd.DataFrame(adjust).add_prefix("z")).to_csv(
        folder / "z.tsv", sep="\t", index=False
    )


def plink(rng, folder):
    genotypes = rng.binomial(2, rng.uniform(0.1, 0.4, (20_000, 1)), (20_000, 1000)).astype(np.int8).T
    y, adjust = outcome(rng, "binary", genotypes), rng.normal(size=(1000, 5))
    write_genotypes(folder, genotypes, y, adjust)
    command = [
        "plink2",
        "--bfile",
        "g",
        "--threads",
        "1",
        "--memory",
        "2000",
        "--glm",
        "no-firth",
        "hide-covar",
    ]
    for name, own, extra in ("no", None, ["allow-no-covars"]), ("5", adjust, ["--covar", "z.tsv"]):
        ours = partial(pt.screen, genotypes, y, family="binomial", adjust=own, n_resamples=0, **ONE_THREAD)
        seconds = fastest(
            ours, partial(subprocess.run, command + extra, cwd=folder, check=True, capture_output=True)
        )
        odds = pd.read_csv(next(folder.glob("plink2.*.glm.logistic")), sep="\t").OR.to_numpy()
        report(
            f"20,000 logistic fits, {name} covariates, plink2",
            *seconds,
            ours().to_frame().estimate - np.log(odds),
        )


def survival(rng, folder):
    X = covariates(rng, 500, 10_000)
    time, event = rng.exponential(np.exp(-0.5 * X[:, 0])), rng.random(500) < 0.7
    X.T.tofile(folder / "x.bin")
    pd.DataFrame({"time": time, "event": 1 * event}).to_csv(folder / "y.csv", index=False)
    (folder / "loop.R").write_text(COX_LOOP)
    printed = subprocess.run(["Rscript", "loop.R"], cwd=folder, check=True, capture_output=True).stdout
    theirs, *estimates = map(float, printed.split())
    ours = partial(pt.screen, X, pt.Surv(time, event), family="cox", n_resamples=0, **ONE_THREAD)
    report("10,000 Cox fits, coxph.fit", fastest(ours)[0], theirs, ours().to_frame().estimate - estimates)


def nilearn(rng, folder):
    from nilearn.mass_univariate import permuted_ols

    X = covariates(rng, 1000, 50_000)
    y = outcome(rng, "normal", X)
    [ours] = fastest(lambda: pt.screen(X, y, n_resamples=1000, **ONE_THREAD).to_frame())
    [theirs] = fastest(partial(permuted_ols, y[:, None], X, n_perm=1000, random_state=0, verbose=0), rounds=1)
    report("default screen of 50,000, permuted_ols", ours, theirs)


if __name__ == "__main__":
    has_survival = (
        shutil.which("Rscript")
        and not subprocess.run(["Rscript", "-e", "library(survival)"], capture_output=True).returncode
    )
    installed = {
        plink: shutil.which("plink2"),
        survival: has_survival,
        nilearn: importlib.util.find_spec("nilearn"),
    }
    for peer, present in installed.items():
        if not present:
            print(f"{peer.__name__} is not installed")
            continue
        with tempfile.TemporaryDirectory() as scratch:
            peer(np.random.default_rng(0), Path(scratch))
