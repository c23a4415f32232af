"""The vignettes' pages match their scripts, and the code on the analyst's pages runs.

The vignettes need the `examples` extra, so `python vignettes/render.py` compares their output. Here that
comparison is tested on a small script.
"""

import re
from pathlib import Path

import pytest

from vignettes import render

SCRIPT = '''"""# A small vignette"""

from matplotlib import pyplot

# A table.
print("term     estimate  p_value    n status")
print("dose       -0.125 5.27e-10  144     ok")
print("2048_at      8.48    0.001  144     ok")

# A figure.
pyplot.subplots()[1].set_xlabel("dose")
'''


@pytest.fixture
def small(tmp_path):
    """A script with a fresh page."""
    script = tmp_path / "small.py"
    script.write_text(SCRIPT, "utf-8")
    render.write(script)
    return script


def edit_output(script, old, new):
    """Replace the last `old` on the page, which is in the output and not in the code above it."""
    page = script.with_suffix(".md")
    before, found, after = page.read_text("utf-8").rpartition(old)
    page.write_text(before + new + after, "utf-8")
    assert found and render.has_text_and_code(script)


@pytest.mark.parametrize("script", render.vignettes(), ids=lambda path: path.name)
def test_a_page_has_its_scripts_text_and_code(script):
    assert render.has_text_and_code(script)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("-0.125", "-0.236", id="every digit"),
        pytest.param("-0.125", "-0.127", id="two in the last digit"),
        pytest.param("8.48", "8.5", id="a shorter number"),
        pytest.param("-0.125", "0.125", id="sign"),
        pytest.param("0.001", "-0.001", id="sign of a last digit"),
        pytest.param("e-10", "e-11", id="exponent"),
        pytest.param("144", "145", id="count"),
        pytest.param("2048_at", "2049_at", id="digit in a name"),
        pytest.param("8.48", "nan", id="no number"),
        pytest.param("ok", "separated", id="word"),
        pytest.param("     ok", "", id="missing word"),
        pytest.param("dose       -0.125 5.27e-10  144     ok\n", "", id="missing line"),
        pytest.param("ok\n", "ok\nage 1.5\n", id="extra line"),
        pytest.param("![dose](small-1.png)\n\n", "", id="figure not shown"),
    ],
)
def test_changed_output_is_caught(small, old, new):
    edit_output(small, old, new)
    (fault,) = render.check(small.parent)
    assert fault.startswith("small.md:")


@pytest.mark.parametrize(
    ("old", "new"),
    [("-0.125", "-0.126"), ("5.27e-10", "5.26e-10"), ("8.48", "8.479"), ("  144     ok", " 144 ok")],
)
def test_a_last_digit_and_padding_may_differ(small, old, new):
    edit_output(small, old, new)
    assert render.check(small.parent) == []


@pytest.mark.parametrize(("old", "new"), [("A table", "A list"), ("-0.125", "-0.126")])
def test_changed_text_or_code_is_caught(small, old, new):
    small.write_text(SCRIPT.replace(old, new), "utf-8")
    assert render.check(small.parent) == ["small.md does not have the text and code of small.py"]


def test_a_figure_must_exist_and_checking_does_not_draw_it(small):
    figure = small.with_name("small-1.png")
    figure.unlink()
    assert render.check(small.parent) == ["small-1.png is missing"]
    assert not figure.exists()


def test_a_script_without_a_page_runs_too(tmp_path):
    (tmp_path / "plain.py").write_text("1 / 0\n", "utf-8")
    with pytest.raises(ZeroDivisionError):
        render.check(tmp_path)


@pytest.mark.parametrize(("page", "terms"), [("selection.md", {"dose"}), ("screening.md", {"g3", "g8"})])
def test_a_pages_code_finds_its_true_terms(page, terms):
    text, variables = (Path(__file__).parents[1] / "docs" / page).read_text("utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), variables)
    assert terms <= set(variables["result"].select("bic"))
