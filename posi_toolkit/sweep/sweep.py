"""Measure every block of some collections, and reduce what is measured."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..arrays import Floats, Integers
from ..runtime import Runner


class Null(NamedTuple):
    """One kind of draw under the null: each line's `evidence` and `draws`, and which are `tested`."""

    evidence: Floats
    draws: Floats
    tested: Integers


class Measured(NamedTuple):
    """What a measure found in some models. It fills the fields that its reducers read."""

    table: Any = None  # arrays, or named tuples of them, by model or by coefficient
    draws: Floats = np.zeros((0, 0))  # shaped (lines, draws); a line may be the largest of several
    groups: Integers = np.zeros(0, np.int64)  # of each line
    counts: Any = 0  # anything that adds up
    nulls: Sequence[Null] = ()


class Measure(Protocol):
    """What to compute of one collection's models. It is sent to the workers, and must not change."""

    def parts(self) -> list[range]:
        """The blocks of models. They depend on the job alone, so one seed gives the same numbers anywhere."""

    def __call__(self, part: range) -> Iterable[Measured]: ...


class Reducer(Protocol):
    """Keeps a part of what is measured. At most `hold` such parts wait to be combined."""

    hold: float

    def reduce(self, measured: Measured) -> Any: ...

    def combine(self, parts: list[Any]) -> Any:
        """One part that stands for several, which are in the models' order."""


def sweep(measures: Iterable[Measure], reducers: Sequence[Reducer], runner: Runner) -> list[Any]:
    """Each reducer's total over all the models of all the measures."""
    held: list[list[Any]] = [[] for _ in reducers]
    for measure in measures:
        for found in runner.map(partial(_reduce_block, measure, reducers), measure.parts()):
            for reducer, parts, new in zip(reducers, held, found, strict=True):
                parts.append(new)
                if len(parts) > reducer.hold:
                    parts[:] = [reducer.combine(parts)]
    return [reducer.combine(parts) for reducer, parts in zip(reducers, held, strict=True)]


def _reduce_block(measure: Measure, reducers: Sequence[Reducer], part: range) -> list[Any]:
    found = [[reducer.reduce(measured) for reducer in reducers] for measured in measure(part)]
    by_reducer = zip(reducers, zip(*found, strict=True), strict=True)
    return found[0] if len(found) == 1 else [reducer.combine(list(parts)) for reducer, parts in by_reducer]
