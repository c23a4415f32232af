"""A stack of objectives near one point each: the Newton step, and where it proves the root to be.

Lengths are in the norm of the Hessian H at the point, so nothing depends on the columns' units.
Rounding is charged to the bounds: `noise` for the gradient's and `slack` for the Hessian's.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Booleans, Floats, largest_eigenvalue, length_of, operator_norm
from ..losses import LinkChange, NonlinearLeastSquares
from ..tolerances import FAINT, TINY_ROOT
from .radii import FARTHEST, LIMIT, MOST_SLACK, ROUNDING, contraction_radius, convex_radius
from .stack import Derivatives, Stack, apply


class Enclosure(NamedTuple):
    """The root of problem m is centre[m] + axes[m] @ u for some u no longer than radius[m].

    The radius is infinite where nothing is proved. `condition` is what had to be at most `LIMIT`.
    """

    centre: Floats
    axes: Floats
    radius: Floats
    condition: Floats

    @property
    def holds(self) -> Booleans:
        return np.isfinite(self.radius)

    def margins(self, contrasts: Floats) -> Floats:
        """How far each contrast of the root can be from that of the centre."""
        margins = self.radius[:, None] * length_of(contrasts @ self.axes)
        return np.where(self.holds[:, None], margins, np.inf)


class Expansion:
    """The second-order expansion of problem m at point[m].

    Attributes
    ----------
    whitener
        W with W H W' = diag(signs), and zeros for the coefficients that are held.
    usable
        Whether the derivatives are finite and H is safely invertible (and, for a convex loss, positive).
    length
        The Newton step's length.
    """

    def __init__(self, stack: Stack, point: Floats) -> None:
        self.stack, self.point, self.family = stack, point, stack.sample.family
        self.at = at = stack.derivatives(point)
        self._sizes, identity = np.abs(stack.columns), np.eye(point.shape[1])
        free = np.ones(point.shape, bool) if stack.held is None else ~stack.held
        gross = apply(self._sizes**2, self._gross_curve(at))
        scale = np.where(free, np.sqrt(gross), 1.0)
        both_free = free[:, None] & free[:, :, None]
        unit = np.where(both_free, at.hessian / (scale[:, None] * scale[:, :, None]), identity)
        finite = np.isfinite(unit.sum(axis=(1, 2)) + at.gradient.sum(axis=1))
        finite &= scale.min(axis=1) > TINY_ROOT
        sizes, axes = np.linalg.eigh(np.where(finite[:, None, None], unit, identity))
        smallest = (sizes if self.family.convex else np.abs(sizes)).min(axis=1)
        self.signs = np.sign(sizes)
        self.whitener = (axes / np.sqrt(np.abs(sizes))[:, None]).mT * (free / scale)[:, None]

        self._eta_size = self.predictor_sizes(point)
        bounded = self.family.convex and not self.family.missing_bound
        unsure = self.rate_of_rows(ROUNDING * self._eta_size) if bounded else 0.0
        from_predictors = np.where(stack.weights > 0, unsure * self._eta_size, 0.0).max(axis=1)
        self.slack = ROUNDING * (len(identity) * at.cancellation / smallest + from_predictors)
        self.usable = finite & (smallest > FAINT) & (self.slack < MOST_SLACK)
        self.noise = self.gradient_noise(at, self._eta_size)
        self.step, self.length = self.newton(at.gradient)

    def newton(self, gradient: Floats) -> tuple[Floats, Floats]:
        """-H^-1 gradient, and its length."""
        whitened = apply(self.whitener, gradient)
        return -apply(self.whitener.mT, self.signs * whitened), length_of(whitened)

    def gradient_noise(self, at: Derivatives, eta_size: Floats) -> Floats:
        """A bound on the length of a gradient's rounding error."""
        terms = np.abs(at.slope) + self._gross_curve(at) * eta_size
        if isinstance(self.family, NonlinearLeastSquares):  # the residual cancels
            terms += self.stack.weights * np.abs(self.stack.y * self.family.link(at.eta)[1])
        error = length_of(apply(np.abs(self.whitener), apply(self._sizes, terms)))
        return ROUNDING * at.cancellation * error

    @cached_property
    def rows(self) -> Floats:
        """The whitened covariates, shaped (problems, coefficients, rows); zero for rows without weight."""
        rows = self.whitener @ self.stack.columns
        rows *= (self.stack.weights > 0)[:, None]
        return rows

    @cached_property
    def reach(self) -> Floats:
        """The most that a move of length 1 changes each row's predictor.

        For Cox only differences within a stratum matter, and this is twice the distance from its centre.
        """
        rows = self.rows
        if self.stack.cox:
            present = (self.stack.weights > 0)[:, None]
            centres = self._by_stratum(np.add, rows) / np.maximum(self._by_stratum(np.add, 1.0 * present), 1)
            by_row = centres[..., self.stack.sample.stratum]
            rows = np.where(present, 2 * (rows - by_row), 0.0)
        return np.sqrt(np.einsum("mki,mki->mi", rows, rows)) * (1 + self.slack[:, None])

    def rate_of_rows(self, moved: Floats) -> Floats | float:
        """Each row's bound on |l'''| / l'' while its predictor stays within `moved`."""
        return self.family.curvature_near(self.at.eta, self.stack.y, moved)

    def rates(self, radius: Floats, moved: Floats | float = 0.0) -> Floats:
        """Each row's bound on the change in log l'' per unit length, within `radius` of a point."""
        if self.family.curvature is not None:
            return self.family.curvature * self.reach
        return self.reach * self.rate_of_rows(moved + self.reach * radius[:, None])

    def modulus(self, radius: Floats) -> Floats:
        """For a non-convex loss, the most that the whitened Hessian changes within `radius`."""
        if not isinstance(self.family, NonlinearLeastSquares):
            return np.full(len(radius), np.inf)
        moved = self.reach * radius[:, None] + ROUNDING * self._eta_size
        change = np.where(self.stack.weights > 0, self.stack.weights * self.link.of_curvature(moved), 0.0)
        return largest_eigenvalue((self.rows * change[:, None]) @ self.rows.mT)

    @cached_property
    def enclosure(self) -> Enclosure:
        """What the step's length alone proves."""
        length = self.length + self.noise
        if self.family.convex:
            radius, condition = convex_radius(length, self._rate(length, self.slack), self.slack)
        else:
            exponent = getattr(self.family, "holder_exponent", 1.0)
            floor = self.slack + self.modulus(np.zeros(len(length)))
            radius, condition = contraction_radius(length, self.modulus, exponent, floor)
        return self._enclose(self.point + self.step, radius - self.length, condition)

    def after_step(self, there: Derivatives | None = None) -> Enclosure:
        """What the gradient at the step's end proves, for a convex loss. It is usually far more."""
        end = self.point + self.step
        there = self.stack.derivatives(end) if there is None else there
        moves, present = self.stack.predictors(self.step), self.stack.weights > 0
        if self.stack.cox:
            highest = self._by_stratum(np.maximum, np.where(present, moves, -np.inf))
            drift = (highest - self._by_stratum(np.minimum, np.where(present, moves, np.inf))).max(axis=1)
        else:
            drift = np.where(present, np.abs(moves) * self.rate_of_rows(np.abs(moves)), 0.0).max(axis=1)
        drift = drift + self.slack
        correction, length = self.newton(there.gradient)
        longest = length + self.gradient_noise(there, self.predictor_sizes(end))
        radius, condition = convex_radius(longest, self._rate(longest, drift, np.abs(moves)), drift)
        return self._enclose(end + correction, radius - length, condition)

    def two_steps(self) -> tuple[list[Enclosure], "Expansion"]:
        """Every enclosure of one root that two Newton steps give, and the expansion after the first."""
        second = Expansion(self.stack, self.point + self.step)
        if self.family.convex:
            same = self.usable
            found = [self.enclosure, self.after_step(second.at)]
        else:
            # The second ball might hold another root, unless it lies where the first is the only one.
            stretch = operator_norm(self.root @ second.whitener.mT)
            extent = self.length + stretch * (second.length + second.enclosure.radius)
            same = self.enclosure.holds & (self.modulus(extent) + self.slack <= LIMIT)
            found = [self.enclosure]
        later = second.enclosure
        return [*found, later._replace(radius=np.where(same, later.radius, np.inf))], second

    @cached_property
    def root(self) -> Floats:
        """The matrix that turns a move into one whose Euclidean length is its length: W'^-1."""
        return self.signs[:, :, None] * (self.whitener @ self.at.hessian)

    def _rate(self, length: Floats, drift: Floats, moved: Floats | float = 0.0) -> Floats:
        return self.rates(FARTHEST * np.exp(drift) * length, moved).max(axis=1)

    def _enclose(self, centre: Floats, radius: Floats, condition: Floats) -> Enclosure:
        holds = self.usable & np.isfinite(radius + centre.sum(axis=1))
        radius, condition = np.where(holds, radius, np.inf), np.where(self.usable, condition, np.inf)
        return Enclosure(centre, self.whitener.mT, radius, condition)

    def predictor_sizes(self, point: Floats) -> Floats:
        """What each predictor's rounding error is relative to."""
        sizes = (np.abs(point)[:, None] @ self._sizes)[:, 0] + np.abs(self.stack.offset)
        # A log or logit link turns a relative error in the mean into an absolute one in the predictor.
        return sizes + 1 if self.family.curvature in (None, 1.0) else sizes

    def _gross_curve(self, at: Derivatives) -> Floats:
        """Each row's curvature, before any cancellation."""
        if not isinstance(self.family, NonlinearLeastSquares):
            return np.abs(at.curve)
        squared = self.stack.weights * self.family.information(at.eta)
        return np.where(self.stack.weights > 0, squared + np.abs(at.curve - squared), 0.0)

    @cached_property
    def link(self) -> LinkChange:
        """For nonlinear least squares, how far the link can move from each row's predictor."""
        assert isinstance(self.family, NonlinearLeastSquares)
        return LinkChange(self.family, self.at.eta, self.stack.y)

    def _by_stratum(self, reduction: np.ufunc, values: Floats) -> Floats:
        return reduction.reduceat(values, self.stack.sample.stratum_bounds[:-1], axis=-1)
