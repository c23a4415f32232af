"""The pictures show the tables' numbers, and names stay text."""

import warnings

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from samples import trial

import posi_toolkit as pt

ODD = r"cost $\nonsense{$ <b>"
DATA = trial().rename(columns={"a": ODD})
X = DATA[[ODD, "b", "e", "site"]]
QUICK = {"n_resamples": 199, "rng": 0}
RESULT, HITS = pt.posi(X, DATA.y, **QUICK), pt.screen(X, DATA.y, **QUICK)


def drawn(plot, **options):
    ax = Figure(dpi=30).subplots()
    assert plot(ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


def texts(ax):
    return [text.get_text() for text in ax.findobj(Text)]


@pytest.mark.parametrize("per_sd", [False, True])
def test_intervals(per_sd):
    ax, table = drawn(RESULT.plot, terms=[ODD, "site"], per_sd=per_sd), RESULT.conf_int([ODD, "site"])
    units = np.array([[X[ODD].std() if per_sd else 1], [1], [1]])
    for lines, ends in zip(ax.collections, [["lower", "upper"], ["naive_lower", "naive_upper"]], strict=True):
        np.testing.assert_allclose(np.array(lines.get_segments())[:, :, 0], table[ends] * units)
    assert ax.get_yticklabels()[0].get_text().startswith(ODD)


def test_unbounded_and_empty_models_say_so():
    with pytest.warns(pt.PosiWarning):
        result = pt.posi(X.assign(copy=X.b), DATA.y, **QUICK)
    assert "unbounded: collinear" in texts(drawn(result.plot))
    assert "No terms were selected" in texts(drawn(result.plot, terms=[]))
    drawn(result.curve("b").plot)


@pytest.mark.parametrize("name", [ODD, "b"])
def test_curve(name):
    curve = RESULT.curve(name)
    ax, table = drawn(curve.plot), curve.to_frame()
    np.testing.assert_allclose(ax.lines[0].get_ydata()[:-1], table.estimate)
    terms = [label.get_text() for label in ax.get_yticklabels(minor=True)]
    assert ax.images[0].get_array()[1::4].tolist() == [[t in model for model in table.model] for t in terms]
    assert len(terms) == 3 and name in ax.get_ylabel()


def test_the_screens_line_parts_the_selected_from_the_rest():
    ax = drawn(HITS.plot)
    rest, selected, line = (line.get_ydata() for line in ax.lines)
    assert len(selected) == len(HITS.selected()) and rest.max() < line[0] < selected.min()
    assert "Bonferroni at 5%" in texts(drawn(pt.screen(X, DATA.y, n_resamples=0).plot))


@pytest.mark.parametrize("result", [RESULT, HITS, pt.posi(X, DATA.y, balanced=True, **QUICK)])
def test_maxima(result):
    assert drawn(result.plot, kind="maxima").lines[1].get_xdata()[0] == pytest.approx(result.critical_value)
    with pytest.raises(pt.InputError, match="kind must"):
        result.plot(kind="forest")


@pytest.mark.parametrize("call", [pt.posi, pt.screen])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_condition(call, family):
    result = call(X, DATA.ill, family=family, **QUICK)
    *points, limit = drawn(result.plot, kind="condition").lines
    heights = np.concatenate([line.get_ydata() for line in points])
    assert len(heights) == result.n_models
    assert (heights > limit.get_ydata()[0]).sum() == result.condition.n_failed


def test_a_new_figure_is_made_without_an_axes():
    pyplot.switch_backend("agg")
    assert HITS.plot().figure is pyplot.gcf()
    pyplot.close("all")


@pytest.mark.parametrize("design", ["independent", "rare", "linked", "null"])
def test_a_screens_line_separates_the_selected_from_the_rest(design):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        y, X = rng.random(60) < 0.3, rng.normal(size=(60, 800))
        if design == "rare":
            X[:, :400] = X[:, :400] + y[:, None] > 1.6
        X[:, 400:] += y[:, None] * rng.uniform(0, 2, 400) * (design != "null")
        X += rng.normal(size=(60, 1)) * (design == "linked")
        with warnings.catch_warnings(action="ignore"):
            hits = pt.screen(X, y, family="binomial", n_resamples=499, rng=seed)
        *dots, line = drawn(hits.plot).lines
        places, heights = np.hstack([own.get_data() for own in dots])
        above = {f"x{place - 1:.0f}" for place in places[heights > line.get_ydata()[0]]}
        assert above == set(hits.selected())


def test_a_curve_marks_each_response():
    result = pt.posi("cost ~ a + b", data=trial(), focus="a", responses={"$log$": np.log}, rng=0)
    labels = [label.get_text() for label in drawn(result.curve().plot).get_yticklabels(minor=True)]
    assert labels == ["b", "Response: $log$", "Response: cost"]
