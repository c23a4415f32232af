"""The C-condition's outcome: for each model, and over all of them."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Floats, Integers
from ..engine import STATUS_NAMES, Status
from ..sweep import Collection
from .radii import LIMIT

NEARLY_SINGULAR, NO_BOUND = len(Status), len(Status) + 1
CHECK_STATUSES = np.array([*STATUS_NAMES, "nearly singular", "no curvature bound"], object)


class Checks(NamedTuple):
    """One entry for each model. Where a model has no interval to justify, the numbers are NaN."""

    condition: Floats  # the valid condition, which holds up to `LIMIT`
    error_bound: Floats
    published_c: Floats
    radius: Floats
    row: Integers  # the sample's row that drives it, or -1
    status: Integers


class Worst(NamedTuple):
    """The model that is furthest from meeting the condition, with its label as text, and its row's label."""

    condition: float = -1.0
    model: Any = None
    text: str = ""
    row: Any = None
    radius: float = np.nan
    status: str = "ok"


@dataclass(frozen=True)
class Verdict:
    """Over some models. Two add up to that over the models of both."""

    n_failed: int
    n_skipped: int
    error_bound: float
    published_c: float
    worst: Worst

    @classmethod
    def of(cls, found: Checks, collection: Collection, part: range) -> Self:
        """Over one block of a collection."""
        m, worst = int(np.fmax(found.condition, -1.0).argmax()), Worst()
        if found.condition[m] >= 0 and collection.design.sample.family.checkable:
            row = None if found.row[m] < 0 else collection.design.sample.index[[found.row[m]]].tolist()[0]
            where = *collection.label(part[m]), row
            status = CHECK_STATUSES[found.status[m]]
            worst = Worst(float(found.condition[m]), *where, float(found.radius[m]), status)
        counts = int((found.condition > LIMIT).sum()), int(np.isnan(found.condition).sum())
        error = np.fmax.reduce(found.error_bound, initial=0.0)
        c = np.fmax.reduce(found.published_c, initial=1.0)
        return cls(*counts, float(error), float(c), worst)

    def __add__(self, other: "Verdict") -> "Verdict":
        counts = self.n_failed + other.n_failed, self.n_skipped + other.n_skipped
        bounds = max(self.error_bound, other.error_bound), max(self.published_c, other.published_c)
        return Verdict(*counts, *bounds, max(self.worst, other.worst, key=lambda own: own.condition))
