"""The results' pictures. Each draws on an Axes, or on a new figure, and returns the Axes."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Booleans, Floats
from .certificates import LIMIT
from .data import WHOLE
from .inference import Maxima, pointwise_critical
from .tolerances import TINY

try:
    from matplotlib import pyplot, ticker, transforms
except ImportError as error:
    raise ImportError("Plots need matplotlib: pip install 'posi_toolkit[plot]'.") from error

# Okabe and Ito's colours, which stay apart for colour-blind readers and in grey.
_BLUE, _MIDDLE, _PALE, _ORANGE, _GREY = "#0072B2", "#74B4DA", "#B9DCF0", "#D55E00", "#8C8C8C"
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_NOTICE: dict[str, Any] = {"ha": "center", "backgroundcolor": "white"}
_STEPS = [1, 2, 5, 10]
_RASTER = 2000
_TELLING = 0.9  # a larger adjusted p-value says little of how many tests it allows for
_MAX_CHOICES = 30


def intervals(
    table: pd.DataFrame, units: Floats, level: float, ax: Any, kind: str = "after selection"
) -> Any:
    """One model's simultaneous and naive intervals, for a change of `units` in each covariate."""
    ax = _axes(ax, min(1.3 + 0.36 * max(len(table), 1), 20))
    rows, bounded = np.arange(len(table)), np.isfinite(table.lower.to_numpy())
    shown = table[bounded].drop(columns="status").mul(units[bounded], axis=0)
    ax.axvline(0, color=_GREY, linewidth=0.8)
    label = f"{_percent(level)} {kind}"
    ax.hlines(rows[bounded], shown.lower, shown.upper, color=_BLUE, linewidth=1.6, label=label)
    label = f"{_percent(level)} naive"
    naive = shown.naive_lower, shown.naive_upper
    ax.hlines(rows[bounded], *naive, color=_PALE, linewidth=8, zorder=1, label=label)
    ax.plot(shown.estimate, rows[bounded], "o", color=_BLUE, markersize=5)
    for row in rows[~bounded]:
        place = {"transform": ax.get_yaxis_transform(), "va": "center", **_NOTICE}
        ax.text(0.5, row, f"unbounded: {table.status.iloc[row]}", color=_ORANGE, fontsize="small", **place)
    if table.empty:
        ax.text(0.5, 0.5, "No terms were selected", transform=ax.transAxes, **_NOTICE)
    labels = [
        str(name) if unit == 1 else f"{name} (per {unit:.3g})"
        for name, unit in zip(table.index, units, strict=True)
    ]
    ax.set_yticks(rows, labels, **_AS_TEXT)
    ax.set(ylim=(max(len(table), 1) - 0.4, -0.6), xlabel="Coefficient")
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return _finish(ax)


