"""`counts=` gives the result of the repeated rows, whether it keeps the tallies or repeats them."""

import numpy as np
import pandas as pd
import pytest
from internals import bootstrap, collection_of
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from samples import trial

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
TALLIES = trial(120)
ROW = np.arange(120)
TALLIES = TALLIES.assign(
    freq=np.where(ROW % 29 == 0, 25, ROW % 5),
    w=1 + ROW % 3,
    tries=2 + ROW % 3,
    share=(ROW % 7 % 3) / (2 + ROW % 3),
    entry=TALLIES.time * (ROW % 2) / 2,
    gappy=TALLIES.e.mask(ROW % 11 == 3),
    rare=1.0 * (ROW % 13 == 1),
    block=ROW % 8,
)
REPEATED = TALLIES.loc[TALLIES.index.repeat(TALLIES.freq)]

MODELS = {
    "gaussian": ("y", {}),
    "weighted": ("y", {"weights": "w"}),
    "clustered": ("y", {"cluster": "ward"}),
    "absorbed": ("y", {"strata": "ward"}),
    "absorbed clusters": ("y", {"strata": "ward", "cluster": "ward"}),
    "series": ("y", {"serial": True}),
    "weight function": ("y", {"weights": pt.leverage_weights}),
    "huber": ("y", {"family": pt.PseudoHuber()}),
    "binomial": ("ill", {"family": "binomial"}),
    "probit": ("ill", {"family": "probit", "cluster": "ward"}),
    "trials": ("share", {"family": "binomial", "trials": "tries"}),
    "proportions": ("share", {"family": "binomial", "weights": "tries"}),
    "matched": ("ill", {"family": "binomial", "strata": "block"}),
    "poisson": ("visits", {"family": "poisson", "offset": "d"}),
    "negative binomial": ("visits", {"family": pt.NegativeBinomial(0.5)}),
    "gamma": ("cost", {"family": "gamma"}),
    "cox": ("Surv(time, died)", {"family": "cox", "strata": "block"}),
    "breslow": ("Surv(time, died, start=entry)", {"family": pt.Cox("breslow"), "weights": "w"}),
}


def both(call, formula, **options):
    return call(formula, data=TALLIES, counts="freq", **options), call(formula, data=REPEATED, **options)


@pytest.mark.parametrize("model", MODELS)
def test_one_fit(model):
    response, options = MODELS[model]
    tallied, repeated = both(pt.fit, f"{response} ~ a + b + site", **options)
    assert tallied.n == repeated.n == len(REPEATED)
    for variance in "guarded", "hc0", "hc3", "model":
        assert_frame_equal(tallied.conf_int(variance=variance), repeated.conf_int(variance=variance))
        assert_frame_equal(tallied.covariance(variance), repeated.covariance(variance))
    assert_frame_equal(tallied.influence, repeated.influence.groupby(level=0).sum(), check_index_type=False)
    assert_allclose(tallied.predict(scale="link"), repeated.predict(scale="link").groupby(level=0).first())


@pytest.mark.parametrize("model", MODELS)
def test_a_collection(model):
    response, options = MODELS[model]
    tallied, repeated = both(pt.posi, f"{response} ~ a + b + c", focus=["a", "b"], rng=0, **options)
    same = ["estimate", "std_error", "naive_lower", "status"]
    assert_frame_equal(tallied.to_frame()[same], repeated.to_frame()[same])
    assert abs(tallied.critical_value - repeated.critical_value) < 5 * repeated.critical_value_error
    if model != "matched":
        assert_allclose(tallied.condition.error_bound, repeated.condition.error_bound, rtol=0.3)


@pytest.mark.parametrize("model", MODELS)
def test_a_screen(model):
    response, options = MODELS[model]
    formula = f"{response} ~ a + gappy + rare + site"
    tallied, repeated = both(pt.screen, formula, adjust="b", n_resamples=0, **options)
    assert_frame_equal(tallied.to_frame(), repeated.to_frame(), rtol=1e-3)


def test_a_small_screen_permutes_the_observations():
    tallied, repeated = both(pt.screen, "ill ~ a + e + rare", family="binomial", rng=0)
    assert tallied.test == "permutation"
    assert_frame_equal(tallied.to_frame(), repeated.to_frame())


def test_the_linear_bootstrap_of_tallies_draws_what_the_general_one_does():
    result = pt.posi("y ~ a + b + c + d", data=TALLIES, counts="freq", rng=0)
    quick, general = (bootstrap(result, by_products, n_draws=200)[0] for by_products in (True, False))
    assert_allclose(quick, general, atol=1e-4)


@pytest.mark.parametrize(
    "term", ["scale(a)", "bs(a, df=5)", "poly(a, 2)", "I(a / a.std())", "C(pd.qcut(a, 3))", "log(cost)"]
)
def test_centres_and_knots_are_those_of_the_repeated_rows(term):
    assert_frame_equal(*(own.conf_int() for own in both(pt.fit, f"y ~ {term}")))
    assert_frame_equal(*(own.to_frame() for own in both(pt.screen, f"y ~ {term}", n_resamples=0)), rtol=1e-4)


