"""One model of a design, under any constraints. It is fitted only when something asks for its estimates."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, entries
from ..data import Study, dummies_for, levels_of_new_rows
from ..data.coefficients import read_constraints
from ..engine import FittedEffects, Fitter, Objective, Restriction, Status, restrict, unrestricted
from ..errors import InputError
from ..models import Design
from ..tables import name_index
from .estimates import Estimates
from .joint import Joint
from .settle import settle_model

_CANCELLED = 1e-10  # what rounding leaves of a combination that the constraints fix


@dataclass(frozen=True, eq=False)
class OneModel:
    """Its coefficients are all of the design's, with any strata's intercepts."""

    design: Design
    objective: Objective
    restriction: Restriction

    @classmethod
    def of(cls, design: Design, constraints: Any = None, start: Floats | None = None) -> "OneModel":
        """Read the constraints, and settle what the data decide."""
        if not design.names:
            raise InputError("The model has no coefficients. Give it an intercept or a covariate.")
        given = None if constraints is None else read_constraints(constraints, design)

        def on(own: Design) -> "OneModel":
            whole = Objective.of(Fitter.of(own), range(len(own.names)))
            restriction = unrestricted(whole, start) if given is None else restrict(whole, given, start)
            return cls(own, whole, restriction)

        return on(settle_model(design, lambda own: on(own).restriction.fitter))

    def with_dummies(self, purpose: str) -> "OneModel":
        """The same with every fixed effect as a coefficient, for a purpose that needs them so."""
        if self.design.sample.effects is None:
            return self
        matrix, values = self.restriction.matrix, self.restriction.values
        return OneModel.of(dummies_for(self.design, purpose), (matrix, values) if len(values) else None)

    @cached_property
    def joint(self) -> Joint:
        """Of every coefficient."""
        joint = self.combinations(np.eye(len(self.design.names)))
        return joint.without_levels(np.isin(np.arange(len(self.design.names)), self.design.base_columns))

    def contrasts(self, weights: Iterable[Mapping[Hashable, float]]) -> Joint:
        """Of some combinations of the coefficients, with their weights by name."""
        matrix = np.array([[own.get(name, 0.0) for name in self.design.names] for own in weights])
        return self.combinations(matrix).without_levels(
            np.abs(matrix[:, list(self.design.base_columns)]).sum(axis=1) > 0
        )

    def combinations(self, weights: Floats) -> Joint:
        """Of some combinations of the coefficients."""
        fitter, moves = self.restriction.fitter, weights @ self.restriction.basis
        moves[np.abs(moves) <= _CANCELLED * (np.abs(weights) @ np.abs(self.restriction.basis))] = 0.0
        joint, fixed = Joint.of(fitter, range(moves.shape[1]), moves), ~moves.any(axis=1)
        estimate = np.where(fixed, 0.0, joint.fits.estimate) + weights @ self.restriction.origin
        return joint.with_fits(estimate=estimate, status=np.where(fixed, Status.FIXED, joint.fits.status))

    @property
    def names(self) -> pd.Index:
        """Of the reported coefficients."""
        return name_index(self.design.names[column] for column in self.design.reported_columns)

    @cached_property
    def effects(self) -> FittedEffects:
        """Those that are held as codes."""
        others = self.representative @ self.design.columns + self.design.sample.offset
        return FittedEffects.of(self.restriction.fitter, others)

    def effects_of(self, data: Any = None) -> Floats | float:
        """Their total in each of some new rows, or of the sample's."""
        if (effects := self.design.sample.effects) is None:
            return 0.0
        if data is None:
            return self.effects.by_row
        return self.effects.total(
            np.column_stack([levels_of_new_rows(data, *own) for own in effects.factors])
        )

    @property
    def representative(self) -> Floats:
        """Coefficients that reproduce the fit, also where some have no unique estimate."""
        return self.restriction.origin + self.restriction.basis @ self.joint.solution.representative

    def estimates(self, variance: str) -> Estimates:
        """Of the reported coefficients."""
        return entries(self.joint.estimates(variance), self.design.reported_columns)

    def covariance(self, variance: str) -> Floats:
        """Of the reported coefficients, with NaN for those that have a status."""
        reported = self.design.reported_columns
        status = self.joint.fits.status[reported]
        known, usable = np.isin(status, [Status.OK, Status.FIXED]), np.flatnonzero(status == Status.OK)
        matrix = np.where(np.outer(known, known), 0.0, np.nan)
        if len(usable):
            matrix[np.ix_(usable, usable)] = self.joint.select(reported[usable]).covariance(variance)
        return matrix


def design_of_one(study: Study, constraints: Any = None) -> Design:
    """A study's design, with its effects as dummies if they are the whole model or constraints are curved."""
    design = study.design()
    if callable(constraints):
        return dummies_for(design, "A function as constraints")
    return design if design.names else dummies_for(design, "A model with no terms")
