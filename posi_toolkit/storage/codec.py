"""Records as JSON and arrays. Decoding builds only the types listed here, and the given records."""

import datetime
import math
from collections.abc import Callable, Mapping
from dataclasses import field, fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..tables import name_index

# Labels that JSON lacks: each one's type, its parts, and what makes it from them.
_LABELS: dict[str, tuple[type, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "timestamp": (datetime.datetime, lambda own: [own.isoformat()], pd.Timestamp),
    "date": (datetime.date, lambda own: [own.isoformat()], datetime.date.fromisoformat),
    "duration": (datetime.timedelta, lambda own: [pd.Timedelta(own).isoformat()], pd.Timedelta),
    "period": (pd.Period, lambda own: [str(own), own.freqstr], pd.Period),
    "interval": (pd.Interval, lambda own: [own.left, own.right, own.closed], pd.Interval),
    "bytes": (bytes, lambda own: [own.hex()], bytes.fromhex),
    "float": (float, lambda own: [repr(own)], float),  # only where it is not finite
    "tuple": (tuple, list, lambda *parts: parts),
    "set": (frozenset, lambda own: sorted(own, key=repr), lambda *parts: frozenset(parts)),
    "mapping": (Mapping, lambda own: [list(pair) for pair in own.items()], lambda *pairs: dict(pairs)),
    "index": (pd.Index, lambda own: [own.tolist(), own.name], name_index),
    "objects": (np.ndarray, list, lambda *parts: np.fromiter(parts, object)),
    "table": (
        pd.DataFrame,
        lambda own: [{name: own[name].to_numpy() for name in own}, own.index],
        pd.DataFrame,
    ),
}


def live(default: Any = None) -> Any:
    """A field of a dataclass that needs the data, and is never saved."""
    return field(default=default, metadata={"live": True})


def encode(value: Any, arrays: list[Any]) -> Any:
    """A value as JSON. Its arrays of numbers join `arrays`, and it refers to them by position."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list):
        return [encode(part, arrays) for part in value]
    if isinstance(value, np.ndarray) and value.dtype != object:
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if names := _saved_fields(type(value)):
        parts = {key: encode(getattr(value, name), arrays) for key, name in names.items()}
        return {"record": type(value).__name__, "fields": parts}
    for tag, (kind, parts_of, _) in _LABELS.items():
        if isinstance(value, kind):
            return {tag: encode(parts_of(value), arrays)}
    raise InputError(
        f"The name {value!r} is a {type(value).__name__}, which cannot be saved. Rename it, as text."
    )


def decode(value: Any, array: Callable[[int], Any], records: Mapping[str, type]) -> Any:
    """The reverse. `array` reads one by its position."""
    if isinstance(value, list):
        return [decode(part, array, records) for part in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return array(value["array"])
    if "record" in value:
        names = _saved_fields(kind := records[value["record"]])
        return kind(**{names[key]: decode(part, array, records) for key, part in value["fields"].items()})
    [(tag, parts)] = value.items()
    return _LABELS[tag][2](*decode(parts, array, records))


def _saved_fields(kind: Any) -> dict[str, str]:
    """A record's fields, by their names in a file. Empty for any other type."""
    if is_dataclass(kind):
        return {own.name.lstrip("_"): own.name for own in fields(kind) if not own.metadata.get("live")}
    return {name: name for name in getattr(kind, "_fields", ())}
