"""A design on some of its rows, with the same columns and the same units."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Booleans
from ..errors import NothingToFit
from ..losses import Poisson
from ..models import Design, Sample
from .units import MANY_LEVELS, MANY_STRATA, refuse_small_groups


def subset_of(design: Design, mask: Booleans) -> Design:
    """The rows marked in `mask`, which goes by the caller's rows."""
    sample = design.sample
    rows = np.flatnonzero(mask[sample.rows] & (sample.weights > 0))
    if not len(rows) or (sample.family.conditional and not sample.y[rows].any()):
        return without_rows(design)
    part = _recoded(sample.take(rows))
    part = replace(
        part, weights=part.weights * (part.repeats.sum() / part.weights.sum()), dropped=0, missing={}
    )
    subset = replace(design, sample=part, columns=design.columns.take(rows, axis=1))
    try:
        _refuse_small_groups(subset)
    except NothingToFit:
        return without_rows(design)
    return subset


def _refuse_small_groups(design: Design) -> None:
    """A subset may leave too few rows to each level, though the whole sample has enough."""
    sample = design.sample
    if not sample.family.biased_by_groups:
        return
    for levels, codes in [] if sample.effects is None else sample.effects.own_codes():
        refuse_small_groups(sample, levels.name, len(np.unique(codes)), MANY_STRATA)
    factors = [(term.columns, MANY_LEVELS) for term in design.terms if term.categorical]
    for columns, many in [*factors, (design.strata_columns, MANY_STRATA)]:
        present = 1 + int(design.columns[list(columns)].any(axis=1).sum())
        refuse_small_groups(sample, "a factor", present, many)


def without_rows(design: Design) -> Design:
    """A design all of whose models have too few rows: one row, with no weight.

    Its family is one that prepares nothing from its rows, as least squares and Cox's do.
    """
    changes: dict[str, Any] = dict.fromkeys(("start", "stop", "effects", "weight_function"))
    sample = replace(_recoded(design.sample.take(np.zeros(1, int))), chosen_blocks=False, **changes)
    sample = replace(sample, family=Poisson(), y=np.zeros(1), weights=np.zeros(1), offset=np.zeros(1))
    return replace(design, sample=sample, columns=design.columns[:, :1].copy())


def with_units_of(first: Sample, sample: Sample) -> Sample:
    """The sample of another response, with the blocks or the strata that are the units of the `first`."""
    if sample is first:
        return sample
    if first.serial and first.clusters is not None:
        copies = 1 + max(int(own.copies.max()) if own.copies is not None else 0 for own in (first, sample))
        known, wanted = first.row_keys(copies)[first.firsts], sample.row_keys(copies)
        blocks = first.clusters[first.firsts][np.minimum(np.searchsorted(known, wanted), len(known) - 1)]
        return _recoded(replace(sample, clusters=blocks, cluster_labels=first.cluster_labels))
    if first.strata_are_units == sample.strata_are_units:
        return sample
    clusters, labels = (sample.strata, sample.strata_labels) if first.strata_are_units else (None, None)
    return replace(sample, clusters=clusters, cluster_labels=labels, strata_are_units=first.strata_are_units)


def _recoded(sample: Sample) -> Sample:
    """Without the clusters and strata that have no rows."""
    changes: dict[str, Any] = {}
    for codes, labels in (
        ("clusters", "cluster_labels"),
        ("second_clusters", "second_labels"),
        ("strata", "strata_labels"),
    ):
        if getattr(sample, codes) is not None:
            used, changes[codes] = np.unique(getattr(sample, codes), return_inverse=True)
            changes[labels] = getattr(sample, labels)[used]
    return replace(sample, **changes)
