"""Saved results: what comes back, what a file holds, and what is refused."""

import dataclasses
import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from pandas.testing import assert_frame_equal
from samples import RESPONSES, trial

import posi_toolkit as pt
from posi_toolkit.storage import archive

DATA = trial().set_axis([f"patient-{i}" for i in range(160)]).assign(surname=[f"N{i}son" for i in range(160)])
DRAWS = {"n_resamples": 199, "rng": 0}
RIGHT = "a + I(b**2) + d + site"
CALLS = {
    "fit": lambda left, **options: pt.fit(f"{left} ~ {RIGHT}", **options),
    "posi": lambda left, **options: pt.posi(f"{left} ~ {RIGHT}", **DRAWS, **options),
    "screen": lambda left, **options: pt.screen(f"{left} ~ {RIGHT} + c", adjust=["e"], **DRAWS, **options),
    "split": lambda left, **options: pt.split_posi(f"{left} ~ {RIGHT} + c", keep=3, **DRAWS, **options),
}
OPTIONS = [{}, {"cluster": "ward"}, {"weights": DATA.cost}, {"strata": "died"}, {"serial": True}]

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.posi"


def without_data(result):
    """Everything that a file must give, at a level other than the call's."""
    if isinstance(result, pt.FitResult):
        tables = [result.conf_int(0.8, variance) for variance in ("guarded", "hc0", "hc3", "model")]
        return [*tables, result.covariance(), result.covariance("model"), repr(result.summary(0.8))]
    shared = [result.to_frame(0.8), result.condition.to_frame().drop(columns="row"), result.flagged]
    shared += [result.critical_value, result.null_distribution.tolist(), repr(result.summary(level=0.8))]
    if isinstance(result, pt.ScreenResult):
        return [
            *shared,
            result.conf_int(),
            result.selected(0.2),
            result.selected(fdr=True),
            result.max_effect(),
        ]
    models, coefficient = list(result.models), result.conf_int().index[0]
    return [*shared, models, result.conf_int(models[2], 0.8), result.curve(coefficient, 0.8).to_frame()]


def with_data(result):
    if isinstance(result, pt.FitResult):
        return [result.influence, result.predict(scale="link").to_frame()]
    if isinstance(result, pt.ScreenResult):
        return [result.selected(0.2, k=2), repr(result.condition)]
    return [result.select("cv"), result.region().conf_int(), repr(result.condition)]


