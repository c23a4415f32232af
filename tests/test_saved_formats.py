"""A file of each kind, from each version of the format. Every release must open them all, whole.

After raising the format's version, run this file as a script to add that version's folder. It never
overwrites one.
"""

import json
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import posi_toolkit as pt
from posi_toolkit.storage.archive import VERSION

FOLDER = Path(__file__).with_name("saved")
DATA = pd.read_csv(FOLDER / "trial.csv")
FIRST_KINDS = ["fit", "posi", "posi-named", "screen", "split", "curve"]
KINDS = [*FIRST_KINDS, "paths", "simultaneous", "responses", "interactions"]
FILES = [
    FOLDER / f"v{version}" / f"{kind}.posi"
    for version in range(1, VERSION + 1)
    for kind in (FIRST_KINDS if version == 1 else KINDS)
]

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")


def results():
    draws = {"data": DATA, "n_resamples": 199, "rng": 0}
    cox = {"family": pt.Cox("breslow"), "cluster": "ward", "strata": "ill", "constraints": "a = b"}
    rules = {"always": "d", "alternatives": [["b", "c"]], "max_size": 3, "balanced": True}
    search = pt.posi("ill ~ a * site + b + c + d + rare", family="binomial", **rules, **draws)
    forms = pt.posi("cost ~ a + b + I(d > 0)", focus="a", responses={"log": np.log}, weights="time", **draws)
    features = "visits ~ a + b + site + gap + rare + a:b"
    axes = {"focus": ["a", "b"], "alternatives": [["a", "b"]], "responses": ["gap"], "subsets": ["ill"]}
    fits = [pt.fit(f"{own} ~ a + site", data=DATA, cluster="ward") for own in ("y", "cost")]
    return {
        "paths": pt.posi(
            "y ~ a + b + c + d", absorb=["ward", "site"], contrasts={"c-d": "c - d"}, **axes, **draws
        ),
        "simultaneous": pt.simultaneous({"y": fits[0], ("cost", 1): fits[1]}, n_resamples=199, rng=0),
        "responses": pt.screen_responses(["y", "b", "gap"], "~ site + a", focus="site", **draws),
        "interactions": pt.screen("ill ~ a + b + site", family="binomial", interact="c", **draws),
        "fit": pt.fit("Surv(time, died) ~ a + b + site + gap", data=DATA, **cox),
        "posi": search,
        "posi-named": forms,
        "screen": pt.screen(features, family="poisson", adjust="~ center(d)", **draws),
        "split": pt.split_posi(DATA[["a", "b", "c", "e", "site"]], "y", adjust=["d"], keep=3, **draws),
        "curve": forms.curve(),
    }


def tables(result):
    """What a file gives without its data."""
    if isinstance(result, pt.Curve):
        return {"curve": result.to_frame()}
    if isinstance(result, pt.FitResult):
        found = {variance: result.conf_int(0.8, variance) for variance in ("guarded", "hc0", "hc3", "model")}
        return found | {"covariance": result.covariance(), "multipliers": pd.DataFrame(result.multipliers)}
    found = {"table": result.to_frame(0.8), "condition": result.condition.to_frame().drop(columns="row")}
    if hasattr(result, "curve") and "subset" in found["table"]:
        found["step-down"] = result.to_frame(step_down=True)
    found["maxima"] = pd.DataFrame(result.null_distribution)
    return found | ({"screen": result.screen.to_frame()} if hasattr(result, "screen") else {})


def as_lists(table):
    return json.loads(json.dumps({str(name): list(own) for name, own in table.reset_index().items()}))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_file_gives_what_it_gave_when_it_was_saved(path):
    result, expected = pt.load(path), json.loads(path.with_suffix(".json").read_text("utf-8"))
    for name, columns in expected.items():
        found = pd.DataFrame(as_lists(tables(result)[name]))
        assert_frame_equal(found[list(columns)], pd.DataFrame(columns), rtol=1e-9)
    assert repr(result) and result._repr_html_()


@pytest.mark.parametrize(
    "path", [own for own in FILES if own.stem not in ("curve", "simultaneous")], ids=lambda path: path.stem
)
def test_a_file_knows_its_data(path):
    again = {"responses": {"log": np.log}} if path.stem == "posi-named" else {}
    result = pt.load(path, data=DATA, **again)
    assert len(result.influence if path.stem == "fit" else result.check_condition("null").to_frame())
    with pytest.raises(pt.InputError, match="does not hold the values"):
        pt.load(path, data=DATA.assign(b=DATA.b + 0.001), **again)


@pytest.mark.parametrize("kind", KINDS)
def test_the_records_change_only_with_the_version(kind, tmp_path):
    def fields(path):
        found = set()
        with zipfile.ZipFile(path) as file:
            json.loads(file.read("posi_toolkit.json"), object_hook=lambda own: found.update(own) or own)
        return found

    pt.load(path := FOLDER / f"v{VERSION}" / f"{kind}.posi").save(again := tmp_path / "again.posi")
    assert fields(again) == fields(path)


def test_the_codes_of_the_statuses_stay_as_they_were_saved():
    saved = "ok, separated, collinear, constant, leverage one, one cluster, perfect fit, too few rows, "
    saved += "too few clusters, not converged, fixed"
    assert ", ".join(pt.engine.STATUS_NAMES).startswith(saved)


if __name__ == "__main__":
    warnings.simplefilter("ignore", pt.PosiWarning)
    (folder := FOLDER / f"v{VERSION}").mkdir()
    for kind, result in results().items():
        result.save(path := folder / f"{kind}.posi", **({"models": [["b"]]} if kind == "posi-named" else {}))
        expected = {name: as_lists(table) for name, table in tables(pt.load(path)).items()}
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n", "utf-8")
