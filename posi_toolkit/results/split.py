"""The result of `split_posi`."""

from dataclasses import dataclass, replace
from typing import Any

from ..arrays import Integers
from .posi import PosiResult
from .report import Report
from .screen import ScreenResult


@dataclass(frozen=True, eq=False, repr=False)
class SplitResult(PosiResult):
    """A `PosiResult` on the rows that the screen did not see.

    Attributes
    ----------
    screen : ScreenResult
        The screen of the first part.
    kept : list
        The features that it passed on, strongest first.
    screen_rows, inference_rows : ndarray of int
        The positions of each part's rows in the data.
    """

    screen: ScreenResult
    kept: list[Any]
    screen_rows: Integers
    inference_rows: Integers

    def _overview(self, level: float | None = None) -> Report:
        overview = super()._overview(level)
        screened = f"{self.screen.n_models:,} features to {len(self.kept):,}"
        screened += f", on {len(self.screen_rows):,} other rows"
        return replace(overview, facts={**overview.facts, "Screened": screened})
