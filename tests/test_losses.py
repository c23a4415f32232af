"""Each loss's derivatives and curvature constant, by finite differences and in the tails."""

import math
import pickle

import numpy as np
import oracle
import pytest
from internals import objective_of, value_of
from numpy.testing import assert_allclose
from scipy import integrate, special

import posi_toolkit as pt
from posi_toolkit.certificates.stack import Stack
from posi_toolkit.losses import exp

ETA = np.linspace(-6, 6, 241)[:, None]
LOSSES = {
    "gaussian": (pt.Gaussian(), [-2, 0.3]),
    "binomial": (pt.Binomial(), [0, 0.3, 1]),
    "probit": (pt.Probit(), [0, 0.3, 1]),
    "poisson": (pt.Poisson(), [0, 2.5, 40]),
    "gamma": (pt.Gamma(), [0.1, 7]),
    "negative binomial": (pt.NegativeBinomial(0.7), [0, 3, 100]),
    "pseudo-Huber": (pt.PseudoHuber(0.8), [-1, 2]),
    "custom": (oracle.LINEX, [0, 1]),
    "mixture": (3 * pt.Binomial() + pt.PseudoHuber(1.0) * 0.2, [0, 1]),
    "logistic link": (pt.NonlinearLeastSquares("logistic"), [0, 0.4, 1]),
    "square link": (pt.NonlinearLeastSquares("square"), [0, 3]),
}


def slope(function, step=1e-3):
    near, far = (
        function(ETA + step) - function(ETA - step),
        function(ETA + 2 * step) - function(ETA - 2 * step),
    )
    return (8 * near - far) / (12 * step)


