"""The data and the caller's variables that a formula's expressions are evaluated in."""

import builtins
import importlib
import pickle
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval

from ..arrays import Integers
from ..errors import InputError
from .parsing import Formula, is_lookup, uses
from .rows import Column, Rows
from .sample import Response, read_response
from .survival import Surv
from .tables import Table
from .vectors import Vector, as_numbers, kind_of, listed


def _exp10(x: Any) -> Any:
    return 10.0**x


# formulaic's own exp10 raises x to the tenth power.
FUNCTIONS = {"Surv": Surv, "exp10": _exp10}


@contextmanager
def evaluating(text: str) -> Iterator[None]:
    """Report a failure in the user's expressions as an `InputError`. Values are checked afterwards."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        if "contains null values" in str(error):
            raise InputError(
                f"{str(error).split('`', 1)[1].split('`: ')[0]!r} is undefined in some rows. "
                "Change the transformation, or leave those rows out of the data."
            ) from error
        raise InputError(f"Cannot evaluate {text!r}: {error}") from error


class Variables(dict[str, Any]):
    """The caller's functions and constants. Those that cannot be pickled are left behind."""

    def __reduce__(self) -> tuple[Any, ...]:
        modules = {name: value.__name__ for name, value in self.items() if isinstance(value, ModuleType)}
        return _restore, (modules, {name: value for name, value in self.items() if _pickles(value)})


def _pickles(value: Any) -> bool:
    try:
        pickle.dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    return True


def _restore(modules: dict[str, str], values: dict[str, Any]) -> Variables:
    return Variables(values | {name: importlib.import_module(module) for name, module in modules.items()})


class Scope:
    """What some factors read. Creating it notes the missing values of those columns in `rows`.

    Attributes
    ----------
    columns
        The per-row values, from `data` or from the caller's variables, by their name in the formula.
    discrete
        The columns whose whole numbers and booleans must not become floats.
    """

    def __init__(
        self, factors: Iterable[Any], formula: Formula, rows: Rows, context: Mapping[str, Any] | None
    ) -> None:
        assert rows.data is not None
        self.columns: dict[str, Column] = {}
        self.variables = Variables(FUNCTIONS)
        self.discrete: set[str] = set()
        context = {} if context is None else context
        for factor in factors:
            used = uses(factor)
            self.discrete.update(used.values if used.discrete else ())
            # A variable of the caller's named C or scale must not hide the function.
            self.variables.update({name: context[name] for name in used.calls if callable(context.get(name))})
            for name in used.values:
                if name not in self.columns:
                    self._find(name, is_lookup(factor), formula, rows, rows.data, context)

    def _find(
        self, name: str, required: bool, formula: Formula, rows: Rows, data: Table, context: Mapping[str, Any]
    ) -> None:
        value = context.get(name)
        if name in formula.columns:
            self.columns[name] = rows.column(data.select(np.array([formula.columns[name]])), "data")
        elif isinstance(value, pd.Series) or (
            isinstance(value, np.ndarray | list | pd.Categorical) and np.shape(value) == (rows.length,)
        ):
            self.columns[name] = rows.column(value, name)._replace(name=name)
        elif isinstance(value, pd.DataFrame) or (
            isinstance(value, np.ndarray) and value.shape[:1] == (rows.length,)
        ):
            raise InputError(
                f"The formula reads the table {name!r} from outside data=, so its rows cannot be matched. "
                "Put its columns in data and use their names."
            )
        elif name in context and not required:
            self.variables[name] = value
        elif required or not (name in TRANSFORMS or hasattr(builtins, name)):
            raise InputError(
                f"The formula uses {name!r}, but data has no such column. It has {listed(data.names)}. "
                "Put a name with spaces or symbols in `backticks`."
            )

    def frame(self, kept: Integers) -> pd.DataFrame:
        """The kept rows, in types that formulaic treats as intended."""
        return plain_frame(
            {name: c.values[kept] for name, c in self.columns.items()}, self.discrete, len(kept)
        )

    def response(self, factor: Any, kept: Integers) -> Response:
        """Evaluate the left side of the formula on the kept rows."""
        if is_lookup(factor):
            column = self.columns[factor.expr]
            return {"y": column._replace(values=column.values[kept])}
        frame = self.frame(kept)
        names = LayeredMapping(LayeredMapping(dict(frame.items()), name="data"), self.variables, TRANSFORMS)
        with evaluating(factor.expr):
            value = stateful_eval(factor.expr, names, {}, {}, None)
        value = getattr(value, "__wrapped__", value)
        rows = Rows(Table(frame, frame.index), "data", None)
        response = read_response(value, rows)
        if rows.gaps:
            raise InputError(
                f"The response {factor.expr!r} is undefined in some rows. Change it or remove them."
            )
        return response if isinstance(value, Surv) else {"y": Column(factor.expr, response["y"].values)}


def plain_frame(columns: Mapping[str, Vector], discrete: set[str], length: int) -> pd.DataFrame:
    """A frame of complete columns in NumPy types, or categoricals with only the levels in use."""
    plain = {name: _plain(values, name, name in discrete) for name, values in columns.items()}
    return pd.DataFrame(plain, index=pd.RangeIndex(length), copy=False)


def _plain(values: Vector, name: Hashable, discrete: bool) -> Any:
    kind = kind_of(values)
    if kind == "category":
        return values.remove_unused_categories()
    if kind == "text":
        return pd.Series(np.asarray(values, dtype=object), dtype=object)
    if kind != "number":
        return values
    if discrete:
        whole = np.array(values.tolist()) if values.dtype == object else np.asarray(values)
        if whole.dtype.kind in "biu":
            return whole if whole.dtype.kind == "b" or whole.itemsize == 8 else whole.astype(np.int64)
    # As floats, powers and products of integers cannot overflow. The copy shields the caller's data.
    return np.array(as_numbers(values, name))
