"""The sample that the response and the other per-row arguments give."""

import numpy as np
import pandas as pd
import pytest
from internals import build_design
from numpy.testing import assert_allclose, assert_array_equal

import posi_toolkit as pt
from posi_toolkit import Surv, leverage_weights
from posi_toolkit.errors import InputError
from posi_toolkit.losses import Binomial, Cox, Gaussian, Poisson

N = 30


@pytest.fixture
def d():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=N) for name in "abyo"}
    columns |= {"w": rng.uniform(1, 2, N), "g": np.arange(N) % 5, "t": rng.integers(0, 6, N)}
    columns |= {"e": np.arange(N) % 3 > 0, "s": np.tile(["p", "q"], N // 2)}
    return pd.DataFrame(columns, index=[f"id{i}" for i in range(N)])


def design(d, y="y", family=None, **options):
    return build_design(d[["a", "b"]], y, d, family=family or Gaussian(), **options)


def assert_same(ours, theirs):
    assert_array_equal(ours.columns, theirs.columns)
    for name in ("y", "weights", "offset", "repeats", "clusters", "strata", "start", "stop"):
        assert_array_equal(getattr(ours.sample, name), getattr(theirs.sample, name))


OPTIONS = {"y": "y", "weights": "w", "offset": "o", "cluster": "g", "strata": "s"}


def test_names_in_data_follow_the_index_of_x(d):
    shuffled = d.sample(frac=1, random_state=0)
    assert_same(
        build_design(d[["a", "b"]], data=shuffled, family=Gaussian(), **OPTIONS), design(d, **OPTIONS)
    )


@pytest.mark.filterwarnings("error")
def test_zero_weight_rows_are_absent_whatever_they_hold(d):
    d.loc[d.index[:3], ["w", "a", "y", "s"]] = [0, np.inf, np.nan, "lonely"]
    options = {"weights": "w", "strata": "s", "serial": True}
    assert_same(design(d, **options), design(d[3:], **options))


@pytest.mark.parametrize("name", ["b", "y", "o", "w"])
def test_infinity_is_refused_by_name(d, name):
    d.loc["id3", name] = np.inf
    with pytest.raises(InputError, match=f"'{name}'"):
        design(d, **OPTIONS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": -np.ones(N)}, "not negative"),
        ({"weights": np.zeros(N)}, "every weight is 0"),
        ({"weights": "nope"}, "no column 'nope'"),
        ({"weights": "s"}, "'s' must hold numbers"),
        ({"offset": np.ones((N, 2))}, "one column"),
        ({"offset": np.ones(N - 1)}, "29 rows"),
        ({"y": None}, "no response"),
        ({"y": np.full(N, np.nan)}, "No rows are left"),
        ({"y": "a"}, "also among the columns"),
        ({"y": "s"}, "must hold numbers"),
        ({"y": -np.ones(N), "family": Poisson()}, "holds -1"),
        ({"y": np.full(N, 0.5), "family": Binomial()}, "trials="),
        ({"y": np.full(N, 0.5), "family": Binomial(), "trials": np.full(N, 3)}, "not a whole number"),
        ({"y": "e", "family": Binomial(), "trials": np.full(N, 2.5)}, "whole numbers"),
        ({"y": list("abc") * 10, "family": Binomial()}, "two levels"),
        ({"trials": "t"}, "binomial and probit"),
        ({"cluster": np.zeros(N)}, "one cluster"),
        ({"cluster": "g", "serial": True}, "not both"),
        ({"serial": N}, "one block"),
        ({"serial": 2.5}, "block length"),
        ({"serial": 0}, "block length"),
        ({"strata": ["s", "nope"]}, "no column 'nope'"),
        ({"family": Cox()}, "survival response"),
        ({"y": Surv("t", "e")}, "family='cox'"),
        ({"y": Surv("t", np.zeros(N)), "family": Cox()}, "no events"),
        ({"y": Surv("t", np.arange(N) % 2 + 1), "family": Cox()}, "coded 1/2"),
        ({"y": Surv("t", "e", start=np.zeros(N)), "family": Cox()}, "stop <= start"),
    ],
)
def test_bad_arguments_are_refused(d, options, message):
    with pytest.raises(InputError, match=message):
        design(d, **options)


def test_binary_responses_record_their_event(d):
    words = np.where(d.e, "yes", "no")
    flipped = pd.Categorical(np.where(d.e, "case", "control"), ["control", "unused", "case"])
    cases = [(d.e, True), (d.e.astype("boolean"), True), (words, "yes"), (flipped, "case"), (d.e * 1, None)]
    for y, event in cases:
        sample = design(d, y, Binomial()).sample
        assert_array_equal(sample.y, d.e)
        assert sample.event == event


def test_trials_split_rows_into_successes_and_failures():
    y, trials = [0.25, np.nan, 1, 0], [4, 0, 2, 3]
    built = build_design([1, 2, 3, 4], y, family=Binomial(), trials=trials, weights=[2, 9, 1, 1])
    sample = built.sample
    assert (sample.n, sample.dropped) == (3, 0)
    assert_array_equal(
        [built.columns[1], sample.y, sample.repeats], [[1, 1, 3, 4], [1, 0, 1, 0], [1, 3, 2, 3]]
    )
    assert_allclose(sample.weights, np.array([2, 6, 2, 3]) * 9 / 13)


def test_cox_rows_are_sorted_and_everything_moves_with_them(d):
    built = design(d, Surv("t", "e", start=d.t - 1), Cox(), strata="s", serial=4, offset="o")
    expected = d.assign(block=np.arange(N) // 4).sort_values(["s", "t", "e"], ascending=[True, False, True])
    sample = built.sample
    assert built.names == ("a", "b")
    assert list(sample.index) == list(expected.index)
    ours = [*built.columns, sample.stop, sample.start + 1, sample.y, sample.clusters, sample.offset]
    assert_array_equal(ours, expected[["a", "b", "t", "t", "e", "block", "o"]].to_numpy(float).T)


def test_serial_blocks_are_consecutive_and_near_equal():
    clusters = build_design(np.arange(1001), np.ones(1001), family=Gaussian(), serial=True).sample.clusters
    assert set(np.diff(clusters)) == {0, 1}
    assert np.ptp(np.bincount(clusters)) == 1


@pytest.mark.parametrize("intercept", [True, False])
def test_strata_give_each_level_its_own_intercept(d, intercept):
    d = d.assign(cell=d.s + d.e.astype(str))
    built = design(d, strata="cell", intercept=intercept)
    base, cells = built.columns[list(built.base_columns)], pd.get_dummies(d.cell).T
    assert len(base) == np.linalg.matrix_rank(base) == np.linalg.matrix_rank(np.vstack([base, cells])) == 4
    assert_array_equal(built.encoder(d[::-1])[0], built.columns[:, ::-1])
    assert_same(design(d, strata=d[["cell"]][::-1], intercept=intercept), built)
    with pytest.raises(InputError, match="combinations, or effects that add"):
        design(d, strata=["s", "e"])
    formula = "Surv(np.abs(a), np.sin(9 * a) > 0) ~ b"
    both, joined = (pt.fit(formula, data=d, family="cox", strata=own) for own in (["s", "e"], "cell"))
    assert both.coef.equals(joined.coef)
    with pytest.raises(InputError, match="strata= naming"):
        design(d, strata=d.s.to_numpy()).encoder(d)


def test_leverage_weights_shrink_outliers_only():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)))
    X.iloc[0, 1] = 50
    weights = leverage_weights(X)
    assert 0 < weights[0] < 0.01
    assert 0.96 < np.mean(weights == 1) < 0.99
    assert_allclose(leverage_weights(X * [1e-8, -3, 1e8] + [0, 1e3, 5]), weights)
    assert_array_equal(leverage_weights(X.assign(rare=X.index < 3, constant=5)), weights)
    assert_array_equal(leverage_weights(X[[]]), 1)
    assert_array_equal(leverage_weights(pd.DataFrame({"dosage": [0] * 97 + [1, 1, 2]})), 1)
