"""The functions that a formula may call, and what is known of them."""

import builtins
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import InputError
from ..tables import Surv
from . import compat
from .expression import Expression


def log(x: Any, base: Any = None) -> Any:
    """NumPy's would take the base for the place to write its result."""
    return np.log(x) if base is None else np.log(x) / np.log(base)


def as_count(value: Any) -> Any:
    """Truth values as 0 and 1, and anything else as it is."""
    return value.astype(np.int64) if getattr(getattr(value, "dtype", None), "kind", "") == "b" else value


# formulaic's own exp10 raises x to the tenth power.
BUILT_IN = {**vars(builtins), **compat.FUNCTIONS, "Surv": Surv, "exp10": lambda x: 10.0**x, "log": log}
IN_R = {
    "offset": "Pass it as offset=.",
    "strata": "Pass it as strata=.",
    "cluster": "Pass it as cluster=.",
    "factor": "Write C(x).",
    "ns": "Write cr(x, df=3, constraints='center').",
    "cbind": "Give the proportion as the response, with trials=.",
    "sqrt": "Write np.sqrt(x).",
}
_MARKERS = {"I", "C", "Q", "Surv", "Treatment", "Sum"}
_ROW_BY_ROW = {*_MARKERS, "log", "exp10", "abs", "where", "isin", "astype", "clip"}


def works_row_by_row(expression: Expression, variables: Mapping[str, Any]) -> bool:
    """Whether a row's value is known to depend on no other row."""
    return all(
        spelled.rpartition(".")[2] in _ROW_BY_ROW or isinstance(_function(spelled, variables), np.ufunc)
        for spelled, _ in expression.arguments
    )


def refuse_outputs(expression: Expression, variables: Mapping[str, Any]) -> None:
    """NumPy takes a spare argument for the place to write the result, so np.log(a, b) is log(a)."""
    for spelled, count in expression.arguments:
        function = _function(spelled, variables)
        if isinstance(function, np.ufunc) and count > function.nin:
            raise InputError(
                f"In {expression.text!r}, {spelled} takes {function.nin} of its {count} arguments, and "
                "would write its result into the next. Remove that one. For a base, write log(x, 2)."
            )


def _function(spelled: str, variables: Mapping[str, Any]) -> Any:
    head, *attributes = spelled.split(".")
    function = variables.get(head, BUILT_IN.get(head))
    for attribute in attributes:
        function = getattr(function, attribute, None)
    return function
