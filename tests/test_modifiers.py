"""`screen(interact=)` against one formula a feature, and `cutpoints`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
FEATURES = ["a", "rare", "gaps", "kind"]
CASES = {
    "linear": ("y", {}),
    "logistic": ("ill", {"family": "binomial"}),
    "cox": ("Surv(time, ill)", {"family": "cox"}),
    "counts": ("visits", {"family": "poisson", "cluster": "ward"}),
    "dummies": ("y", {"strata": "site"}),
    "codes": ("y", {"absorb": ["ward", "site"]}),
}


def table(n=800):
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.normal(size=(n, 4)), columns=["a", "gaps", "age", "smoke"])
    d["rare"], d["kind"], d["arm"] = 1 * (rng.random(n) < 0.08), *rng.choice(list("pqr"), (2, n))
    d["ward"], d["site"] = rng.integers([[40], [9]], size=(2, n))
    mean = d.a + d.smoke / 2 + 0.5 * d.rare * (d.smoke + 2 * (d.arm == "q"))
    d["y"], d["ill"] = mean + rng.normal(size=n), 1 * (mean > 1 + rng.logistic(size=n))
    d["time"], d["visits"] = rng.exponential(np.exp(-mean)), rng.poisson(np.exp(mean / 2))
    return d.assign(gaps=d.gaps.mask(rng.random(n) < 0.1))


@pytest.mark.parametrize("modifier", ["smoke", "arm"])
@pytest.mark.parametrize("case", CASES)
def test_each_interaction_is_fitted_and_tested_beside_both_main_effects(case, modifier):
    (left, options), d = CASES[case], table()
    options = {"data": d, "adjust": ["age"], "rng": 0, "n_resamples": 99, **options}
    result = pt.screen(f"{left} ~ {' + '.join(FEATURES)}", interact=modifier, **options)
    written = pt.screen(f"{left} ~ ({' + '.join(FEATURES)}) * {modifier}", **options)
    found, expected = result.to_frame(), written.to_frame().iloc[-4:]
    assert found.index.tolist() == FEATURES and found.n.tolist() == expected.n.tolist()
    assert_allclose(np.log(found.p_value), np.log(expected.p_value), rtol=0.03)
    coefficients = result.conf_int()
    for column in ("estimate", "std_error"):
        assert_allclose(
            np.sort(coefficients[column]), np.sort(written.conf_int()[column][-len(coefficients) :]), 1e-4
        )


def test_a_modifier_may_be_adjusted_for_already_or_lie_far_from_zero(tmp_path):
    d = table()[["ill", "smoke", "a", "rare"]]
    options = {"family": "binomial", "rng": 0}
    result = pt.screen("ill ~ .", data=d, interact="smoke", **options)
    for others in (
        {"interact": d.smoke[::-1], "adjust": d[["smoke"]]},
        {"interact": d.smoke.to_numpy() + 1e7},
    ):
        assert_frame_equal(
            pt.screen(d[["a", "rare"]], d.ill, **others, **options).to_frame(), result.to_frame(), rtol=1e-4
        )
    assert len(result.condition.to_frame()) == 2 and result.test == "multiplier"
    result.save(path := tmp_path / "scan.posi")
    assert pt.load(path, data=d).check_condition("null").n_models == 2
    with pytest.raises(pt.InputError, match="does not hold the values"):
        pt.load(path, data=d.assign(a=d.a + 1))


def test_a_feature_with_no_interaction_to_fit_gets_a_status():
    d = table().assign(treated=lambda d: 1 * (d.arm == "p"))
    X = d[["a", "treated"]].assign(flat=1, one_arm=d.a * d.treated, lost=np.nan)
    found = pt.screen(X, d.ill, interact=d.treated, family="binomial", rng=0).to_frame()
    assert (found.status == "ok").tolist() == [True, False, False, False, False]
    assert (found.p_adjusted.iloc[1:] == 1).all()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a", {"interact": np.ones(800)}, "does not vary"),
        ("y ~ a * age", {"interact": "arm"}, "formula has an interaction"),
        ("y ~ a", {"interact": "smoke", "test": "permutation"}, "not valid with interact"),
        ("y ~ a", {"interact": ["smoke", "arm"]}, "one column"),
    ],
)
def test_what_cannot_interact_is_refused(formula, options, message):
    with pytest.raises(pt.InputError, match=message):
        pt.screen(formula, data=table(), **options)


@pytest.mark.parametrize("scale", [1.0, -1e-9, 1e12])
def test_cutpoints_are_every_central_split_and_their_names_are_exact(scale):
    x = (table(150).gaps.round(2) * scale).rename("marker").set_axis(np.arange(150)[::-1])
    cuts = pt.cutpoints(x)
    expected = [c for c in np.unique(x.dropna()) if 0.1 <= (x.dropna() <= c).mean() <= 0.9]
    assert cuts.index.equals(x.index) and cuts.isna().all(axis=1).equals(x.isna().rename(None))
    assert cuts.sum().tolist() == [(x > c).sum() for c in expected]
    assert all(
        (x > float(name.removeprefix("marker > "))).equals((cuts[name] == 1).rename("marker"))
        for name in cuts
    )


def test_cutpoints_take_tables_limits_and_arrays():
    d = pd.DataFrame({"age": np.arange(1000), "stage": np.arange(1000) % 4})
    cuts = pt.cutpoints(d, lower=0.2, upper=0.6, max_cuts=4)
    assert cuts.columns.tolist() == [*(f"age > {c}" for c in (249, 349, 449, 549)), "stage > 0", "stage > 1"]
    assert pt.cutpoints([3, 1, 2]).columns.tolist() == ["x > 1", "x > 2"]
    for x, message in (
        ([1] * 9, "No cutpoint"),
        (list("abc"), "must hold numbers"),
        ([1, 2, np.inf], "infinite"),
    ):
        with pytest.raises(pt.InputError, match=message):
            pt.cutpoints(x)


def test_a_small_noisy_group_leaves_few_degrees_of_freedom():
    rng, exposed = np.random.default_rng(0), np.arange(100) < 25
    X = rng.normal(size=(100, 200))
    found = pt.screen(X, rng.normal(size=100) * np.where(exposed, 5, 1), interact=exposed, n_resamples=0)
    # A slope on 25 normal rows rests on about a third of them.
    assert (
        3
        < np.median(found._found.estimates.df)
        < 25 / 3
        < np.median(pt.screen(X, rng.normal(size=100), interact=exposed, n_resamples=0)._found.estimates.df)
    )


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float64"])
def test_a_marker_that_was_held_in_single_precision_is_cut_as_named(dtype):
    x = pd.Series(np.tile([0.1, 0.2, 0.3, 0.4, 0.5], 20), dtype="float32").astype(dtype)
    for name, column in pt.cutpoints(x).items():
        assert column.sum() == (x > float(name.removeprefix("x > "))).sum()
