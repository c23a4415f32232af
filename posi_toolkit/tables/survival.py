"""The response of a survival model."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Surv:
    """A survival response, for ``family="cox"``.

    Each part is an array, a Series or the name of a column of `data`. In a formula, write
    ``Surv(time, event) ~ ...`` or ``Surv(stop, event, start=start) ~ ...``.

    Parameters
    ----------
    time : array-like or str
        When the event happened or follow-up ended. Zero and tied times are allowed, and times that
        differ only by rounding are tied.
    event : array-like or str
        1, True or "yes" for an event; 0, False or "no" for a censored row.
    start : array-like or str, optional
        For delayed entry and time-varying covariates: a row is at risk in (start, time].

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> y = pt.Surv(time=[5, 8, 3, 9, 4, 7], event=[1, 0, 1, 1, 1, 0])
    >>> model = pt.fit([0.2, 0.1, 0.9, 0.5, 0.3, 0.6], y, family="cox")
    >>> list(model.coef.index)
    ['x0']
    """

    time: Any
    event: Any
    start: Any = None

    def parts(self) -> dict[str, Any]:
        """The parts that were given, by their argument's name."""
        entry = {} if self.start is None else {"start": self.start}
        return {"time": self.time, "event": self.event} | entry
