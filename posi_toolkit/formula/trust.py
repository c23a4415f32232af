"""Which formulas are safe to evaluate when they come from a file."""

import ast

import numpy as np

from ..errors import InputError
from . import compat
from .expression import Expression, alias
from .formula import Formula

_SYNTAX = ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple, ast.Attribute
_ARITHMETIC = ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop
_UFUNCS = [name for name, own in vars(np).items() if isinstance(own, np.ufunc)]
_DOTTED = {f"np.{name}" for name in (*_UFUNCS, "where", "clip", "pi")}
_DOTTED |= {f"contr.{name}" for name in ("treatment", "SAS", "sum", "helmert", "diff", "poly")}
_FUNCTIONS = {*compat.FUNCTIONS, *_DOTTED, "Surv", "abs"}


def harmless(formula: Formula) -> Formula:
    """Refuse one that does more than apply arithmetic, formulaic's transforms and ufuncs to columns."""
    factors = {factor for term in formula.terms for factor in formula.factors(term)} | {formula.response}
    if not all(_is_plain(own, formula) for own in factors if own is not None and own.code is not None):
        raise InputError(
            f"The saved formula {formula.text!r} uses more than the columns of data and the usual functions, "
            "and a file is never trusted to run code. If it is yours, pass it to load as X= or adjust=."
        )
    return formula


def _is_plain(expression: Expression, formula: Formula) -> bool:
    nodes = list(ast.walk(ast.parse(str(expression.code), mode="eval").body))
    names = {alias(position): name for position, name in enumerate(expression.reads)}
    dotted = [own for own in nodes if isinstance(own, ast.Attribute)]
    return (
        all(isinstance(node, _SYNTAX + _ARITHMETIC) for node in nodes)
        and all(function in _FUNCTIONS for function, _ in expression.arguments)
        and all(name in formula.columns or name in _FUNCTIONS for name in expression.reads)
        and all(f"{names.get(ast.unparse(own.value))}.{own.attr}" in _DOTTED for own in dotted)
    )
