"""Collections of models, and what `posi` reports for them."""

import math

import numpy as np
import oracle
import pandas as pd
import pytest
from internals import build_design, listing
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import posi_toolkit as pt


@pytest.fixture(scope="module")
def table():
    X, y = oracle.simulate("gaussian", n=200, p=5)
    return X.assign(y=y, f=np.tile(list("pqrs"), 50), size=np.exp(X.e))


@pytest.mark.parametrize("seed", range(25))
def test_numbering_lists_exactly_the_allowed_subsets(table, seed):
    rng = np.random.default_rng(seed)
    data = table if seed % 3 else table.assign(f=table["size"])  # a factor cannot do without the hierarchy
    design = build_design("y ~ a * b * f + c + d + e + c:d", data=data, family=pt.Gaussian())
    names = [term.name for term in design.terms]
    always, rivals = list(rng.choice(names[:8], rng.integers(2))), ["e", str(rng.choice(["c", "d", "a:b"]))]
    max_size, hierarchy = int(rng.integers(1, 12)), bool(seed % 3)
    collection = listing(design, max_size=max_size, always=always, alternatives=[rivals], hierarchy=hierarchy)

    def within(term):
        return (
            {name for name in names if set(name.split(":")) <= set(term.split(":"))} if hierarchy else {term}
        )

    forced = set().union(*map(within, always))
    expected = {
        model
        for model in oracle.subsets(names)
        if forced <= set(model) >= set().union(*map(within, model))
        and len(model) - len(forced) <= max_size
        and not set(rivals) <= set(model)
    }
    assert sorted(collection) == sorted(expected)
    assert len(collection) == len(expected)
    for model in oracle.subsets(names)[seed::37]:
        assert (model in collection) == (
            tuple(name for name in names if name in {*model, *forced}) in expected
        )
    for label, columns in zip(collection, collection.block(range(len(collection))).models(), strict=True):
        assert sorted(columns) == sorted(collection.space.columns(collection.space.resolve(label)))


def test_large_collections_are_counted_without_being_listed():
    design = build_design(np.random.default_rng(0).normal(size=(3, 1500)), [1, 2, 4], family=pt.Gaussian())
    collection = listing(design, max_size=4, max_models=math.inf)
    assert len(collection) == sum(math.comb(1500, size) for size in range(1, 5))
    assert collection.labels(range(len(collection) - 2, len(collection))) == [("x1498", "x1499"), ("x1499",)]
    with pytest.raises(pt.InputError, match="over 1e\\+300"):
        listing(design)


def test_an_infeasible_collection_is_refused_with_its_size_and_remedies():
    X, y = oracle.simulate("gaussian", p=40)
    with pytest.raises(pt.InputError, match=r"1,099,511,627,775 models.*max_size.*max_models"):
        pt.posi(X, y)
    with pytest.raises(pt.InputError, match="820 models"):
        pt.posi(X, y, max_size=2, max_models=819)
    assert pt.posi(X, y, max_size=2, max_models=820).n_models == 820


def test_an_oversized_table_is_refused(monkeypatch):
    monkeypatch.setattr("posi_toolkit.results.model_tables.MAX_TABLE_ROWS", 31)
    with pytest.raises(pt.InputError, match="32 rows"):
        pt.posi(*oracle.simulate("gaussian")).to_frame()


@pytest.mark.parametrize(
    ("arguments", "terms", "message"),
    [
        ({"max_size": 1}, ["a", "b"], "max_size is 1"),
        ({}, ["a:b"], "needs"),
        ({"models": [["a"]]}, ["b"], "not among"),
        ({"alternatives": ["a", "c"]}, ["a", "c"], "alternatives"),
        ({}, ["aa"], "not a term. The nearest are \\['a'"),
    ],
)
def test_a_model_outside_the_collection_is_refused(table, arguments, terms, message):
    with pytest.raises(pt.InputError, match=message):
        pt.posi("y ~ a * b + c", data=table, **arguments).conf_int(terms)


@pytest.mark.parametrize("family", ["gaussian", "cox"])
def test_each_model_agrees_with_fit_on_its_formula(table, family):
    left = "y" if family == "gaussian" else "Surv(size, y > 0)"
    result = pt.posi(f"{left} ~ a * f + bs(b, df=4) + np.log(c + 9)", data=table, family=family, rng=0)
    everything = result.to_frame()
    assert result.n_models == 19
    for model in result.models:
        ours = result.conf_int(model)
        alone = pt.fit(f"{left} ~ {' + '.join(model)}", data=table, family=family).conf_int().loc[ours.index]
        assert_allclose(
            ours[["estimate", "std_error", "naive_lower"]],
            alone[["estimate", "std_error", "lower"]],
            rtol=1e-8,
        )
        listed = everything[everything.model == model].drop(columns="model").set_index("coefficient")
        assert_frame_equal(listed, ours, rtol=1e-9)


def test_without_an_intercept_a_factors_coding_must_not_depend_on_the_model(table):
    data = table.assign(g=np.repeat(list("uv"), 100))
    with pytest.raises(pt.InputError, match="always="):
        pt.posi("y ~ 0 + f + g + a", data=data)
    result = pt.posi("y ~ 0 + f + g + a", data=data, always="f")
    assert_allclose(result.conf_int(["g"]).estimate, pt.fit("y ~ 0 + f + g", data=data).coef)


@pytest.mark.parametrize("balanced", [False, True])
def test_p_values_invert_the_intervals_at_any_level(table, balanced):
    result = pt.posi("y ~ a + b + c + d + f", data=table, balanced=balanced, n_resamples=999, rng=0)
    for level in 0.3, 0.8, 0.95, 0.99:
        found = result.to_frame(level)
        assert ((found.lower > 0) | (found.upper < 0)).equals(found.p_adjusted <= 1 - level + 1e-12)
        assert (found.lower <= found.naive_lower).all()
    again = pt.posi("y ~ a + b + c + d + f", data=table, balanced=balanced, n_resamples=999, rng=0, level=0.8)
    assert_frame_equal(again.conf_int(), result.conf_int(level=0.8))


def test_naive_intervals_under_cover_after_selection_and_ours_do_not():
    rng, naive, ours = np.random.default_rng(0), [], []
    for _ in range(400):
        X, y = rng.normal(size=(100, 6)) + rng.normal(size=(100, 1)), rng.normal(size=100)
        everything = pt.posi(X, y, n_resamples=500, rng=rng).to_frame()
        best = everything.loc[(everything.estimate / everything.std_error).abs().idxmax()]
        naive.append(best.naive_lower < 0 < best.naive_upper)  # every target is 0
        ours.append(best.lower < 0 < best.upper)
    assert np.mean(naive) < 0.7
    assert 0.93 < np.mean(ours) < 0.99


def test_an_orthogonal_design_gives_the_sidak_constant():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 10)))
    result = pt.posi(X, np.random.default_rng(1).normal(size=5000), max_size=1, n_resamples=5000, rng=0)
    assert result.critical_value == pytest.approx(2.800, abs=3 * result.critical_value_error)
