"""One term of a model."""

from collections.abc import Hashable
from dataclasses import dataclass


@dataclass(frozen=True)
class Term:
    """Columns that enter and leave a model together."""

    name: Hashable
    columns: tuple[int, ...]
    parts: frozenset[Hashable]  # the factors that multiply to give it: {"a", "b"} for a:b
    categorical: bool = False  # whether its columns are the dummies of one factor
    # The terms that stand in for its reference levels, such as x for x:group. Without them its columns are
    # not the ones that a formula of the remaining terms would give.
    coded_against: frozenset[Hashable] = frozenset()
