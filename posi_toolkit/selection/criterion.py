"""Scores for comparing models: AIC, BIC and cross-validation. Lower is better."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Booleans, Floats, Integers, blocks
from ..checks import check_choice, check_whole
from ..engine import QUICK, Fitter, absorb
from ..errors import InputError
from ..models import Block, Design, Listing, Sample, Space, Terms, repeated_with
from ..runtime import Runner
from ..sweep import Keep, Measured, fitting_work, sweep
from ..tolerances import TINY
from .folds import Fold, fit_losses, on_rows

_BLOCK_WORK, _BLOCK_CELLS, _BLOCK_MODELS = 1e9, 2**21, 4096
_FOLDS = 10
_LOSS_ROUNDING = 1e-16  # of the smallest model's loss: a perfect fit leaves no less


class Scores(NamedTuple):
    """One entry a model."""

    value: Floats  # for a model that lacks an estimate, the score of its limit, or NaN
    lacking: Integers  # how many coefficients have no estimate, over the whole sample and the folds
    loss: Floats  # on the whole sample
    size: Integers


@dataclass(frozen=True, eq=False)
class Criterion:
    """Scores blocks of a collection's models."""

    name: str
    sample: Sample
    fitter: Fitter
    excused: Booleans  # the forced columns with no estimate even on their own, which no choice can mend
    observations: float
    least_loss: float
    folds: list[Fold]

    @classmethod
    def of(cls, design: Design, forced: Sequence[int], name: Any, n_folds: Any, seed: int) -> Self:
        """Check the arguments, and prepare what the models share."""
        sample = design.sample
        _check(sample, name, n_folds)
        if name == "cv" and sample.clusters is None:  # a fold holds observations, and not whole tallies
            sample, columns = repeated_with(sample, design.columns, "cross-validation")
            design = replace(design, sample=sample, columns=columns)
        fitter = replace(Fitter.of(design).without_clusters(), tolerance=QUICK)
        fitter = replace(absorb(fitter, forced) if fitter.linear else fitter.warmed(forced), with_loss=True)
        whole, base = on_rows(fitter, np.ones(len(sample), bool)), Block.of([forced])
        alone, excused = fit_losses(whole, base), np.zeros(len(design.names), bool)
        excused[alone.columns] = np.isnan(alone.estimate)
        folds = [Fold.of(fitter, held) for held in _held_rows(sample, n_folds, seed)] if name == "cv" else []
        if any(fold.loss(base)[1][0] for fold in folds):
            raise InputError(
                "Cross-validation cannot predict every fold: without one of them, the terms or strata that "
                "are in every model have no estimate. Use criterion='aic' or 'bic'."
            )
        count = sample.repeats[sample.y > 0].sum() if sample.family.conditional else sample.repeats.sum()
        least = max(fitter.noise_floor, _LOSS_ROUNDING * abs(alone.loss[0]), TINY)
        return cls(name, sample, whole, excused, float(count), least, folds)

    def __call__(self, block: Block) -> Scores:
        fitted = fit_losses(self.fitter, block)
        undefined = np.isnan(fitted.estimate) & ~self.excused[fitted.columns]
        lacking = np.bincount(fitted.models[undefined], minlength=len(block.sizes))
        if self.folds:
            losses, counts = zip(*(fold.loss(block) for fold in self.folds), strict=True)
            value, lacking = np.sum(losses, axis=0), sum(counts, lacking)
            value = np.maximum(value, self.least_loss) if self.fitter.linear else value
        else:
            penalty = 2.0 if self.name == "aic" else np.log(self.observations)
            sample = self.sample
            value = sample.family.deviance(fitted.loss, self.least_loss, sample.y, sample.weights)
            value = value + penalty * fitted.rank
        unfitted = ~np.isfinite(value) | (fitted.rank >= self.observations)
        return Scores(value, np.maximum(lacking, unfitted), fitted.loss, block.sizes)


def _check(sample: Sample, name: Any, n_folds: Any) -> None:
    if check_choice("criterion", name, ("aic", "bic", "cv")) != "cv" and n_folds is not None:
        raise InputError("folds goes with criterion='cv'. Leave it out, or pass that too.")
    if sample.varies_by_model:
        raise InputError(
            "A weight function gives each model a loss of its own, so their losses cannot be compared. "
            "Choose the terms in another way, and pass them to conf_int."
        )
    family = sample.family
    if name != "cv" and not (family.unit_dispersion or family.profiles_dispersion):
        raise InputError(
            f"Family {family.name!r} has no likelihood, so no {name.upper()}. Use criterion='cv'."
        )


def _held_rows(sample: Sample, n_folds: Any, seed: int) -> list[Booleans]:
    units = sample.shuffled_units(seed)
    count = int(units.max()) + 1
    n_folds = min(_FOLDS, count) if n_folds is None else check_whole("folds", n_folds, 2, count)
    return [units * n_folds // count == fold for fold in range(n_folds)]


@dataclass(frozen=True, eq=False)
class Scorer:
    """All that a rule knows of the data."""

    space: Space
    criterion: Criterion
    runner: Runner

    def some(self, models: Sequence[Terms]) -> Scores:
        """The scores of some models."""
        return self._sweep(len(models), lambda part: self.space.block(models[part.start : part.stop]))

    def every(self, models: Listing) -> Scores:
        """The scores of all of them."""
        return self._sweep(len(models), models.block)

    def _sweep(self, count: int, block_of: Callable[[range], Block]) -> Scores:
        rows, fits = len(self.criterion.fitter.sample), 1 + len(self.criterion.folds)
        work = fits * fitting_work(rows, self.space.max_columns)
        parts = blocks(count, min(_BLOCK_WORK / work, _BLOCK_CELLS / rows, _BLOCK_MODELS))
        return sweep([_Scoring(self.criterion, block_of, parts)], [Keep()], self.runner.local())[0]


class _Scoring(NamedTuple):
    criterion: Criterion
    block_of: Callable[[range], Block]
    blocks: list[range]

    def parts(self) -> list[range]:
        return self.blocks

    def __call__(self, part: range) -> Iterator[Measured]:
        yield Measured(self.criterion(self.block_of(part)))
