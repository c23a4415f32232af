"""One matrix of Gaussian multipliers, units by draws, shared by every model."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..arrays import Floats, Integers
from ..errors import InputError
from ..kernels.gather import look_up
from ..models import Sample
from ..tolerances import LEAST_ROOM
from .units import shared_units

_HELD_CELLS = 2**25
_CHUNK_UNITS, _CHUNK_CELLS = 1024, 2**24
_FEW_UNITS = 200
# A block's draws should stay in the cache, but BLAS needs about a thousand rows for its full speed.
_CACHED_DRAWS, _BLOCK_ROWS = 1.5 * 2**20, (1024, 1536)


def draw_seed(rng: Any) -> int:
    """One integer, from which any worker can make any of the multipliers."""
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"rng must be a non-negative integer, a NumPy Generator or None, not {rng!r}."
        ) from error


@cache
def _normal_grid() -> Floats:
    """The normal law as 65,536 equally likely values, so that a draw costs just 16 random bits."""
    grid = ndtri((np.arange(2**16) + 0.5) / 2**16)
    return (grid / grid.std()).astype(np.float32)


class Multipliers:
    """Each chunk of units has a random stream of its own, so a large matrix is never held whole.

    The chunks follow the caller's order, over the units of a whole study. `places` gives the place in it of
    each of a sample's units, so that one unit has the same multipliers in every sample.
    """

    def __init__(self, seed: int, n_shared: int, n_draws: int, places: Integers | None = None) -> None:
        self.seed, self.n_shared, self.n_draws, self.places = seed, n_shared, n_draws, places
        self.n_units = n_shared if places is None else len(places)
        self._shared: Multipliers | None = None

    @classmethod
    def of(cls, samples: Sequence[Sample], seed: int, n_draws: int) -> Iterator["Multipliers"]:
        """The multipliers of each of some samples of one study."""
        n_shared, places = shared_units(samples)
        return map(cls(seed, n_shared, n_draws).on, places)

    def on(self, places: Integers) -> "Multipliers":
        """Those of some of the units."""
        if np.array_equal(places, np.arange(self.n_shared)):
            return self
        own = Multipliers(self.seed, self.n_shared, self.n_draws, places)
        own._shared = self if self._held and len(places) < self.n_shared else None
        return own

    @property
    def chunks(self) -> list[range]:
        """The units, in runs of bounded size."""
        size = min(_CHUNK_UNITS, _CHUNK_CELLS // max(self.n_draws, 1))
        return [range(first, min(first + size, self.n_units)) for first in range(0, self.n_units, size)]

    @property
    def chunked(self) -> bool:
        """Whether `chunk` takes bounded memory."""
        return self.places is None or self._held

    def chunk(self, units: range, out: Floats | None = None) -> Floats:
        """The multipliers of one of `chunks`."""
        if self.places is not None:
            return self.matrix[units.start : units.stop]
        out = np.empty((len(units), self.n_draws), np.float32) if out is None else out[: len(units)]
        bits = np.random.PCG64([self.seed, units.start]).random_raw(-(-out.size // 4))
        look_up(_normal_grid(), bits.view(np.uint16), out.reshape(-1))
        return out

    @cached_property
    def matrix(self) -> Floats:
        """All of the multipliers, in the order of the sample's units."""
        if self._shared is not None:
            return self._shared.matrix[self.places]
        whole = np.empty((self.n_units, self.n_draws), np.float32)
        if self.places is None:
            for units in self.chunks:
                self.chunk(units, whole[units.start :])
        else:
            for own, multipliers in self._pieces():
                whole[own] = multipliers
        return whole

    def apply(self, influences: Floats) -> Floats:
        """Each row of single-precision `influences` times the multipliers."""
        if self._held:
            return influences @ self.matrix
        draws = np.zeros((len(influences), self.n_draws), np.float32)
        for own, multipliers in self._pieces():
            draws += influences[:, own] @ multipliers
        return draws

    def _pieces(self) -> Iterator[tuple[Any, Floats]]:
        """For each of the study's chunks, which of the units are in it, and their multipliers."""
        shared = Multipliers(self.seed, self.n_shared, self.n_draws)
        buffer = np.empty((len(shared.chunks[0]), self.n_draws), np.float32)
        if self.places is None:
            yield from ((slice(units.start, units.stop), self.chunk(units, buffer)) for units in self.chunks)
            return
        order = np.argsort(self.places)
        ordered = self.places[order]
        for units in shared.chunks:
            first, last = np.searchsorted(ordered, [units.start, units.stop])
            if first < last:
                found, whole = shared.chunk(units, buffer), last - first == len(units)
                yield order[first:last], found if whole else found[ordered[first:last] - units.start]

    def studentise(self, draws: Floats) -> Floats:
        """Normal deviates for draws whose influences lie among only a few units, and sum to zero.

        No such draw can exceed the length of its multipliers, so the largest of very many would fall short
        of the largest t statistic. Its angle with them gives a t variable, which has no such limit.
        """
        if not 3 <= self.n_units <= _FEW_UNITS:
            return draws
        lengths = self.n_units * self.matrix.var(axis=0)
        squared_cosines = np.minimum(np.square(draws) / lengths, np.float32(1 - LEAST_ROOM))
        # Wallace's approximation to the deviate of a t variable, here with n_units - 2 degrees of freedom.
        return np.copysign(np.sqrt(np.float32(2.5 - self.n_units) * np.log1p(-squared_cosines)), draws)

    def rows_per_block(self, n_rows: int) -> int:
        """How many influences to multiply at once: enough for BLAS's full speed, in bounded memory."""
        # Multipliers that are not held are made again for each block, which only large blocks repay.
        cells = _HELD_CELLS if self._held else 4 * _HELD_CELLS
        preferred = np.clip(_CACHED_DRAWS / max(self.n_draws, 1), *_BLOCK_ROWS)
        return int(max(min(preferred, cells // n_rows, _HELD_CELLS // max(self.n_draws, 1)), 8))

    @property
    def _held(self) -> bool:
        return self.n_units * self.n_draws <= _HELD_CELLS

    def __reduce__(self) -> Any:
        return Multipliers, (self.seed, self.n_shared, self.n_draws, self.places)
