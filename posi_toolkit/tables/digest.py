"""Checksums of columns. Saved results rest on them, so they must never change."""

import hashlib
from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers, read_only
from ..kernels.digest import digest_columns
from .labels import encode_labels
from .rows import take, unless_all
from .vectors import Vector, as_numbers, kind_of


def digest(columns: Floats) -> tuple[Integers, Floats]:
    """The checksum of each row of numbers, and its largest size."""
    keys = np.random.PCG64(0).random_raw(columns.shape[1:]).view(np.int64)  # NumPy keeps this stream fixed
    checksums, largest = np.empty((2, len(columns)), np.int64)
    digest_columns(read_only(columns).view(np.int64), keys, checksums, largest)
    return checksums, largest.view(float)


def checksums_of(names: list[Hashable], values: Vector, rows: Integers) -> Integers:
    """Of some rows of a column of any type, or of a block of numbers shaped (columns, rows)."""
    some = unless_all(rows, values.shape[-1])
    if values.ndim == 2:
        return digest(values if some is None else values.take(some, axis=1))[0]
    if kind_of(values := take(values, some)) == "number":
        return digest(as_numbers(values, names[0])[None])[0]
    # A categorical's own order of levels decides its coding, and its clusters' multipliers.
    own_order = isinstance(values, pd.Categorical) and not values.categories.is_monotonic_increasing
    codes, labels = encode_labels(values, names[0], sort=own_order)
    words = hashlib.sha256("\0".join(map(str, labels.tolist())).encode(errors="surrogatepass")).digest()
    return digest(codes[None].astype(float))[0] ^ np.frombuffer(words, "<i8", 1) ^ own_order
