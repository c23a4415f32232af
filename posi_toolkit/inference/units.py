"""Which units of several samples are the same, and so share their multipliers."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from ..arrays import Integers
from ..models import Sample


def shared_units(samples: Sequence[Sample]) -> tuple[int, list[Integers]]:
    """How many units some samples of one study have in all, and the place among them of each one's."""
    if samples[0].clusters is not None:
        return shared_labels([cluster_sets(sample) for sample in samples])
    copies = 1 + max(0 if sample.copies is None else int(sample.copies.max()) for sample in samples)
    in_halves = samples[0].has_trials  # a row's successes come before its failures
    keys = [(own.rows + (in_halves & (own.y == 0))) * copies + own.row_keys(copies) for own in samples]
    if len(keys) == 1 and (np.diff(keys[0]) > 0).all():
        return len(keys[0]), [np.arange(len(keys[0]))]
    every = np.unique(np.concatenate(keys))
    return len(every), [np.searchsorted(every, own) for own in keys]


def cluster_sets(sample: Sample) -> dict[Hashable, pd.Index]:
    """The labels of each set of clusters, by its name. Blocks and strata have none."""
    labels = [own for own in (sample.cluster_labels, sample.second_labels) if own is not None]
    return dict(zip(sample.cluster_names or [None], labels, strict=False))


def shared_labels(units: Sequence[Mapping[Hashable, pd.Index]]) -> tuple[int, list[Integers]]:
    """The same for samples whose units are labelled, in named sets. They keep the first sample's order."""
    count, places = 0, [dict[Hashable, Integers]() for _ in units]
    for name in dict.fromkeys(name for sets in units for name in sets):
        first, *others = (sets[name] for sets in units if name in sets)
        others = [own for own in others if not own.equals(first)]
        every = first.append(others).unique() if others else first
        for sets, own in zip(units, places, strict=True):
            if name in sets:
                own[name] = count + (every.get_indexer(sets[name]) if others else np.arange(len(every)))
        count += len(every)
    return count, [
        np.concatenate([own[name] for name in sets]) for sets, own in zip(units, places, strict=True)
    ]
