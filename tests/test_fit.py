"""One model: variances, Cox's options, weight functions, nonlinear least squares and constraints."""

import numpy as np
import oracle
import pandas as pd
import pytest
import statsmodels.api as sm
from internals import objective_of, value_of
from numpy.testing import assert_allclose
from scipy import optimize, special

import posi_toolkit as pt


def test_linear_variances_match_statsmodels():
    X, y = oracle.simulate("gaussian")
    weights = np.random.default_rng(0).uniform(1, 9, len(y))
    model, expected = pt.fit(X, y, weights=weights), sm.WLS(y, sm.add_constant(X), weights).fit()
    for variance, covariance in {
        "model": expected.cov_params(),
        "hc0": expected.cov_HC0,
        "hc3": expected.cov_HC3,
    }.items():
        assert_allclose(model.covariance(variance), covariance)
        assert_allclose(model.std_error(variance) ** 2, np.diag(covariance))
    assert_allclose(model.conf_int(0.9, "model")[["lower", "upper"]], expected.conf_int(0.1))
    assert_allclose(model.conf_int(variance="model").p_value, expected.pvalues)


def test_the_cluster_jackknife_equals_refits_for_least_squares():
    X, y = oracle.simulate("gaussian")
    cluster = np.random.default_rng(0).integers(9, size=len(y))
    model = pt.fit(X, y, cluster=cluster)
    shifts = np.array(
        [
            sm.OLS(y[cluster != g], sm.add_constant(X[cluster != g])).fit().params - model.coef.to_numpy()
            for g in range(9)
        ]
    )
    assert_allclose(model.covariance("hc3"), shifts.T @ shifts)


def test_predictions():
    X, y = oracle.simulate("poisson")
    table = X.assign(y=y, f=np.tile(list("pqr"), 40), exposure=np.linspace(-1, 1, 120))
    formula = "y ~ a * f + np.abs(b)"
    model = pt.fit(formula, data=table, family="poisson", offset="exposure")
    expected = (
        sm.formula.glm(formula, table, family=sm.families.Poisson(), offset=table.exposure)
        .fit(tol=1e-12)
        .fittedvalues
    )
    assert_allclose(model.predict(), expected)
    new = table.iloc[[5, 2]]
    assert_allclose(model.predict(new, offset="exposure"), expected[[5, 2]])
    assert_allclose(model.predict(new, offset=new.exposure[::-1], scale="link"), np.log(expected[[5, 2]]))
    with pytest.raises(pt.InputError, match="offset"):
        model.predict(new)


@pytest.mark.parametrize("seed", range(12))
def test_cox_with_every_option(seed):
    rng = np.random.default_rng(seed)
    X, (time, event) = oracle.simulate("cox", n=60, p=2, seed=seed)
    start = np.floor(time * rng.random(60)) if seed % 2 else None
    shared = {
        "weights": rng.uniform(0.2, 3, 60),
        "offset": rng.normal(size=60),
        "strata": rng.integers(1 + seed % 3, size=60),
    }
    ties = "efron" if seed < 8 else "breslow"
    model = pt.fit(X, pt.Surv(time, event, start=start), family=pt.Cox(ties), **shared)
    expected = oracle.fit("cox", X, (time, event), start=start, efron=ties == "efron", **shared)
    assert_allclose(model.coef, expected.coef, rtol=1e-8)
    assert_allclose(model.influence, expected.influence, atol=1e-9)
    assert_allclose(model.covariance("model"), np.linalg.inv(expected.hessian) * shared["weights"].mean())


def fade(covariates):
    return 1 / (1 + (covariates**2).sum(axis=1))


