"""The code in the manual runs."""

import inspect
import re
from pathlib import Path

import pytest

import posi_toolkit as pt

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("page", ["custom-loss.md", "data.md", "families.md"])
def test_a_pages_code_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    assert any("assert" in block for block in blocks)
    exec(compile("\n".join(blocks), page, "exec"), {"__name__": "manual"})


def test_the_reference_lists_every_public_name():
    reference = set(re.findall(r"\w+", (DOCS / "api.md").read_text(encoding="utf-8")))
    results = [pt.FitResult, pt.PosiResult, pt.ScreenResult, pt.Region, pt.Certificate, pt.Deletions]
    members = {name for result in results for name in dir(result) if not name.startswith("_")}
    arguments = {name for call in (pt.fit, pt.posi, pt.screen) for name in inspect.signature(call).parameters}
    assert {*pt.__all__, *members, *arguments} - reference == set()


def test_links_lead_somewhere():
    pages = [DOCS.parent / "README.md", *DOCS.glob("*.md"), *DOCS.parent.glob("vignettes/*.md")]
    for page in pages:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}