def test_a_small_table_has_the_medians_and_levels_of_its_observations():
    cells = pd.DataFrame(
        {"dose": np.repeat([1, 2, 3, 4, 5, 6], 2), "ill": [0, 1] * 6, "arm": list("abcdefghijkl")}
    )
    cells["people"] = [90, 10, 80, 15, 20, 9, 10, 9, 5, 9, 2, 9]
    people = cells.loc[cells.index.repeat(cells.people)]
    for formula in "ill ~ I(dose > dose.median())", "I(dose.rank()) ~ ill", "scale(dose) ~ ill", "dose ~ arm":
        assert_allclose(
            pt.fit(formula, data=cells, counts="people").coef, pt.fit(formula, data=people).coef, atol=1e-9
        )
    ranks = pt.posi(
        "dose ~ ill", data=cells, counts="people", responses={"rank": lambda y: pd.Series(y).rank()}
    )
    assert_allclose(
        ranks.conf_int(response="rank").estimate, pt.fit("I(dose.rank()) ~ ill", data=people).coef["ill"]
    )
    with pytest.raises(pt.InputError, match="depends on the other rows"):
        pt.fit("ill ~ I(dose > dose.median())", data=cells).predict(cells.tail(4))
    with pytest.raises(pt.InputError, match="says are identical"):
        pt.fit("ill ~ I(dose.cumsum())", data=cells, counts="people")


def test_what_works_on_single_observations():
    tallied, repeated = both(pt.posi, "y ~ a + b + c + d + e", responses={"squared": np.square}, rng=0)
    for criterion in "aic", "bic", "cv":
        assert tallied.select(criterion) == repeated.select(criterion)
    tallied, repeated = both(pt.fit, "ill ~ a + b", family="binomial")
    assert_frame_equal(tallied.leave_one_out().coef, repeated.leave_one_out().coef)
    assert_frame_equal(*(own.leave_out(folds=4, rng=0).jackknife() for own in (tallied, repeated)))
    assert_frame_equal(tallied.worst_case(2), repeated.worst_case(2))
    without = pt.fit("ill ~ a + b", data=REPEATED.drop([1, 29]), family="binomial").coef
    assert_allclose(tallied.leave_out([[1, 29]], tolerance=0).coef.iloc[0], without)
    assert_allclose(*both(pt.estimate_alpha, "ward ~ d"))
    assert_allclose(
        *(own.max_correlation()[:3] for own in both(pt.screen, "y ~ a", test="multiplier")), atol=0.01
    )
    assert_allclose(
        *(own.error_bound for own in both(pt.certify, "ill ~ a", family="binomial", target=[0.3, 0.5]))
    )


def test_a_table_of_millions_stays_a_table():
    cells = pd.DataFrame({"x": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "people": [4e8, 1e6, 2e8, 1e6]})
    model = pt.fit("ill ~ .", data=cells, family="binomial", counts="people")
    assert model.coef["x"] == pytest.approx(np.log(2))
    assert model.std_error()["x"] == pytest.approx(np.sqrt((1 / cells.people).sum()), rel=1e-4)
    assert "602,000,000 (the counts of 4)" in repr(model)
    assert pt.fit("I(ill == 1) ~ np.log1p(x)", data=cells, family="binomial", counts="people").n == model.n
    assert pt.screen("ill ~ x", data=cells, family="binomial", counts="people").selected() == ["x"]
    split = pt.split_posi("ill ~ .", data=cells, family="binomial", counts="people", keep=1, rng=0)
    assert split.conf_int().std_error["x"] == pytest.approx(model.std_error()["x"] * 2**0.5, rel=0.01)
    with pytest.raises(pt.InputError, match="602,000,000, but a Cox model"):
        pt.fit("Surv(x, ill) ~ I(x * ill)", data=cells, family="cox", counts="people")


@pytest.mark.parametrize("model", ["gaussian", "clustered", "series", "cox"])
def test_a_split_shares_out_every_observation_once(model):
    response, options = MODELS[model]
    split = pt.split_posi(f"{response} ~ a + b + c", data=TALLIES, counts="freq", keep=2, rng=0, **options)
    screened = split.screen.to_frame().n.iloc[0]
    assert screened + collection_of(split).design.sample.n == len(REPEATED)
    assert 0.3 < screened / len(REPEATED) < 0.7


@pytest.mark.parametrize("bad", [1.5, -1, np.inf])
def test_counts_must_be_whole(bad):
    with pytest.raises(pt.InputError, match="counts must be whole"):
        pt.fit("y ~ a", data=TALLIES, counts=np.where(ROW == 7, bad, 2))


def test_the_summary_says_what_weights_mean():
    for call in pt.fit, pt.posi, pt.screen:
        assert "freq, as relative weights" in repr(call("y ~ a", data=TALLIES, weights="freq"))
        assert "Weights" not in repr(call("y ~ a", data=TALLIES, counts="freq"))
