"""Groups of rows: clusters, blocks of a series, and strata."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Integers
from ..checks import check_whole
from ..errors import InputError
from ..models import Design
from ..tables import Column, read_labels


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
        raise InputError(f"serial={serial} puts all {n:,} rows in one block. Use shorter blocks.")
    return codes, pd.RangeIndex(int(codes[-1]) + 1)


def with_fewer_blocks(design: Design, count: float) -> Design:
    """A series in at most `count` near-equal blocks, and at least two."""
    sample, count = design.sample, max(int(min(count, len(design.sample))), 2)
    if count >= sample.n_units:
        return design
    return design.with_sample(clusters=sample.places * count // sample.n, cluster_labels=pd.RangeIndex(count))


def cluster_codes(column: Column) -> tuple[Integers, pd.Index]:
    """Codes and labels of clusters."""
    codes, labels = read_labels(column.values, column.name)
    if len(labels) < 2:
        raise InputError(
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
