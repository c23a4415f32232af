"""Which coefficients a singular direction touches. The rest keep their intervals."""

from ..arrays import Floats
from .cholesky import null_vector
from .compile import inlined, routine
from .state import OK, Flaws

_NEGLIGIBLE = 1e-6  # about the root of `ALIASED`: a null vector is known no better


@routine
def add_flaw(flaws: Flaws, k: int, cause: int) -> None:
    """Keep the direction that was written in the next free row, without its rounding noise."""
    direction, largest = flaws.directions[flaws.filled[0]], 0.0
    for j in range(k):
        largest = max(largest, abs(direction[j]))
    for j in range(k):
        direction[j] = direction[j] / largest if abs(direction[j]) > _NEGLIGIBLE * largest else 0.0
    flaws.causes[flaws.filled[0]] = cause
    flaws.filled[0] = min(flaws.filled[0] + 1, len(flaws.causes) - 1)


@routine
def add_aliases(flaws: Flaws, factor: Floats, k: int, cause: int, among: Floats | None) -> None:
    """Add a flaw for each column that is aliased in `factor`, or each with a non-zero entry in `among`."""
    for j in range(k):
        wanted = True if among is None else among[j] != 0
        if factor[j, j] == 0 and wanted:
            null_vector(factor, k, j, flaws.directions[flaws.filled[0]])
            add_flaw(flaws, k, cause)


@inlined
def first_flaw(flaws: Flaws, contrast: Floats, k: int, floor: float) -> int:
    """The cause of the first flaw along which the contrast changes by more than rounding, or OK."""
    for flaw in range(flaws.filled[0]):
        change, size = 0.0, 0.0
        for j in range(k):
            change += contrast[j] * flaws.directions[flaw, j]
            size += abs(contrast[j] * flaws.directions[flaw, j])
        if abs(change) > _NEGLIGIBLE * size + floor:
            return flaws.causes[flaw]
    return OK
