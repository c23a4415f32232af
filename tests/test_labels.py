"""Labels as people hold them: which is the event, and slips, in every role that a column can have."""

import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from samples import trial

import posi_toolkit as pt
from posi_toolkit.sklearn import ScreenSelector

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
DATA = trial()
ROW = np.arange(len(DATA))
QUICK = {"n_resamples": 99, "rng": 0}


def labelled(no, yes):
    return np.array([no, yes], object)[DATA.ill]


def in_order_of_appearance(values):
    return pa.chunked_array([pa.array(values).dictionary_encode()])


def effect(y, family):
    y = pt.Surv(DATA.time, y) if family == "cox" else y
    return pt.fit(DATA[["a"]], y, family=family).coef["a"]


UNDERSTOOD = {
    "yes in any case": np.where(ROW % 2, labelled("no", "Yes"), labelled("NO", "yes ")),
    "true and false": labelled("False", "TRUE"),
    "a test's result": labelled("Negative", "Positive"),
    "numerals": labelled("0", "1"),
    "sorted yes before no": pd.Categorical(labelled("no", "Yes")),
    "boolean categories": pd.Categorical(DATA.ill > 0),
    "ordered": pd.Categorical(labelled("alive", "dead"), ordered=True),
    "an order that was chosen": pd.Categorical(labelled("control", "case"), ["control", "case"]),
    "an unused third level": pd.Categorical(labelled("well", "ill"), ["well", "unsure", "ill"]),
    "polars enum": pl.Series(list(labelled("alive", "dead")), dtype=pl.Enum(["alive", "dead"])),
    "Arrow dictionary": pa.DictionaryArray.from_arrays(1 - DATA.ill.to_numpy(), ["yes", "no"]),
    "Arrow dictionary in pandas": pd.Series(
        pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays(1 - DATA.ill.to_numpy(), ["yes", "no"]))
    ),
}
UNCLEAR = {
    "case and control": labelled("control", "case"),
    "sorted by a reader": pd.Categorical(labelled("well", "sick")),
    "sorted but for case": pd.Categorical(labelled("Well", "sick"), ["sick", "Well"]),
    "coded 1 and 2": pd.Categorical(2 - DATA.ill),
    "yes ranked first": pd.Categorical(labelled("No", "Yes"), ["Yes", "No"], ordered=True),
    "polars categorical": pl.Series(list(labelled("well", "sick")), dtype=pl.Categorical),
    "Arrow dictionary": pa.chunked_array(
        [pa.DictionaryArray.from_arrays(DATA.ill.to_numpy(), ["well", "ill"])]
    ),
}


@pytest.mark.parametrize("family", ["binomial", "probit", "cox"])
@pytest.mark.parametrize("case", UNDERSTOOD)
def test_the_event_is_understood(case, family):
    assert effect(UNDERSTOOD[case], family) == pytest.approx(effect(DATA.ill, family))


@pytest.mark.parametrize("family", ["binomial", "cox"])
@pytest.mark.parametrize("case", UNCLEAR)
def test_an_unclear_event_is_refused_with_the_comparison(case, family):
    with pytest.raises(pt.InputError, match=r"event\. Compare it .* == "):
        effect(UNCLEAR[case], family)


def test_the_comparison_can_be_written_as_shown():
    data = DATA.assign(**{"my group": labelled("control", "case")})
    with pytest.raises(pt.InputError, match="`my group` == 'case'"):
        pt.fit("`my group` ~ a", data=data, family="binomial")
    found = pt.fit("I(`my group` == 'case') ~ a", data=data, family="binomial")
    assert found.coef["a"] == pytest.approx(effect(DATA.ill, "binomial"))
    with pytest.raises(pt.InputError, match="'NA', which"):
        effect(np.where(ROW == 5, "NA", labelled("no", "yes")), "binomial")


