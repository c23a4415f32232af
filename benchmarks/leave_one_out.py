"""Certified leave-one-out against warm-started refits, and the cost and sharpness of the other certificates.

python benchmarks/leave_one_out.py
"""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit

import posi_toolkit as pt

N, P, REFITS = 5000, 20, 250


def seconds(run: Callable[[], object], repeats: int = 3) -> float:
    """The best processor time, so that other work on the machine matters little."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        run()
        times.append(time.process_time() - began)
    return min(times)


def leave_one_out(X: np.ndarray, y: object, family: str) -> None:
    model = pt.fit(X, y, family=family)
    found, objective, start = model.leave_one_out(n_jobs=1), model._model.objective, model.coef.to_numpy()
    rows = np.arange(0, N, N // REFITS)

    def refits() -> np.ndarray:  # the compiled solver alone, with no reading of the data
        samples = (objective.sample.without(objective.sample.rows == row) for row in rows)
        return np.array([replace(objective, sample=sample).solve(start) for sample in samples])

    quick, slow = seconds(lambda: model.leave_one_out(n_jobs=1)), seconds(refits) * N / len(rows)
    ratios = np.abs(found.coef.iloc[rows] - refits()) / found.error_bound.iloc[rows]
    print(
        f"{family}: certified {quick * 1e3:.1f} ms, refits {slow:.2f} s, {slow / quick:.0f}x; "
        f"{found.refitted.sum()} refitted; largest error / bound {ratios.max(axis=None):.3f}"
    )


def sharpness(rng: np.random.Generator, scales: np.ndarray, samples: int = 1000) -> None:
    truth, ratios = np.array([-0.5, 0.5, -0.5, 0.5]), []
    target = truth / np.r_[1, scales]
    for _ in range(samples):
        X = rng.normal(size=(1000, 3))
        model = pt.fit(X * scales, rng.random(1000) < expit(truth[0] + X @ truth[1:]), family="binomial")
        if (found := model.certify(target)).holds:
            ratios.append(found.error_bound / (model.coef - target - found.step).abs())
    print(
        f"certify, scales {scales}: holds in {len(ratios)} of {samples}; bound / error has "
        f"median {np.median(ratios):.3f} and minimum {np.min(ratios):.4f}"
    )


def condition(name: str, result: pt.PosiResult | pt.ScreenResult) -> None:
    print(f"condition, {name}: {seconds(lambda: result.condition, 1):.2f} s")


def main() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, P))
    eta = X @ rng.normal(scale=0.25, size=P)
    y, times = rng.random(N) < expit(eta), rng.exponential(np.exp(-eta))
    leave_one_out(X, y, "binomial")
    leave_one_out(X, pt.Surv(times, rng.random(N) < 0.7), "cox")
    for scales in ([1.0, 1.0, 1.0], [1e-6, 1.0, 1e8]):
        sharpness(rng, np.array(scales))
    condition("4,095 logistic models", pt.posi(X[:1000, :12], y[:1000], family="binomial", rng=0, n_jobs=1))
    wide = rng.normal(size=(500, 20_000))
    for family, response in (("binomial", y[:500]), ("cox", pt.Surv(times[:500], y[:500]))):
        condition(
            f"20,000 {family} features", pt.screen(wide, response, family=family, n_resamples=0, n_jobs=1)
        )


if __name__ == "__main__":
    main()
