"""The intercept and the covariates as a `Design`, and as columns for new rows."""

from collections.abc import Container, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..checks import check_choice
from ..errors import InputError
from ..losses import ConditionalLogit, Family
from ..models import INTERCEPT, Design, Sample
from ..models.limits import check_size, extreme_units, rescale
from ..tables import Coded, Coding, Kept, Rows, as_numbers, finite_numbers
from ..tables.table import as_table, refuse_duplicates
from .effects import refuse_biased_effects, with_hidden_rank
from .units import MANY_LEVELS, refuse_small_groups


@dataclass(frozen=True, eq=False)
class DesignEncoder:
    """Rebuilds a design's columns from new data."""

    names: tuple[Hashable, ...]
    intercept: bool
    coding: Coding

    @property
    def levels(self) -> Mapping[Hashable, pd.Index]:
        return self.coding.levels

    def __call__(self, data: Any, terms: Container[int] | None = None) -> tuple[Floats, pd.Index]:
        table = as_table(data, "The new data")
        out = np.ones((len(self.names), table.length))
        self.coding.fill(table, out[self.intercept :], terms)
        for j in np.flatnonzero(np.isinf(out).any(axis=1)):
            finite_numbers(out[j][~np.isnan(out[j])], self.names[j])
        return out, pd.RangeIndex(table.length) if table.index is None else table.index


def order_among(kept: Kept, sample: Sample) -> Integers | None:
    """The place among the kept rows of each of the sample's; None if those are the same."""
    if np.array_equal(kept.rows, sample.rows):
        return None
    return (np.cumsum(np.bincount(kept.rows)) - 1)[sample.rows]


def assemble(sample: Sample, kept: Kept, coded: Coded, intercept: bool, widest: int) -> Design:
    """The design of `sample`, whose rows are among the `kept`. Any fixed effects stay as codes."""
    if sample.effects is not None:
        sample = replace(sample, effects=replace(sample.effects, intercept=intercept))
    intercept = intercept and not sample.family.conditional and sample.effects is None
    for term in coded.terms:
        if term.categorical:
            refuse_small_groups(sample, term.name, len(term.columns) + 1, MANY_LEVELS)
    refuse_biased_effects(sample)
    widths, width = {term.name: len(term.columns) for term in coded.terms}, intercept + len(coded.names)
    check_size(len(sample), width, widths, widest)
    if intercept and INTERCEPT in widths:
        raise InputError(
            f"The covariate {INTERCEPT!r} has the name of the intercept, which is added for you. "
            "Remove or rename it, or pass intercept=False."
        )
    names = (*([INTERCEPT] if intercept else []), *coded.names)
    if len(set(names)) < len(names):
        refuse_duplicates(names)

    columns = np.empty((width, len(sample)))
    columns[:intercept] = 1.0
    covariates = columns[intercept:]
    if (order := order_among(kept, sample)) is None:
        coded.fill(covariates)
    else:
        unsorted = np.empty((len(covariates), len(kept.rows)))
        coded.fill(unsorted)
        unsorted.take(order, axis=1, out=covariates, mode="clip")  # "raise" would buffer
    sizes = np.maximum(covariates.max(axis=1), -covariates.min(axis=1))
    for j in np.flatnonzero(extreme_units(sizes, sample.unit)):
        finite_numbers(covariates[j], coded.names[j])
        raise rescale(coded.names[j], sizes[j])

    terms = [replace(term, columns=tuple(j + intercept for j in term.columns)) for term in coded.terms]
    encoder = DesignEncoder(names, intercept, coded.coding)
    return with_hidden_rank(Design(sample, columns, names, tuple(terms), intercept, (), encoder))


def check_scale(scale: Any, family: Family) -> None:
    """Refuse a name that is no scale of prediction for the family."""
    check_choice("scale", scale, ("response", "link"))
    if scale == "response" and isinstance(family, ConditionalLogit):
        raise InputError(
            "Conditioning on the strata leaves no intercepts, and so no probabilities. Pass scale='link' for "
            "log odds within a stratum or, if the strata are large, write them as a factor in the formula."
        )


def new_rows(
    design: Design, data: Any, offset: Any, terms: Container[int] | None = None
) -> tuple[Floats, Floats | float, pd.Index]:
    """The columns for `data` (those of `terms`, if given) less their reference, with offsets and labels."""
    if offset is None and design.sample.offset.any():
        raise InputError(
            "The model has an offset, so new rows need one too. Pass offset=, or offset=0 for rates."
        )
    columns, index = design.encoder(data, terms)
    columns -= design.reference[:, None]
    if offset is None or isinstance(offset, int | float):
        return columns, float(offset or 0.0), index
    table = as_table(data, "data")
    return columns, as_numbers(Rows(table, "data", table).column(offset, "offset").values, "offset"), index