def test_cox_event_and_risk_weights():
    X, y = oracle.simulate("cox", n=60, p=3)
    family = pt.Cox(event_weights=fade, risk_weights=lambda covariates: np.sqrt(fade(covariates)))
    result = pt.posi(X, pt.Surv(*y), family=family, variance="hc0", rng=0)
    for terms in ["a"], ["b", "c"]:
        own = fade(X[terms]).to_numpy()
        expected = oracle.fit("cox", X[terms], y, h1=own, offset=np.log(own) / 2)
        for table in (
            result.conf_int(terms),
            pt.fit(X[terms], pt.Surv(*y), family=family).conf_int(variance="hc0"),
        ):
            assert_allclose(table[["estimate", "std_error"]], np.c_[expected.coef, expected.hc0], rtol=1e-8)


@pytest.mark.parametrize("name", ["gaussian", "binomial"])
def test_weights_follow_each_models_own_covariates(name):
    X, y = oracle.simulate(name, p=3)
    options = {"family": name, "weights": fade, "variance": "hc0", "n_resamples": 100, "rng": 0}
    fits = {
        terms: oracle.fit(name, X[list(terms)], y, weights=fade(X[list(terms)]).to_numpy())
        for terms in oracle.subsets("abc")
    }
    result = pt.posi(X, y, **options)
    draws = oracle.draws(np.hstack([own.influence for own in fits.values()]), oracle.multipliers(0, 120, 100))
    assert_allclose(result.null_distribution, np.sort(np.abs(draws).max(axis=0)), atol=2e-5)
    assert_allclose(result.conf_int(["a", "c"]).std_error, fits["a", "c"].hc0)
    hits = pt.screen(X[["a", "b"]], y, adjust=X.c, **options)
    assert_allclose(hits.to_frame().estimate, [fits["a", "c"].coef[0], fits["b", "c"].coef[0]])


def test_leverage_weights_resist_a_bad_leverage_point():
    X, y = oracle.simulate("gaussian", p=2)
    clean = pt.fit(X, y).coef["a"]
    X.loc[0, "a"], y[0] = 40.0, -20.0
    assert abs(pt.fit(X, y, weights=pt.leverage_weights).coef["a"] - clean) < 0.3 * abs(
        pt.fit(X, y).coef["a"] - clean
    )


def test_a_bad_weight_function_is_refused():
    with pytest.raises(pt.InputError, match="weights must return"):
        pt.fit(*oracle.simulate("gaussian"), weights=lambda covariates: covariates.a)


@pytest.mark.parametrize(
    ("link", "mean"),
    [
        ("logistic", special.expit),
        ("square", np.square),
        (lambda eta: (1 / eta, -1 / eta**2, 2 / eta**3), np.reciprocal),
    ],
)
def test_nonlinear_least_squares_matches_scipy(link, mean):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 200)
    y = mean(1.5 + 0.8 * x) + rng.normal(0, 0.05, 200)
    expected = optimize.least_squares(
        lambda coef: mean(coef[0] + coef[1] * x) - y,
        [1, 0],
        jac="cs" if link != "logistic" else "3-point",
        gtol=1e-15,
        ftol=1e-15,
        xtol=1e-15,
    )
    assert_allclose(pt.fit(x, y, family=pt.NonlinearLeastSquares(link)).coef, expected.x, rtol=1e-7)


def test_phase_retrieval_leaves_the_saddle_and_follows_its_start():
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(300, 3)), np.array([1.0, -2.0, 0.5])
    y, options = (
        (X @ truth) ** 2 + rng.normal(0, 0.1, 300),
        {"family": pt.NonlinearLeastSquares("square"), "intercept": False},
    )
    assert_allclose(np.abs(pt.fit(X, y, **options).coef), np.abs(truth), atol=0.01)
    for sign in 1, -1:
        assert_allclose(pt.fit(X, y, start={"x1": -sign}, **options).coef, sign * truth, atol=0.01)


@pytest.mark.parametrize("name", oracle.FAMILIES)
def test_linear_constraints_equal_substitution(name):
    X, y = oracle.simulate(name)
    model = pt.fit(
        X, oracle.response(name, y), family=oracle.FAMILIES[name][0], constraints=["a + 2 * b = 0.1", "d = 0"]
    )
    expected = oracle.fit(name, np.c_[X.b - 2 * X.a, X.c], y, offset=0.1 * X.a.to_numpy())
    assert_allclose(
        model.coef[["a", "b", "c", "d"]], [0.1 - 2 * expected.coef[0], *expected.coef, 0], atol=1e-9
    )
    assert_allclose(
        model.std_error("hc0")[["a", "b", "c", "d"]], [2 * expected.hc0[0], *expected.hc0, 0], atol=1e-9
    )
    assert model.status["d"] == "fixed"


