"""Array type names, and the buffers that the kernels work in."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]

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
