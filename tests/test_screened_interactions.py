"""A screened interaction is fitted beside the terms within it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import RESPONSES, trial

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
DATA = trial(300)
DATA = DATA.assign(b=DATA.b + 2, gappy=(DATA.e + 1e6).mask(DATA.index % 9 == 0))


@pytest.mark.parametrize("family", RESPONSES)
@pytest.mark.parametrize("product", ["a * b", "a * site", "a * b * d", "gappy * bs(a, df=4)"])
def test_it_equals_the_fit_of_its_own_formula(family, product):
    response = RESPONSES[family]
    found = pt.screen(f"{response} ~ e + {product}", data=DATA, adjust="c", family=family, rng=0).conf_int()
    expected = pt.fit(f"{response} ~ c + {product}", data=DATA, family=family).conf_int()
    top = expected.index[expected.index.str.count(":") == product.count("*")]
    assert len(top)
    assert_allclose(
        found.loc[top, ["estimate", "std_error"]], expected.loc[top, ["estimate", "std_error"]], 1e-4
    )


@pytest.mark.parametrize("options", [{}, {"cluster": "ward"}, {"weights": "cost"}])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_it_equals_a_screen_of_the_product_adjusted_for_them(family, options):
    response, options = RESPONSES[family], {"data": DATA, "family": family, "rng": 0, **options}
    by_hand = pt.screen(f"{response} ~ I(a * b)", adjust=["a", "b"], **options).to_frame().iloc[0]
    for adjust in None, "b", ["a", "b"]:
        found = pt.screen(f"{response} ~ a * b", adjust=adjust, **options).to_frame().loc["a:b"]
        assert_allclose(
            found[["estimate", "std_error"]].tolist(), by_hand[["estimate", "std_error"]].tolist()
        )
        # Beside terms of its own, it may have fewer degrees of freedom.
        assert by_hand.p_value * (1 - 1e-7) <= found.p_value <= by_hand.p_value * 1.01


@pytest.mark.parametrize(
    "right, options",
    [
        ("a:site", {"adjust": ["a", "site"]}),
        ("a + a:site", {"adjust": "site"}),
        ("a * site", {"strata": "site"}),
    ],
)
def test_a_lower_term_may_be_a_covariate_or_the_strata(right, options):
    found = pt.screen(f"y ~ {right}", data=DATA, rng=0, **options).conf_int().estimate
    expected = pt.fit("y ~ a * site", data=DATA).coef[-2:]
    assert_allclose(found[expected.index], expected)


def test_strong_main_effects_raise_no_false_interactions():
    errors = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.binomial(2, 0.3, (100, 3)), columns=["f", "g", "h"])
        data["E"] = rng.normal(3, 1, 100)
        data["y"] = data.g + 2 * data.E + rng.normal(size=100)
        hits = pt.screen("y ~ (f + g + h) * E", data=data, n_resamples=199, rng=seed)
        errors += any(":" in name for name in hits.selected())
    assert errors <= 8


def test_later_passes_keep_the_lower_terms():
    data = DATA.assign(y=DATA.y + DATA.a * DATA.b)
    hits = pt.screen("y ~ a:b + a + b + e", data=data, rng=0)
    assert {"a:b", "a"} <= set(hits.selected(k=2))
    alone = pt.screen("y ~ a * b", data=data, adjust=["a", "b"], rng=0).max_correlation()
    assert hits._correlations[0].estimate[0] == pytest.approx(np.arctanh(alone.estimate))

    hits = pt.screen("ill ~ a * b", data=DATA, family="binomial", rng=0)
    models = {"a": "a", "b": "b", "a:b": "a * b"}
    fits = {name: pt.fit(f"ill ~ {own}", data=DATA, family="binomial").coef for name, own in models.items()}
    assert hits.check_condition(fits).error_bound < 1e-6
    assert hits.condition.to_frame().status.eq("ok").all()


def test_a_split_keeps_them_too():
    data = DATA.assign(y=DATA.y / 4 + DATA.d * DATA.e)
    result = pt.split_posi("y ~ d * e + c", data=data, keep=1, rng=0)
    assert result.kept == ["d:e", "d", "e"]
    assert ["d:e"] not in result.models
    assert_allclose(
        result.conf_int().estimate[["d", "e", "d:e"]],
        pt.fit("y ~ d * e", data=data.iloc[result.inference_rows]).coef[1:],
    )
