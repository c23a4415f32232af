"""Time and peak memory of very large jobs, each in a process of its own (Linux only).

    python benchmarks/scale.py [NAME ...]

Memory is the process's peak private memory, sampled every 10 ms. "Beyond the input" leaves out what it
held before the call. A mapped file's pages belong to the operating system's cache, and do not count.
"""

from timing import ONE_THREAD, covariates, fastest, outcome  # isort: skip

import multiprocessing
import re
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse

import posi_toolkit as pt

FAMILY = {"normal": "gaussian", "binary": "binomial"}


def dense(call, kind, n, p, draws, rng, folder):
    X = covariates(rng, n, p)
    return call, X, outcome(rng, kind, X), {"family": FAMILY[kind], "n_resamples": draws}


def mapped(dtype, rng, folder):
    path = Path(folder) / "features.npy"
    X = np.lib.format.open_memmap(path, "w+", dtype, (1000, 1_000_000))
    for row in X:
        row[:] = rng.integers(3, size=len(row), dtype=np.int8)
    X.flush()
    return (
        pt.screen,
        np.load(path, mmap_mode="r"),
        outcome(rng, "binary", X),
        {"family": "binomial", "n_resamples": 1000},
    )


def sparse(rng, folder):
    X = scipy.sparse.random_array((1000, 1_000_000), density=0.03, format="csr", rng=rng, dtype=np.float32)
    return pt.screen, X, rng.normal(size=1000), {"n_resamples": 1000}


JOBS = {
    "15 terms": partial(dense, pt.posi, "normal", 500, 15, 1000),
    "20 terms": partial(dense, pt.posi, "normal", 500, 20, 1000),
    "int8 file": partial(mapped, np.int8),
    "float32 file": partial(mapped, np.float32),
    "sparse": sparse,
    "1,000,000 rows, linear": partial(dense, pt.posi, "normal", 1_000_000, 10, 1000),
    "1,000,000 rows, logistic": partial(dense, pt.posi, "binary", 1_000_000, 10, 1000),
    "200,000-row screen": partial(dense, pt.screen, "binary", 200_000, 1000, 1000),
    "screen": partial(dense, pt.screen, "binary", 1000, 10_000, 1000),
    "screen, 10 n": partial(dense, pt.screen, "binary", 10_000, 10_000, 1000),
    "screen, 10 p": partial(dense, pt.screen, "binary", 1000, 100_000, 1000),
    "screen, 10 B": partial(dense, pt.screen, "binary", 1000, 10_000, 10_000),
    "posi": partial(dense, pt.posi, "binary", 1000, 11, 1000),
    "posi, 10 n": partial(dense, pt.posi, "binary", 10_000, 11, 1000),
    "posi, 10 B": partial(dense, pt.posi, "binary", 1000, 11, 10_000),
}


def private_megabytes():
    return int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def measure(name):
    rng, done = np.random.default_rng(0), threading.Event()
    with tempfile.TemporaryDirectory() as folder:
        call, X, y, options = JOBS[name](rng, folder)
        call(X[:300, :12], y[:300], **options | ONE_THREAD)  # loads the kernels
        samples = [private_megabytes()]

        def watch():
            while not done.wait(0.01):
                samples.append(private_megabytes())

        threading.Thread(target=watch, daemon=True).start()
        [seconds] = fastest(partial(call, X, y, **options | ONE_THREAD), rounds=1)
        done.set()
    peak = max(samples)
    line = f"{name}: {seconds:.2f} s, peak {peak:.0f} MB, {peak - samples[0]:.0f} MB beyond the input"
    if name.endswith("terms"):
        line += f", {1e9 * seconds / (X.shape[1] * 2 ** (X.shape[1] - 1)):.0f} ns a coefficient"
    print(line, flush=True)


if __name__ == "__main__":
    for job in sys.argv[1:] or JOBS:
        process = multiprocessing.get_context("spawn").Process(target=measure, args=(job,))
        process.start()
        process.join()
