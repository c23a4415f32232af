"""The C-condition for every model of a collection, a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays import Booleans, Floats, Integers, blocks
from ..data import can_have_dummies
from ..engine import ALIASES, Status, solve_model, standardise
from ..inference import Estimates, estimates
from ..models import Block, Sample
from ..sweep import Batch, Collection, Measured
from .expansion import Expansion
from .linearity import around_fits, at_targets
from .published import DELTA_STEPS, published_c
from .stack import STACK_SIZE, Stack
from .verdict import NEARLY_SINGULAR, NO_BOUND, Checks, Verdict

_STACKS = 4  # in a block, which then takes a fraction of a second


@dataclass(frozen=True, eq=False)
class UniformCheck:
    """Measures the models' `Checks`, and counts their `Verdict`."""

    collection: Collection
    variance: str
    tail: float  # the chance outside each ellipsoid, which serve if there are no targets
    null: Floats | None = None  # targets by column, the same in every model; features are at zero
    targets: Sequence[Floats] | None = None  # each model's, in its block's order; NaN is the fit's value

    @property
    def work(self) -> float:
        """The cells of all the models' designs, unless the family or too many effects decide the outcome."""
        collection, sample = self.collection, self.collection.design.sample
        if not (sample.family.checkable and can_have_dummies(collection.design)):
            return 0.0
        return (
            len(collection)
            * len(sample)
            * (collection.width + (sample.effects.n_levels if sample.effects else 0))
        )

    def with_dummies(self) -> Self:
        """The same, ready to run: a proof must hold in the direction of each fixed effect too."""
        return (
            replace(self, collection=self.collection.with_dummies("The C-condition")) if self.work else self
        )

    def at_null(self) -> Self:
        """The same at zero slopes, with the intercepts and a screen's covariates at their own fit."""
        design, base = self.collection.design, list(self.collection.null_columns)
        target = np.zeros(len(design.names))
        if base and self.work:
            # A weight function has no covariates to see in the null model of a collection.
            fitter = replace(self.collection.fitter, sample=replace(design.sample, weight_function=None))
            target[base] = np.nan_to_num(solve_model(fitter, base).representative)
        return replace(self, null=target)

    def parts(self) -> list[range]:
        count = len(self.collection)
        return self.collection.cut(_STACKS * STACK_SIZE * count / self.work) if self.work else [range(count)]

    def __call__(self, part: range) -> Iterator[Measured]:
        if self.work and self.collection.design.sample.effects is None:
            found = self._check(self.collection.batch(part), part)
        elif self.collection.design.sample.family.curvature == 0:
            found = _alike(len(part), 0.0, 0.0, 1.0, Status.OK)
        else:
            found = _alike(len(part), np.inf, np.inf, np.inf, NO_BOUND)
        yield Measured(found, counts=Verdict.of(found, self.collection, part))

    @np.errstate(all="ignore")
    def _check(self, batch: Batch, part: range) -> Checks:
        fitter, block, pool = batch.collection.fitter, batch.block, _Pool(batch)
        added = batch.added and batch.added._replace(values=batch.added.every, beside=None)
        fits = fitter.covering_all().fit(block, added, responses=batch.responses)
        found = estimates(fits, fitter.sample, self.variance)
        covered, aliased = pool.covered[block.members], np.isin(found.status, ALIASES)
        status, skipped = _model_statuses(found, covered, block.bounds[:-1])
        condition, error, c = np.tile(np.where(skipped, np.nan, np.inf), (3, 1))
        radius, row = np.full(len(part), np.nan), np.full(len(part), -1)
        points, widths = self._points(part, block, len(pool.scale), found.estimate), np.diff(block.bounds)

        for k in np.unique(widths[status == Status.OK]):
            alike = np.flatnonzero((status == Status.OK) & (widths == k))
            for models in (alike[some] for some in blocks(len(alike), STACK_SIZE / (k * len(fitter.sample)))):
                lines = block.bounds[models, None] + np.arange(k)
                own = None if batch.responses is None else batch.responses[models]
                near, back = pool.expand(block.members[lines], points[lines], aliased[lines].any(axis=1), own)
                contrasts = (back @ near.whitener.mT) / found.std_error[lines][:, :, None]
                if self.null is None and self.targets is None:
                    bounds = around_fits(near, back, contrasts, covered[lines], self.tail, fitter.intercept)
                else:
                    bounds = at_targets(near, back, contrasts, covered[lines])
                shift = DELTA_STEPS * bounds.step * pool.longest_row(block.members[lines], near.stack)
                proved = np.array([bounds.condition, bounds.error, published_c(near.family, shift)])
                proved[np.isnan(proved) | ~near.usable] = np.inf
                condition[models], error[models], c[models] = proved
                radius[models], row[models] = bounds.radius, np.where(near.usable, bounds.row, -1)
                status[models] = np.where(near.usable, Status.OK, NEARLY_SINGULAR)
        return Checks(condition, error, c, radius, row, status)

    def _points(self, part: range, block: Block, n_columns: int, fitted: Floats) -> Floats:
        if self.targets is not None:
            given = np.concatenate(self.targets[part.start : part.stop])
            return np.where(np.isnan(given), np.nan_to_num(fitted), given)
        if self.null is not None:
            return np.r_[self.null, np.zeros(n_columns - len(self.null))][block.members]
        return fitted


