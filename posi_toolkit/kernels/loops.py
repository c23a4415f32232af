"""Array loops made from a pointwise loss.

The solver reaches a loop through its address. So one cached solver serves every loss, and a new
loss compiles only these few lines.
"""

import functools
import math
from typing import Any

from numba import types

from ..arrays import Floats
from .compile import call_loop, callback, kernel

# Left in totals[1] if the loss raises: an exception cannot cross a call by address.
RAISED = -1.0

_POINTER = types.CPointer(types.float64)
_SIGNATURE = types.void(types.int64, types.float64, *[_POINTER] * 6)


def _cache_name(function: Any) -> str | None:
    """Only our own losses are cached: the cache would not notice an edit to a user's."""
    return None if hasattr(function, "py_func") else function.__name__


@functools.cache
def derivative_loop(derivatives: Any) -> Any:
    """Fills each row's weighted l' and l''. `totals` gets the sums of l'^2 and of |l''|."""

    def loop(
        n: int, parameter: float, eta: Any, y: Any, weight: Any, slope: Any, curve: Any, totals: Any
    ) -> None:
        totals[0], totals[1] = math.nan, RAISED
        squares, curvature = 0.0, 0.0
        for i in range(n):
            first, second = derivatives(eta[i], y[i], parameter)
            # A row without weight may hold anything, overflow included.
            first = weight[i] * first if weight[i] > 0 else 0.0
            second = weight[i] * second if weight[i] > 0 else 0.0
            slope[i], curve[i] = first, second
            squares += first * first
            curvature += abs(second)
        totals[0], totals[1] = squares, curvature

    return callback(loop, _SIGNATURE, _cache_name(derivatives))


@functools.cache
def value_loop(value: Any) -> Any:
    """Fills each row's weighted loss. `totals` gets the sums of them and of their sizes."""

    def loop(n: int, parameter: float, eta: Any, y: Any, weight: Any, out: Any, _: Any, totals: Any) -> None:
        totals[0], totals[1] = math.nan, RAISED
        total, size = 0.0, 0.0
        for i in range(n):
            out[i] = weight[i] * value(eta[i], y[i], parameter) if weight[i] > 0 else 0.0
            total += out[i]
            size += abs(out[i])
        totals[0], totals[1] = total, size

    return callback(loop, _SIGNATURE, _cache_name(value))


@kernel
def run_loop(address: int, parameter: float, rows: Floats, totals: Floats) -> None:
    """Call a loop from Python. `rows` holds eta, y, the weights and the two outputs."""
    call_loop(address, rows.shape[1], parameter, (rows[0], rows[1], rows[2], rows[3], rows[4], totals))
