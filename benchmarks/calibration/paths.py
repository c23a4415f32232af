"""The cells for paths, contrasts, modifiers and panels, and the tables of docs/calibration-paths.md."""

import warnings
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import posi_toolkit as pt

from .measure import reach
from .path_studies import (
    Findings,
    crossed,
    cuts,
    fits,
    interactions,
    outcomes,
    pairs,
    panel,
    panel_screen,
    policy,
    region,
    varying,
)
from .report import fill, shown

RESULTS = Path(__file__).with_name("paths.csv")
PAGE = Path(__file__).parents[2] / "docs" / "calibration-paths.md"
_LEAST_COVERAGE = 94.0
_MOST_ERROR = 6.0
_MIXED = "normal binary survival count skewed rare"

# Each group maps a cell's name to its study.
_CELLS = {
    "Responses and subsets": {
        "6 normal outcomes, 30% missing, 80 rows": partial(outcomes, "normal", 80, count=6, missing=0.3),
        "4 binary outcomes, 30% missing, 200 rows": partial(outcomes, "binary", 200, count=4, missing=0.3),
        "3 survival outcomes, 20% missing, 150 rows": partial(
            outcomes, "survival", 150, count=3, missing=0.2
        ),
        "Skewed, small subgroups, 300 rows": partial(outcomes, "skewed", 300, groups="small"),
        "The same, a fifth treated": partial(outcomes, "skewed", 300, groups="small", treated=0.2),
        "Binary, overlapping subgroups, 300 rows": partial(outcomes, "binary", 300, groups="overlapping"),
        "Rare events, small subgroups, 1,000 rows": partial(outcomes, "rare", 1000, groups="small"),
        "Survival, small subgroups, 300 rows": partial(outcomes, "survival", 300, groups="small"),
        "2 counts, overlapping subgroups, 20 clusters": partial(
            outcomes, "count", 400, count=2, groups="overlapping", clusters=20
        ),
        "Binary, 4 definitions of a dose, 200 rows": partial(outcomes, "binary", 200, definitions=4),
        "Skewed, 4 definitions of a dose, 200 rows": partial(outcomes, "skewed", 200, definitions=4),
    },
    "Several fits": {
        "6 mixed families, 150 rows": partial(fits, _MIXED, 150),
        "6 mixed families, 8 of 24 clusters treated": partial(fits, _MIXED, 480, clusters=24, treated=1 / 3),
        "18 fits of 3 families, 10 clusters": partial(
            fits, "normal binary count", 200, repeats=6, clusters=10
        ),
    },
    "Contrasts": {
        "Pairs, a level of 5 rows with twice the noise": partial(pairs, "normal", (60, 60, 30, 5), spread=2),
        "Pairs, skewed, a level of 8 rows": partial(pairs, "skewed", (60, 60, 30, 8)),
        "Pairs, binary, a level of 10 rows": partial(pairs, "binary", (100, 100, 40, 10)),
        "Pairs, survival, a level of 8 rows": partial(pairs, "survival", (60, 60, 30, 8)),
        "Pairs, counts, a level of 3 clusters": partial(pairs, "count", (12, 12, 6, 3), size=8),
        "One pair from `fit`, 6 rows with twice the noise": partial(
            pairs, "normal", (60, 60, 10, 6), spread=2, alone=True
        ),
        "Region, 4 of 200 rows with twice the noise": partial(region, "normal", 200, carriers=4, spread=2),
        "Region, binary, 12 of 300 rows": partial(region, "binary", 300, carriers=12),
        "Region, counts, 3 of 40 clusters": partial(region, "count", 320, carriers=3, size=8),
    },
    "Interactions": {
        "Normal, unequal variances, 100 rows": partial(interactions, "normal", 100, unequal=True),
        "The same, a skewed modifier, 200 rows": partial(
            interactions, "normal", 200, modifier="skewed", unequal=True
        ),
        "Skewed, 4% carriers, 500 rows": partial(interactions, "skewed", 500, carriers=0.04),
        "Binary, 5% carriers, 500 rows": partial(interactions, "binary", 500, carriers=0.05),
        "Rare events, a skewed modifier, 600 rows": partial(interactions, "rare", 600, modifier="skewed"),
        "Survival, 10% carriers, 300 rows": partial(interactions, "survival", 300, carriers=0.1),
        "3 levels, unequal variances, 200 rows": partial(
            interactions, "normal", 200, modifier="levels", unequal=True
        ),
        "3 levels, binary, 300 rows": partial(interactions, "binary", 300, modifier="levels"),
        "Counts, 30 clusters": partial(interactions, "count", 300, size=10),
    },
    "Cutpoints": {
        "Skewed, no effect, 100 rows": partial(cuts, "skewed", 100),
        "Normal, a linear trend, 100 rows": partial(cuts, "normal", 100, marker=1.5),
        "Binary, no effect, 150 rows": partial(cuts, "binary", 150),
        "Survival, no effect, 100 rows": partial(cuts, "survival", 100),
        "Binary, by an arm that works, 300 rows": partial(cuts, "binary", 300, arm=1.0),
        "Survival, a prognostic marker by arm, 200 rows": partial(cuts, "survival", 200, marker=1.5, arm=0.0),
    },
    "Fixed effects": {
        "Normal, 2,000 by 2": partial(panel, "normal", 2000, periods=2),
        "Skewed, 200 by 5, clustered": partial(panel, "skewed", 200, periods=5, clustered=True),
        "Normal, 100 by 20, clustered": partial(panel, "normal", 100, periods=20, clustered=True),
        "Counts, 1,000 strata of 2": partial(panel, "count", 1000, periods=2, strata=True),
        "Counts, 300 by 5": partial(panel, "count", 300, periods=5),
        "Counts, 100 by 20, clustered": partial(panel, "count", 100, periods=20, clustered=True),
        "Negative binomial, 500 by 3": partial(panel, "negbin", 500, periods=3),
        "Negative binomial, 500 by 12": partial(panel, "negbin", 500, periods=12),
        "Gamma, 500 by 3": partial(panel, "gamma", 500, periods=3),
        "Pseudo-Huber, 300 by 3": partial(panel, "huber", 300, periods=3),
        "Logistic, 200 by 12": partial(panel, "binary", 200, periods=12),
        "Logistic, 3,000 by 12": partial(panel, "binary", 3000, periods=12),
        "Logistic, 1,000 by 30": partial(panel, "binary", 1000, periods=30),
        "Probit, 200 by 30, clustered": partial(panel, "probit", 200, periods=30, clustered=True),
        "Probit, 1,000 by 12": partial(panel, "probit", 1000, periods=12),
        "Screen, skewed, 100 by 3": partial(panel_screen, "skewed", 100, periods=3),
        "Screen, counts, 40 by 8, clustered": partial(panel_screen, "count", 40, periods=8, clustered=True),
    },
    "Policies": {
        "2 of 50 treated": partial(policy, "normal", 2),
        "3 of 50 treated, with twice the noise": partial(policy, "normal", 3, spread=2),
        "5 of 50 treated, counts": partial(policy, "count", 5),
        "Event study, 5 of 50 treated": partial(policy, "normal", 5, events=True),
        "Event study, 20 of 50 treated": partial(policy, "normal", 20, events=True),
    },
    "Two-way clusters": {
        "10 by 10, dependence in both": partial(crossed, "normal", (10, 10), shared=(0.3, 0.3)),
        "10 by 10, in neither": partial(crossed, "normal", (10, 10), shared=(0, 0)),
        "50 by 10, in the second, counts": partial(crossed, "count", (50, 10), shared=(0, 0.5)),
        "50 by 30, in both, one logistic fit": partial(
            crossed, "binary", (50, 30), shared=(0.3, 0.3), call="fit"
        ),
        "20 by 15, in both, a screen": partial(crossed, "normal", (20, 15), shared=(0.3, 0.3), call="screen"),
        "20 by 15, in both, a logistic screen": partial(
            crossed, "binary", (20, 15), shared=(0.3, 0.3), call="screen"
        ),
    },
    # Aimed at the weaknesses that the cells above showed, or left unexamined.
    "Follow-up": {
        "Logistic, 500 by 12, clustered": partial(panel, "binary", 500, periods=12, clustered=True),
        "Logistic, 500 by 12, a slope of 2": partial(panel, "binary", 500, periods=12, slope=2.0),
        "Gamma, 1,000 by 3, unequal spread": partial(panel, "gamma", 1000, periods=3, unequal=True),
        "Negative binomial, 1,000 by 3, unequal spread": partial(
            panel, "negbin", 1000, periods=3, unequal=True
        ),
        "2 of 50 treated, with twice the noise": partial(policy, "normal", 2, spread=2),
        "Two-way, absorbed, 30 by 10, a varying slope": partial(varying, (30, 10)),
        "Skewed, subgroups of 5 to 15 of 30 clusters": partial(
            outcomes, "skewed", 300, groups="of clusters", clusters=30
        ),
    },
}


