"""Screening on one part of the sample, with inference on the other."""

import numpy as np
import pandas as pd
import pytest
from samples import RESPONSES, RIGHT, TERMS, trial

import posi_toolkit as pt

DATA = trial(300).set_axis(np.arange(300)[::-1])
QUICK = {"n_resamples": 39, "rng": 0}


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gaussian", {"weights": "cost", "offset": "ward"}),
        ("binomial", {"cluster": "ward"}),
        ("poisson", {"serial": True}),
        ("cox", {"strata": "ill"}),
    ],
)
def test_it_is_a_screen_and_then_a_fit_on_other_rows(family, options):
    left, shared = RESPONSES[family], {"family": family, **options}
    result = pt.split_posi(
        f"{left} ~ a + b + c + d + site", data=DATA, adjust="~ e", keep=4, **shared, **QUICK
    )
    first, second = DATA.iloc[result.screen_rows], DATA.iloc[result.inference_rows]
    assert sorted([*result.screen_rows, *result.inference_rows]) == list(range(300))
    screened = pt.screen(
        f"{left} ~ a + b + c + d + site", data=first, adjust="~ e", **shared, **QUICK
    ).to_frame()
    assert result.kept == screened.p_value.nsmallest(4).index.tolist() and result.n_models == 16
    direct = pt.fit(f"{left} ~ e + {' + '.join(result.kept)}", data=second, **shared).conf_int()
    table = result.conf_int()
    np.testing.assert_allclose(
        table[["naive_lower", "naive_upper"]], direct.loc[table.index, ["lower", "upper"]]
    )
    if "cluster" in options:
        assert not set(first.ward) & set(second.ward)
    if "serial" in options:
        assert result.screen_rows.max() < result.inference_rows.min()
    assert result.select("bic") in result.models and "Screened" in repr(result)


def test_the_second_parts_responses_play_no_part_in_the_screen():
    result, y = pt.split_posi(DATA[TERMS], DATA.y, keep=2, **QUICK), DATA.y.to_numpy().copy()
    y[result.inference_rows] = 99 * DATA.e.iloc[result.inference_rows] + y[result.inference_rows]
    changed = pt.split_posi(DATA[TERMS], y, keep=2, **QUICK)
    pd.testing.assert_frame_equal(changed.screen.to_frame(), result.screen.to_frame())


def test_predictions_are_those_of_the_second_parts_fit():
    result = pt.split_posi(DATA[["a", "b", "c"]], DATA.y, adjust=DATA.site, keep=2, **QUICK)
    second = DATA.iloc[result.inference_rows]
    expected = pt.fit(second[["site", *result.kept]], second.y).predict(DATA)
    np.testing.assert_allclose(result.region().predict(DATA).estimate, expected)


def test_formulas_see_the_callers_names_and_dots_omit_the_weights():
    def twice(x):
        return 2 * x

    result = pt.split_posi(
        "y ~ . + twice(a) - a", data=DATA[["y", "a", "b", "cost"]], weights="cost", **QUICK
    )
    assert sorted(result.kept) == ["b", "twice(a)"]


def test_rows_that_lack_a_kept_feature_are_left_out_aloud():
    X = DATA[["c", "e"]].mask(np.arange(600).reshape(300, 2) % 7 == 0)
    with pytest.warns(pt.PosiWarning, match="missing values in the kept features"):
        result = pt.split_posi(X, DATA.y, keep=1, **QUICK)
    assert result.kept == ["c"] and X.c.iloc[result.inference_rows].notna().all()
    assert X.e.iloc[result.inference_rows].isna().any()


@pytest.mark.parametrize(
    "options",
    [{"keep": 0}, {"keep": 40}, {"fraction": 1}, {"fraction": 1e-4}, {"weights": pt.leverage_weights}],
)
def test_refusals(options):
    with pytest.raises(pt.InputError, match=next(iter(options))):
        pt.split_posi(f"y ~ {RIGHT}", data=DATA, **options)


def test_weights_computed_from_a_column_do_not_remove_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 2, (100, 3)), columns=["a", "b", "y"])
    assert set(pt.split_posi("y ~ .", data=table, weights=1 / table.b, rng=0).kept) == {"a", "b"}
    assert list(pt.split_posi("y ~ .", data=table, weights=table.b, rng=0).kept) == ["a"]
