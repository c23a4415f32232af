"""What a saved result keeps of its call: enough to read the data again, and to know that it is the same."""

import hashlib
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Integers
from ..errors import InputError, listed
from ..losses import Binomial, Cox, Family, Gamma, Gaussian, NegativeBinomial, Poisson, Probit, PseudoHuber
from ..tables import Kept, Rows, Surv, as_table, checksums_of, is_name
from .inputs import Inputs

# The families that a file can name, each with the attributes that make it again.
_FAMILIES: dict[type[Family], tuple[str, ...]] = {
    **dict.fromkeys((Gaussian, Binomial, Poisson, Probit, Gamma), ()),
    Cox: ("ties",),
    NegativeBinomial: ("alpha",),
    PseudoHuber: ("scale",),
}


class Recipe(NamedTuple):
    """A call's arguments, without their values by row and without any function."""

    # Formulas, settings and columns' names; a Series or a table counts as its names.
    arguments: dict[str, Any]
    withheld: tuple[str, ...]  # the names of the other arguments
    fingerprint: str  # a hash of every analysed value

    @classmethod
    def of(cls, inputs: Inputs, rows: Rows, kept: Kept) -> "Recipe":
        """Of a call whose every argument has been read into `rows`."""
        given = {name: own for name, own in inputs._asdict().items() if own is not None and name != "data"}
        plain = {name: _plain(name, value, rows) for name, value in given.items()}
        columns = (zip(names, checksums_of(values, kept.rows), strict=True) for names, values in rows.read)
        lines = sorted({f"{name}={checksum}" for name, checksum in itertools.chain(*columns)})
        fingerprint = hashlib.sha256("\n".join(lines).encode(errors="surrogatepass")).hexdigest()
        return cls({}, (), fingerprint).also(**plain)

    def also(self, **arguments: Any) -> "Recipe":
        """The same with further arguments. None stands for one that is withheld."""
        plain = {name: value for name, value in arguments.items() if value is not None}
        withheld = *self.withheld, *(name for name in arguments if name not in plain)
        return self._replace(arguments=self.arguments | plain, withheld=withheld)

    def covering(self, checksums: Integers) -> "Recipe":
        """The same, with further columns in the fingerprint."""
        digest = hashlib.sha256(self.fingerprint.encode() + checksums.astype("<i8").tobytes())
        return self._replace(fingerprint=digest.hexdigest())

    def again(self, data: Any, given: Mapping[str, Any]) -> tuple[Inputs, dict[str, Any]]:
        """The call's inputs on `data`, and its other arguments. Those `given` replace the recipe's."""
        if isinstance(data, tuple) and len(data) == 2:
            data, given = None, {"X": data[0], "y": data[1], **given}
        if unknown := given.keys() - {*self.arguments, *self.withheld}:
            raise InputError(f"The saved call had no argument {min(unknown)!r}. Leave it out.")
        if lacking := [name for name in self.withheld if name not in given]:
            raise InputError(
                f"The file does not hold the call's {listed(lacking)}, as values by row and functions are "
                f"never saved. Pass them to load, as in {lacking[0]}=...; for X and y, use data=(X, y)."
            )
        saved = {key: _restored(key, own, data) for key, own in self.arguments.items() if key not in given}
        arguments = saved | dict(given)
        inputs = {name: arguments.pop(name) for name in Inputs._fields if name in arguments}
        return Inputs(data=data, **inputs), arguments

    def check(self, now: "Recipe") -> None:
        """Refuse data other than that which was analysed."""
        if now.fingerprint != self.fingerprint:
            raise InputError(
                "data does not hold the values that were analysed: some differ, if only in a last digit, or "
                "the rows or their order do. Pass the original data. If an argument of the call was computed "
                "from a column and kept its name, pass that argument to load too."
            )


def _plain(name: str, value: Any, rows: Rows) -> Any:
    """An argument as names and settings, or None."""
    if isinstance(value, Surv):
        parts = {role: _plain(role, part, rows) for role, part in value.parts().items()}
        return None if None in parts.values() else parts
    if isinstance(value, Family):
        settings = None if value.weighs_risk_sets else _FAMILIES.get(type(value))
        return None if settings is None else (type(value).__name__, *(vars(value)[own] for own in settings))
    if is_name(value) or isinstance(value, bool | np.bool_):
        return value
    if name == "X":
        return rows.lead.names if rows.lead.named and rows.lead.names.inferred_type == "string" else None
    if isinstance(value, pd.DataFrame):
        return value.columns.tolist() if all(map(is_name, value.columns)) else None
    if isinstance(getattr(value, "name", None), str) and not isinstance(value, pd.Index):
        return value.name
    return rows.names_in(value)


def _restored(name: str, value: Any, data: Any) -> Any:
    if name == "y" and isinstance(value, dict):
        return Surv(**value)
    if name == "family" and isinstance(value, tuple):
        return {kind.__name__: kind for kind in _FAMILIES}[value[0]](*value[1:])
    if isinstance(value, str) and (name == "X" or (name == "adjust" and "~" in value)) and data is not None:
        from ..formula.trust import is_harmless

        if not is_harmless(value, as_table(data, "data")):
            raise InputError(
                f"The saved formula {value!r} uses more than the columns of data and the usual functions, "
                f"and a file is never trusted to run code. If it is yours, pass it to load as {name}=."
            )
    return value