@pytest.mark.parametrize("name", LOSSES)
def test_derivatives(name):
    loss, y = LOSSES[name]
    first, second = loss.derivatives(ETA, y)
    assert_allclose(first, slope(lambda eta: loss.value(eta, y)), rtol=1e-7, atol=1e-9)
    assert_allclose(second, slope(lambda eta: loss.derivatives(eta, y)[0]), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", [name for name, (loss, _) in LOSSES.items() if loss.curvature is not None])
def test_curvature_constants_hold_and_are_sharp(name):
    loss, y = LOSSES[name]
    largest = np.abs(slope(lambda eta: np.log(loss.derivatives(eta, y)[1]))).max()
    assert largest <= loss.curvature + 1e-8
    assert largest >= (0.6 if name == "mixture" else 0.99) * loss.curvature


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_derivatives_and_curvature(ties):
    X, y = oracle.simulate("cox", n=40, p=2)
    objective = objective_of(pt.fit(X, pt.Surv(*y), family=pt.Cox(ties), weights=1 + np.arange(40) % 3))
    coef, move = np.array([0.3, -0.6]), np.array([0.4, 0.7])

    def hessian_at(point):
        return Stack.of(objective).derivatives(point[None]).hessian[0]

    gradient, hessian = objective.gradient(coef), hessian_at(coef)
    above, below = coef + 1e-5 * move, coef - 1e-5 * move
    assert (value_of(objective, above) - value_of(objective, below)) / 2e-5 == pytest.approx(gradient @ move)
    assert_allclose((objective.gradient(above) - objective.gradient(below)) / 2e-5, hessian @ move, rtol=1e-7)
    ratios = np.linalg.eigvals(np.linalg.solve(hessian, hessian_at(coef + move)))
    assert np.abs(np.log(ratios)).max() <= pt.Cox().curvature * np.ptp(X @ move)


def test_tails_keep_their_relative_accuracy():
    eta = np.array([-600.0, -40, 40, 600])
    assert_allclose(
        pt.Binomial().derivatives(eta, 1.0),
        [-special.expit(-eta), special.expit(eta) * special.expit(-eta)],
        rtol=1e-14,
    )
    assert_allclose(pt.Binomial().value(eta, 1.0), -special.log_expit(eta), rtol=1e-14)
    assert_allclose(pt.NegativeBinomial(1.0).derivatives(60.0, 1e20)[0], 1 - 1e20 * math.exp(-60), rtol=1e-14)
    eta = np.array([-1e6, -300, -35, -8, 8, 35])
    hazard = math.sqrt(2 / math.pi) / special.erfcx(-eta / math.sqrt(2))
    assert_allclose(pt.Probit().derivatives(eta, 1.0)[0], -hazard, rtol=1e-12)
    assert_allclose(pt.Probit().value(eta, 1.0), -special.log_ndtr(eta), rtol=1e-12)
    for size in 30.0, 1e4:  # l'' is 1 less the variance of a truncated normal
        mass, mean, square = (
            integrate.quad(
                lambda u, power=power, size=size: u**power * math.exp(-u - (u / size) ** 2 / 2), 0, 60
            )[0]
            for power in range(3)
        )
        expected = 1 - (square / mass - (mean / mass) ** 2) / size**2
        assert pt.Probit().derivatives(-size, 1.0)[1] == pytest.approx(expected, rel=1e-12)


def test_the_exponential():
    x = np.random.default_rng(0).uniform(-700, 700, 10_000)
    assert_allclose(pt.Poisson().derivatives(x, 0.0)[1], np.exp(x), rtol=4.5e-16)


@pytest.mark.parametrize(
    ("derivatives", "curvature", "message"),
    [
        (lambda eta, y: (exp(eta) + y, exp(eta)), None, "first derivative does not match"),
        (lambda eta, y: (exp(eta) - y, 1.01 * exp(eta)), None, "second derivative does not match"),
        (lambda eta, y: (exp(eta) - y, exp(eta)), 0.9, "exceeds curvature"),
        (lambda eta, y: (special.expit([eta]), 1.0), None, "could not compile"),
    ],
)
def test_a_wrong_loss_is_caught(derivatives, curvature, message):
    X, y = oracle.simulate("poisson")
    with pytest.raises(pt.InputError, match=message):
        pt.fit(X, y, family=pt.Loss(lambda eta, y: math.exp(eta) - y * eta, derivatives, curvature))


def test_a_loss_that_is_not_convex_is_caught():
    cauchy = pt.Loss(
        lambda eta, y: math.log1p((eta - y) ** 2),
        lambda eta, y: (
            2 * (eta - y) / (1 + (eta - y) ** 2),
            2 * (1 - (eta - y) ** 2) / (1 + (eta - y) ** 2) ** 2,
        ),
    )
    with pytest.raises(pt.InputError, match="convex"):
        pt.fit(*oracle.simulate("gaussian"), family=cauchy)


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e8])
def test_a_users_loss_works_at_any_scale_and_pickles(scale):
    squared = pt.Loss(lambda eta, y: (eta - y) ** 2, lambda eta, y: (2 * (eta - y), 2), curvature=0)
    X, y = oracle.simulate("gaussian")
    ours = pickle.loads(pickle.dumps(pt.posi(X, scale * y, family=squared, rng=0)))
    assert_allclose(ours.conf_int().upper, pt.posi(X, scale * y, rng=0).conf_int().upper, rtol=1e-6)


def test_curvature_bounds_follow_sums_and_multiples():
    assert (5 * pt.Poisson()).curvature == 1
    assert (pt.Gaussian() + pt.PseudoHuber(0.5)).curvature == 3
    assert (pt.Binomial() + pt.Probit()).curvature is None
    with pytest.raises(pt.InputError, match="positive"):
        -1 * pt.Poisson()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_loss_that_raises_gives_no_numbers():
    pole = pt.Loss(lambda eta, y: eta**-2, lambda eta, y: (-2 * eta**-3, 6 * eta**-4))
    with pytest.raises(pt.InputError, match="raised an exception"):
        pole.derivatives([1.0, 0.0, 2.0], 0.0)


def test_a_multiple_of_a_loss_gives_its_intervals():
    X, y = oracle.simulate("binomial", n=2000)
    scaled, plain = pt.fit(X, y, family=5 * pt.Binomial()), pt.fit(X, y, family="binomial")
    assert_allclose(scaled.std_error("hc3"), plain.std_error("hc3"))
    assert_allclose(scaled.std_error("model"), plain.std_error("model"), rtol=0.02)
