"""A quick part of benchmarks/calibration: the defaults keep their level where the textbook recipe fails.

Bounds on rates allow three Monte Carlo standard errors. Every target is zero, or known exactly.
"""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import signal, stats

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")

REPLICATES = 250
MOST_ERRORS = 0.05 + 3 * (0.05 * 0.95 / REPLICATES) ** 0.5
QUICK = {"n_resamples": 199, "n_jobs": 1, "progress": False}


def skewed(rng, *shape):
    return np.exp(0.7 * rng.normal(size=shape))


def unequal_variances(rng):
    X = skewed(rng, 60, 8)
    return {"X": X, "y": X[:, 0] * rng.normal(size=60)}


def overdispersed_counts(rng):
    return {"X": skewed(rng, 100, 8), "y": rng.poisson(2 * skewed(rng, 100)), "family": "poisson"}


def survival(rng):
    return {"X": skewed(rng, 60, 8), "y": pt.Surv(rng.random(60), rng.random(60) < 0.6), "family": "cox"}


def few_clusters(rng):
    cluster = np.repeat(np.arange(15), 8)
    values = rng.normal(size=(15, 9))[cluster] + rng.normal(size=(120, 9))
    return {"X": values[:, 1:], "y": values[:, 0], "cluster": cluster}


def autocorrelated(rng):
    values = signal.lfilter([1], [1, -0.8], rng.normal(size=(250, 9)), axis=0)[50:]
    return {"X": values[:, 1:], "y": values[:, 0], "serial": True}


@pytest.mark.parametrize(
    "draw", [unequal_variances, overdispersed_counts, survival, few_clusters, autocorrelated]
)
def test_intervals_cover_where_the_textbook_recipe_does_not(draw):
    rng, errors = np.random.default_rng(0), {"guarded": 0, "hc0": 0}
    for seed in range(REPLICATES):
        sample = draw(rng)
        for variance in errors:
            table = pt.posi(**sample, max_size=2, variance=variance, rng=seed, **QUICK).to_frame()
            errors[variance] += ((table.lower > 0) | (table.upper < 0)).any() / REPLICATES
    assert errors["guarded"] <= MOST_ERRORS < 0.15 < errors["hc0"]


def cases_vary_more(rng):
    y = np.arange(60) < 10
    return {"X": rng.normal(size=(60, 200)) * (1 + y[:, None]), "y": y, "family": "binomial"}


def noisy_rows_have_large_features(rng):
    scale = skewed(rng, 60)
    return {"X": skewed(rng, 60, 200) * scale[:, None], "y": scale * rng.normal(size=60)}


def rare_features_and_skewed_errors(rng):
    return {
        "X": rng.random((100, 200)) < 0.1,
        "y": np.exp(rng.normal(size=100)),
        "adjust": skewed(rng, 100, 2),
    }


@pytest.mark.parametrize(
    "draw", [cases_vary_more, noisy_rows_have_large_features, rare_features_and_skewed_errors]
)
def test_screens_keep_their_error_rate_where_the_textbook_recipe_does_not(draw):
    rng, default, textbook = np.random.default_rng(0), [], []
    for seed in range(REPLICATES):
        sample = draw(rng) | QUICK | {"rng": seed}
        default.append(pt.screen(**sample).global_p_value <= 0.05)
        textbook.append(pt.screen(**sample, variance="hc0", test="multiplier").global_p_value <= 0.05)
    assert np.mean(default) <= MOST_ERRORS < 0.15 < np.mean(textbook)


def test_the_false_discovery_rate_holds_when_cases_vary_more():
    rng = np.random.default_rng(0)
    found = [pt.screen(**cases_vary_more(rng), rng=0, **QUICK).selected(fdr=True) for _ in range(REPLICATES)]
    assert np.mean([len(names) > 0 for names in found]) <= MOST_ERRORS


def test_a_rare_binary_feature_is_found_about_as_often_as_by_exact_tests():
    rng, default, exact = np.random.default_rng(0), 0, 0
    for seed in range(100):
        X = rng.random((300, 200)) < 0.1
        y = rng.random(300) < np.where(X[:, 0], 0.45, 0.12)
        default += "x0" in pt.screen(X, y, family="binomial", rng=seed, **QUICK).selected()
        exact += stats.hypergeom.sf((X[:, 0] & y).sum() - 1, 300, y.sum(), X[:, 0].sum()) <= 0.05 / 200
    assert default >= 0.9 * exact > 45


def test_the_guard_fades_where_the_pooled_variance_is_too_large():
    rng = np.random.default_rng(0)
    x = rng.normal(size=50_000)
    model = pt.fit(x, rng.normal(size=len(x)) / (1 + x**2))
    guarded, plain, pooled = (model.std_error(variance)["x0"] for variance in ("guarded", "hc0", "model"))
    assert plain < guarded < 1.01 * plain < 0.7 * pooled


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_the_guarded_rule_is_the_documented_one(family, seed):
    rng = np.random.default_rng(seed)
    X = sm.add_constant(skewed(rng, 80, 2))
    y = rng.poisson(2, 80) if family == "poisson" else 1.0 * (rng.random(80) < 0.3)
    reference = sm.GLM(y, X, getattr(sm.families, family.title())()).fit(tol=1e-12)
    w, residuals = reference.family.variance(reference.mu), y - reference.mu
    a = X @ np.linalg.inv(X.T * w @ X)
    influence = a * residuals[:, None]
    jackknifed = influence / (1 - w * (a * X).sum(axis=1))[:, None]

    def effective(squares):
        return squares.sum(axis=0) ** 2 / (squares**2).sum(axis=0)

    nu = effective(w[:, None] * a**2)
    spread, phi, worth, df = {
        "poisson": (jackknifed, reference.pearson_chi2 / 77, 100, 1.5 * nu),
        "binomial": (influence, 1, 5, 2 * effective(jackknifed**2)),
    }[family]
    sandwich = (spread**2).sum(axis=0)
    variance = sandwich + np.maximum(phi * w @ a**2 - sandwich, 0) * worth / (worth + nu)
    model = pt.fit(X[:, 1:], y, family=family)
    assert_allclose(model.std_error() ** 2, variance, rtol=1e-6)
    assert_allclose(model.conf_int().df, np.minimum(df, 77), rtol=1e-6)
    assert (np.diag(model.covariance()) >= variance * (1 - 1e-6)).all()
