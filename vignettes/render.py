"""Keep each vignette's page in step with its script.

``python vignettes/render.py`` checks that the pages have the scripts' text and code. With ``--write`` it
runs the scripts, or those that are named, and rewrites their pages and figures.

A vignette's docstring starts with a Markdown heading. Comments at the margin are prose, and the code
between them is shown with what it prints, warns and draws.
"""

import argparse
import ast
import contextlib
import io
import itertools
import re
import sys
import warnings
from pathlib import Path

FOLDER = Path(__file__).parent
_GENERATED = re.compile(r"```text\n.*?\n```\n\n|!\[[^\n]*\n\n", re.DOTALL)


def vignettes():
    return [path for path in sorted(FOLDER.glob("*.py")) if path.read_text("utf-8").startswith('"""# ')]


def page(script, run=lambda code: []):
    """The script as Markdown. `run` gives the paragraphs that follow a piece of code."""
    source = script.read_text("utf-8")
    tree = ast.parse(source)
    parts = [ast.get_docstring(tree)]
    lines = source.splitlines()[tree.body[0].end_lineno :]
    for prose, group in itertools.groupby(lines, lambda line: line.startswith("#")):
        text = "\n".join(line[2:] if prose else line for line in group).strip()
        if text:
            parts += [text] if prose else [f"```python\n{text}\n```", *run(text)]
    return "\n\n".join([*parts, f"Rendered from [{script.name}]({script.name}).\n"])


def is_current(script):
    rendered = script.with_suffix(".md")
    return rendered.exists() and _GENERATED.sub("", rendered.read_text("utf-8")) == page(script)


def write(script):
    from matplotlib import pyplot
    from PIL import Image

    pyplot.switch_backend("agg")
    variables, numbers = {}, itertools.count(1)
    for old in FOLDER.glob(f"{script.stem}-*.png"):
        old.unlink()

    def run(code):
        with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
            warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
            exec(compile(code, script, "exec"), variables)
        shown = "\n".join(line.rstrip() for line in printed.getvalue().rstrip().splitlines())
        parts = [f"```text\n{shown}\n```"] if shown else []
        for figure in map(pyplot.figure, pyplot.get_fignums()):
            name, picture = f"{script.stem}-{next(numbers)}.png", io.BytesIO()
            figure.savefig(picture, dpi=110)
            palette = Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
            palette.save(FOLDER / name, optimize=True)
            parts.append(f"![{figure.axes[0].get_xlabel()}]({name})")
        pyplot.close("all")
        return parts

    script.with_suffix(".md").write_text(page(script, run), "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", nargs="*", metavar="NAME")
    names = parser.parse_args().write
    if names is not None:
        for path in [FOLDER / f"{Path(name).stem}.py" for name in names] or vignettes():
            write(path)
    if stale := [path.name for path in vignettes() if not is_current(path)]:
        sys.exit(f"The pages of {stale} are out of date. Run: python vignettes/render.py --write")
