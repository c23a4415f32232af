"""One term of a model."""

from collections.abc import Hashable
from dataclasses import dataclass


@dataclass(frozen=True)
class Term:
    """Columns that enter and leave a model together.

    Attributes
    ----------
    parts
        The formula's factors that multiply to give this term: {"a", "b"} for ``a:b``.
    categorical
        Whether its columns are the dummies of one factor.
    coded_against
        The terms that stand in for its reference levels, such as x for ``x:group``. Without them
        its columns are not the ones that a formula of the remaining terms would give.
    """

    name: Hashable
    columns: tuple[int, ...]
    parts: frozenset[Hashable]
    categorical: bool = False
    coded_against: frozenset[Hashable] = frozenset()
