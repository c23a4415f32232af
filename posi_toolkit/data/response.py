"""Check a response against its family, and code it as numbers."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..arrays import Floats, Integers
from ..errors import InputError
from ..losses import Family, SingleIndex
from .rows import Column
from .vectors import encode_labels, finite_numbers, is_factor, listed


def code_response(column: Column, family: Family) -> tuple[Floats, Hashable | None]:
    """The response as numbers, and the level that counts as 1 if it was not a number."""
    name, values, _ = column
    if family.proportions and is_factor(values):
        y, event = _two_levels(column)
    else:
        y = finite_numbers(values, name)
        event = True if family.proportions and infer_dtype(values) == "boolean" else None
    if isinstance(family, SingleIndex):
        family.check_response(y)
    return y, event


def _two_levels(column: Column) -> tuple[Floats, Hashable]:
    name, values, _ = column
    if isinstance(values, pd.Categorical) and len(values.categories) == 2:
        codes, levels = values.codes, values.categories
    else:
        codes, levels = encode_labels(values, name)
    if len(levels) != 2:
        raise InputError(
            f"A binary response needs two levels, but {name!r} has {len(levels):,}: {listed(levels)}. "
            "Compare it with the level that is the event, to give True and False."
        )
    return codes.astype(float), levels.tolist()[1]


def refuse_bare_proportions(y: Floats, name: Hashable) -> None:
    """A share says nothing of its precision without the number of trials behind it."""
    between = y[(y != 0) & (y != 1)]
    if len(between):
        raise InputError(
            f"The response {name!r} holds the proportion {between[0]:g}, but this family needs 0 or 1. "
            "For proportions, give the number of trials in each row as trials=, or give weights=."
        )


def split_trials(y: Floats, trials: Floats) -> tuple[Integers, Floats, Floats]:
    """Each row as its successes and its failures: the source row, the response and the count."""
    successes = np.rint(y * trials)
    uneven = np.abs(y * trials - successes) > 1e-6 * trials  # allows proportions held as float32
    if uneven.any():
        row = uneven.argmax()
        raise InputError(
            f"With trials=, the response is successes / trials, but {y[row]:g} of {trials[row]:g} trials "
            "is not a whole number. Pass the unrounded proportion, or use weights= instead."
        )
    counts = np.column_stack([successes, trials - successes]).ravel()
    used = np.flatnonzero(counts)
    return used // 2, 1.0 - used % 2, counts[used]


def code_survival(parts: dict[str, Column]) -> tuple[Floats, Floats, Floats | None]:
    """The event indicator, and the stop and start times."""
    numbers = {role: finite_numbers(values, name) for role, (name, values, _) in parts.items()}
    event, stop, start = numbers["event"], numbers["time"], numbers.get("start")
    other = event[(event != 0) & (event != 1)]
    if len(other):
        remedy = "It looks coded 1/2: pass event == 2" if np.isin(event, (1, 2)).all() else "Recode it"
        raise InputError(
            f"The event indicator {parts['event'].name!r} holds {other[0]:g}, but must be 1 for an event "
            f"and 0 for a censored row. {remedy}. The order is Surv(time, event, start=)."
        )
    if not event.any():
        raise InputError(
            f"There are no events: {parts['event'].name!r} marks every row as censored. Code events as 1."
        )
    if start is not None and (empty := stop <= start).any():
        raise InputError(
            f"Each stop time must be after its start, but stop <= start in {empty.sum():,} of the rows, "
            f"such as ({start[empty][0]:g}, {stop[empty][0]:g}]. Correct or remove them."
        )
    return event, stop, start
