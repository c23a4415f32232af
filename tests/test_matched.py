"""Conditional logistic regression, against R's clogit, enumeration and a recursion."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

import posi_toolkit as pt

# R's datasets::infert (Trichopoulos and others, 1976). A word is a matched set, with its case first:
# two digits a woman, for her spontaneous and induced abortions.
INFERT = """
210202 010000 020202 021020 110200 121120 000000 000210 101001 001010 010010 121110 010000 021020 110101
020100 122021 100001 121011 100001 100000 020000 200002 100010 111020 200000 200000 200000 212012 021111
100000 010100 010100 200002 010000 200000 100000 210202 002010 100100 200100 000000 000000 110000 000100
010010 200101 021202 020101 200101 211202 211112 111102 100110 200111 200110 011102 200201 100100 200101
200201 100101 100000 200001 011020 100001 101000 210202 201120 010001 010100 100001 101000 2020 202011
100001 100210 010010 100010 100000 020002 101010 101010
"""


def infert():
    rows = [
        (stratum, place == 0, int(word[place]), int(word[place + 1]))
        for stratum, word in enumerate(INFERT.split())
        for place in range(0, len(word), 2)
    ]
    return pd.DataFrame(rows, columns=["stratum", "case", "spontaneous", "induced"]).sample(
        frac=1, random_state=0
    )


def simulate(seed, sizes, k=2):
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(group), k))
    return X, X[:, 0] + rng.normal(size=len(sizes))[group] > rng.logistic(size=len(group)), group


def enumerated(X, y, offset, coef):
    """One set's score and information, from every way to choose its cases."""
    choices = np.array(
        [np.isin(range(len(y)), own) for own in itertools.combinations(range(len(y)), y.sum())]
    )
    chances, totals = softmax(choices @ (X @ coef + offset)), choices @ X
    centred = totals - chances @ totals
    return y @ X - chances @ totals, centred.T * chances @ centred


def test_infert_agrees_with_clogit():
    model = pt.fit("case ~ spontaneous + induced", data=infert(), family="binomial", strata="stratum")
    assert_allclose(model.coef, [1.98587551667772, 1.40901163187514], rtol=1e-8)
    assert_allclose(model.std_error("model"), [0.352443539807170, 0.360712436248923], rtol=1e-8)
    assert_allclose(model.std_error("hc0"), [0.401971461188423, 0.384615054757039], rtol=1e-8)
    assert "conditional" in repr(model)


@pytest.mark.parametrize("seed", range(5))
def test_any_sets_agree_with_enumeration(seed):
    rng = np.random.default_rng(seed)
    X, y, group = simulate(seed, rng.integers(1, 11, 30))
    offset, weights = 3 * rng.normal(size=len(y)), rng.uniform(0.5, 2, 30)
    model = pt.fit(X, y, family="binomial", strata=group, offset=offset, weights=weights[group])
    sets = [enumerated(X[own], y[own], offset[own], model.coef) for own in group == np.arange(30)[:, None]]
    scores = weights[:, None] * np.array([score for score, _ in sets])
    bread = np.linalg.inv(sum(weight * own for weight, (_, own) in zip(weights, sets, strict=True)))
    assert_allclose(scores.sum(axis=0), 0, atol=1e-9)
    assert_allclose(model.covariance("hc0"), bread @ scores.T @ scores @ bread, rtol=1e-7)


@pytest.mark.parametrize("table", [[[3, 1], [2, 9]], [[40, 25], [30, 60]], [[900, 1100], [2100, 1900]]])
def test_one_stratum_of_any_size_gives_fishers_odds_ratio(table):
    table = np.array(table)
    exposed, y = np.repeat([1, 1, 0, 0], table.ravel()), np.repeat([1, 0, 1, 0], table.ravel())
    ratio = stats.contingency.odds_ratio(table).statistic
    variance = stats.nchypergeom_fisher.var(table.sum(), table[0].sum(), table[:, 0].sum(), ratio)
    by_row = pt.fit(exposed, y, family="binomial", strata=0 * y)
    tallied = pt.fit(
        [1, 0], table[:, 0] / table.sum(1), family="binomial", strata=[0, 0], trials=table.sum(1)
    )
    for model in (by_row, tallied):
        assert model.coef["x0"] == pytest.approx(np.log(ratio), rel=1e-6)
        assert model.std_error("model")["x0"] == pytest.approx(variance**-0.5, rel=1e-6)
    assert_allclose(tallied.conf_int().iloc[:, :-1], by_row.conf_int().iloc[:, :-1], rtol=1e-7)


