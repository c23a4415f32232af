"""Crowded models, rare events, persistent series, robust scales and extreme units. Every target is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")

QUICK = {"n_resamples": 199, "n_jobs": 1, "progress": False}


def keeps_its_level(misses):
    return sum(misses) <= stats.binom.ppf(0.995, len(misses), 0.05)


def misses(table, truth=0.0):
    return bool(np.any((table.lower > truth) | (table.upper < truth)))


@pytest.mark.parametrize(("family", "k"), [("binomial", 60), ("probit", 50), ("cox", 80)])
def test_a_crowded_model_covers_a_strong_effect_and_still_finds_it(family, k):
    rng, rows = np.random.default_rng(0), []
    for _ in range(60):
        X = rng.normal(size=(400, k))
        noise = rng.normal(size=400) if family == "probit" else rng.logistic(size=400)
        time, end = rng.exponential(np.exp(-1.5 * X[:, 0])), rng.exponential(2, 400)
        y = pt.Surv(np.minimum(time, end), time < end) if family == "cox" else 1.5 * X[:, 0] > noise
        rows.append(pt.fit(X, y, family=family).conf_int().loc["x0"])
    assert keeps_its_level([misses(row, 1.5) for row in rows])
    assert np.median([row.lower for row in rows]) > 0.6


def test_a_fixed_coefficient_of_a_crowded_model_stays_fixed():
    rng = np.random.default_rng(0)
    model = pt.fit(rng.normal(size=(200, 20)), rng.random(200) < 0.5, family="binomial", constraints="x0 = 1")
    assert_allclose(model.conf_int().loc["x0", ["lower", "upper"]].astype(float), 1)


@pytest.mark.parametrize("family", ["poisson", "cox"])
def test_intervals_for_rare_terms_hold_with_rare_events(family):
    rng, missed = np.random.default_rng(0), []
    for seed in range(60):
        X, event = rng.random((1000, 60)) < 0.04, rng.random(1000) < 0.025
        y = pt.Surv(np.where(event, rng.random(1000), 1), event) if family == "cox" else 1.0 * event
        missed.append(misses(pt.posi(X, y, family=family, max_size=1, rng=seed, **QUICK).to_frame()))
    assert keeps_its_level(missed)


def series(rng, n, columns, rho):
    shocks = rng.normal(size=(n, columns)) * np.sqrt(1 - rho**2)
    shocks[0] = rng.normal(size=columns)
    return signal.lfilter([1], [1, -rho], shocks, axis=0)


@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_persistent_series_keep_their_level_even_under_noise(noise):
    rng, missed, erred, bounded = np.random.default_rng(0), [], [], []
    for seed in range(100):
        values = series(rng, 1500, 41, 0.985) + noise * rng.normal(size=(1500, 41))
        table = pt.posi(values[:, 1:4], values[:, 0], serial=True, rng=seed, **QUICK).to_frame()
        missed.append(misses(table))
        bounded.append(np.isfinite(table.upper).all())
        erred.append(
            pt.screen(values[:, 1:], values[:, 0], serial=True, rng=seed, **QUICK).global_p_value <= 0.05
        )
    assert keeps_its_level(missed) and keeps_its_level(erred) and np.mean(bounded) > 0.9


@pytest.mark.parametrize("family", ["gaussian", "cox"])
def test_two_wandering_series_get_no_interval(family):
    x, y = np.random.default_rng(0).normal(size=(2, 200)).cumsum(axis=1).cumsum(axis=1)
    y = pt.Surv(y - y.min() + 1, np.ones(200)) if family == "cox" else y
    assert pt.fit(x, y, family=family, serial=True).status["x0"] == "too few clusters"
    assert pt.fit(x, y, family=family, serial=20).status["x0"] == "ok"


def test_only_persistence_in_both_covariate_and_residual_costs_a_slope_its_blocks():
    rng = np.random.default_rng(0)
    walk, white = rng.normal(size=500).cumsum(), rng.normal(size=500)
    assert len(pt.fit(walk, walk + white, serial=True).influence) == 25
    drifting = pt.fit(white, walk + white, serial=True)
    assert (len(drifting.influence), drifting.status.tolist()) == (25, ["too few clusters", "ok"])


def test_a_drifting_level_gets_no_interval_under_any_name():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.normal(size=200).cumsum().cumsum(), "x": rng.normal(5, 1, 200)})
    table["g"] = rng.choice(["p", "q"], 200)
    for formula in ("y ~ 0 + g", "y ~ 0 + x"):
        assert (pt.fit(formula, data=table, serial=True).status == "too few clusters").all()
    assert pt.screen(table.x, table.y, intercept=False, serial=True, rng=0).flagged
    assert pt.screen(table[["x"]].assign(flat=1.0), table.y, serial=True, rng=0).flagged == {"constant": 1}
    result = pt.posi("y ~ x", data=table, serial=True, rng=0)
    assert not result.flagged and np.isinf(result.region().predict(table[:1]).upper).all()


def test_a_trend_in_every_listed_model_leaves_the_blocks_short():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"t": np.arange(200.0), "a": rng.normal(size=200)})
    y = table.t + rng.normal(size=200)
    assert not pt.posi(table, y, models=[["t"], ["a", "t"]], serial=True, rng=0).flagged


def test_the_robust_scale_follows_the_constrained_fit():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = 200 * X[:, 1] + rng.normal(size=1000)
    constrained = pt.fit(X, y, family=pt.PseudoHuber(), constraints="x1 = 0").conf_int()
    assert_allclose(
        constrained.upper[:2], pt.fit(X[:, 0], y, family=pt.PseudoHuber()).conf_int().upper, rtol=1e-3
    )


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_the_robust_scale_follows_the_residuals_in_any_units(unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    y = 20 * X[:, 0] + rng.normal(size=4000) + 1e4 * (np.arange(4000) < 40)
    found = pt.fit(X, unit * y, family=pt.PseudoHuber())
    given = pt.fit(X, unit * y, family=pt.PseudoHuber(1.345 * unit))
    assert_allclose(found.conf_int().iloc[1:, :4], given.conf_int().iloc[1:, :4], atol=1e-3 * unit)
    assert float(repr(found).split("scale = ")[1].split(")")[0]) == pytest.approx(1.345 * unit, rel=0.06)


def test_every_call_finds_a_scale_that_works_for_its_weakest_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y, options = 1000 * X[:, 0] + rng.normal(size=200), {"family": pt.PseudoHuber(), "rng": 0}
    assert float(repr(pt.posi(X, y, **options)).split("scale = ")[1].split(")")[0]) > 100
    assert pt.screen(X, y, **options).selected() == ["x0"]
    assert pt.split_posi(X, y, keep=2, **options).kept[0] == "x0"
    assert options["family"].scale is None


def test_a_response_that_is_mostly_zero_gets_a_usable_scale():
    rng = np.random.default_rng(0)
    y = np.where(rng.random(300) < 0.7, 0, rng.exponential(size=300))
    model = pt.fit(rng.normal(size=300), y, family=pt.PseudoHuber())
    assert (model.status == "ok").all() and model.std_error()["x0"] > 1e-3


@pytest.mark.parametrize("call", [pt.fit, pt.posi])
def test_a_scale_far_below_the_residuals_is_refused(call):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 3)), 1000 * rng.normal(size=200)
    for refused in (call, pt.screen):
        with pytest.raises(pt.InputError, match=r"scale=1 is far below.*PseudoHuber\(\)"):
            refused(X, y, family=pt.PseudoHuber(1.0))
    call(X, y, family=pt.PseudoHuber(500.0))


def test_extreme_units_widen_the_intervals_of_measurements_only():
    rng = np.random.default_rng(0)
    treated, normal = rng.random(200) < 0.5, rng.normal(size=200)

    def widening(column):
        X, y = np.c_[treated, normal, column], rng.normal(size=200)
        result = pt.posi(X, y, rng=0)
        table, df = result.conf_int(), pt.fit(X, y).conf_int().df.iloc[1:]
        usual = stats.t.isf(stats.norm.sf(result.critical_value), df) * table.std_error
        return ((table.upper - table.estimate) / usual).to_numpy(), "Extreme units" in repr(result)

    tame, heavy = widening(rng.normal(size=200)), widening(np.exp(1.2 * rng.normal(size=200)))
    assert_allclose(tame[0], 1)
    assert heavy[0][0] == pytest.approx(1) and 1.1 < heavy[0][1] == pytest.approx(heavy[0][2])
    assert (tame[1], heavy[1]) == (False, True)


def test_a_population_with_a_few_units_that_bend_the_fit_is_covered():
    rng = np.random.default_rng(0)
    X = np.exp(rng.normal(size=(400, 4)))
    y = np.minimum(X, 6).sum(axis=1) + 2 * rng.normal(size=400)
    targets, missed = pt.posi(X, y, rng=0, **QUICK).to_frame().estimate, []
    for seed in range(200):
        rows = rng.integers(400, size=200)
        missed.append(misses(pt.posi(X[rows], y[rows], rng=seed, **QUICK).to_frame(), targets))
    assert keeps_its_level(missed)
