"""Results say what they hold, and hold no more than they need."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from samples import trial

import posi_toolkit as pt

DATA = trial(240)
ROW = np.arange(240)
QUICK = {"n_resamples": 99, "rng": 0}


@pytest.mark.parametrize("search", ["exhaustive", "forward", "backward", "both"])
@pytest.mark.parametrize("criterion", ["bic", "cv"])
def test_select_says_when_max_size_stopped_it(search, criterion):
    data = DATA.assign(y=3 * DATA.a + 2 * DATA.b + DATA.d + 0.3 * DATA.y)

    def chosen(right, **options):
        return pt.posi(f"y ~ {right}", data=data, **options, **QUICK).select(criterion, search)

    with pytest.warns(pt.PosiWarning, match=r"max_size=2 stopped .* adding 'd'"):
        assert chosen("a + b + d + e", max_size=2) == ("a", "b")
    with warnings.catch_warnings(action="error"):
        assert chosen("a + b + d + I(0 * a + cost.index % 2)", max_size=3) == ("a", "b", "d")
        assert chosen("a + b + d", max_size=2, alternatives=[["b", "d"]]) == ("a", "b")


def test_a_curve_spans_every_response():
    result = pt.posi("cost ~ a + b + c", data=DATA, focus="a", responses={"log": np.log}, **QUICK)
    table = result.curve().to_frame()
    assert table.response.value_counts().to_dict() == {"cost": 4, "log": 4}
    assert table.estimate.is_monotonic_increasing
    for name in "cost", "log":
        own = table[table.response == name].drop(columns="response").reset_index(drop=True)
        assert_frame_equal(own, result.curve(response=name).to_frame())


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("rows", ["plain", "shuffled", "named", "with gaps"])
def test_a_response_function_may_return_a_series(rows):
    whole = DATA.set_axis([f"r{i}" for i in ROW]) if rows == "named" else DATA
    data = whole.sample(frac=1, random_state=0) if rows == "shuffled" else whole
    data = data.assign(a=data.a.mask(ROW % 9 == 0)) if rows == "with gaps" else data
    forms = {
        "sorted": lambda _: whole.y.sort_values(),
        "as held": lambda y: whole.y - y.mean(),
        "ranks": lambda y: pd.Series(y).rank(),
    }
    result = pt.posi("cost ~ a", data=data, responses=forms, **QUICK)
    for name, left in {"sorted": "y", "as held": "y", "ranks": "I(cost.rank())"}.items():
        expected = pt.fit(f"{left} ~ a", data=data).coef["a"]
        assert result.conf_int(response=name).estimate["a"] == pytest.approx(expected)
    with pytest.raises(pt.InputError, match="index does not hold"):
        pt.posi("cost ~ a", data=data, responses={"short": lambda _: whole.y[5:]})


@pytest.mark.parametrize("intercept", [True, False])
def test_strata_are_not_coefficients(intercept):
    options = {"data": DATA, "family": "poisson", "intercept": intercept}
    model, dummies = (
        pt.fit("visits ~ a + b", strata="site", **options),
        pt.fit("visits ~ a + b + site", **options),
    )
    slopes = ["a", "b"]
    assert_frame_equal(model.conf_int(), dummies.conf_int().loc[slopes])
    assert_frame_equal(model.covariance("hc3"), dummies.covariance("hc3").loc[slopes, slopes])
    assert_frame_equal(model.influence, dummies.influence[slopes])
    assert_frame_equal(model.worst_case(1), dummies.worst_case(1).loc[slopes])
    left_out, expected = model.leave_one_out(), dummies.leave_one_out()
    assert_frame_equal(left_out.jackknife(), expected.jackknife().loc[slopes])
    assert "strata[" not in repr(left_out) + repr(model)
    at_zero = pd.DataFrame({"a": 0, "b": 0, "site": ["east", "north", "west"]})
    assert model.strata_intercepts.index.tolist() == at_zero.site.tolist()
    assert_allclose(model.strata_intercepts, dummies.predict(at_zero, scale="link"))
    assert dummies.strata_intercepts.empty
    assert list(model.certify(model.coef).to_frame().index) == slopes
    tied = pt.fit("visits ~ a + b", strata="site", start=[0.1, 0.1], constraints=([1, -1], 0), **options)
    assert_allclose(tied.coef, pt.fit("visits ~ a + b + site", constraints="a = b", **options).coef[slopes])
    with pytest.raises(pt.InputError, match="cover_intercept"):
        pt.posi("visits ~ a + b", strata="site", cover_intercept=True, **options)
    assert model.certify(model.coef).error_bound.max() < 1e-9
    assert pt.certify("visits ~ a + b", strata="site", target=model.coef, **options).holds


def test_a_stratum_without_events_leaves_the_other_intercepts():
    data, options = (
        DATA.assign(visits=DATA.visits * (DATA.site != "east")),
        {"family": "poisson", "strata": "site"},
    )
    expected = pt.fit("visits ~ a", data=data[data.site != "east"], **options).strata_intercepts
    assert_allclose(pt.fit("visits ~ a", data=data, **options).strata_intercepts, [np.nan, *expected])


@pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
@pytest.mark.parametrize("real, status", [(4, "too few clusters"), (5, "ok")])
@pytest.mark.parametrize(
    "response, family",
    [
        ("y", "gaussian"),
        ("cost", "gamma"),
        ("visits", "poisson"),
        ("ill", "binomial"),
        ("Surv(time, died)", "cox"),
    ],
)
def test_singletons_are_not_clusters(response, family, real, status):
    data = DATA.assign(g=np.where(ROW < 7, 10 + ROW, ROW % real))
    formula, options = f"{response} ~ a", {"data": data, "family": family, "strata": "g", "cluster": "g"}
    tables = [pt.fit(formula, **options).conf_int()]
    tables += [call(formula, **options, **QUICK).to_frame() for call in (pt.posi, pt.screen)]
    assert [table.status.item() for table in tables] == [status] * 3
    without = pt.fit(formula, **options | {"data": data[7:]}).conf_int(variance="hc3")
    assert_frame_equal(pt.fit(formula, **options).conf_int(variance="hc3"), without)
    if family == "gaussian":
        assert pt.fit("y ~ a + C(g)", data=data, cluster="g").status["a"] == status


@pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
@pytest.mark.parametrize(
    "response, family", [("visits", "poisson"), ("ill", "binomial"), ("Surv(time, died)", "cox")]
)
def test_nor_are_strata_without_events(response, family):
    data = DATA.assign(g=ROW % 8)
    data.loc[data.g > 3, ["visits", "ill", "died"]] = 0
    model = pt.fit(f"{response} ~ a", data=data, family=family, strata="g", cluster="g")
    assert model.status["a"] == "too few clusters"


def test_cox_predictions_are_relative_to_the_mean():
    def predictions(data):
        options = {"data": data, "family": "cox"}
        model = pt.fit("Surv(time, died) ~ a + site", **options)
        band = pt.posi("Surv(time, died) ~ a + site", **options, **QUICK).region().predict(data)
        assert_allclose(model.predict(), model.predict(data))
        assert_allclose(band.estimate, model.predict())
        assert model.predict(scale="link").mean() == pytest.approx(0, abs=1e-9)
        return band

    moved = DATA.assign(a=DATA.a + 2000, site=pd.Categorical(DATA.site, ["west", "east", "north"]))
    assert_frame_equal(predictions(moved)[["estimate"]], predictions(DATA)[["estimate"]])
    assert_frame_equal(predictions(DATA.assign(a=DATA.a + 2000)), predictions(DATA), rtol=1e-4)


@pytest.mark.parametrize("call", [pt.fit, pt.posi, pt.screen, pt.split_posi])
@pytest.mark.parametrize("X", ["y ~ b + site + a", "y ~ log(cost) + a * b", "y ~ C(ward)", ["e", "a"]])
def test_a_pickle_holds_no_unused_column(call, X):
    data = DATA.assign(patient="record-4711", salary=4711.4711)
    with warnings.catch_warnings(action="ignore"):
        result = call(X, None if isinstance(X, str) else "y", data=data, cluster=ROW % 60)
    stored = pickle.dumps(result)
    for trace in b"record-4711", b"patient", np.float64(4711.4711).tobytes():
        assert trace not in stored
    copy = pickle.loads(stored)
    assert_frame_equal(copy.conf_int(), result.conf_int())
    if call is pt.screen:
        assert copy.max_correlation() == result.max_correlation()


@pytest.mark.parametrize(
    "call, flag",
    [
        (pt.posi, "balanced"),
        (pt.posi, "hierarchy"),
        (pt.posi, "progress"),
        (pt.posi, "max_size"),
        (pt.screen, "intervals"),
    ],
)
def test_a_flag_is_true_or_false(call, flag):
    with pytest.raises(pt.InputError, match=flag):
        call("y ~ a", data=DATA, **{flag: True if flag == "max_size" else "no"})


def test_small_models_may_draw_on_more_columns_than_one_model_holds():
    X = np.random.default_rng(0).normal(size=(60, 2500))
    y = X[:, 2400] + np.sin(np.arange(60)) / 3
    with pytest.warns(pt.PosiWarning, match="max_size"):  # among so many, some noise always helps
        assert pt.posi(X, y, always="x0", max_size=1, **QUICK).select("bic") == ("x0", "x2400")
    pairs = pt.posi(X, y, models=[["x5", "x2400"]], **QUICK)
    assert pairs.conf_int(["x5", "x2400"]).lower["x2400"] > 0
    for options in {}, {"always": [f"x{j}" for j in range(2100)], "max_size": 1}:
        with pytest.raises(pt.InputError, match="2,000 coefficients"):
            pt.posi(X, y, **options)
