"""How often each region, collection and error rate errs, in seeded simulations.

Run as ``python -m benchmarks.error_rates [repetitions]``. Each study returns, for one data set, whether
each of its claims erred; for the false discovery rate, the share of false discoveries.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import posi_toolkit as pt

LEVEL = 0.9
ALPHA = 0.1
DRAWS = {"n_resamples": 299, "level": LEVEL, "n_jobs": 1, "progress": False}
NAMES = ["a", "b", "c", "d"]
COVARIANCE = 0.5 + 0.5 * np.eye(4)
SLOPES = np.array([0.5, 0.3, 0.0, 0.0])


def linear_data(rng, n=200, clusters=None):
    """A curved mean with unequal variances, so that no model is true. `target` gives the slopes."""
    X = rng.multivariate_normal(np.zeros(4), COVARIANCE, n)
    noise = rng.normal(size=n)
    if clusters is not None:
        X = (X + rng.multivariate_normal(np.zeros(4), COVARIANCE, n)[clusters]) / 2**0.5
        noise += rng.normal(size=n)[clusters]
    y = X @ SLOPES + 0.2 * (X[:, 0] ** 2 - 1) + noise * np.sqrt(0.5 + 0.5 * X[:, 1] ** 2)
    return pd.DataFrame(X, columns=NAMES), y


def target(terms):
    """A linear model's population slopes, by name."""
    own = [NAMES.index(term) for term in terms]
    return dict(
        zip(terms, np.linalg.solve(COVARIANCE[np.ix_(own, own)], COVARIANCE[own] @ SLOPES), strict=True)
    )


def misses(table, truth):
    return bool(((table.lower > truth) | (table.upper < truth)).any())


def misses_any(table, targets=target):
    pairs = zip(table.model, table.coefficient, strict=True)
    return misses(table, np.array([targets(model)[name] for model, name in pairs]))


def regions(rng):
    X, y = linear_data(rng)
    result = pt.posi(X[NAMES[:3]], y, rng=rng, **DRAWS)
    found = [(result.region(terms), target(terms)) for terms in result.models]
    new = pd.DataFrame(3 * rng.normal(size=(200, 3)), columns=NAMES[:3])
    return {
        "regions": not all(region.contains(truth) for region, truth in found),
        "prediction bands": any(
            misses(region.predict(new), new[list(truth)] @ pd.Series(truth)) for region, truth in found
        ),
    }


def clustered_regions(rng):
    clusters = np.arange(300) // 6
    X, y = linear_data(rng, 300, clusters)
    result = pt.posi(X[NAMES[:3]], y, cluster=clusters, rng=rng, **DRAWS)
    return {"regions, 50 clusters": not all(result.region(m).contains(target(m)) for m in result.models)}


def factor_tests(rng):
    """Two factors that are independent of everything, so that theirs are true nulls in every model."""
    X = pd.DataFrame(
        {"a": rng.normal(size=300), "f": rng.choice(list("pqrs"), 300), "g": rng.choice(list("uvw"), 300)}
    )
    result = pt.posi(X, rng.uniform(size=300) < expit(X.a), family="binomial", always="a", rng=rng, **DRAWS)
    tests = pd.concat([result.region(terms).test_terms() for terms in result.models])
    return {"factor tests, logistic": (tests.p_adjusted.drop("a") <= ALPHA).any()}


def collections(rng):
    X, y = linear_data(rng)

    def table(**options):
        return pt.posi(X, y, rng=rng, **DRAWS, **options).to_frame()

    # For jointly normal data, the slopes of the sign are proportional to those of the response.
    plain = X.to_numpy() @ SLOPES + rng.normal(size=len(y))
    factor = np.sqrt(2 / np.pi / (SLOPES @ COVARIANCE @ SLOPES + 1))
    both = pt.posi(X, plain, responses={"sign": np.sign}, rng=rng, **DRAWS).to_frame()
    signs = both.response == "sign"
    return {
        "focus": misses_any(table(focus="c")),
        "balanced": misses_any(table(balanced=True)),
        "alternatives": misses_any(table(alternatives=[["a", "b"]])),
        "responses": misses_any(both[~signs])
        or misses_any(both[signs], lambda terms: {name: factor * b for name, b in target(terms).items()}),
    }


def curves(rng):
    units = np.arange(400) // 8
    X, y = linear_data(rng, 400, units)
    X["null"] = rng.normal(size=400) + rng.normal(size=50)[units]
    panel = {"strata": units, "cluster": units, "rng": rng}
    band = pt.posi(X[NAMES], y + 3 * np.sin(units), focus="c", **panel, **DRAWS).curve().to_frame()
    return {
        "curve's band, fixed effects and clusters": misses_any(band.assign(coefficient="c")),
        "curve's global test": pt.posi(X, y, focus="null", **panel, **DRAWS).curve().global_p_value <= ALPHA,
    }


def screens(rng, n=150, p=150, active=40):
    """The first features share a factor with the response, and the rest share another among themselves."""
    signal, other = rng.normal(size=(2, n, 1))
    loading = np.where(np.arange(p) < active, np.linspace(0.3, 2.0, p), 0.0)
    X = loading * signal + (loading == 0) * 0.6 * other + rng.normal(size=(n, p))
    y = signal[:, 0] + rng.normal(size=n)
    result = pt.screen(X, y, rng=rng, **DRAWS)

    def false(names):
        return np.array([int(name[1:]) >= active for name in names] or [False])

    slopes, correlations = loading / (1 + loading**2), loading / np.sqrt(2 * (1 + loading**2))
    return {
        "3 or more false": false(result.selected(ALPHA, k=3)).sum() >= 3,
        "over 10% false": false(result.selected(ALPHA, fdp=0.1)).mean() > 0.1,
        "false discovery rate": false(result.selected(ALPHA, fdr=True)).mean(),
        "one-sided": bool(pt.screen(X, y, alternative="less", rng=rng, **DRAWS).selected(ALPHA)),
        "largest effect": misses(pd.DataFrame([result.max_effect()]), slopes.max()),
        "largest correlation": misses(pd.DataFrame([result.max_correlation()]), correlations.max()),
    }


def splits(rng):
    """Pure noise, where screening and then inferring on the same rows fails most plainly."""
    X, y = rng.normal(size=(160, 300)), rng.normal(size=160)
    result = pt.split_posi(X, y, keep=3, rng=rng, **DRAWS)
    strongest = pt.screen(X, y, n_resamples=0).to_frame().p_value.argsort().to_numpy()[:3]
    return {
        "split": misses(result.to_frame(), 0.0),
        "INVALID: screen, then posi on the same rows": misses(
            pt.posi(X[:, strongest], y, rng=rng, **DRAWS).to_frame(), 0.0
        ),
    }


STUDIES = [regions, clustered_regions, factor_tests, collections, curves, screens, splits]


def error_rates(study, repetitions):
    """The mean of each of a study's outcomes."""
    return pd.DataFrame([study(np.random.default_rng(seed)) for seed in range(repetitions)]).mean()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print(f"Nominal {ALPHA}, Monte Carlo error {np.sqrt(ALPHA * LEVEL / count):.3f}")
    for each in STUDIES:
        print(error_rates(each, count).round(3).to_string(), flush=True)
