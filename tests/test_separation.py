"""Which coefficients diverge, against a linear programme."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import linalg, optimize

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")


def unidentified(rising, level):
    """The coefficients that vary over the directions d with rising @ d >= 0 and level @ d = 0."""
    count, k = rising.shape
    equal = (
        {"A_eq": np.c_[level, np.zeros((len(level), count))], "b_eq": np.zeros(len(level))}
        if len(level)
        else {}
    )
    bounds = [(None, None)] * k + [(0, 1)] * count
    cost, below = np.r_[np.zeros(k), -np.ones(count)], np.c_[-rising, np.eye(count)]
    separated = optimize.linprog(cost, A_ub=below, b_ub=np.zeros(count), bounds=bounds, **equal).x[k:] > 0.5
    rest = np.vstack([rising[~separated], level, np.zeros(k)])
    return np.abs(linalg.null_space(rest, rcond=1e-9)).max(axis=1, initial=0) > 1e-7


def small_problem(seed, family):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(8, 40), rng.integers(1, 5)
    X = np.where(
        rng.random(p) < 0.5, rng.normal(size=(n, p)).round(rng.integers(0, 4)), rng.random((n, p)) < 0.2
    )
    eta = X @ rng.normal(0, 2, p)
    design = np.c_[np.ones(n), X]
    if family == "cox":
        time, event = np.argsort(np.argsort(rng.gumbel(-eta))) // rng.integers(1, 3), rng.random(n) < 0.6
        event[0] = True
        pairs = np.vstack([X[i] - X[time >= time[i]] for i in np.flatnonzero(event)])
        return X, pt.Surv(time, event), unidentified(np.unique(pairs, axis=0), np.zeros((0, p)))
    if family == "poisson":
        y = rng.poisson(np.exp(np.minimum(eta - 1, 5)))
        return X, y, unidentified(-design[y == 0].reshape(-1, p + 1), design[y > 0])
    y = 1.0 * (rng.logistic(eta) > 0)
    return X, y, unidentified(design * (2 * y - 1)[:, None], np.zeros((0, p + 1)))


@pytest.mark.parametrize("family", ["binomial", "probit", "poisson", "cox"])
def test_flags_agree_with_the_linear_programme(family):
    diverged = partly = withheld = 0
    for seed in range(150):
        X, y, expected = small_problem(seed, family)
        model = pt.fit(X, y, family=family)
        missing = model.coef.isna().to_numpy()
        assert not (model.status == "ok")[expected].any(), seed
        assert expected.any() or not missing.any(), seed
        diverged += expected.any()
        partly += expected.any() and not expected.all()
        withheld += (missing != expected).any()
    assert diverged > 20
    assert partly > 10
    assert withheld <= 2


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_identified_coefficients_are_those_of_the_limiting_model(family):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=100), "d": np.arange(100) < 10})
    y = np.where(X.d, 0, rng.binomial(1, 0.5, 100) if family == "binomial" else rng.poisson(2, 100))
    link = sm.families.Binomial() if family == "binomial" else sm.families.Poisson()
    expected = sm.GLM(y[10:], sm.add_constant(X.a[10:]), link).fit(cov_type="HC0", tol=1e-13)
    model = pt.fit(X, y, family=family)
    assert model.status.tolist() == ["ok", "ok", "separated"]
    assert_allclose(model.coef[:2], expected.params, rtol=1e-8)
    assert_allclose(model.std_error("hc0")[:2], expected.bse, rtol=1e-7)


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-5])
def test_a_huge_but_finite_effect_is_not_flagged(gap):
    x = np.r_[np.linspace(-1, -2 * gap, 30), -gap, gap, np.linspace(2 * gap, 1, 30)]
    y = np.r_[np.zeros(30), 1, 0, np.ones(30)]
    model = pt.fit(x, y, family="binomial")
    root = optimize.brentq(lambda slope: x @ (y - 0.5 - np.tanh(slope * x / 2) / 2), 1, 10 / gap, xtol=1e-12)
    assert (model.status == "ok").all()
    assert model.coef["x0"] == pytest.approx(root, rel=1e-7)


def test_far_optima_are_reached():
    group = np.arange(20_000) < 20
    y = np.where(group, np.arange(20_000) > 0, np.arange(20_000) == 100)
    assert pt.fit(group, y, family="binomial").coef["x0"] == pytest.approx(np.log(19 * 19_979))
    counts = np.where(group, 10**7 + np.arange(20_000), np.arange(20_000) % 50 == 0)
    expected = np.log(counts[group].mean() / counts[~group].mean())
    assert pt.fit(group, counts, family="poisson").coef["x0"] == pytest.approx(expected)


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_an_outlying_covariate_that_agrees_with_the_fit_is_harmless(family):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    time, y = rng.exponential(np.exp(-x)), rng.logistic(x) > 0
    x[0], time[0], y[0] = -99_999, 1e3, False
    outcomes = [
        pt.Surv(time[rows], (time < 1e3)[rows]) if family == "cox" else y[rows]
        for rows in (slice(None), slice(1, None))
    ]
    assert pt.fit(x, outcomes[0], family=family).coef["x0"] == pytest.approx(
        pt.fit(x[1:], outcomes[1], family=family).coef["x0"]
    )


def test_a_separated_model_does_not_disturb_the_others():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(80, 2)), columns=["a", "b"])
    y = X.a + rng.logistic(size=80) > 0
    with pytest.warns(pt.PosiWarning, match="4 of 7 models") as caught:
        result = pt.posi(X.assign(s=y + rng.uniform(0, 0.5, 80)), y, family="binomial", rng=0)
    assert len(caught) == 1
    assert result.flagged == {"separated": 4}
    pd.testing.assert_frame_equal(
        result.conf_int(["a", "b"]), pt.posi(X, y, family="binomial", rng=0).conf_int(), rtol=1e-6
    )


@pytest.mark.parametrize("code", [1e7, 999_999_999, 1e11])
def test_a_missing_value_code_that_agrees_with_the_fit_is_harmless(code):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = rng.logistic(X @ [0.5, 1]) > 0
    X[0, 0], y[0] = code, True
    assert_allclose(
        pt.fit(X, y, family="binomial").coef, pt.fit(X[1:], y[1:], family="binomial").coef, rtol=1e-7
    )


@pytest.mark.parametrize("drift", [-30, 3, 30])
@pytest.mark.parametrize("argument", ["start", "strata"])
def test_cox_ignores_a_drift_that_no_risk_set_sees(argument, drift):
    rng = np.random.default_rng(0)
    x, period = rng.normal(size=300), np.arange(300) % 10
    wait = np.minimum(rng.exponential(np.exp(-x)).round(1) + 0.05, 1)
    y = pt.Surv(period + wait, wait < 1, start=period if argument == "start" else None)
    options = {"family": "cox", "strata": period if argument == "strata" else None}
    steady, drifting = (
        pt.fit(own, y, **options).conf_int()
        for own in (x, x + drift * (4 if argument == "strata" else 1) * period)
    )
    pd.testing.assert_frame_equal(drifting, steady, rtol=1e-7)


def test_a_monotone_dummy_under_late_entry_leaves_the_other_coefficient():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        time = rng.exponential(size=60)
        X = pd.DataFrame({"a": rng.normal(size=60), "d": time < np.median(time)})
        y = pt.Surv(time, np.ones(60), start=time * rng.random(60) * (rng.random(60) < 0.5))
        assert pt.fit(X, y, family="cox").status.tolist() == ["ok", "separated"], seed


def test_a_start_with_no_curvature_is_not_taken_for_collinearity():
    rng = np.random.default_rng(0)
    X, noise = np.c_[rng.normal(size=201), np.arange(201) % 5 < 2], rng.normal(size=201)
    near, far = (pt.fit(X, X @ [1, shift] + noise, family=pt.PseudoHuber(1.3)) for shift in (0, 1e6))
    assert_allclose(far.coef - [0, 0, 1e6], near.coef, atol=1e-7)
    usual, distant = (pt.fit(X, noise > 0, family="binomial", start=start) for start in (None, [-30, 0, 60]))
    assert_allclose(distant.coef, usual.coef)


@pytest.mark.parametrize("covariates", [0, 5])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
def test_nearly_collinear_columns_do_not_bias_the_others(family, covariates):
    rng = np.random.default_rng(0)
    year, others = rng.integers(2015, 2021, 400), rng.normal(size=(400, covariates))
    t = (year - 2017.5) / 2
    z, latent = pd.Series(t**3 / 2 + rng.normal(size=400), name="z"), t**3 + rng.logistic(size=400)
    y = {"gaussian": latent, "binomial": latent > 0, "cox": pt.Surv(np.exp(-latent), np.ones(400))}[family]
    raw, centred = (pd.DataFrame(np.c_[base, base**2, base**3, others]).add_prefix("c") for base in (year, t))
    models = [pt.fit(own.assign(z=z), y, family=family) for own in (raw, centred)]
    expected = models[1].conf_int().loc["z", ["estimate", "std_error"]].astype(float)
    assert models[0].status[["c0", "c1", "c2", "z"]].tolist() == ["collinear"] * 3 + ["ok"]
    assert np.ptp(models[0].predict(scale="link") - models[1].predict(scale="link")) < 1e-4
    tables = [
        models[0].conf_int(),
        pt.posi(raw.assign(z=z), y, family=family, focus="z", always=list(raw)).conf_int(),
        pt.screen(z, y, family=family, adjust=raw).to_frame(),
    ]
    for table in tables:
        assert_allclose(table.loc["z", ["estimate", "std_error"]].astype(float), expected, atol=1e-6)


def test_a_small_part_of_an_exact_sum_is_flagged():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"a": rng.normal(size=200), "big": rng.integers(10**8, size=200), "k": rng.integers(5, size=200)}
    )
    model = pt.fit(X.assign(total=X.big + X.k), X.k + rng.normal(size=200))
    assert model.status[1:].tolist() == ["ok", "collinear", "collinear", "collinear"]
