"""A screen's raw p-values, against exact tests, and its errors where events are rare."""

import itertools

import numpy as np
import pandas as pd
import pytest
from internals import permutation_of
from numpy.testing import assert_allclose
from scipy import stats

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")

QUICK = {"n_resamples": 199, "n_jobs": 1, "progress": False}


def raw_p(X, y, family="binomial", **options):
    return (
        pt.screen(X, y, family=family, **{"n_resamples": 19, "rng": 0} | options)
        .to_frame()
        .p_value.to_numpy()
    )


def two_by_two(n, cases, carriers, both):
    row = np.arange(n)
    return (row < both) | ((row >= cases) & (row < cases + carriers - both)), row < cases


def doubled_fisher(n, cases, carriers, both):
    law = stats.hypergeom(n, cases, carriers)
    return 2 * min(law.cdf(both), law.sf(both - 1))


TABLES = [(8000, 160, 500, 0), (8000, 160, 20, 15), (500, 40, 9, 9), (300, 150, 24, 1), (3000, 9, 900, 9)]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("family", ["binomial", "probit"])
def test_a_two_by_two_table_gets_fishers_p_value_however_it_is_coded(table, family):
    x, y = two_by_two(*table)
    codings = np.column_stack([x, ~x, 1e6 + 3 * x])
    assert_allclose(np.r_[raw_p(codings, y, family), raw_p(x, ~y, family)], doubled_fisher(*table), rtol=0.25)


@pytest.mark.parametrize("table", TABLES[:2])
@pytest.mark.parametrize("family", ["poisson", "cox", pt.NegativeBinomial(0.5)])
@pytest.mark.parametrize("argument", [None, "adjust", "offset"])
def test_rare_counts_and_survival_lose_little_against_an_exact_test(table, family, argument):
    (x, y), rng = two_by_two(*table), np.random.default_rng(0)
    response = pt.Surv(np.where(y, rng.random(len(y)), 1), y) if family == "cox" else 1.0 * y
    options = {argument: rng.normal(0, 0.2, len(y))} if argument else {}
    exact = doubled_fisher(*table)
    assert exact / 10 < raw_p(x, response, family, **options)[0] < exact**0.8


@pytest.mark.parametrize(("n", "cases"), [(10, 5), (14, 3), (16, 8)])
@pytest.mark.parametrize("skewed", [False, True])
def test_small_studies_never_go_far_below_the_exact_permutation_p_value(n, cases, skewed):
    rng, y = np.random.default_rng(0), np.arange(n) < cases
    X = rng.normal(size=(n, 1000)) + np.outer(y, rng.uniform(0, 4, 1000))
    X = np.exp(X) if skewed else X
    labellings = np.array([np.isin(range(n), own) for own in itertools.combinations(range(n), cases)])
    exact = (labellings @ X >= y @ X - 1e-9).mean(axis=0)
    assert (raw_p(X, y, alternative="greater") > exact / 2).all()


def test_tallied_trials_get_the_test_of_their_rows():
    x, y = two_by_two(2000, 100, 20, 10)
    tallied = raw_p([1, 0], [10 / 20, 90 / 1980], trials=[20, 1980])
    assert tallied == pytest.approx(raw_p(x, y), rel=1e-3)


def test_one_sided_tails_add_up():
    x, y = two_by_two(*TABLES[0])
    less, greater = (raw_p(x, y, alternative=side)[0] for side in ("less", "greater"))
    assert (less, greater) == pytest.approx((raw_p(x, y)[0] / 2, 1 - less))


def test_the_raw_test_does_not_depend_on_the_resampling():
    rng = np.random.default_rng(0)
    X, y = rng.random((10_001, 30)) < 0.003, rng.random(10_001) < 0.02
    y[np.flatnonzero(X[:, 0])[:6]] = True
    for options in ({"n_resamples": 0}, {"test": "multiplier"}):
        assert_allclose(raw_p(X, y, **options), raw_p(X, y))
    adjusted = [pt.screen(X[:n], y[:n], family="binomial", rng=0, **QUICK) for n in (10_000, 10_001)]
    assert [hits.selected() for hits in adjusted] == [["x0"], ["x0"]]
    assert adjusted[0].test == adjusted[1].test


