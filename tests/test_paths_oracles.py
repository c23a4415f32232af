"""Panels, families of fits and cutpoints, against pyfixest and R. See reference/README.md."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtri

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
REFERENCE = Path(__file__).with_name("reference")
N_DRAWS = 40_000
DRAWS = {"rng": 0, "n_resamples": N_DRAWS}
PANELS = {
    "linear": ("y", "gaussian", ["firm", "year"], None),
    "weighted": ("y", "gaussian", ["firm", "year", "job"], "w"),
    "counts": ("visits", "poisson", ["firm", "year"], None),
    "counts by firm": ("visits", "poisson", ["firm"], "w"),
}


@cache
def values(tool):
    return json.loads((REFERENCE / f"paths_{tool}.json").read_text("utf-8"))


def table(name):
    return pd.read_csv(REFERENCE / f"{name}.csv")


def panel():
    """An unbalanced panel. The slope of a varies by firm and by year, and two firms have no visits."""
    rng = np.random.RandomState(0)  # whose stream is the same in every version of NumPy
    firm, year = np.divmod(np.sort(rng.permutation(60 * 15)[:700]), 15)
    level, slope = rng.normal(size=(2, 60))[:, firm] + rng.normal(size=(2, 15))[:, year]
    d = pd.DataFrame(rng.normal(size=(700, 2)) + 0.3 * level[:, None], columns=["a", "b"])
    mean = (0.4 + 0.2 * slope) * d.a - 0.3 * d.b + 0.5 * level
    d["y"], d["visits"] = mean + rng.normal(size=700), rng.poisson(np.exp(mean)) * (firm > 1)
    return d.assign(firm=firm, year=year, job=rng.randint(8, size=700), w=rng.uniform(0.5, 2, 700))


@pytest.mark.parametrize("clusters", ["rows", "firm", "year", "firm+year"])
@pytest.mark.parametrize("case", PANELS)
def test_a_panel_has_pyfixests_estimates_and_sandwiches(case, clusters):
    (response, family, effects, weights), expected = PANELS[case], values("pyfixest")[case]
    options = {"absorb": effects, "cluster": None if clusters == "rows" else clusters.split("+")}
    found = pt.fit(f"{response} ~ a + b", data=panel(), family=family, weights=weights, **options)
    # pyfixest's two-way variance is V1 + V2 - V12. Ours is the largest of that, V1 and V2.
    errors = np.max([expected[own] for own in {clusters, *clusters.split("+")}], axis=0)
    # Both sides iterate, and pyfixest's Poisson sandwich has the weights of its last step but one.
    assert_allclose(found.coef, expected["estimate"], rtol=1e-8)
    assert_allclose(found.std_error("hc0"), errors, rtol=1e-6)


def assert_p_values_agree(found, expected):
    """Within four Monte Carlo errors of our draws, and the error of R's integrals."""
    expected = np.array(expected)
    assert (np.abs(found - expected) <= 4 * np.sqrt(expected * (1 - expected) / N_DRAWS) + 2e-4).all()


def assert_family_agrees(result, stepped, expected):
    assert_allclose(stepped.estimate, expected["estimate"], rtol=1e-7)
    assert_allclose(stepped.std_error, expected["std_error"], rtol=1e-6)
    assert abs(result.critical_value - expected["critical"][0]) < 4 * result.critical_value_error
    assert_p_values_agree(stepped.p_adjusted, expected["free"])


def test_mixed_families_have_multcomps_critical_value_and_step_down():
    models = {
        "low ~ smoke": "binomial",
        "low ~ smoke + lwt + race": "binomial",
        "ptl ~ smoke + age": "poisson",
        "ui ~ smoke": "binomial",
        "lwt ~ smoke + race": "gaussian",
    }
    fits = [pt.fit(own, data=table("birthwt"), family=models[own], variance="hc0") for own in models]
    result = pt.simultaneous(fits, "smoke", **DRAWS)
    assert_family_agrees(result, result.to_frame(), values("r")["births"])


def test_cox_and_linear_fits_have_multcomps_critical_value_and_step_down():
    models = {
        "Surv(time, status) ~ age": "cox",
        "Surv(time, status) ~ age + celltype": "cox",
        "log(time) ~ age": "gaussian",
        "karno ~ age": "gaussian",
    }
    fits = [pt.fit(own, data=table("veteran"), family=models[own], variance="hc0") for own in models]
    result = pt.simultaneous(fits, "age", **DRAWS)
    assert_family_agrees(result, result.to_frame(), values("r")["veterans"])


def test_responses_and_subsets_have_multcomps_single_step_and_step_down():
    pima, expected = table("pima"), values("r")["paths"]
    paths = {"responses": ["skin", "bmi"], "subsets": {"high": pima.glu > 110}}
    result = pt.posi("bp ~ npreg + age", data=pima, focus="npreg", variance="hc0", **paths, **DRAWS)
    assert_family_agrees(result, result.to_frame(step_down=True), expected)
    assert_p_values_agree(result.to_frame().p_adjusted, expected["single"])


@pytest.mark.parametrize(
    ("data", "marker", "y", "family"),
    [
        ("pima", "age", "bmi", "gaussian"),
        ("birthwt", "lwt", "low", "binomial"),
        ("veteran", "age", pt.Surv("time", "status"), "cox"),
    ],
)
def test_the_best_cutpoint_and_its_p_value_are_maxstats(data, marker, y, family):
    d, expected = table(data), values("r")[family]
    # maxstat rounds the lowest tenth down, so its first cutpoint may have a little less below it than ours.
    cuts = pt.cutpoints(d[marker], lower=min(0.1, (d[marker] <= expected["cuts"][0]).mean()))
    assert cuts.columns.tolist() == [f"{marker} > {cut}" for cut in expected["cuts"]]
    result = pt.screen(cuts, y, data=d, family=family, intervals=False, **DRAWS)
    assert result.strongest(1) == [f"{marker} > {expected['cut'][0]}"]
    # Both permute, but maxstat pools the variance and we do not. The two statistics differ by a few
    # percent, so the p-values are compared on their scale: to 5% of the normal deviate.
    assert_allclose(ndtri(result.global_p_value / 2), ndtri(expected["p_adjusted"][0] / 2), rtol=0.05)
