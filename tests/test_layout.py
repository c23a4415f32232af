"""The rules of docs/development.md that a program can check."""

import ast
import re
from pathlib import Path

import pytest

import posi_toolkit as pt

PACKAGE = Path(pt.__file__).parent
FILES = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")
}
MANUAL = (Path(__file__).parents[1] / "docs" / "development.md").read_text("utf-8")
ROWS = re.findall(r"^\| (`.*?) \|", MANUAL.split("## Layout")[1].split("\n## ")[0], re.MULTILINE)
LAYERS = [name for row in ROWS for name in re.findall(r"`(\w+)", row)]
# These take and fill plain arrays, so they have no layout to hide.
PLAIN_KERNELS = {"kernels.digest", "kernels.gather", "kernels.maxima"}


def imported(file):
    """What a file imports: the package's own modules by their dotted path, and others by their full name."""
    for node in ast.walk(FILES[file]):
        if isinstance(node, ast.Import):
            yield from ((False, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = file.split("/")[: -node.level] if node.level else []
            for name in [node.module] if node.module else [alias.name for alias in node.names]:
                yield bool(node.level), ".".join([*base, name])


def layer(name):
    return re.split(r"[./]", name)[0]


@pytest.mark.parametrize("folder", sorted({layer(file) for file in FILES} - {"__init__"}))
def test_imports_run_one_way_and_only_the_engine_knows_the_kernels(folder):
    for file in (file for file in FILES if layer(file) == folder):
        for name in (name for own, name in imported(file) if own):
            assert LAYERS.index(layer(name)) <= LAYERS.index(folder), (file, name)
            if folder not in ("kernels", "losses", "engine"):
                assert layer(name) != "kernels" or name in PLAIN_KERNELS, (file, name)
        attributes = {node.attr for node in ast.walk(FILES[file]) if isinstance(node, ast.Attribute)}
        assert folder == "engine" or not attributes & {"workspace", "problem", "_evaluate"}, file


def test_each_librarys_internals_are_used_in_one_file():
    def users(pattern):
        return {file for file in FILES for own, name in imported(file) if not own and re.match(pattern, name)}

    assert users("formulaic") == {"formula/compat.py"}
    assert users(r"numba\.|llvmlite") == {"kernels/compile.py"}
    assert [file for file, tree in FILES.items() if "__formulaic" in ast.unparse(tree)] == [
        "formula/compat.py"
    ]


def test_only_the_sweep_loops_over_models():
    def maps(node):
        return isinstance(node, ast.Attribute) and node.attr == "map" and "runner" in ast.unparse(node.value)

    loops = {file for file, tree in FILES.items() if any(map(maps, ast.walk(tree)))}
    assert loops == {
        "sweep/sweep.py",
        "inference/moments.py",
        "certificates/deletion.py",
    }  # these two, over rows


def test_every_tolerance_has_a_name():
    functions = [
        (file, node)
        for file, tree in FILES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
    ]
    unnamed = {
        (file, node.value)
        for file, function in functions
        for node in ast.walk(function)
        if isinstance(node, ast.Constant)
        and isinstance(node.value, float)
        and node.value
        and not 1e-3 < node.value < 1e6
    }
    assert unnamed == set()
