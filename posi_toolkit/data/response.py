"""The response: checked against its family and coded as numbers, and any other forms of it."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..arrays import Floats, Integers
from ..errors import InputError, NothingToFit, listed
from ..losses import Family, SingleIndex
from ..models import Design, Sample, once_each, repeated
from ..models.limits import extreme_units, rescale
from ..tables import Column, Response, as_table, encode_labels, finite_numbers, is_factor, read_labels

_PAIRS = [("no", "yes"), ("false", "true"), ("negative", "positive"), ("0", "1"), ("0.0", "1.0")]
_MEANINGS = {word: meaning for pair in _PAIRS for meaning, word in enumerate(pair)}
_TIED_WITHIN = np.finfo(float).eps ** 0.5  # R's tolerance, in timefix
_LAST_DIGITS = 1e-14
_SINGLE_ROUNDING = 1e-6  # of a proportion that was held as float32


def code_response(column: Column, family: Family) -> tuple[Floats, Hashable | None]:
    """The response as numbers, and the level that counts as 1 if it was not a number."""
    name, values, _ = column
    if family.proportions and is_factor(values):
        y, event = _code_event(column)
    else:
        y = finite_numbers(values, name)
        event = True if family.proportions and infer_dtype(values) == "boolean" else None
    if isinstance(family, SingleIndex):
        family.check_response(y)
    if extreme_units(size := np.abs(y).max(keepdims=True)).any():
        raise rescale(name, size[0])
    return y, event


def _code_event(column: Column) -> tuple[Floats, Hashable | None]:
    """Labels as 0 and 1, and the one that is 1. Alphabetical order says nothing of which that is."""
    name, values, _ = column
    codes, levels = encode_labels(values, name)
    ranked = None
    if isinstance(values, pd.Categorical) and (values.ordered or not _is_sorted(values.categories)):
        ranked = (values.categories if len(values.categories) == 2 else levels).tolist()
    labels = levels.tolist()
    meanings = [_meaning(label) for label in labels]
    if None not in meanings:
        if ranked is None or meanings != [1, 0]:
            event = labels[meanings.index(1)] if 1 in meanings else None
            return np.array(meanings, float)[codes], event
        problem = f"{name!r} ranks {labels[1]!r} above {labels[0]!r}, so either could be the event"
    elif ranked is not None and len(ranked) == 2:
        return np.array([label == ranked[1] for label in labels], float)[codes], ranked[1]
    elif len(labels) == 2:
        problem = f"{name!r} holds {labels[0]!r} and {labels[1]!r}, and nothing says which is the event"
    else:
        read_labels(values, name)
        odd = sorted(labels, key=lambda label: _meaning(label) is not None)
        problem = f"A binary response needs two levels, but {name!r} has {len(labels):,}: {listed(odd)}"
    spelled = str(name) if str(name).isidentifier() else f"`{name}`"
    comparisons = " or ".join(f"{spelled} == {label!r}" for label in labels[:2])
    raise InputError(
        f"{problem}. Compare it with the label that is, as in {comparisons}. "
        "In a formula, put that inside I() or Surv()."
    )


def _meaning(label: Hashable) -> int | None:
    return _MEANINGS.get(str(label).strip().casefold())


def _is_sorted(categories: pd.Index) -> bool:
    """Whether categories are in an order that a reader, and not a person, may have given them."""
    texts = [str(label).casefold() for label in categories]
    return categories.is_monotonic_increasing or texts == sorted(texts)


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
    uneven = np.abs(y * trials - successes) > _SINGLE_ROUNDING * trials
    if uneven.any():
        row = uneven.argmax()
        raise InputError(
            f"With trials=, the response is successes / trials, but {y[row]:g} of {trials[row]:g} trials "
            "is not a whole number. Pass the unrounded proportion, or use weights= instead."
        )
    counts = np.column_stack([successes, trials - successes]).ravel()
    used = np.flatnonzero(counts)
    return used // 2, 1.0 - used % 2, counts[used]


def code_survival(parts: Response) -> tuple[Floats, Hashable | None, Floats, Floats | None]:
    """The event indicator and any label that marks an event, then the stop and start times."""
    indicator = parts["event"]
    if is_factor(indicator.values):
        event, label = _code_event(indicator)
    else:
        event, label = finite_numbers(indicator.values, indicator.name), None
    times = [finite_numbers(own.values, own.name) for role, own in parts.items() if role != "event"]
    stop, *entry = _tie_rounded(np.array(times))
    start = entry[0] if entry else None
    other = event[(event != 0) & (event != 1)]
    if len(other):
        remedy = "It looks coded 1/2: pass event == 2" if np.isin(event, (1, 2)).all() else "Recode it"
        raise InputError(
            f"The event indicator {indicator.name!r} holds {other[0]:g}, but must be 1 for an event "
            f"and 0 for a censored row. {remedy}. The order is Surv(time, event, start=)."
        )
    if not event.any():
        raise NothingToFit(
            f"There are no events: {indicator.name!r} marks every row as censored. Code events as 1."
        )
    if start is not None and (empty := stop <= start).any():
        raise InputError(
            f"Each stop time must be after its start, but stop <= start in {empty.sum():,} of the rows, "
            f"such as ({start[empty][0]:g}, {stop[empty][0]:g}]. Correct or remove them."
        )
    if start is None and stop.min() < -_TIED_WITHIN * min(abs(stop.max()), 1.0):
        raise InputError(
            f"The follow-up {parts['time'].name!r} holds {stop.min():g}, but cannot be negative. Set a "
            "missing code to NaN. For times from another origin, give each row's entry as start=."
        )
    return event, label, stop, start


def _tie_rounded(times: Floats) -> Floats:
    """Make times equal where they differ only by rounding, as 60.3 - 60.1 and 0.2 do."""
    distinct = np.unique(times)
    sizes = np.abs(distinct)
    # Unlike R's scale, this one ties neither tiny units, nor seconds since 1970, nor all below an outlier.
    scale = np.minimum(np.maximum(sizes, np.median(sizes)), distinct[-1] - distinct[0])
    apart = np.r_[True, np.diff(distinct) > (_TIED_WITHIN * scale + _LAST_DIGITS * sizes)[1:]]
    earliest = distinct[apart][np.cumsum(apart) - 1]
    moved = pd.Index(distinct[~apart]).get_indexer(times.ravel()).reshape(times.shape)
    tied = times.copy()
    tied[moved >= 0] = earliest[~apart][moved[moved >= 0]]
    return tied


def transformed(design: Design, name: Hashable, transform: Callable[..., Any]) -> Design:
    """The design with a function of its response."""
    if not isinstance(design.sample.family, SingleIndex):
        raise InputError(
            f"responses[{name!r}] is a function, which does not apply to Cox models or matched sets. "
            "Give its columns."
        )
    return design.with_sample(
        y=_transformed(design.sample, transform, f"responses[{name!r}]"), response=str(name)
    )


@np.errstate(all="ignore")
def _transformed(sample: Sample, transform: Callable[..., Any], label: str) -> Floats:
    if sample.counts is not None and not isinstance(transform, np.ufunc):
        return once_each(_transformed(repeated(sample, label), transform, label), sample.counts, label)
    found = transform(sample.y.copy())
    if isinstance(found, pd.Series | pd.DataFrame) and _is_labelled(found, sample, transform):
        if not (found.index.is_unique and sample.index.isin(found.index).all()):
            raise InputError(
                f"{label} returned a Series whose index does not hold each analysed row's label once. "
                "Give it the data's index, or return an array in the order of its argument."
            )
        found = found.reindex(sample.index)
    table = as_table(np.atleast_1d(found) if np.isscalar(found) else found, label)
    if (table.length, table.width) != (len(sample), 1):
        raise InputError(f"{label} must give one finite number for each value of the response.")
    return code_response(Column(label, table.column(0)), sample.family)[0]


def _is_labelled(found: Any, sample: Sample, transform: Callable[..., Any]) -> bool:
    """Whether a result needs aligning. In ``pd.Series(y).rank()``, the index only numbers the array."""
    if found.index.equals(sample.index):
        return False
    numbered = found.index.equals(pd.RangeIndex(len(sample)))
    # Values that follow the array's order move with it.
    return not numbered or found.rank().equals(transform(sample.y[::-1].copy()).rank())
