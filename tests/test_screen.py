"""The screen's tests, against direct computation on the same draws."""

import numpy as np
import oracle
import pandas as pd
import pytest
import statsmodels.api as sm
from internals import permutation_of
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.multitest import multipletests

import posi_toolkit as pt
from posi_toolkit.arrays import joined
from posi_toolkit.inference.multipliers import Multipliers
from posi_toolkit.inference.stepdown import Exceedances

DRAWS = 200


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(Multipliers, "rows_per_block", lambda self, rows: 7)


def textbook_step_down(observed, draws):
    order = np.argsort(-observed)
    suffix_maxima = np.maximum.accumulate(draws[order][::-1])[::-1]
    raw = (1 + (suffix_maxima >= observed[order, None]).sum(axis=1)) / (1 + draws.shape[1])
    return np.maximum.accumulate(raw)[np.argsort(order)]


@pytest.mark.parametrize("seed", range(20))
def test_spans_give_the_step_down_p_values_in_any_blocks(seed):
    rng = np.random.default_rng(seed)
    count, side = rng.integers(1, 60), int(rng.choice([-1, 0, 1]))
    draws = (rng.normal(size=(count, 50)) * 4).round().astype(np.float32) / 4  # many ties
    observed = (rng.normal(size=count) * 6).round() / 4
    observed = np.abs(observed) if side == 0 else observed
    parts = np.array_split(rng.permutation(count), rng.integers(1, 6))
    found = joined([Exceedances.of(observed, draws, part, side) for part in parts]).merged()
    expected = textbook_step_down(observed, side * draws if side else np.abs(draws))
    assert_allclose(found.p_values(50), expected[np.concatenate(parts)])


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
@pytest.mark.parametrize("name", ["gaussian", "binomial", "cox"])
def test_multiplier_p_values(small_blocks, name, alternative):
    X, y = oracle.simulate(name, n=90, p=30)
    options = {
        "variance": "hc0",
        "test": "multiplier",
        "alternative": alternative,
        "n_resamples": DRAWS,
        "rng": 0,
    }
    hits = pt.screen(X, oracle.response(name, y), family=name, **options)
    fits = [oracle.fit(name, X[[feature]], y) for feature in X]
    orient = {"two-sided": np.abs, "greater": np.positive, "less": np.negative}[alternative]
    z = np.array([own.coef[0] / own.hc0[0] for own in fits])
    draws = oracle.draws(np.hstack([own.influence for own in fits]), oracle.multipliers(0, 90, DRAWS))
    raw = stats.norm.sf(orient(z)) * (2 if alternative == "two-sided" else 1)
    table = hits.to_frame()
    assert_allclose(table.statistic, z, rtol=1e-6)
    assert_allclose(table.p_value, raw, rtol=1e-5)
    assert_allclose(
        table.p_adjusted, np.maximum(textbook_step_down(orient(z), orient(draws)), raw), rtol=1e-5
    )
    assert hits.global_p_value == table.p_adjusted.min()

    threshold = np.sort(np.sort(orient(draws), axis=0)[-3])[190]
    expected = (table.p_adjusted <= 0.05) | ((orient(z) > threshold) & (raw <= 0.05))
    assert set(hits.selected(0.05, k=3)) == set(table.index[expected])
    assert set(hits.selected(0.2, fdr=True)) == set(table.index[stats.false_discovery_control(raw) <= 0.2])


def guarded_p_value(x, y, covariates):
    """The ordinary t, its p-value and that of the guarded one, from statsmodels."""
    model = sm.OLS(y, np.column_stack([x, covariates])).fit()
    own = sm.OLS(x, covariates).fit().resid
    effective, sandwich = (own**2).sum() ** 2 / (own**4).sum(), model.HC3_se[0] ** 2
    variance = sandwich + max(model.bse[0] ** 2 - sandwich, 0) * 100 / (100 + effective)
    df = min(model.df_resid, 1.5 * effective)
    return model.tvalues[0], model.pvalues[0], 2 * stats.t.sf(abs(model.params[0]) / variance**0.5, df)


