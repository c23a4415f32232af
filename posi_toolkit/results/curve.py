"""A specification curve: one coefficient in every model that holds it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..errors import InputError
from ..inference.submodels import Submodels
from .report import Displayed, Report, explain


def covering_one(submodels: Submodels, coefficient: Any) -> Submodels:
    """The same models, reporting one coefficient: the named one, or else the only one that is covered."""
    collection = submodels.collection
    columns = np.flatnonzero(collection.covered).tolist()
    names = [submodels.design.names[column] for column in columns]
    if coefficient is None and len(names) == 1:
        coefficient = names[0]
    places = {term.name: term.columns[0] for term in collection.terms if len(term.columns) == 1}
    places |= dict(zip(names, columns, strict=True))
    column = places.get(coefficient, -1) if isinstance(coefficient, Hashable) else -1
    if column not in columns:
        raise InputError(f"A curve follows one covered coefficient. Name one of {names[:30]}.")
    only = np.arange(len(collection.covered)) == column
    return replace(submodels, fitter=replace(submodels.fitter, covered=only))


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Displayed):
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

    @classmethod
    def of(cls, submodels: Submodels, table: pd.DataFrame, level: float) -> Self:
        """The curve of models that report one coefficient, from their table."""
        collection, column = submodels.collection, int(submodels.fitter.covered.argmax())
        name = submodels.design.names[column]
        if table.empty:
            raise InputError(f"No model in the collection holds {name!r}.")
        others = {j for j, term in enumerate(collection.terms) if column not in term.columns}
        table = table.drop(columns="coefficient").sort_values("estimate", kind="stable", ignore_index=True)
        return cls(table, collection.label(others.difference(collection.forced)), name, level)

    @property
    def global_p_value(self) -> float:
        """The p-value of the hypothesis that the coefficient is zero in every specification."""
        return float(self._table.p_adjusted.min())

    def to_frame(self) -> pd.DataFrame:
        """A row a specification, by rising estimate: any response, its model, and `conf_int`'s columns."""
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
