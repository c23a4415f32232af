"""Put the intercept, the covariates and the strata dummies together as a `Design`."""

from collections.abc import Container, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import InputError
from .covariates import Coded, Coding
from .labels import Factor, codes_among
from .limits import check_size, extreme_units, rescale
from .records import INTERCEPT, Design, Sample
from .sample import SampleBuilder
from .strata import MANY_LEVELS, MANY_STRATA, refuse_small_groups
from .tables import Table, as_table, refuse_duplicates
from .vectors import finite_numbers


@dataclass(frozen=True, eq=False)
class DesignEncoder:
    """Rebuilds a design's columns from new data."""

    names: tuple[Hashable, ...]
    intercept: bool
    coding: Coding
    strata: Factor | None
    strata_names: list[Hashable] | None

    def __call__(self, data: Any, terms: Container[int] | None = None) -> tuple[Floats, pd.Index]:
        table = as_table(data, "The new data")
        out = np.ones((len(self.names), table.length))
        last = len(out) - (self.strata.width if self.strata else 0)
        if self.strata:
            self.strata.fill(out[last:], codes_among(self.strata.levels, self._strata_of(table), "strata"))
        self.coding.fill(table, out[self.intercept : last], terms)
        for j in np.flatnonzero(np.isinf(out).any(axis=1)):
            finite_numbers(out[j][~np.isnan(out[j])], self.names[j])
        return out, pd.RangeIndex(table.length) if table.index is None else table.index

    def _strata_of(self, table: Table) -> Any:
        if not self.strata_names:
            raise InputError(
                "Each stratum has its own intercept, and the strata of new rows are unknown. "
                "To predict, fit with strata= naming columns of data."
            )
        return table.column(table.locate(self.strata_names, "The new data")[0])


def assemble(sample: Sample, builder: SampleBuilder, coded: Coded, intercept: bool, widest: int) -> Design:
    """The design of `sample`. Without an intercept, every stratum gets a dummy."""
    strata, intercept = None, intercept and not sample.family.conditional
    for term in coded.terms:
        if term.categorical:
            refuse_small_groups(sample, term.name, len(term.columns) + 1, MANY_LEVELS)
    if (labels := sample.strata_labels) is not None and not sample.family.conditional:
        refuse_small_groups(sample, "strata", len(labels), MANY_STRATA)
        strata = Factor("strata", labels, int(intercept)) if len(labels) > intercept else None
    widths = {term.name: len(term.columns) for term in coded.terms}
    last = intercept + len(coded.names)
    width = last + (strata.width if strata else 0)
    check_size(len(sample), width, widths | {"strata": width - last}, widest)
    if intercept and INTERCEPT in widths:
        raise InputError(
            f"The covariate {INTERCEPT!r} has the name of the intercept, which is added for you. "
            "Remove or rename it, or pass intercept=False."
        )
    names = (INTERCEPT,) * intercept + tuple(coded.names) + (strata.names if strata else ())
    if len(set(names)) < len(names):
        refuse_duplicates(names)

    columns = np.empty((width, len(sample)))
    columns[:intercept] = 1.0
    covariates = columns[intercept:last]
    if builder.order is None:
        coded.fill(covariates)
    else:
        unsorted = np.empty((len(covariates), len(builder.kept)))
        coded.fill(unsorted)
        unsorted.take(builder.order, axis=1, out=covariates, mode="clip")  # "raise" would buffer
    sizes = np.maximum(covariates.max(axis=1), -covariates.min(axis=1))
    for j in np.flatnonzero(extreme_units(sizes, sample.unit)):
        finite_numbers(covariates[j], coded.names[j])
        raise rescale(coded.names[j], sizes[j])
    if strata and sample.strata is not None:
        strata.fill(columns[last:], sample.strata)

    terms = [replace(term, columns=tuple(j + intercept for j in term.columns)) for term in coded.terms]
    encoder = DesignEncoder(names, intercept, coded.coding, strata, builder.strata_names)
    return Design(sample, columns, names, tuple(terms), intercept, tuple(range(last, width)), encoder)
