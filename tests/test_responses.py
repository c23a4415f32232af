"""`screen_responses`, against limma's values, scipy, `fit`, and simulations whose truth is known."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats

import posi_toolkit as pt
from posi_toolkit.data.responses import MAX_RESPONSES

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
N, DRAWS = 24, 199
# From limma's topTable(eBayes(lmFit(...))) on `arrays()`: the fold changes given age, and the t's without it.
LIMMA_CHANGES = [3.74020684951, 4.91670246647, 4.73399450145, 5.15551132885, 4.66946553437, 0.534794695162]
LIMMA_T = [6.99169299391, 5.0915520173, 9.80717104579, 7.43811645044, 7.99715129781, 0.736300887662]


def run(Y, design="~ group", data=None, **options):
    return pt.screen_responses(Y, design, data=data, **{"n_resamples": DRAWS, "rng": 0} | options)


def groups(*sizes):
    return pd.DataFrame({"group": np.repeat(list("abcd")[: len(sizes)], sizes)})


def arrays():
    rng = np.random.RandomState(0)  # NumPy keeps this stream fixed
    samples = groups(4, 4).assign(age=rng.normal(size=8))
    Y = rng.normal(size=(8, 2000)) * np.sqrt(4 / rng.chisquare(4, 2000))
    Y[4:, :5] += 5
    return Y, samples


@pytest.fixture(scope="module")
def samples():
    rng, row = np.random.default_rng(1), np.arange(N)
    columns = {"arm": list("xyz") * 8, "age": rng.normal(size=N), "w": rng.uniform(1, 3, N)}
    codes = {"pair": row % 12, "donor": row // 2, "year": row % 6, "copies": 1 + row % 3}
    return groups(12, 12).assign(**columns, **codes, depth=rng.normal(0, 0.3, N))


def responses(family="gaussian", count=40, seed=2):
    rng, effect = np.random.default_rng(seed), np.outer(np.arange(N) >= 12, np.arange(count) < 3)
    if family == "gaussian":
        return rng.normal(size=(N, count)) + 4 * effect
    if family == "binomial":
        return 1.0 * (rng.random((N, count)) < 0.5)
    return rng.poisson(rng.gamma(8, 3, (N, count)) * np.exp(1.5 * effect)).astype(float)


def test_fold_changes_and_moderated_statistics_are_limmas():
    Y, samples = arrays()
    assert_allclose(run(Y, "~ group + age", samples, focus="group").to_frame().estimate[:6], LIMMA_CHANGES)
    result = run(Y, data=samples)
    assert_allclose(result.to_frame().statistic[:6], LIMMA_T, rtol=0.06)
    assert {"y0", "y2", "y3", "y4"} <= {*result.selected(fdr=True)} <= {"y0", "y1", "y2", "y3", "y4"}


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gaussian", {}),
        ("gaussian", {"weights": "w", "offset": "depth"}),
        ("gaussian", {"weights": pt.leverage_weights}),
        ("gaussian", {"strata": "pair"}),
        ("gaussian", {"absorb": ["arm", "year"], "cluster": "donor"}),
        ("gaussian", {"cluster": ["donor", "year"]}),
        ("gaussian", {"serial": 3}),
        ("poisson", {"offset": "depth"}),
        ("poisson", {"counts": "copies", "cluster": "donor"}),
        ("binomial", {}),
    ],
)
def test_each_response_agrees_with_its_own_fit(samples, family, options):
    Y = responses(family, 12)
    Y[[0, 13], 1] = np.nan
    call = {"data": samples, "focus": "group", "family": family, **options}
    guarded, plain = (run(Y, "~ group + age", variance=own, **call).to_frame() for own in ("guarded", "hc3"))
    for j in range(1 if "serial" in options or callable(options.get("weights")) else 3):
        fit = pt.fit(
            "y ~ group + age", data=samples.assign(y=Y[:, j]), family=family, variance="hc3", **options
        )
        expected = fit.conf_int().loc["group[T.b]"]
        assert_allclose([guarded.estimate.iloc[j], plain.estimate.iloc[j]], expected.estimate, rtol=1e-6)
        assert_allclose(plain[["std_error", "p_value"]].iloc[j], [expected.std_error, expected.p_value], 1e-4)
    assert guarded.n.iloc[0] - guarded.n.iloc[1] == (3 if "counts" in options else 2)


def test_proportions_of_trials_agree_with_their_fit(samples):
    trials = np.arange(N) + 20
    Y = np.random.default_rng(3).binomial(trials[:, None], 0.3, (N, 12)) / trials[:, None]
    found = run(Y, data=samples, family="binomial", trials=trials).to_frame().estimate.iloc[0]
    fit = sm.GLM(Y[:, 0], np.c_[np.ones(N), samples.group == "b"], sm.families.Binomial(), var_weights=trials)
    assert_allclose(found, fit.fit().params[1], rtol=1e-6)


def test_few_responses_get_the_classical_tests(samples):
    Y = responses(count=4)
    assert_allclose(run(Y, "~ 1").to_frame().p_value, stats.ttest_1samp(Y, 0).pvalue)
    assert_allclose(
        run(Y, data=samples, strata="pair").to_frame().p_value, stats.ttest_rel(Y[:12], Y[12:]).pvalue
    )
    welch = stats.ttest_ind(Y[:12], Y[12:], equal_var=False).pvalue
    assert_allclose(run(Y, data=samples).to_frame().p_value, welch)
    means = Y.reshape(12, 2, -1).mean(axis=1)
    welch = stats.ttest_ind(means[:6], means[6:], equal_var=False).pvalue
    assert_allclose(run(Y, data=samples, cluster="donor").to_frame().p_value, welch)
    anova = stats.f_oneway(Y[::3], Y[1::3], Y[2::3]).pvalue
    assert_allclose(run(Y, "~ arm", samples, variance="model").to_frame().p_value, anova)


def test_a_joint_test_is_walds_and_ignores_the_coding(samples):
    Y, X = responses(), sm.add_constant(pd.get_dummies(samples.arm, drop_first=True, dtype=float))
    wald = sm.OLS(Y[:, 5], X).fit(cov_type="HC0").wald_test(np.eye(3)[1:], use_f=False, scalar=True)
    assert_allclose(run(Y, "~ arm", samples, variance="hc0").to_frame().p_value.iloc[5], wald.pvalue, 1e-4)
    result = run(Y, "~ arm", samples)
    for formula, options in ("~ C(arm, contr.sum)", {}), ("~ arm", {"contrasts": "pairwise"}):
        assert_allclose(
            run(Y, formula, samples, **options).to_frame().p_value, result.to_frame().p_value, 1e-5
        )
    assert result.conf_int().index[:2].tolist() == ["y0: arm[T.y]", "y0: arm[T.z]"]


def test_a_contrast_is_the_coefficient_of_another_coding(samples):
    Y = responses()
    by_contrast = run(Y, "~ 0 + arm", samples, contrasts={"z - y": "`arm[z]` - `arm[y]`"}).to_frame()
    recoded = samples.assign(arm=pd.Categorical(samples.arm, list("yzx")))
    pd.testing.assert_frame_equal(
        by_contrast, run(Y, "~ arm", recoded, focus="arm[T.z]").to_frame(), rtol=1e-4
    )


def test_gaps_and_complete_responses_share_one_rule(samples):
    """A row that every response lacks goes through the kernel, and its absence through the factorisation."""
    Y = responses(count=8)
    lacking = run(np.where(np.arange(N)[:, None] == 3, np.nan, Y), data=samples).to_frame()
    without = run(np.delete(Y, 3, axis=0), data=samples.drop(index=3)).to_frame()
    columns = ["estimate", "std_error", "p_value", "n"]
    assert_allclose(lacking[columns], without[columns], rtol=1e-6)


def test_counts_give_the_result_of_the_repeated_rows(samples):
    Y, rows = responses(), np.repeat(np.arange(N), samples.copies)
    repeated = run(Y[rows], data=samples.iloc[rows].reset_index(drop=True)).to_frame()
    pd.testing.assert_frame_equal(run(Y, data=samples, counts="copies").to_frame(), repeated)


def test_units_signs_storage_and_workers_change_nothing(samples):
    Y = responses("poisson", 3000)
    before, table = Y.copy(), run(Y, data=samples, n_jobs=1).to_frame()
    assert_allclose(run(1e9 - 1e3 * Y, data=samples).to_frame().p_value, table.p_value, rtol=1e-4)
    flipped = samples.assign(group=samples.group == "a")
    assert_allclose(run(Y, data=flipped).to_frame().p_value, table.p_value, rtol=1e-4)
    for stored in sparse.csr_array(Y), Y.astype(np.int16), pd.DataFrame(Y).add_prefix("y"):
        pd.testing.assert_frame_equal(run(stored, data=samples, n_jobs=2).to_frame(), table)
    with ThreadPoolExecutor(2) as pool:
        pd.testing.assert_frame_equal(run(Y, samples[["group"]], executor=pool).to_frame(), table)
    assert np.array_equal(Y, before)


def null_study(kind, rng, count):
    """Responses with no effect, and the arguments of their screen."""
    sizes = {"balanced": (3, 3), "three groups": (4, 8, 16), "mean": (20,)}.get(kind, (5, 25))
    samples = groups(*sizes)
    small, scales = (samples.group == "a").to_numpy()[:, None], np.sqrt(4 / rng.chisquare(4, count))
    if kind == "mean":
        return (rng.exponential(size=(20, count)) - 1) * scales, {"design": "~ 1"}
    ratios = {"some": np.where(rng.random(count) < 0.1, 3, 1), "varying": rng.lognormal(0.3, 0.5, count)}
    Y = rng.normal(size=(len(samples), count)) * np.where(small, ratios.get(kind, 3), 1) * scales
    return Y, {"data": samples}


@pytest.mark.parametrize("kind", ["balanced", "all", "some", "varying", "three groups", "mean"])
def test_the_far_tail_holds_when_the_smaller_group_varies_more(kind):
    Y, options = null_study(kind, np.random.default_rng(4), 100_000)
    p_values = run(Y, n_resamples=0, **options).to_frame().p_value
    # A true rate gives 100, with a standard error of 10. On "all", limma gives 15,000 and Welch's test 250.
    assert 20 < (p_values < 1e-3).sum() < 135
    assert (p_values < 1e-4).sum() < 21


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_the_tail_holds_for_overdispersed_counts_and_rare_outcomes(family):
    rng, samples = np.random.default_rng(5), groups(8, 40)
    if family == "binomial":
        Y = rng.random((48, 10_000)) < 0.06
    else:
        Y = rng.poisson(rng.gamma(3, 1 / 3, (48, 10_000)) * rng.lognormal(2, 2, 10_000))
    p_values = run(Y, data=samples, family=family, n_resamples=0).to_frame().p_value
    assert 0 < (p_values < 1e-2).sum() < 130 and (p_values < 1e-3).sum() < 21


def test_a_response_that_one_group_lacks_is_tested_by_its_score(samples):
    Y = responses("poisson")
    Y[:12, 5] = 0
    result = run(Y, data=samples, family="poisson")
    assert result.to_frame().status["y5"] == "separated" and "y5" in result.selected()


def test_borrowing_finds_what_welch_cannot():
    Y, samples = arrays()
    Y[4:, :200] += 3
    found = run(Y, data=samples).selected(fdr=True)
    welch = stats.false_discovery_control(stats.ttest_ind(Y[:4], Y[4:], equal_var=False).pvalue) < 0.05
    assert len(found) > 2 * welch.sum() and np.mean([int(name[1:]) >= 200 for name in found]) < 0.1


@pytest.mark.parametrize(("sizes", "correlation"), [((2, 2), 0), ((3, 3), 0), ((5, 42), 0), ((60, 60), 0.5)])
def test_the_critical_value_is_that_of_the_responses_correlation(sizes, correlation):
    rng, count, n = np.random.default_rng(6), 2000, sum(sizes)
    factor = stats.zscore(rng.normal(size=(n, 1)))
    Y = (1 - correlation) ** 0.5 * rng.normal(size=(n, count)) + correlation**0.5 * factor
    shared = stats.norm.ppf((np.arange(2000) + 0.5) / 2000) * correlation**0.5
    own = stats.norm(shared, (1 - correlation) ** 0.5)
    exact = optimize.brentq(lambda k: np.mean((own.cdf(k) - own.cdf(-k)) ** count) - 0.95, 2, 6)
    # Evening out the rows' noise takes some of the correlation with it, which is on the safe side.
    found = run(Y, data=groups(*sizes), n_resamples=4000).critical_value
    assert exact - 0.05 < found < exact + 0.05 + 0.3 * correlation


def test_step_down_lies_between_the_raw_p_values_and_sidaks(samples):
    table = run(responses(count=500), data=samples, n_resamples=4000).to_frame().sort_values("p_value")
    sidak = np.maximum.accumulate(1 - (1 - table.p_value) ** np.arange(500, 0, -1))
    assert_allclose(table.p_adjusted, sidak, atol=0.03)
    assert ((table.lower > 0) | (table.upper < 0)).equals(table.p_adjusted <= 0.05)


def test_milder_error_rates_one_sided_tests_and_permutation(samples):
    Y = responses(count=300)
    Y[12:, 3:60] += 1.5
    result = run(Y, data=samples)
    assert {*result.selected()} < {*result.selected(k=5)} <= {*result.selected(k=10)}
    assert {*result.selected()} < {*result.selected(fdp=0.2)}
    assert run(Y, data=samples, alternative="less").selected() == []
    assert {*result.selected()} <= {*run(Y, data=samples, alternative="greater").selected()}
    permuted = run(Y, data=samples, test="permutation")
    assert permuted.test == "permutation" and {"y0", "y1", "y2"} <= {*permuted.selected()}
    assert (permuted.to_frame().p_adjusted >= result.to_frame().p_adjusted).mean() > 0.95


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial"])
def test_a_bad_response_gets_a_status_and_leaves_the_others_alone(samples, family):
    Y = responses(family, 6)
    bad = np.c_[Y, np.ones(N), np.full(N, np.nan), np.where(samples.group == "a", np.nan, Y[:, 4])]
    with warnings.catch_warnings(action="always"), pytest.warns(pt.PosiWarning, match="of 9 responses"):
        table = run(bad, data=samples, family=family).to_frame()
    assert table.status[6:].tolist() == ["constant", "too few rows", "collinear"]
    assert (table.p_value[6:] == 1).all() and np.isinf(table.upper[6:]).all()
    assert_allclose(table.p_value[:6], run(Y, data=samples, family=family).to_frame().p_value, rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Y": responses().T}, "transpose"),
        ({"Y": sparse.csc_array((N, MAX_RESPONSES + 1))}, "1,000,000 responses"),
        ({"Y": ["age", "arm"]}, "'arm'"),
        ({"Y": np.full((N, 2), np.inf)}, "'y0' holds an infinite"),
        ({"strata": "donor"}, "Strata.*cluster="),
        ({"design": "~ I(donor + pair == 0)"}, "at least two rows"),
        ({"cluster": "group"}, "clusters"),
        ({"design": "~ group + age"}, "focus="),
        ({"design": "age ~ group"}, "has a response"),
        ({"focus": "sex"}, "'sex'"),
        ({"focus": "group", "contrasts": [[0, 1]]}, "only one"),
        ({"design": "~ arm", "alternative": "less"}, "no side"),
        ({"family": "cox"}, "pt.screen"),
        ({"family": "poisson"}, "'y0' holds -"),
        ({"family": "binomial"}, "trials="),
        ({"test": "permutation", "cluster": "donor"}, "not valid with cluster"),
        ({"feature_names": ["a", "b"]}, "2 names"),
    ],
)
def test_refusals(samples, change, message):
    with pytest.raises(pt.InputError, match=message):
        run(**{"Y": responses(), "data": samples} | change)


def test_the_condition_is_that_of_the_responses_own_fits():
    rng = np.random.default_rng(7)
    samples = groups(200, 200).assign(age=rng.uniform(size=400))
    Y = rng.poisson([0.02, 500], (400, 2)).astype(float)
    Y[0] = np.nan
    result = run(Y, "~ group + age", samples, focus="group", family="poisson")
    assert result.condition.to_frame().holds.tolist() == [False, True]
    truth = {"y0": [np.log(0.02), 0, 0], "y1": [np.log(500), 0, 0]}
    assert result.check_condition(truth).to_frame().holds["y1"]
    assert not result.check_condition(truth | {"y1": [0, 0, 0]}).to_frame().holds["y1"]
    assert result.check_condition("null").to_frame().holds["y1"]


@pytest.mark.parametrize("design", ["~ arm + age", "~ 1", "table"])
def test_saving_with_and_without_the_data(samples, design, tmp_path):
    Y, path = responses(), tmp_path / "genes.posi"
    given = {"~ 1": None, "table": samples[["age"]].to_numpy()}.get(design, samples)
    options = {"focus": "arm", "cluster": "donor"} if "arm" in design else {}
    result = run(Y, given) if design == "table" else run(Y, design, given, **options)
    result.save(path)
    alone, again = pt.load(path), pt.load(path, data=(Y, given))
    assert alone.conf_int(0.9).equals(result.conf_int(0.9)) and str(alone.summary()) == str(result.summary())
    assert again.selected(k=3) == result.selected(k=3) == pickle.loads(pickle.dumps(result)).selected(k=3)
    assert all(alone.plot(kind=kind).figure for kind in ("features", "maxima", "condition"))
    with pytest.raises(pt.InputError, match="data="):
        alone.selected(k=3)
    with pytest.raises(pt.InputError, match="does not hold the values"):
        pt.load(path, data=(Y + np.eye(N, 40), given))


def test_tied_counts_are_no_discoveries():
    rng, samples = np.random.default_rng(0), pd.DataFrame({"group": list("aaabbb")})
    counts = rng.poisson(np.exp(rng.uniform(-3, 4, 5000)) * rng.gamma(5, 0.2, (6, 5000)))
    counts[:, 0] = 1, 1, 1, 3, 3, 3
    logs = np.log2((counts + 0.5) / counts.sum(axis=1, keepdims=True))
    assert pt.screen_responses(logs, "~ group", data=samples, rng=0).selected(fdr=True) == []


def test_zeros_in_one_group_are_a_discovery_only_against_real_counts():
    rng, samples = np.random.default_rng(0), pd.DataFrame({"group": np.repeat([0, 1], 6)})
    counts = rng.poisson(rng.lognormal(0, 2.5, 3000) * rng.gamma(10, 0.1, (12, 3000)))
    counts[:, :2] = 0
    counts[6:, 0], counts[6:, 1] = (2, 1, 1, 1, 1, 1), (31, 25, 40, 28, 35, 22)
    logs = np.log2((counts + 0.5) / rng.lognormal(0, 0.1, (12, 1)))
    assert pt.screen_responses(logs, "~ group", data=samples, rng=0).selected() == ["y1"]


def test_a_small_group_that_is_noisy_and_skewed_gives_no_discoveries():
    rng, samples = np.random.default_rng(0), pd.DataFrame({"group": np.repeat([0, 1], [15, 60])})
    errors = 0
    for _ in range(60):
        Y = (rng.lognormal(size=(75, 2000)) - np.exp(0.5)) / np.sqrt(rng.chisquare(4, 2000))
        Y[:15] *= 3
        table = pt.screen_responses(Y, "~ group", data=samples, n_resamples=0).to_frame()
        errors += table.p_value.min() <= 0.05 / 2000
    assert errors <= 3


def test_donors_whose_totals_tie_have_the_variance_of_their_cells():
    cells = pd.DataFrame({"group": np.repeat([0, 1], 90), "donor": np.arange(180) // 30})
    Y = np.random.default_rng(0).normal(size=(180, 50))
    Y[:, 0] = np.isin(np.arange(180), [95, 130, 170])
    found = pt.screen_responses(Y, "~ group", data=cells, cluster="donor", rng=0).to_frame().iloc[0]
    assert found.p_value > 0.01 and found.std_error > 0.01


def test_differences_that_tie_in_single_precision_are_a_perfect_fit():
    samples = pd.DataFrame({"group": list("aaabbb"), "pair": [0, 1, 2] * 2})
    Y = np.array([[7.1, 8.3, 9.6, 7.2, 8.4, 9.7]], np.float32).T
    found = pt.screen_responses(Y, "~ group", data=samples, strata="pair", rng=0).to_frame()
    assert found.status.tolist() == ["perfect fit"]


def test_rows_and_names_in_another_order_are_aligned_or_refused():
    samples = pd.DataFrame({"group": list("aaaabbbb"), "depth": np.arange(8.0)})
    Y = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 3)), columns=["u", "v", "w"])[::-1]
    with pytest.raises(pt.InputError, match="offset has no index"):
        pt.screen_responses(Y, "~ group", data=samples, offset=samples.depth.to_numpy())
    symbols = pd.Series({"w": "W", "v": "V", "u": "U"})
    found = pt.screen_responses(
        Y, "~ group", data=samples, offset=samples.depth, feature_names=symbols, rng=0
    )
    assert found.to_frame().index.tolist() == ["U", "V", "W"]
    with pytest.warns(pt.PosiWarning, match="every level's mean is zero"):
        pt.screen_responses(Y, "~ 0 + group", data=samples, rng=0)
