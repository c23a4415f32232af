"""Formulas give patsy's designs, predict with what they learnt, and refuse what they would misread."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from formulaic.parser import DefaultFormulaParser
from internals import build_design
from numpy.testing import assert_allclose
from samples import trial

import posi_toolkit as pt
from posi_toolkit.data.inputs import as_family

KNOTS = [1.6, 2.2]


def cube(x):
    return x**3


@pytest.fixture
def table():
    rng, n = np.random.default_rng(0), 150
    columns = {"a": rng.normal(size=n), "b": rng.uniform(1, 3, n), "k": rng.integers(1, 4, n)}
    columns |= {"f": rng.choice(list("uvw"), n), "g": rng.choice(list("pq"), n), "y": rng.normal(size=n)}
    return pd.DataFrame(columns, index=rng.permutation(n) + 7).astype({"f": object, "g": object})


def terms_of(formula, table):
    return build_design(formula, data=table, family=as_family("gaussian"))


@pytest.mark.parametrize(
    "right",
    [
        "a * f",
        "f:g",
        "f:a + g:a",
        "f / a",
        "a:f + f + a",
        "(a + b + g) ** 2",
        "f * g - 1",
        "0 + g + f:a",
        "np.log(b) * C(k) + I(a ** 2)",
        "C(f, Treatment('v')) + C(k, Sum)",
        "C(f, levels=['w', 'u', 'v']) + C(k, Poly)",
        "center(a) * standardize(b)",
        "bs(b, knots=KNOTS, lower_bound=1, upper_bound=3)",
        "bs(b, df=4):g",
        "cr(b, df=3, constraints='center')",
        "cube(a) + np.where(k > 1, a, b) + Q('b')",
        "I((k > 1) & (a > 0))",
        "pd.cut(b, [1, 2, 3])",
        "C(np.where(a > 0, 'on', 'off'))",
    ],
)
def test_fits_and_predictions_match_patsy(table, right):
    ours, theirs = pt.fit(f"y ~ {right}", data=table), smf.ols(f"y ~ {right}", table).fit()
    assert len(ours.coef) == len(theirs.params)
    assert_allclose(ours.predict(), theirs.fittedvalues, atol=1e-9)
    restored = pickle.loads(pickle.dumps(ours))
    for rows in (slice(3, 4), slice(40, 10, -3)):
        predicted = restored.predict(table.iloc[rows].drop(columns="y"))
        assert predicted.index.equals(table.index[rows])
        assert_allclose(predicted, theirs.fittedvalues.iloc[rows], atol=1e-9)


@pytest.mark.parametrize("right", ["a * f + g", "C(f, Sum) * a", "C(k, Treatment(2)) + f * g", "f + g - 1"])
def test_coefficients_have_patsys_names(table, right):
    ours, theirs = pt.fit(f"y ~ {right}", data=table), smf.ols(f"y ~ {right}", table).fit()
    assert_allclose(ours.coef[theirs.params.index], theirs.params, atol=1e-10)


@pytest.mark.parametrize(
    ("short", "long"),
    [
        (".", "a + b + k + f + g"),
        (". - b - g", "a + k + f"),
        (". - 1", "0 + a + b + k + f + g"),
        (". + log(b) - b", "a + k + f + g + log(b)"),
        (". ** 2", "(a + b + k + f + g) ** 2"),
        ("(. - f - g) ^ 3", "a * b * k"),
        ("(. - g) * g", "(a + b + k + f) * g"),
    ],
)
def test_the_dot_stands_for_the_other_columns(table, short, long):
    ours, spelled = (pt.fit(f"y ~ {right}", data=table).coef for right in (short, long))
    pd.testing.assert_series_equal(ours.sort_index(), spelled.sort_index())


def test_the_dot_leaves_out_options_but_not_what_they_are_computed_from(table):
    table = table[["y", "a", "b"]]
    for weights, names in [("b", ["a"]), (table.b[::-1], ["a"]), (1 / table.b, ["a", "b"])]:
        assert list(pt.fit("y ~ .", data=table, weights=weights).coef.index[1:]) == names
    assert list(pt.fit("log(b) ~ .", data=table).coef.index[1:]) == ["y", "a"]
    hits = pt.screen("y ~ .", data=table, adjust="~ log(b)", n_resamples=0)
    assert list(hits.to_frame().index) == ["a"]


@pytest.mark.parametrize(
    ("names", "right"),
    [
        (("CD4+", "CD4-", "f"), "scale(`CD4+`) + scale(`CD4-`) + f"),
        (("a b", "a_b", "f"), "scale(`a b`) + scale(a_b) + f"),
        (("ph.ecog", "wt.loss", "ph.site"), "scale(ph.ecog) + scale(wt.loss) + ph.site"),
        (("scale", "C", "Treatment"), "scale(scale) + scale(C) + C(Treatment, Treatment('u'))"),
        ((0, 1, 2), "scale(`0`) + scale(`1`) + `2`"),
        (("o'k", "é", "class"), 'scale(Q("o\'k")) + scale(é) + class'),
    ],
)
def test_any_name_gives_the_same_fit(table, names, right):
    renamed = table.rename(columns=dict(zip("abf", names, strict=True)))
    ours, plain = pt.fit(f"y ~ {right}", data=renamed), smf.ols("y ~ a + b + f", table).fit()
    assert_allclose(
        ours.coef.iloc[1:], plain.params.iloc[[3, 4, 1, 2]] * [table.a.std(), table.b.std(), 1, 1]
    )
    assert_allclose(ours.predict(renamed[:4]), plain.fittedvalues[:4])


def test_expressions_compute_as_written(table):
    table["k"], table["on"], table["up"] = (50 * table.k - 25).astype("int8"), table.a > 0, table.b > 2
    C, outside = 3.0, table.b[::-1]  # noqa: F841
    for term, values in {
        "I(k * k)": table.k.astype(float) ** 2,
        "I(k ** 10)": table.k.astype(float) ** 10,
        "I(on + up)": table.on.astype(float) + table.up,
        "exp10(a)": 10**table.a,
        "I(C * a)": 3 * table.a,
        "outside": table.b,
        "a.map(lambda v: np.exp(v) * C)": 3 * np.exp(table.a),
        "I([max(v, C) for v in 2 * b])": np.maximum(2 * table.b, 3),
        "a.sort_values()": table.a,
    }.items():
        ours = pt.fit(f"y ~ C(up) + C(k > 50) + {term}", data=table).coef.iloc[-1]
        scaled = table.assign(v=values / values.std())
        theirs = smf.ols("y ~ up + I(k > 50) + v", scaled).fit().params["v"] / values.std()
        assert_allclose(ours, theirs, err_msg=term)


def test_transformations_learn_from_the_analysed_rows_only(table):
    table.loc[table.f == "u", "y"] = np.nan
    with pytest.warns(pt.PosiWarning, match="'y'"):
        ours = pt.fit("y ~ center(a) * f", data=table)
    assert_allclose(ours.coef, pt.fit("y ~ center(a) * f", data=table.dropna()).coef)


def test_a_survival_response_is_evaluated(table):
    table["status"] = 1 + (table.y > -0.5)
    ours = pt.fit("Surv(b, status == 2, start=b - 0.9) ~ a + f", data=table, family="cox")
    y = pt.Surv(table.b, table.status - 1, start=table.b - 0.9)
    pd.testing.assert_series_equal(ours.coef, pt.fit(table[["a", "f"]], y, family="cox").coef)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ I(k ^ 2)", "exclusive or"),
        ("y ~ a + a ^ 2", r"I\(a \*\* 2\)"),
        ("y - a ~ b", "one response"),
        ("y ** 2 ~ b", "one response"),
        ("y ~ 2:a", "by a number"),
        ("y ~ . - typo", "removes 'typo'"),
        ("y ~ . - Q('a')", "backticks"),
        ("y ~ a + typo", "no such column"),
        ("y ~ a + y", "also among"),
        ("y ~ a + offset(b)", "offset="),
        ("y ~ a | f", "absorb="),
        ("y ~ a +", "Cannot read"),
        ("y ~ log(a)", "undefined in"),
        ("log(y) ~ a", "undefined in"),
        ("y ~ pd.cut(b, [1, 2])", "undefined in"),
        ("y ~ I(1 / (k - 1))", "infinite"),
        ("y ~ I(a.mean())", "one value a row"),
        ("y ~ C(a)", "looks like an ID"),
        ("y ~ C(f, levels=['u', 'v'])", "level 'w'"),
        ("y ~ log(table.b)", "outside data="),
        ("~ a", "no response"),
    ],
)
@pytest.mark.filterwarnings("ignore::formulaic.errors.DataMismatchWarning", "ignore:Constructing a Categ")
def test_refused(table, formula, message):
    with pytest.raises(pt.InputError, match=message):
        pt.fit(formula, data=table)


def test_too_many_interactions_are_refused_before_they_are_listed():
    wide = pd.DataFrame(np.zeros((3, 5000))).add_prefix("g")
    with pytest.raises(pt.InputError, match="20,000 interactions"):
        pt.fit("g0 ~ . ** 3", data=wide)


@pytest.mark.parametrize("right", ["k + a", "k * a", "C(k) * a"])
def test_new_rows_are_coded_by_label_whatever_their_type(table, right):
    model = pt.fit(f"y ~ {right}", data=table.astype({"k": "category"}))
    expected = np.asarray(model.predict())
    for wrong, message in [({"a": "high"}, "must hold numbers"), ({"k": 9}, "level 9")]:
        with pytest.raises(pt.InputError, match=message):
            model.predict(table.assign(**wrong))
    for k in (table.k, table.k.astype(float), pd.Categorical(table.k, [3, 2, 1, 0])):
        assert_allclose(model.predict(table.assign(k=k)), expected)
    gaps = table.assign(k=table.k.where(table.a > 0))
    assert_allclose(model.predict(gaps), np.where(table.a > 0, expected, np.nan))


@pytest.mark.parametrize("term", ["I(a - a.mean())", "I(b / b.max())", "a.rank()", "I(a > a.median())"])
def test_a_term_that_depends_on_other_rows_does_not_predict(table, term):
    with pytest.raises(pt.InputError, match="depends on the other rows"):
        pt.fit(f"y ~ {term}", data=table).predict(table[:9])


def test_local_functions_pickle(table):
    def double(x):
        return 2 * x

    options = {"data": table, "weights": lambda own: 1 / (1 + (own**2).sum(axis=1))}
    model, result = pt.fit("y ~ double(a)", **options), pt.posi("y ~ double(a) + b", **options)
    model_copy, result_copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps((model, result)))))
    assert_allclose(model_copy.predict(table), model.predict())
    assert_allclose(result_copy.conf_int(["double(a)"]).estimate, model.coef.iloc[1:])


def test_a_column_named_1_is_not_the_intercept(table):
    numbered = table[["y", "a", "b"]].set_axis(["y", 1, "b"], axis=1)
    ours = pt.fit("y ~ . + log(b)", data=numbered).coef
    assert list(ours.index) == ["Intercept", 1, "b", "log(b)"]
    assert_allclose(ours, pt.fit("y ~ a + b + log(b)", data=table).coef)


@pytest.mark.parametrize("right", ["a * f + log(b)", "f * g + bs(b, df=4)", "f / a + g", "a * b * g"])
def test_each_submodel_is_the_fit_of_its_own_formula(table, right):
    result = pt.posi(f"y ~ {right}", data=table, n_resamples=100, rng=0)
    for model in result.to_frame().model.unique():
        chosen, alone = result.conf_int(list(model)), pt.fit("y ~ " + " + ".join(model), data=table)
        assert list(chosen.index) == list(alone.coef.index[1:])
        assert_allclose(chosen.estimate, alone.coef.iloc[1:], atol=1e-9)


@pytest.mark.parametrize(
    "right", ["a * f", "f * g", "f:a + g:a", "f:g + f:C(k)", "0 + a + f + g", "0 + g + f:C(k)"]
)
def test_a_submodel_keeps_its_columns_exactly_when_it_holds_what_they_are_coded_against(table, right):
    design = terms_of(f"y ~ {right}", table)
    for chosen in range(1, 2 ** len(design.terms)):
        terms = [term for j, term in enumerate(design.terms) if chosen >> j & 1]
        names = [term.name for term in terms]
        own = terms_of(f"y ~ {int(design.intercept)} + " + " + ".join(names), table)
        columns = [*design.base_columns, *(j for term in terms for j in term.columns)]
        closed = all(term.coded_against <= set(names) for term in terms)
        assert np.array_equal(own.columns, design.columns[columns]) == closed


def test_a_screened_term_is_fitted_alone_on_its_own_rows(table):
    table.loc[table.index[:9], "b"] = np.nan
    hits = pt.screen("y ~ a + log(b) + I(a * k)", data=table, adjust="~ g", n_resamples=0).to_frame()
    for term, row in hits.iterrows():
        alone = smf.ols(f"y ~ g + {term.replace('log', 'np.log')}", table).fit()
        assert_allclose([row.estimate, row.n], [alone.params.iloc[-1], alone.nobs])


def test_a_derived_factor_has_only_the_levels_in_use(table):
    ours = pt.fit("y ~ pd.cut(b, [0, 1, 2, 3, 4])", data=table)
    assert_allclose(ours.coef, smf.ols("y ~ I(b > 2)", table).fit().params)


@pytest.mark.parametrize(
    ("right", "options", "needed"),
    [("f:a + g:a", {}, "f:a"), ("a * f", {"hierarchy": False}, "a"), ("a * f", {"models": [["a:f"]]}, "a")],
)
def test_a_term_cannot_be_parted_from_what_it_is_coded_against(table, right, options, needed):
    with pytest.raises(pt.InputError, match=f"always=..{needed}"):
        pt.posi(f"y ~ {right}", data=table, **options)
    result = pt.posi(f"y ~ {right}", data=table, always=needed, n_resamples=100, **options)
    for model in result.to_frame().model.unique():
        alone = pt.fit("y ~ " + " + ".join(model), data=table).coef.iloc[1:]
        assert_allclose(result.conf_int(list(model)).estimate.sort_index(), alone.sort_index())


@pytest.mark.parametrize(
    "term, expected",
    [
        ("I((a > 0) + (b > 0))", lambda d: 1 * (d.a > 0) + (d.b > 0)),
        ("I((a > 0) - (b > 0))", lambda d: 1 * (d.a > 0) - (d.b > 0)),
        ("I(-(a > 0) * b)", lambda d: -1 * (d.a > 0) * d.b),
        (
            "I(((a > 0) & (b > 0)) + flag + site.isin(['east']))",
            lambda d: 1 * (d.a > 0) * (d.b > 0) + d.flag + (d.site == "east"),
        ),
        ("I((a > 0) + (b > 0) + flag >= 2)", lambda d: 1 * (1 * (d.a > 0) + (d.b > 0) + d.flag >= 2)),
        ("I(~((a > 0) * (b > 0)))", lambda d: 1 - (d.a > 0) * (d.b > 0)),
        ("np.add(a > 0, b > 0)", lambda d: 1 * (d.a > 0) + (d.b > 0)),
        ("log(cost, 2)", lambda d: np.log2(d.cost)),
        ("log(cost, base=10)", lambda d: np.log10(d.cost)),
        ("log(cost, time + 1)", lambda d: np.log(d.cost) / np.log(d.time + 1)),
        ("np.maximum(a, b)", lambda d: d[["a", "b"]].max(axis=1)),
    ],
)
def test_arithmetic_means_what_it_says(term, expected):
    data = trial().assign(flag=lambda d: d.c > 0)
    assert_allclose(pt.fit(f"y ~ {term}", data=data).coef[::-1], np.polyfit(expected(data), data.y, 1))


def test_a_spare_argument_is_never_written_into():
    data, log = trial(), np.log
    assert pt.fit("y ~ log(cost, 2)", data=data).coef.iloc[1] == pytest.approx(
        np.polyfit(log(data.cost) / log(2), data.y, 1)[0]
    )
    for term in "np.log(cost, time)", "exp(a, b)", "np.maximum(a, b, c)":
        with pytest.raises(pt.InputError, match="would write its result"):
            pt.fit(f"y ~ {term}", data=data)


@pytest.mark.parametrize(
    "right", ["(a + b + c + d) ** 3", "(a + b:c + d) ** 2", "(a + b) ^ 4", "a * b * (c + d)"]
)
def test_interactions_expand_as_formulaic_expands_them(right):
    expected = [str(term) for term in DefaultFormulaParser().get_terms(right).root][1:]
    assert list(pt.fit(f"y ~ {right}", data=trial())._terms) == expected


def test_huge_expansions_are_refused_and_high_powers_of_few_columns_are_not():
    names = [f"x{j}" for j in range(25)]
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 26)), columns=[*names, "y"])
    for right in "(.) ** 5", f"({' + '.join(names)}) ** 9", " * ".join(names), ". * . * . * . * .":
        with pytest.raises(pt.InputError, match="20,000 interactions"):
            pt.fit(f"y ~ {right}", data=data)
    assert len(pt.fit("y ~ (.) ** 12", data=data[[*names[:6], "y"]]).coef) == 2**6
