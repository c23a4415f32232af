"""formulaic's interaction operators, made to refuse a huge expansion before they start on it."""

import math
from functools import partial
from typing import Any

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import OrderedSet

from .limits import MAX_INTERACTIONS, too_many_interactions

_MOST_PRODUCTS = 5 * MAX_INTERACTIONS  # in one step, of which most may be repeats


class BoundedOperators(DefaultOperatorResolver):
    """The same terms in the same order."""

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
