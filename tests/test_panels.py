"""Fixed effects as codes, against the same effects as terms; and two-way clusters, against their parts."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.signal import lfilter

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
BOTH = ["firm", "year"]
DUMMIES = " + C(firm) + C(year)"
DRAWS = {"rng": 0, "n_resamples": 499}
FAMILIES = {
    "gaussian": ("y", "gaussian"),
    "poisson": ("visits", "poisson"),
    "negative binomial": ("visits", pt.NegativeBinomial(0.5)),
    "gamma": ("cost", "gamma"),
    "huber": ("y", pt.PseudoHuber(1.0)),
    "probit": ("ill", "probit"),
}


def panel(firms=40, years=14, share=1.0, seed=0):
    rng = np.random.default_rng(seed)
    d = pd.MultiIndex.from_product([range(firms), range(years)], names=BOTH).to_frame(index=False)
    d = d.sample(frac=share, random_state=seed, ignore_index=True)
    level, n = rng.normal(size=firms)[d.firm] + 0.5 * rng.normal(size=years)[d.year], len(d)
    d[["a", "b", "c"]] = rng.normal(size=(n, 3)) + 0.5 * level[:, None]
    mean = 0.4 * d.a - 0.3 * d.b + level
    return d.assign(
        y=mean + rng.normal(size=n) * (1 + d.a.abs()),
        visits=rng.poisson(np.exp(mean - 1) * (d.firm > 1)),
        cost=rng.gamma(2, np.exp(mean)),
        ill=1 * (0.5 * mean > rng.normal(size=n)),
        w=rng.uniform(0.5, 2, n),
        times=rng.integers(1, 4, n),
        shift=rng.normal(size=n) / 3,
        state=d.firm // 4,
    )


def slopes(model, variance=None, names=("a", "b")):
    return model.conf_int(variance=variance).loc[list(names)]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("options", [{}, {"weights": "w", "offset": "shift", "cluster": "state"}])
def test_estimates_and_sandwiches_are_those_of_the_dummies(family, options):
    d, (response, family) = panel(share=0.9), FAMILIES[family]
    absorbed = pt.fit(f"{response} ~ a + b", data=d, family=family, absorb=BOTH, **options)
    written = pt.fit(f"{response} ~ a + b{DUMMIES}", data=d, family=family, **options)
    assert absorbed._model.design.sample.effects is not None
    assert absorbed.coef.index.tolist() == ["a", "b"]
    assert_frame_equal(slopes(absorbed, "hc0"), slopes(written, "hc0"), rtol=1e-6)
    assert_allclose(*(slopes(own, "hc3").std_error for own in (absorbed, written)), rtol=0.05)  # approximate
    assert_allclose(absorbed.predict(), written.predict(), atol=1e-6, rtol=1e-6)
    new = {"data": d.iloc[::7], "offset": options.get("offset")}
    assert_allclose(absorbed.predict(**new), written.predict(**new), atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("cluster", [None, "firm", "year"])
@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("cost", "poisson")])
def test_one_factor_has_the_exact_jackknife(cluster, response, family):
    d, options = panel(share=0.7), {"family": family, "cluster": cluster, "weights": "w", "counts": "times"}
    d["year"] //= 2  # several rows to a cell
    coded = pt.fit(f"{response} ~ a + b", data=d, strata="firm", **options)
    written = pt.fit(f"{response} ~ a + b + C(firm)", data=d, **options)
    for variance in ("guarded", "hc3", "model"):
        assert_frame_equal(slopes(coded, variance), slopes(written, variance), rtol=1e-6)
    at_zero = pd.DataFrame({"a": 0.0, "b": 0.0, "firm": range(40)})
    assert_allclose(coded.strata_intercepts, written.predict(at_zero, scale="link"), atol=1e-7)


@pytest.mark.parametrize("cluster", [None, "firm", "year"])
def test_a_balanced_panel_has_the_exact_jackknife(cluster):
    absorbed = pt.fit("y ~ a + b", data=panel(), absorb=BOTH, cluster=cluster)
    written = pt.fit(f"y ~ a + b{DUMMIES}", data=panel(), cluster=cluster)
    assert_frame_equal(slopes(absorbed), slopes(written), rtol=1e-7)


def test_three_factors_and_unlinked_parts_have_the_rank_of_their_dummies():
    d = pd.concat([panel(), panel(seed=1).eval("firm = firm + 40\nyear = year + 14")], ignore_index=True)
    d["job"] = np.random.default_rng(2).integers(9, size=len(d))
    peer = smf.ols(f"y ~ a + b + C(job){DUMMIES}", d)
    design = np.linalg.svd(peer.exog, compute_uv=False)
    found = slopes(pt.fit("y ~ a + b", data=d, absorb=[*BOTH, "job"]), "model")
    assert (found.df == len(d) - (design > 1e-8).sum()).all()
    assert_allclose(found.estimate, np.linalg.lstsq(peer.exog, d.y, rcond=1e-10)[0][-2:], rtol=1e-8)


def test_a_chain_of_weakly_linked_levels_converges():
    rng, worker = np.random.default_rng(0), np.arange(1200) // 4
    d = pd.DataFrame({"worker": worker, "firm": worker + np.arange(1200) % 2})
    d["a"] = rng.normal(size=1200) + d.worker
    d["y"] = d.a + 50 * d.firm + rng.normal(size=1200)
    d["years"] = 2.5 * d.worker - d.firm
    found = pt.fit("y ~ a + years", data=d, absorb=["worker", "firm"])
    cells = d.groupby(["worker", "firm"])[["a", "y"]].transform(lambda own: own - own.mean())
    assert_allclose(found.coef.a, cells.a @ cells.y / (cells.a @ cells.a), rtol=1e-9)
    assert found.status.to_dict() == {"a": "ok", "years": "collinear"}


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("visits", "poisson")])
def test_a_term_that_the_effects_absorb_stops_no_other(response, family):
    d = panel().assign(age=lambda d: 1e6 + 0.1 * d.year - 0.37 * d.firm)
    options = {"data": d, "family": family, "absorb": BOTH, "cluster": "firm"}
    table = pt.posi(f"{response} ~ a + age", **options, **DRAWS).conf_int()
    assert table.status.to_dict() == {"a": "ok", "age": "collinear"}
    assert_allclose(table.estimate["a"], pt.fit(f"{response} ~ a", **options).coef.a, rtol=1e-7)


@pytest.mark.parametrize("recipe", ["(visits == 0) * (c > 1)", "(visits == 0) * (c > 1) + firm + b"])
def test_separation_through_the_effects_is_flagged(recipe):
    d = panel().assign(s=lambda d: 1.0 * d.eval(recipe))
    found = pt.fit("visits ~ a + b + s", data=d, family="poisson", absorb=BOTH)
    limit = pt.fit("visits ~ a + b", data=d.query("visits > 0 or c <= 1"), family="poisson", absorb=BOTH)
    assert (found.status.a, found.status.s) == ("ok", "separated")
    assert_allclose(found.coef.a, limit.coef.a, rtol=1e-6)


@pytest.mark.parametrize("share", [1.0, 0.8])
def test_one_treated_cluster_gets_a_status_and_the_rest_keep_theirs(share):
    d = panel(share=share).assign(law=lambda d: 1.0 * (d.firm == 3) * (d.year > 6))
    found = pt.fit("y ~ a + law + b", data=d, absorb=BOTH, cluster="firm")
    assert found.status.to_dict() == {"a": "ok", "law": "one cluster", "b": "ok"}


def test_a_response_with_nothing_left_has_a_status():
    d = panel().assign(none=0, exact=lambda d: d.a + d.firm - d.year**2)
    assert pt.fit("none ~ a", data=d, family="poisson", absorb=BOTH).status.a == "separated"
    assert pt.fit("exact ~ a", data=d, absorb=BOTH).status.a == "perfect fit"


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("cost", "gamma")])
def test_a_search_is_that_of_the_dummies(response, family):
    options = {"data": panel(), "family": family, "variance": "hc0", "cluster": "firm", **DRAWS}
    absorbed = pt.posi(f"{response} ~ a + b + c", absorb=BOTH, focus="a", **options)
    written = pt.posi(f"{response} ~ a + b + c{DUMMIES}", always=["C(firm)", "C(year)"], focus="a", **options)
    assert_frame_equal(*(own.to_frame().drop(columns="model") for own in (absorbed, written)), rtol=1e-4)
    assert absorbed.select("bic") == written.select("bic")[:-2]
    assert_allclose(*(own.condition.to_frame().condition for own in (absorbed, written)), rtol=1e-4)
    bands = (own.region(["b"]).predict(panel().head()).drop(columns="status") for own in (absorbed, written))
    assert_frame_equal(*bands, rtol=1e-3)


@pytest.mark.parametrize(
    ("response", "family"), [("y", "gaussian"), ("visits", "poisson"), ("ill", "probit")]
)
def test_a_screen_is_that_of_the_dummies(response, family):
    d = panel().groupby("firm").filter(lambda own: own.visits.any() and 0 < own.ill.mean() < 1)
    X = d[["a", "c"]].assign(
        gaps=d.c.where(d.w > 0.6), kind=np.where(d.w > 1, "p", d.times.map("wxyz".__getitem__))
    )
    options = {"data": d, "family": family, **DRAWS}
    coded = pt.screen(X, response, adjust=["b"], absorb=BOTH, **options).to_frame()
    written = pt.screen(X, response, adjust="~ b" + DUMMIES, **options).to_frame()
    assert_allclose(coded.estimate, written.estimate, rtol=1e-5)
    assert_allclose(np.log(coded.p_value), np.log(written.p_value), rtol=0.03, atol=0.01)
    assert_allclose(coded.p_adjusted, written.p_adjusted, atol=0.02)


def test_proofs_constraints_and_deletions_work_on_codes():
    d = panel(firms=30, years=10)
    coded, written = pt.fit("y ~ a + b", data=d, strata="firm"), pt.fit("y ~ a + b + C(firm)", data=d)
    assert_allclose(coded.leave_one_out().coef, written.leave_one_out().coef[["a", "b"]], atol=1e-9)
    assert coded.certify(coded.coef).holds
    options = {"data": d, "family": "gamma", "constraints": "a + b = 0.3"}
    coded = pt.fit("cost ~ a + b", strata="firm", **options)
    written = pt.fit("cost ~ a + b + C(firm)", **options)
    assert_frame_equal(slopes(coded, "hc3"), slopes(written, "hc3"), rtol=1e-5)
    assert_allclose(coded.multipliers, written.multipliers, rtol=1e-5)


def test_memory_is_linear_and_what_needs_dummies_says_so():
    d = panel(firms=10_000, years=3)
    pt.fit("visits ~ a", data=panel(), family="poisson", absorb=BOTH, cluster="firm")
    tracemalloc.start()
    result = pt.posi(
        "visits ~ a + b", data=d, family="poisson", strata="firm", cluster="firm", n_resamples=19
    )
    assert "cannot be checked: a proof must follow each of 10,000" in repr(result.summary())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 8 * len(d)
    with pytest.raises(pt.InputError, match="a column for each of the 10,000 fixed effects"):
        pt.fit("y ~ a", data=d, absorb="firm").leave_one_out()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("ill ~ a", {"family": "binomial", "absorb": "state", "strata": "firm"}, "no intercepts to absorb"),
        ("Surv(cost, ill) ~ a", {"family": "cox", "absorb": "firm"}, "no intercepts to absorb"),
        ("ill ~ a", {"family": "binomial", "absorb": "pair"}, "biases the other coefficients"),
        ("y ~ a", {"absorb": ["firm", "b"]}, "'b' has a different value in most rows"),
        ("y ~ a", {"absorb": ["firm", "yaer"]}, "no column 'yaer'"),
        ("y ~ a", {"cluster": ["firm", "year", "state"]}, "two for two-way"),
        ("y ~ a | firm", {}, "absorb="),
    ],
)
def test_what_cannot_be_absorbed_is_refused(formula, options, message):
    with pytest.raises(pt.InputError, match=message):
        pt.fit(formula, data=panel().assign(pair=lambda d: d.index // 2), **options)


def test_effects_and_clusters_may_be_held_in_any_way():
    d = panel(share=0.9)
    expected = pt.fit("y ~ a + b", data=d, absorb=BOTH, cluster=BOTH).conf_int()
    texts = d[BOTH].astype(str).add("_").sample(frac=1, random_state=0)
    for held in (
        texts,
        d[BOTH].to_numpy(),
        [d.firm, d.year.to_numpy()],
        tuple(BOTH),
        d[BOTH].T.to_numpy().tolist(),
    ):
        found = pt.fit(d[["a", "b"]], d.y, data=d, absorb=held, cluster=held).conf_int()
        assert_frame_equal(found, expected, rtol=1e-8)
    with_state = pt.fit("y ~ a + b", data=d, absorb=["state", *BOTH], cluster=BOTH).conf_int()
    assert_frame_equal(with_state, expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a + b", {}),
        ("visits ~ a + b", {"family": "poisson", "absorb": BOTH}),
        ("Surv(cost, ill) ~ a + b", {"family": "cox"}),
    ],
)
def test_a_two_way_variance_is_the_largest_of_its_three_parts(formula, options):
    d = pd.concat([panel(), panel(seed=1)], ignore_index=True).eval("cell = 100 * firm + year")
    first, second, both, found = (
        pt.fit(formula, data=d, cluster=own, variance="hc0", **options) for own in (*BOTH, "cell", BOTH)
    )
    parts = [own.covariance().to_numpy() for own in (first, second, both)]
    parts[2] = parts[0] + parts[1] - parts[2]
    assert_allclose(found.std_error() ** 2, np.max([own.diagonal() for own in parts], axis=0), rtol=1e-8)
    assert min(np.linalg.eigvalsh(found.covariance() - own).min() for own in parts) > -1e-12
    assert_allclose(found.influence.T @ found.influence, parts[0] + parts[1], rtol=1e-8)
    assert (found.conf_int(variance="guarded").df <= 13).all()


def test_two_way_clusters_agree_with_statsmodels_where_both_matter():
    d, rng = panel(), np.random.default_rng(3)
    for name in ("a", "y"):
        d[name] += 2 * rng.normal(size=40)[d.firm] + 2 * rng.normal(size=14)[d.year]
    groups = {"groups": d[BOTH].to_numpy(), "use_correction": False}
    peer = smf.ols("y ~ a", d).fit(cov_type="cluster", cov_kwds=groups)
    found = pt.fit("y ~ a", data=d, cluster=BOTH, variance="hc0")
    assert_allclose(found.covariance(), peer.cov_params(), rtol=1e-8)
    assert "40 by 14 two-way clusters" in repr(found)


def test_nested_clusters_are_the_coarser_ones():
    nested, coarse = (pt.fit("y ~ a", data=panel(), cluster=own) for own in (["firm", "state"], "state"))
    assert_frame_equal(nested.conf_int(), coarse.conf_int())


def test_two_way_clusters_serve_searches_and_screens_but_cannot_be_split():
    d, options = panel(), {"absorb": BOTH, "cluster": BOTH}
    search = pt.posi("y ~ a + b + c", data=d, **options, **DRAWS)
    expected = pt.fit("y ~ a", data=d, **options)
    assert_allclose(search.conf_int("a").std_error, expected.std_error())
    assert_allclose(
        pt.screen("y ~ a + b", data=d, **options, **DRAWS).to_frame().std_error["a"], expected.std_error()
    )
    assert 2.3 < search.critical_value < 2.9 and search.region().radius > search.critical_value
    for call in (
        lambda: search.select("cv"),
        lambda: pt.split_posi("y ~ a + b", data=d, **options),
        expected.leave_out,
    ):
        with pytest.raises(pt.InputError, match="Two-way clusters"):
            call()


def test_rows_that_two_factors_separate_together_are_set_aside_and_predicted_at_zero():
    rng, worker = np.random.default_rng(0), np.arange(480) // 4
    firm = np.where(rng.random(480) < 0.05, rng.integers(20, size=480), worker % 20)
    d = pd.DataFrame({"worker": worker, "firm": firm, "a": rng.normal(size=480)})
    d["visits"] = rng.poisson(np.exp(0.3 * d.a - 0.5))
    found = pt.fit("visits ~ a", data=d, family="poisson", absorb=["worker", "firm"])
    written = pt.fit("visits ~ a + C(worker) + C(firm)", data=d, family="poisson")
    assert ((written.predict() < 1e-6) & (d.groupby("worker").visits.transform("sum") > 0)).any()
    assert_allclose(found.coef.a, written.coef.a, rtol=1e-6)
    for predicted in (found.predict(), found.predict(d)):
        assert_allclose(predicted, written.predict(), atol=1e-5)


def test_levels_that_no_rows_link_have_no_prediction():
    d = pd.concat([panel(), panel(seed=1).eval("firm = firm + 40\nyear = year + 14")], ignore_index=True)
    new = pd.DataFrame({"a": 0.0, "firm": [3, 3, 43, None], "year": [2, 16, 16, 2]})
    assert pt.fit("y ~ a", data=d, absorb=BOTH).predict(new).isna().tolist() == [False, True, False, True]


def test_a_path_with_too_few_rows_a_level_gets_a_status():
    d = panel().assign(early=lambda d: d.ill.where(d.year < 3))
    paths = {"responses": ["early"], "subsets": {"first": d.year < 2, "half": d.firm < 20}}
    table = pt.posi("ill ~ a", data=d, family="probit", absorb="firm", **paths, **DRAWS).to_frame()
    assert table.status.tolist() == ["ok", "too few rows", "ok", *["too few rows"] * 3]


@pytest.mark.parametrize(("family", "rows"), [("gamma", 3), ("gamma", 30), ("probit", 12)])
def test_the_default_allows_for_the_bias_of_many_effects(family, rows):
    rng, firm = np.random.default_rng(0), np.arange(30_000) // rows
    x, level = rng.normal(size=30_000), rng.normal(size=30_000)[firm] / 2
    if family == "gamma":  # the mean is right, and the spread rises with x
        spread = 1 / (1 + np.exp(-2 * x))
        y = np.exp(0.5 * x + level + spread * rng.normal(size=30_000) - spread**2 / 2) * rng.gamma(
            2, size=30_000
        )
    else:  # the noise is persistent
        y = 0.5 * x + level > lfilter([0.6], [1, -0.8], rng.normal(size=30_000))
    found = pt.fit(x, y, family=family, absorb=firm, cluster=firm)
    default, plain = (found.conf_int(0.9, own).iloc[0] for own in ("guarded", "hc3"))
    assert default.lower < 0.5 < default.upper and not plain.lower < 0.5 < plain.upper
