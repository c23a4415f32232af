"""What a saved result keeps of its call: enough to read the data again, and to know that it is the same."""

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Integers
from ..checks import is_whole
from ..errors import InputError, listed
from ..losses import Binomial, Cox, Family, Gamma, Gaussian, NegativeBinomial, Poisson, Probit, PseudoHuber
from ..tables import Kept, Rows, Surv, checksums_of, is_annotated, is_name
from .inputs import Inputs

# The families that a file can name, each with the attributes that make it again.
_FAMILIES: dict[type[Family], tuple[str, ...]] = {
    **dict.fromkeys((Gaussian, Binomial, Poisson, Probit, Gamma), ()),
    Cox: ("ties",),
    NegativeBinomial: ("alpha",),
    PseudoHuber: ("scale",),
}
# No fingerprint would notice a change in these.
_SETTINGS = "family", "intercept", "serial", "constraints", "start", "feature_names"
_NOT_ARGUMENTS = "data", "untrusted", "dot"


class Recipe(NamedTuple):
    """A call's arguments, without their values by row and without any function."""

    # Formulas, settings and columns' names; a Series or a table counts as its names.
    arguments: dict[str, Any]
    withheld: tuple[str, ...]  # the names of the other arguments
    fingerprint: str  # a hash of every analysed value
    dot: tuple[str, ...]  # the columns that a formula's `.` stood for

    @classmethod
    def of(cls, inputs: Inputs, rows: Rows, kept: Kept, dot: Sequence[str]) -> "Recipe":
        """Of a call whose every argument has been read into `rows`."""
        given = {name: own for name, own in inputs._asdict().items() if name not in _NOT_ARGUMENTS}
        plain = {name: _plain(name, value, rows) for name, value in given.items() if value is not None}
        columns = (zip(names, checksums_of(names, own, kept.rows), strict=True) for names, own in rows.read)
        lines = sorted({f"{name}={checksum}" for name, checksum in itertools.chain(*columns)})
        fingerprint = hashlib.sha256("\n".join(lines).encode(errors="surrogatepass")).hexdigest()
        return cls({}, (), fingerprint, tuple(dict.fromkeys(dot))).also(**plain)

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
        if is_annotated(data) and not isinstance(self.arguments.get("X"), str):
            given = {"X": data, **given}
        if isinstance(data, tuple | list) and len(data) == 2:
            if "y" not in {*self.arguments, *self.withheld}:
                raise InputError("The saved call had a formula, so data must be its table, and not a pair.")
            data, given = None, {"X": data[0], "y": data[1], **given}
        if unknown := given.keys() - {*self.arguments, *self.withheld}:
            raise InputError(f"The saved call had no argument {min(unknown)!r}. Leave it out.")
        if settled := [name for name in _SETTINGS if name in given and name in self.arguments]:
            raise InputError(f"The file holds the call's {listed(settled)}. Pass load no such argument.")
        saved = {name: own for name, own in self.arguments.items() if name not in given}
        lacking = [name for name in self.withheld if name not in given]
        if data is None:  # so columns' names are of no use
            lacking += [name for name, own in saved.items() if name not in _SETTINGS and not is_whole(own)]
        if lacking:
            raise InputError(
                f"The file does not hold the call's {listed(lacking)}, as values by row and functions are "
                f"never saved. Pass them to load, as in {lacking[0]}=...; for X and y, use data=(X, y)."
            )
        arguments = {name: _restored(name, own) for name, own in saved.items()} | dict(given)
        inputs = {name: arguments.pop(name) for name in Inputs._fields if name in arguments}
        untrusted = tuple(own for own in saved.values() if isinstance(own, str))
        return Inputs(**inputs)._replace(data=data, untrusted=untrusted, dot=self.dot), arguments

    def check(self, now: "Recipe") -> None:
        """Refuse data other than that which was analysed."""
        if now.fingerprint != self.fingerprint:
            raise InputError(
                "data does not hold the values that were analysed: some differ, if only in a last digit, or "
                "the columns' names do, or the order of the rows or of a categorical's levels. Pass the "
                "original data. If an argument was computed from a column and kept its name, pass it too."
            )


def _plain(name: str, value: Any, rows: Rows) -> Any:
    """An argument as names and settings, or None."""
    if isinstance(value, Surv):
        parts = {role: _plain(role, part, rows) for role, part in value.parts().items()}
        return None if None in parts.values() else parts
    if isinstance(value, Mapping) and name in ("responses", "subsets"):
        # A mask keeps the name of the column that it was computed from.
        named = name == "responses" or all(map(is_name, value.values()))
        entries = {key: _plain("y", part, rows) if named else None for key, part in value.items()}
        return None if None in entries.values() else entries
    if isinstance(value, Family):
        settings = None if value.weighs_risk_sets else _FAMILIES.get(type(value))
        return None if settings is None else (type(value).__name__, *(vars(value)[own] for own in settings))
    if is_name(value) or isinstance(value, bool | np.bool_):
        return value
    if name == "feature_names":
        return value
    if name == "X":
        return rows.lead.names if rows.lead.named and rows.lead.names.inferred_type == "string" else None
    if isinstance(value, pd.DataFrame):
        return value.columns.tolist() if all(map(is_name, value.columns)) else None
    if isinstance(getattr(value, "name", None), str) and not isinstance(value, pd.Index):
        return value.name
    return rows.names_in(value)


def _restored(name: str, value: Any) -> Any:
    if name == "y" and isinstance(value, dict):
        return Surv(**value)
    if name == "responses" and isinstance(value, dict):
        return {key: _restored("y", part) for key, part in value.items()}
    if name == "family" and isinstance(value, tuple):
        return {kind.__name__: kind for kind in _FAMILIES}[value[0]](*value[1:])
    return value