@pytest.mark.parametrize("seed", range(6))
def test_permutations_that_tie_count_against_a_feature_among_many_rows(seed):
    rng, n = np.random.default_rng(seed), 30_000
    X, y = np.arange(n)[:, None] // 10 == np.arange(40), rng.random(n) < 0.01
    y[:400] = np.arange(400) == 0  # one carrier is a case, as happens to some feature in most permutations
    hits = pt.screen(X, y, family="binomial", rng=seed, **QUICK)
    shuffled = permutation_of(hits).permuted_residuals > 0
    assert hits.global_p_value >= shuffled[:, :400].any(axis=1).mean()


def rare_response(rng, family, n, share):
    event = rng.random(n) < share
    return pt.Surv(rng.random(n), event) if family == "cox" else 1.0 * event


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox", "gaussian"])
@pytest.mark.parametrize("argument", [None, "offset", "weights", "cluster"])
def test_raw_p_values_keep_their_level_with_rare_events(family, argument):
    rng = np.random.default_rng(0)
    values = np.arange(5000) // 5 if argument == "cluster" else rng.uniform(0.5, 1.5, 5000)
    X, y = rng.random((5000, 600)) < 0.1, rare_response(rng, family, 5000, 0.01)
    found = raw_p(X, y, family, **{argument: values} if argument else {})
    assert (found <= 1e-3).sum() <= stats.poisson.ppf(0.99, 1.2) and found.min() > 1e-5


def test_the_family_wise_error_holds_for_rare_features_with_an_offset():
    rng, erred = np.random.default_rng(0), 0
    for seed in range(20):
        X, offset = rng.random((2000, 200)) < 0.02, 0.5 * rng.normal(size=2000)
        y = rng.poisson(0.02 * np.exp(offset))
        erred += pt.screen(X, y, family="poisson", offset=offset, rng=seed, **QUICK).global_p_value <= 0.05
    assert erred <= stats.binom.ppf(0.99, 20, 0.05)


def test_case_control_weights_do_not_make_three_carriers_significant():
    x, y = two_by_two(1000, 500, 3, 3)
    assert raw_p(x, y, weights=np.where(y, 1, 50))[0] > 0.05


def test_counts_that_come_in_clumps_are_not_taken_for_a_higher_rate():
    x, y = two_by_two(8000, 160, 20, 15)
    clumped = np.where(x, 0.0, y)
    clumped[0] = 15
    assert raw_p(x, 1.0 * y, "poisson")[0] < 1e-15 and raw_p(x, clumped, "poisson")[0] > 1e-3


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_factors_with_small_levels_keep_their_level(family):
    rng = np.random.default_rng(0)
    codes = rng.choice(7, (300, 200), p=[0.6, 0.25, 0.08, 0.03, 0.02, 0.01, 0.01])
    found = raw_p(pd.DataFrame(codes).astype("category"), rare_response(rng, family, 300, 0.05), family)
    assert (found <= 0.01).sum() <= stats.poisson.ppf(0.99, 2) and found.min() > 1e-4


