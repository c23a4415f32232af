"""One factor of a formula, such as ``age`` or ``log(dose + 1)``, and the names that it uses."""

import ast
import itertools
import re
from collections.abc import Container
from typing import Any, NamedTuple

from ..errors import InputError

_STRING_OR_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`([^`]*)`""")
AS_COUNT = "_as_count"  # what an expression's code calls the function that turns True into 1


class Expression(NamedTuple):
    """A factor of a formula."""

    text: str  # as the formula spells it
    reads: tuple[str, ...]  # the names of the values that it reads
    calls: tuple[str, ...] = ()  # and of the functions that it calls
    # Python in which alias(i) stands for reads[i]; None for a bare name. With aliases, no column's name can
    # hide a function or be confused with another's.
    code: str | None = None
    discrete: bool = False  # whether it needs whole numbers and booleans as they are, and not as floats
    arguments: tuple[tuple[str, int], ...] = ()  # each call's function, and its positional arguments' count
    compared: tuple[tuple[str, tuple[Any, ...]], ...] = ()  # each name compared, with any literals it meets


def alias(position: int) -> str:
    """What an expression's code calls one of the values that it reads."""
    return f"_value_{position}"


def bare_name(name: str) -> Expression:
    """A name that is looked up, and never parsed. formulaic would take "1" for the intercept."""
    return Expression("Q('1')" if name == "1" else name, (name,))


def python_expression(text: str, columns: Container[str]) -> Expression:
    """Read Python code. formulaic's `required_variables` misreads ``I(log(a).abs())``."""
    source = _STRING_OR_QUOTED.sub(lambda found: found[0] if found[1] is None else f"Q({found[1]!r})", text)
    root: ast.AST = ast.parse(source, mode="eval").body
    nodes = list(ast.walk(root))
    if any(isinstance(node, ast.BitXor) for node in nodes):
        raise InputError(f"In {text!r}, Python reads ^ as exclusive or. Write a power with **.")
    logical = any(isinstance(node, ast.BitAnd | ast.BitOr | ast.Invert) for node in nodes)
    names = _Aliaser(columns, {node.arg for node in nodes if isinstance(node, ast.arg)})
    calls = (node for node in nodes if isinstance(node, ast.Call))
    arguments = tuple((ast.unparse(call.func), len(call.args)) for call in calls)
    root = names.visit(root)
    named = {alias(position): name for name, position in names.reads.items()}
    compared = tuple(
        (named[ast.unparse(one)], _literals(other))
        for node in ast.walk(root)
        for one, other in itertools.permutations(_compared_by(node), 2)
        if ast.unparse(one) in named
    )
    code, discrete = ast.unparse(_Counter().visit(root)), logical or "C" in names.calls
    return Expression(text, tuple(names.reads), tuple(names.calls), code, discrete, arguments, compared)


def _compared_by(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Compare(left=left, comparators=others):
            return [left, *others]
        case ast.Call(func=ast.Attribute(value=value, attr="isin" | "eq" | "ne"), args=others):
            return [value, *others]
    return []


def _literals(node: ast.expr) -> tuple[Any, ...]:
    try:
        value = ast.literal_eval(node)
    except (TypeError, ValueError):
        return ()
    return tuple(value) if isinstance(value, list | tuple | set) else (value,)


class _Counter(ast.NodeTransformer):
    """Makes truth values count in sums. For NumPy, True + True is True, and pandas reads -True as False."""

    def visit(self, node: ast.AST) -> ast.AST:
        match node := self.generic_visit(node):
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                node.left, node.right = self._counted(node.left), self._counted(node.right)
            case ast.UnaryOp(op=ast.USub()):
                node.operand = self._counted(node.operand)
            case ast.Call(func=ast.Attribute(attr="add")):
                node.args = [self._counted(argument) for argument in node.args]
        return node

    @staticmethod
    def _counted(operand: ast.expr) -> ast.expr:
        return ast.Call(ast.Name(AS_COUNT, ast.Load()), [operand], [])


class _Aliaser(ast.NodeTransformer):
    """Replaces each name that is read by its alias. `bound` holds the code's own variables."""

    def __init__(self, columns: Container[str], bound: set[str]) -> None:
        self.columns, self.bound = columns, bound
        self.reads: dict[str, int] = {}
        self.calls: list[str] = []

    def _read(self, name: str) -> ast.Name:
        return ast.Name(alias(self.reads.setdefault(name, len(self.reads))), ast.Load())

    def visit(self, node: ast.AST) -> ast.AST:
        for loop in getattr(node, "generators", ()):
            self.bound.update(own.id for own in ast.walk(loop.target) if isinstance(own, ast.Name))
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=name)]):
                return self._read(str(name))
            case ast.Call(func=ast.Name(id=name)):
                self.calls.append(name)
                self.generic_visit(arguments := ast.Call(ast.Constant(None), node.args, node.keywords))
                return ast.Call(node.func, arguments.args, arguments.keywords)
            case ast.Attribute() if ast.unparse(node) in self.columns:  # as in log(Sepal.Length)
                return self._read(ast.unparse(node))
            case ast.Name(id=name) if name not in self.bound:
                return self._read(name)
            case ast.Lambda() | ast.ListComp() | ast.GeneratorExp():
                # formulaic supplies names as locals, which an inner scope sees only if they are passed in.
                inner = self.generic_visit(node)
                used = {own.id for own in ast.walk(inner) if isinstance(own, ast.Name)}
                free = ", ".join(used - self.bound)
                return ast.parse(f"(lambda {free}: {ast.unparse(inner)})({free})", mode="eval").body
        return self.generic_visit(node)
