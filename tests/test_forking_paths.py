"""`posi` over responses, subsets and alternative focus terms, against separate fits and brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import ndtri

import posi_toolkit as pt
from posi_toolkit.inference import multipliers

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
DRAWS = {"rng": 0, "n_resamples": 999}
NUMBERS = ["estimate", "std_error"]


def trial(n=400):
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.normal(size=(n, 3)), columns=["age", "bmi", "dose"], index=rng.permutation(n) + 7)
    d["arm"], d["sex"], d["school"] = np.arange(n) % 2, rng.choice(["F", "M"], n), rng.integers(40, size=n)
    d["site"] = rng.choice(["east", "north", "west"], n)
    d["math"] = 0.4 * d.arm + d.age + rng.normal(size=n)
    d["reading"] = (d.math + rng.normal(size=n)).mask(rng.random(n) < 0.1)
    d["math"] = d.math.mask(rng.random(n) < 0.1)
    d[["time", "later"]] = rng.exponential(size=(n, 2)).round(2) + 0.01
    d[["died", "ill"]] = rng.integers(2, size=(n, 2))
    return d.assign(times=rng.integers(1, 4, n), w=rng.uniform(1, 2, n))


ROWS = {
    "plain": {},
    "clusters": {"cluster": "school", "weights": "w"},
    "two-way": {"cluster": ["school", "day"]},
    "dummies": {"strata": "site", "counts": "times"},
    "codes": {"absorb": ["school", "site"]},
}


@pytest.mark.parametrize("rows", ROWS)
def test_each_path_is_the_fit_of_its_own_rows(rows):
    d = trial().assign(day=np.arange(400) // 20)
    options = {"focus": "arm", "responses": ["reading"], "subsets": ["sex"], **DRAWS, **ROWS[rows]}
    result = pt.posi("math ~ arm + age + sex", data=d, **options)
    table, fits = result.to_frame(), {}
    assert result.n_models == len(table) == 4 * 2 * 3
    assert table.subset.unique().tolist() == ["all", "sex=F", "sex=M"]
    for row in table.itertuples():
        part = d if row.subset == "all" else d[d.sex == row.subset[-1]]
        fits[row.Index] = pt.fit(f"{row.response} ~ {' + '.join(row.model)}", data=part, **ROWS[rows])
        found = result.conf_int(row.model, response=row.response, subset=row.subset).loc["arm"]
        assert_allclose(
            found[NUMBERS].tolist(), fits[row.Index].conf_int().loc["arm", NUMBERS].tolist(), 1e-7
        )
        assert_allclose([found.lower, found.upper], [row.lower, row.upper])
    separate = pt.simultaneous(fits, "arm", n_resamples=20_000, rng=1)
    assert abs(result.critical_value - separate.critical_value) < 3 * result.critical_value_error


def test_copies_cost_nothing_and_disjoint_subsets_cost_sidak():
    d = trial().assign(same=lambda d: 2 * d.math)
    many = {"data": d, "focus": "arm", "rng": 0, "n_resamples": 20_000}
    alone = pt.posi("math ~ arm", **many)
    copies = pt.posi("math ~ arm", responses=["same"], subsets={"everyone": d.arm < 2}, **many)
    assert_allclose(copies.null_distribution, alone.null_distribution, atol=1e-5)
    halves = d.assign(one=d.math.where(d.sex == "F"), other=d.math.where(d.sex == "M"))
    apart = pt.posi("one ~ arm", responses=["other"], **many | {"data": halves})
    assert abs(apart.critical_value - ndtri(0.5 + 0.95**0.5 / 2)) < 0.04


@pytest.mark.parametrize("options", [{}, {"strata": "pair"}, {"counts": "times"}])
def test_survival_responses_keep_their_rows_multipliers(options):
    d = trial().assign(pair=np.arange(400) // 4)
    many = {"data": d, "family": "cox", "focus": "arm", **options, **DRAWS}
    others = {"relapse": pt.Surv("later", "ill"), "again": pt.Surv(d.time * 2, d.died)}
    result = pt.posi("Surv(time, died) ~ arm + age", responses=others, subsets=["sex"], **many)
    expected = pt.fit("Surv(later, ill) ~ arm + age", data=d[d.sex == "M"], family="cox", **options)
    assert_allclose(result.conf_int(response="relapse", subset="sex=M").estimate, expected.coef.arm)
    del others["again"]
    fewer = pt.posi("Surv(time, died) ~ arm + age", responses=others, subsets=["sex"], **many)
    assert_allclose(result.null_distribution, fewer.null_distribution, atol=1e-5)


def test_a_series_shares_its_blocks_among_responses_with_other_rows():
    d = trial().assign(late=lambda d: d.age.where(np.arange(400) >= 100))
    result = pt.posi(
        "age ~ arm", data=d, responses=["late"], subsets={"last": np.arange(400) >= 100}, serial=20, **DRAWS
    )
    assert_frame_equal(result.conf_int(response="late"), result.conf_int(subset="last"))
    fewer = pt.posi("age ~ arm", data=d, subsets={"last": np.arange(400) >= 100}, serial=20, **DRAWS)
    assert_allclose(result.null_distribution, fewer.null_distribution, atol=1e-5)


def test_multipliers_that_are_not_held_are_the_same(monkeypatch):
    options = {"data": trial(2500), "responses": ["reading"], "subsets": ["site"], **DRAWS}
    held = pt.posi("math ~ arm + age", **options)
    for cells in (1_000_000, 10_000):
        monkeypatch.setattr(multipliers, "_HELD_CELLS", cells)
        assert_allclose(
            pt.posi("math ~ arm + age", **options).null_distribution, held.null_distribution, 1e-4
        )


@pytest.mark.parametrize("options", [{}, {"cluster": "school"}, {"strata": "school"}, {"serial": True}])
@pytest.mark.parametrize(
    ("left", "family"), [("age", "gaussian"), ("ill", "binomial"), ("Surv(time, ill)", "cox")]
)
def test_a_path_with_nothing_to_fit_stops_no_other(left, family, options):
    d, rows = trial().assign(lost=np.nan, flat=0), np.arange(400)
    subsets = {
        "empty": rows < 0,
        "one": rows == 5,
        "tiny": rows < 2,
        "treated": d.arm == 1,
        "well": d.ill == 0,
    }
    responses = {own: pt.Surv("time", own) if family == "cox" else own for own in ("lost", "flat")}
    plain = {"data": d, "family": family, "focus": "arm", **options, **DRAWS}
    with pytest.warns(pt.PosiWarning, match="unbounded intervals"):
        result = pt.posi(f"{left} ~ arm + bmi", subsets=subsets, responses=responses, **plain)
    table = result.to_frame(step_down=True)
    sound = (table.response == table.response[0]) & table.subset.isin(["all", *["well"] * (left == "age")])
    assert ((table.status == "ok") == sound).all() and (table.p_adjusted[~sound] == 1).all()
    assert np.isinf(table.upper[~sound]).all()
    assert_allclose(result.conf_int().estimate, pt.posi(f"{left} ~ arm + bmi", **plain).conf_int().estimate)
    assert "C-condition" in repr(result.summary(subset="empty")) and result.curve().plot()
    assert len(result.condition.to_frame()) == len(table) and result.region().radius < np.inf


def test_responses_and_subsets_may_be_held_in_any_way():
    d = trial()[["math", "reading", "arm", "age", "sex"]]
    expected = pt.posi("math ~ arm + age + sex", data=d, responses=["reading"], subsets=["sex"], **DRAWS)
    masks = {f"sex={own}": (d.sex == own).astype("boolean")[::-1] for own in "FM"}
    for responses, subsets in [
        ("reading", "sex"),
        (["math", "reading"], d[["sex"]]),
        (d[["reading"]][::-1], masks),
        ({"reading": d.reading.to_numpy()}, {"all": np.ones(400), **masks}),
    ]:
        formula = "math ~ . - reading" if isinstance(responses, dict) else "math ~ ."
        found = pt.posi(formula, data=d, responses=responses, subsets=subsets, **DRAWS)
        assert_frame_equal(found.to_frame(), expected.to_frame())
    coded = d.assign(sex=(d.sex == "F").astype(float).mask(d.age > 2))
    assert "sex=1" in set(pt.posi("math ~ arm", data=coded, subsets="sex", **DRAWS).to_frame().subset)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subsets": ["age"]}, "'age', which has 3.. levels"),
        ({"subsets": {"old": "age"}}, "True or False in each row"),
        ({"subsets": {"all": np.arange(400) < 9}}, "Rename 'all'"),
        ({"subsets": np.arange(400) < 9}, "list of columns, or a mapping"),
        ({"subsets": {"few": [1, 2, 3]}}, "has 3 rows"),
        ({"responses": ["raeding"]}, "no column 'raeding'"),
        ({"responses": ["age"]}, "'age' is also among the columns"),
        ({"responses": {"math": "reading"}}, "distinct names"),
        ({"responses": ["site"]}, "'site' must hold numbers"),
        ({"responses": {"death": pt.Surv("time", "died")}}, "family='cox'"),
        (
            {"focus": ["arm", "age"], "alternatives": [["arm", "age"]], "always": "arm"},
            "at most one can be forced",
        ),
    ],
)
def test_what_cannot_be_read_is_refused(options, message):
    with pytest.raises(pt.InputError, match=message):
        pt.posi("math ~ arm + age", data=trial(), **options)


@pytest.mark.parametrize("max_size", [0, 1, None])
@pytest.mark.parametrize("groups", [["ab"], ["abc"], ["ab", "cd"]])
def test_every_model_takes_exactly_one_of_each_group_of_focus_terms(groups, max_size):
    d = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 8)), columns=list("eafbcgdy"))
    focus, rivals = list("".join(groups)), [*map(list, groups), ["e", "f"]]
    result = pt.posi(
        "y ~ .", data=d, focus=focus, alternatives=rivals, always="g", max_size=max_size, **DRAWS
    )
    expected = [
        model
        for size in range(8)
        for model in itertools.combinations("eafbcgd", size)
        if all(len({*model} & {*group}) == 1 for group in groups)
        and "g" in model
        and not {"e", "f"} <= {*model}
        if max_size is None or size <= max_size + 1 + len(groups)
    ]
    assert sorted(result.models) == sorted(expected) and ["e"] not in result.models
    assert all(result.select("aic", search) in expected for search in ("exhaustive", "forward", "both"))
    listed = pt.posi("y ~ .", data=d, models=expected, **DRAWS).to_frame().query("coefficient in @focus")
    assert_allclose(np.sort(result.to_frame().estimate), np.sort(listed.estimate))


def test_a_curve_spans_every_axis_and_shows_them():
    axes = {
        "focus": ["arm", "dose"],
        "alternatives": [["arm", "dose"]],
        "responses": ["reading"],
        "subsets": "sex",
    }
    result = pt.posi("math ~ arm + dose + age", data=trial(), **axes, **DRAWS)
    table = result.curve().to_frame()
    assert table.groupby(["response", "subset", "coefficient"]).size().tolist() == [2] * 12
    assert table.estimate.is_monotonic_increasing
    shown = {own.get_text() for own in result.curve().plot().get_yticklabels(minor=True)}
    assert {"age", "Focus: dose", "Response: reading", "Rows: sex=F", "Rows: all"} <= shown
    one = result.curve("arm", response="reading", subset="sex=F").to_frame()
    chosen = table.query("coefficient == 'arm' and response == 'reading' and subset == 'sex=F'")
    assert_frame_equal(one, chosen[one.columns].reset_index(drop=True))


def test_the_step_down_is_that_of_the_same_fits_and_never_rejects_less():
    d = trial().dropna()
    result = pt.posi("math ~ arm + age + bmi", data=d, responses=["reading"], subsets=["sex"], **DRAWS)
    single, stepped = result.to_frame(), result.to_frame(step_down=True)
    assert_frame_equal(single.drop(columns="p_adjusted"), stepped.drop(columns="p_adjusted"))
    assert (stepped.p_adjusted <= single.p_adjusted).all() and (stepped.p_adjusted < single.p_adjusted).any()
    fits = [
        pt.fit(f"{response} ~ {' + '.join(model)}", data=d if subset == "all" else d[d.sex == subset[-1]])
        for response, subset, model in single[["response", "subset", "model"]].drop_duplicates().to_numpy()
    ]
    assert_allclose(pt.simultaneous(fits, **DRAWS).to_frame().p_adjusted, stepped.p_adjusted, atol=0.002)


def test_a_saved_family_gives_the_same_tables_and_knows_all_of_its_data(tmp_path):
    d, old = trial(), {"old": trial().age > 0}
    axes = {"focus": ["arm", "dose"], "alternatives": [["arm", "dose"]], "absorb": ["school", "site"]}
    result = pt.posi("math ~ arm + dose + age", data=d, responses=["reading"], subsets=old, **axes, **DRAWS)
    result.save(path := tmp_path / "paths.posi")
    assert_frame_equal(pt.load(path).to_frame(0.9, step_down=True), result.to_frame(0.9, step_down=True))
    assert_frame_equal(pt.load(path).curve().to_frame(), result.curve().to_frame())
    assert repr(pt.load(path).summary(["arm"], subset="old")) == repr(result.summary(["arm"], subset="old"))
    assert pt.load(path, data=d, subsets=old).select(subset="old") == result.select(subset="old")
    for data, subsets in (d.assign(reading=d.reading + d.math.isna()), old), (d, {"old": d.age > 0.1}):
        with pytest.raises(pt.InputError, match="does not hold the values"):
            pt.load(path, data=data, subsets=subsets)


def test_one_model_is_drawn_on_every_path():
    result = pt.posi(
        "math ~ arm + age", data=trial(), focus="arm", responses="reading", subsets="sex", **DRAWS
    )
    ax = result.plot(kind="paths", response="reading")
    assert [own.get_text() for own in ax.get_yticklabels()] == ["all", "sex=F", "sex=M"]
    assert_allclose(ax.lines[-1].get_xdata()[1], result.conf_int(response="reading", subset="sex=F").estimate)
    assert result.plot(kind="paths").get_yticklabels()[-1].get_text() == "reading, sex=M"
