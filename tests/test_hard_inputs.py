"""Ordinary but awkward tables, through the public calls: each gives the right value or a clear message."""

import copy
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
ROW = np.arange(100)


@pytest.fixture
def s():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"])
    y = (X.a + rng.normal(size=100)).rename("y")
    c, t, e = rng.poisson(2, 100), rng.exponential(size=100), rng.binomial(1, 0.7, 100)
    return SimpleNamespace(X=X, y=y, z=(y > 0) * 1, c=c, t=t, e=e)


def last_as_feature(X, y, **options):
    return pt.screen(X.iloc[:, -1:], y, adjust=X.iloc[:, :-1], n_resamples=200, rng=0, **options)


CALLS = {
    "fit": lambda X, y, **options: pt.fit(X, y, **options).conf_int(),
    "posi": lambda X, y, **options: pt.posi(X, y, n_resamples=200, rng=0, **options).conf_int(),
    "screen": lambda X, y, **options: last_as_feature(X, y, **options).to_frame(),
}


@pytest.fixture(params=CALLS)
def call(request):
    """The table of the model with every column. The screen's has only the last."""
    return CALLS[request.param]


def head(values, first):
    return np.r_[first, np.asarray(values)[len(first) :]]


# name: (the data and options, the status of each slope)
FLAGGED = {
    "complete separation": (lambda s: (s.X, s.X.a > 0, {"family": "binomial"}), ["separated"] * 2),
    "quasi-separation": (
        lambda s: (s.X.assign(d=ROW < 10), head(s.z, [1] * 10), {"family": "binomial"}),
        ["ok", "ok", "separated"],
    ),
    "monotone Cox": (
        lambda s: (s.X.assign(d=s.t < np.median(s.t)), pt.Surv(s.t, s.e), {"family": "cox"}),
        ["ok", "ok", "separated"],
    ),
    "all-zero level": (
        lambda s: (s.X.assign(d=ROW < 10), head(s.c, [0] * 10), {"family": "poisson"}),
        ["ok", "ok", "separated"],
    ),
    "two concordant carriers": (
        lambda s: (s.X.assign(d=ROW < 2), head(s.z, [1, 1]), {"family": "binomial"}),
        ["ok", "ok", "separated"],
    ),
    "one carrier": (lambda s: (s.X.assign(d=ROW == 0), s.y, {}), ["ok", "ok", "leverage one"]),
    "constant": (lambda s: (s.X.assign(d=5.0), s.y, {}), ["ok", "ok", "constant"]),
    "duplicate": (lambda s: (s.X.assign(d=s.X.a), s.y, {}), ["collinear", "ok", "collinear"]),
    "collinear": (lambda s: (s.X.assign(d=s.X.a + s.X.b), s.z, {"family": "binomial"}), ["collinear"] * 3),
    "perfect fit": (lambda s: (s.X, (1 + 2 * s.X.a).rename("y"), {}), ["perfect fit"] * 2),
    "n = k": (lambda s: (s.X[:3], s.y[:3], {}), ["too few rows"] * 2),
    "n < k": (lambda s: (s.X[:2], s.y[:2], {}), ["collinear"] * 2),
    "constant outcome": (lambda s: (s.X, 0 * s.z, {"family": "binomial"}), ["separated"] * 2),
    "one event": (lambda s: (s.X, pt.Surv(s.t, ROW == 0), {"family": "cox"}), ["too few rows"] * 2),
    "two clusters": (lambda s: (s.X, s.y, {"cluster": ROW % 2}), ["too few clusters"] * 2),
    "one treated cluster": (
        lambda s: (s.X.assign(d=ROW < 10), s.y, {"cluster": ROW // 10}),
        ["ok", "ok", "one cluster"],
    ),
    "constant within strata": (
        lambda s: (s.X.assign(d=ROW % 2), pt.Surv(s.t, s.e), {"family": "cox", "strata": ROW % 2}),
        ["ok", "ok", "collinear"],
    ),
}


@pytest.mark.parametrize("variance", ["guarded", "hc0"])
@pytest.mark.parametrize("case", FLAGGED)
def test_flagged(s, call, case, variance):
    make, statuses = FLAGGED[case]
    X, y, options = make(s)
    with pytest.warns(pt.PosiWarning, match="unbounded") as caught:
        table = call(X, y, variance=variance, **options).drop("Intercept", errors="ignore")
    assert len(caught) == 1
    assert table.status.tolist() == statuses[-len(table) :]
    fine = table.status == "ok"
    assert np.isfinite(table[fine][["estimate", "std_error", "lower", "upper"]]).all(axis=None)
    assert (table.lower[~fine] == -np.inf).all()
    assert (table.upper[~fine] == np.inf).all()


REFUSED = {
    "timestamps": (lambda s: (s.X.assign(d=pd.date_range("2024", periods=100)), s.y, {}), "'d' holds dates"),
    "all censored": (lambda s: (s.X, pt.Surv(s.t, 0 * s.e), {"family": "cox"}), "no events"),
    "events coded 1/2": (lambda s: (s.X, pt.Surv(s.t, s.e + 1), {"family": "cox"}), "2"),
    "stop before start": (lambda s: (s.X, pt.Surv(s.t, s.e, start=s.t), {"family": "cox"}), "start"),
    "negative time": (lambda s: (s.X, pt.Surv(head(s.t, [-99]), s.e), {"family": "cox"}), "holds -99"),
    "entry tied with exit": (
        lambda s: (s.X, pt.Surv(s.t + 1e-13, s.e, start=s.t), {"family": "cox"}),
        "after its start",
    ),
    "tiny units": (lambda s: (s.X * [1, 1e-170], s.y, {}), "'b' is in units too extreme"),
    "huge units": (lambda s: (s.X * [1, 1e170], s.z, {"family": "binomial"}), "'b' is in units"),
    "tiny response": (lambda s: (s.X, s.y * 1e-170, {}), "'y' is in units"),
    "units far apart": (lambda s: (s.X * [1, 1e-100], s.y * 1e100, {}), "'b' is in units"),
    "negative weight": (lambda s: (s.X, s.y, {"weights": head(np.ones(100), [-1])}), "weights.*negative"),
    "infinity": (lambda s: (s.X.assign(b=head(s.X.b, [np.inf])), s.y, {}), "'b'.*infinite"),
    "one cluster": (lambda s: (s.X, s.y, {"cluster": 0 * ROW}), "cluster"),
    "another index": (lambda s: (s.X, s.y, {"weights": pd.Series(1.0, ROW + 1)}), "index of weights"),
    "above one": (lambda s: (s.X, 2 * s.z, {"family": "binomial"}), "holds 2.*0 to 1"),
    "bare proportions": (lambda s: (s.X, 0.25 + s.z / 2, {"family": "binomial"}), "trials"),
    "negative count": (lambda s: (s.X, s.c - 1, {"family": "poisson"}), "holds -1.*0 or more"),
    "zero for gamma": (lambda s: (s.X, s.c, {"family": "gamma"}), "holds 0.*above 0"),
    "decimal commas": (
        lambda s: (s.X.assign(d=[f"{i % 7},5" for i in ROW]), s.y, {}),
        "'d' holds numbers as text",
    ),
    "padded numbers": (
        lambda s: (s.X.assign(d=[f" {i % 7}" for i in ROW]), s.y, {}),
        "'d' holds numbers as text",
    ),
    "ID column": (lambda s: (s.X.assign(d=[f"id{i}" for i in ROW]), s.y, {}), "'d'.*ID"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused(s, call, case):
    make, message = REFUSED[case]
    with pytest.raises(pt.InputError, match=message):
        X, y, options = make(s)
        call(X, y, **options)


def shuffled(values):
    return pd.Series(values).sample(frac=1, random_state=0)


GROUPS, WEIGHTS = ROW % 20, 1.0 + ROW % 3
# name: (awkward data and options, clean ones)
SAME = {
    "zero weights": lambda s: ((s.X, s.y, {"weights": ROW >= 50}), (s.X[50:], s.y[50:], {})),
    "NaN": lambda s: ((s.X, head(s.y, [np.nan]), {}), (s.X[1:], s.y[1:], {})),
    "nullable": lambda s: (
        (s.X.astype("Float64"), s.z.astype("boolean"), {"family": "binomial"}),
        (s.X, s.z, {"family": "binomial"}),
    ),
    "nullable missing": lambda s: (
        (s.X.astype("Float64").assign(a=lambda X: X.a.mask(ROW == 0)), s.y, {}),
        (s.X[1:], s.y[1:], {}),
    ),
    "Arrow-backed": lambda s: ((s.X.convert_dtypes(dtype_backend="pyarrow"), s.y, {}), (s.X, s.y, {})),
    "shuffled response": lambda s: ((s.X, shuffled(s.y), {}), (s.X, s.y, {})),
    "shuffled arguments": lambda s: (
        (s.X, s.y, {"cluster": shuffled(GROUPS), "weights": shuffled(WEIGHTS), "offset": shuffled(s.t)}),
        (s.X, s.y, {"cluster": GROUPS, "weights": WEIGHTS, "offset": s.t}),
    ),
    "text clusters, one missing": lambda s: (
        (s.X, s.y, {"cluster": [None, *(f"site {g:02}" for g in GROUPS[1:])]}),
        (s.X[1:], s.y[1:], {"cluster": GROUPS[1:]}),
    ),
    "categorical clusters": lambda s: (
        (s.X, s.y, {"cluster": pd.Categorical(GROUPS)}),
        (s.X, s.y, {"cluster": GROUPS}),
    ),
    "date clusters": lambda s: (
        (s.X, s.y, {"cluster": pd.date_range("2024", periods=20)[GROUPS]}),
        (s.X, s.y, {"cluster": GROUPS}),
    ),
    "yes and no": lambda s: (
        (s.X, s.z.map({0: "no", 1: "yes"}), {"family": "binomial"}),
        (s.X, s.z, {"family": "binomial"}),
    ),
    "two-level categorical": lambda s: (
        (s.X, pd.Categorical.from_codes(s.z, ["well", "ill"]), {"family": "probit"}),
        (s.X, s.z > 0, {"family": "probit"}),
    ),
    "level emptied by missing rows": lambda s: (
        (s.X.assign(f=pd.Categorical(head(ROW % 3, [-1]))), head(s.y, [np.nan]), {}),
        (s.X.assign(f=pd.Categorical(ROW % 3))[1:], s.y[1:], {}),
    ),
    "big-endian": lambda s: (
        (
            s.X.astype(">f8"),
            s.y.astype(">f8"),
            {"cluster": GROUPS.astype(">i4"), "weights": WEIGHTS.astype(">f4")},
        ),
        (s.X, s.y, {"cluster": GROUPS, "weights": WEIGHTS}),
    ),
    "times tied but for rounding": lambda s: (
        (s.X, pt.Surv((ROW * 0.7 + (1 + GROUPS) / 10) - ROW * 0.7, s.e), {"family": "cox"}),
        (s.X, pt.Surv(1 + GROUPS, s.e), {"family": "cox"}),
    ),
    "entries tied but for rounding": lambda s: (
        (s.X, pt.Surv((3 + GROUPS) / 10, s.e, start=(3 + GROUPS) / 10 - 0.3), {"family": "cox"}),
        (s.X, pt.Surv(3 + GROUPS, s.e, start=GROUPS), {"family": "cox"}),
    ),
    "times in tiny units": lambda s: (
        (s.X, pt.Surv(s.t * 1e-12, s.e), {"family": "cox"}),
        (s.X, pt.Surv(s.t, s.e), {"family": "cox"}),
    ),
    "times in seconds since 1970": lambda s: (
        (s.X, pt.Surv(1.7e9 + GROUPS, s.e), {"family": "cox"}),
        (s.X, pt.Surv(GROUPS, s.e), {"family": "cox"}),
    ),
    "one endless time": lambda s: (
        (s.X, pt.Surv(head(s.t, [1e12]), s.e), {"family": "cox"}),
        (s.X, pt.Surv(head(s.t, [99]), s.e), {"family": "cox"}),
    ),
    "entry before the origin": lambda s: (
        (s.X, pt.Surv(s.t - 9, s.e, start=s.t / 2 - 9), {"family": "cox"}),
        (s.X, pt.Surv(s.t, s.e, start=s.t / 2), {"family": "cox"}),
    ),
    "rescaled weights": lambda s: (
        (s.X, s.c, {"family": "poisson", "weights": 1e6 * WEIGHTS}),
        (s.X, s.c, {"family": "poisson", "weights": WEIGHTS}),
    ),
}


@pytest.mark.parametrize("case", SAME)
def test_same_as_clean(s, call, case):
    (X, y, options), (clean_X, clean_y, clean_options) = SAME[case](s)
    given = [X, *(y.parts().values() if isinstance(y, pt.Surv) else [y]), *options.values()]
    before = copy.deepcopy(given)
    assert_frame_equal(call(X, y, **options), call(clean_X, clean_y, **clean_options), rtol=1e-6)
    for now, kept in zip(given, before, strict=True):
        assert now == kept if isinstance(now, str) else pd.DataFrame(now).equals(pd.DataFrame(kept))


def test_three_mixed_carriers_fit_with_a_caution(s):
    model = pt.fit(s.X.assign(d=ROW < 3), head(s.z, [0, 1, 1]), family="binomial")
    assert model.coef["d"] == pytest.approx(1.194, abs=5e-4)
    assert "carry d:" in repr(model.summary())


def test_flagged_columns_leave_the_other_slopes_alone(s):
    clean = pt.fit(s.X, s.y).conf_int().loc[["a", "b"]]
    assert_frame_equal(pt.fit(s.X.assign(d=5.0), s.y).conf_int().loc[["a", "b"]], clean)
    carrier = pt.fit(s.X.assign(d=ROW == 0), s.y).conf_int().loc[["a", "b"]]
    assert_frame_equal(carrier, pt.fit(s.X[1:], s.y[1:]).conf_int().loc[["a", "b"]])
    assert_allclose(pt.fit(s.X, 1 + 2 * s.X.a.to_numpy()).coef, [1, 2, 0], atol=1e-14)


def test_huge_means_and_scales(s, call):
    moved = call(s.X[["b", "a"]] + [0, 1e9], s.y, variance="hc0").loc["a"]
    assert (moved.estimate, moved.std_error) == pytest.approx((0.892, 0.111), abs=5e-4)
    assert call(s.X.assign(d=1.7e18 + ROW * 864e11)[["d", "b", "a"]], s.y).estimate["a"] == pytest.approx(
        0.889, abs=5e-4
    )
    for y, family in [(s.y, "gaussian"), (s.z, "binomial"), (pt.Surv(s.t, s.e), "cox")]:
        scaled, plain = call(s.X * [1e-8, 1e8], y, family=family), call(s.X, y, family=family)
        assert_allclose(scaled.estimate / scaled.std_error, plain.estimate / plain.std_error, rtol=1e-10)
    assert_allclose(call(s.X, s.y + 1e9).std_error, call(s.X, s.y).std_error, rtol=1e-6)


@pytest.mark.parametrize("scale", [1e-138, 1e138])
def test_units_just_within_the_limit(s, call, scale):
    for y, family in [(s.y, "gaussian"), (s.z, "binomial"), (pt.Surv(s.t, s.e), "cox")]:
        scaled, plain = call(s.X * scale, y, family=family), call(s.X, y, family=family)
        assert_allclose(scaled.upper / scaled.std_error, plain.upper / plain.std_error, rtol=1e-5)
    assert_allclose(call(s.X, s.y * scale).upper / scale, call(s.X, s.y).upper, rtol=1e-5)


def test_missing_rows_are_reported_and_leave_every_model(s):
    X = s.X.assign(b=head(s.X.b, [np.nan] * 3))
    with pytest.warns(pt.PosiWarning, match=r"3 of 100 rows.*'b' \(3\)"):
        result = pt.posi(X, s.y, rng=0)
    assert "3 more left out for missing b (3)" in repr(result)
    assert result.conf_int(["a"]).estimate["a"] == pytest.approx(np.polyfit(s.X.a[3:], s.y[3:], 1)[0])


def test_the_summary_names_the_event(s):
    assert "the event is 'yes'" in repr(pt.fit(s.X, s.z.map({0: "no", 1: "yes"}), family="binomial"))


@pytest.mark.parametrize("names", [["body mass", "a.b-c"], ["größe", "x[0]"], [7, 3], [("u", 1), ("u", 2)]])
def test_names_come_back_as_given(s, names):
    X = s.X.set_axis(pd.Index(names, tupleize_cols=False), axis=1)
    assert list(pt.fit(X, s.y).coef.index) == ["Intercept", *names]
    result = pt.posi(X, s.y, rng=0)
    assert list(result.conf_int([names[1]]).index) == [names[1]]
    assert set(result.to_frame().coefficient) == set(names)
    assert pt.screen(X, s.y, rng=0).selected() == [names[0]]


@pytest.mark.parametrize("function", [pt.fit, pt.posi, pt.screen])
def test_markup_stays_text_and_duplicates_are_refused(s, function):
    page = function(s.X.set_axis(["<b>x</b>", "$y$"], axis=1), s.y.rename("<i>"))
    for html in page._repr_html_(), page.summary()._repr_html_():
        assert "<b>" not in html
        assert "<i>" not in html
        assert "mathjax_ignore" in html
    assert "&lt;b&gt;x" in page.summary()._repr_html_()
    with pytest.raises(pt.InputError, match="'a'"):
        function(s.X.set_axis(["a", "a"], axis=1), s.y)


def test_bad_features_leave_the_others_unchanged(s):
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(100, 2000)))
    spoiled = X.join(pd.DataFrame({"flat": 1.0, "empty": np.nan, "split": s.z + 0.1 * s.t / s.t.max()}))
    table, clean = (
        pt.screen(own, s.z, family="binomial", test="multiplier", rng=0).to_frame() for own in (spoiled, X)
    )
    assert table.status[-3:].tolist() == ["constant", "too few rows", "separated"]
    assert table.n[-3:].tolist() == [100, 0, 100]
    assert_frame_equal(table[:-3], clean, check_index_type=False)


def test_features_in_rows_get_a_hint(s):
    with pytest.raises(pt.InputError, match="transpose"):
        pt.screen(np.ones((500, 100)), s.y)


@pytest.mark.parametrize(
    "form",
    [
        "csr",
        "csc",
        "float32",
        "int8",
        "bool",
        ">f8",
        ">i2",
        "read-only",
        "strided",
        "memmap",
        "polars",
        "Int128",
        "big-endian records",
        "arrow",
    ],
)
@pytest.mark.parametrize("function", [pt.posi, pt.screen])
def test_any_matrix_equals_dense_float64(s, function, form, tmp_path):
    dense = 1.0 * (np.random.default_rng(2).random((100, 5)) < 0.4)
    np.save(tmp_path / "X.npy", dense.astype(np.int8))
    columns = {f"x{j}": column for j, column in enumerate(dense.T)}
    make = {
        "csr": lambda: scipy.sparse.csr_matrix(dense),
        "csc": lambda: scipy.sparse.csc_array(dense),
        "read-only": lambda: np.broadcast_to(dense, dense.shape),
        "strided": lambda: np.repeat(dense, 2, axis=1)[:, ::2],
        "memmap": lambda: np.load(tmp_path / "X.npy", mmap_mode="r"),
        "polars": lambda: pl.DataFrame(columns),
        "Int128": lambda: pl.DataFrame(columns).cast(pl.Int128),
        "big-endian records": lambda: np.rec.fromarrays(dense.T.astype(">f4"), names=list(columns)),
        "arrow": lambda: pytest.importorskip("pyarrow").table(columns),
    }.get(form, lambda: dense.astype(form))
    assert_frame_equal(function(make(), s.y, rng=0).to_frame(), function(dense, s.y, rng=0).to_frame())


def test_tied_and_zero_times_match_r():
    """The values are those of survival 3.5-3's coxph(Surv(time, event) ~ x, robust = TRUE)."""
    time, event, x = ROW[:30] * 7 % 5, ROW[:30] % 4 > 0, np.sin(ROW[:30])
    for ties, expected in {
        "efron": [0.049993771710, 0.297787432406, 0.260433769621],
        "breslow": [-0.0042191910769, 0.2964757937628, 0.2323030084195],
    }.items():
        model = pt.fit(x, pt.Surv(time, event), family=pt.Cox(ties))
        found = [model.coef["x0"], model.std_error("model")["x0"], model.std_error("hc0")["x0"]]
        assert_allclose(found, expected, rtol=1e-9)


def test_p_values_are_never_zero(s):
    y = s.X.a + 0.1 * s.y
    assert pt.posi(s.X, y, n_resamples=99, rng=0).conf_int().p_adjusted["a"] == 1 / 100
    assert pt.screen(s.X, y, n_resamples=99, rng=0).global_p_value == 1 / 100


@pytest.mark.parametrize("function", [pt.posi, pt.screen])
def test_too_few_or_too_many_draws_are_refused(s, function):
    with pytest.raises(pt.InputError, match="at least 99"):
        function(s.X, s.y, n_resamples=10, level=0.99)
    with pytest.raises(pt.InputError, match="at least 999"):
        function(s.X, s.y, n_resamples=100).to_frame(level=0.999)
    with pytest.raises(pt.InputError, match="up to 1,000,000"):
        function(s.X, s.y, n_resamples=10**10)


def test_trials_count_rows_as_repeated(s):
    trials = 1 + ROW % 4
    successes = np.random.default_rng(3).binomial(trials, 0.4)
    rows = np.repeat(ROW, trials)
    outcomes = np.concatenate([np.arange(total) < won for total, won in zip(trials, successes, strict=True)])
    for extra in {}, {"cluster": GROUPS}, {"weights": WEIGHTS}:
        grouped = pt.fit(s.X, successes / trials, family="binomial", trials=trials, **extra)
        expanded = pt.fit(
            s.X.to_numpy()[rows],
            outcomes,
            family="binomial",
            **{key: value[rows] for key, value in extra.items()},
        )
        for variance in "guarded", "hc0", "hc3", "model":
            assert_allclose(
                grouped.conf_int(variance=variance).upper, expanded.conf_int(variance=variance).upper
            )
    expected = sm.GLM(
        np.c_[successes, trials - successes], sm.add_constant(s.X), sm.families.Binomial()
    ).fit()
    assert_allclose(
        pt.fit(s.X, successes / trials, family="binomial", trials=trials).std_error("model"),
        expected.bse,
        rtol=1e-6,
    )