def test_a_factor_is_near_the_likelihood_ratio_test_whatever_its_reference_level():
    counts = np.array([[200, 8], [150, 20], [60, 0], [5, 9]])
    level, y = np.repeat(np.arange(8) // 2, counts.ravel()), np.repeat(np.arange(8) % 2, counts.ravel())
    orders = {name: pd.Categorical(level, np.roll(range(4), name)) for name in range(4)}
    found = raw_p(pd.DataFrame(orders), y)
    expected = stats.chi2_contingency(counts + 1e-9, lambda_="log-likelihood").pvalue
    assert_allclose(found, found[0])
    assert expected < found[0] < expected**0.8


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_a_feature_with_gaps_gets_the_test_of_its_own_rows(family):
    rng = np.random.default_rng(0)
    z, x, time = rng.normal(size=(3, 800))
    y = 1.5 * z + 0.3 * x > rng.logistic(size=800)
    own = y | (rng.random(800) < 0.2)

    def response(rows):
        return pt.Surv(np.exp(time - z)[rows], y[rows]) if family == "cox" else 1.0 * y[rows]

    x += z * z
    with_gaps = raw_p(np.where(own, x, np.nan), response(slice(None)), family, adjust=z)
    alone = raw_p(x[own], response(own), family, adjust=z[own])
    assert stats.norm.isf(with_gaps / 2) == pytest.approx(stats.norm.isf(alone / 2), abs=0.03)


def test_a_splines_columns_are_made_independent_given_the_covariates():
    rng, found = np.random.default_rng(0), []
    for _ in range(30):
        table = pd.DataFrame({"z": rng.normal(size=600)})
        table = table.assign(**{f"x{j}": table.z + 0.5 * rng.normal(size=600) for j in range(10)})
        table["y"] = 2 * table.z - 2 > rng.logistic(size=600)
        formula = "y ~ " + " + ".join(f"bs(x{j}, df=4)" for j in range(10))
        found.extend(raw_p(formula, None, data=table, adjust="~ z"))
    assert stats.ks_1samp(found, stats.uniform.cdf, alternative="greater").pvalue > 0.01 and min(found) > 1e-4


@pytest.mark.parametrize("table", TABLES[:2])
def test_a_weight_function_gives_the_test_of_its_values(table):
    x, y = two_by_two(*table)
    by_function = raw_p(x, y, weights=lambda covariates: 1 + covariates.x0)
    assert by_function == pytest.approx(raw_p(x, y, weights=1.0 + x), rel=1e-3) and by_function < 1e-3


def test_without_an_intercept_a_constant_feature_is_tested():
    assert raw_p(np.ones(200), np.arange(200) < 10, intercept=False)[0] < 1e-10


def test_separated_features_count_in_the_multiplicity():
    rng = np.random.default_rng(0)
    X, y = rng.random((2000, 300)) < 0.005, rng.random(2000) < 0.01
    hits = pt.screen(X, y, family="binomial", test="multiplier", rng=0)
    assert hits.flagged["separated"] > 250
    assert hits.critical_value == pytest.approx(stats.norm.isf(0.025 / 300), abs=0.15)


def test_a_marker_that_separates_is_found_in_clusters():
    rng = np.random.default_rng(0)
    donor, marked = np.arange(1000) // 50, rng.random(1000) < 0.1
    X = np.c_[marked * rng.poisson(5, 1000), rng.poisson(1, (1000, 50))]
    hits = pt.screen(X, marked, family="binomial", cluster=donor, rng=0)
    assert (hits.to_frame().status["x0"], hits.selected(0.01)) == ("separated", ["x0"])


def test_a_donors_own_trait_does_not_separate_six_donors_significantly():
    donor = np.arange(600) // 100
    assert raw_p(donor < 3, donor < 3, cluster=donor)[0] > 0.01


@pytest.mark.parametrize(("half", "strata"), [(5, None), (10, np.tile(np.arange(10), 2))])
def test_a_huge_shift_in_a_small_study_is_found(half, strata):
    y, X = np.repeat([0, 1], half), np.random.default_rng(0).normal(size=(2 * half, 3000))
    X[half:, 0] += 100
    assert pt.screen(X, y, family="binomial", strata=strata, rng=0).selected(0.02) == ["x0"]


def test_many_features_in_few_clusters_face_a_critical_value_near_bonferronis():
    rng = np.random.default_rng(0)
    hits = pt.screen(rng.normal(size=(32, 5000)), rng.normal(size=32), cluster=np.arange(32) // 4, rng=0)
    assert hits.critical_value > stats.norm.isf(0.025 / 5000) - 0.3


@pytest.mark.parametrize("family", ["binomial", "gaussian", "poisson"])
@pytest.mark.parametrize("level", [0.95, 0.8])
def test_intervals_leave_out_zero_exactly_where_the_tests_reject(family, level):
    rng = np.random.default_rng(0)
    y = np.repeat([0.0, 1.0], 30)
    X = rng.normal(size=(60, 300)) + np.outer(y, np.r_[np.linspace(-2, 2, 60), np.zeros(240)])
    table = pt.screen(X, y, family=family, rng=0).to_frame(level).query("status == 'ok'")
    rejected = table.p_adjusted <= 1 - level
    assert rejected.sum() > 15
    assert (rejected == ((table.lower > 0) | (table.upper < 0))).all()
    assert ((table.lower < table.estimate) & (table.estimate < table.upper)).all()


def test_intervals_from_the_tests_cover_real_effects():
    rng, y, missed = np.random.default_rng(0), np.repeat([0, 1], 30), 0
    shift = np.r_[np.linspace(0.2, 2, 40), np.zeros(160)]  # for normal features, it is the log odds ratio
    for seed in range(100):
        X = rng.normal(size=(60, 200)) + np.outer(y, shift)
        table = pt.screen(X, y, family="binomial", rng=seed, **QUICK).to_frame()
        missed += ((table.lower > shift) | (table.upper < shift)).any()
    assert missed <= stats.binom.ppf(0.99, 100, 0.05)