@pytest.mark.parametrize("draws", [60, 999])
def test_permutation_p_values(small_blocks, draws):
    X, y = oracle.simulate("gaussian", n=40, p=13, seed=4)
    X, adjust, y = np.exp(X.iloc[:, :12]), X.iloc[:, 12], np.exp(np.asarray(y))
    X.iloc[:, 1] = 1.0 * (y >= np.sort(y)[-3])
    hits = pt.screen(X, y, adjust=adjust, test="permutation", n_resamples=draws, rng=0)
    covariates, permutation = sm.add_constant(adjust.to_numpy()), permutation_of(hits)
    table, X = hits.to_frame(), X.to_numpy(float)
    statistic, pooled, robust = np.transpose([guarded_p_value(x, y, covariates) for x in X.T])
    assert_allclose(table.statistic, statistic, rtol=2e-5, atol=2e-5)
    assert_allclose(table.p_value, np.maximum(pooled, robust), rtol=1e-3)

    maker = np.eye(40) - covariates @ np.linalg.pinv(covariates)
    units, residuals = (maker @ X / np.linalg.norm(maker @ X, axis=0)).T, maker @ y
    residuals *= 38**0.5 / np.linalg.norm(residuals)
    flipped = permutation.flips.apply(np.eye(40, dtype=np.float32))
    sizes = np.abs(residuals) / np.sqrt(maker.diagonal() - residuals**2 / 38 / 2)
    assert_allclose(np.abs(flipped).T, np.tile(sizes, (draws, 1)), rtol=1e-3)
    assert np.abs(np.corrcoef(flipped) - np.eye(40)).max() < 4.5 / min(draws, 120) ** 0.5
    damping = np.minimum(2 / np.sqrt(units**2 @ flipped[:, 0] ** 2), 1)
    assert damping.min() < 1
    both = [
        textbook_step_down(np.abs(own @ residuals), np.abs(own @ drawn))
        for own, drawn in [(units, permutation.permuted_residuals.T), (units * damping[:, None], flipped)]
    ]
    holm = [10 * multipletests(own, method="holm")[1] for own in (table.p_value, robust)]
    capped = np.minimum(both, np.maximum(holm, 1 / (1 + draws)))
    assert_allclose(table.p_adjusted, np.max([*capped, table.p_value], axis=0), rtol=1e-6)


def test_a_large_effect_in_two_rows_does_not_hide_other_features():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 50))
    X[:, 0] = np.arange(500) < 2
    y = 7 * X[:, 0] + 0.3 * X[:, 1] + rng.normal(size=500)
    table = pt.screen(X, y, rng=0).to_frame()
    assert table.statistic["x0"] > table.statistic["x1"]
    assert table.p_adjusted["x1"] < 0.01


def test_permutations_stay_within_strata():
    X, y = oracle.simulate("gaussian", n=30, p=3)
    strata = np.arange(30) % 3
    permutation = permutation_of(pt.screen(X, y, strata=strata, test="permutation", n_resamples=50, rng=0))
    for stratum in range(3):
        drawn = np.sort(permutation.permuted_residuals[:, strata == stratum], axis=1)
        assert_allclose(
            drawn, np.tile(np.sort(permutation.observed_residuals[strata == stratum]), (50, 1)), atol=1e-6
        )
    assert len(np.unique(permutation.permuted_residuals.round(4), axis=0)) == 50


@pytest.mark.parametrize("argument", ["weights", "offset", "cluster"])
def test_permutation_is_not_used_where_it_is_invalid(argument):
    X, y = oracle.simulate("binomial")
    given = {argument: 1 + np.arange(120) % 10}
    assert pt.screen(X, y, family="binomial", rng=0).test == "permutation"
    assert pt.screen(X, y, family="binomial", rng=0, **given).test == "multiplier"
    with pytest.raises(pt.InputError, match=f"not valid with .*{argument}"):
        pt.screen(X, y, family="binomial", test="permutation", **given)


