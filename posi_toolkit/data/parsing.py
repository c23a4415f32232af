"""Parse a formula into its response and its terms, and find the names that they use."""

import ast
import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import Factor

from ..errors import InputError
from .tables import Table

_QUOTED = re.compile(r"`([^`]*)`")
_WORD = re.compile(r"[\w.]+")
_RUN = "\0"  # starts the stand-in for a run of columns that only `.` brings in


class Uses(NamedTuple):
    """The names that a factor reads and calls.

    Attributes
    ----------
    coded
        The column that ``C(column, ...)`` codes.
    discrete
        Whether it needs whole numbers and booleans as they are, and not as floats.
    """

    values: tuple[str, ...]
    calls: tuple[str, ...] = ()
    coded: str | None = None
    discrete: bool = False


@dataclass(frozen=True)
class Formula:
    """A parsed formula.

    Attributes
    ----------
    response
        The left side's formulaic factor, or None.
    terms
        In written order: a position in `data` for a plain column, and otherwise a formulaic term.
    columns
        The position in `data` of each name, as a formula spells it.
    """

    text: str
    response: Any
    terms: list[Any]
    intercept: bool
    columns: dict[str, int]

    @property
    def plain(self) -> bool:
        """Whether every term is a column as it stands."""
        return all(isinstance(term, int) for term in self.terms)

    def term_columns(self) -> list[int]:
        """The columns of `data` that the terms read."""
        found = [term for term in self.terms if isinstance(term, int)]
        factors = [factor for term in self.terms if not isinstance(term, int) for factor in term.factors]
        return found + [
            self.columns[name] for f in factors for name in uses(f).values if name in self.columns
        ]


def is_lookup(factor: Any) -> bool:
    return factor.eval_method is Factor.EvalMethod.LOOKUP


def is_literal(factor: Any) -> bool:
    return factor.eval_method is Factor.EvalMethod.LITERAL


def uses(factor: Any) -> Uses:
    """What a factor needs. formulaic's `required_variables` misses ``Q("a")`` and ``log(a).clip(0)``."""
    if is_literal(factor):
        return Uses(())
    return Uses((factor.expr,)) if is_lookup(factor) else _expression_uses(factor.expr)


@lru_cache(maxsize=1024)
def _expression_uses(expression: str) -> Uses:
    quoted = {f"_quoted_{i}": name for i, name in enumerate(_QUOTED.findall(expression))}
    aliases = iter(quoted)
    root = ast.parse(_QUOTED.sub(lambda _: f" {next(aliases)} ", expression).strip(), mode="eval").body

    def called(node: Any) -> str | None:
        return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None

    def name_of(node: Any) -> str | None:
        if called(node) == "Q" and node.args and isinstance(node.args[0], ast.Constant):
            return str(node.args[0].value)
        return quoted.get(node.id, node.id) if isinstance(node, ast.Name) else None

    nodes: list[Any] = list(ast.walk(root))
    functions = [node.func for node in nodes if called(node)]
    values = [name_of(node) for node in nodes if node not in functions]
    logical = any(isinstance(node, ast.BitAnd | ast.BitOr | ast.BitXor | ast.Invert) for node in nodes)
    return Uses(
        tuple(dict.fromkeys(name for name in values if name is not None)),
        tuple(node.id for node in functions),
        name_of(nodes[0].args[0]) if called(root) == "C" and nodes[0].args else None,
        logical or called(root) == "C",
    )


@lru_cache(maxsize=128)
def _sides(text: str, available: tuple[str, ...]) -> tuple[Any, tuple[Any, ...]]:
    try:
        parsed: Any = DefaultFormulaParser().get_terms(
            text, context={"__formulaic_variables_available__": available}
        )
    except (FormulaicError, SyntaxError) as error:
        raise InputError(f"Cannot read the formula {text!r}: {str(error).splitlines()[0]}") from error
    left, right = (parsed.lhs, parsed.rhs) if hasattr(parsed, "lhs") else (None, parsed.root)
    if isinstance(left, tuple) or isinstance(right, tuple):
        raise InputError(f"The formula {text!r} has parts split by '|'. Use strata= or cluster= for groups.")
    factors = [factor for term in left or () for factor in term.factors]
    if len(factors) > 1 or any(map(is_literal, factors)):
        raise InputError(
            f"The formula {text!r} must have one response. Wrap arithmetic in I(), as in I(a / b) ~ x."
        )
    return factors[0] if factors else None, tuple(right)


def parse(text: str, data: Table, taken: Collection[Hashable]) -> Formula:
    """Parse a formula, in which `.` stands for the columns other than the response's and `taken`."""
    if "`1`" in text:
        raise InputError("A formula reads `1` as the intercept. Write Q('1') for the column of that name.")
    names = data.names.tolist()
    columns = {str(name): j for j, name in enumerate(names)}
    ambiguous = len(columns) < len(names)
    response, terms = _sides(text, (_RUN,))
    runs: dict[str, list[int]] = {}
    if _has_run(terms):
        used = set(taken) | {
            names[columns[n]] for n in (uses(response).values if response else ()) if n in columns
        }
        free = [j for j, name in enumerate(names) if name not in used]
        # formulaic takes seconds over thousands of names, so it sees only those that the text mentions.
        mentioned = {*_QUOTED.findall(text), *(word for word in _WORD.findall(text) if not word.isdigit())}
        available: list[str] = []
        for j in free:
            if str(names[j]) in mentioned:
                available.append(str(names[j]))
                continue
            if not available or available[-1] not in runs:
                available.append(f"{_RUN}{j}")
            runs.setdefault(available[-1], []).append(j)
        terms = _sides(text, tuple(available))[1]
        if _has_run([term for term in terms if len(term.factors) > 1]):
            terms = _sides(text, _spelled([names[j] for j in free]))[1]

    expanded: list[Any] = []
    intercept = False
    for term in terms:
        factor, alone = term.factors[0], len(term.factors) == 1
        if alone and is_literal(factor):
            intercept = True
        elif alone and is_lookup(factor) and (factor.expr in runs or factor.expr in columns):
            expanded += runs.get(factor.expr) or [columns[factor.expr]]
        else:
            expanded.append(term)
    formula = Formula(text, response, expanded, intercept, columns)
    if ambiguous:
        read = {str(names[j]) for j in formula.term_columns()} | set(
            uses(response).values if response else ()
        )
        for j, name in enumerate(names):
            if str(name) in read and columns[str(name)] != j:
                raise InputError(f"Duplicate column names: {name!r}. Rename or remove the repeats.")
    return formula


def _has_run(terms: Any) -> bool:
    return any(factor.expr.startswith(_RUN) for term in terms for factor in term.factors)


def _spelled(names: list[Hashable]) -> tuple[str, ...]:
    """Names as formulaic holds them, where a column "1" would be taken for the intercept."""
    spelled = tuple(map(str, names))
    if "1" in spelled:
        raise InputError("A formula cannot expand '.' in an interaction over a column named 1. Rename it.")
    return spelled
