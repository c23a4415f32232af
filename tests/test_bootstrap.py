"""The kernels' estimates and bootstrap maxima, against brute force on the same multipliers."""

import numpy as np
import oracle
import pandas as pd
import pytest
from internals import bootstrap, collection_of
from numpy.testing import assert_allclose

import posi_toolkit as pt
from posi_toolkit.inference import multipliers
from posi_toolkit.inference.multipliers import Multipliers

DRAWS = 100
SINGLE = {"atol": 2e-5, "rtol": 0}  # the bootstrap runs in single precision
COLLECTIONS = {
    "all": ({}, oracle.subsets("abcd"), "abcd"),
    "max_size": ({"max_size": 2}, oracle.subsets("abcd", 1, 2), "abcd"),
    "always": ({"always": "c", "max_size": 1}, ["c", "ac", "bc", "cd"], "abcd"),
    "focus": ({"focus": "b", "always": "d"}, ["bd", "abd", "bcd", "abcd"], "b"),
    "listed": ({"models": [["d"], ["c", "a"], ["a", "b", "d"]]}, ["d", "ac", "abd"], "abcd"),
    "alternatives": ({"alternatives": [["a", "b", "c"]]}, ["a", "b", "c", "d", "ad", "bd", "cd"], "abcd"),
}


def brute_maxima(name, X, y, models, covered, units, **options):
    matrix, maxima = oracle.multipliers(0, units, DRAWS), np.zeros(DRAWS)
    for model in models:
        influence = oracle.fit(name, X[list(model)], y, **options).influence
        kept = [term in covered for term in model]
        maxima = np.maximum(maxima, np.abs(oracle.draws(influence[:, kept], matrix)).max(axis=0))
    return np.sort(maxima)


def by_cross_products(result):
    return bootstrap(result, by_products=True)[0].max(axis=0)


@pytest.mark.parametrize("kind", COLLECTIONS)
@pytest.mark.parametrize("name", oracle.FAMILIES)
def test_maxima_of_every_family_and_collection(name, kind):
    X, y = oracle.simulate(name, n=70)
    arguments, models, covered = COLLECTIONS[kind]
    family = oracle.FAMILIES[name][0]
    result = pt.posi(X, oracle.response(name, y), family=family, n_resamples=DRAWS, rng=0, **arguments)
    assert set(result.models) == set(map(tuple, models))
    expected = brute_maxima(name, X, y, models, covered, len(X))
    assert_allclose(result.null_distribution, expected, **SINGLE)
    assert result.critical_value == pytest.approx(max(expected[95], 1.959964), abs=2e-5)
    if name == "gaussian":
        assert_allclose(np.sort(by_cross_products(result)), expected, **SINGLE)


