"""The saddlepoint of a weighted sum of independent 0/1 or Poisson variables, given a second such sum."""

import math

from ..arrays import Floats
from .compile import inlined, kernel, routine
from .special import exp

_MAX_STEPS = 60
_RANGE = 1e30  # within it, a product can take any further factor
_CONVERGED = 1e-9  # twice the log of the factor by which the tail could still change


@inlined
def _tilted(bernoulli: bool, mean: float, tilt: float) -> tuple[float, float, float]:
    """A variable's mean and variance under an exponential tilt; for 0/1, its moment over max(1, e^tilt)."""
    factor = exp(-abs(tilt) if bernoulli else tilt)
    if not bernoulli:
        return mean * factor, mean * factor, 1.0
    one, zero = (mean, (1 - mean) * factor) if tilt > 0 else (mean * factor, 1 - mean)
    inverse = 1 / (one + zero)
    return one * inverse, one * zero * inverse * inverse, one + zero


@routine
def _derivatives(
    bernoulli: bool, terms: Floats, t: float, s: float
) -> tuple[float, float, float, float, float]:
    """The gradient and Hessian of the two centred sums' cumulant function."""
    first, second, means, counts = terms[0], terms[1], terms[2], terms[3]
    gt = gs = htt = hts = hss = 0.0
    for i in range(len(first)):
        a, b = first[i], second[i]
        moved, variance, _ = _tilted(bernoulli, means[i], t * a + s * b)
        change, variance = counts[i] * (moved - means[i]), counts[i] * variance
        gt, gs = gt + a * change, gs + b * change
        htt, hts, hss = htt + a * a * variance, hts + a * b * variance, hss + b * b * variance
    return gt, gs, htt, hts, hss


@routine
def _cumulant(bernoulli: bool, terms: Floats, t: float, s: float) -> float:
    first, second, means, counts = terms[0], terms[1], terms[2], terms[3]
    total, product = 0.0, 1.0
    for i in range(len(first)):
        tilt = t * first[i] + s * second[i]
        moved, _, moment = _tilted(bernoulli, means[i], tilt)
        total += counts[i] * (bernoulli * max(tilt, 0.0) - means[i] * tilt)
        if not bernoulli:
            total += counts[i] * (moved - means[i])
        elif counts[i] == counts[0] and _RANGE > product > 1 / _RANGE:  # one logarithm serves many rows
            product *= moment
        else:
            total += counts[i] * math.log(moment) + counts[0] * math.log(product)
            product = 1.0
    return total + counts[0] * math.log(product)


@kernel
def saddlepoints(bernoulli: bool, problems: Floats, excess: Floats, out: Floats) -> None:
    """Tilt each problem's first sum to `excess` above its mean, with the second held at its own mean.

    A problem's rows are the two sums' coefficients, the variables' means, and how many there are of each.
    The rows of `out` get the deviance, the first sum's tilt, and Skovgaard's ratio of determinants.
    """
    for problem in range(len(problems)):
        terms, target, t, s = problems[problem], excess[problem], 0.0, 0.0
        reach_t = reach_s = 0.0
        for i in range(terms.shape[1]):
            reach_t, reach_s = max(reach_t, abs(terms[0, i])), max(reach_s, abs(terms[1, i]))
        gt, gs, htt, hts, hss = _derivatives(bernoulli, terms, t, s)
        at_null, ratio = hss, htt
        for step in range(_MAX_STEPS):
            along = hts / hss if hss > 0 else 0.0
            curvature = htt - along * hts
            ratio = curvature * hss / at_null if at_null > 0 else curvature
            dt = (target - gt + along * gs) / curvature
            ds = -(gs + hts * dt) / hss if hss > 0 else 0.0
            decrement = (target - gt) * dt - gs * ds
            if not (curvature > 0 and _CONVERGED < decrement < math.inf):
                break
            # A long step could land where all the curvature is gone.
            length = min(1.0, (3.0 + step) / (abs(dt) * reach_t + abs(ds) * reach_s))
            for _ in range(_MAX_STEPS):
                gt, gs, htt, hts, hss = _derivatives(bernoulli, terms, t + length * dt, s + length * ds)
                if (gt - target) * dt + gs * ds <= 0.5 * decrement:
                    break
                length /= 2
            t, s = t + length * dt, s + length * ds
        out[0, problem] = 2 * (t * target - _cumulant(bernoulli, terms, t, s))
        out[1, problem], out[2, problem] = t, ratio
