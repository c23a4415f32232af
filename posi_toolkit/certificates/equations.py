"""The certificate of a root of any smooth equation, given a bound on how its Jacobian changes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, length_of, operator_norm
from .findings import Findings, stationary_kind, too_far
from .published import DELTA_STEPS, Published
from .radii import LIMIT, ROUNDING, contraction_radius

_IMPLAUSIBLE = "the Jacobian changes more than the given bound allows, or does not belong to the equation"
_SPOT_CHECK = 1e-6  # how far a computed value may pass a true bound
_NOISE_ALLOWED = 100  # times the rounding of the argument, for that of the function
_MOST_SLACK = 1e-4  # of the inverse Jacobian


@dataclass(frozen=True)
class Equation:
    """f(theta) = 0, with ||A^-1 (A - Df(target + v))|| <= floor + holder ||v||^exponent up to `radius`."""

    function: Callable[[Floats], Floats]
    jacobian: Callable[[Floats], Floats] | None  # Df, if it is known away from the target
    matrix: Floats
    floor: float
    holder: float
    exponent: float
    radius: float
    factor: Floats  # the norm is ||v|| = |factor @ v|

    def modulus(self, radius: Floats) -> Floats:
        return self.holder * radius**self.exponent

    @np.errstate(all="ignore")
    def certify(self, target: Floats, gradient: bool) -> Findings:
        """Bound the root near `target`. With `gradient`, also say what kind of stationary point it is."""
        value, unknown = self.function(target), np.full(len(target), np.nan)
        unfactor = np.linalg.inv(self.factor)
        scaled = self.matrix @ unfactor
        sizes = length_of(scaled)
        slack = ROUNDING * len(target) * (np.linalg.cond(scaled / sizes[:, None]) if sizes.all() else np.inf)
        if not slack < _MOST_SLACK:
            return Findings.declined("the Jacobian at the target is singular, or nearly so", unknown)
        if not np.isfinite(value).all():
            return Findings.declined("the equation is not finite at the target", unknown)
        inverse = np.linalg.inv(scaled / sizes[:, None]) / sizes
        whitened = -inverse @ value
        step, length = unfactor @ whitened, float(length_of(whitened))
        # The function's own rounding is unknown: charge what moving its argument by rounding would cause.
        noise = ROUNDING * float(length_of(np.abs(inverse) @ np.abs(self.matrix) @ np.abs(target)))
        longest = np.array(length * (1 + slack) + noise)
        found = contraction_radius(longest, self.modulus, self.exponent, self.floor)
        radius, condition = map(float, found)
        published = self._published(length)
        if not np.isfinite(radius):
            return Findings.declined(too_far(condition), step, condition, published)
        if radius > self.radius:
            reason = (
                f"the proof needs the bound out to a distance of {radius:.3g}, beyond radius={self.radius:g}"
            )
            return Findings.declined(reason, step, condition, published)
        if not self._plausible(target, step, radius, inverse, unfactor, noise):
            return Findings.declined(_IMPLAUSIBLE, step, condition, published)

        error = radius - length
        widest = ((LIMIT - self.floor) / np.float64(self.holder)) ** (1 / self.exponent)
        return Findings(
            reason="",
            condition=condition,
            step=step,
            error_bound=error * length_of(unfactor),
            std_error=unknown,
            distance=(max(length - error, 0.0), radius),
            unique_within=float(min(np.fmax(widest, radius), self.radius)),
            kind=stationary_kind(np.linalg.eigvalsh(unfactor.T @ scaled)) if gradient else "root",
            published=published,
        )

    def _published(self, length: float) -> Published:
        """Theorem 2.2, or Theorem 2.1 where there is a floor. Both are true as printed."""
        delta = DELTA_STEPS * length
        if self.floor:
            change = self.floor + (self.holder * self.radius**self.exponent if self.holder else 0.0)
            holds = bool(change < 1 and length <= self.radius * (1 - change))
            return Published(delta, np.nan, holds, length * change / (1 - change) if holds else np.nan)
        change = self.holder * delta**self.exponent
        return Published(delta, np.nan, bool(change <= 1 / 3 and delta <= self.radius), change * delta)

    def _plausible(
        self, target: Floats, step: Floats, radius: float, inverse: Floats, unfactor: Floats, noise: float
    ) -> bool:
        """Try the user's bound at a few points. That cannot prove it, but catches most mistakes."""
        length = length_of(self.factor @ step)
        allowed = length * (self.floor + self.modulus(length) / (1 + self.exponent))
        left = length_of(inverse @ self.function(target + step))
        if not left <= allowed + _SPOT_CHECK * length + _NOISE_ALLOWED * noise:
            return False
        if self.jacobian is None:
            return True
        for move in [step, *(radius * unfactor.T), *(-radius * unfactor.T)]:
            change = operator_norm(inverse @ (self.matrix - self.jacobian(target + move)) @ unfactor)
            if not change <= self.floor + self.modulus(length_of(self.factor @ move)) + _SPOT_CHECK:
                return False
        return True
