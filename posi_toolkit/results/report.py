"""Text and HTML for results. Every name is escaped, so users' text stays text."""

import html
import textwrap
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..engine import EXPLANATIONS
from ..inference import Estimates
from ..models import Sample

_WIDTH = 100
_TABLE_STYLE: dict[str, Any] = {"float_format": "{:.4g}".format, "max_rows": 60, "index_names": False}
_MAX_NAMED, _MAX_DESCRIBED = 8, 12
_FEW_DF = 10


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A summary that prints in a terminal and renders in a notebook.

    Examples
    --------
    >>> from posi_toolkit.results.report import Report
    >>> Report("A title", {"Rows": "12"}, notes=["A note."])
    A title
      Rows  12
    <BLANKLINE>
    A note.
    """

    title: str
    facts: Mapping[str, str]
    table: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        width = max(map(len, self.facts), default=0)
        indents = {name: f"  {name:<{width}}  " for name in self.facts}
        wrap = partial(textwrap.fill, width=_WIDTH, subsequent_indent=" " * (width + 4))
        facts = [wrap(value, initial_indent=indents[name]) for name, value in self.facts.items()]
        parts = ["\n".join([self.title, *facts])]
        if self.table is not None:
            parts.append(self.table.to_string(**_TABLE_STYLE))
        if self.notes:
            parts.append("\n".join(textwrap.fill(note, _WIDTH) for note in self.notes))
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        left = ' style="text-align: left"'
        facts = "".join(
            f"<tr><th{left}>{html.escape(name)}</th><td{left}>{html.escape(value)}</td></tr>"
            for name, value in self.facts.items()
        )
        table = "" if self.table is None else self.table.to_html(**_TABLE_STYLE)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        # These classes stop MathJax from reading a name's dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{html.escape(self.title)}</strong></p>'
            f"<table>{facts}</table>{table}{notes}</div>"
        )


class Displayed:
    """Shows a result through its `_overview`, which must be cheap."""

    def _overview(self) -> Report:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self._overview())

    def _repr_html_(self) -> str:
        return self._overview()._repr_html_()


def describe_sample(sample: Sample) -> dict[str, str]:
    """The facts that every summary starts with."""
    rows = f"{sample.n:,}"
    if sample.counted:
        rows += f" (the counts of {len(np.unique(sample.rows)):,})"
    if sample.family.survival:
        rows += f" with {int((sample.y > 0).sum()):,} events"
    if sample.has_trials:
        rows += f" with {sample.repeats.sum():,.0f} trials"
    if sample.two_way:
        sizes = (len(pd.Index(own)) for own in (sample.cluster_labels, sample.second_labels))
        rows += f" in {' by '.join(f'{size:,}' for size in sizes)} two-way clusters"
    elif sample.clustered:
        rows += f" in {sample.n_units:,} {'consecutive blocks' if sample.serial else 'clusters'}"
    if sample.strata is not None:
        rows += f", {sample.strata.max() + 1:,} strata{' as the units' if sample.strata_are_units else ''}"
    if sample.dropped:
        causes = ", ".join(f"{name} ({count:,})" for name, count in sample.missing.items())
        rows += f"; {sample.dropped:,} more left out for missing {causes}"
    event = "" if sample.event is None else f" (the event is {sample.event!r})"
    facts = {"Response": f"{sample.response}{event}", "Family": sample.family.name, "Rows": rows}
    if sample.absorbed:
        facts["Absorbed"] = ", ".join(f"{name} ({count:,} levels)" for name, count in sample.absorbed.items())
    if sample.weight_function is not None:
        facts["Weights"] = "a function of each model's covariates"
    elif sample.weights_name is not None:
        facts["Weights"] = (
            f"{sample.weights_name}, as relative weights (sampling or precision); "
            "frequencies of repeated rows go in counts="
        )
    return facts


def explain(statuses: Iterable[str]) -> list[str]:
    """A note for each status that withholds an interval."""
    withheld = [status for status in dict.fromkeys(statuses) if status in EXPLANATIONS]
    return [f"Status {status!r}: {EXPLANATIONS[status]}." for status in withheld]


def describe_flags(counts: Mapping[str, int], total: int, things: str) -> str:
    """One sentence on how many models, features or coefficients have a status, and why."""
    causes = "; ".join(f"{count:,} {status}: {EXPLANATIONS[status]}" for status, count in counts.items())
    return f"{sum(counts.values()):,} of {total:,} {things} have unbounded intervals ({causes})."


def caution(names: Iterable[Hashable], found: Estimates) -> list[str]:
    """A note on the coefficients that rest on few rows or clusters."""
    few = [str(name) for name, df in zip(names, found.df, strict=True) if df < _FEW_DF]
    shown = ", ".join(few if len(few) <= _MAX_NAMED else [*few[:_MAX_NAMED], "..."])
    note = f"Few rows or clusters carry {shown}: intervals are widened, and should be read with caution."
    return [note] if few else []


def some_of(texts: list[str]) -> str:
    """The first of some descriptions, and how many more there are."""
    return ", ".join(texts[:_MAX_DESCRIBED]) + (
        f" and {len(texts) - _MAX_DESCRIBED:,} more" if texts[_MAX_DESCRIBED:] else ""
    )