def test_a_separating_feature_is_found_though_it_has_no_estimate():
    X, y = oracle.simulate("binomial", n=60, p=20)
    X["marker"] = y + np.random.default_rng(0).uniform(0, 0.9, 60)
    with pytest.warns(pt.PosiWarning, match="1 separated"):
        hits = pt.screen(X, y, family="binomial", rng=0)
    row = hits.to_frame().loc["marker"]
    assert (row.status, row.lower, row.upper, row.p_adjusted) == ("separated", -np.inf, np.inf, 1 / 2001)
    assert hits.selected()[0] == "marker"


def test_a_factor_has_one_joint_test_whatever_its_reference_level():
    X, y = oracle.simulate("gaussian", p=3)
    labels = np.where(X.a + X.c > 0.5, "high", np.where(X.c > -0.5, "mid", "low"))
    options = {"variance": "hc0", "test": "multiplier", "rng": 0}
    tables = [
        pt.screen(X[["b"]].assign(f=pd.Categorical(labels, order)), y, **options).to_frame()
        for order in (["low", "mid", "high"], ["high", "low", "mid"])
    ]
    model = sm.OLS(y, sm.add_constant(pd.get_dummies(labels, drop_first=True, dtype=float))).fit(
        cov_type="HC0"
    )
    assert tables[0].p_value["f"] == pytest.approx(float(model.wald_test(np.eye(3)[1:], scalar=True).pvalue))
    assert_allclose(tables[0][["statistic", "p_adjusted"]], tables[1][["statistic", "p_adjusted"]])


@pytest.mark.parametrize("covariates", [1, 8])
@pytest.mark.parametrize("name", ["gaussian", "poisson", "cox"])
def test_each_feature_uses_its_own_rows(name, covariates):
    table, y = oracle.simulate(name, p=4 + covariates)
    X, adjust = table.iloc[:, :4].copy(), table.iloc[:, 4:]
    for gaps in (False, True):
        if gaps:
            X.iloc[::7, 1] = X.iloc[:50, 2] = np.nan
        found = pt.screen(X, oracle.response(name, y), family=name, adjust=adjust, rng=0).to_frame()
        for feature in X:
            rows = X[feature].notna().to_numpy()
            own = tuple(part[rows] for part in y) if name == "cox" else y[rows]
            alone = pt.fit(adjust.assign(x=X[feature])[rows], oracle.response(name, own), family=name)
            assert found.estimate[feature] == pytest.approx(alone.coef["x"], rel=1e-9)
            assert found.std_error[feature] == pytest.approx(alone.std_error()["x"], rel=1e-6)
            assert found.n[feature] == rows.sum()


def test_fitting_only():
    X, y = oracle.simulate("binomial", n=500)
    hits, resampled = (pt.screen(X, y, family="binomial", n_resamples=draws, rng=0) for draws in (0, 100))
    table = hits.to_frame()
    pd.testing.assert_frame_equal(
        table[["estimate", "std_error"]], resampled.to_frame()[["estimate", "std_error"]]
    )
    assert table[["lower", "upper", "p_adjusted"]].isna().all(axis=None)
    assert hits.selected(fdr=True)[0] == "a"
    assert "Marginal screen" in repr(hits.summary())
    with pytest.raises(pt.InputError, match="n_resamples=0"):
        hits.selected()


def test_the_largest_correlation_and_effect():
    X, y = oracle.simulate("gaussian", n=300, p=12)
    X, adjust = X.iloc[:, :11].copy(), X.iloc[:, 11]
    X.iloc[:40, 0] = np.nan
    hits = pt.screen(X, y, adjust=adjust, rng=0)
    fixed = sm.add_constant(adjust)[40:]
    partial = np.corrcoef(sm.OLS(X.a[40:], fixed).fit().resid, sm.OLS(y[40:], fixed).fit().resid)[0, 1]
    largest = hits.max_correlation()
    assert (largest.feature, largest.estimate) == ("a", pytest.approx(partial))
    assert 0 < largest.lower < partial < largest.upper < 1
    table = hits.to_frame()
    assert hits.max_effect(absolute=False)[:3] == (table.estimate.max(), table.lower.max(), table.upper.max())


