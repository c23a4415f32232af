"""The other responses and the subsets of the rows that `posi` is given, lined up with the rows."""

from collections.abc import Callable, Container, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Booleans, Integers
from ..errors import InputError
from ..tables import Gaps, Response, Rows, Vector, as_numbers, as_table, is_name, kind_of, read_labels

WHOLE = "all"  # the name of the subset that holds every row
_MAX_VARIANTS = 10_000
_MANY_LEVELS, _LEAST_AVERAGE = 20, 4  # more levels, with fewer rows each, are a measurement's


class Other(NamedTuple):
    """A further response, with the rows that it lacks."""

    columns: Response
    gaps: Gaps


class Variants(NamedTuple):
    """Each response is `Other` columns or a function of the first. Masks go by the caller's rows."""

    responses: dict[Hashable, Other | Callable[..., Any]]
    subsets: dict[Hashable, Booleans]

    @property
    def others(self) -> dict[Hashable, Other]:
        return {name: own for name, own in self.responses.items() if isinstance(own, Other)}


def read_other_responses(given: Any, rows: Rows, first: Container[Hashable]) -> dict[Hashable, Any]:
    """The `responses` of `posi`. `first` holds the name of the call's own, which a list may repeat."""
    found: dict[Hashable, Any] = {}
    for name, value in _named(given, rows, "responses", "{'reading': 'score'} or {'log': np.log}"):
        if name in first and not isinstance(given, Mapping):
            continue
        if name is None or name in first or name in found:
            raise InputError(f"responses must have new and distinct names, but one is {name!r}. Rename it.")
        if callable(value):
            found[name] = value
            continue
        gaps: Gaps = {}
        with rows.apart(gaps):
            found[name] = Other(rows.response(value, f"responses[{name!r}]"), gaps)
    return found


def read_subsets(given: Any, rows: Rows, analysed: Integers) -> dict[Hashable, Booleans]:
    """The `subsets` of `posi`, but for the whole sample. A row with a missing label is only in that."""
    found: dict[Hashable, Booleans] = {}
    for name, value in _named(given, rows, "subsets", "{'old': table.age > 65}"):
        if rows.data is None and is_name(value) and value in rows.lead:
            value = rows.lead.select(rows.lead.locate([value]))
        with rows.apart({}):
            values = rows.column(value, f"subsets[{name!r}]").values
        masks = {name: _mask(values, name)} if isinstance(given, Mapping) else _levels(values, name, analysed)
        for label, mask in masks.items():
            if label == WHOLE and mask[analysed].all():
                continue
            if label in (None, WHOLE, *found):
                raise InputError(
                    f"subsets needs distinct names, and {WHOLE!r} is the whole sample's. Rename {label!r}."
                )
            found[label] = mask
    return found


def check_count(variants: Variants) -> None:
    """Refuse too many pairs of a response and a subset: each holds a copy of its rows."""
    if (count := (len(variants.responses) + 1) * (len(variants.subsets) + 1)) > _MAX_VARIANTS:
        raise InputError(
            f"responses and subsets make {count:,} pairs, above the limit of {_MAX_VARIANTS:,}. Use fewer, "
            "or pt.screen_responses for many responses on one model."
        )


def _named(given: Any, rows: Rows, argument: str, example: str) -> list[tuple[Hashable, Any]]:
    """The entries of a mapping, or some columns under their own names."""
    if given is None:
        return []
    if isinstance(given, Mapping):
        return list(given.items())
    if hasattr(given, "columns"):
        table = as_table(given, argument)
        return [(name, table.select([j])) for j, name in enumerate(table.names)]
    one_column = is_name(given) or (hasattr(given, "name") and not isinstance(given, pd.Index))
    parts = [given] if one_column else given
    if isinstance(parts, list | tuple | pd.Index) or getattr(parts, "dtype", np.dtype(float)).kind in "OU":
        names = [getattr(own, "name", own) for own in parts]
        if all(map(is_name, names)):
            return list(zip(names, parts, strict=True))
    raise InputError(f"{argument} must be a list of columns, or a mapping with names, such as {example}.")


def _mask(values: Vector, name: Hashable) -> Booleans:
    numbers = np.nan_to_num(as_numbers(values, name)) if kind_of(values) == "number" else np.full(1, np.nan)
    if not np.isin(numbers, (0, 1)).all():
        raise InputError(
            f"subsets[{name!r}] must be True or False in each row, as table.age > 65 is. For each level of a "
            "column, pass a list of columns: subsets=['sex']."
        )
    return numbers == 1


def _levels(values: Vector, name: Hashable, analysed: Integers) -> dict[Hashable, Booleans]:
    codes = np.full(len(values), -1)
    codes[analysed], labels = read_labels(values[analysed], name)
    if len(labels) > min(max(_MANY_LEVELS, len(analysed) / _LEAST_AVERAGE), _MAX_VARIANTS) or not len(labels):
        raise InputError(
            f"subsets holds {name!r}, which has {len(labels):,} levels in {len(analysed):,} rows. Group its "
            "values, or give masks, as in subsets={'old': table.age > 65}."
        )
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():  # a gap turns a column of codes into floats
        labels = labels.astype(np.int64)
    return {f"{name}={label}": codes == code for code, label in enumerate(labels)}
