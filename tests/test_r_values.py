"""`fit` agrees with R on public data. reference/README.md gives R's calls and the data's sources."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import posi_toolkit as pt

FOLDER = Path(__file__).with_name("reference")
CASES = json.loads((FOLDER / "values.json").read_text("utf-8"))
NONLINEAR = CASES.pop("nls")
TOLERANCE = 1e-8


def submodels(having=None):
    """Parametrize a test by the submodels, or by those for which R gives some quantity."""
    chosen = [
        pytest.param(case, model, id=f"{name}-{number}")
        for name, case in CASES.items()
        for number, model in enumerate(case["submodels"])
        if having is None or having in model or having in model["se"]
    ]
    assert chosen, having
    return pytest.mark.parametrize(("case", "model"), chosen)


def fit(case, model, **options):
    table = pd.read_csv(FOLDER / case["csv"])
    for name, levels in case.get("factors", {}).items():
        table[name] = pd.Categorical(table[name], levels)
    family, response = case["family"], case.get("response")
    if family == "logistic":
        family = "binomial"
    elif family == "negbin":
        family = pt.NegativeBinomial(case["alpha"])
    elif family == "cox":
        family = pt.Cox(ties=case["ties"])
        response = pt.Surv(table[case["time"]], table[case["event"]], start=table.get(case.get("start")))
    per_row = {name: case.get(name) for name in ("weights", "offset", "strata")}
    return pt.fit(table[model["terms"]], response, data=table, family=family, **(per_row | options))


def assert_agrees(ours, theirs):
    np.testing.assert_allclose(np.asarray(ours), np.atleast_1d(theirs), rtol=TOLERANCE, strict=True)


@submodels()
def test_coefficients(case, model):
    result = fit(case, model)
    names = [re.sub(r"\[T\.(.*)\]", r"\1", name) for name in result.coef.index]
    assert names == [name.replace("(Intercept)", "Intercept") for name in model["names"]]
    assert result.n == case["n"]
    assert_agrees(result.coef, model["coef"])


@submodels()
def test_classical_errors(case, model):
    expected = np.array(model["se"]["model"])
    if "weights" in case and case["family"] != "gaussian":
        # With no dispersion to absorb their scale, R reads weights as counts. Here they average 1.
        expected *= np.sqrt(pd.read_csv(FOLDER / case["csv"])[case["weights"]].mean())
    assert_agrees(fit(case, model).std_error("model"), expected)


@submodels()
def test_sandwich_errors(case, model):
    assert_agrees(fit(case, model).std_error("hc0"), model["se"]["hc0"])


@submodels("hc3")
def test_jackknife_errors(case, model):
    assert_agrees(fit(case, model).std_error("hc3"), model["se"]["hc3"])


@submodels("cluster")
def test_clustered_errors(case, model):
    assert_agrees(fit(case, model, cluster=case["cluster"]).std_error("hc0"), model["se"]["cluster"])


@submodels("hc0_per_trial")
def test_proportions_of_independent_trials(case, model):
    result = fit(case, model, weights=None, trials=case["weights"])
    assert_agrees(result.coef, model["coef"])
    assert_agrees(result.std_error("model"), model["se"]["model"])
    assert_agrees(result.std_error("hc0"), model["se"]["hc0_per_trial"])


@submodels("loo_coef")
def test_leaving_out_a_row(case, model):
    result, refits = fit(case, model), np.array(model["loo_coef"])
    rows = [[row] for row in range(len(refits))]
    assert_agrees(result.leave_out(rows, tolerance=0).coef, refits)
    quick = result.leave_out(rows)
    assert (np.abs(quick.coef - refits) <= quick.error_bound + TOLERANCE * np.abs(refits)).all(axis=None)


@pytest.fixture(scope="module")
def reciprocal():
    return pt.NonlinearLeastSquares(lambda eta: (1 / eta, -1 / eta**2, 2 / eta**3))


def michaelis_menten(coef):
    """R's Vm, K, dV and dK, from the coefficients of 1 / mean = 1 / Vm + (K / Vm) / conc in each group."""
    plain, treated = coef[:2], (coef[:2] + coef[2:] if len(coef) == 4 else coef)
    first, second = (np.array([1, slope]) / intercept for intercept, slope in (plain, treated))
    return np.concatenate([first, second - first])


@pytest.mark.parametrize("model", NONLINEAR["submodels"], ids=lambda model: model["mean"])
def test_nonlinear_least_squares(model, reciprocal):
    """At a minimum, the delta method carries the sandwich over to R's parameters exactly."""
    table, size = pd.read_csv(FOLDER / NONLINEAR["csv"]), len(model["names"])
    X = pd.DataFrame({"a": 1 / table.conc, "b": table.treated, "ab": table.treated / table.conc})
    X = X if "dV" in model["names"] else X[["a"]]
    common_k = (lambda c: c.ab / c.a - c.b / c.Intercept) if size == 3 else None
    result = pt.fit(X, table[NONLINEAR["response"]], family=reciprocal, constraints=common_k)
    assert result.n == NONLINEAR["n"]
    coef = result.coef.to_numpy()
    assert_agrees(michaelis_menten(coef)[:size], model["coef"])
    steps = 1e-30j * np.eye(len(coef))  # a complex step differentiates without cancellation
    jacobian = np.column_stack([michaelis_menten(coef + step)[:size].imag / 1e-30 for step in steps])
    covariance = jacobian @ result.covariance("hc0").to_numpy() @ jacobian.T
    assert_agrees(np.sqrt(np.diag(covariance)), model["se"]["hc0"])


@pytest.mark.parametrize("factor", [1 + 1e-7, -1, np.nan])
def test_a_wrong_value_is_caught(factor):
    case = CASES["gaussian"]
    model = case["submodels"][0]
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        test_coefficients(case, model | {"coef": [*model["coef"][:-1], model["coef"][-1] * factor]})


def test_the_other_rule_for_ties_is_caught():
    case = CASES["cox_efron"]
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        test_coefficients(case | {"ties": "breslow"}, case["submodels"][0])
