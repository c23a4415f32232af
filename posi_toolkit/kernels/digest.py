"""One pass over a screen's columns, for what must be known of them besides their fits."""

import numpy as np

from ..arrays import Integers
from .compile import kernel

_INFINITY = 0x7FF0000000000000
_UNSIGNED = 0x7FFFFFFFFFFFFFFF


@kernel
def digest_columns(bits: Integers, checksums: Integers, largest: Integers) -> None:
    """From the bits of each row of floats: a checksum, and the bits of its largest size other than NaN.

    Integer sums are exact, so a checksum is the same on any machine.
    """
    for j in range(len(bits)):
        column, total, top = bits[j], 0, 0
        for i in range(len(column)):
            # Folded to 32 bits, a value times its place cannot overflow, and the product vectorises.
            low, high = np.uint32(column[i]), np.uint32(column[i] >> 32)
            total += np.int64(np.uint64(low ^ high) * np.uint64(np.uint32(2 * i + 1))) + column[i]
            size = column[i] & _UNSIGNED
            top = max(top, size if size <= _INFINITY else 0)
        checksums[j], largest[j] = total, top