def curve(table: pd.DataFrame, choices: Sequence[Hashable], name: Hashable, level: float, ax: Any) -> Any:
    """The sorted estimates with their bands and, below them, the choices of each specification."""
    shown = choices if len(choices) <= _MAX_CHOICES else ()
    marks = [(str(term), [term in model for model in table.model]) for term in shown]
    for axis, title in ("coefficient", "Focus"), ("response", "Response"), ("subset", "Rows"):
        names = table[axis].map(str) if axis in table else pd.Series([], dtype=object)
        levels = sorted(set(names), key=lambda own: (own != WHOLE, own))
        marks += [(f"{title}: {own}", list(names == own)) for own in levels if len(levels) <= _MAX_CHOICES]
    ax = _axes(ax, 3.4 + 0.17 * len(marks))
    count, many = len(table), len(table) > _RASTER
    ends = np.r_[0.0, table.lower, table.upper, table.estimate]
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    span = (high - low) or 1.0
    low, high = low - 0.04 * span, high + 0.04 * span
    edges = np.arange(count + 1) + 0.5

    def steps(column: str) -> Floats:
        values = np.clip(table[column].where(table.estimate.notna()).to_numpy(), low, high)
        return np.r_[values, values[-1]]

    band: dict[str, Any] = {"step": "post", "linewidth": 0, "rasterized": many}
    for prefix, colour, kind in ("", _PALE, "simultaneous"), ("naive_", _MIDDLE, "naive"):
        limits = steps(f"{prefix}lower"), steps(f"{prefix}upper")
        ax.fill_between(edges, *limits, color=colour, label=f"{_percent(level)} {kind}", **band)
    ax.step(edges, steps("estimate"), where="post", color="black", linewidth=1.3, label="Estimate")
    ax.axhline(0, color=_ORANGE, linewidth=0.9)

    pitch = 0.068 * span
    heights = low - pitch * (1 + np.arange(len(marks)))
    bottom = low - pitch * (len(marks) + 0.7) if marks else low
    if marks:
        present = np.array([own for _, own in marks], float)
        stripes = np.repeat(present, 4, axis=0) * np.tile([0, 1, 1, 0], len(marks))[:, None]
        extent = (0.5, count + 0.5, heights[-1] - pitch / 2, heights[0] + pitch / 2)
        smoothing = {"interpolation": "antialiased" if count > 500 else "none"}
        ax.imshow(stripes, cmap="Greys", vmin=0, vmax=1.3, extent=extent, aspect="auto", **smoothing)
    ticks = ticker.MaxNLocator(6, steps=_STEPS).tick_values(low, high)
    ax.set_yticks(ticks[(ticks >= low) & (ticks <= high)])
    ax.set_yticks(heights, [label for label, _ in marks], minor=True, fontsize="small", **_AS_TEXT)
    ax.tick_params(axis="y", which="minor", length=0)
    ax.spines["left"].set_bounds(low, high)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(8, integer=True, steps=_STEPS))
    unfitted = f"; the last {table.estimate.isna().sum():,} have none" if table.estimate.isna().any() else ""
    ax.set(
        xlim=(0.5, count + 0.5), ylim=(bottom, high), xlabel=f"Specification, by rank of estimate{unfitted}"
    )
    ax.set_ylabel(f"Coefficient of {name}", **_AS_TEXT)
    # Beside the curve's own numbers, however long the names below them are.
    beside = transforms.offset_copy(ax.get_yaxis_transform(), ax.figure, x=-46, units="points")
    ax.yaxis.set_label_coords(0, (low + high) / 2, beside)
    return _finish(ax)


def features(table: pd.DataFrame, selected: Booleans | None, alpha: float, ax: Any) -> Any:
    """Each feature's p-value in the order given, with a line between those selected and the rest.

    Where the raw p-values of the two groups overlap, as resampling allows, the adjusted ones are shown.
    """
    ax = _axes(ax, 3.6)
    places, tested = np.arange(1, len(table) + 1), table.statistic.notna().to_numpy()
    chosen = np.zeros(len(table), bool) if selected is None else selected
    raw, adjusted = -np.log10(np.maximum(table[["p_value", "p_adjusted"]].to_numpy(), TINY)).T
    heights, line, what = raw, -np.log10(alpha / max(tested.sum(), 1)), "p-value"
    if raw[~chosen].max(initial=0.0) >= raw[chosen].min(initial=np.inf):
        heights, line, what = adjusted, -np.log10(alpha), "adjusted p-value"
    dots, rest = _dots(table) | {"marker": "o"}, tested & ~chosen
    ax.plot(places[rest], heights[rest], color=_GREY, markersize=2.6, alpha=0.6, **dots)
    if chosen.any():
        label = f"{chosen.sum():,} selected"
        ax.plot(places[chosen], heights[chosen], color=_BLUE, markersize=4, label=label, **dots)
    if selected is None:
        ax.axhline(line, color=_ORANGE, linewidth=1, linestyle="--", label=f"Bonferroni at {_percent(alpha)}")
    else:
        strongest = table.iloc[raw.argmax()]
        if (
            what == "p-value"
            and not chosen.any()
            and 0 < strongest.p_value <= strongest.p_adjusted < _TELLING
        ):
            # Correlated features count for fewer tests than Bonferroni's line assumes.
            tests = np.log1p(-strongest.p_adjusted) / np.log1p(-strongest.p_value)
            line = -np.log10(alpha / tests)
        # Step-down has no fixed cut: any line between the two groups gives the same selection.
        # So draw the one nearest to the usual place that is clear of both.
        below = heights[~chosen].max(initial=0.0)
        above = heights[chosen].min() if chosen.any() else max(2 * line, 1.2 * below)
        label = f"Family-wise error {_percent(alpha)}" + ("" if chosen.any() else "; none selected")
        line = np.clip(line, *np.quantile([below, above], [0.1, 0.9]))
        ax.axhline(line, color=_ORANGE, linewidth=1, label=label)
    ax.margins(x=0.01, y=0.1)
    top, named = ax.get_ylim()[1], list[int]()
    for j in np.flatnonzero(chosen)[np.argsort(-raw[chosen])][:6]:
        if all(abs(j - m) > 0.25 * len(table) or abs(heights[j] - heights[m]) > 0.06 * top for m in named):
            right = j < 0.8 * len(table)
            place = {"textcoords": "offset points", "ha": "left" if right else "right", "fontsize": "small"}
            point, shift = (places[j], heights[j]), (4 if right else -4, 2)
            ax.annotate(str(table.index[j]), point, shift, **place, **_AS_TEXT)
            named.append(j)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(8, integer=True, steps=_STEPS))
    ax.set(ylim=(0, top), xlabel="Feature, in the order given", ylabel=r"$-\log_{10}$ " + what)
    return _finish(ax)


