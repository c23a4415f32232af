"""Which units of separate fits are the same: rows by their index, and clusters by their labels."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..errors import InputError
from ..models import INTERCEPT, Design, Sample
from .units import cluster_sets

_SAME_CLUSTERS = "Fit them all with one cluster=."


class FitUnits(NamedTuple):
    """A fit's units, labelled in named sets, and each row's place among them if rows must be joined."""

    labels: dict[Hashable, pd.Index]
    of_row: Integers | None = None


def matched_units(designs: Mapping[Hashable, Design]) -> list[FitUnits]:
    """The units of each fit, in sets that they share. Fits that cannot be matched are refused."""
    first, found = next(iter(designs.values())).sample, []
    earlier: dict[Hashable, Design] = {}  # one fit for each set of rows
    for name, design in designs.items():
        sample, units = design.sample, _units(design.sample)
        alike = {other: own for other, own in earlier.items() if _same_index(own.sample, sample)}
        for position, (other, own) in enumerate(earlier.items()):
            pair = f"The fits {other!r} and {name!r}"
            if (first.clusters is None) != (sample.clusters is None):
                raise InputError(
                    f"{pair} differ: only one has clusters, blocks or small strata. {_SAME_CLUSTERS}"
                )
            if sample.clusters is None and (not alike or other in alike):
                _check_rows(pair, own, design)
            elif sample.clusters is not None and (not alike or other in alike or not position):
                names = _cluster_names(pair, own, design)
                if not position:
                    units = FitUnits(dict(zip(names, units.labels.values(), strict=True)))
        earlier |= {} if alike else {name: design}
        found.append(units)
    return found


def _units(sample: Sample) -> FitUnits:
    if sample.clusters is not None:
        return FitUnits(cluster_sets(sample))
    if sample.has_trials:  # nothing pairs the successes of one response with those of another
        halves = pd.MultiIndex.from_arrays([_labels(sample), sample.y, sample.repeats])
        return FitUnits({("trials", sample.response): halves})
    in_order = isinstance(sample.caller_rows, slice)
    places = None if in_order else np.unique(sample.rows, return_inverse=True)[1]
    return FitUnits({None: _labels(sample)[sample.caller_rows]}, places)


def _labels(sample: Sample) -> pd.Index:
    """Of each row. Where the index has duplicates, only positions tell rows apart."""
    unique = sample.index[sample.caller_rows].is_unique
    return sample.index.to_flat_index() if unique else pd.Index(sample.rows)


def _same_index(one: Sample, other: Sample) -> bool:
    return one.index[one.caller_rows].equals(other.index[other.caller_rows])


def _overlap(one: Sample, other: Sample) -> tuple[Integers, Integers] | None:
    """A row of each sample for every label that they share; None if duplicates make that ambiguous."""
    mine, theirs = (np.arange(len(own))[own.caller_rows] for own in (one, other))
    if _same_index(one, other):
        return mine, theirs
    left, right = one.index[mine].to_flat_index(), other.index[theirs].to_flat_index()
    if not (left.is_unique and right.is_unique):
        return None
    places = right.get_indexer(left)
    return mine[places >= 0], theirs[places[places >= 0]]


def _check_rows(pair: str, first: Design, second: Design) -> None:
    one, other = first.sample, second.sample
    if (overlap := _overlap(one, other)) is None:
        raise InputError(
            f"{pair} have different rows, and duplicate labels in the index make their pairing ambiguous. "
            "Give the table a unique index before taking rows from it."
        )
    counts = [
        np.bincount(own.rows, own.repeats)[own.rows[rows]]
        for own, rows in zip((one, other), overlap, strict=True)
    ]
    if not (one.has_trials or other.has_trials or np.array_equal(counts[0], counts[1])):
        raise InputError(f"{pair} count the same rows differently. Fit them all with one counts=.")
    # Rows that are numbered from 0, or paired by position, may have been filtered or sorted in between.
    numbered = all(own.index.equals(pd.Index(own.rows)) for own in (one, other))
    if not numbered and one.index[one.caller_rows].is_unique:
        return
    filtered = len(overlap[0]) and _table_length(one) != _table_length(other)
    for name, left, right in _shared_columns(first, second, overlap):
        if not np.array_equal(left, right) and (filtered or np.array_equal(np.sort(left), np.sort(right))):
            raise InputError(
                f"{pair} have different values of {name!r} in rows with the same index, so those are not "
                "the same rows. Take each fit's rows from one DataFrame, without reset_index; or give "
                "separate samples labels of their own."
            )


def _table_length(sample: Sample) -> int:
    return len(sample.rows[sample.caller_rows]) + sample.dropped


def _shared_columns(
    first: Design, second: Design, overlap: tuple[Integers, Integers]
) -> list[tuple[Hashable, Floats, Floats]]:
    """Each column of both fits, with its values in each on the rows that they seem to share."""
    mine, theirs = _plain_columns(first), _plain_columns(second)
    return [(name, own[overlap[0]], theirs[name][overlap[1]]) for name, own in mine.items() if name in theirs]


def _plain_columns(design: Design) -> dict[Hashable, Floats]:
    """Those that no function computed: one such as center(x) changes with the rows."""
    columns = dict(zip(design.own_names, design.columns, strict=False))
    columns.pop(INTERCEPT, None)
    if not design.sample.has_trials:
        columns[design.sample.response] = design.sample.y
    return {name: values for name, values in columns.items() if "(" not in str(name)}


def _cluster_names(pair: str, earlier: Design, later: Design) -> list[Hashable]:
    """For each of a fit's sets of clusters, the name of the same set in an earlier one."""
    first, sample = earlier.sample, later.sample
    overlap, sizes = _overlap(first, sample), {len(np.unique(own.rows)) for own in (first, sample)}
    same_rows = overlap is not None and sizes == {len(overlap[0])}
    if overlap is not None and len(overlap[0]) and (shared := _shared_columns(earlier, later, overlap)):
        same_rows |= all(np.array_equal(left, right) for _, left, right in shared)
    known, found = _labels_by_row(first), []
    for name, labels in _labels_by_row(sample).items():
        agreeing = [
            other
            for other, theirs in known.items()
            if overlap is not None and len(overlap[0]) and theirs[overlap[0]].equals(labels[overlap[1]])
        ]
        # Other rows, such as a person's several visits, are matched through their clusters alone.
        by_name = name in known and not same_rows and not (first.serial or sample.serial)
        found += agreeing[:1] or [name] * by_name
    if len(set(found)) < max(len(known), len(cluster_sets(sample))):
        remedy = (
            "Fit them on the same rows, with one block length as serial=."
            if sample.serial
            else _SAME_CLUSTERS
        )
        raise InputError(f"{pair} put the same rows in different clusters or blocks. {remedy}")
    return found


def _labels_by_row(sample: Sample) -> dict[Hashable, pd.Index]:
    codes = sample.clusters, sample.second_clusters
    return {
        name: labels[own] for (name, labels), own in zip(cluster_sets(sample).items(), codes, strict=False)
    }
