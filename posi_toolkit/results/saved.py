"""What the results that can be saved have in common."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from ..engine import Status
from ..errors import InputError
from ..inference import Estimates
from ..storage import write_record
from .report import Displayed

Part = TypeVar("Part")
_SAME_FIT = 1e-5  # a refit on another machine is far nearer than this, against the estimate and its error


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Saved(Displayed):
    """Its fields are numbers and labels, but for those that are `live`, which a loaded result lacks."""

    def save(self, path: Any) -> None:
        """Write the result to one small file, for `load`. It holds nothing about any single row.

        Parameters
        ----------
        path : str or Path
            Any file there is replaced whole, or not at all.
        """
        write_record(path, self._for_saving())

    def _for_saving(self) -> Self:
        """The same, with whatever a file must hold computed."""
        return self

    def _with_data(self, data: Any, arguments: Mapping[str, Any]) -> Self:
        """The same, with its live fields made again."""
        raise InputError(f"A {type(self).__name__} refits nothing, so it takes no data. Load it without.")


def needed(part: Part | None, purpose: str) -> Part:
    """A live part of a result."""
    if part is None:
        raise InputError(
            f"A saved result does not hold {purpose}. Load it with its data: load(path, data=...)."
        )
    return part


def check_refit(saved: Estimates, now: Estimates) -> None:
    """Refuse estimates that differ from those saved. Any with a status may."""
    scale = np.abs(saved.estimate) + np.nan_to_num(saved.std_error, posinf=0.0)
    if not ((np.abs(saved.estimate - now.estimate) <= _SAME_FIT * scale) | (saved.status != Status.OK)).all():
        raise another_model()


def another_model() -> InputError:
    """The refusal of the right values under the wrong model, which a fingerprint cannot see."""
    return InputError(
        "data holds the analysed values, but they no longer give the saved model. Check the order of its "
        "columns and of any factor's levels, and any function, family or variable that the call used."
    )
