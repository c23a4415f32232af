"""`simultaneous`, against a brute-force bootstrap of the fits' influences."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import ndtri

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
DRAWS = {"rng": 0, "n_resamples": 20_000}


def trial(n=300):
    rng = np.random.default_rng(0)
    d = pd.DataFrame(
        {"arm": rng.integers(2, size=n), "age": rng.normal(size=n), "ward": rng.integers(50, size=n)}
    )
    health = 0.25 * d.arm + rng.normal(size=n)
    d["weight"], d["ill"] = health + rng.normal(size=n) / 2, 1 * (health < rng.normal(size=n) / 2)
    d["time"], d["died"] = np.exp(health) * rng.gamma(4, size=n), 1 * (rng.random(n) < 0.8)
    return d.assign(site=rng.choice(list("abc"), n), times=rng.integers(1, 4, n))


def fits_of(d, **options):
    return {
        "weight": pt.fit("weight ~ arm + age", data=d, **options),
        "ill": pt.fit("ill ~ arm", data=d.sample(frac=1, random_state=0), family="binomial", **options),
        "survival": pt.fit("Surv(time, died) ~ arm", data=d, family="cox", **options),
        "old": pt.fit("weight ~ arm", data=d[d.age > 0], **options),
    }


@pytest.mark.parametrize("options", [{}, {"cluster": "ward"}, {"counts": "times"}])
def test_the_family_is_romano_and_wolfs(options):
    fits = fits_of(d := trial(), **options)
    result = pt.simultaneous(fits, focus="arm", **DRAWS)
    table = result.to_frame()
    assert table.index.tolist() == [(name, "arm") for name in fits]
    assert table.columns.equals(pt.posi(d.age, d.weight, rng=0).conf_int().columns)
    rows = pd.DataFrame([own.conf_int().loc["arm"] for own in fits.values()])
    assert_allclose(table[["estimate", "naive_lower"]], rows[["estimate", "lower"]])
    influence = pd.concat({name: own.influence.arm for name, own in fits.items()}, axis=1).fillna(0)
    influence = influence.div(d.times**0.5, axis=0) if "counts" in options else influence
    influence /= np.sqrt((influence**2).sum())
    draws = np.abs(np.random.default_rng(1).normal(size=(20_000, len(influence))) @ influence.to_numpy())
    assert abs(result.critical_value - np.quantile(draws.max(axis=1), 0.95)) < 0.04
    scores = -ndtri(rows.p_value.to_numpy() / 2)
    order = np.argsort(-scores)
    steps = [(draws[:, order[j:]].max(axis=1) >= scores[order[j]]).mean() for j in range(4)]
    assert_allclose(table.p_adjusted.iloc[order], np.maximum.accumulate(steps), atol=0.012)


def test_one_fit_many_times_costs_nothing():
    d = trial().assign(share=lambda d: np.minimum(d.ill + d.died, d.times) / d.times)
    for options in ({}, {"family": "binomial", "trials": "times"}, {"cluster": ["ward", "day"]}):
        both = [pt.fit("share ~ arm", data=own.assign(day=own.index % 9), **options) for own in (d, d[::-1])]
        assert abs(pt.simultaneous(both, **DRAWS).critical_value - 1.96) < 0.03


def test_clusters_match_tables_whose_rows_differ():
    d = trial()
    long = pd.concat([d, d], ignore_index=True).sample(frac=1, random_state=0, ignore_index=True)
    fits = [pt.fit("weight ~ arm", data=own, cluster="ward") for own in (d, long)]
    assert abs(pt.simultaneous(fits, **DRAWS).critical_value - 1.96) < 0.03


def test_the_focus_names_terms_or_coefficients_in_the_order_given():
    d = trial()
    fits = {("a", 1): pt.fit("weight ~ arm + site", data=d), "b": pt.fit("ill ~ age + arm", data=d)}

    def covered(focus):
        return pt.simultaneous(fits, focus, rng=0).to_frame().index.get_level_values("coefficient").tolist()

    assert covered(None) == ["arm", "site[T.b]", "site[T.c]", "age", "arm"]
    assert covered(["site", "age"]) == ["site[T.b]", "site[T.c]", "age"]
    assert covered({("a", 1): "site[T.c]", "b": ["arm", "Intercept"]}) == ["site[T.c]", "arm", "Intercept"]
    for focus, message in ("site", "nothing in the fit 'b'"), (["arm", "sex"], "'sex', which no fit has"):
        with pytest.raises(pt.InputError, match=message):
            covered(focus)


def test_a_flagged_fit_stops_no_other():
    d = trial()
    sound, flat = pt.fit("weight ~ arm", data=d), pt.fit("weight ~ arm", data=d[d.arm == 1])
    with pytest.warns(pt.PosiWarning, match="1 of 2 coefficients"):
        table = pt.simultaneous([sound, flat], **DRAWS).to_frame()
    assert_frame_equal(table[:1], pt.simultaneous([sound], **DRAWS).to_frame(), check_index_type=False)
    assert table.iloc[1][["upper", "p_adjusted", "status"]].tolist() == [np.inf, 1, "constant"]
    assert pt.simultaneous([flat], rng=0).global_p_value == 1


@pytest.mark.parametrize(
    ("change", "first", "second", "message"),
    [
        (lambda d: d, {"cluster": "ward"}, {}, "only one has clusters"),
        (lambda d: d, {"cluster": "ward"}, {"cluster": "site"}, "different clusters"),
        (
            lambda d: d.assign(ward=d.ward // 2),
            {"cluster": "ward"},
            {"cluster": "ward"},
            "different clusters",
        ),
        (lambda d: d, {"serial": 10}, {"serial": 20}, "one block length"),
        (lambda d: d, {"counts": "times"}, {}, "one counts="),
        (lambda d: d[d.age > 0].reset_index(drop=True), {}, {}, "without reset_index"),
        (lambda d: d.sort_values("age", ignore_index=True), {}, {}, "without reset_index"),
        (lambda d: d.set_index("ward"), {}, {}, "duplicate labels"),
    ],
)
def test_fits_that_cannot_be_matched_are_refused(change, first, second, message):
    fits = [
        pt.fit("weight ~ arm", data=trial(), **first),
        pt.fit("ill ~ arm", data=change(trial()), **second),
    ]
    with pytest.raises(pt.InputError, match=message):
        pt.simultaneous(fits)


def test_it_reports_plots_and_saves(tmp_path):
    fits = fits_of(trial())
    result = pt.simultaneous(fits, focus="arm", rng=0)
    conditions = result.condition.to_frame().set_index("fit").condition
    assert conditions["weight"] == 0 and result.condition.worst_model == conditions.idxmax()
    at_fits = result.check_condition({name: own.coef for name, own in fits.items()})
    assert at_fits.holds and at_fits.n_models == result.n_models == 4
    result.save(path := tmp_path / "family.posi")
    assert_frame_equal(pt.load(path).to_frame(0.8), result.to_frame(0.8))
    assert repr(pt.load(path).summary()) == repr(result.summary())
    assert [own.get_text() for own in pt.load(path).plot().get_yticklabels()] == list(fits)
    assert result.plot(kind="condition") and result.plot(kind="maxima")
    fits["weight"].save(path)
    with pytest.raises(pt.InputError, match="Load it with data="):
        pt.simultaneous([pt.load(path)])


def test_every_pair_of_fits_must_match():
    d = trial()
    young, old = d[d.age < 0], d[d.age >= 0]
    twice = d.set_index("ward", drop=False).sort_index()
    for tables, options in [
        ((old, d, young.reset_index(drop=True)), {}),
        ((young, old, old.assign(times=1)), {"counts": "times"}),
        ((young, old, old.assign(ward=old.ward // 2)[1:]), {"cluster": "ward"}),
        ((twice, twice.sort_values("age").sort_index(kind="stable")), {}),
    ]:
        with pytest.raises(pt.InputError, match="The fits"):
            pt.simultaneous([pt.fit("weight ~ arm", data=own, **options) for own in tables])
