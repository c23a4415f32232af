"""The result of `split_posi`."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..arrays import Integers
from .posi import PosiResult
from .report import Report
from .saved import needed
from .screen import ScreenResult


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SplitResult(PosiResult):
    """A `PosiResult` on the rows that the screen did not see.

    Attributes
    ----------
    screen : ScreenResult
        The screen of the first part.
    """

    screen: ScreenResult
    _n_covariates: int
    _n_screened: int

    @property
    def kept(self) -> list[Any]:
        """The features that the screen passed on, strongest first."""
        return [term.name for term in self._space.terms[self._n_covariates :]]

    @property
    def screen_rows(self) -> Integers:
        """The positions in the data of the first part's rows."""
        return np.unique(needed(self.screen._collections, "the rows")[0].design.sample.rows)

    @property
    def inference_rows(self) -> Integers:
        """Those of the second part's."""
        return np.unique(needed(self._collections, "the rows")[0].design.sample.rows)

    def _overview(self, level: float | None = None) -> Report:
        overview = super()._overview(level)
        screened = f"{self.screen.n_models:,} features to {len(self.kept):,}"
        screened += f", on {self._n_screened:,} other rows"
        return replace(overview, facts={**overview.facts, "Screened": screened})

    def _for_saving(self) -> Self:
        return replace(super()._for_saving(), screen=self.screen._for_saving())
