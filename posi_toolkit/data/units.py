"""Groups of rows: clusters, blocks of a series and strata, and what small strata call for."""

import itertools
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Integers
from ..checks import check_whole
from ..errors import NothingToFit
from ..losses import Binomial, ConditionalLogit
from ..models import Design, Sample, straddles
from ..tables import Column, read_labels

# The scores of a stratum's rows are tied together, which row-by-row errors miss by 1 / (its size).
_MAX_UNIT_SIZE, _MIN_UNITS = 20, 10
# An intercept for each group of m rows inflates the slopes by about 1 / (m - 1), however many groups there
# are. With fewer or larger groups than these, the guarded variance has room for that.
_MAX_SMALL_SIZE = 10
_SAME_WEIGHT = 1e-12  # rescaling and dividing by the repeats leave no more rounding
MANY_LEVELS, MANY_STRATA = 20, 5  # someone who gives strata expects them to be dealt with


def default_block_count(n: int) -> int:
    """How many blocks ``serial=True`` cuts a series of n rows into, unless it is very persistent."""
    return max(2, round(0.4 * n ** (2 / 3)))


def serial_blocks(n: int, serial: Any) -> tuple[Integers, pd.Index]:
    """Codes and labels of consecutive blocks: near-equal for True, or of a given length."""
    if isinstance(serial, bool | np.bool_):
        codes = np.arange(n) * default_block_count(n) // n
    else:
        codes = np.arange(n) // check_whole("serial, unless it is True, is a block length and", serial, 1)
    if n < 2 or codes[-1] == 0:
        raise NothingToFit(f"serial={serial} puts all {n:,} rows in one block. Use shorter blocks.")
    return codes, pd.RangeIndex(int(codes[-1]) + 1)


def with_fewer_blocks(design: Design, count: float) -> Design:
    """A series in at most `count` near-equal blocks, and at least two."""
    sample, count = design.sample, max(int(min(count, len(design.sample))), 2)
    if count >= sample.n_units:
        return design
    return design.with_sample(clusters=sample.places * count // sample.n, cluster_labels=pd.RangeIndex(count))


def cluster_fields(columns: list[Column]) -> dict[str, Any]:
    """A `Sample`'s clusters. Of two sets, one that is nested in the other adds nothing."""
    sets = [(column.name, *_cluster_codes(column)) for column in columns]
    if len(sets) == 2 and sets[0][0] == sets[1][0]:  # as for two unnamed arrays
        sets[1] = f"{sets[1][0]} 2", *sets[1][1:]
    for finer, coarser in itertools.permutations(sets, 2):
        if not straddles(finer[1], coarser[1]).any():
            sets = [coarser]
    found: dict[str, Any] = {"cluster_names": tuple(name for name, _, _ in sets)}
    for fields, own in zip(
        [("clusters", "cluster_labels"), ("second_clusters", "second_labels")], sets, strict=False
    ):
        found.update(zip(fields, own[1:], strict=True))
    return found


def _cluster_codes(column: Column) -> tuple[Integers, pd.Index]:
    """Codes and labels of clusters."""
    codes, labels = read_labels(column.values, column.name)
    if len(labels) < 2:
        raise NothingToFit(
            f"{column.name!r} puts every row in one cluster, which leaves no way to estimate a variance. "
            "Cluster at a finer level, or leave cluster= out."
        )
    return codes, labels


def strata_codes(columns: list[Column]) -> tuple[Integers, pd.Index]:
    """Codes and labels of the combinations that occur. Several columns give tuples as labels."""
    coded = [read_labels(values, name) for name, values, _ in columns]
    codes, labels = coded[0]
    if len(coded) == 1:
        return codes, labels
    for more, levels in coded[1:]:
        _, first, codes = np.unique(codes * len(levels) + more, return_index=True, return_inverse=True)
    return codes, pd.MultiIndex.from_arrays([levels[own[first]] for own, levels in coded]).to_flat_index()


def is_matched(sample: Sample) -> bool:
    """Whether the conditional logistic likelihood applies: 0/1 outcomes, and one weight a stratum."""
    if sample.strata is None or not isinstance(sample.family, Binomial) or not sample.binary:
        return False
    prior = sample.weights / sample.repeats
    of_stratum = np.empty(sample.strata.max() + 1)
    of_stratum[sample.strata] = prior
    return sample.weight_function is None and np.allclose(prior, of_stratum[sample.strata], _SAME_WEIGHT, 0)


def as_matched(sample: Sample) -> Sample:
    """The sample under the conditional likelihood."""
    cases, sizes = np.bincount(sample.stratum, sample.y), np.bincount(sample.stratum)
    if not ((cases > 0) & (cases < sizes)).any():
        raise NothingToFit(
            f"No stratum holds both outcomes of {sample.response!r}, so there is nothing to compare within "
            "strata. If the outcome belongs to the group, use cluster= in place of strata=."
        )
    return replace(sample, family=ConditionalLogit())


def with_strata_as_units(sample: Sample) -> Sample:
    """Make many small strata the independent units of a conditional likelihood, unless it has others."""
    if not sample.family.conditional or sample.clusters is not None or sample.strata is None:
        return sample
    sizes = np.bincount(sample.strata, sample.repeats)
    if len(sizes) < _MIN_UNITS or np.average(sizes, weights=sizes) > _MAX_UNIT_SIZE:
        return sample
    return replace(sample, clusters=sample.strata, cluster_labels=sample.strata_labels, strata_are_units=True)


def refuse_small_groups(sample: Sample, name: Hashable, n_groups: int, many: int) -> None:
    """Refuse an intercept for each of many small groups, where that biases the other coefficients."""
    family, size = sample.family, sample.repeats.sum() / n_groups
    if not family.biased_by_groups or n_groups < many or size > _MAX_SMALL_SIZE:
        return
    if family.survival:
        remedy = "Give the groups as strata= instead"
    elif family.proportions:
        remedy = (
            "For the conditional estimate, give the groups as strata= with family='binomial', a 0/1 response "
            "or trials=, and any weights equal within a group"
        )
    else:
        remedy = "Use a family that is free of this bias, such as 'gaussian' or 'poisson'"
    raise NothingToFit(
        f"{name!r} gives an intercept to each of {n_groups:,} groups of {size:.3g} rows on average, which "
        f"biases the other coefficients of family {family.name!r}, however many groups there are. "
        f"{remedy}; or leave their intercepts out, and pass them as cluster=."
    )
