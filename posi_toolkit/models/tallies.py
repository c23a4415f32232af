"""Rows that each stand for several: kept as they are where that is exact, and otherwise repeated."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats, Integers
from ..errors import InputError
from ..losses import PseudoHuber
from .limits import MAX_REPEATED_ROWS
from .sample import Sample


def need_of_single_rows(sample: Sample) -> str:
    """What in a sample cannot work from tallies, or ""."""
    needs = {
        "a Cox model": sample.family.survival,  # Efron's rule takes tied events one by one
        "a series": sample.serial,
        "a weight function": sample.weight_function is not None,
        "PseudoHuber": isinstance(sample.family, PseudoHuber),
    }
    return next((need for need, present in needs.items() if present), "")


def repetition(counts: Integers, need: str) -> Integers:
    """The source of each row, when each is repeated as often as it counts."""
    if counts.sum() > MAX_REPEATED_ROWS:
        raise InputError(
            f"counts adds up to {counts.sum():,}, but {need} needs the rows one by one, of which the limit "
            f"is {MAX_REPEATED_ROWS:,}. Do without it, or take a random share: rng.binomial(counts, share)."
        )
    return np.repeat(np.arange(len(counts)), counts)


def once_each(values: Any, counts: Integers, text: str) -> Any:
    """What was computed on repeated rows, as one value for each tally."""
    once = values[np.cumsum(counts) - 1]
    computed, kept = np.asarray(values), np.repeat(np.asarray(once), counts, axis=0)
    same = np.isclose(computed, kept, equal_nan=True) if kept.dtype.kind == "f" else computed == kept
    if not same.all():
        raise InputError(
            f"{text!r} gives different values to observations that counts= says are identical. "
            "Compute it as a column of data, or repeat the rows yourself."
        )
    return once


def repeated(sample: Sample, need: str) -> Sample:
    """The sample without tallies."""
    counts = sample.counts
    if counts is None:
        return sample
    order = repetition(counts, need)
    single = replace(sample, weights=sample.weights / counts, repeats=sample.repeats / counts, counts=None)
    copies = np.arange(len(order)) - (np.cumsum(counts) - counts)[order]
    return replace(single.take(order), copies=copies)


def repeated_with(sample: Sample, columns: Floats, need: str) -> tuple[Sample, Floats]:
    """The same, with the sample's columns."""
    return repeated(sample, need), columns if sample.counts is None else columns.repeat(sample.counts, axis=1)
