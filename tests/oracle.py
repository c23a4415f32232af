"""Slow, plain NumPy versions of what the kernels compute.

They take the package's multipliers, which are tested apart, so that every draw can be compared.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import posi_toolkit as pt
from posi_toolkit.inference import Multipliers, draw_seed
from posi_toolkit.losses import exp


def _probit(eta, y):
    up = np.exp(stats.norm.logpdf(eta) - special.log_ndtr(eta))
    down = np.exp(stats.norm.logpdf(eta) - special.log_ndtr(-eta))
    return (1 - y) * down - y * up, y * up * (up + eta) + (1 - y) * down * (down - eta)


def _logistic_least_squares(eta, y):
    g = special.expit(eta)
    return (g - y) * g * (1 - g), (g * (1 - g)) ** 2 + (g - y) * g * (1 - g) * (1 - 2 * g)


def _negative_binomial(eta, y):
    share = 0.5 * np.exp(eta) / (1 + 0.5 * np.exp(eta))
    return (y + 2) * share - y, (y + 2) * share * (1 - share)


LINEX = pt.Loss(lambda eta, y: exp(eta - y) - eta, lambda eta, y: (exp(eta - y) - 1, exp(eta - y)), 1.0)

# name: (the family, l' and l'', a response given the linear predictor)
FAMILIES = {
    "gaussian": ("gaussian", lambda e, y: (e - y, np.ones_like(e)), lambda r, e: r.normal(e)),
    "binomial": (
        "binomial",
        lambda e, y: (special.expit(e) - y, special.expit(e) * special.expit(-e)),
        lambda r, e: 1.0 * (r.logistic(e) > 0),
    ),
    "poisson": ("poisson", lambda e, y: (np.exp(e) - y, np.exp(e)), lambda r, e: 1.0 * r.poisson(np.exp(e))),
    "probit": ("probit", _probit, lambda r, e: 1.0 * (r.normal(e) > 0)),
    "gamma": ("gamma", lambda e, y: (1 - y / np.exp(e), y / np.exp(e)), lambda r, e: r.gamma(2, np.exp(e))),
    "negative binomial": (
        pt.NegativeBinomial(0.5),
        _negative_binomial,
        lambda r, e: 1.0 * r.poisson(r.gamma(2, np.exp(e))),
    ),
    "pseudo-Huber": (
        pt.PseudoHuber(2.0),
        lambda e, y: ((e - y) * (1 + (e - y) ** 2 / 4) ** -0.5, (1 + (e - y) ** 2 / 4) ** -1.5),
        lambda r, e: e + r.standard_t(3, len(e)),
    ),
    "custom": (LINEX, lambda e, y: (np.exp(e - y) - 1, np.exp(e - y)), lambda r, e: r.normal(e, 0.7)),
    "mixture": (
        pt.Poisson() + 0.5 * pt.Gaussian(),
        lambda e, y: (np.exp(e) - y + 0.5 * (e - y), np.exp(e) + 0.5),
        lambda r, e: 1.0 * r.poisson(np.exp(e)),
    ),
    "nonlinear": (
        pt.NonlinearLeastSquares("logistic"),
        _logistic_least_squares,
        lambda r, e: r.normal(special.expit(e), 0.1),
    ),
    "cox": (
        "cox",
        None,
        lambda r, e: (np.ceil(8 * r.exponential(np.exp(-e))), 1.0 * (r.random(len(e)) < 0.7)),
    ),
}


def simulate(name, n=120, p=4, seed=0):
    """Correlated covariates a, b, c, ..., and a response from the named family."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    y = FAMILIES[name][2](rng, 0.2 + 0.5 * X[:, 0] - 0.3 * X[:, 1])
    return pd.DataFrame(X, columns=[chr(97 + j) if p < 27 else f"g{j}" for j in range(p)]), y


def response(name, y):
    return pt.Surv(*y) if name == "cox" else y


def cox_pieces(
    X, coef, time, event, *, weights=None, offset=0.0, start=None, strata=None, efron=True, h1=1.0
):
    """The score residuals and Hessian, by visiting every risk set."""
    n, k = X.shape
    weights = np.ones(n) if weights is None else weights
    start = np.full(n, -np.inf) if start is None else start
    strata = np.zeros(n) if strata is None else strata
    risk, own = weights * np.exp(X @ coef + offset), weights * event * h1
    scores, hessian = np.zeros((n, k)), np.zeros((k, k))
    for stratum, moment in set(zip(strata[event > 0], time[event > 0], strict=True)):
        at_risk = (strata == stratum) & (start < moment) & (time >= moment)
        tied = at_risk & (time == moment) & (event > 0)
        for step in range(tied.sum()):
            share = risk * (at_risk - tied * efron * step / tied.sum())
            share /= share.sum()
            deviation, mass = X - share @ X, own[tied].mean()
            hessian += mass * (deviation.T * share) @ deviation
            scores += (mass * share - tied * own / tied.sum())[:, None] * deviation
    return scores, hessian


@dataclass
class Fit:
    coef: np.ndarray
    influence: np.ndarray  # units by coefficients
    hessian: np.ndarray
    scores: np.ndarray

    @property
    def hc0(self):
        return np.linalg.norm(self.influence, axis=0)


def fit(name, X, y, *, weights=None, offset=0.0, cluster=None, **cox):
    """Solve the estimating equations with SciPy. The intercept, if any, is left out of the result."""
    X = np.asarray(X, float)
    design = X if name == "cox" else np.column_stack([np.ones(len(X)), X])

    def pieces(coef):
        if name == "cox":
            return cox_pieces(design, coef, *y, weights=weights, offset=offset, **cox)
        first, second = FAMILIES[name][1](design @ coef + offset, y)
        scale = 1.0 if weights is None else weights
        return design * (scale * first)[:, None], (design.T * scale * second) @ design

    def equations(coef):
        scores, hessian = pieces(coef)
        return scores.sum(axis=0), hessian

    coef = optimize.root(equations, np.zeros(design.shape[1]), jac=True, tol=1e-12).x
    scores, hessian = pieces(coef)
    assert np.abs(scores.sum(axis=0)).max() < 1e-6
    influence = -np.linalg.solve(hessian, scores.T).T
    if cluster is not None:
        influence = np.array([influence[cluster == label].sum(axis=0) for label in np.unique(cluster)])
    slopes = slice(design.shape[1] - X.shape[1], None)
    return Fit(coef[slopes], influence[:, slopes], hessian, scores)


def multipliers(rng, units, draws):
    """The matrix that a call with this `rng` uses."""
    return Multipliers(draw_seed(rng), units, draws).matrix.astype(float)


def draws(influence, matrix):
    """Coefficients by draws."""
    return (influence / np.linalg.norm(influence, axis=0)).T @ matrix


def subsets(terms, smallest=1, largest=None):
    sizes = range(smallest, (len(terms) if largest is None else largest) + 1)
    return [subset for size in sizes for subset in itertools.combinations(terms, size)]