def test_posi_and_screen_give_the_same_estimates_with_gaps_too():
    X, y, group = simulate(0, [4] * 80, k=4)
    options = {"family": "binomial", "strata": group, "rng": 0}
    result = pt.posi(X, y, **options)
    alone = pt.fit(X[:, [0, 2]], y, family="binomial", strata=group)
    assert_allclose(result.conf_int(["x0", "x2"]).estimate, alone.coef, rtol=1e-8)
    assert result.select("bic") == ("x0",) and "x0" in result.select("cv")
    assert "matched sets" in repr(result.summary()).replace("\n", " ")

    features = X[:, :2].copy()
    features[::5, 1] = np.nan
    hits, own = pt.screen(features, y, adjust=X[:, 2], **options), ~np.isnan(features[:, 1])
    with_gaps = pt.fit(X[own][:, [1, 2]], y[own], family="binomial", strata=group[own])
    assert_allclose(hits.to_frame().estimate, [alone.coef["x0"], with_gaps.coef["x0"]], rtol=1e-8)
    assert (hits.test, hits.selected()) == ("permutation", ["x0"])


def test_a_split_keeps_sets_whole():
    X, y, group = simulate(1, [3] * 200, k=20)
    result = pt.split_posi(X, y, family="binomial", strata=group, keep=2, rng=0)
    assert "x0" in result.kept
    assert not set(group[result.screen_rows]) & set(group[result.inference_rows])


@pytest.mark.parametrize(("more", "fewer"), [(18, 4), (30, 12), (14, 0)])
@pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
def test_a_screen_of_pairs_is_near_mcnemars_exact_test(more, fewer):
    cases = np.repeat([1, 0, 1, 0], [more, fewer, 20, 60])
    controls = np.repeat([0, 1, 1, 0], [more, fewer, 20, 60])
    y, pair = np.repeat([1, 0], len(cases)), np.tile(np.arange(len(cases)), 2)
    table = pt.screen(np.r_[cases, controls], y, family="binomial", strata=pair, n_resamples=0).to_frame()
    exact = stats.binomtest(more, more + fewer).pvalue
    assert exact / 2 < table.p_value.iloc[0] < exact**0.8


def test_flaws_are_flagged_and_leave_the_other_coefficients():
    X, y, group = simulate(2, [4] * 60)
    table = pd.DataFrame({"a": X[:, 0], "of_set": group % 7, "marker": y & (group < 12)})
    with pytest.warns(pt.PosiWarning):
        model = pt.fit(table, y, family="binomial", strata=group)
    assert model.status.tolist() == ["ok", "collinear", "separated"]
    rest = ~table.marker
    limit = pt.fit(X[rest, 0], y[rest], family="binomial", strata=group[rest])
    assert model.coef["a"] == pytest.approx(limit.coef["x0"], rel=1e-6)


def test_what_has_no_meaning_is_refused():
    X, y, group = simulate(3, [4] * 30)
    model = pt.fit(X, y, family="binomial", strata=group)
    assert_allclose(model.predict(scale="link"), (X - X.mean(axis=0)) @ model.coef)
    for call in (model.predict, model.leave_one_out, lambda: model.certify([1, 0])):
        with pytest.raises(pt.InputError, match="as a factor"):
            call()
    with pytest.raises(pt.InputError, match="No stratum holds both outcomes"):
        pt.fit(X, group % 2, family="binomial", strata=group)


@pytest.mark.parametrize("call", [pt.fit, pt.posi])
@pytest.mark.parametrize(
    ("formula", "options", "remedy"),
    [
        ("y ~ x + C(g)", {"family": "binomial"}, "strata= with family='binomial'"),
        ("y ~ x", {"family": "probit", "strata": "g"}, "strata= with family='binomial'"),
        ("y ~ x", {"family": "binomial", "strata": "g", "weights": "t"}, "weights equal within a group"),
        ("Surv(t, y) ~ x + C(g)", {"family": "cox"}, "as strata="),
        ("t ~ x", {"family": pt.NonlinearLeastSquares("square"), "strata": "g"}, "free of this bias"),
    ],
)
def test_an_intercept_for_each_small_group_is_refused(call, formula, options, remedy):
    X, y, group = simulate(4, [3] * 40)
    table = pd.DataFrame({"x": X[:, 0], "y": y, "g": group, "t": np.exp(X[:, 1])})
    with pytest.raises(pt.InputError, match=f"40 groups of 3 rows.*{remedy}"):
        call(formula, data=table, **options)


def test_cox_errors_in_pairs_are_those_of_the_sign_test():
    rng = np.random.default_rng(0)
    time, treated, pair = rng.random(4000), np.tile([0, 1], 2000), np.arange(4000) // 2
    model = pt.fit(treated, pt.Surv(time, np.ones(4000)), family="cox", strata=pair)
    first = (time[1::2] < time[::2]).sum()
    assert model.std_error()["x0"] == pytest.approx((1 / first + 1 / (2000 - first)) ** 0.5, rel=0.01)
