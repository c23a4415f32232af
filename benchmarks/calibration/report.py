"""The tables and the figure of docs/calibration.md."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

RESULTS = Path(__file__).with_name("results.csv")
PAGE = Path(__file__).parents[2] / "docs" / "calibration.md"
_KEYS = ["task", "family", "design", "response", "rows", "n"]
_VALID_ERROR = 6.0
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7"]


def publish(results: pd.DataFrame) -> None:
    """Rewrite the page's tables, and redraw the figure."""
    goals = judge(results)
    tables = {
        "summary": _summary(results, goals),
        "intervals": _intervals(results, goals),
        "tests": _tests(results, goals),
    }
    fill(PAGE, tables)
    _figure(results).savefig(PAGE.with_suffix(".png"), dpi=130)


def fill(path: Path, tables: dict[str, pd.DataFrame]) -> None:
    """Replace what stands between each pair of markers on a page."""
    page = path.read_text(encoding="utf-8")
    for name, table in tables.items():
        before, marker, rest = page.partition(f"<!-- {name} -->")
        page = f"{before}{marker}\n\n{_markdown(table)}\n\n{rest[rest.index('<!-- end -->') :]}"
    path.write_text(page, encoding="utf-8")


def judge(results: pd.DataFrame) -> pd.DataFrame:
    """Whether each cell meets each goal, or NA where the goal does not apply."""
    tight = (results.n >= 1000) & (results.design == "normal")
    goals = {
        "coverage": (results.coverage >= 94, results.coverage.notna()),
        "width": (results.width <= np.where(tight, 1.03, 1.10), results.n >= 200),
        "error": (results.error <= _VALID_ERROR, results.error.notna()),
        "power": (results.power >= 0.9 * results.plain_power, results.plain_error <= _VALID_ERROR),
    }
    return pd.DataFrame(
        {name: met.astype("boolean").where(applies) for name, (met, applies) in goals.items()}
    )


def _summary(results: pd.DataFrame, goals: pd.DataFrame) -> pd.DataFrame:
    def spread(values: pd.Series, digits: int = 1) -> str:
        return f"{values.median():.{digits}f} ({values.min():.{digits}f} to {values.max():.{digits}f})"

    def column(own: pd.DataFrame) -> dict[str, str]:
        met = {name: f"{cells.sum()} of {cells.count()}" for name, cells in goals.loc[own.index].items()}
        valid = own[own.plain_error <= _VALID_ERROR]
        return {
            "Coverage, %": spread(own.coverage),
            "Coverage of the textbook recipe, %": spread(own.textbook_coverage),
            "Cells that cover 94% or more": met["coverage"],
            "Width against the oracle, n >= 200": spread(own.width[own.n >= 200], 2),
            "Cells within 10% of it (3% for normal designs at n = 1000)": met["width"],
            "Family-wise error, %": spread(own.error),
            "Error of the textbook recipe, %": spread(own.textbook_error),
            "Error of plain permutation, %": spread(own.plain_error),
            "Cells that err 6% or less": met["error"],
            "Power against plain permutation, where that errs 6% or less": spread(
                valid.power / valid.plain_power, 2
            ),
            "Cells with 90% of its power or more": met["power"],
        }

    groups = {group.capitalize(): column(own) for group, own in results.groupby("group", sort=False)}
    return pd.DataFrame(groups | {"All": column(results)}).reset_index(names="Median (range) over cells")


def _intervals(results: pd.DataFrame, goals: pd.DataFrame) -> pd.DataFrame:
    return _labels(results).assign(
        **{
            "Coverage": shown(results.coverage, 1, goals.coverage),
            "Width": shown(results.width, 2, goals.width),
            "Unbounded": shown(results.unbounded, 1),
            "Textbook coverage": shown(results.textbook_coverage, 1),
            "Textbook width": shown(results.textbook_width, 2),
        }
    )


def _tests(results: pd.DataFrame, goals: pd.DataFrame) -> pd.DataFrame:
    table = _labels(results).assign(
        **{
            "Error": shown(results.error, 1, goals.error),
            "Power": shown(results.power, 0, goals.power),
            "Textbook error": shown(results.textbook_error, 1),
            "Textbook power": shown(results.textbook_power, 0),
            "Plain error": shown(results.plain_error, 1),
            "Plain power": shown(results.plain_power, 0),
        }
    )
    return table[results.task == "screen"].drop(columns="Task")


def _labels(results: pd.DataFrame) -> pd.DataFrame:
    return results[["group", *_KEYS]].rename(columns=lambda name: name if name == "n" else name.capitalize())


def shown(values: pd.Series, digits: int, met: pd.Series | None = None) -> pd.Series:
    """Numbers as text, bold where they miss their goal."""
    text = values.map(f"{{:.{digits}f}}".format, na_action="ignore").fillna("")
    return text if met is None else text.where(met.fillna(True), "**" + text + "**")


def _markdown(table: pd.DataFrame) -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.astype(str).to_numpy()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _figure(results: pd.DataFrame) -> Figure:
    figure, jitter = Figure((9, 3.4), layout="constrained"), np.random.default_rng(0)
    panels = {
        "Simultaneous coverage, %": (95, {"textbook_coverage": "Textbook", "coverage": "Default"}),
        "Family-wise error of screens, %": (
            5,
            {"textbook_error": "Textbook", "plain_error": "Plain\npermutation", "error": "Default"},
        ),
    }
    for axes, (title, (nominal, methods)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for (group, own), colour in zip(results.groupby("group", sort=False), _COLOURS, strict=True):
            values = own[list(methods)].to_numpy()
            heights = np.arange(len(methods)) + jitter.uniform(-0.3, 0.3, values.shape)
            axes.scatter(values, heights, s=14, color=colour, alpha=0.7, linewidths=0, label=group)
        axes.axvline(nominal, color="black", linewidth=0.8)
        axes.set(xlabel=title, xlim=(-2, 102), yticks=range(len(methods)), yticklabels=methods.values())
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(title="A dot is a cell", frameon=False, loc="upper right")
    return figure
