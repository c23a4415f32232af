import pickle

import numpy as np
import pandas as pd
import pytest
from certificate_cases import FAMILIES, Case
from scipy.special import expit, ndtr
from scipy.stats import chi2

import posi_toolkit as pt


def draw(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1.7, 1.7, size=(n, 3)), columns=["a", "b", "c"])
    return X, rng.binomial(1, expit(0.6 * X.a - 0.3 * X.b))


def test_it_holds_at_a_large_n():
    result = pt.posi(*draw(20_000), family="binomial", rng=0, n_resamples=200)
    found = pickle.loads(pickle.dumps(result.condition))
    assert (found.holds, found.published_holds, found.worst_model) == (True, False, ("a", "b", "c"))
    assert 0 < found.error_bound < 0.2
    table = found.to_frame()
    assert table.model.tolist() == list(result.models)
    np.testing.assert_allclose(
        table.radius**2, chi2.isf(2 * ndtr(-result.critical_value), table.model.map(len) + 1)
    )
    assert "holds" in result.summary().facts["C-condition"]


def test_it_fails_on_a_small_sample_and_names_the_leverage_point():
    X, y = draw(400)
    assert pt.posi(X[["c"]], y, family="binomial", rng=0).condition.holds
    X.loc[17, "c"] = 25.0
    found = pt.posi(X, y, family="binomial", rng=0).condition
    assert (found.holds, found.worst_row) == (False, 17)
    assert "c" in found.worst_model
    assert "sufficient, not necessary" in repr(found)


def test_the_valid_form_ignores_units_and_the_published_one_does_not():
    X, y = draw(1000)
    first, second = (
        pt.posi(own, y, family="binomial", rng=0).condition for own in (X, X * [1e-6, 1, 1e5] + [0, 1e8, 0])
    )
    np.testing.assert_allclose(first.to_frame().error_bound, second.to_frame().error_bound, rtol=1e-4)
    assert first.published_max_c < second.published_max_c


@pytest.mark.parametrize("kind", ["binomial", "probit", "poisson", "efron", "logistic link"])
def test_the_bounds_contain_every_models_true_error(kind):
    # The response is independent of X, so every model's target is known, and no model is special.
    intercept = {
        "binomial": [0.0],
        "probit": [0.0],
        "poisson": [np.log(0.5)],
        "efron": [],
        "logistic link": [0.0],
    }[kind]
    n, held = 150 if kind == "efron" else 3000, 0
    for seed in range(3):
        X, rng = draw(n, seed)[0], np.random.default_rng(100 + seed)
        y, stop = 1.0 * (rng.random(n) < 0.5), rng.random(n) if kind == "efron" else None
        result = pt.posi(
            X, y if stop is None else pt.Surv(stop, y), family=FAMILIES[kind], rng=0, n_resamples=200
        )
        targets = {model: np.array(intercept + [0.0] * len(model)) for model in result.models}
        blind, told = result.condition.to_frame(), result.check_condition(targets).to_frame()
        for (model, target), around, at in zip(
            targets.items(), blind.error_bound, told.error_bound, strict=True
        ):
            case = Case(kind, X[list(model)].to_numpy(), y, np.ones(n), np.zeros(n), bool(intercept), stop)
            rows, root = np.c_[np.ones((n, len(intercept))), case.X], case.root(target)
            gradient, errors = case.derivatives(rows, target)[0], result.conf_int(model).std_error.to_numpy()
            for point, bound in ((root, around), (target, at)):
                error = (
                    root - target + np.linalg.inv(case.derivatives(rows, point)[1].astype(float)) @ gradient
                )
                assert (np.abs(error[len(intercept) :]) / errors).max() <= bound
            held += np.isfinite(at + around)
    assert held >= 15


def test_least_squares_is_exact_without_visiting_a_model():
    X, y = draw(50)
    result = pt.posi(X, y, rng=0, weights=pt.leverage_weights)
    for found in (result.condition, result.check_condition("null")):
        assert (found.holds, found.error_bound, found.published_holds, found.published_max_c) == (
            True,
            0,
            True,
            1,
        )
        assert len(found.to_frame()) == 7


