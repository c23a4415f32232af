"""The result of `split_posi`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..arrays import Integers
from ..data import read_screen, split_counts, with_features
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
        screened = (
            f"{self.screen.n_models:,} features to {len(self.kept):,}, on {self._n_screened:,} other rows"
        )
        return replace(overview, facts={**overview.facts, "Screened": screened})

    def _for_saving(self) -> Self:
        return replace(super()._for_saving(), screen=self.screen._for_saving())

    def _with_data(self, data: Any, arguments: Mapping[str, Any]) -> Self:
        screen = self.screen._on(study := read_screen(self._recipe.again(data, arguments)[0]))
        assert screen._split is not None
        design, _, checksums = with_features(study, split_counts(study, *screen._split)[1], self.kept)
        self._recipe.check(study.recipe.covering(checksums))
        return replace(self._on({None: design}), screen=screen)
