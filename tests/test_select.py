"""Choosing a model, against R's step, statsmodels and plain refits."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from internals import collection_of
from samples import RESPONSES, RIGHT, TERMS, trial

import posi_toolkit as pt
from posi_toolkit.selection import Criterion

DATA = trial()
QUICK = {"n_resamples": 39, "rng": 0}

# R's step on DATA, with a + b + c + d + e + site + a:d + b:site: forward, backward and both.
R_STEP = {
    ("gaussian", "aic"): ["c", "a a:d b b:site d site", "a a:d b b:site d site"],
    ("gaussian", "bic"): ["c", "a b", "a b"],
    ("binomial", "aic"): ["a b d site", "a b d site", "a b d site"],
    ("binomial", "bic"): ["a b d", "a b d", "a b d"],
    ("poisson", "aic"): ["a b c d site", "a b d site", "a b d site"],
    ("poisson", "bic"): ["a b c d site", "a b d site", "a b d site"],
    ("gamma", "aic"): ["a b c d site", "a b d site", "a b d site"],
    ("gamma", "bic"): ["c d site", "a b d site", "a b d site"],
    ("cox", "aic"): ["a b c d", "a b d", "a b d"],
    ("cox", "bic"): ["c", "a b d", "a b d"],
}


def run(family="gaussian", right=RIGHT, data=DATA, **options):
    return pt.posi(f"{RESPONSES[family]} ~ {right}", data=data, family=family, **QUICK, **options)


def scores(result, criterion, folds=None):
    forced = result.models.space.forced_columns
    scorer = Criterion.of(collection_of(result).design, forced, criterion, folds, result._seed)
    return scorer(result.models.block(range(len(result.models)))).value


def fold_labels(result, folds):
    sample = collection_of(result).design.sample
    units = sample.shuffled_units(result._seed)
    return pd.Series(units * folds // (units.max() + 1), sample.rows).sort_index().to_numpy()


@pytest.mark.parametrize(("family", "criterion"), R_STEP)
def test_steps_end_where_r_does(family, criterion):
    result = run(family, RIGHT + " + a:d + b:site")
    found = [" ".join(sorted(result.select(criterion, way))) for way in ("forward", "backward", "both")]
    assert found == R_STEP[family, criterion]


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_criteria_are_those_of_statsmodels_up_to_a_constant(family):
    result = run(family, "a + c + d + site", always="d")
    model = {"gaussian": smf.ols, "binomial": smf.logit, "poisson": smf.poisson}[family]
    fits = [model(f"{RESPONSES[family]} ~ {' + '.join(m)}", DATA).fit(disp=0) for m in result.models]
    for criterion in ("aic", "bic"):
        theirs = np.array([getattr(fit, criterion) for fit in fits])
        assert np.ptp(scores(result, criterion) - theirs) < 1e-6
        assert result.select(criterion) == list(result.models)[theirs.argmin()]


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_cross_validation_is_that_of_refitting(family):
    weights, offset = 1 + DATA.e**2, 0.3 * DATA.b
    result = run(family, "a + d + site", always="site", cluster="ward", weights=weights, offset=offset)
    fold, loss = fold_labels(result, 3), pt.Gaussian() if family == "gaussian" else pt.Poisson()
    assert (pd.Series(fold).groupby(DATA.ward).nunique() == 1).all()
    expected = np.zeros(len(result.models))
    for (m, terms), held in itertools.product(enumerate(result.models), fold == np.arange(3)[:, None]):
        X = sm.add_constant(pd.get_dummies(DATA[list(terms)], drop_first=True, dtype=float))
        y, kind = DATA[RESPONSES[family]], getattr(sm.families, family.title())()
        coef = sm.GLM(y[~held], X[~held], kind, offset=offset[~held], var_weights=weights[~held]).fit().params
        expected[m] += (loss.value(X @ coef + offset, y) * weights / weights.mean())[held].sum()
    np.testing.assert_allclose(scores(result, "cv", 3), expected, rtol=1e-7)


def test_cox_cross_validation_is_the_partial_likelihood_that_a_fold_adds():
    result = run("cox", "a + d")
    fold, expected = fold_labels(result, 3), np.zeros(3)
    for (m, terms), held in itertools.product(enumerate(result.models), fold == np.arange(3)[:, None]):
        whole, rest = (
            sm.PHReg(t.time + 1, t[list(terms)], t.died, ties="efron") for t in (DATA, DATA[~held])
        )
        coef = rest.fit().params
        expected[m] += rest.loglike(coef) - whole.loglike(coef)
    np.testing.assert_allclose(scores(result, "cv", 3), expected, rtol=1e-7)
    assert result.select("cv") in result.models


def test_cross_validation_with_effects_nested_in_clusters_uses_variation_within_them():
    columns = ["y", "a", "b", "e"]
    within = DATA[columns] - DATA.groupby("ward")[columns].transform("mean")
    fixed = run(right="a + b + e", cluster="ward", strata="ward")
    demeaned = run(right="a + b + e - 1", data=within, cluster=DATA.ward)
    np.testing.assert_allclose(scores(fixed, "cv"), scores(demeaned, "cv"))
    with pytest.raises(pt.InputError, match="cannot predict every fold"):
        run("gamma", "a + b", cluster="ward", strata="ward").select("cv")


def test_folds_of_a_series_are_consecutive():
    assert (np.diff(fold_labels(run(serial=True), 4)) >= 0).all()


@pytest.mark.parametrize(
    "options",
    [
        {"max_size": 1},
        {"always": "e", "max_size": 2},
        {"focus": "e"},
        {"alternatives": [["a", "b"], ["c", "d"]]},
        {"models": [["e"], ["e", "c", "d"], TERMS, ["site"]]},
    ],
)
@pytest.mark.filterwarnings("ignore:max_size")
def test_every_search_stays_in_the_collection(options):
    result = run("binomial", **options)
    for criterion, search in itertools.product(["bic", "cv"], ["exhaustive", "forward", "backward", "both"]):
        assert result.select(criterion, search) in list(result.models)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
def test_choosing_nothing_gives_an_empty_table(family):
    result = run(family, "e")
    assert result.select("bic") == result.select("bic", "backward") == ()
    assert result.conf_int(()).empty and "no terms" in repr(result.summary(()))
    assert list(result.conf_int(())) == list(result.conf_int())


@pytest.mark.parametrize("search", ["exhaustive", "forward", "backward", "both"])
@pytest.mark.parametrize("criterion", ["aic", "cv"])
def test_a_separated_model_is_passed_over_aloud(search, criterion):
    data = DATA.assign(leak=DATA.ill * (DATA.e > 0))
    with pytest.warns(pt.PosiWarning):
        result = run("binomial", "a + b + leak", data)
    with pytest.warns(pt.PosiWarning, match="Passed over.*leak"):
        assert result.select(criterion, search) == ("a", "b")


@pytest.mark.parametrize("criterion", ["bic", "cv"])
def test_a_backward_search_sheds_the_terms_at_fault_first(criterion):
    data = DATA.assign(high=DATA.ill * (DATA.e > 1), low=DATA.ill * (DATA.e < -1))
    with warnings.catch_warnings(action="ignore", category=pt.PosiWarning):
        assert run("binomial", "a + b + high + low", data).select(criterion, "backward") == ("a", "b")


def test_copies_and_perfect_fits_give_the_smallest_model():
    data = DATA.assign(y=2 * DATA.a - DATA.b, copy=3 * DATA.a)
    with pytest.warns(pt.PosiWarning):
        result = run(right="a + b + d + copy", data=data)
    with warnings.catch_warnings(action="ignore", category=pt.PosiWarning):
        assert result.select("aic") == result.select("cv") == ("a", "b")


def test_trials_count_as_their_rows():
    coarse = DATA.assign(a=DATA.a.round(), e=DATA.e.round())
    grouped = coarse.groupby(["a", "e"]).ill.agg(ill="mean", n="size").reset_index()
    both = run("binomial", "a + e", grouped, trials="n"), run("binomial", "a + e", coarse)
    np.testing.assert_allclose(*(scores(result, "bic") for result in both))


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"criterion": "AIC"}, "criterion must"),
        ({}, {"search": "up"}, "search must"),
        ({}, {"folds": 5}, "folds goes with"),
        ({"cluster": "ward"}, {"criterion": "cv", "folds": 21}, "from 2 to 20"),
        ({"weights": pt.leverage_weights}, {}, "weight function"),
        ({"family": pt.PseudoHuber(1.0)}, {}, "no likelihood"),
    ],
)
def test_refusals(options, arguments, message):
    with pytest.raises(pt.InputError, match=message):
        pt.posi("y ~ a + b", data=DATA, **QUICK, **options).select(**arguments)
