"""The variable that a screen's features interact with."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..models import Design, Term
from ..models.limits import check_size
from ..tables import Column, Factor, Features, Interactions, finite_numbers, is_factor


def interacting(design: Design, features: Features, modifier: Column) -> tuple[Design, Interactions]:
    """The design with the variable among its covariates, and the features times it."""
    name, values, sample = modifier.name, modifier.values[design.sample.rows], design.sample
    if features.lower:
        raise InputError("interact= goes with main effects, and the formula has an interaction. Remove one.")
    if sample.varies_by_model:
        raise InputError("interact= does not go with a weight function. Give one weight a row.")
    if is_factor(values):
        factor, codes = Factor.of(values, name, tallied=sample.counted)
        check_size(len(sample), factor.width, {name: factor.width})
        names: tuple[Hashable, ...] = factor.names
        columns: Floats = np.empty((factor.width, len(sample)))
        factor.fill(columns, codes)
    else:
        names, columns = (name,), finite_numbers(values, name)[None]
    if not np.ptp(columns, axis=1).any():
        raise InputError(f"interact is {name!r}, which does not vary in the analysed rows. Choose another.")
    # A product with a column far from zero would be lost in the rounding of the feature's own.
    centred = columns if is_factor(values) else columns - np.median(columns)
    interactions = Interactions(features, centred, names)
    if all(any(np.array_equal(own, other) for other in design.columns) for own in columns):
        return design, interactions
    first, level = len(design.own_names), not design.has_constant and is_factor(values)
    if level:  # without a constant, the reference level needs a column too
        names, columns = (name, *names), np.vstack([1 - columns.sum(axis=0), columns])
    term = Term(name, tuple(range(first, first + len(names))), frozenset([name]), is_factor(values))
    changes: dict[str, Any] = {
        "columns": np.insert(design.columns, [first], columns, axis=0),
        "names": (*design.own_names, *names, *design.names[first:]),
        "strata_columns": tuple(column + len(names) for column in design.strata_columns),
    }
    return replace(design, terms=(*design.terms, term), **changes), interactions