ROLES = {
    "covariate": lambda data: pt.fit("y ~ g", data=data),
    "in C()": lambda data: pt.fit("y ~ C(g)", data=data),
    "in an interaction": lambda data: pt.fit("y ~ a * g", data=data),
    "compared": lambda data: pt.fit("y ~ I(g == 'ward b')", data=data),
    "listed": lambda data: pt.fit("y ~ I(g.isin(['ward b', 'ward c']))", data=data),
    "candidate": lambda data: pt.posi(data[["a", "g"]], data.y, **QUICK),
    "feature": lambda data: pt.screen(data[["a", "g"]], data.y, **QUICK),
    "adjustment": lambda data: pt.screen("y ~ a", data=data, adjust="g", **QUICK),
    "cluster": lambda data: pt.fit("y ~ a", data=data, cluster="g"),
    "cluster array": lambda data: pt.fit("y ~ a", data=data, cluster=data.g.array[:]),
    "stratum": lambda data: pt.fit("Surv(time, died) ~ a", data=data, family="cox", strata=["site", "g"]),
}
WARDS = np.array(["ward a", "ward b", "ward c", "ward d", "ward é", "ward f"], object)[ROW % 6]


def with_slip(slip):
    return DATA.assign(g=pd.Series([slip] * 7 + list(WARDS[7:]), dtype=object))


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_blank_text_is_missing(role, dtype):
    expected = ROLES[role](with_slip(None)).conf_int()
    for blank in "", " \u00a0":
        assert_frame_equal(ROLES[role](with_slip(blank).astype({"g": dtype})).conf_int(), expected)


@pytest.mark.parametrize("role", ROLES)
def test_a_slip_is_shown_unless_a_categorical_says_that_it_is_meant(role):
    decomposed = unicodedata.normalize("NFD", "ward é")
    for slip in (
        "Ward A",
        "ward b ",
        "ward b.",
        "ward\u00a0c",
        decomposed,
        "NA",
        "n/a",
        "nan",
        ".",
        "#REF!",
        "-99",
        7,
    ):
        with pytest.raises(pt.InputError) as refusal:
            ROLES[role](with_slip(slip))
        assert ascii(slip) in str(refusal.value)
        assert "'g'" in str(refusal.value) or "'C(g)'" in str(refusal.value) or role == "cluster array"
    for slip in "Ward A", "NA":
        meant = ROLES[role](with_slip(slip).astype({"g": "category"})).conf_int()
        assert len(meant) == len(ROLES[role](with_slip("other")).conf_int())


@pytest.mark.parametrize("labels", [["+", "-"], ["1", "2", "3a"], ["none", "some"], ["0-9", "10-19", "20+"]])
def test_ordinary_labels_pass(labels):
    assert len(pt.fit(np.array(labels)[ROW % len(labels)], DATA.y).coef) == len(labels)


def test_labels_that_are_distinct_or_spelt_out_pass():
    classes = np.array(["1 11", "11 1", "2 1", "21", "3 3"])[ROW % 5]
    assert len(pt.fit("y ~ a", data=DATA, cluster=classes).influence) == 5
    data = DATA.assign(gene=np.array(["AA", "Aa", "aa"])[ROW % 3], stage=pd.Categorical([1, 2, 3, "X"] * 40))
    assert len(pt.fit("y ~ C(gene, levels=['aa', 'Aa', 'AA']) + stage", data=data).coef) == 6
    with pytest.raises(pt.InputError, match="mixes numbers"):
        pt.fit("y ~ a", data=DATA, cluster=pd.Categorical([*(ROW[:80] % 6), *map(str, ROW[80:] % 6)]))


@pytest.mark.parametrize(
    "term", ["I(g == 1)", "I(0 != g)", "I(g.isin([1, 2]))", "I(g == True)", "log(g + 1)", "I(ill == '1')"]
)
def test_text_is_not_compared_with_numbers(term):
    data = DATA.assign(g=pd.Series(ROW % 3).astype(str).mask(ROW == 5, " "))
    with pytest.raises(pt.InputError, match=r"is text, such as '0'|Remove the quotes"):
        pt.fit(f"y ~ {term}", data=data)


