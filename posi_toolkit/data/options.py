"""The per-row arguments besides the response and the covariates."""

from typing import Any

import numpy as np

from ..arrays import Floats
from ..checks import is_whole
from ..errors import InputError
from ..losses import Family
from ..runtime import Portable
from ..tables import Column, Kept, Rows, as_numbers, as_table, finite_numbers
from .inputs import Inputs

_MOST_NAMES = 5  # a longer list of text that names no column is labels, of the wrong length
_MOST_COUNTED = 1e12


class RowOptions:
    """The options, lined up with the rows. Creating it notes the rows that they take out."""

    def __init__(self, inputs: Inputs, rows: Rows, family: Family) -> None:
        weights, trials = inputs.weights, inputs.trials
        self.serial = None if inputs.serial is False or inputs.serial is np.False_ else inputs.serial
        if inputs.cluster is not None and self.serial is not None:
            raise InputError("Give cluster= or serial=, not both. Clusters allow any dependence within them.")
        if trials is not None and not family.proportions:
            raise InputError(f"trials= is for binomial and probit responses, not family {family.name!r}.")
        if is_whole(trials) and not (rows.data and trials in rows.data):
            trials = np.full(rows.length, trials)
        self.weight_function = Portable(weights) if callable(weights) else None
        given = {"weights": None if callable(weights) else weights, "trials": trials}
        given |= {"counts": inputs.counts, "offset": inputs.offset, "interact": inputs.interact}
        self.columns = {role: rows.column(value, role) for role, value in given.items() if value is not None}
        for role in ("weights", "trials", "counts"):
            if role in self.columns:
                rows.absent |= _checked_counts(self.columns[role], role) == 0
        self.clusters = _labels(inputs.cluster, rows, "cluster")[0]
        if len(self.clusters) > 2:
            raise InputError(
                f"cluster has {len(self.clusters):,} columns, but takes one, or two for two-way clusters. "
                "Leave out any that is nested in another."
            )
        self.strata, self.strata_names = _labels(inputs.strata, rows, "strata")
        if len(self.strata) > 1 and not family.survival:
            raise InputError(
                "Several columns of strata could mean an intercept for each of their combinations, or "
                "effects that add. For combinations, join them into one column. For additive fixed effects, "
                "give them as absorb=."
            )
        self.absorb, self.absorb_names = _labels(inputs.absorb, rows, "absorb")

    @property
    def every_column(self) -> list[Column]:
        return [*self.columns.values(), *self.clusters, *self.strata, *self.absorb]

    @property
    def counts(self) -> Floats | float:
        """How many observations each of the caller's rows stands for."""
        return as_numbers(self.columns["counts"].values, "counts") if "counts" in self.columns else 1.0

    def numbers(self, role: str, kept: Kept, default: float) -> Floats:
        """A copy of one option's values on the kept rows."""
        if role not in self.columns:
            return np.full(len(kept.rows), default)
        column = kept.part_of(self.columns[role])
        return np.array(finite_numbers(column.values, column.name))


def _labels(value: Any, rows: Rows, role: str) -> tuple[list[Column], list[Any] | None]:
    """The columns of an argument that may have several, and their names in `data` if it gave those."""
    if value is None or (isinstance(value, list | tuple) and not value):
        return [], None
    parts = names = rows.names_in(value)
    if names is not None and len(names) > _MOST_NAMES and not (rows.data and names[0] in rows.data):
        parts = names = None
    if parts is None and isinstance(value, list | tuple) and any(np.ndim(own) == 1 for own in value[:2]):
        parts = None if isinstance(value[0], tuple | list) and len(value) == rows.length else list(value)
    if parts is None:
        table = as_table(value, role)
        parts = [value] if table.width == 1 else [table.select([j]) for j in range(table.width)]
    return [rows.column(part, role) for part in parts], names


def _checked_counts(column: Column, role: str) -> Floats:
    values = as_numbers(column.values, column.name)
    bad = (values < 0) | np.isinf(values)
    if role != "weights":
        bad |= (np.floor(values) < values) | (values > _MOST_COUNTED)
    if bad.any():
        allowed = "finite" if role == "weights" else f"whole numbers up to {_MOST_COUNTED:.0e}"
        raise InputError(
            f"{role} must be {allowed} and not negative, but {column.name!r} holds {values[bad][0]:g}. "
            "Correct it, or use 0 to leave a row out."
            + (" Sampling weights go in weights=." if role == "counts" else "")
        )
    return values