def assert_same(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        if isinstance(one, pd.DataFrame):
            assert_frame_equal(one, other, rtol=1e-10, atol=1e-12)
        else:
            assert one == other


def members(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def rewrite(path, change):
    """Edit a file's document, and leave it a sound zip file."""
    parts = members(path)
    change(document := json.loads(parts["posi_toolkit.json"]))
    with zipfile.ZipFile(path, "w") as file:
        for name, content in (parts | {"posi_toolkit.json": json.dumps(document)}).items():
            file.writestr(name, content)


@pytest.mark.parametrize("family", RESPONSES)
@pytest.mark.parametrize("call", CALLS)
def test_a_result_comes_back_whole(call, family, path):
    options = OPTIONS[(list(CALLS).index(call) + list(RESPONSES).index(family)) % len(OPTIONS)]
    result = CALLS[call](RESPONSES[family], data=DATA, family=family, **options)
    result.save(path)
    assert_same(without_data(pt.load(path)), without_data(result))
    restored = pt.load(path, data=DATA)
    assert_same(without_data(restored) + with_data(restored), without_data(result) + with_data(result))
    pt.load(path).save(path)
    assert_same(without_data(pickle.loads(pickle.dumps(pt.load(path)))), without_data(result))


def test_every_picture_is_drawn_from_the_file_alone(path):
    def lines(ax):
        found = [np.asarray(line.get_xydata()).tolist() for line in ax.lines]
        pyplot.close(ax.figure)
        return found

    posi, screen = (CALLS[call]("ill", data=DATA, family="binomial") for call in ("posi", "screen"))
    pictures = [(own, {"kind": kind}) for own in (posi, screen) for kind in ("maxima", "condition")]
    for result, options in [*pictures, (posi, {"per_sd": True}), (screen, {}), (posi.curve("a"), {})]:
        result.save(path)
        assert lines(pt.load(path).plot(**options)) == lines(result.plot(**options))


@pytest.mark.parametrize("call", CALLS)
def test_a_file_holds_nothing_about_a_row_and_does_not_grow_with_them(call, path):
    sizes = []
    for rows in (400, 8000):
        data = trial(rows).assign(surname="Secret", home=lambda own: "Street " + (own.ward % 9).astype(str))
        data.index = [f"patient-{i}" for i in range(rows)]
        groups = {"cluster": data.ward.map("Ward {}".format).tolist(), "strata": "home"}
        CALLS[call]("visits", data=data, family="poisson", **groups).save(path)
        parts = members(path)
        text = parts.pop("posi_toolkit.json").decode()
        assert not [word for word in ("patient", "surname", "Secret", "Street", "Ward") if word in text]
        numbers = np.concatenate([np.load(io.BytesIO(part)).ravel() for part in parts.values()])
        assert not np.isin(data.a, numbers).any()
        sizes.append(len(numbers))
    assert sizes[1] < 1.3 * sizes[0]
    assert path.stat().st_size < 40_000


def test_what_refits_asks_for_the_data(path):
    needs = {
        "fit": [lambda own: own.influence, lambda own: own.predict(DATA), lambda own: own.leave_one_out()],
        "posi": [lambda own: own.select(), lambda own: own.region(), lambda own: own.check_condition("null")],
        "screen": [lambda own: own.selected(k=2), lambda own: own.max_correlation()],
        "split": [lambda own: own.inference_rows, lambda own: own.screen_rows],
    }
    for call, uses in needs.items():
        CALLS[call]("y", data=DATA).save(path)
        for use in uses:
            with pytest.raises(pt.InputError, match="data="):
                use(pt.load(path))
            use(pt.load(path, data=DATA))


@pytest.mark.parametrize("call", CALLS)
def test_a_change_to_any_analysed_value_is_refused(call, path):
    result = CALLS[call]("Surv(time, died)", data=DATA, family="cox", cluster="ward", offset="cost")
    result.save(path)
    row = DATA.index[result.screen_rows[-1] if call == "split" else 77]
    changed = [DATA.assign(a=DATA.d, d=DATA.a), DATA.iloc[::-1], DATA.drop(index=row)]
    for column in ("a", "b", "cost", "time"):
        changed.append(
            DATA.assign(**{column: DATA[column].mask(DATA.index == row, np.nextafter(DATA[column], 99))})
        )
    for column, value in ("ward", 99), ("site", "south"):
        changed.append(DATA.assign(**{column: DATA[column].mask(DATA.index == row, value)}))
    for data in changed:
        with pytest.raises(pt.InputError, match="does not hold the values that were analysed"):
            pt.load(path, data=data)


@pytest.mark.parametrize("call", CALLS)
def test_the_same_values_are_accepted_however_they_are_held(call, path):
    polars = pytest.importorskip("polars")
    CALLS[call]("ill", data=DATA, family="binomial", cluster="ward").save(path)
    other = DATA.drop(columns="surname").assign(y=0, ill=DATA.ill == 1, site=DATA.site.astype("category"))
    for data in (other.iloc[:, ::-1].reset_index(drop=True), DATA.convert_dtypes(), polars.from_pandas(DATA)):
        with_data(pt.load(path, data=data))


def test_the_same_values_under_another_model_are_refused(path):
    cut = 0.0
    pt.fit("y ~ site + I(a > cut)", data=DATA).save(path)
    pt.load(path, data=DATA, X="y ~ site + I(a > cut)")
    reordered = DATA.assign(site=pd.Categorical(DATA.site, ["west", "east", "north"]))
    with pytest.raises(pt.InputError, match="a categorical's levels"):
        pt.load(path, data=reordered, X="y ~ site + I(a > cut)")
    cut += 1
    with pytest.raises(pt.InputError, match="no longer give the saved model"):
        pt.load(path, data=DATA, X="y ~ site + I(a > cut)")


@pytest.mark.parametrize("call", CALLS)
def test_what_would_change_the_draws_is_refused(call, path):
    CALLS[call]("y", data=DATA, serial=True).save(path)
    with pytest.raises(pt.InputError, match="holds the call's 'serial'"):
        pt.load(path, data=DATA, serial=False)
    homes = DATA.assign(home=DATA.ward.map("Ward {}".format))
    reordered = homes.assign(home=pd.Categorical(homes.home, sorted(set(homes.home), reverse=True)))
    for analysed, other in (homes, reordered), (reordered, homes):
        CALLS[call]("y", data=analysed, cluster="home").save(path)
        pt.load(path, data=analysed)
        with pytest.raises(pt.InputError, match="a categorical's levels"):
            pt.load(path, data=other)


def test_a_collection_with_no_model_to_save_is_still_checked(path, monkeypatch):
    monkeypatch.setattr("posi_toolkit.results.posi.MAX_SAVED_ROWS", 1)
    pt.posi("cost ~ a + b + c", data=DATA, max_size=2, responses={"t": np.log}, **DRAWS).save(path)
    pt.load(path, data=DATA, responses={"t": np.log})
    with pytest.raises(pt.InputError, match="no longer give the saved model"):
        pt.load(path, data=DATA, responses={"t": np.sqrt})


@pytest.mark.parametrize(
    "call",
    [
        lambda data: pt.fit("y ~ . - c", data=data, cluster="ward"),
        lambda data: pt.posi("y ~ a * .", data=data, max_size=2, **DRAWS),
        lambda data: pt.screen("y ~ .", data=data, adjust="~ site", **DRAWS),
        lambda data: pt.screen("y ~ a + b", data=data, adjust="~ . - a - b", **DRAWS),
        lambda data: pt.fit("y ~ C(site, contr.treatment(base='west')) + np.sin(np.pi * a)", data=data),
    ],
)
def test_a_formula_means_what_it_meant_when_the_table_has_grown(call, path):
    data = DATA[["y", "a", "b", "c", "site", "ward"]]
    (result := call(data)).save(path)
    assert repr(pt.load(path, data=data.assign(fitted=DATA.d)).summary()) == repr(result.summary())


def test_data_in_the_wrong_form_is_told_the_right_one(path):
    pair = DATA[["a", "b"]], DATA.y
    pt.fit(*pair, cluster=DATA.ward).save(path)
    with pytest.raises(pt.InputError, match=r"Pass them to load, as in cluster="):
        pt.load(path, data=pair)
    pt.load(path, data=list(pair), cluster=DATA.ward)
    pt.fit("y ~ a + b", data=DATA).save(path)
    with pytest.raises(pt.InputError, match="its table, and not a pair"):
        pt.load(path, data=pair)


def test_arrays_and_functions_are_passed_again(path):
    X, y = DATA[["a", "b", "c"]].to_numpy(), DATA.cost.to_numpy()
    again = {"cluster": DATA.ward.to_numpy(), "weights": pt.leverage_weights, "responses": {"log": np.log}}
    result = pt.posi(X, y, **again, **DRAWS)
    result.save(path)
    with pytest.raises(pt.InputError, match="'weights', 'cluster', 'responses'"):
        pt.load(path, data=(X, y))
    with pytest.raises(pt.InputError, match="no argument 'strata'"):
        pt.load(path, data=(X, y), strata=y, **again)
    restored = pt.load(path, data=(X, y), **again)
    assert_same([restored.region(response="log").conf_int()], [result.region(response="log").conf_int()])


@pytest.mark.parametrize(
    "options",
    [
        {"constraints": "a + b = 1"},
        {"constraints": {"a": 0.5}, "strata": DATA.died},
        {"family": pt.PseudoHuber()},
        {"family": pt.NegativeBinomial(0.5), "start": {"a": 0.1}},
    ],
)
def test_tables_series_and_settings_are_found_again(options, path):
    model = pt.fit(DATA[["a", "b", "site"]], DATA.visits, **options)
    model.save(path)
    assert_same(with_data(pt.load(path, data=DATA)), with_data(model))


def test_a_large_collection_saves_the_models_that_are_named(path, monkeypatch):
    monkeypatch.setattr("posi_toolkit.results.posi.MAX_SAVED_ROWS", 10)
    result = CALLS["posi"]("y", data=DATA)
    with pytest.warns(pt.PosiWarning, match="too many to save.*models="):
        result.save(path)
    assert repr(pt.load(path).summary()) == repr(result.summary())
    result.save(path, models=[["site", "a"], ["d"]])
    loaded = pt.load(path)
    assert_same([loaded.conf_int(["a", "site"], 0.5)], [result.conf_int(["a", "site"], 0.5)])
    with pytest.warns(pt.PosiWarning, match="only the 3 saved models"):
        assert set(loaded.to_frame().model) == {("d",), ("a", "site"), ("a", "I(b ** 2)", "d", "site")}
    for use in (lambda: loaded.conf_int(["a"]), lambda: loaded.curve("a")):
        with pytest.raises(pt.InputError, match="data="):
            use()
    assert_same([pt.load(path, data=DATA).to_frame()], [result.to_frame()])
    with pytest.raises(pt.InputError, match="a list of models"):
        result.save(path, models=["a", "d"])


def test_names_of_any_usual_type_come_back(path):
    names = [7, 2.5, ("a", 1), pd.Timestamp("2020-01-02", tz="UTC"), pd.Interval(0, 1), pd.Period("2020Q1")]
    names += [pd.Timedelta(days=1), b"\xff", "<b>é\n"]
    X = pd.DataFrame(
        np.random.default_rng(0).normal(size=(160, 9)), columns=pd.Index(names, tupleize_cols=False)
    )
    for result in (
        pt.posi(X, X[7] * 0 + DATA.y.to_numpy(), max_size=2, **DRAWS),
        pt.screen(X, DATA.y.to_numpy(), **DRAWS),
    ):
        result.save(path)
        assert_same([pt.load(path).to_frame()], [result.to_frame()])
    with pytest.raises(pt.InputError, match="cannot be saved"):
        pt.fit(X.iloc[:, :1].set_axis([1j], axis=1), DATA.y.to_numpy()).save(path)


def test_no_damage_passes_unnoticed(path):
    result = pt.fit("y ~ a", data=DATA)
    result.save(path)
    whole, expected = path.read_bytes(), result.covariance("hc3")
    for size in range(64, len(whole), 97):
        path.write_bytes(whole[:size])
        with pytest.raises(pt.InputError, match="damaged"):
            pt.load(path)
    for place in range(0, len(whole), 13):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            loaded = pt.load(path)
        except pt.InputError as error:
            assert "damaged" in str(error)
        else:  # the byte was a date, or other such trimming
            assert loaded.covariance("hc3").equals(expected)


def test_foreign_and_newer_files_are_named_as_such(path):
    result = pt.fit("y ~ a", data=DATA)
    np.savez(other := io.BytesIO(), a=np.ones(3))
    for content in (b"", b"a,b\n1,2\n", pickle.dumps(result), other.getvalue()):
        path.write_bytes(content)
        with pytest.raises(pt.InputError, match="not a saved posi_toolkit result"):
            pt.load(path)
    result.save(path)
    rewrite(path, lambda document: document.update(version=archive.VERSION + 1, result="anything"))
    with pytest.raises(pt.InputError, match=r"newer posi_toolkit.*Upgrade"):
        pt.load(path)


class Trap:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


def test_opening_a_file_runs_no_code(path):
    marker, result = path.with_name("ran"), pt.fit("y ~ .", data=DATA[["y", "a"]])
    result.save(path)
    np.save(trap := io.BytesIO(), np.array([Trap(marker)]), allow_pickle=True)
    parts = members(path) | {"0.npy": trap.getvalue()}
    with zipfile.ZipFile(path, "w") as file:
        for name, content in parts.items():
            file.writestr(name, content)
    with pytest.raises(pt.InputError, match="damaged"):
        pt.load(path)

    result.save(path)
    rewrite(path, lambda document: document["result"].update(record="Runner"))
    with pytest.raises(pt.InputError, match="damaged"):
        pt.load(path)

    name = repr(str(marker))
    for code in (
        f"open({name}, 'w')",
        f"a.to_csv({name})",
        f"np.save({name}, a)",
        f"(lambda: open({name}, 'w'))()",
    ):
        for formula in (f"y ~ I({code})", f"{{{code}}} ~ a", f"y ~ a:C({code}) + .", f"y ~ .:I({code})"):
            dataclasses.replace(result, _recipe=result._recipe.also(X=formula)).save(path)
            with pytest.raises(pt.InputError, match="never trusted to run code"):
                pt.load(path, data=DATA)
    for arguments, given in (
        ({"X": f"open({name}, 'w') ~ a", "y": DATA[["a", "y"]]}, {"cluster": DATA.ward}),
        ({"y": "y", "adjust": f"~ open({name}, 'w')"}, {"data": ("y ~ a", DATA)}),
    ):
        screen = pt.screen("y ~ a", data=DATA, cluster="ward" if "cluster" in given else None, **DRAWS)
        dataclasses.replace(screen, _recipe=screen._recipe.also(**arguments)).save(path)
        with pytest.raises(pt.InputError):
            pt.load(path, **given)
    assert [own.name for own in path.parent.iterdir()] == [path.name]


def test_a_failed_write_leaves_the_earlier_file(path, monkeypatch):
    pt.fit("y ~ a", data=DATA).save(path)
    before = path.read_bytes()

    def disk_full(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(archive.np, "save", disk_full)
    with pytest.raises(OSError, match="No space"):
        pt.fit("y ~ b", data=DATA).save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_results_are_frozen():
    posi, screen = (CALLS[call]("ill", data=DATA, family="binomial") for call in ("posi", "screen"))
    for result, name in (
        (posi, "level"),
        (posi.condition, "holds"),
        (screen, "level"),
        (posi.curve("a"), "level"),
    ):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(result, name, 0.5)
    model = pt.fit("y ~ a", data=DATA)
    model.coef.index.name = "mine"
    assert model.conf_int().index.name == "coefficient"
    before = posi.critical_value
    posi.null_distribution[:], posi.flagged["separated"] = 0, 1
    assert (posi.critical_value, posi.flagged) == (before, {})
