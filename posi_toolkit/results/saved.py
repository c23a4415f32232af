"""What the results that can be saved have in common."""

from dataclasses import dataclass
from typing import Any, Self, TypeVar

from ..errors import InputError
from ..storage import write_record
from .report import Displayed

Part = TypeVar("Part")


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


def needed(part: Part | None, purpose: str) -> Part:
    """A live part of a result."""
    if part is None:
        raise InputError(f"A saved result does not hold {purpose}. Load it with data= to have that.")
    return part
