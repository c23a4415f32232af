"""The vignettes' pages match their scripts, and the code on the analyst's pages runs."""

import re
from pathlib import Path

import pytest

from vignettes import render


@pytest.mark.parametrize("script", render.vignettes(), ids=lambda path: path.name)
def test_a_page_matches_its_script(script):
    assert render.is_current(script)


@pytest.mark.parametrize(("page", "terms"), [("selection.md", {"dose"}), ("screening.md", {"g3", "g8"})])
def test_a_pages_code_finds_its_true_terms(page, terms):
    text, variables = (Path(__file__).parents[1] / "docs" / page).read_text("utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), variables)
    assert terms <= set(variables["result"].select("bic"))
