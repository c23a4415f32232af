"""The code in the manual runs, its links lead somewhere, and its reference matches the package."""

import inspect
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import posi_toolkit as pt

DOCS = Path(__file__).parents[1] / "docs"
REFERENCE = (DOCS / "api.md").read_text(encoding="utf-8")
CALLS = ["fit", "posi", "screen"]
CLASSES = [
    "FitResult",
    "PosiResult",
    "ScreenResult",
    "SimultaneousResult",
    "Region",
    "Curve",
    "Condition",
    "Certificate",
    "Deletions",
]


@pytest.mark.parametrize(
    "page",
    [
        "custom-loss.md",
        "data.md",
        "families.md",
        "responses.md",
        "forking-paths.md",
        "panels.md",
        "saving.md",
    ],
)
def test_a_pages_code_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    assert any("assert" in block for block in blocks)
    exec(compile("\n".join(blocks), page, "exec"), {"__name__": "manual"})


def quoted(text):
    """The name that opens each piece of code: `plot(kind=)` gives plot. Dotted paths are left out."""
    return {name for code in re.findall(r"`([^`]*)`", text) for name in re.findall(r"^(\w+)(?:[(=]|$)", code)}


def table_rows(page):
    """The cells of each row of each table, after its section's heading and its table's first header."""
    for section in page.split("\n## "):
        heading = section.partition("\n")[0]
        for table in re.findall(r"(?:^\|.*\n?)+", section, re.MULTILINE):
            header, _, *rows = ([cell.strip() for cell in row.split("|")[1:-1]] for row in table.splitlines())
            for cells in rows:
                yield heading, header[0], cells


def listed(page):
    """What the reference lists for the package ("pt"), and for each call and class.

    Only an entry counts. A mention in the explanation of another entry does not.
    """
    names = defaultdict(set)
    for heading, header, cells in table_rows(page):
        entries = quoted(cells[0])
        if header in ("Call", "Name"):
            names["pt"] |= entries
            for call, arguments in re.findall(r"`(\w+)\((.*?)\)`", cells[0]):
                names[call] |= set(re.findall(r"(?:^|, )(\w+)", arguments))
        elif header == "Arguments":
            for call in CALLS if cells[1] == "all" else quoted(cells[1]):
                names[call] |= entries
        else:
            owners = entries if header == "Class" else quoted(header) or quoted(heading)
            names["pt"] |= owners
            for owner in owners:
                names[owner] |= quoted(cells[1]) if header == "Class" else entries
    # The text between the tables of calls and of arguments gives the arguments that replace (X, y).
    text = re.search(r"^\| Call \|.*?\n\n(.*?)^\| Arguments \|", page, re.DOTALL | re.MULTILINE)[1]
    for call in CALLS:
        names[call] |= set(re.findall(r"`(\w+)=`", text))
    return names


@pytest.fixture(scope="module")
def public():
    """What the package, and each call and class, has. Instances show attributes that their classes do not."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), rng.normal(size=60)
    fit, posi, screen = pt.fit(X, y), pt.posi(X, y, focus="x0", rng=0), pt.screen(X, y, rng=0)
    parts = [posi.region(["x0"]), posi.curve(), posi.condition, fit.certify([0, 0, 0]), fit.leave_one_out()]
    names = {"pt": set(pt.__all__)}
    for call in CALLS:
        names[call] = set(inspect.signature(getattr(pt, call)).parameters)
    for result in [fit, posi, screen, pt.simultaneous([fit], rng=0), *parts]:
        names[type(result).__name__] = {name for name in dir(result) if not name.startswith("_")}
    return names


@pytest.mark.parametrize("owner", ["pt", *CALLS, *CLASSES])
def test_the_reference_lists_every_public_name(public, owner):
    assert sorted(public[owner] - listed(REFERENCE)[owner]) == []


@pytest.mark.parametrize("owner", ["pt", *CALLS, *CLASSES])
def test_every_name_in_the_reference_exists(public, owner):
    assert sorted(listed(REFERENCE)[owner] - public[owner]) == []


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("`radius`", "radius", {"Region": {"radius"}}),
        ("`radius`", "`radius`, `volume()`", {"Region": {"volume"}}),
        ("`refitted`, `status`", "`refitted`", {"Deletions": {"status"}}),
        ("`flagged`", "", {f"{own}Result": {"flagged"} for own in ("Posi", "Screen", "Simultaneous")}),
        ("| `multipliers` |", "| | `multipliers`", {"FitResult": {"multipliers"}}),
        ("| `adjust` | `screen` |", "| `adjust` | `posi` |", {"posi": {"adjust"}, "screen": {"adjust"}}),
        ("| `InputError` |", "| InputError |", {"pt": {"InputError"}}),
    ],
)
def test_an_entry_counts_only_as_code_in_its_own_place(public, old, new, changes):
    before, after = listed(REFERENCE), listed(REFERENCE.replace(old, new))
    assert {name: before[name] ^ after[name] for name in public if before[name] != after[name]} == changes


def test_links_lead_somewhere():
    pages = [DOCS.parent / "README.md", *DOCS.glob("*.md"), *DOCS.parent.glob("vignettes/*.md")]
    for page in pages:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}
