"""What formula/compat.py relies on in formulaic. If one of these fails, formulaic has changed."""

import numpy as np
import pandas as pd
import pytest

import posi_toolkit as pt
from posi_toolkit.formula import compat


def texts(side):
    return [":".join(factor.text for factor in term) for term in side]


def test_tokens_and_their_kinds():
    found = compat.tokens("y ~ (`a b` + log(c))**2")
    assert [token.text for token in found] == ["y", "~", "(", "a b", "+", "log(c)", ")", "**", "2"]
    assert {token.kind for token in found} == {"name", "operator", "context", "python", "value"}


def test_sides_keep_the_written_order_and_expand_the_dot():
    left, right = compat.sides("log(y) ~ b:a + .", ("a", "c"))
    assert (texts(left), texts(right)) == (["log(y)"], ["1", "b:a", "a", "c"])
    assert [term[0].kind for term in (*left, *right[:2])] == ["python", "literal", "lookup"]
    assert compat.sides("~ a", ())[0] == ()
    assert compat.sides("y ~ a | b", ())[1] is None
    with pytest.raises(compat.UNREADABLE):
        compat.sides("y ~ (a", ())


@pytest.mark.parametrize("text", ["(.):(.)", "(.) * (.)", ".**2", ".^2"])
def test_each_product_is_bounded_before_it_is_expanded(text):
    with pytest.raises(pt.InputError, match="interactions"):
        compat.sides(f"y ~ {text}", tuple(f"x{j}" for j in range(400)))


def test_a_transform_learns_its_state_and_uses_it_again():
    names, state = {"center": compat.FUNCTIONS["center"]}, {}
    compat.run("center(x)", names | {"x": pd.Series([1.0, 3.0])}, state)
    assert compat.unwrapped(compat.run("center(x)", names | {"x": pd.Series([7.0])}, state)).tolist() == [5]


def test_values_are_coded_and_multiplied_as_they_are_marked():
    labels = pd.Series(pd.Categorical(list("pqrp")))
    summed = compat.run("C(g, Sum)", {"g": labels, **compat.FUNCTIONS}, {})
    assert compat.is_contrast(summed) and not compat.is_contrast(labels)
    values = {"x": compat.as_numerical(np.arange(4.0)), "g": compat.as_categorical(labels, labels)}
    values["s"] = compat.as_categorical(labels, summed)
    assert [compat.spans_constant(values[name]) for name in "xg"] == [False, True]

    matrix = compat.multiply([["x", "g"], ["x"], ["s"]], values, 4, spanned=True)
    names = [[matrix.names[j] for j in own] for own in matrix.of_terms]
    assert names == [["x:g[T.q]", "x:g[T.r]"], ["x"], ["s[S.p]", "s[S.q]"]]
    assert matrix.columns[matrix.of_terms[0] + matrix.of_terms[2][:1]].tolist() == [
        [0, 1, 0, 0],
        [0, 0, 2, 0],
        [1, 0, -1, 1],
    ]
    assert list(matrix.levels["g"]) == ["p", "q", "r"]


def test_equations():
    matrix, values = compat.linear_equations(["a - 2 * `b c` = 3", "a"], ["a", "b c"])
    assert (matrix.tolist(), values.tolist()) == ([[1, -2], [1, 0]], [3, 0])
