"""Joint regions and specification curves."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from internals import bootstrap, collection_of
from samples import RESPONSES, trial
from scipy import special, stats

import posi_toolkit as pt
from posi_toolkit.inference import Multipliers, chi_deviate
from posi_toolkit.sweep.bootstrap import WaldBootstrap

DATA = trial()
MODEL = ["a", "site"]


def run(family="gaussian", right="a + d + site", data=DATA, **options):
    return pt.posi(
        f"{RESPONSES[family]} ~ {right}", data=data, family=family, n_resamples=199, rng=0, **options
    )


@pytest.mark.parametrize(("family", "cluster"), [("gaussian", None), ("binomial", "ward"), ("cox", None)])
def test_the_critical_value_is_that_of_refitting_each_model(family, cluster):
    result = run(family, cluster=cluster)
    sample = collection_of(result).design.sample
    multipliers, whole, by_term = Multipliers(result._seed, sample.n_units, 199).matrix, [], []
    for terms in result.models:
        formula = f"{RESPONSES[family]} ~ {' + '.join(terms)}"
        influence = pt.fit(formula, data=DATA, family=family, cluster=cluster).influence
        for found, pattern in [(whole, "^(a|d|site)"), *((by_term, f"^{term}") for term in terms)]:
            basis = np.linalg.qr(influence.filter(regex=pattern).to_numpy())[0]
            found.append(
                stats.norm.isf(stats.chi2.sf(((basis.T @ multipliers) ** 2).sum(0), basis.shape[1]) / 2)
            )
    assert result.region(MODEL).critical_value == pytest.approx(np.sort(np.max(whole, axis=0))[189], abs=1e-4)
    np.testing.assert_allclose(
        result._wald_sweeps.maxima(by_term=True).values, np.sort(np.max(by_term, 0)), atol=1e-4
    )


@pytest.mark.parametrize("by_term", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"cluster": DATA.ward % 6}, {"focus": ["a", "site"]}, {"cover_intercept": True}]
)
def test_cross_products_give_the_maxima_of_the_general_kernel(by_term, options):
    data = DATA.assign(near=DATA.a + 1e-3 * DATA.e)
    result = run(right="a + b + c + site + near", data=data, **options)
    kind = partial(WaldBootstrap, labels=by_term * np.array([0, 1, 2, 3, 4, 4, 5]))
    both = [bootstrap(result, by_products, kind, 600)[0][1:] for by_products in (False, True)]
    ranks = np.arange(1, len(both[0]) + 1)[:, None]
    np.testing.assert_allclose(
        *(chi_deviate(own.astype(float), ranks).max(axis=0) for own in both), atol=2e-3
    )


def test_the_ellipsoid_and_the_tests_are_those_of_statsmodels():
    region = run("binomial", variance="hc0").region(MODEL)
    theirs = smf.logit("ill ~ a + site", DATA).fit(disp=0, cov_type="HC0")
    names = list(region.estimate.index)
    np.testing.assert_allclose(region.covariance, theirs.cov_params().loc[names, names], rtol=1e-6)
    tests, wald = region.test_terms(), theirs.wald_test_terms(scalar=True).table.loc[MODEL]
    np.testing.assert_allclose(tests[["statistic", "p_value", "df"]], wald.astype(float), rtol=1e-6)
    assert (tests.p_adjusted >= tests.p_value).all()


@pytest.mark.parametrize("options", [{}, {"cluster": "ward", "strata": "ward"}, {"variance": "hc0"}])
def test_a_contrast_at_the_radius_touches_the_ellipsoid(options):
    region, contrast = run(**options).region(MODEL), np.array([1.0, -2.0, 0.5])
    [found], reach = region.conf_int(contrast).itertuples(), region.covariance.to_numpy() @ contrast
    upper = found.estimate + region.radius * found.std_error
    if options == {"variance": "hc0"}:  # every contrast then has the same degrees of freedom
        np.testing.assert_allclose(found.upper, upper)
    reach *= (upper - contrast @ region.estimate) / (contrast @ reach)
    assert region.contains(region.estimate + 0.999 * reach)
    assert not region.contains((region.estimate + 1.001 * reach)[::-1])


def test_every_form_of_a_contrast_agrees():
    region, weights = run().region(MODEL), {"site[T.west]": 1, "site[T.north]": -1}
    forms = [
        "`site[T.west]` - `site[T.north]`",
        weights,
        pd.Series(weights),
        pd.DataFrame([weights]),
        [0, -1, 1],
    ]
    assert len({tuple(region.conf_int(form).iloc[0]) for form in forms}) == 1
    for bad in ["d", "a = 1", [1, 2], {"d": 1}, [np.nan, 0, 0], 3]:
        with pytest.raises(pt.InputError, match="contrasts could not be read"):
            region.conf_int(bad)
    with pytest.raises(pt.InputError, match="a value for each"):
        region.contains({"a": 0})
    assert pickle.loads(pickle.dumps(region)).radius == region.radius


@pytest.mark.parametrize("options", [{}, {"focus": "a"}])
def test_predictions_cover_the_intercept_and_every_term(options):
    new = DATA.head(4)
    band = run("binomial", **options).region(MODEL).predict(new)
    np.testing.assert_allclose(band.estimate, smf.logit("ill ~ a + site", DATA).fit(disp=0).predict(new))
    covering = run("binomial", cover_intercept=True, always=options.get("focus")).region(MODEL)
    rows = np.c_[np.ones(4), new.a, new.site == "north", new.site == "west"]
    np.testing.assert_allclose(band.upper, special.expit(covering.conf_int(rows).upper))


def test_a_coefficient_without_an_estimate_is_unbounded_and_the_rest_are_not():
    with pytest.warns(pt.PosiWarning):
        region = run("binomial", "a + leak", DATA.assign(leak=DATA.ill * (DATA.e > 1))).region()
    assert np.isfinite(region.conf_int(["a", "a + leak"]).upper).tolist() == [True, False]
    assert region.contains([region.estimate["a"], -99]) and not region.contains([9, 0])
    assert region.test_terms().p_adjusted["leak"] == 1 and "separated" in repr(region)


def test_a_sandwich_from_too_few_clusters_gives_an_unbounded_region():
    region = run(right="a + b + c + d + e + site", cluster=DATA.ward % 5, variance="hc0").region()
    assert region.radius == np.inf and region.contains(np.full(7, 99.0))


@pytest.mark.parametrize(("options", "name"), [({"focus": "a"}, None), ({"balanced": True}, "a")])
def test_a_curve_is_the_table_of_one_coefficient(options, name):
    result = run(**options)
    curve = result.curve(name)
    table = curve.to_frame()
    assert len(table) == 4 and table.estimate.is_monotonic_increasing
    for row in table.itertuples():
        assert row.lower == pytest.approx(result.conf_int(row.model).lower["a"])
    assert curve.global_p_value == table.p_adjusted.min() and "above zero in 4" in repr(curve)


def test_a_curve_needs_one_covered_coefficient():
    for result, name in [(run(), None), (run(focus="site"), None), (run(focus="a"), "d")]:
        with pytest.raises(pt.InputError, match="one covered coefficient"):
            result.curve(name)


@pytest.mark.parametrize("right", ["a + b + f", "a + np.exp(b) + C(f)"])
def test_predictions_need_only_the_models_own_columns(right):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 3)), columns=["a", "b", "y"]).assign(f=["u", "v"] * 50)
    region = pt.posi(f"y ~ {right}", data=table, n_resamples=100, rng=0).region(["a"])
    expected = np.polyval(np.polyfit(table.a, table.y, 1), table.a[:3])
    for new in table[["a"]][:3], table[:3].assign(b=np.nan):
        np.testing.assert_allclose(region.predict(new).estimate, expected)
