"""Array type names, aligned buffers, and small operations on indices and matrices."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]
Record = TypeVar("Record", bound=tuple[Any, ...])

CACHE_LINE = 64
LANES = 16


def padded(length: int) -> int:
    """Round a length up to whole vector registers, so that loops have no scalar tail."""
    return -(-length // LANES) * LANES


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line: a vector load that straddles two costs double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(shape)


def read_only(values: Any, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """A contiguous read-only view, so that a kernel compiles once whoever owns the data."""
    view = np.ascontiguousarray(values, dtype).view(np.ndarray)
    view.flags.writeable = False
    return view


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """A quotient that is 0 where the denominator is."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def blocks(count: int, size: float) -> list[range]:
    """Split range(count) into near-equal blocks of at most `size`."""
    n_blocks = -(-count // max(int(size), 1))
    return [range(count * block // n_blocks, count * (block + 1) // n_blocks) for block in range(n_blocks)]


def by_group(codes: Integers) -> tuple[Integers, Integers]:
    """The rows in order of their group, and each group's bounds among them."""
    return np.argsort(codes, kind="stable"), np.r_[0, np.cumsum(np.bincount(codes))]


def entries(record: Record, which: Any) -> Record:
    """Some entries of each array in a named tuple, and in any within it."""
    return type(record)(*(entries(own, which) if isinstance(own, tuple) else own[which] for own in record))


def joined(records: Sequence[Any]) -> Any:
    """Arrays end to end; or named tuples of them, field by field."""
    if isinstance(records[0], np.ndarray):
        return np.concatenate(records)
    return type(records[0])(*map(joined, zip(*records, strict=True)))


def is_measured(columns: Floats) -> Any:
    """Whether a column, or each of several, has more than two values."""
    return ((columns.min(axis=-1) < columns.T) & (columns.max(axis=-1) > columns.T)).any(axis=0)


def length_of(vectors: Floats) -> Floats:
    """Euclidean lengths along the last axis."""
    return np.sqrt(np.einsum("...j,...j->...", vectors, vectors))


def largest_eigenvalue(matrices: Floats) -> Floats:
    """Of each symmetric matrix; infinite for one that is not finite."""
    finite = np.asarray(np.isfinite(matrices).all(axis=(-2, -1)))
    found = np.linalg.eigvalsh(np.where(finite[..., None, None], matrices, 0.0))[..., -1]
    return np.where(finite, found, np.inf)


def operator_norm(matrices: Floats) -> Floats:
    """Each matrix's largest singular value."""
    return np.sqrt(largest_eigenvalue(matrices.mT @ matrices))
