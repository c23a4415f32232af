"""One pass over columns, for what must be known of them besides their fits."""

import numpy as np

from ..arrays import Integers
from .compile import kernel

_INFINITY = 0x7FF0000000000000
_UNSIGNED = 0x7FFFFFFFFFFFFFFF


@kernel
def digest_columns(bits: Integers, keys: Integers, checksums: Integers, largest: Integers) -> None:
    """From the bits of each row of floats: a checksum, and the bits of its largest size other than NaN.

    The checksum is Black et al.'s NH hash, under one random key an entry. It is the same on any machine.
    """
    for j in range(len(bits)):
        column, total, top = bits[j], 0, 0
        for i in range(len(column)):
            size = column[i] & _UNSIGNED
            # Every NaN is one value, and so are the two zeros.
            value = -1 if size > _INFINITY else (column[i] if size else 0)
            low, high = np.uint32(value + keys[i]), np.uint32((value >> 32) + (keys[i] >> 32))
            total += np.int64(np.uint64(low) * np.uint64(high))  # type: ignore[assignment]
            top = max(top, size if size <= _INFINITY else 0)
        checksums[j], largest[j] = total, top
