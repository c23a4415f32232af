"""What small strata call for: a conditional likelihood, strata as units, or a refusal."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..losses import Binomial, ConditionalLogit
from ..models import Sample

# The scores of a stratum's rows are tied together, which row-by-row errors miss by 1 / (its size).
_MAX_UNIT_SIZE, _MIN_UNITS = 20, 10
# An intercept for each group of m rows inflates the slopes by about 1 / (m - 1), however many groups there
# are. With fewer or larger groups than these, the guarded variance has room for that.
_MAX_SMALL_SIZE = 10
_SAME_WEIGHT = 1e-12  # rescaling and dividing by the repeats leave no more rounding
MANY_LEVELS, MANY_STRATA = 20, 5  # someone who gives strata expects them to be dealt with


def is_matched(sample: Sample) -> bool:
    """Whether the conditional logistic likelihood applies: 0/1 outcomes, and one weight a stratum."""
    if sample.strata is None or not isinstance(sample.family, Binomial) or not sample.binary:
        return False
    prior = sample.weights / sample.repeats
    of_stratum = np.empty(sample.strata.max() + 1)
    of_stratum[sample.strata] = prior
    return sample.weight_function is None and np.allclose(prior, of_stratum[sample.strata], _SAME_WEIGHT, 0)


def as_matched(sample: Sample) -> Sample:
    """The sample under the conditional likelihood."""
    cases, sizes = np.bincount(sample.stratum, sample.y), np.bincount(sample.stratum)
    if not ((cases > 0) & (cases < sizes)).any():
        raise InputError(
            f"No stratum holds both outcomes of {sample.response!r}, so there is nothing to compare within "
            "strata. If the outcome belongs to the group, use cluster= in place of strata=."
        )
    return replace(sample, family=ConditionalLogit())


def with_strata_as_units(sample: Sample) -> Sample:
    """Make many small strata the independent units of a conditional likelihood, unless it has others."""
    if not sample.family.conditional or sample.clusters is not None or sample.strata is None:
        return sample
    sizes = np.bincount(sample.strata, sample.repeats)
    if len(sizes) < _MIN_UNITS or np.average(sizes, weights=sizes) > _MAX_UNIT_SIZE:
        return sample
    return replace(sample, clusters=sample.strata, cluster_labels=sample.strata_labels, strata_are_units=True)


def refuse_small_groups(sample: Sample, name: Hashable, n_groups: int, many: int) -> None:
    """Refuse an intercept for each of many small groups, where that biases the other coefficients."""
    family, size = sample.family, sample.repeats.sum() / n_groups
    if not family.biased_by_groups or n_groups < many or size > _MAX_SMALL_SIZE:
        return
    if family.survival:
        remedy = "Give the groups as strata= instead"
    elif family.proportions:
        remedy = (
            "For the conditional estimate, give the groups as strata= with family='binomial', a 0/1 response "
            "or trials=, and any weights equal within a group"
        )
    else:
        remedy = "Use a family that is free of this bias, such as 'gaussian' or 'poisson'"
    raise InputError(
        f"{name!r} gives an intercept to each of {n_groups:,} groups of {size:.3g} rows on average, which "
        f"biases the other coefficients of family {family.name!r}, however many groups there are. "
        f"{remedy}; or leave their intercepts out, and pass them as cluster=."
    )
