"""Reading the coefficients that a user gives as targets."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..arrays import Floats
from ..data import Design
from ..data.vectors import listed
from ..errors import InputError
from ..inference.marginal import Marginals
from ..inference.submodels import Submodels


def read_target(target: Any, names: Sequence[Hashable], argument: str = "target") -> Floats:
    """A finite value for each coefficient, from values in order or a mapping by name."""
    problem = f"{argument} must give a finite value for each of {listed(names, 12)}, in order or by name"
    if isinstance(target, Mapping | pd.Series):
        if len(target) == len(names) and set(target.keys()) == set(names):
            target = [target[name] for name in names]
        elif not (isinstance(target, pd.Series) and isinstance(target.index, pd.RangeIndex)):
            raise InputError(f"{problem}, but it names {listed(list(target.keys()), 12)}.")
    try:
        values = np.array(target, float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"{problem}, but it holds something other than numbers.") from error
    if values.shape != (len(names),):
        raise InputError(f"{problem}, but its shape is {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError(f"{problem}, but it holds {values[~np.isfinite(values)][0]}.")
    return values


def read_reported(target: Any, names: Sequence[Hashable], design: Design, argument: str = "target") -> Floats:
    """The same, where the intercepts of the design's strata may be left out. They are then NaN."""
    hidden = {design.names[column] for column in design.strata_intercepts}
    shown = [j for j, name in enumerate(names) if name not in hidden]
    if is_list_like(target) and len(target) == len(names):
        return read_target(target, names, argument)
    values = np.full(len(names), np.nan)
    values[shown] = read_target(target, [names[j] for j in shown], argument)
    return values


def read_model_targets(models: Submodels | Marginals, targets: Any) -> list[Floats]:
    """Every model's target, in the order of the columns of its block."""
    if not isinstance(targets, Mapping | pd.Series):
        raise InputError(
            "targets must be 'null', or a mapping from each model (a tuple of terms, or a screened feature) "
            "to its coefficients, intercept first."
        )
    read = _submodel_targets if isinstance(models, Submodels) else _feature_targets
    return read(models, targets)  # type: ignore[arg-type]


def _lacking(model: Any) -> InputError:
    return InputError(f"targets has nothing for {model!r}. The condition is over all models: give each one.")


def _feature_targets(marginals: Marginals, targets: Any) -> list[Floats]:
    features, found = marginals.features, []
    for position, name in enumerate(features.names):
        if name not in targets:
            raise _lacking(name)
        lower = features.lower[position].names if position in features.lower else ()
        names = [*marginals.design.names, *lower, *features.levels.get(position, [name])]
        found.append(read_reported(targets[name], names, marginals.design, f"targets[{name!r}]"))
    return found


def _submodel_targets(submodels: Submodels, targets: Any) -> list[Floats]:
    collection, design, found = submodels.collection, submodels.design, {}
    for key, target in targets.items():
        model, named = collection.resolve(key), collection.positions(key, "targets")
        columns = collection.columns(model)
        # The values follow the design's order, except that the named terms come in the key's own.
        given = iter(column for term in named for column in design.terms[term].columns)
        slots = {column for term in named for column in design.terms[term].columns}
        order = [next(given) if column in slots else column for column in sorted(columns)]
        values = read_reported(
            target, [design.names[column] for column in order], design, f"targets[{key!r}]"
        )
        found[collection.label(model)] = values[[order.index(column) for column in columns]]
    try:
        return [found[model] for model in collection]
    except KeyError as error:
        raise _lacking(error.args[0]) from None
