"""Strata and absorbed factors: as codes, or as dummies where they are few or a proof needs them."""

from collections.abc import Container, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..errors import InputError
from ..models import INTERCEPT, Design, Effects, Encoder, Levels, Sample
from ..models.limits import MAX_COEFFICIENTS, check_size
from ..tables import Column, Factor, Vector, as_table, codes_among, read_labels, refuse_duplicates
from .units import MANY_LEVELS, MANY_STRATA, refuse_small_groups

_MOST_AS_DUMMIES = 24  # levels, up to which the kernel is quicker with their dummies
_MAX_DUMMY_CELLS = 2**25  # for what needs the dummies of more levels than that
MOST_DESIGN_EFFECT = 9.0  # that of a mean, at an autocorrelation of 0.8
_STRATA = "strata"


def with_absorbed(sample: Sample, columns: list[Column], sources: list[Any] | None) -> Sample:
    """The sample with the factors of `absorb`."""
    if not columns:
        return sample
    factors, sizes = [], {}
    for j, (name, values, _) in enumerate(columns):
        _refuse_measurement(name, values)
        codes, labels = read_labels(values, name)
        name = f"{name} {j + 1}" if name in sizes else name  # as for two unnamed arrays
        factors.append((Levels(f"absorb({name})", labels, sources[j] if sources else None), codes))
        sizes[name] = len(labels)
    return replace(sample, effects=Effects.of(factors), absorbed=sizes)


def _refuse_measurement(name: Hashable, values: Vector) -> None:
    fractional = values.dtype.kind == "f" and (values != np.floor(values)).any()
    if fractional and 2 * len(pd.unique(values)) > len(values):
        raise InputError(
            f"{name!r} has a different value in most rows, so it looks like a measurement and not a "
            "factor to absorb. Make it a term, with always= in posi."
        )


def with_strata_as_effects(sample: Sample, sources: list[Any] | None) -> Sample:
    """Give each stratum an intercept, unless the family conditions on them."""
    if sample.family.conditional and sample.absorbed:
        raise InputError(
            f"Family {sample.family.name!r} compares rows within strata, and has no intercepts to absorb. "
            "Give those columns as strata= (joined into one, for matched sets), or make them terms."
        )
    if sample.family.conditional or sample.strata is None or sample.strata_labels is None:
        return sample
    strata = Levels(_STRATA, sample.strata_labels, sources[0] if sources else None), sample.strata
    absorbed = [] if sample.effects is None else sample.effects.own_codes()
    return replace(sample, effects=Effects.of([strata, *absorbed]))


def refuse_biased_effects(sample: Sample) -> None:
    """Refuse effects that would bias the family's other coefficients."""
    if sample.strata_labels is not None and not sample.family.conditional:
        refuse_small_groups(sample, _STRATA, len(sample.strata_labels), MANY_STRATA)
    for name, count in sample.absorbed.items():
        refuse_small_groups(sample, name, count, MANY_STRATA)


def with_hidden_rank(design: Design) -> Design:
    """Allow for dependence among the rows of a level, which makes its intercept noisier and the bias larger.

    The residuals cannot show it, as they sum to zero in each level. So it is taken to be strong wherever the
    clusters allow it.
    """
    sample = design.sample
    if not (sample.family.biased_by_groups and sample.clustered):
        return design
    factors = [] if sample.effects is None else [codes for _, codes in sample.effects.own_codes()]
    for term in design.terms:
        if term.categorical and len(term.columns) + 1 >= MANY_LEVELS:
            signatures = np.arange(1.0, len(term.columns) + 1) @ design.columns[list(term.columns)]
            factors.append(np.unique(signatures, return_inverse=True)[1])
    sets = [own for own in (sample.clusters, sample.second_clusters) if own is not None]
    hidden = sum(max(_excess(levels, clusters, sample.repeats) for clusters in sets) for levels in factors)
    return design.with_sample(hidden_rank=float(hidden))


def _excess(levels: Integers, clusters: Integers, repeats: Floats) -> float:
    """The sum over the levels of their design effects less 1. None exceeds the size of its cells."""
    cells = np.unique(levels * (clusters.max() + 1) + clusters, return_inverse=True)[1]
    totals = np.maximum(np.bincount(levels, repeats), 1)
    sizes = np.bincount(levels, repeats * np.bincount(cells, repeats)[cells]) / totals
    return float((np.clip(sizes, 1, MOST_DESIGN_EFFECT) - 1).sum())


