"""The estimate without some rows, from the full fit: approximated with a bound, or else refitted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Booleans, Floats, Integers, blocks, length_of, operator_norm
from ..engine import ALIASES, Status, solve_model
from ..errors import InputError, listed
from ..inference import OneModel
from ..models import Sample, repeated_with
from ..runtime import Runner
from ..tolerances import FAINT
from .coordinates import Coordinates
from .cox_deletion import cox_effects
from .expansion import Enclosure, Expansion
from .radii import FARTHEST, MOST_SLACK, convex_radius
from .sets import Partition, RowSets, masks_of
from .single import dispersion
from .stack import STACK_SIZE, apply

_USUAL_SET = 100  # rows, in judging how many sets fit in a stack


class Deleted(NamedTuple):
    """The estimates without each set. Every field's first axis runs over the sets."""

    centre: Floats  # in the coordinates z
    margins: Floats  # error bounds on the caller's coefficients
    ball: Floats  # an error bound in the norm of the full fit's Hessian, which covers every contrast
    refitted: Booleans
    status: Integers  # each coefficient's, where a refit finds no estimate for it


@dataclass(frozen=True, eq=False)
class Deleter:
    """A fitted model, ready to lose rows."""

    coords: Coordinates
    fit: Floats  # the estimate, in the coordinates z; its remaining gradient is accounted for

    @classmethod
    def of(cls, model: OneModel, by_observation: bool) -> Self:
        """With `by_observation`, a row that counts for several is as many rows."""
        coef, objective = model.joint.fits.estimate, model.objective
        if lacking := [name for name, value in zip(model.design.names, coef, strict=True) if np.isnan(value)]:
            raise InputError(
                f"The model has no finite, unique estimate of {listed(lacking)}, so there is "
                "none to leave rows out of. See its status, and remove or merge those columns."
            )
        if not model.restriction.linear:
            raise InputError(
                "Rows can be left out only under linear constraints. Give them as text or as (A, b)."
            )
        if by_observation:
            sample, columns = repeated_with(objective.sample, objective.columns, "leaving them out")
            objective = replace(objective, sample=sample, columns=columns)
        coords = Coordinates.of(objective, model.restriction)
        return cls(coords, coords.point(coef))

    @property
    def sample(self) -> Sample:
        return self.coords.objective.sample

    def coefficients(self, found: Deleted) -> Floats:
        """The caller's coefficients without each set, or NaN where there are none."""
        return np.where(found.status == Status.OK, self.coords.coefficients(found.centre), np.nan)

    @cached_property
    def full(self) -> Expansion:
        """The expansion at the fit."""
        with np.errstate(all="ignore"):
            return Expansion(self.coords.stack, self.fit[None])

    @cached_property
    def caller_rows(self) -> Partition:
        """The caller's rows, in the caller's order. With trials, each is two of the sample's."""
        return Partition(self.sample.places)

    def by_row(self) -> tuple[Floats, Floats, Floats]:
        """For each of the caller's rows: the whitened covariates, and the weighted l' and l''."""
        codes, at = self.caller_rows.codes, self.full.at
        rows = self.full.rows[0].T[np.unique(codes, return_index=True)[1]]
        slope, curve = (np.bincount(codes, own[0]).astype(float) for own in (at.slope, at.curve))
        return rows, slope, curve

    @np.errstate(all="ignore")
    def delete(self, sets: RowSets, tolerance: float, runner: Runner) -> Deleted:
        """Approximate every set, working harder where the bound exceeds `tolerance` standard errors."""
        n, k = len(self.sample), len(self.fit)
        limit, family = tolerance * np.sqrt(dispersion(self.full)), self.full.family
        centres, margins = np.zeros((len(sets), k)), np.zeros((len(sets), len(self.coords.back)))
        found = _approximate(centres, margins, np.full(len(sets), np.inf))
        stages = [(Deleter.refit, n * k)]
        if tolerance and not family.missing_bound:
            stages.insert(0, (Deleter.two_steps, n * k))
            by_formula = family.convex and sets is self.caller_rows
            if by_formula:
                found = self._each_cox_row() if self.full.stack.cox else self._each_row()
            if self.full.stack.cox or (family.convex and not by_formula):
                stages.insert(0, (Deleter.one_step, k * k + (n if self.full.stack.cox else _USUAL_SET)))
        for stage, size in stages:
            numbers = np.flatnonzero(~((found.ball <= limit) & np.isfinite(found.ball)))
            parts = blocks(len(numbers), STACK_SIZE / size)
            for part, better in zip(
                parts, runner.map(partial(_run, stage, self, sets, numbers), parts, "sets"), strict=True
            ):
                for field, values in zip(found, better, strict=True):
                    field[numbers[part.start : part.stop]] = values
        return found

    def remainder(self, length: Floats, noise: Floats, share: Floats) -> tuple[Floats, Floats]:
        """The Newton step's error and its condition, where the Hessian keeps `share` of itself or more."""
        full = self.full
        slack, root = full.slack / share, np.sqrt(share)
        longest = length + noise / root
        if full.family.curvature is None:
            # One radius serves all sets, so that the rows' local rates are found once. None needs more.
            needed = FARTHEST * np.exp(slack) * longest / root
            radii = np.fmin(2.0 ** np.ceil(np.log2(needed)), np.inf)
            distinct, which = np.unique(radii, return_inverse=True)
            rate = np.array([full.rates(np.array([radius])).max() for radius in distinct])[which]
        else:
            rate = full.rates(longest).max()
        radius, condition = convex_radius(longest, rate / root, slack)
        sound = full.usable & (share > FAINT) & (slack < MOST_SLACK) & np.isfinite(radius)
        return np.where(sound, radius - length, np.inf), condition

    def _each_row(self) -> Deleted:
        """Sherman and Morrison's formula, for all rows in O(n k^2)."""
        full, coords = self.full, self.coords
        (rows, slope, curve), whitener = self.by_row(), full.whitener[0]
        share = 1 - curve * length_of(rows) ** 2
        gradient = whitener @ full.at.gradient[0] - slope[:, None] * rows
        along = np.einsum("ij,ij->i", rows, gradient)
        step = -gradient - rows * (curve * along / share)[:, None]
        length = np.sqrt(length_of(gradient) ** 2 + curve * along**2 / share)
        error = self.remainder(length, 2 * full.noise, share)[0]
        contrasts, centre = coords.basis @ whitener.T, self.fit + step @ whitener
        spread = length_of(contrasts) ** 2 + (rows @ contrasts.T) ** 2 * (curve / share)[:, None]
        margins = error[:, None] * np.sqrt(spread) + coords.rounding(centre)
        return _approximate(centre, margins, error / np.sqrt(share))

    def _each_cox_row(self) -> Deleted:
        """A step by each row's score residual, with the changes to the risk sets bounded: O(n k^2) too."""
        full, whitener = self.full, self.full.whitener[0]
        order = np.argsort(self.caller_rows.codes)
        scores, unexplained, change = (own[order] for own in cox_effects(self.coords.objective, full, 1))
        step, share = scores - whitener @ full.at.gradient[0], 1 - change
        error = self.remainder((length_of(step) + unexplained) / np.sqrt(share), 2 * full.noise, share)[0]
        ball = (change * length_of(step) + unexplained) / share + error / np.sqrt(share)
        centre = self.fit + step @ whitener
        margins = ball[:, None] * length_of(self.coords.basis @ whitener.T) + self.coords.rounding(centre)
        return _approximate(centre, margins, np.where(np.isfinite(error), ball, np.inf))

    def one_step(self, sets: RowSets, numbers: Integers) -> Deleted:
        """A Newton step from the fit, bounded through the full sample's curvature: no pass over the rows."""
        full, k = self.full, len(self.fit)
        whitener, noise = full.whitener[0], 2 * full.noise
        if full.stack.cox:
            at = full.stack.without(masks_of(sets, numbers)).derivatives(np.tile(self.fit, (len(numbers), 1)))
            gradient, hessian = at.gradient @ whitener.T, whitener @ at.hessian @ whitener.T
            noise = noise + full.gradient_noise(at, full.predictor_sizes(full.point))
        else:
            gradient = np.tile(whitener @ full.at.gradient[0], (len(numbers), 1))
            hessian = np.tile(np.eye(k), (len(numbers), 1, 1))
            for m, members in enumerate(map(sets.members, numbers)):
                rows = full.rows[0][:, members]
                gradient[m] -= rows @ full.at.slope[0, members]
                hessian[m] -= (rows * full.at.curve[0, members]) @ rows.T
        finite = np.isfinite(hessian).all(axis=(1, 2))
        sizes, axes = np.linalg.eigh(np.where(finite[:, None, None], hessian, 0.0))
        axes = axes / np.sqrt(sizes)[:, None]
        whitened = apply(axes.mT, gradient)
        share = np.minimum(sizes[:, 0], 1.0)
        error, condition = self.remainder(length_of(whitened), noise, share)
        found = Enclosure(self.fit - apply(axes, whitened) @ whitener, whitener.T @ axes, error, condition)
        return _approximate(found.centre, self.coords.margins(found), error / np.sqrt(share))

    def two_steps(self, sets: RowSets, numbers: Integers) -> Deleted:
        """Two Newton steps on the remaining rows."""
        remaining = self.full.stack.without(masks_of(sets, numbers))
        near = Expansion(remaining, np.tile(self.fit, (len(numbers), 1)))
        # The root of a non-convex loss near the fit may be a saddle, which is no estimate.
        minimum = (near.signs > 0).all(axis=1)
        found = [own._replace(radius=np.where(minimum, own.radius, np.inf)) for own in near.two_steps()[0]]
        options = [self._bounded(own) for own in found]
        best = np.argmin([own.ball for own in options], axis=0)
        return Deleted(*(np.array(field)[best, np.arange(len(best))] for field in zip(*options, strict=True)))

    def refit(self, sets: RowSets, numbers: Integers) -> Deleted:
        """Fit without each set, and bound what the solver left."""
        masks = masks_of(sets, numbers)
        objective, basis = self.coords.objective, self.coords.basis
        fitter = replace(objective.fitter.without_clusters(), start=self.fit)
        fitters = (replace(fitter, sample=fitter.sample.without(mask)) for mask in masks)
        solved = [solve_model(own, range(len(self.fit)), basis) for own in fitters]
        points = np.array([own.representative for own in solved])
        fits = [own.fits for own in solved]
        status = np.array([np.where(np.isnan(own.estimate), own.status, Status.OK) for own in fits])
        aliased = np.logical_or.reduce(np.isin(status, ALIASES), axis=1)
        stack = self.full.stack.without(masks).holding_aliases(aliased)
        enclosure = Expansion(stack, np.nan_to_num(points)).enclosure
        lost = (status != Status.OK).any(axis=1)
        sound = enclosure.holds & (aliased | ~lost) & np.isfinite(points).all(axis=1)
        found = self._bounded(enclosure._replace(radius=np.where(sound, enclosure.radius, np.inf)))
        centre, ball = np.where(sound[:, None], found.centre, points), np.where(lost, np.inf, found.ball)
        margins = np.where(status == Status.OK, found.margins, np.inf)
        return Deleted(centre, margins, ball, np.ones(len(masks), bool), status)

    def _bounded(self, enclosure: Enclosure) -> Deleted:
        stretch = operator_norm(self.full.root @ enclosure.axes) * (1 + self.full.slack)
        return _approximate(enclosure.centre, self.coords.margins(enclosure), enclosure.radius * stretch)


@np.errstate(all="ignore")
def _run(
    stage: Callable[..., Deleted], deleter: Deleter, sets: RowSets, numbers: Integers, part: range
) -> Deleted:
    return stage(deleter, sets, numbers[part.start : part.stop])


def _approximate(centre: Floats, margins: Floats, ball: Floats) -> Deleted:
    ball = np.where(np.isnan(ball), np.inf, ball)
    return Deleted(centre, margins, ball, np.zeros(len(ball), bool), np.zeros(margins.shape, np.int8))
