"""A formula, parsed into its response and its terms."""

import itertools
from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..errors import InputError
from ..models.limits import MAX_INTERACTIONS, too_many_interactions
from ..tables import Table, refuse_duplicates, refuse_row_numbers
from . import compat
from .expression import Expression, bare_name, python_expression

Product = tuple[Expression, ...]

_RUN = "\0"  # starts the stand-in for a run of columns that only `.` brings in
_PROBES = tuple(f"{_RUN}{j}" for j in range(2))


@dataclass(frozen=True)
class Formula:
    """A parsed formula."""

    text: str
    data: Table
    response: Expression | None
    terms: list[int | Product]  # in written order: a plain column's position in `data`, or else the factors
    intercept: bool
    columns: dict[str, int]  # the position in `data` of each name, as a formula spells it
    dot: list[str]  # the columns that `.` stands for

    def factors(self, term: int | Product) -> Product:
        """The factors of one of the terms."""
        return (bare_name(str(self.data.names[term])),) if isinstance(term, int) else term

    @property
    def spellings(self) -> list[list[str]]:
        """The text of each term's factors."""
        return [[factor.text for factor in self.factors(term)] for term in self.terms]

    @property
    def plain_columns(self) -> list[int]:
        """The columns of `data` that are terms as they stand."""
        return [term for term in self.terms if isinstance(term, int)]

    @property
    def columns_read(self) -> list[int]:
        """The columns of `data` that the terms read."""
        products = [term for term in self.terms if not isinstance(term, int)]
        names = [name for product in products for factor in product for name in factor.reads]
        return list(dict.fromkeys(self.plain_columns + [self.columns[n] for n in names if n in self.columns]))


def parse(text: str, data: Table, taken: Collection[Hashable]) -> Formula:
    """Parse a formula, in which `.` stands for the columns other than the response's and `taken`."""
    spelled = list(map(str, data.names.tolist()))
    columns = {name: j for j, name in enumerate(spelled)}
    left, terms = _sides(text, _PROBES)
    response = None if left is None else _expression(left, columns)
    responses = response.reads if response else ()
    runs: dict[str, list[int]] = {}
    free: list[int] = []
    if any(factor.text in _PROBES for term in terms for factor in term):
        used = {*map(str, taken), *responses}
        free = [j for j, name in enumerate(spelled) if name not in used]
        mentioned = {token.text for token in _right_side(text) if token.kind == "name"}
        refuse_row_numbers(data.select([j for j in free if spelled[j] not in mentioned]))
        terms, runs = _expand_dot(text, terms, free, spelled, mentioned)

    expanded: list[int | Product] = []
    intercept = False
    for term in terms:
        first = term[0]
        if any(factor.kind == "literal" for factor in term):
            if len(term) > 1:
                raise InputError(f"The formula {text!r} multiplies a term by a number. Write I(2 * x).")
            intercept = True
        elif len(term) == 1 and (first.text in runs or first.text in columns) and first.kind != "python":
            expanded += runs.get(first.text) or [columns[first.text]]
        else:
            expanded.append(tuple(_expression(factor, columns) for factor in term))
    formula = Formula(text, data, response, expanded, intercept, columns, [spelled[j] for j in free])
    if len(columns) < len(spelled):
        read = {*(spelled[j] for j in formula.columns_read), *responses}
        counts = Counter(spelled)
        refuse_duplicates([name for name in spelled if name in read and counts[name] > 1])
    return formula


def _expression(factor: compat.Piece, columns: dict[str, int]) -> Expression:
    return python_expression(factor.text, columns) if factor.kind == "python" else bare_name(factor.text)


def _expand_dot(
    text: str, probed: Any, free: list[int], spelled: list[str], mentioned: set[str]
) -> tuple[Any, dict[str, list[int]]]:
    """The terms with `.` standing for the columns `free`, and the columns behind each stand-in."""
    kept = {factor.text for term in probed for factor in term}
    _refuse_idle_removals(text, kept.union(spelled))
    if any(len(term) > 1 and any(factor.text in _PROBES for factor in term) for term in probed):
        if len(free) > MAX_INTERACTIONS:
            raise too_many_interactions()
        if "1" in spelled:
            raise InputError(
                "A formula cannot expand '.' in an interaction over a column named 1. Rename it."
            )
        return _sides(text, tuple(spelled[j] for j in free))[1], {}
    # formulaic takes seconds over thousands of names, so it sees only those that the text mentions.
    available, runs = [], {}
    for named, group in itertools.groupby(free, lambda j: spelled[j] in mentioned):
        run = list(group)
        available += [spelled[j] for j in run] if named else [f"{_RUN}{run[0]}"]
        if not named:
            runs[available[-1]] = run
    return _sides(text, tuple(available))[1], runs


def _refuse_idle_removals(text: str, known: set[str]) -> None:
    """A mistyped name in ``. - name`` would leave the column in."""
    quotes_kept = any(name.startswith("Q(") for name in known)
    for token in _right_side(text):
        unknown = token.kind == "name" and token.text not in known and token.text != "."
        if unknown or (token.text.startswith("Q(") and not quotes_kept):
            raise InputError(
                f"The formula {text!r} removes {token.text!r}, which is not the name of a column of data. "
                "Put a name with spaces or symbols in `backticks`."
            )


def _right_side(text: str) -> list[compat.Piece]:
    tokens = compat.tokens(text)
    return tokens[_tilde(tokens) + 1 :]


def _tilde(tokens: list[compat.Piece]) -> int:
    """The position of the operator that splits the sides, or -1."""
    found = (i for i, token in enumerate(tokens) if token.kind == "operator" and "~" in token.text)
    return next(found, -1)


@lru_cache(maxsize=128)
def _sides(text: str, available: tuple[str, ...]) -> tuple[compat.Piece | None, compat.Side]:
    """The response, and the factors of each term, when `.` stands for the names `available`."""
    try:
        _refuse_arithmetic(text)
        left, right = compat.sides(text, available)
    except compat.UNREADABLE as error:
        raise InputError(f"Cannot read the formula {text!r}: {str(error).splitlines()[0]}") from error
    if right is None:
        raise InputError(
            f"The formula {text!r} has parts split by '|'. Give fixed effects as absorb=['firm', 'year'], "
            "and clusters as cluster=."
        )
    return left[0][0] if left else None, right


def _refuse_arithmetic(text: str) -> None:
    """A formula's operators act on sets of terms, so formulaic reads both y - a and y**2 as y."""
    tokens = compat.tokens(text)
    left = [token for token in tokens[: max(_tilde(tokens), 0)] if token.kind != "context"]
    if len(left) > 1 or any(token.kind == "value" or token.text == "." for token in left):
        raise InputError(
            f"The formula {text!r} must have one response. Wrap arithmetic in I(), as in I(a / b) ~ x."
        )
    for token, following in itertools.pairwise([*tokens, compat.Piece("", "")]):
        named = token.kind in ("name", "python") and token.text != "."
        if named and following.text in ("^", "**"):
            raise InputError(f"For a power in the formula {text!r}, write I({token.text} ** 2).")
        if named and token.text == "1":
            raise InputError(
                "A formula reads `1` as the intercept. Write Q('1') for the column of that name."
            )