def prefers_dummies(design: Design) -> bool:
    """Whether the effects are few, or the loss is not convex, as Newton's method over codes needs."""
    effects = design.sample.effects
    return effects is not None and (effects.n_levels <= _MOST_AS_DUMMIES or not design.sample.family.convex)


def can_have_dummies(design: Design) -> bool:
    """Whether the design is within the limits of `dummies_for`."""
    if (effects := design.sample.effects) is None:
        return True
    width = len(design.names) + effects.n_levels
    return width <= MAX_COEFFICIENTS and effects.n_levels * len(design.sample) <= _MAX_DUMMY_CELLS


def dummies_for(design: Design, purpose: str) -> Design:
    """The design with dummies, for a purpose that works on every effect as a coefficient."""
    if design.sample.effects is not None and not can_have_dummies(design):
        raise InputError(
            f"{purpose} needs a column for each of the {design.sample.effects.n_levels:,} fixed effects, on "
            f"{len(design.sample):,} rows; the limits are {MAX_COEFFICIENTS:,} columns and "
            f"{_MAX_DUMMY_CELLS:,} cells. Use fewer levels or rows."
        )
    return with_dummies(design)


def with_dummies(design: Design) -> Design:
    """The same model with any effects as columns: an intercept first, and the other levels last."""
    if (effects := design.sample.effects) is None:
        return design
    intercept, factors = effects.intercept, []
    for j, (levels, codes) in enumerate(effects.own_codes()):
        if len(levels.labels) > (reference := int(intercept or j > 0)):
            factors.append((Factor(levels.name, levels.labels, reference), levels.source, codes))
    widths = {factor.name: factor.width for factor, _, _ in factors}
    check_size(len(design.sample), sum(widths.values()), widths)
    names = (*[INTERCEPT] * intercept, *design.names, *(name for own in factors for name in own[0].names))
    refuse_duplicates(names)
    dummies = [(factor, codes) for factor, _, codes in factors]
    terms = tuple(replace(term, columns=tuple(j + intercept for j in term.columns)) for term in design.terms)
    encoder = _DummyEncoder(design.encoder, intercept, [own[:2] for own in factors])
    hidden = tuple(range(intercept + len(design.names), len(names)))
    sample = replace(design.sample, effects=None)
    return Design(
        sample, _stacked(intercept, design.columns, dummies), names, terms, intercept, hidden, encoder
    )


def _stacked(intercept: bool, covariates: Floats, dummies: list[tuple[Factor, Integers]]) -> Floats:
    last = intercept + len(covariates)
    columns = np.ones((last + sum(factor.width for factor, _ in dummies), covariates.shape[1]))
    columns[intercept:last] = covariates
    for factor, codes in dummies:
        factor.fill(columns[last : last + factor.width], codes)
        last += factor.width
    return columns


def levels_of_new_rows(data: Any, name: Hashable, labels: pd.Index, source: Hashable | None) -> Integers:
    """The codes of one factor in new data, with -1 where it is missing."""
    if source is None:
        argument = _STRATA if name == _STRATA else "absorb"
        raise InputError(
            f"Each level of {argument} has its own intercept, and those of new rows are unknown. "
            f"To predict, fit with {argument}= naming columns of data."
        )
    table = as_table(data, "The new data")
    return codes_among(labels, table.column(table.locate([source], "The new data")[0]), name)


@dataclass(frozen=True, eq=False)
class _DummyEncoder:
    """Codes new rows: the covariates, and then each factor, from the column that is named with it."""

    covariates: Encoder
    intercept: bool
    factors: list[tuple[Factor, Hashable | None]]

    @property
    def levels(self) -> Mapping[Hashable, pd.Index]:
        return self.covariates.levels

    def __call__(self, data: Any, terms: Container[int] | None = None) -> tuple[Floats, pd.Index]:
        dummies = [
            (own, levels_of_new_rows(data, own.name, own.levels, source)) for own, source in self.factors
        ]
        columns, index = self.covariates(data, terms)
        return _stacked(self.intercept, columns, dummies), index