@pytest.mark.parametrize("edit", ["cell", "order", "sign", "gap"])
def test_any_feature_changed_after_the_screen_is_noticed(edit):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(60, 200)).astype(float)
    hits = pt.screen(X, rng.poisson(2, 60), family="poisson", n_resamples=99, rng=0)
    first = np.arange(60) == 0
    edits = {"cell": X[:, 3] + first, "order": X[::-1, 3], "sign": -X[:, 3]}
    X[:, 3] = edits.get(edit, np.where(first, np.nan, X[:, 3]))
    for later in hits.max_correlation, lambda: hits.selected(k=2), lambda: hits.condition:
        with pytest.raises(pt.InputError, match="modified after"):
            later()
    assert "modified" in repr(hits.summary())


def test_a_feature_with_gaps_has_the_weights_and_clusters_of_its_own_rows():
    X, y = oracle.simulate("gaussian", p=2)
    own, weights = X.a < 0, np.where(X.a < 0, 1.0, 20.0)
    hits = pt.screen(X.b.where(own), y, weights=weights, variance="model", rng=0)
    assert hits.to_frame().std_error["b"] == pytest.approx(pt.fit(X.b[own], y[own]).std_error("model")["b"])
    with pytest.warns(pt.PosiWarning, match="too few clusters"):
        hits = pt.screen(X.a.where(X.index < 10), y, cluster=X.index // 10, rng=0)
    assert hits.max_correlation()[1:3] == (0, 1)


def test_the_largest_correlation_allows_for_an_offset():
    X, y = oracle.simulate("gaussian")
    found = pt.screen(X, y + 3 * X.d, offset=3 * X.d, rng=0).max_correlation()
    assert found[:3] == pytest.approx(pt.screen(X, y, rng=0).max_correlation()[:3])


@pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
@pytest.mark.parametrize("rare", ["a", "z"])
@pytest.mark.parametrize("rows", [1, 2])
def test_a_rare_level_does_not_hide_a_factors_effect(rare, rows):
    rng = np.random.default_rng(0)
    level = rng.integers(3, size=300)
    labels, y = np.array(list("pqr"))[level], level + rng.normal(size=300)
    labels[:rows] = rare
    assert pt.screen(pd.DataFrame({"f": labels}), y, rng=0).to_frame().p_value["f"] < 1e-15
    if rare == "z":
        assert pt.posi(pd.DataFrame({"f": labels}), y, rng=0).region().test_terms().p_value["f"] < 1e-15


@pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
def test_a_factor_with_a_separated_level_is_near_the_likelihood_ratio_test():
    level = np.arange(90) % 3
    y = (np.random.default_rng(0).random(90) < 0.5) & (level > 0)
    found = pt.screen(pd.DataFrame({"f": pd.Categorical(level)}), y, family="binomial", rng=0).to_frame()
    expected = stats.chi2_contingency(pd.crosstab(level, y) + 1e-9, lambda_="log-likelihood").pvalue
    assert expected < found.p_value["f"] < expected**0.7
    assert found.p_adjusted["f"] < 0.01


def test_the_summary_says_why_it_did_not_permute():
    X, y = oracle.simulate("binomial")
    hits = pt.screen(X, y, family="binomial", adjust=pd.DataFrame({"rare": (y > 0) & (X.index < 9)}), rng=0)
    assert "separation by 'rare'" in " ".join(repr(hits).split())


@pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
@pytest.mark.parametrize("test", ["permutation", "multiplier"])
def test_without_intervals_the_tests_are_the_same(test):
    X, y = oracle.simulate("gaussian")
    X = X.assign(f=np.tile(list("pqr"), 40), flat=1.0)
    full, bare = (pt.screen(X, y, test=test, intervals=own, rng=0) for own in (True, False))
    pd.testing.assert_frame_equal(bare.to_frame(), full.to_frame().assign(lower=np.nan, upper=np.nan))
    with pytest.raises(pt.InputError, match="intervals=True"):
        bare.max_effect()