def _responding(sample: Sample, y: Floats) -> Sample:
    """The sample with another response, and no weight on its gaps."""
    gaps = np.isnan(y)
    return replace(sample.without(gaps), y=np.where(gaps, y[gaps.argmin()], y))


def _alike(count: int, condition: float, error: float, c: float, status: int) -> Checks:
    """The same outcome for every model, in no memory."""
    values = condition, error, c, np.nan, -1, int(status)
    return Checks._make(np.broadcast_to(value, count) for value in values)


def _model_statuses(found: Estimates, covered: Booleans, starts: Integers) -> tuple[Integers, Booleans]:
    """Each model's status, if one keeps it from being checked; and whether it has no interval to justify."""

    def worst(among: Booleans) -> Integers:
        return np.maximum.reduceat(np.where(among, found.status, Status.OK), starts)

    aliased = np.isin(found.status, ALIASES)
    has_target = covered & ~aliased & (found.status != Status.TOO_FEW_ROWS)
    skipped = ~np.logical_or.reduceat(has_target, starts)
    # An aliased column is merely held still. Any other that is covered, or that diverges, spoils the proof.
    return np.where(skipped, worst(covered), worst(~aliased & (covered | np.isnan(found.estimate)))), skipped


class _Pool:
    """The columns that a batch's models draw on, standardised, with a stand-in for any gaps."""

    def __init__(self, batch: Batch) -> None:
        self.fitter, self.added = fitter, added = batch.collection.fitter, batch.added
        columns = fitter.columns if added is None else np.concatenate([fitter.columns, added.every])
        reported = np.arange(len(columns) - len(fitter.covered)) < (0 if added is None else len(added.values))
        self.covered = np.r_[fitter.covered, reported]
        self.gaps, cox = np.isnan(columns), fitter.sample.family.survival
        if self.gaps.any():
            typical = np.take_along_axis(columns, self.gaps.argmin(axis=1)[:, None], axis=1)
            columns = np.where(self.gaps, np.nan_to_num(typical), columns)
        self.standard, centre, self.scale = standardise(columns, fitter.intercept, cox)
        self.centre = np.zeros(len(centre)) if cox else centre  # Cox has no intercept to take it up
        # For Cox, twice the longest centred row bounds the paper's mu at any target.
        self.squares = (2 * (columns - centre[:, None]) if cox else columns) ** 2

    def expand(
        self, members: Integers, points: Floats, with_aliases: Booleans, responses: Floats | None
    ) -> tuple[Expansion, Floats]:
        """The expansions of some models at points in the caller's units, and what maps back to those."""
        for m in np.flatnonzero(np.isnan(points).any(axis=1)):
            fitter = self.fitter
            if responses is not None:
                fitter = replace(fitter, sample=_responding(fitter.sample, responses[m]))
            points[m] = solve_model(fitter, members[m].tolist(), None, self.added).representative
        centre, scale = self.centre[members], self.scale[members]
        standard, back = points * scale, np.eye(members.shape[1]) / scale[:, None]
        standard[:, 0] += (points * centre).sum(axis=1)
        back[:, 0] -= centre / scale
        return Expansion(self._stack(members, responses).holding_aliases(with_aliases), standard), back

    def longest_row(self, members: Integers, stack: Stack) -> Floats:
        """The Euclidean length of each model's longest row."""
        return np.sqrt(np.where(stack.weights > 0, self.squares[members].sum(axis=1), 0.0).max(axis=1))

    def _stack(self, members: Integers, responses: Floats | None) -> Stack:
        samples = [self.fitter.sample]
        if samples[0].varies_by_model:
            samples = [self.fitter.sample_of(model, self.added) for model in members]
        if responses is not None:
            samples = [_responding(samples[0], own) for own in responses]
        y, weights, offset = np.array([(own.y, own.weights, own.offset) for own in samples]).swapaxes(0, 1)
        if self.gaps.any():
            weights = np.where(self.gaps[members].any(axis=1), 0.0, weights)
        return Stack(samples[0], self.standard[members], y, weights, offset)