def test_constraints_in_each_form_and_their_multipliers():
    X, y = oracle.simulate("gaussian", p=2)
    X += [50, 0]
    design = sm.add_constant(X).to_numpy()
    system = np.block([[design.T @ design, np.c_[[0, 1, 0]]], [np.array([[0, 1, 0, 0]])]])
    expected = np.linalg.solve(system, [*design.T @ y, 0.25])
    for form in (
        "a = 0.25",
        {"a": 0.25},
        ([0, 1, 0], 0.25),
        (pd.DataFrame({"a": [1]}), [0.25]),
        lambda coef: coef.a - 0.25,
    ):
        model = pt.fit(X, y, constraints=form)
        assert_allclose([*model.coef, *model.multipliers], expected, rtol=1e-8)
        assert_allclose(model.predict(), design @ expected[:3], atol=1e-9)


@pytest.mark.parametrize("name", ["gaussian", "binomial", "cox"])
def test_a_false_curved_constraint_has_the_right_influence(name):
    X, y = oracle.simulate(name, p=3)
    options = {"family": oracle.FAMILIES[name][0], "constraints": lambda coef: coef.a**2 + coef.b**2 - 0.04}
    model = pt.fit(X, oracle.response(name, y), **options)
    assert np.hypot(*model.coef[["a", "b"]]) == pytest.approx(0.2, rel=1e-9)

    def loss_at(angle):
        fixed = {"a": 0.2 * np.cos(angle), "b": 0.2 * np.sin(angle)}
        return value_of(
            objective_of(model),
            pt.fit(X, oracle.response(name, y), **options | {"constraints": fixed}).coef.to_numpy(),
        )

    best = optimize.minimize_scalar(loss_at, bounds=(-2, 1), options={"xatol": 1e-8}).x
    assert np.arctan2(model.coef["b"], model.coef["a"]) == pytest.approx(best, abs=1e-5)
    # The influence of a row is the derivative of the estimate in its weight.
    nudge = 1e-4 * (np.arange(120) == 7)
    above, below = (
        pt.fit(X, oracle.response(name, y), weights=1 + sign * nudge, **options).coef for sign in (1, -1)
    )
    assert_allclose(model.influence.iloc[7], (above - below) / 2e-4, rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (["a = 1", "a = 2"], "infeasible"),
        (["a + b = 1", "2 * a + 2 * b = 2"], "rank deficient"),
        ({"Intercept": 0, "a": 0, "b": 0}, "every coefficient"),
        ("a + z = 1", "could not be read"),
        ((np.ones((1, 2)), [0]), "shape"),
        (lambda coef: coef.a**2 + 1, "infeasible"),
    ],
)
def test_bad_constraints_are_refused(constraints, message):
    with pytest.raises(pt.InputError, match=message):
        pt.fit(*oracle.simulate("gaussian", p=2), constraints=constraints)


def test_a_constraint_does_not_turn_rounding_into_a_covariate():
    X, y = oracle.simulate("gaussian", p=2)
    with pytest.warns(pt.PosiWarning):
        model = pt.fit(X[["a"]].assign(cm=2.54 * X.a), y, constraints="a + 2.54 * cm = 1", intercept=False)
    assert model.coef.isna().all()


def test_a_weight_function_is_never_given_no_columns():
    X, y = oracle.simulate("binomial", p=2)
    options = {"family": "binomial", "weights": lambda covariates: 1 / (1 + covariates.iloc[:, 0] ** 2)}
    assert_allclose(pt.posi(X, y, **options).conf_int().estimate, pt.fit(X, y, **options).coef[1:])
