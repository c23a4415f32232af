"""Declared contrasts: named combinations of coefficients."""

import itertools
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..models import Design, Term
from .coefficients import read_combinations

_MOST_LEVELS = 100


def read_contrasts(
    given: Any, design: Design, terms: Iterable[Term]
) -> dict[Hashable, dict[Hashable, float]]:
    """Each contrast's weights, by coefficient. "pairwise" is for the factors among `terms`."""
    if given is None:
        return {}
    names = [design.names[column] for column in design.reported_columns]
    if isinstance(given, str) and given == "pairwise":
        given = pairwise(design, terms)
    labels, matrix = read_combinations(given, names, "contrasts")
    if isinstance(labels, pd.RangeIndex):
        labels = pd.Index([f"contrast {j + 1}" for j in range(len(labels))])
    for label, row in zip(labels, matrix, strict=True):
        if label in names or (labels == label).sum() > 1:
            raise InputError(f"contrasts needs names that no other row has, but one is {label!r}. Rename it.")
        if not row.any():
            raise InputError(f"The contrast {label!r} gives no coefficient any weight. Correct or remove it.")
    weights = [{names[j]: float(row[j]) for j in np.flatnonzero(row)} for row in matrix]
    return dict(zip(labels.tolist(), weights, strict=True))


def pairwise(design: Design, terms: Iterable[Term]) -> dict[Hashable, dict[Hashable, float]]:
    """The differences between each factor's levels. Those from its reference are coefficients already."""
    factors = [term for term in terms if term.categorical]
    if not factors:
        raise InputError(
            "contrasts='pairwise' compares the levels of factors, and no covered term is one. Write a column "
            "of codes as C(name), or give the contrasts as text."
        )
    found: dict[Hashable, dict[Hashable, float]] = {}
    for term in factors:
        dummies = design.columns[list(term.columns)]
        if not (np.isin(dummies, (0, 1)).all() and dummies.sum(axis=0).max() <= 1):
            raise InputError(f"contrasts='pairwise' needs {term.name!r} in treatment coding. Remove its own.")
        if len(term.columns) > _MOST_LEVELS:
            raise InputError(
                f"contrasts='pairwise' takes factors of up to {_MOST_LEVELS} levels, and {term.name!r} has "
                "more. Name the terms to cover in focus=, or give the contrasts as text."
            )
        for earlier, later in itertools.combinations((design.names[j] for j in term.columns), 2):
            found[f"{later} - {earlier}"] = {later: 1.0, earlier: -1.0}
    return found
