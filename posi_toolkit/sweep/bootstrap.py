"""The multiplier bootstrap of a collection: of its coefficients, and of their Wald statistics."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..arrays import Booleans, Floats, Integers, blocks
from ..engine import CrossProducts, Status
from ..inference import Maxima, Multipliers, chi_deviate, cross_products, whiteners, worthwhile
from ..models import Block
from ..runtime import Runner, single_threaded_blas
from .collection import Batch, Collection
from .reducers import Max
from .submodels import Submodels
from .sweep import Measured, sweep

_FOLDING_WORK = 2e8  # in a block that cross-products serve
_SPANNED_IN_SINGLE = 1e-11  # smaller eigenvalues are the rounding of single-precision influences


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Draws of every covered coefficient, grouped by model size. It counts each model's first status.

    With `products`, only the models that they defer are fitted on the rows.
    """

    collection: Collection
    multipliers: Multipliers
    products: CrossProducts | None = None

    def parts(self) -> list[range]:
        if self.products is None:
            return self._fitted_parts
        return self.collection.cut(_FOLDING_WORK / self.products.work(self.collection.width))

    def __call__(self, part: range) -> Iterator[Measured]:
        batch = self.collection.batch(part)
        if self.products is None:
            yield self.draw(batch)
            return
        maxima, deferred = self.fold(self.products, batch.block)
        yield Measured(draws=maxima, groups=np.arange(len(maxima)))
        places = np.flatnonzero(deferred)
        for some in blocks(len(places), len(self._fitted_parts[0])):
            yield self.draw(batch._replace(block=batch.block.select(np.isin(range(len(part)), places[some]))))

    def draw(self, batch: Batch) -> Measured:
        """The draws of some models, from their influences."""
        fits = batch.fit(directions=True)
        flagged = np.flatnonzero(~fits.ok)
        first = flagged[np.unique(fits.model[flagged], return_index=True)[1]]
        draws = self.multipliers.apply(fits.directions)
        counts = np.bincount(fits.status[first], minlength=len(Status))
        return Measured(draws=draws, groups=batch.block.sizes[fits.model], counts=counts)

    def fold(self, products: CrossProducts, block: Block) -> tuple[Floats, Booleans]:
        """The same from cross-products: the maxima by group, and the models that are deferred."""
        return products.maxima(block)

    @cached_property
    def _fitted_parts(self) -> list[range]:
        return self.collection.parts(self.multipliers.rows_per_block(len(self.collection.design.sample)))


@dataclass(frozen=True, eq=False, kw_only=True)
class WaldBootstrap(Bootstrap):
    """Draws of Wald statistics, grouped by rank. A model's covered columns with one of `labels` form one."""

    labels: Integers

    def draw(self, batch: Batch) -> Measured:
        fits = batch.fit(directions=True)
        draws, usable = self.multipliers.apply(fits.directions), np.flatnonzero(fits.ok)
        keys = (fits.model * (self.labels.max() + 1) + self.labels[fits.column])[usable]
        usable, counts = usable[np.argsort(keys, kind="stable")], np.unique(keys, return_counts=True)[1]
        firsts, squares, ranks = np.cumsum(counts) - counts, draws[: len(counts)].copy(), counts.copy()
        for count in np.unique(counts):
            lines = usable[firsts[counts == count, None] + np.arange(count)]
            directions = fits.directions[lines].astype(float)
            whiten, spanned = whiteners(directions @ directions.mT, _SPANNED_IN_SINGLE)
            whitened = whiten.astype(np.float32) @ draws[lines]
            squares[counts == count] = np.einsum("mjb,mjb->mb", whitened, whitened)
            ranks[counts == count] = spanned.sum(axis=1)
        return Measured(draws=squares, groups=ranks)

    def fold(self, products: CrossProducts, block: Block) -> tuple[Floats, Booleans]:
        return products.wald_maxima(block, self.labels)


def bootstraps(
    collections: Sequence[Submodels], seed: int, n_draws: int, runner: Runner, kind: Callable[..., Bootstrap]
) -> Iterator[Bootstrap]:
    """A measure for each of some collections of the same units, with cross-products where they pay."""
    samples = [own.design.sample for own in collections]
    for own, multipliers in zip(collections, Multipliers.of(samples, seed, n_draws), strict=True):
        width = len(own.design.names) - len(own.nuisance)
        plain = own.fitter.linear and own.fitter.declared is None and not own.design.sample.two_way
        quick = plain and multipliers.chunked and worthwhile(width, own.n_coefficients, multipliers)
        products = cross_products(own.reduced, own.nuisance, multipliers, runner) if quick else None
        yield kind(own, multipliers, products)


def wald_maxima(
    collections: Sequence[Submodels], labels: Integers, seed: int, n_draws: int, runner: Runner
) -> Maxima:
    """Each draw's largest Wald statistic, as a two-sided normal deviate, so that ranks compete fairly."""
    measures = bootstraps(collections, seed, n_draws, runner, partial(WaldBootstrap, labels=labels))
    with single_threaded_blas():
        [largest] = sweep(measures, [Max(max(own.space.max_columns for own in collections) + 1)], runner)
    ranks = np.flatnonzero(largest.any(axis=1))  # squares become deviates only now, which is far cheaper
    return Maxima.of(chi_deviate(largest[ranks].astype(float), ranks[:, None]).max(axis=0, initial=0.0))
