"""Declared contrasts, against the coefficients of the same model written another way."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
DRAWS = {"rng": 0, "n_resamples": 999}
NUMBERS = ["estimate", "std_error", "lower", "upper"]
CASES = {
    "linear": ("y", {}),
    "logistic": ("ill", {"family": "binomial", "cluster": "ward"}),
    "cox": ("Surv(time, ill)", {"family": "cox"}),
    "dummies": ("y", {"strata": "site"}),
    "codes": ("time", {"family": "poisson", "absorb": ["ward", "site"], "cluster": ["ward", "site"]}),
}


def table(n=600):
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    d["race"], d["ward"], d["site"] = rng.choice(list("pqrs"), n), *rng.integers([[30], [12]], size=(2, n))
    d["y"] = d.a + d.b + rng.normal(size=n)
    return d.assign(ill=1 * (d.y > rng.logistic(size=n)), time=rng.exponential(size=n), total=d.b + d.c)


@pytest.mark.parametrize("case", CASES)
def test_a_contrast_is_a_coefficient_of_the_rewritten_model(case):
    (left, options), d = CASES[case], table()
    expected = pt.fit(f"{left} ~ a + b + total", data=d, **options).conf_int().loc["b"]
    found = pt.fit(f"{left} ~ a + b + c", data=d, **options).conf_int(contrasts={"b-c": "b - c"})
    assert found.index[-2:].tolist() == ["c", "b-c"]
    assert_allclose(found.loc["b-c", [*NUMBERS, "df"]].tolist(), expected[[*NUMBERS, "df"]].tolist(), 1e-6)
    result = pt.posi(f"{left} ~ a + b + c", data=d, contrasts={"b-c": "b - c"}, **options, **DRAWS)
    row = result.conf_int().loc["b-c"]
    assert_allclose([row.naive_lower, row.naive_upper], [expected.lower, expected.upper], 1e-6)
    assert result.to_frame().query("coefficient == 'b-c'").model.tolist() == [("b", "c"), ("a", "b", "c")]
    assert result.conf_int(["a", "b"]).index.tolist() == ["a", "b"]
    assert row.upper - row.lower < 1.6 * (expected.upper - expected.lower)
    assert len(result.curve("b-c").to_frame()) == 2 and len(result.curve("b").to_frame()) == 4


def test_pairwise_levels_have_tukeys_critical_value():
    d = table(4000).assign(race=np.resize(list("pqrs"), 4000))
    result = pt.posi("y ~ race", data=d, contrasts="pairwise", rng=0, n_resamples=40_000)
    assert result.conf_int().index[3:].tolist() == [
        f"race[T.{b}] - race[T.{a}]" for a, b in ("qr", "qs", "rs")
    ]
    assert abs(result.critical_value - 3.633 / 2**0.5) < 0.02  # the studentised range of 4 means
    means = d.groupby("race").y.mean()
    for found in (
        result.conf_int(),
        pt.fit("y ~ race", data=d).conf_int(contrasts="pairwise"),
        result.region().conf_int("pairwise"),
    ):
        assert_allclose(found.estimate.iloc[-1], means.s - means.r)


def test_a_contrast_may_use_terms_outside_the_focus_and_the_intercept():
    d, weights = table(), {"at one": {"Intercept": 1, "a": 1}, "ward": "`C(ward)[T.2]` - `C(ward)[T.1]`"}
    result = pt.posi("y ~ a + C(ward)", data=d, focus="a", always="C(ward)", contrasts=weights, **DRAWS)
    expected = pt.fit("y ~ a + C(ward)", data=d).conf_int(contrasts=weights).loc[["a", *weights]]
    assert_frame_equal(result.conf_int()[NUMBERS[:2]], expected[NUMBERS[:2]])
    assert result.plot(per_sd=True) and result.region().estimate.index.tolist() == ["a"]


def test_a_large_linear_sweep_counts_its_contrasts(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 10))).add_prefix("x")
    texts = [f"x0 - x{j}" for j in range(1, 10)]
    plain, declared = (pt.posi(X, X.sum(axis=1) ** 2, contrasts=own, **DRAWS) for own in (None, texts))
    assert (declared.null_distribution >= plain.null_distribution - 1e-4).all()
    assert declared.critical_value > plain.critical_value
    declared.save(path := tmp_path / "declared.posi")
    assert_frame_equal(pt.load(path).conf_int(["x0", "x4"]), declared.conf_int(["x0", "x4"]))


def test_in_a_region_a_contrast_has_its_own_degrees_of_freedom():
    d = table().assign(rare=np.arange(600) < 3)
    region = pt.posi("y ~ a + b + rare", data=d, **DRAWS).region()
    found = region.conf_int({"a-b": "a - b", "rare": {"rare": 1}})
    radii = (found.upper - found.estimate) / found.std_error
    assert_allclose(radii["rare"], region.radius)
    assert radii["a-b"] < 4 < 10 < region.radius


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"contrasts": {"b": "b - c"}}, "no other row has"),
        ({"contrasts": {"none": "b - b"}}, "no coefficient any weight"),
        ({"contrasts": {"odd": "b - z"}}, "could not be read"),
        ({"contrasts": {"odd": "b - 1"}}, "no constant"),
        ({"contrasts": "pairwise"}, "no covered term is one"),
        ({"contrasts": "b - c", "max_size": 1}, "has none such"),
        ({"contrasts": "b - c", "alternatives": [["b", "c"]]}, "has none such"),
        ({"contrasts": "b - c", "models": [["b"], ["c"]]}, "has none such"),
    ],
)
def test_a_contrast_that_cannot_be_covered_is_refused(options, message):
    with pytest.raises(pt.InputError, match=message):
        pt.posi("y ~ a + b + c", data=table(), **options)


def test_a_contrast_that_a_constraint_fixes_has_no_test():
    found = pt.fit("y ~ a + b + c", data=table(), constraints="a = b").conf_int(contrasts=["a - b", "a - c"])
    assert found.status[-2:].tolist() == ["fixed", "ok"] and found.p_value["a - b"] == 1
