"""Every way of holding, ordering and leaving out the same data gives the same answer."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore:Left out:posi_toolkit.PosiWarning")
N = 120


@pytest.fixture
def table():
    rng = np.random.default_rng(1)
    columns = {name: rng.normal(size=N) for name in ("a", "b", "y", "o")}
    columns |= {"k": rng.integers(1, 4, N), "f": rng.choice(list("uvw"), N), "on": rng.random(N) < 0.5}
    columns |= {"w": rng.uniform(1, 2, N), "unit": rng.integers(20, size=N), "s": rng.integers(2, size=N)}
    columns |= {"time": rng.integers(3, 30, N), "entry": rng.integers(3, size=N), "m": rng.integers(1, 6, N)}
    columns |= {"died": rng.random(N) < 0.7, "share": rng.binomial(columns["m"], 0.4) / columns["m"]}
    return pd.DataFrame(columns)


def answer(call, X, y=None, **options):
    """Estimates and standard errors, from a result that has been pickled."""
    extra = {} if call is pt.fit else {"n_resamples": 40, "rng": 0}
    result = pickle.loads(pickle.dumps(call(X, y, **options, **extra)))
    frame = result.conf_int() if call is pt.fit else result.to_frame()
    return frame[["estimate", "std_error"]].to_numpy()


def analyse(call, family, column):
    """A call with every per-row argument, each fetched by `column`."""
    options = {"weights": column("w"), "offset": column("o"), "cluster": column("unit"), "family": family}
    options |= {"strata": column("s")} | ({"adjust": column("b")} if call is pt.screen else {})
    if family == "cox":
        y = pt.Surv(column("time"), column("died"), start=column("entry"))
    else:
        y, options["trials"] = column("share"), column("m")
    return answer(call, column(["a", "k"]), y, **options)


@pytest.mark.parametrize("family", ["cox", "binomial"])
@pytest.mark.parametrize("call", [pt.fit, pt.posi, pt.screen])
@pytest.mark.parametrize("index", ["range", "text", "multi"])
def test_each_argument_is_aligned_by_its_index(table, call, family, index):
    expected = analyse(call, family, lambda name: table[name].to_numpy())
    assert np.isfinite(expected).all()
    if index != "range":
        levels = [[f"r{i}" for i in range(N)]] if index == "text" else list(np.divmod(np.arange(N), 7))
        table = table.set_index([pd.Index(level) for level in levels])
    rng = np.random.default_rng(0)
    assert_allclose(
        analyse(call, family, lambda name: table[name].sample(frac=1, random_state=rng)), expected
    )


@pytest.mark.parametrize("family", ["cox", "binomial"])
@pytest.mark.parametrize("call", [pt.fit, pt.screen])
def test_a_missing_value_anywhere_removes_its_row(table, call, family):
    names = ["w", "o", "unit", "s", *(["time", "died", "entry"] if family == "cox" else ["share", "m"])]
    names += ["b"] if call is pt.screen else ["a", "k"]
    gaps = table.convert_dtypes()
    for row, name in enumerate(names):
        gaps.loc[row, name] = pd.NA
    with pytest.warns(pt.PosiWarning, match=f"Left out {len(names)} of {N} rows"):
        found = analyse(call, family, lambda name: gaps[name][::-1])
    assert_allclose(found, analyse(call, family, lambda name: table[name][len(names) :]))


def test_a_cox_fit_reports_rows_in_the_callers_order(table):
    table.index = table.index[::-1]
    model = pt.fit("Surv(time, died) ~ a + b", data=table, family="cox")
    assert model.predict(scale="link").index.equals(table.index)
    assert_allclose(model.predict(scale="link"), (table[["a", "b"]] - table[["a", "b"]].mean()) @ model.coef)


def test_repeated_labels_pair_by_position_only_when_the_indexes_are_equal(table):
    repeated = table.set_index("unit")
    assert_allclose(answer(pt.fit, repeated[["a"]], repeated.y), answer(pt.fit, table[["a"]], table.y))
    with pytest.raises(pt.InputError, match="duplicate labels"):
        pt.fit(repeated[["a"]], repeated.y[::-1])


def test_the_levels_of_an_index_are_matched_by_name(table):
    panel = table[:100].set_axis(pd.MultiIndex.from_product([range(10)] * 2, names=["firm", "year"]))
    expected = answer(pt.fit, panel.a, panel.y)
    for y in (panel.y.swaplevel(), panel.y.swaplevel().sort_index()):
        assert_allclose(answer(pt.fit, panel.a, y), expected)


def test_numbers_of_mixed_types_are_numbers(table):
    mixed = pd.Series([True, 2.5, 3, Decimal(7)] * 30, dtype=object)
    assert_allclose(answer(pt.fit, mixed, table.y), answer(pt.fit, [1, 2.5, 3, 7] * 30, table.y))


def in_polars(table, **types):
    return pl.from_pandas(table).with_columns(pl.col(name).cast(kind) for name, kind in types.items())


def with_dictionary(table):
    return pa.Table.from_pandas(table.astype({"f": "category"}))


FORMS = {
    "nullable": lambda t: t.convert_dtypes(),
    "arrow-backed": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "arrow-backed dictionary": lambda t: with_dictionary(t).to_pandas(types_mapper=pd.ArrowDtype),
    "object": lambda t: t.astype(object),
    "sparse": lambda t: t.astype({"a": "Sparse[float]"}),
    "unused levels": lambda t: t.astype({"f": pd.CategoricalDtype(list("tuvwx"), ordered=True)}),
    "polars": in_polars,
    "polars NaN": lambda t: in_polars(t).with_columns(pl.col("a").fill_null(np.nan)),
    "polars categorical": lambda t: in_polars(t, f=pl.Categorical, a=pl.Decimal(30, 18)),
    "polars enum": lambda t: in_polars(t, f=pl.Enum(list("uvwx"))).lazy(),
    "polars nested": lambda t: in_polars(t).with_columns(both=pl.struct("a", "y"), each=pl.concat_list("a")),
    "pyarrow": pa.Table.from_pandas,
    "pyarrow dictionary": with_dictionary,
    "dict": lambda t: t.to_dict("list"),
    "list of rows": lambda t: t.to_dict("records"),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_table_with_gaps_matches_statsmodels(table, form):
    table = table[["y", "a", "k", "f", "on"]]
    gaps = table.astype({"k": "Int64", "on": "boolean"})
    for row, name in enumerate(table):
        gaps.loc[row, name] = None
    data = FORMS[form](gaps)
    for right, same in [("f + on + a + k",) * 2, ("f + C(k) + on * a", "f + C(k) + I(1 * on) * a")]:
        theirs = smf.ols(f"y ~ {same}", table[5:]).fit(cov_type="HC0")
        ours = pt.fit(f"y ~ {right}", data=data)
        assert_allclose([ours.coef, ours.std_error("hc0")], [theirs.params, theirs.bse])
        assert_allclose(ours.predict(data), [*theirs.predict(table[:1]), *[np.nan] * 4, *theirs.fittedvalues])
    hits = pt.screen("y ~ a + k + on", data=data, n_resamples=0).to_frame()
    slopes = [np.polyfit(*gaps[[name, "y"]].dropna().to_numpy(float).T, 1)[0] for name in hits.index]
    assert_allclose(hits.estimate, slopes)


LABELS = {
    "list": lambda labels: labels,
    "masked": lambda labels: np.ma.masked_equal([-1, *labels[1:]], -1),
    "long masked": lambda labels: np.ma.masked_equal([-1, *(2**60 + j for j in labels[1:])], -1),
    "float16": lambda labels: np.array(labels, dtype="float16"),
    "text": lambda labels: [np.nan, *map(str, labels[1:])],
    "dates": lambda labels: pd.to_datetime(pd.Series(labels), unit="D"),
    "long polars": lambda labels: pl.Series(labels) + 2**60,
    "long pyarrow": lambda labels: pa.chunked_array([(pl.Series(labels) + 2**60).to_arrow()]),
    "pyarrow array": pa.array,
    "index": lambda labels: pd.Index(labels, dtype="Int64"),
}


@pytest.mark.parametrize("form", LABELS)
def test_any_column_of_labels(table, form):
    labels = LABELS[form]([None, *table.unit[1:]])
    expected = answer(pt.fit, "y ~ a", data=table[1:], cluster="unit")
    assert_allclose(answer(pt.fit, table[["a"]], table.y, cluster=labels), expected)


def test_other_spellings_of_the_options(table):
    both = table.f + table.s.astype(str)
    levels = table.set_index(["f", "s"]).index
    cox = {"X": "Surv(np.exp(y), y > -1) ~ a", "data": table, "family": "cox"}
    expected = answer(pt.fit, **cox, strata=both)
    for strata in (["f", "s"], table[["f", "s"]][::-1], [table.f, table.s[::-1]], levels):
        assert_allclose(answer(pt.fit, **cox, strata=strata), expected)
    expected = answer(pt.fit, table.a, table.k / 4, family="binomial", trials=np.full(N, 4))
    assert_allclose(answer(pt.fit, table.a, table.k / 4, family="binomial", trials=4), expected)


MATRICES = {
    "masked": lambda x: np.ma.array(np.nan_to_num(x).astype("int8"), mask=np.isnan(x)),
    "nested lists": lambda x: np.where(np.isnan(x), None, x).tolist(),
    "big-endian": lambda x: x.astype(">f4"),
    "csr": sparse.csr_matrix,
    "coo": sparse.coo_array,
    "polars": pl.DataFrame,
    "mixed frame": lambda x: pd.DataFrame(x).astype({0: "Int8", 2: "float32", 3: object, 4: "Sparse[float]"}),
}


@pytest.mark.parametrize("form", MATRICES)
def test_any_matrix_with_gaps_in_a_sorted_sample(table, form):
    rng = np.random.default_rng(2)
    x = np.where(rng.random((N, 6)) < 0.03, np.nan, rng.integers(3, size=(N, 6)))
    y, features = pt.Surv(table.time, table.died), MATRICES[form](x)
    hits = pt.screen(features, y, family="cox", n_resamples=0).to_frame()
    assert_allclose(hits.estimate, [pt.fit(column, y, family="cox").coef.iloc[0] for column in x.T])
    assert_allclose(answer(pt.fit, features, y, family="cox"), answer(pt.fit, x, y, family="cox"))


def test_a_factor_with_one_level_is_flagged_and_stands_in_for_nothing(table):
    table["lone"] = "only"
    for right, others in [("0 + f + lone", "0 + f"), ("0 + a + lone:a", "0 + a")]:
        with pytest.warns(pt.PosiWarning, match="lone"):
            model = pt.fit(f"y ~ {right}", data=table)
        assert_allclose(model.coef.iloc[:-1], smf.ols(f"y ~ {others}", table).fit().params)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: pt.fit(t[["a"]], t.y.set_axis(t.index + 1)), "lacks 0"),
        (lambda t: pt.fit(t[["a"]], t.y[1:]), "119 rows"),
        (lambda t: pt.fit(t.a.to_numpy(), t.y, weights=t.w[::-1]), "no index to say"),
        (lambda t: pt.fit({"a": t.a[::-1], "b": t.b}, t.y.to_numpy()), "different indexes"),
        (lambda t: pt.fit(t[["a"]], t.y, cluster="unit"), "no data="),
        (lambda t: pt.fit("y ~ a", data=t, weights=["a", "y"]), "one column"),
        (lambda t: pt.fit(t[["a", "y"]], t.y), "also among"),
        (lambda t: pt.screen(t[["a", "y"]], t.y), "also among"),
        (lambda t: pt.fit(t[["a"]].assign(z=None), t.y), "No rows are left"),
        (lambda t: pt.fit(t[["a"]].assign(z=[[1]] * N), t.y), "cannot be labels"),
        (lambda t: pt.fit(np.ones((N, 2, 2)), t.y), "3 dimensions"),
        (lambda t: pt.fit(sparse.csr_array((N, 2000)), t.y), "2,000 coefficients"),
        (lambda t: pt.fit("f ~ a", data=t, family="binomial"), "two levels"),
        (lambda t: pt.fit(t.a, t.share, family="binomial", trials=7), "not a whole number"),
        (lambda t: pt.fit(t.a, pt.Surv(t.entry, t.died, start=t.time), family="cox"), "after its start"),
    ],
)
def test_refused(table, call, message):
    with pytest.raises(pt.InputError, match=message):
        call(table)