def test_the_published_form_at_targets_is_that_of_certify():
    X, y = draw(300)
    result = pt.posi(X, y, family="binomial", rng=0, models=[["a", "b"]])
    found = result.check_condition({("b", "a"): [0.0, -0.3, 0.6]})
    single = pt.certify(X[["a", "b"]], y, family="binomial", target=[0.0, 0.6, -0.3])
    assert found.published_max_c == pytest.approx(single.published.c)
    assert not result.check_condition({("a", "b"): [0.0, 9.0, 0.0]}).holds
    for bad, message in (({}, "nothing for"), ({("a", "b"): [0.0]}, "shape"), ("zero", "'null'")):
        with pytest.raises(pt.InputError, match=message):
            result.check_condition(bad)


@pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
def test_a_screen_with_gaps_factors_aliases_and_flags():
    X, y = draw(2000)
    gappy = X.b.where(X.index % 3 > 0)
    features = pd.DataFrame(
        {"gappy": gappy, "factor": np.array(["u", "v", "w"])[X.index % 3], "constant": 1.0}
    )
    adjust = X[["c"]].assign(twice=2 * X.c)
    hits = pt.screen(features, y, family="binomial", adjust=adjust, n_resamples=0)
    table = hits.condition.to_frame()
    assert (hits.condition.holds, hits.condition.n_skipped) == (True, 1)
    assert table.status.tolist() == ["ok", "ok", "constant"]
    assert table.radius["factor"] ** 2 == pytest.approx(chi2.isf(0.05 / 4, 4))
    assert hits.check_condition("null").to_frame().holds["factor"]

    kept, target = gappy.notna(), [0.0, 0.1, -0.3]
    whole, part = (
        pt.screen(features[["gappy"]][rows], y[rows], family="binomial", adjust=X[["c"]][rows], n_resamples=0)
        .check_condition({"gappy": target})
        .to_frame()[["condition", "error_bound", "published_c"]]
        for rows in (kept | True, kept)
    )
    np.testing.assert_allclose(whole, part, rtol=1e-5)
    separated = pt.screen(features.assign(leak=1.0 * y), y, family="binomial", n_resamples=0).condition
    assert (separated.holds, separated.worst_model, separated.error_bound) == (False, "leak", np.inf)


def test_strata_weight_functions_and_response_forms():
    X, y = draw(900)
    options = {"family": "poisson", "strata": np.arange(900) % 3, "weights": pt.leverage_weights}
    result = pt.posi(X, y + 1, responses={"squared": np.square}, rng=0, **options)
    assert result.condition.to_frame().response.value_counts().tolist() == [7, 7]
    fits = {model: pt.fit(X[list(model)], (y + 1) ** 2, **options).coef.to_numpy() for model in result.models}
    assert result.check_condition(fits, response="squared").error_bound < 1e-8
    with_intercepts = {model: np.r_[5.0, slopes, 0, 0] for model, slopes in fits.items()}
    assert result.check_condition(fits).error_bound > 0.1
    assert result.check_condition(with_intercepts, response="squared").error_bound > 1


def test_dependence_and_overdispersion_widen_the_ellipsoid():
    X, y = draw(500)
    rows = np.repeat(np.arange(500), 8)
    once = pt.screen(X, y, family="binomial", n_resamples=0).condition
    copies = pt.screen(
        X.iloc[rows].to_numpy(), y[rows], family="binomial", cluster=rows, n_resamples=0
    ).condition
    np.testing.assert_allclose(once.to_frame().condition, copies.to_frame().condition, rtol=0.03)
    plain, scaled = (
        pt.screen(X, factor * y, family="poisson", n_resamples=0).condition for factor in (1, 100)
    )
    assert plain.error_bound == pytest.approx(scaled.error_bound, rel=1e-4)
