"""The estimates of a collection's models: refitted while the data is at hand, and otherwise those saved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays import Floats, entries, joined
from ..errors import InputError
from ..inference import Estimates, Multipliers, allowances
from ..models import Model
from ..runtime import Runner, single_threaded_blas
from ..storage import live
from ..sweep import Batch, Keep, Lines, Redraw, StepDown, Submodels, Tabulate, sweep
from .columns import stepped_down
from .saved import needed

MAX_TABLE_ROWS = 20_000_000
MAX_SAVED_ROWS = 2**18
_NO_NUMBERS, _NO_CODES = np.zeros(0), np.zeros(0, np.int64)
_NO_ESTIMATES = Estimates(_NO_NUMBERS, _NO_NUMBERS, _NO_NUMBERS, _NO_CODES, _NO_NUMBERS)
_NO_LINES = Lines(_NO_CODES, _NO_CODES, _NO_CODES, _NO_ESTIMATES)


@dataclass(frozen=True, eq=False)
class ModelTables:
    """Those of one response, on one subset of the rows."""

    response: str
    variance: str
    allowances: Floats  # by line, the factor by which simultaneous intervals allow for extreme units
    saved: tuple[Model, ...] = ()  # the models whose `lines` are held
    lines: Lines = _NO_LINES
    complete: bool = False  # whether that is all of them
    n: int | None = None  # the rows analysed
    collection: Submodels | None = live()

    @classmethod
    def of(cls, collection: Submodels, variance: str) -> Self:
        """With nothing held."""
        design, space = collection.design, collection.space
        factors: Floats = np.ones(len(design.names))
        if variance == "guarded":
            factors = allowances(design, collection.reduced, collection.probes)
        of_contrasts = np.where(space.declared != 0, factors, 1.0).max(axis=1, initial=1.0)
        factors, n = (
            np.r_[factors[: len(space.names)], of_contrasts],
            design.sample.n if design.sample.weights.any() else 0,
        )
        return cls(design.sample.response, variance, factors, n=n, collection=collection)

    def one(self, model: Model) -> Lines:
        """The lines of one model, which is numbered 0."""
        if model in self.saved:
            lines = entries(self.lines, self.lines.model == self.saved.index(model))
            return lines._replace(model=np.zeros_like(lines.model))
        return self.refit(model) if model else _NO_LINES

    def every(self, runner: Runner, wanted: Sequence[int] | None = None) -> tuple[Sequence[Model], Lines]:
        """Every model, and all of its lines or those `wanted`."""
        models, lines = self.saved, self.lines
        if not self.complete:
            collection = needed(self.collection, "every model of this collection")
            if wanted is not None:
                collection = collection.reporting(wanted)
            elif collection.n_coefficients > MAX_TABLE_ROWS:
                raise InputError(
                    f"The table would have about {collection.n_coefficients:,.0f} rows, above the limit of "
                    f"{MAX_TABLE_ROWS:,}. Call conf_int on the models that you need, or set focus=."
                )
            models, [lines] = (
                tuple(collection.models),
                sweep([Tabulate(collection, self.variance)], [Keep()], runner),
            )
        return models, lines if wanted is None else entries(lines, np.isin(lines.column, wanted))

    def holding(self, models: Sequence[Model] | None, runner: Runner) -> Self:
        """The same, holding the estimates of some models or of all."""
        if models is None:
            every, lines = self.every(runner)
            return replace(self, saved=tuple(every), lines=lines, complete=True)
        each = map(self.one, models)
        parts = [own._replace(model=np.full_like(own.model, m)) for m, own in enumerate(each)]
        return replace(self, saved=tuple(models), lines=joined([_NO_LINES, *parts]), complete=False)

    def refit(self, model: Model) -> Lines:
        """The lines of one model, from the data."""
        collection = needed(self.collection, f"the model {list(model)}")
        block = collection.space.block([collection.space.resolve(model)])
        return Tabulate(collection, self.variance).lines(Batch(collection, block))


def step_down_over(tables: Sequence[ModelTables], seed: int, n_draws: int, runner: Runner) -> Floats:
    """The step-down p-value of every line of some tables, from the draws that gave their critical value."""
    collections = [needed(own.collection, "the step-down p-values") for own in tables]
    multipliers = Multipliers.of([own.design.sample for own in collections], seed, n_draws)
    parts = zip(collections, tables, multipliers, strict=True)
    measures = (Redraw(collection, own.variance, own.allowances, draws) for collection, own, draws in parts)
    with single_threaded_blas():
        scores, [exceedances] = sweep(measures, [Keep(), StepDown()], runner)
    return stepped_down(scores, exceedances, n_draws)
