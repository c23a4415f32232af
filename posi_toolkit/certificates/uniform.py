"""The C-condition for every model of a collection or a screen, a block at a time."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, exprel

from ..arrays import Booleans, Floats, Integers
from ..engine import STATUS_NAMES
from ..engine.weighting import varies_by_model
from ..execution import blocks
from ..inference.joint import Joint
from ..inference.marginal import Marginals
from ..inference.submodels import Submodels
from ..inference.variance import estimates
from ..kernels import state
from ..losses import Cox
from ..models import Block
from .curvature import missing_bound
from .expansion import Expansion, apply, largest_eigenvalue, length_of, operator_norm
from .published import published_c
from .radii import LIMIT
from .stack import STACK_SIZE, Stack

NEARLY_SINGULAR, NO_BOUND = len(STATUS_NAMES), len(STATUS_NAMES) + 1
CHECK_STATUSES = np.array([*STATUS_NAMES, "nearly singular", "no curvature bound"], object)
_MOST_AVERAGED = 24  # beyond so many intervals a model, the sharper bound for each costs too much


class Checks(NamedTuple):
    """One entry for each model. Where a model has no interval to justify, the numbers are NaN.

    Attributes
    ----------
    condition
        The valid condition, which holds up to `LIMIT`.
    row
        The sample's row that drives it, or -1.
    """

    condition: Floats
    error_bound: Floats
    published_c: Floats
    radius: Floats
    row: Integers
    status: Integers

    @classmethod
    def constant(cls, count: int, condition: float, error: float, c: float, status: int) -> "Checks":
        """The same outcome for every model, in no memory."""
        return cls(*(np.broadcast_to(value, count) for value in (condition, error, c, np.nan, -1, status)))


class _Pool(NamedTuple):
    """The columns that a block's models draw on: as given, and standardised."""

    features: Floats | None
    names: Sequence[Hashable]
    squares: Floats
    standard: Floats
    gaps: Booleans
    centre: Floats
    scale: Floats


