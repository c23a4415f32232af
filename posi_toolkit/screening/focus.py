"""What `screen_responses` tests in each response: the contrasts that it shows, jointly if several."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtrc

from ..arrays import Floats, Integers, ratio
from ..data.effects import with_strata_as_effects
from ..engine import ALIASES, EXPLANATIONS, STATUS_NAMES, Fitter, Solution, Status, solve_model
from ..errors import InputError
from ..inference import normal_scale, whiteners
from ..losses import Gaussian
from ..models import Design
from ..tolerances import FAINT

_NOISE_SEED = 0x706F7369  # no simulated covariate is likely to have had it
_AMPLE_DF = 1e7  # stands for infinity
_LARGEST_EXPONENT = 300.0
_LEAST_ROOM = 0.01  # of a contrast's variance, beside the others: a sandwich on few units may leave none
_REMEDIES = {
    Status.COLLINEAR: "Strata, absorbed factors or other terms determine it: leave those out, or, if it is "
    "the same throughout each group, give the groups as cluster=.",
    Status.CONSTANT: "Check the column, and the rows that were left out.",
    Status.LEVERAGE_ONE: "Each group needs at least two rows.",
    Status.ONE_CLUSTER: "Each group needs at least two clusters.",
    Status.TOO_FEW_ROWS: "Use fewer terms, or more rows. Y needs a row for each sample.",
}


class Focus(NamedTuple):
    """The `lines` are contrasts of all the design's columns. The first `shown` of them are the caller's."""

    lines: Floats
    shown: int
    tested: Integers  # the only line; or some that span the others, and are uncorrelated at equal variances
    status: Integers  # what the design alone says of each line

    @classmethod
    def of(cls, design: Design, contrasts: Floats, label: str) -> Self:
        """Refuse a design under which no response could be tested."""
        lines, tested = contrasts, np.zeros(1, np.int64)
        if len(contrasts) > 1:
            lines = np.vstack([contrasts, _uncorrelated(design, _by_size(design, contrasts))])
            tested = np.arange(len(contrasts), len(lines))
        status = _solve(design, lines).fits.status
        if not (status[tested] == Status.OK).any():
            worst = Status(status[: len(contrasts)].max() or status.max())
            raise InputError(
                f"No response can be tested for {label}: {EXPLANATIONS[STATUS_NAMES[worst]]}. "
                + _REMEDIES.get(worst, "It takes more independent units.")
            )
        return cls(lines, len(contrasts), tested, status)


def least_squares(design: Design, y: Floats) -> Design:
    """The same columns and rows, for least squares on `y`."""
    sample = replace(design.sample, family=Gaussian(), y=y, offset=np.zeros(len(y)))
    conditional = design.sample.family.conditional
    return replace(design, sample=with_strata_as_effects(sample, None) if conditional else sample)


def _solve(design: Design, lines: Floats) -> Solution:
    """A fit to noise, which has the flaws that every response shares, and no others."""
    noise = np.random.default_rng(_NOISE_SEED).normal(size=len(design.sample))
    return solve_model(Fitter.of(least_squares(design, noise)), range(len(design.names)), lines)


def split_off(design: Design, contrast: Floats) -> tuple[Design, Floats]:
    """The model in which a contrast is zero, and the column whose coefficient it is beside that model's."""
    sizes = np.abs(contrast)
    pivot = len(sizes) - 1 - int(sizes[::-1].argmax())
    column = design.columns[pivot] / contrast[pivot]
    others = np.delete(design.columns - np.outer(contrast, column), pivot, axis=0)
    names, intercept = design.names[:pivot] + design.names[pivot + 1 :], design.intercept and not contrast[0]
    return replace(
        design, columns=others, names=names, terms=(), intercept=intercept, strata_columns=()
    ), column


def _by_size(design: Design, contrasts: Floats) -> Floats:
    """For a factor in any coding, each level less the largest, from the next largest down."""
    used = np.flatnonzero(contrasts.any(axis=0))
    values = design.columns[used].T
    levels, firsts, codes = np.unique(values, return_index=True, return_inverse=True, axis=0)
    if not len(levels) - 1 == len(used) == np.linalg.matrix_rank(contrasts):
        return contrasts
    levels = levels[np.lexsort((firsts, -np.bincount(codes.ravel(), design.sample.repeats)))]
    ordered = np.zeros((len(used), contrasts.shape[1]))
    ordered[:, used] = levels[1:] - levels[0]
    return ordered


def _uncorrelated(design: Design, contrasts: Floats) -> Floats:
    """Gram and Schmidt's. For a factor that is each level against all the larger ones, as Helmert's are."""
    solution = _solve(design, contrasts)
    covariance, kept = solution.inverse_hessian, list[Floats]()
    for j in np.flatnonzero(~np.isin(solution.fits.status, ALIASES)):
        mix = np.eye(len(contrasts))[j]
        for earlier in kept:
            mix = mix - earlier * (earlier @ covariance @ mix) / (earlier @ covariance @ earlier)
        if mix @ covariance @ mix > FAINT * covariance[j, j]:
            kept.append(mix)
    return np.reshape(kept, (-1, len(contrasts))) @ contrasts


def joint_deviates(statistics: Floats, df: Floats, correlations: Floats, variance: str) -> Floats:
    """The two-sided normal deviate of an F test on each row's t statistics, of which NaN are left out.

    Unequal variances correlate the contrasts. The sandwich's `correlations` allow for that, but are noisy, so
    the guarded test takes the smaller of the statistics with and without them.
    """
    known = ~np.isnan(statistics)
    count, df = known.sum(axis=1), np.where(known, np.minimum(df, _AMPLE_DF), _AMPLE_DF)
    common = np.maximum(ratio(1.0 * count, (known / df).sum(axis=1)), 1.0)[:, None]
    # By Wallace's approximation, the statistics that have the same tails on common degrees of freedom.
    exponent = (df - 0.5) / (common - 0.5) * np.log1p(np.nan_to_num(statistics) ** 2 / df)
    alike = np.sign(np.nan_to_num(statistics)) * np.sqrt(
        common * np.expm1(exponent.clip(0, _LARGEST_EXPONENT))
    )
    squares = np.square(alike).sum(axis=1)
    if variance != "model":
        identity, kept = np.eye(statistics.shape[1]), 1 - (_LEAST_ROOM if variance == "guarded" else 0.0)
        between = kept * correlations * known[:, None] * known[:, :, None] * (1 - identity)
        robust = np.square(whiteners(between + identity)[0] @ alike[..., None]).sum(axis=(1, 2))
        squares = np.minimum(squares, robust) if variance == "guarded" else robust
    tails = fdtrc(np.maximum(count, 1), common[:, 0], ratio(squares, count))
    return np.where(count > 0, normal_scale(tails / 2, squares), np.nan)
