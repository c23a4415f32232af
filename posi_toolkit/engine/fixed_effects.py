"""The fitted effects of a model that holds them as codes."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..arrays import Floats, Integers
from ..models import Effects
from .fitter import Fitter
from .separation import FAR, outward
from .within import Within

_ACCURACY = 1e-24  # of the squared predictors


class FittedEffects(NamedTuple):
    """With several factors, only the total of linked levels' effects is unique."""

    effects: Effects
    by_level: Floats  # plus or minus `FAR` for a level that is fitted perfectly in the limit
    by_row: Floats  # the total in each of the sample's rows
    parts: Integers  # by level: rows link those with the same number. It is -1 for a level with `FAR`.

    @classmethod
    def of(cls, fitter: Fitter, others: Floats) -> Self:
        """Those of the fitter's whole model, in which the rest of the predictors is `others`."""
        sample, rows = fitter.sample, fitter.fitted_rows(fitter.whole)[1]
        assert sample.effects is not None
        [live], within = rows.weights > 0, Within(sample.effects, 1.0 * (rows.weights > 0))
        sides = outward(sample.family, sample.y)
        by_row = np.where(live, rows.eta[0] - others, FAR * sides)
        [found], known = within.solve(within.sums(by_row[None]), np.zeros(1), _ACCURACY), within.totals[0] > 0
        by_level = np.where(known, found, FAR * np.sign(within.sums(sides[None], weighted=False)[0]))
        codes, count = sample.effects.codes[live].astype(np.int64), sample.effects.n_levels
        links = codes[:, 0].repeat(codes.shape[1]), codes.ravel()
        graph = sparse.csr_array((np.ones(codes.size, bool), links), (count, count))
        return cls(
            sample.effects,
            by_level,
            by_row,
            np.where(known, connected_components(graph, directed=False)[1], -1),
        )

    def total(self, codes: Integers) -> Floats:
        """For new rows, given each factor's own codes. NaN where one is -1, or the levels are not linked."""
        levels = codes + self.effects.bounds[:-1]
        found, parts = self.by_level[levels].sum(axis=1), self.parts[levels]
        unlinked = np.flatnonzero((parts.min(axis=1) >= 0) & (parts.min(axis=1) < parts.max(axis=1)))
        # Separated rows may have joined just those levels.
        separated = np.abs(self.by_row) == FAR
        limits = (
            dict(zip(map(tuple, self.effects.codes[separated]), self.by_row[separated], strict=True))
            if len(unlinked)
            else {}
        )
        found[unlinked] = [limits.get(tuple(row), np.nan) for row in levels[unlinked]]
        return np.where((codes < 0).any(axis=1), np.nan, found)
