"""Keep each vignette's page in step with its script.

``python vignettes/render.py`` runs every script, and checks that each page has its script's text, code and
output, and that its figures exist. Output may differ only as it does between machines: in padding, and by
one in the last digit of a decimal. With ``--write`` it rewrites the pages and figures of all the scripts,
or of those that are named.

A vignette's docstring starts with a Markdown heading. Comments at the margin are prose, and the code
between them is shown with what it prints, warns and draws.
"""

import argparse
import ast
import contextlib
import io
import itertools
import re
import runpy
import sys
import warnings
from decimal import Decimal
from pathlib import Path

FOLDER = Path(__file__).parent
_GENERATED = re.compile(r"```text\n.*?\n```\n\n|!\[[^\n]*\n\n", re.DOTALL)
_FIGURE = re.compile(r"^!\[.*\]\((.*)\)$", re.MULTILINE)
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]\d+)?(?!\w)")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|\w+|\S")


def scripts(folder=FOLDER):
    return [path for path in sorted(folder.glob("*.py")) if path.name != Path(__file__).name]


def vignettes(folder=FOLDER):
    return [path for path in scripts(folder) if path.read_text("utf-8").startswith('"""# ')]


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


def has_text_and_code(script):
    """Whether the page matches the script, leaving output and figures aside. This runs nothing."""
    rendered = script.with_suffix(".md")
    return rendered.exists() and _GENERATED.sub("", rendered.read_text("utf-8")) == page(script)


def page_with_output(script, save=lambda figure, path: None):
    """Run the script, and give its page. `save` receives each figure, and the path that the page links."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    pyplot.close("all")
    variables, numbers = {}, itertools.count(1)

    def run(code):
        with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
            warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
            exec(compile(code, script, "exec"), variables)
        shown = "\n".join(line.rstrip() for line in printed.getvalue().rstrip().splitlines())
        parts = [f"```text\n{shown}\n```"] if shown else []
        for figure in map(pyplot.figure, pyplot.get_fignums()):
            name = f"{script.stem}-{next(numbers)}.png"
            save(figure, script.with_name(name))
            parts.append(f"![{figure.axes[0].get_xlabel()}]({name})")
        pyplot.close("all")
        return parts

    return page(script, run)


def save_figure(figure, path):
    from PIL import Image

    picture = io.BytesIO()
    figure.savefig(picture, dpi=110)
    palette = Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    palette.save(path, optimize=True)


def write(script):
    for old in script.parent.glob(f"{script.stem}-*.png"):
        old.unlink()
    script.with_suffix(".md").write_text(page_with_output(script, save_figure), "utf-8")


def same_token(first, second):
    """Words and whole numbers must be equal. Decimals may differ by one in the last digit."""
    if not (_NUMBER.fullmatch(first) and _NUMBER.fullmatch(second)):
        return first == second
    first, second = Decimal(first), Decimal(second)
    # Tables drop trailing zeros, so the longer of the two shows which digit is the last.
    place = min(first.as_tuple().exponent, second.as_tuple().exponent)
    return abs(first - second) <= (Decimal(10) ** place if place else 0)


def same_line(first, second):
    first, second = _TOKEN.findall(first), _TOKEN.findall(second)
    return len(first) == len(second) and all(map(same_token, first, second))


def faults(script):
    """Run the script, and describe each way in which its page is out of date."""
    rendered = script.with_suffix(".md")
    if not has_text_and_code(script):
        return [f"{rendered.name} does not have the text and code of {script.name}"]
    text = rendered.read_text("utf-8")
    found = [f"{name} is missing" for name in _FIGURE.findall(text) if not script.with_name(name).exists()]
    old, new = text.splitlines(), page_with_output(script).splitlines()
    for number, (shown, printed) in enumerate(itertools.zip_longest(old, new, fillvalue=""), 1):
        if not same_line(shown, printed):
            found.append(f"{rendered.name}:{number}\n  page:   {shown}\n  script: {printed}")
            if len(old) != len(new):
                break  # the later lines are out of step
    return found


def check(folder=FOLDER):
    """Run every script, with a page or without, and give the faults of all the pages."""
    found, with_pages = [], vignettes(folder)
    for script in scripts(folder):
        if script in with_pages:
            found += faults(script)
        else:
            with contextlib.redirect_stdout(io.StringIO()):
                runpy.run_path(str(script), run_name="__main__")
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", nargs="*", metavar="NAME")
    names = parser.parse_args().write
    if names is not None:
        for path in [FOLDER / f"{Path(name).stem}.py" for name in names] or vignettes():
            write(path)
    elif stale := check():
        sys.exit("\n".join([*stale, "The pages are out of date. Run: python vignettes/render.py --write"]))