@dataclass(frozen=True, eq=False)
class UniformCheck:
    """The job that checks a range of models.

    Attributes
    ----------
    tail
        The chance outside each ellipsoid.
    null
        Targets by column, the same in every model; features are at zero.
    targets
        Each model's target, in the order of its block's columns; NaN stands for the fit's value.
        With neither, the ellipsoids are used.
    """

    models: Submodels | Marginals
    variance: str
    tail: float
    null: Floats | None = None
    targets: Sequence[Floats] | None = None

    def __len__(self) -> int:
        return len(self.models.collection if isinstance(self.models, Submodels) else self.models)

    @property
    def foregone(self) -> Checks | None:
        """The outcome, where the family alone decides it."""
        family = self.models.design.sample.family
        if family.curvature == 0:
            return Checks.constant(len(self), 0.0, 0.0, 1.0, state.OK)
        return Checks.constant(len(self), np.inf, np.inf, np.inf, NO_BOUND) if missing_bound(family) else None

    @property
    def width(self) -> float:
        """About the most columns in a model."""
        if isinstance(self.models, Submodels):
            return self.models.collection.max_columns
        return len(self.models.design.names) + self.models.features.starts[-1] / len(self)

    def parts(self) -> list[range]:
        """Blocks that take a fraction of a second."""
        parts = blocks(len(self), 4 * STACK_SIZE / (len(self.models.design.sample) * self.width))
        return self.models.apart(parts) if isinstance(self.models, Marginals) else parts

    def __call__(self, part: range) -> Checks:
        models = self.models.around(part) if isinstance(self.models, Marginals) else self.models
        return replace(self, models=models)._check(part)

    @np.errstate(all="ignore")
    def _check(self, part: range) -> Checks:
        fitter = self.models.fitter
        block, pool = self._read(part)
        table = fitter.covering_all().run(block, pool.features, pool.names).table
        found, starts = estimates(table, fitter.sample, self.variance), block.bounds[:-1]
        covered = np.r_[fitter.covered, np.ones(len(pool.scale) - len(fitter.covered), bool)][block.members]
        aliased = np.isin(found.status, [state.COLLINEAR, state.CONSTANT])
        void = aliased | (found.status == state.TOO_FEW_ROWS)
        skipped = ~np.logical_or.reduceat(covered & ~void, starts)
        harmful = ~aliased & (covered | np.isnan(found.estimate))
        status = np.maximum.reduceat(found.status * harmful, starts)
        status[skipped] = np.maximum.reduceat(found.status * covered, starts)[skipped]

        numbers = np.tile(np.where(skipped, np.nan, np.inf), (4, 1))
        numbers[3], rows = np.nan, np.full(len(part), -1)
        points, widths = self._points(part, block, pool, found.estimate), np.diff(block.bounds)
        for k in np.unique(widths[status == state.OK]):
            chosen = np.flatnonzero((status == state.OK) & (widths == k))
            for some in blocks(len(chosen), STACK_SIZE / (k * len(fitter.sample))):
                models = chosen[some.start : some.stop]
                lines = starts[models, None] + np.arange(k)
                members = block.members[lines]
                stack = self._stack(pool, members).holding_aliases(aliased[lines].any(axis=1))
                near, back = self._expand(stack, pool, members, points[lines])
                # Each coefficient's contrast in whitened coordinates, and in its own standard errors.
                contrasts = (back @ near.whitener.mT) / found.std_error[lines][:, :, None]
                check = self._around_fits if self.null is None and self.targets is None else self._at_targets
                condition, error, delta, radius, rates = check(near, back, contrasts, covered[lines])
                c = published_c(near.family, delta * self._longest_row(stack, pool, members))
                numbers[:3, models] = np.where(near.usable, [condition, error, c], np.inf)
                numbers[3, models] = radius
                rows[models] = np.where(near.usable, rates.argmax(axis=1), -1)
                status[models] = np.where(near.usable, state.OK, NEARLY_SINGULAR)
        numbers[:3] = np.where(np.isnan(numbers[:3]) & ~skipped, np.inf, numbers[:3])
        return Checks(numbers[0], numbers[1], numbers[2], numbers[3], rows, status)

    def _around_fits(
        self, near: Expansion, back: Floats, contrasts: Floats, covered: Booleans
    ) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Bounds for the worst target in an ellipsoid around each fit."""
        sizes = length_of(contrasts)
        quantile = np.sqrt(chdtri(near.whitener.any(axis=1).sum(axis=1), self.tail))
        radius = quantile * np.sqrt(self._dispersion(near, sizes, covered))
        inexact = near.length + near.noise + near.slack * radius
        if not near.family.convex:
            condition = near.modulus(radius) + near.slack
            exponent = getattr(near.family, "holder_exponent", 1.0)
            error = (radius * condition / (1 + exponent) + inexact) * (sizes * covered).max(axis=1)
            return condition, error, np.inf * radius, quantile, near.reach
        rates = near.rates(radius)
        condition = rates.max(axis=1) * radius
        errors = ((exprel(condition) - 1) * radius)[:, None] * sizes
        wanted = np.flatnonzero(covered.any(axis=0))
        if not near.stack.cox and len(wanted) <= _MOST_AVERAGED:
            # Summing the rows' own Taylor errors is much sharper than charging each the worst row's.
            moves = rates * radius[:, None]
            growth = np.where(moves > 1e-3, (exprel(moves) - 1) / moves, 0.501)
            third = near.at.curve * growth * near.rate_of_rows(near.reach * radius[:, None])
            third, loadings = np.where(near.reach > 0, third, 0.0), np.abs(contrasts[:, wanted] @ near.rows)
            for j, loading in zip(wanted, loadings.swapaxes(0, 1), strict=True):
                form = (near.rows * (third * loading)[:, None]) @ near.rows.mT
                errors[:, j] = np.fmin(errors[:, j], radius**2 * largest_eigenvalue(form))
        errors = (errors + inexact[:, None] * sizes) * (1 + near.slack[:, None])
        longest = radius * (1 + condition / 2 * np.exp(condition)) * operator_norm(back @ near.whitener.mT)
        return (
            condition,
            np.where(covered & (sizes > 0), errors, 0.0).max(axis=1),
            1.5 * longest,
            quantile,
            rates,
        )

    def _at_targets(
        self, near: Expansion, back: Floats, contrasts: Floats, covered: Booleans
    ) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Bounds at the targets themselves."""
        condition, error = near.enclosure.condition, near.enclosure.radius
        if near.family.convex:
            later = near.after_step()
            correction = length_of(apply(near.root, later.centre - near.enclosure.centre))
            condition = np.fmin(condition, later.condition)
            error = np.fmin(error, (correction + later.radius) * (1 + near.slack))
        error = np.where(condition <= LIMIT, error * (length_of(contrasts) * covered).max(axis=1), np.inf)
        rates = near.rates(near.length) if near.family.convex else near.reach
        return condition, error, 1.5 * length_of(apply(back, near.step)), np.nan * error, rates

    def _dispersion(self, near: Expansion, sizes: Floats, covered: Booleans) -> Floats:
        """The most that a reported variance exceeds H^-1: for a slope, or for the average predictor."""
        sample, ratios = near.stack.sample, np.where(sizes > 0, sizes**-2.0, 0.0)
        if not self.models.design.intercept:
            return ratios.max(axis=1)
        scores = near.at.slope / np.sqrt(sample.repeats)
        if sample.clusters is not None:
            scores = np.array([np.bincount(sample.clusters, slope) for slope in near.at.slope])
        ratios[:, 0] = np.maximum(
            ratios[:, 0] * covered[:, 0], (scores**2).sum(axis=1) / np.abs(near.at.curve.sum(axis=1))
        )
        return ratios.max(axis=1)

    def _read(self, part: range) -> tuple[Block, _Pool]:
        fitter = self.models.fitter
        features: Floats | None = None
        names: Sequence[Hashable] = ()
        if isinstance(self.models, Submodels):
            block, columns = self.models.collection.block(part), fitter.columns
        else:
            _, features, _, names, block, _ = self.models.read(part)
            columns = np.concatenate([fitter.columns, features])
        gaps = np.isnan(columns)
        if gaps.any():
            typical = np.take_along_axis(columns, gaps.argmin(axis=1)[:, None], axis=1)
            columns = np.where(gaps, np.nan_to_num(typical), columns)
        cox = isinstance(fitter.sample.family, Cox)
        centre = columns.mean(axis=1) * (fitter.intercept or cox)
        centre[: fitter.intercept] = 0.0
        centred = columns - centre[:, None]
        scale = np.abs(centred).mean(axis=1)
        scale[scale == 0] = 1.0
        squares = (centred if cox else columns) ** 2
        return block, _Pool(
            features, names, squares, centred / scale[:, None], gaps, centre * (not cox), scale
        )

    def _points(self, part: range, block: Block, pool: _Pool, fitted: Floats) -> Floats:
        if self.targets is not None:
            given = np.concatenate(self.targets[part.start : part.stop])
            return np.where(np.isnan(given), np.nan_to_num(fitted), given)
        if self.null is not None:
            return np.r_[self.null, np.zeros(len(pool.scale) - len(self.null))][block.members]
        return fitted

    def _stack(self, pool: _Pool, members: Integers) -> Stack:
        fitter = self.models.fitter
        samples = [fitter.sample]
        if varies_by_model(fitter.sample):
            samples = [fitter.sample_of(model, pool.features, pool.names) for model in members]
        y, weights, offset = np.array([(own.y, own.weights, own.offset) for own in samples]).swapaxes(0, 1)
        if pool.gaps.any():
            weights = weights * ~pool.gaps[members].any(axis=1)
        return Stack(samples[0], pool.standard[members], y, weights, offset)

    def _expand(
        self, stack: Stack, pool: _Pool, members: Integers, points: Floats
    ) -> tuple[Expansion, Floats]:
        """The expansion at points in the caller's units, and the matrices that map back to those."""
        identity = np.eye(members.shape[1])
        for m in np.flatnonzero(np.isnan(points).any(axis=1)):
            fit = Joint.of(self.models.fitter, members[m].tolist(), identity, pool.features, pool.names)
            points[m] = fit.representative
        centre, scale = pool.centre[members], pool.scale[members]
        standard, back = points * scale, identity / scale[:, None]
        standard[:, 0] += (points * centre).sum(axis=1)
        back[:, 0] -= centre / scale
        return Expansion(stack, standard), back

    @staticmethod
    def _longest_row(stack: Stack, pool: _Pool, members: Integers) -> Floats:
        """For Cox, twice the longest centred row: a bound on the paper's mu at any target."""
        return np.sqrt((pool.squares[members].sum(axis=1) * (stack.weights > 0)).max(axis=1)) * (
            1 + stack.cox
        )


def null_target(models: Submodels | Marginals) -> Floats:
    """Zero slopes by column, with the intercepts and a screen's covariates at their own fit."""
    design = models.design
    base = list(design.base_columns if isinstance(models, Submodels) else range(len(design.names)))
    target = np.zeros(len(design.names))
    if base:
        # A weight function has no covariates to see in the null model of a collection.
        fitter = replace(models.fitter, sample=replace(design.sample, weight_function=None))
        target[base] = np.nan_to_num(Joint.of(fitter, base, np.eye(len(base))).representative)
    return target
