"""Where the paper's hypothesis holds and its printed bound fails, ours holds or declines."""

import numpy as np
import pytest
from certificate_cases import Case
from scipy.optimize import brentq

import posi_toolkit as pt


def plain(kind, X, y, **options):
    return Case(kind, np.array(X, float), np.array(y, float), np.ones(len(y)), np.zeros(len(y)), **options)


def assert_true(found, target, root):
    assert found.holds
    assert (np.abs(root - target - found.step.to_numpy()) <= found.error_bound.to_numpy()).all()
    assert found.distance[0] <= np.linalg.norm(root - target) <= found.distance[1]


@pytest.mark.parametrize(
    ("case", "target", "delta", "c", "distance", "printed"),
    [
        pytest.param(
            plain("poisson", [[1, 100], [1, -100]], [11, 9]),
            [np.log(10), 0],
            0.0015,
            1.1618,
            5.1244e-3,
            2.4276e-4,
            id="poisson",
        ),
        pytest.param(
            plain("binomial", [[1, 1000], [1, -1000]], [0.21, 0.19], trials=np.array([100, 100])),
            [np.log(0.25), 0],
            9.375e-5,
            1.3248,
            1.1751e-3,
            3.045e-5,
            id="logistic",
        ),
        pytest.param(
            plain(
                "breslow",
                [[20, 0], [1000, 1], [-1000, 1], [0, -2]],
                [1, 0, 0, 0],
                stop=np.array([1.0, 2, 2, 2]),
            ),
            [0, 0],
            4.4993e-5,
            np.exp(2 * 0.04522),
            1.5304e-4,
            2.090e-5,
            id="cox",
        ),
    ],
)
def test_the_printed_radius_and_remainder_fail(case, target, delta, c, distance, printed):
    found, root = case.fit().certify(target), case.root(target).astype(float)
    assert found.published == pytest.approx((delta, c, True, printed), rel=1e-3)
    assert np.linalg.norm(root - target) == pytest.approx(distance, rel=1e-3)
    assert distance > 3 * delta
    assert np.linalg.norm(root - target - found.step) > 7 * printed
    assert_true(found, target, root)


def test_the_printed_lower_radius_fails():
    target, root = np.array([np.log(99) / 2, 0]), np.array([np.log(99) / 2, np.log(11 / 9) / 50])
    found = pt.certify([[25.0], [-25.0]], [11, 9], family="poisson", target=target)
    assert found.published[:3] == pytest.approx((0.0096679, 1.2737, True), rel=1e-4)
    assert np.linalg.norm(root - target) < found.published.delta / 2
    assert_true(found, target, root)


def test_the_printed_leave_one_out_bound_fails():
    X = np.array([[1, 100]] * 100 + [[1, -100]] * 100 + [[0, 100], [0, -100]], float)
    case = plain("poisson", X, [1] * 200 + [21, 21])
    inverse, score = np.linalg.inv(X.T @ X), X[-1] * (1 - 21)
    share = np.linalg.norm(inverse @ np.outer(X[-1], X[-1]), 2)
    delta = np.linalg.norm(inverse @ score) / (1 - share)
    c, root = np.exp(1.5 * delta * np.hypot(1, 100)), case.without([201]).root([0, 0]).astype(float)
    assert c <= 4 / 3
    assert np.linalg.norm(root - inverse @ score) > 20 * 1.5 * delta * (c - 1 + share)
    found = case.fit().leave_one_out(tolerance=np.inf)
    assert not found.refitted.any()
    assert (np.abs(found.coef.iloc[-1] - root) <= found.error_bound.iloc[-1]).all()


def test_the_printed_least_squares_bound_fails():
    sine = pt.NonlinearLeastSquares(lambda t: (np.sin(t), np.cos(t), -np.sin(t)), lipschitz=(1, 1, 1))
    target, (high, low) = np.array([0.523598, 0]), np.arcsin([0.501, 0.499])
    root = np.array([(high + low) / 2, (high - low) / 2e4])
    found = pt.certify([[1e4], [-1e4]], [0.501, 0.499], family=sine, target=target)
    assert found.published.holds
    assert found.published.delta == pytest.approx(1.7342e-7, rel=1e-3)
    assert found.published.remainder == pytest.approx(6.11e-9, rel=1e-2)
    assert np.linalg.norm(root - target - found.step) > 100 * found.published.remainder
    assert_true(found, target, root)


def test_the_printed_constrained_condition_passes_a_problem_with_no_solution():
    # F = b1^2/2 + 0.1 b1 + 1e-4 (b2^2/2 + b2^3/6), subject to b1 = 0.01 b2.
    inverse, constraint, gradient = np.diag([1, 1e4]), np.array([1, -0.01]), np.array([0.1, 0])
    factor = 1 + np.linalg.norm(constraint) / (constraint @ inverse @ constraint)
    assert 1.5 * factor * np.linalg.norm(inverse @ gradient) < 1 / 3
    slope = np.polynomial.Polynomial([1e-3, 2e-4, 0.5e-4])  # along (0.01 t, t)
    assert np.iscomplex(slope.roots()).all()
    found = pt.certify_root(slope, slope.deriv(), [0.0], holder=0.5)
    assert not found.holds
    assert np.isinf(found.error_bound).all()


def test_the_printed_signs_fail():
    # (21) subtracts P g, and Corollary 7.3 subtracts Z / Q, where both should add. Both promise no error.
    found = pt.certify(np.eye(2), [0, 0], intercept=False, constraints={"x1": 0}, target=[1, 0])
    target, root, projected_gradient = np.array([1, 0]), np.zeros(2), np.array([1, 0])
    assert np.linalg.norm(root - target - projected_gradient) == 2
    assert found.step.to_numpy() == pytest.approx(-projected_gradient)
    assert_true(found, target, root)

    found, score = pt.certify([[1.0]], [1.0], intercept=False, target=[0]), -1.0
    assert abs(1 - 0 - score) == 2 > found.published.remainder == 0
    assert_true(found, np.zeros(1), np.ones(1))


def test_with_one_coefficient_the_printed_bound_is_true():
    x, y = np.array([1.0, 2.0, -1.0]), np.array([2.0, 1.0, 1.0])
    root = brentq(lambda b: x @ (np.exp(b * x) - y), -1, 1, xtol=1e-15)
    found = pt.certify(x[:, None], y, family="poisson", intercept=False, target=[0.1])
    assert found.published.holds
    assert abs(root - 0.1 - found.step.iloc[0]) <= found.error_bound.iloc[0] <= found.published.remainder