def maxima(drawn: Maxima, level: float, ax: Any) -> Any:
    """The bootstrap's largest statistics, on the scale of the widest group, with the critical values."""
    ax, group = _axes(ax, 3.2), drawn.widest(level)
    values = drawn.centre[group] + drawn.spread[group] * drawn.values
    ax.hist(values, bins=40, density=True, color=_PALE, edgecolor="white", linewidth=0.4)
    naive, critical = pointwise_critical(level), drawn.critical(level, group)
    ax.axvline(naive, color=_GREY, linestyle="--", label=f"{_percent(level)} naive: {naive:.2f}")
    ax.axvline(critical, color=_BLUE, label=f"{_percent(level)} simultaneous: {critical:.2f}")
    ax.set(xlabel=f"Largest standardised error in each of {len(values):,} draws", ylabel="Density")
    return _finish(ax)


def condition(table: pd.DataFrame, ax: Any) -> Any:
    """Each model's valid condition against its limit: by model size, or by feature for a screen."""
    ax = _axes(ax, 3.6)
    values = table.condition.to_numpy()
    if "model" in table:
        # The golden ratio spreads the models of one size evenly, with no randomness.
        places = table.model.map(len).to_numpy() + 0.5 * (np.arange(len(table)) * 0.618034 % 1 - 0.5)
        ax.set_xlabel("Terms in the model")
    else:
        places = np.arange(1.0, len(table) + 1)
        ax.set_xlabel(f"{'Fit' if 'fit' in table else 'Feature'}, in the order given")
    finite = np.r_[LIMIT, values[np.isfinite(values)]]
    if finite.min() > 0 and finite.max() > 20 * finite.min():
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
    else:
        ax.update_datalim([(places[0], 0.0)])
    heights = np.minimum(values, 1.3 * finite.max())
    dots = _dots(table) | {"alpha": 0.75, "markersize": 2.6 if len(table) > 300 else 4.5}
    for own, verdict, colour, marker in [
        (values <= LIMIT, "hold", _BLUE, "o"),
        ((values > LIMIT) & np.isfinite(values), "miss", _ORANGE, "o"),
        (np.isinf(values), "unbounded", _ORANGE, "^"),
    ]:
        if own.any():
            label = f"{own.sum():,} {verdict}"
            ax.plot(places[own], heights[own], color=colour, marker=marker, label=label, **dots)
    ax.axhline(LIMIT, color="black", linewidth=0.9, linestyle="--", label="Limit")
    ax.xaxis.set_major_locator(ticker.MaxNLocator(10, integer=True, steps=_STEPS, min_n_ticks=1))
    ax.set_ylabel("Curvature condition")
    return _finish(ax)


def _dots(table: pd.DataFrame) -> dict[str, Any]:
    return {"linestyle": "", "markeredgewidth": 0, "rasterized": len(table) > _RASTER}


def _axes(ax: Any, height: float) -> Any:
    ax = pyplot.subplots(figsize=(6.4, height), layout="constrained")[1] if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _finish(ax: Any) -> Any:
    """Make room above the data for the legend, so that it hides nothing."""
    share = min(0.38 / ax.bbox.height * ax.figure.dpi, 0.3)
    scale = ax.yaxis.get_transform()
    bottom, top = scale.transform(ax.get_ylim())
    ax.set_ylim(*scale.inverted().transform([bottom, bottom + (top - bottom) / (1 - share)]))
    for line in ax.lines:
        if line.get_transform() is ax.get_xaxis_transform(which="grid"):
            line.set_ydata([0, 1 - share])
    style = {"edgecolor": "0.85", "fancybox": False, "fontsize": "small"}
    ax.legend(loc="upper left", ncols=4, borderaxespad=0.3, columnspacing=1.4, handlelength=1.6, **style)
    return ax


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"
