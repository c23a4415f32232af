"""A specification curve: one coefficient in every model that holds it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listed
from ..models import Space
from .report import Report, explain
from .saved import Saved


def curve_lines(space: Space, coefficient: Any) -> list[int]:
    """The line of the named coefficient or contrast; or else the only one that each model covers."""
    columns = np.flatnonzero(space.covered).tolist()
    if coefficient is None and len(columns) == (len(space.choices[0]) if space.choices else 1):
        return columns
    columns += range(len(space.names), len(space.lines))
    names = [space.lines[column] for column in columns]
    places = {term.name: term.columns[0] for term in space.terms if len(term.columns) == 1}
    places |= dict(zip(names, columns, strict=True))
    column = places.get(coefficient, -1) if isinstance(coefficient, Hashable) else -1
    if column not in columns:
        raise InputError(f"A curve follows one covered coefficient. Name one of {listed(names, 30)}.")
    return [column]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Curve(Saved):
    """One coefficient across the specifications, with a simultaneous band, from `PosiResult.curve`.

    Attributes
    ----------
    coefficient
    level : float

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 4))
    >>> curve = pt.posi(X, X[:, 0] + rng.normal(size=300), focus="x0", rng=0).curve()
    >>> len(curve.to_frame()), curve.global_p_value < 0.001
    (8, True)
    """

    _table: pd.DataFrame
    _choices: tuple[Hashable, ...]
    coefficient: Hashable
    level: float

    @property
    def global_p_value(self) -> float:
        """The p-value of the hypothesis that the coefficient is zero in every specification."""
        return float(self._table.p_adjusted.min())

    def to_frame(self) -> pd.DataFrame:
        """A row a specification, by rising estimate: what tells it apart, and `conf_int`'s columns."""
        return self._table.copy()

    def plot(self, ax: Any = None) -> Any:
        """Draw the curve and its band above the terms of each specification. Returns the Axes."""
        from .. import plots

        return plots.curve(self._table, self._choices, self.coefficient, self.level, ax)

    def _overview(self) -> Report:
        table = self._table
        low, middle, high = table.estimate.quantile([0, 0.5, 1])

        def verdicts(lower: pd.Series, upper: pd.Series) -> str:
            return f"above zero in {(lower > 0).sum():,}, below zero in {(upper < 0).sum():,}"

        facts = {
            "Specifications": f"{len(table):,}",
            "Estimates": f"{low:.4g} to {high:.4g}, median {middle:.4g}",
            f"{100 * self.level:g}% band": verdicts(table.lower, table.upper),
            "Naive intervals": verdicts(table.naive_lower, table.naive_upper),
            "Global p-value": f"{self.global_p_value:.3g}, against zero in every specification",
        }
        return Report(f"Specification curve of {self.coefficient}", facts, notes=explain(table.status))