class PathCell(NamedTuple):
    group: str
    name: str
    study: Callable[..., Findings]


CELLS = [PathCell(group, *cell) for group, cells in _CELLS.items() for cell in cells.items()]


def measure(cell: PathCell, replicates: int, seed: int) -> dict[str, float]:
    """The cell's figures. Rates are percentages, of the samples that were not refused."""
    rng = np.random.default_rng([seed, zlib.crc32(f"{cell.group} {cell.name}".encode())])
    runs = []
    with warnings.catch_warnings(action="ignore", category=pt.PosiWarning), threadpool_limits(1):
        for _ in range(replicates):
            try:
                runs.append(_judge(cell.study(rng=rng)))
            except pt.InputError:
                continue
    figures = {"replicates": replicates, "refused": 100 * (1 - len(runs) / replicates)}
    if runs:
        table = pd.DataFrame(runs, dtype=float)
        reaches = table.pop("reach")
        figures["coverage"] = 100 * (reaches <= 1).mean()
        figures["width"] = 1 / (reaches.quantile(0.95) or np.nan)
        figures |= (100 * table.mean()).to_dict()
    return figures


def publish(results: pd.DataFrame) -> None:
    covers = (results.coverage >= _LEAST_COVERAGE).astype("boolean").where(results.coverage.notna())
    holds = (results.error <= _MOST_ERROR).astype("boolean").where(results.error.notna())
    summary = [
        {
            "Group": group,
            "Cells": len(own),
            "Refused": own.coverage.isna().sum(),
            "Coverage, %": f"{own.coverage.min():.1f} to {own.coverage.max():.1f}",
            "Cover 94% or more": f"{covers[own.index].sum()} of {own.coverage.count()}",
            "Largest error, %": f"{own.error.max():.1f}",
            "Err 6% or less": f"{holds[own.index].sum()} of {own.error.count()}",
        }
        for group, own in [*results.groupby("group", sort=False), ("All", results)]
    ]
    cells = {
        "Group": results.group.mask(results.group.duplicated(), ""),
        "Cell": results.name,
        "Replicates": results.replicates,
        "Coverage": shown(results.coverage, 1, covers).replace("", "refused"),
        "Width": shown(results.width, 2),
        "Unbounded": shown(results.unbounded, 1),
        "Error": shown(results.error, 1, holds),
        "Power": shown(results.power, 0),
    }
    fill(PAGE, {"summary": pd.DataFrame(summary), "cells": pd.DataFrame(cells)})


def _judge(found: Findings) -> dict[str, float]:
    intervals = found.intervals
    figures = {
        "reach": reach(intervals, np.asarray(found.targets)),
        "unbounded": np.isinf(intervals.upper - intervals.lower).mean(),
    }
    if found.p_adjusted is not None:
        rejected = np.asarray(found.p_adjusted) <= 0.05
        if found.null.any():
            figures["error"] = rejected[found.null].any()
        if not found.null.all():
            figures["power"] = rejected[~found.null].mean()
    return figures
