"""Sets of rows to leave out. They are made of units: the caller's rows, or clusters."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Booleans, Integers, by_group
from ..checks import check_lists, check_whole
from ..errors import InputError
from ..inference import draw_seed
from ..models import Sample
from ..tables import read_labels, vector_of

_MAX_SETS = 10**7


class Partition:
    """Row i is in set codes[i]."""

    def __init__(self, codes: Integers) -> None:
        self.codes, self.n_rows, (self._order, self._bounds) = codes, len(codes), by_group(codes)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def members(self, number: int) -> Integers:
        """The rows of one set."""
        return self._order[self._bounds[number] : self._bounds[number + 1]]


class UnitSets:
    """`count` sets, of which `chosen` gives each one's units. Random ones have one `size`."""

    def __init__(
        self, units: Partition, count: int, chosen: Callable[[int], Integers], size: int = 0
    ) -> None:
        self.units, self.n_rows, self.count, self.chosen, self.size = units, units.n_rows, count, chosen, size

    @classmethod
    def listed(cls, units: Partition, sets: Sequence[Integers]) -> Self:
        """Given sets."""
        return cls(units, len(sets), sets.__getitem__)

    def __len__(self) -> int:
        return self.count

    def members(self, number: int) -> Integers:
        """The rows of one set."""
        marks = np.zeros(len(self.units), bool)
        marks[self.chosen(number)] = True
        return np.flatnonzero(marks[self.units.codes])


RowSets = Partition | UnitSets


def masks_of(sets: RowSets, numbers: Sequence[int] | Integers) -> Booleans:
    """A row of marks for each of some sets."""
    masks = np.zeros((len(numbers), sets.n_rows), bool)
    for mask, number in zip(masks, numbers, strict=True):
        mask[sets.members(number)] = True
    return masks


def choose_sets(
    sample: Sample, rows: Partition, sets: Any, groups: Any, folds: Any, size: Any, n_sets: Any, rng: Any
) -> tuple[RowSets, pd.Index, str]:
    """The sets that the arguments of `leave_out` ask for, their labels, and what they are in words."""
    whole_rows = np.unique(sample.rows, return_inverse=True)[1]
    if sets is not None:
        given = UnitSets.listed(Partition(whole_rows), _read_sets(sets, sample.index[sample.caller_rows]))
        return given, pd.RangeIndex(len(given), name="set"), "each of the given sets"
    if groups is not None:
        codes, labels = _read_groups(groups, sample)
        return Partition(codes[whole_rows]), labels, "each group"
    units, labels, unit = rows, sample.index[sample.firsts], "row"
    if sample.clusters is not None:
        units, labels = Partition(sample.clusters), pd.Index(sample.cluster_labels)
        unit = "block" if sample.serial else "cluster"
    if folds is not None:
        order = np.random.default_rng(draw_seed(rng)).permutation(len(units))
        chosen = Partition(order[units.codes] % check_whole("folds", folds, 2, len(units)))
        return chosen, pd.RangeIndex(folds, name="fold"), f"each of {folds:,} random folds of {unit}s"
    if size is not None:
        size = check_whole("size", size, 1, len(units) - 1)
        count = check_whole("n_sets", n_sets, 1, _MAX_SETS)
        drawn = UnitSets(units, count, partial(_draw, draw_seed(rng), len(units), size), size)
        return drawn, pd.RangeIndex(count, name="set"), f"random sets of {size:,} {unit}s"
    return units, labels, f"each {unit}"


def _draw(seed: int, n_units: int, size: int, number: int) -> Integers:
    """A random set, which is drawn again whenever it is needed."""
    return np.random.default_rng([seed, number]).choice(n_units, size, replace=False)


def _read_sets(sets: Any, labels: pd.Index) -> list[Integers]:
    given, found = check_lists("sets", sets, "row labels, such as [[3, 7], [12]]"), []
    if not labels.is_unique:
        raise InputError("sets names rows by label, but the index repeats labels. Reset it, and fit again.")
    for own in given:
        if any(isinstance(label, bool | np.bool_) for label in own):
            raise InputError("sets holds True or False. Give the rows' labels, as in data.index[mask].")
        found.append(positions := labels.get_indexer(own))
        if (positions < 0).any():
            raise InputError(f"sets holds {own[positions.argmin()]!r}, which is not an analysed row's label.")
        if len(set(positions)) == len(labels):
            raise InputError("sets holds a set of every row, which leaves nothing to fit. Remove it.")
    return found


def _read_groups(groups: Any, sample: Sample) -> tuple[Integers, pd.Index]:
    """A code for each of the caller's analysed rows, and the groups' labels."""
    labels, positions = sample.index[sample.caller_rows], sample.rows[sample.caller_rows]
    if isinstance(groups, str) or np.ndim(groups) != 1:
        raise InputError("groups must hold a label for each row, as a Series or an array: data['site'].")
    if isinstance(groups, pd.Series) and not groups.index.equals(labels):
        if not (groups.index.is_unique and labels.isin(groups.index).all()):
            raise InputError("The index of groups must hold each analysed row's label, once.")
        groups = groups.loc[labels]
    elif len(groups) != len(labels):
        if len(groups) != max(positions[-1] + 1, len(labels) + sample.dropped):
            raise InputError(
                f"groups has {len(groups):,} labels for {len(labels):,} analysed rows. Pass a Series."
            )
        groups = pd.Series(groups).iloc[positions]
    codes, index = read_labels(vector_of(pd.Series(groups)), "groups")
    if codes.min() < 0 or len(index) < 2:
        raise InputError("groups must have no missing label, and at least two groups.")
    return codes, index
