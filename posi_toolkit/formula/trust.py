"""Which formulas are safe to evaluate when they come from a file."""

import ast

import numpy as np

from ..tables import Table
from . import compat
from .expression import Expression, python_expression

_SYNTAX = ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple, ast.Attribute
_ARITHMETIC = ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop
_UFUNCS = [name for name, own in vars(np).items() if isinstance(own, np.ufunc)]
_NUMPY = {f"np.{name}" for name in (*_UFUNCS, "where", "clip")}
_FUNCTIONS = {*compat.FUNCTIONS, *_NUMPY, "Surv", "abs"}


def is_harmless(text: str, data: Table) -> bool:
    """Whether a formula only applies arithmetic, formulaic's transforms and NumPy's ufuncs to columns."""
    columns = set(map(str, data.names))
    try:
        left, right = compat.sides(text, ())
        codes = [own.text for term in (*left, *(right or ())) for own in term if own.kind == "python"]
        return all(_is_plain(python_expression(code, columns), columns) for code in codes)
    except compat.UNREADABLE:
        return False


def _is_plain(expression: Expression, columns: set[str]) -> bool:
    nodes = list(ast.walk(ast.parse(str(expression.code), mode="eval").body))
    called = [function for function, _ in expression.arguments]
    return (
        all(isinstance(node, _SYNTAX + _ARITHMETIC) for node in nodes)
        and _FUNCTIONS.issuperset(called)
        and (columns | _FUNCTIONS).issuperset(expression.reads)
        and sum(isinstance(node, ast.Attribute) for node in nodes) == sum(own in _NUMPY for own in called)
    )
