"""All contact with formulaic, most of it with parts that formulaic does not document.

tests/test_formulaic.py fails if any of them changes.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.materializers import FactorValues, PandasMaterializer
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Factor as FormulaFactor
from formulaic.parser.types import OrderedSet
from formulaic.parser.types import Term as FormulaTerm
from formulaic.transforms import TRANSFORMS
from formulaic.utils.constraints import LinearConstraints
from formulaic.utils.stateful_transforms import stateful_eval

from ..arrays import Floats
from ..models.limits import MAX_INTERACTIONS, too_many_interactions

FUNCTIONS: Mapping[str, Any] = TRANSFORMS
UNREADABLE = (FormulaicError, SyntaxError)
_MOST_PRODUCTS = 5 * MAX_INTERACTIONS  # in one step, of which most may be repeats


class Piece(NamedTuple):
    """A token (name, python, value, operator or context) or a factor (lookup, python or literal)."""

    text: str
    kind: str


Side = tuple[tuple[Piece, ...], ...]  # the factors of each term


class Matrix(NamedTuple):
    """Multiplied-out terms: the columns, their names, each term's among them, and each factor's levels."""

    columns: Floats
    names: Sequence[str]
    of_terms: list[list[int]]
    levels: dict[str, list[Any]]


def tokens(text: str) -> list[Piece]:
    """A formula's tokens."""
    return [Piece(token.token, token.kind.value if token.kind else "") for token in tokenize(text)]


def sides(text: str, available: tuple[str, ...]) -> tuple[Side, Side | None]:
    """The left and right sides, when `.` stands for the names `available`. None is a side split by `|`."""

    def pieces(terms: Any) -> Side:
        return tuple(tuple(Piece(own.expr, own.eval_method.value) for own in term.factors) for term in terms)

    context = {"__formulaic_variables_available__": available}
    parsed: Any = DefaultFormulaParser(_BoundedOperators()).get_terms(text, context=context)
    left, right = (parsed.lhs, parsed.rhs) if hasattr(parsed, "lhs") else ((), parsed.root)
    return pieces(left), None if isinstance(right, tuple) else pieces(right)


def run(code: str, names: Mapping[str, Any], state: dict[str, Any]) -> Any:
    """An expression's value. `state` gets, or gives, the centres and knots of its transforms."""
    return stateful_eval(code, names, {}, state, None)


def unwrapped(value: Any) -> Any:
    """A value without formulaic's notes on it."""
    return getattr(value, "__wrapped__", value)


def is_contrast(value: Any) -> bool:
    """Whether a value comes from C()."""
    return isinstance(value, FactorValues) and value.__formulaic_metadata__.kind.value == "categorical"


def spans_constant(value: Any) -> bool:
    """Whether a factor's columns, if none were left out, would add up to a constant."""
    return bool(value.__formulaic_metadata__.spans_intercept)


def as_numerical(value: Any) -> Any:
    """One column of numbers or several, for `multiply`."""
    return FactorValues(value, kind="numerical") if getattr(value, "ndim", 2) == 1 else FactorValues(value)


def as_categorical(series: pd.Series, source: Any) -> Any:
    """A categorical for `multiply`, with any contrasts that its `source` asks for."""
    if is_contrast(source):
        return FactorValues(series, metadata=source.__formulaic_metadata__)
    return FactorValues(series, kind="categorical", spans_intercept=True)


def multiply(products: list[list[str]], values: Mapping[str, Any], length: int, spanned: bool) -> Matrix:
    """Code and multiply the named `values` in each of `products`; beside an intercept, if `spanned`."""
    terms = [FormulaTerm([FormulaFactor(text, eval_method="lookup") for text in own]) for own in products]
    constant = [FormulaTerm([FormulaFactor("1", eval_method="literal")])] if spanned else []
    # Main effects must be coded before their interactions, whatever the written order.
    formula = SimpleFormula(constant + terms, _ordering="degree")
    materializer = PandasMaterializer(pd.DataFrame(index=pd.RangeIndex(length)), context=values)
    matrix: Any = materializer.get_model_matrix(ModelSpec(formula, na_action="ignore", output="numpy"))
    spec, columns = matrix.model_spec, unwrapped(matrix).T.astype(float, casting="same_kind", copy=False)
    levels = {text: own["categories"] for text, (_, own) in spec.encoder_state.items() if "categories" in own}
    return Matrix(columns, spec.column_names, [spec.term_indices[term] for term in terms], levels)


def linear_equations(texts: list[str], names: Sequence[Hashable]) -> tuple[Floats, Floats]:
    """A and b, from equations such as "a + b = 1". Without a right side, b is 0."""
    parsed = LinearConstraints.from_spec(texts, variable_names=[str(name) for name in names])
    return np.asarray(parsed.constraint_matrix, float), np.asarray(parsed.constraint_values, float)


class _BoundedOperators(DefaultOperatorResolver):
    """The same terms in the same order, but a huge expansion is refused before it starts."""

    @property
    def operators(self) -> list[Any]:
        operators: list[Any] = super().operators
        for operator in operators:
            if operator.symbol in ("*", ":", "**", "^"):
                bounded = _product if operator.symbol in ("*", ":") else _power
                operator.to_terms = partial(bounded, operator.to_terms)
        return operators


def _product(expand: Any, left: Any, right: Any, context: Any = None) -> Any:
    if len(left) * len(right) > _MOST_PRODUCTS:
        raise too_many_interactions()
    terms = expand(left, right)
    if sum(len(term.factors) > 1 for term in terms) > MAX_INTERACTIONS:
        raise too_many_interactions()
    return terms


def _power(expand: Any, base: Any, exponent: Any, context: Any = None) -> Any:
    """A degree at a time. formulaic lists all n^k products before it drops the repeats."""
    expand(OrderedSet(), exponent)  # it checks the exponent
    degree = min(int(str(next(iter(exponent)))), len(base))
    if sum(math.comb(len(base), order) for order in range(2, degree + 1)) > MAX_INTERACTIONS:
        raise too_many_interactions()
    terms = base
    for _ in range(degree - 1):
        terms = _product(lambda left, right: OrderedSet(a * b for a in left for b in right), terms, base)
    return terms
