"""The names and the table that come with a matrix: an AnnData's own, or those of `feature_names=`."""

import pandas as pd
from pandas.api.types import is_list_like

from ..errors import InputError
from ..tables import as_table, is_annotated, name_index
from .inputs import Inputs


def with_annotations(inputs: Inputs, label: str = "X") -> Inputs:
    """The same, with an AnnData's `obs` as `data` unless that is given, and any `feature_names` applied."""
    X, data, names = inputs.X, inputs.data, inputs.feature_names
    if data is None and is_annotated(X):
        data = X
    if is_annotated(data):
        inputs = inputs._replace(data=data.obs)
    if names is None:
        return inputs
    if isinstance(X, str) or (isinstance(X, list | pd.Index) and all(isinstance(own, str) for own in X)):
        raise InputError(f"feature_names is for a matrix, but {label} names its own features. Leave it out.")
    if not is_list_like(names, allow_sets=False) or getattr(names, "ndim", 1) != 1:
        raise InputError(f"feature_names must list one name for each column of {label}, in order.")
    table, names = as_table(X, label), name_index(names).rename(None)
    if len(names) != table.width:
        hint = f" If features are in rows, transpose it: {label}.T." if len(names) == table.length else ""
        raise InputError(
            f"feature_names has {len(names):,} names, but {label} has {table.width:,} columns. "
            f"Give one for each.{hint}"
        )
    return inputs._replace(X=table.called(names), feature_names=names)