def test_the_summary_names_a_survival_event():
    vital = pd.Categorical(labelled("alive", "dead"), ordered=True)
    assert "the event is 'dead'" in repr(pt.fit(DATA.a, pt.Surv(DATA.time, vital), family="cox"))


def test_a_blank_among_long_identifiers_leaves_them_apart():
    ids = pd.Series(["", *(2**60 + ROW[1:] % 8).tolist()], dtype=object)
    assert len(pt.fit("y ~ a", data=DATA, cluster=ids).influence) == 8


def test_a_formula_can_mend_the_labels_that_it_reads():
    mended = pt.fit("y ~ C(g.str.lower())", data=with_slip("Ward A"))
    assert_allclose(mended.coef, pt.fit("y ~ g", data=with_slip("ward a")).coef)


@pytest.mark.parametrize("odd", ["?", "#DIV/0!", "1,5", "<0.1", "refused", "1 234"])
@pytest.mark.parametrize("formula", ["y ~ x", "x ~ a", "y ~ dose"])
def test_the_cell_that_made_numbers_text_is_shown(formula, odd):
    data = DATA.assign(x=DATA.b.round(2), dose=ROW % 3).astype({"x": str, "dose": str})
    data.loc[77, ["x", "dose"]] = odd
    with pytest.raises(pt.InputError) as refusal:
        pt.fit(formula, data=data)
    assert repr(odd) in str(refusal.value)


def test_stata_files():
    data = DATA[["y", "site"]].assign(age=np.where(ROW < 4, 99, 20 + ROW % 25))
    data.loc[:9, "site"] = None
    file = io.BytesIO()
    data.to_stata(file, value_labels={"age": {99: "refused"}})
    read = pd.read_stata(io.BytesIO(file.getvalue()))
    assert_frame_equal(pt.fit("y ~ site", data=read).conf_int(), pt.fit("y ~ site", data=data).conf_int())
    with pytest.raises(pt.InputError, match=r"'age' mixes numbers .* \('refused'\)"):
        pt.fit("y ~ age", data=read)
    with pytest.raises(pt.InputError, match="'index' looks like row numbers"):
        pt.fit("y ~ . - age", data=read)


def test_saved_row_numbers_are_refused_unless_they_are_named():
    text = DATA[["y", "a"]].to_csv()
    saved = pd.read_csv(io.StringIO(text))
    for call in (
        lambda: pt.fit("y ~ .", data=saved),
        lambda: pt.fit("y ~ .", data=pl.read_csv(text.encode())),
        lambda: pt.fit(
            "y ~ .", data=pl.from_arrow(pa.Table.from_pandas(DATA[["y", "a"]], preserve_index=True))
        ),
        lambda: ScreenSelector().fit(saved.drop(columns="y"), saved.y),
        lambda: pt.posi(saved.drop(columns="y"), saved.y),
        lambda: pt.screen(saved.drop(columns="y"), saved.y),
        lambda: pt.screen(DATA[["b"]], saved.y, adjust=saved.drop(columns="y")),
    ):
        with pytest.raises(pt.InputError, match="row numbers"):
            call()
    assert list(pt.fit("y ~ . - `Unnamed: 0`", data=saved).coef.index) == ["Intercept", "a"]
    assert len(pt.fit("y ~ `Unnamed: 0`", data=saved).coef) == 2
    assert len(pt.fit("y ~ .", data=DATA[["y"]].assign(index=DATA.a)).coef) == 2


def test_an_unordered_dictionary_has_the_reference_level_of_its_text():
    backwards = DATA.sort_values("site", ascending=False)
    table = pa.table({"y": backwards.y.to_numpy(), "site": in_order_of_appearance(list(backwards.site))})
    assert_frame_equal(pt.fit("y ~ site", data=table).conf_int(), pt.fit("y ~ site", data=DATA).conf_int())