@pytest.mark.parametrize("dependence", ["rows", "cluster", "serial"])
@pytest.mark.parametrize("name", oracle.FAMILIES)
def test_every_family_through_every_call(name, dependence):
    X, y = oracle.simulate(name, n=96, p=3, seed=1)
    rng = np.random.default_rng(2)
    shared = {"weights": rng.uniform(0.5, 2, 96), "offset": rng.normal(0, 0.1, 96)}
    cluster = {"rows": None, "cluster": rng.integers(12, size=96), "serial": np.arange(96) // 8}[dependence]
    units = 96 if cluster is None else 12
    ours = {"family": oracle.FAMILIES[name][0], "variance": "hc0", **shared}
    ours |= {"serial": 8} if dependence == "serial" else {"cluster": cluster}
    theirs, outcome = {"cluster": cluster, **shared}, oracle.response(name, y)

    full, model = oracle.fit(name, X, y, **theirs), pt.fit(X, outcome, **ours)
    assert_allclose(model.coef[X.columns], full.coef, rtol=1e-8)
    assert_allclose(model.std_error()[X.columns], full.hc0, rtol=1e-8)
    assert_allclose(model.influence[X.columns], full.influence, atol=1e-9)

    result = pt.posi(X, outcome, n_resamples=DRAWS, rng=0, **ours)
    expected = brute_maxima(name, X, y, oracle.subsets("abc"), "abc", units, **theirs)
    assert_allclose(result.null_distribution, expected, **SINGLE)
    assert_allclose(result.conf_int().upper, full.coef + result.critical_value * full.hc0, rtol=1e-7)
    if name == "gaussian":
        assert_allclose(np.sort(by_cross_products(result)), expected, **SINGLE)

    hits = pt.screen(X[["a", "b"]], outcome, adjust=X.c, n_resamples=DRAWS, rng=0, **ours)
    fits = [oracle.fit(name, X[[feature, "c"]], y, **theirs) for feature in "ab"]
    assert_allclose(hits.to_frame().estimate, [own.coef[0] for own in fits], rtol=1e-8)
    assert_allclose(hits.to_frame().std_error, [own.hc0[0] for own in fits], rtol=1e-6)
    assert_allclose(
        hits.null_distribution, brute_maxima(name, X, y, ["ac", "bc"], "ab", units, **theirs), **SINGLE
    )


def test_a_factor_enters_and_leaves_whole():
    X, y = oracle.simulate("poisson", p=2)
    X["f"] = np.tile(list("pqr"), 40)
    result = pt.posi(X, y, family="poisson", n_resamples=DRAWS, rng=0)
    coded = X.assign(q=1.0 * (X.f == "q"), r=1.0 * (X.f == "r"))
    models = ["".join(model).replace("f", "qr") for model in oracle.subsets("abf")]
    assert_allclose(
        result.null_distribution, brute_maxima("poisson", coded, y, models, "abqr", 120), **SINGLE
    )


@pytest.mark.parametrize("shortcut", [False, True])
def test_the_intercept_is_covered_on_request(shortcut):
    X, y = oracle.simulate("gaussian", p=2)
    X += 3
    result = pt.posi(X, y, cover_intercept=True, n_resamples=DRAWS, rng=0)
    matrix, expected = oracle.multipliers(0, 120, DRAWS), np.zeros(DRAWS)
    for model in oracle.subsets("ab"):
        own = oracle.fit("gaussian", X[list(model)], y)
        influence = np.linalg.solve(own.hessian, own.scores.T).T
        expected = np.maximum(expected, np.abs(oracle.draws(influence, matrix)).max(axis=0))
    found = by_cross_products(result) if shortcut else result.null_distribution
    assert_allclose(np.sort(found), np.sort(expected), **SINGLE)
    assert list(result.conf_int(["b"]).index) == ["Intercept", "b"]


def test_forms_of_the_response_share_the_multipliers():
    X, y = oracle.simulate("gamma", p=2)
    result = pt.posi(X, y, responses={"log": np.log}, n_resamples=DRAWS, rng=0)
    matrix = oracle.multipliers(0, 120, DRAWS)
    fits = [
        oracle.fit("gaussian", X[list(model)], form)
        for model in oracle.subsets("ab")
        for form in (y, np.log(y))
    ]
    expected = np.abs(oracle.draws(np.hstack([own.influence for own in fits]), matrix)).max(axis=0)
    assert_allclose(result.null_distribution, np.sort(expected), **SINGLE)
    assert_allclose(result.conf_int(response="log").estimate, fits[-1].coef)
    assert result.n_models == 6
    assert result.to_frame().response.value_counts().to_dict() == {"y": 4, "log": 4}


@pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
@pytest.mark.parametrize(
    "trouble", ["duplicate", "nearly collinear", "one carrier", "nearly perfect", "constant", "wide"]
)
def test_cross_products_hand_hard_models_to_the_general_kernel(trouble):
    X, y = oracle.simulate("gaussian", n=7 if trouble == "wide" else 80, p=7 if trouble == "wide" else 4)
    noise = np.random.default_rng(1).normal(size=len(y))
    X["z"] = {
        "duplicate": X.a,
        "nearly collinear": X.a + 1e-5 * noise,
        "one carrier": 1.0 * (X.index == 0),
        "constant": 2.0,
    }.get(trouble, noise)
    y = X.a + X.b + 1e-7 * noise**2 if trouble == "nearly perfect" else y
    result = pt.posi(X, y, max_size=3, n_resamples=DRAWS, rng=0)
    maxima, flagged = bootstrap(result, by_products=True)
    assert_allclose(np.sort(maxima.max(axis=0)), result.null_distribution, **SINGLE)
    assert np.sum(flagged) == sum(result.flagged.values())


@pytest.mark.parametrize("clustered", ["no", "nested", "crossed"])
def test_absorbed_fixed_effects_change_nothing(clustered):
    X, y = oracle.simulate("gaussian", n=240, p=3)
    rng = np.random.default_rng(3)
    X["firm"], X["year"] = pd.Categorical(np.arange(240) // 8), pd.Categorical(np.arange(240) % 8)
    cluster = {"no": None, "nested": np.arange(240) // 16, "crossed": rng.integers(15, size=240)}[clustered]
    shared = {"cluster": cluster, "weights": rng.uniform(0.5, 2, 240)}
    result = pt.posi(X, y, focus="a", always=["firm", "year"], n_resamples=DRAWS, rng=0, **shared)
    assert (collection_of(result).reduced.absorbed is None) == (clustered == "crossed")
    with np.errstate(all="raise"), pytest.warns(pt.PosiWarning) if clustered == "nested" else np.errstate():
        plain = pt.fit(X.drop(columns="c"), y, **shared).conf_int().loc["a"]
    ours = result.conf_int(["b"]).loc["a"]
    assert_allclose(
        ours[["estimate", "std_error", "naive_upper"]].astype(float),
        plain[["estimate", "std_error", "upper"]].astype(float),
    )
    coded = pd.get_dummies(X, drop_first=True, dtype=float)
    models = [("a", *model, *coded.columns[3:]) for model in oracle.subsets("bc", 0)]
    expected = brute_maxima("gaussian", coded, y, models, ["a"], 240 if cluster is None else 15, **shared)
    assert_allclose(result.null_distribution, expected, **SINGLE)
    assert_allclose(np.sort(by_cross_products(result)), expected, **SINGLE)


def test_multipliers_made_in_blocks_equal_those_held_whole(monkeypatch):
    X, y = oracle.simulate("gaussian", n=2500, p=3)
    held = pt.posi(X, y, n_resamples=DRAWS, rng=0)
    assert_allclose(np.sort(by_cross_products(held)), held.null_distribution, **SINGLE)
    monkeypatch.setattr(multipliers, "_HELD_CELLS", 0)
    assert_allclose(
        pt.posi(X, y, n_resamples=DRAWS, rng=0).null_distribution, held.null_distribution, **SINGLE
    )


def test_multipliers_are_independent_standard_normals():
    from scipy import stats

    matrix = Multipliers(5, 3000, 200).matrix.astype(float)
    assert stats.kstest(matrix.ravel(), "norm").pvalue > 0.01
    assert np.abs(np.corrcoef(matrix.T) - np.eye(200)).max() < 5 / np.sqrt(3000)
    assert abs(np.corrcoef(matrix[:1024].ravel(), matrix[1024:2048].ravel())[0, 1]) < 0.01


def test_the_monte_carlo_error_is_the_spread_over_seeds():
    X, y = oracle.simulate("gaussian")
    results = [pt.posi(X, y, n_resamples=1000, rng=seed) for seed in range(150)]
    spread = np.std([result.critical_value for result in results])
    assert np.mean([result.critical_value_error for result in results]) == pytest.approx(spread, rel=0.2)
