"""Small, hard problems with roots found in extended precision, and the checks of every certificate on them.

Nothing here uses the package's losses, solver or risk sets.
"""

import itertools
import warnings
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.linalg import null_space
from scipy.special import erfcx

import posi_toolkit as pt

LONG = np.longdouble
FAMILIES = {
    "gaussian": "gaussian",
    "binomial": "binomial",
    "poisson": "poisson",
    "probit": "probit",
    "gamma": "gamma",
    "negative binomial": pt.NegativeBinomial(0.7),
    "pseudo-Huber": pt.PseudoHuber(0.8),
    "efron": pt.Cox("efron"),
    "breslow": pt.Cox("breslow"),
    "logistic link": pt.NonlinearLeastSquares("logistic"),
    "square link": pt.NonlinearLeastSquares("square"),
}


def row_derivatives(kind, eta, y):
    up, down = 1 / (1 + np.exp(-eta)), 1 / (1 + np.exp(eta))
    if kind == "gaussian":
        return eta - y, np.ones_like(eta)
    if kind == "binomial":
        return (1 - y) * up - y * down, up * down
    if kind == "poisson":
        return np.exp(eta) - y, np.exp(eta)
    if kind == "gamma":
        return 1 - y * np.exp(-eta), y * np.exp(-eta)
    if kind == "negative binomial":
        mean = np.exp(eta)
        return (mean - y) / (1 + 0.7 * mean), (1 + 0.7 * y) * mean / (1 + 0.7 * mean) ** 2
    if kind == "pseudo-Huber":
        root = np.sqrt(1 + ((eta - y) / 0.8) ** 2)
        return (eta - y) / root, root**-3
    if kind == "probit":
        one, zero = (np.sqrt(2 / np.pi) / erfcx(-t.astype(float) / np.sqrt(2)) for t in (eta, -eta))
        return (1 - y) * zero - y * one, y * one * (one + eta) + (1 - y) * zero * (zero - eta)
    logistic = kind == "logistic link"
    mean, slope, bend = (up, up * down, up * down * (down - up)) if logistic else (eta**2, 2 * eta, 2)
    return (mean - y) * slope, slope**2 + (mean - y) * bend


@dataclass
class Case:
    kind: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    intercept: bool = False
    stop: np.ndarray = None
    start: np.ndarray = None
    strata: np.ndarray = None
    trials: np.ndarray = None
    constraints: tuple = None

    @property
    def convex(self):
        return "link" not in self.kind

    def fit(self, **options):
        y = self.y if self.stop is None else pt.Surv(self.stop, self.y, self.start)
        names = ("intercept", "weights", "offset", "strata", "trials", "constraints")
        with warnings.catch_warnings(action="ignore", category=pt.PosiWarning):
            given = {name: getattr(self, name) for name in names}
            return pt.fit(self.X, y, family=FAMILIES[self.kind], **given, **options)

    def without(self, rows):
        return replace(self, weights=self.weights * ~np.isin(np.arange(len(self.y)), rows))

    def standardised(self):
        """Centred, scaled columns, and the matrices between their coefficients and the caller's."""
        X = self.X.astype(LONG)
        centre = X.mean(axis=0) * (self.intercept or self.stop is not None)
        scale = np.abs(X - centre).max(axis=0) + LONG(1e-300)
        Z = (X - centre) / scale
        if not self.intercept:
            return Z, np.diag(scale), np.diag(1 / scale)
        forward, back = np.diag(np.r_[1, scale]), np.diag(np.r_[1, 1 / scale])
        forward[0, 1:], back[0, 1:] = centre, -centre / scale
        return np.c_[np.ones(len(Z), LONG), Z], forward, back

    def risk_terms(self):
        """For each term of the partial likelihood, its mass and each row's share in its risk set."""
        strata = np.zeros(len(self.y)) if self.strata is None else self.strata
        dies, masses, shares = (self.y > 0) & (self.weights > 0), [], []
        for stratum, time in set(zip(strata[dies], self.stop[dies], strict=True)):
            at_risk = (strata == stratum) & (self.stop >= time) & (self.start is None or self.start < time)
            tied = dies & (strata == stratum) & (self.stop == time)
            for place in range(tied.sum()):
                masses.append(self.weights[tied].astype(LONG).mean())
                shares.append(at_risk - tied * LONG(place * (self.kind == "efron")) / tied.sum())
        return np.array(masses, LONG), np.array(shares, LONG).reshape(-1, len(self.y)) * self.weights

    def derivatives(self, Z, coef, terms=None):
        eta = Z @ coef + self.offset
        if self.stop is None:
            weights = self.weights * (1 if self.trials is None else self.trials)
            slope, curve = (
                np.where(weights > 0, weights * own, 0) for own in row_derivatives(self.kind, eta, self.y)
            )
            return Z.T @ slope, (Z.T * curve) @ Z
        masses, shares = terms or self.risk_terms()
        at_risk = np.where(shares > 0, eta, -np.inf)  # a deleted row's predictor may be anything
        chances = shares * np.exp(at_risk - at_risk.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        means, expected = chances @ Z, masses @ chances
        return Z.T @ (expected - self.weights * self.y), (Z.T * expected) @ Z - (means.T * masses) @ means

    @np.errstate(all="ignore")
    def root(self, start):
        """Newton's limit from `start`, or None. Steps must vanish, which they never do under separation."""
        Z, forward, back = self.standardised()
        coef, free = forward @ np.asarray(start, LONG), np.eye(Z.shape[1])
        terms = None if self.stop is None else self.risk_terms()
        if self.constraints:
            matrix = self.constraints[0] @ back
            free = null_space(matrix.astype(float))
        for _ in range(60):
            if self.constraints:
                coef = coef + matrix[0] * (self.constraints[1][0] - matrix[0] @ coef) / (
                    matrix[0] @ matrix[0]
                )
            gradient, hessian = self.derivatives(Z, coef, terms)
            try:
                step = free @ np.linalg.solve(
                    (free.T @ hessian @ free).astype(float), (gradient @ free).astype(float)
                )
            except np.linalg.LinAlgError:
                return None
            present = Z[self.weights > 0]
            size = np.abs(present @ step).max() if terms is None else np.ptp(present @ step)
            coef = coef - step / max(size / 2, 1)
            if (
                size < 1e-11 + 10 * np.finfo(LONG).eps * np.abs(present @ coef).max()
            ):  # a predictor's rounding
                return back @ coef
        return None


def draw(rng, kind, n=None):
    """A problem that is often badly scaled, nearly collinear, nearly separated or rootless."""
    p, cox = rng.integers(1, 4), kind in ("efron", "breslow")
    n = n or rng.choice([4, 6, 8, 12, 30])
    X = rng.standard_t(rng.choice([2, 30]), (n, p))
    if rng.random() < 0.25:
        X[:, 0] = rng.permutation(n) < max(n // 4, 1)
    if p > 1 and rng.random() < 0.2:
        X[:, 1] = X[:, 0] + X[:, 1] * 10 ** rng.uniform(-7, -1)
    eta = np.clip(X @ rng.normal(size=p) * rng.choice([0.1, 1, 3]), -6, 6)
    case = Case(kind, X, eta + rng.normal(size=n), np.ones(n), np.zeros(n), not cox and rng.random() < 0.7)
    if kind in ("binomial", "probit"):
        case.trials = rng.integers(1, 50, n) if rng.random() < 0.5 else None
        counts = 1 if case.trials is None else case.trials
        case.y = rng.binomial(counts, 1 / (1 + np.exp(-eta))) / counts
    elif kind in ("poisson", "negative binomial"):
        case.y = rng.poisson(np.exp(eta) * 10 ** rng.uniform(-0.5, 4)).astype(float)
    elif kind == "gamma":
        shape = rng.choice([0.5, 20])
        case.y = rng.gamma(shape, np.exp(eta) / shape)
    elif "link" in kind:
        case.y = (eta**2 if kind == "square link" else 1 / (1 + np.exp(-eta))) + rng.normal(
            size=n
        ) * 10 ** rng.uniform(-3, -0.5)
    elif cox:
        case.stop, case.y = rng.exponential(np.exp(-eta / 2)), 1.0 * (rng.random(n) < 0.7)
        case.y[0] = 1
        if rng.random() < 0.5:
            case.stop = np.ceil(case.stop * 3)
        case.start = case.stop * rng.random(n) ** 3 if rng.random() < 0.3 else None
        case.strata = rng.permutation(n) % 2 if rng.random() < 0.3 else None
    if rng.random() < 0.4:
        case.weights = np.exp(rng.normal(size=n) * rng.choice([0.3, 3]))
    if rng.random() < 0.3:
        case.offset = rng.normal(size=n) * 0.3
    scales = 10 ** rng.uniform(-6, 6, p) if rng.random() < 0.5 else np.ones(p)
    shifted = (case.intercept or cox) and rng.random() < 0.3
    case.X = (X + shifted * 10 ** rng.uniform(0, 9, p)) * scales
    if p > 1 and rng.random() < 0.2:
        case.constraints = (
            np.r_[[rng.choice([0.0, 1.0]) * (not shifted)] * case.intercept, rng.normal(size=p) * scales][
                None
            ],
            rng.normal(size=1) * 0.2,
        )
    return case


def within(tally, name, error, bound):
    """Count one certificate that held, and any violation. Keeps the largest error over its bound."""
    ratio = np.inf if error is None else float(np.max(np.abs(error) / np.maximum(bound, 1e-300)))
    tally[name, "held"] += 1
    tally[name, "violations"] += not ratio <= 1
    tally[name, "largest ratio"] = max(tally[name, "largest ratio"], ratio)


def check_targets(case, model, rng, tally, count):
    _, _, back = case.standardised()
    coef, free = model.coef.fillna(0.0).to_numpy(), back.astype(float)
    if case.constraints:
        free = free @ null_space(case.constraints[0] @ free)
    for _ in range(count):
        target = coef + free @ rng.normal(size=free.shape[1]) * 10 ** rng.uniform(-3, 0.5)
        found = model.certify(target)
        if not found.holds:
            tally["certify", "declined"] += 1
            continue
        step = found.step.to_numpy()
        root = case.root(target + step)
        if root is None:
            within(tally, "certify", None, 0)
            continue
        (low, high), distance = found.distance, np.sqrt(((root - target) ** 2).sum())
        error = root - target - step
        within(tally, "certify", error if low <= distance <= high else None, found.error_bound.to_numpy())


def check_deletions(case, found, sets, tally, name):
    coefs, bounds = found.coef.to_numpy(), found.error_bound.to_numpy()
    for rows, coef, bound in zip(sets, coefs, bounds, strict=True):
        if np.isfinite(bound).all():
            root = case.without(rows).root(coef)
            within(tally, name, None if root is None else root - coef, bound)
        else:
            tally[name, "declined"] += 1


def check_worst_case(case, model, k, tally, sets=None):
    found, coef = model.worst_case(k, n_jobs=1), model.coef.to_numpy()
    lower, upper = found.lower.to_numpy(), found.upper.to_numpy()
    if not np.isfinite(upper - lower).all():
        tally["worst case", "declined"] += 1
        return
    for rows in [*found.rows, *(itertools.combinations(range(len(case.y)), k) if sets is None else sets)]:
        root = case.without(list(rows)).root(coef)
        move = None if root is None else root - coef
        within(
            tally, "worst case", move, 0 if root is None else np.where(move > 0, upper - coef, coef - lower)
        )


def check_condition(case, rng, tally):
    """Screen the last column, and try targets on the edge of its ellipsoid."""
    y = case.y if case.stop is None else pt.Surv(case.stop, case.y, case.start)
    given = {name: getattr(case, name) for name in ("intercept", "weights", "offset", "strata", "trials")}
    given["adjust"] = pd.DataFrame(case.X[:, :-1]).add_prefix("z") if case.X.shape[1] > 1 else None
    try:
        with warnings.catch_warnings(action="ignore", category=pt.PosiWarning):
            hits = pt.screen(case.X[:, -1:], y, family=FAMILIES[case.kind], n_resamples=0, n_jobs=1, **given)
    except pt.InputError:  # the covariates alone have no fit
        return
    [(bound, radius)] = hits.condition.to_frame()[["error_bound", "radius"]].to_numpy()
    coef = case.fit().coef.to_numpy()
    if not np.isfinite(bound + radius + coef.sum()) or (root := case.root(coef)) is None:
        tally["condition", "declined"] += 1
        return
    Z, forward, back = case.standardised()
    fit, error = forward @ root, hits.to_frame().std_error.iloc[0] / back[-1, -1]
    inverse = np.linalg.inv(case.derivatives(Z, fit)[1].astype(float))
    factor = np.linalg.cholesky(inverse)
    for direction in [factor[-1], -factor[-1], *rng.normal(size=(2, len(fit)))]:
        move = factor @ direction / np.linalg.norm(direction) * radius * error / np.sqrt(inverse[-1, -1])
        with np.errstate(all="ignore"):
            remainder = inverse @ case.derivatives(Z, fit + move)[0] - move
        within(tally, "condition", remainder[-1] / error, bound)


def search(seed, kind, tally=None):
    """Check every kind of certificate on one random problem."""
    rng, tally = np.random.default_rng(seed), Counter() if tally is None else tally
    large = rng.random() < 0.15
    case = draw(rng, kind, 400 if large else None)
    model, n = case.fit(), len(case.y)
    check_targets(case, model, rng, tally, 6)
    if model.coef.isna().any():
        return tally
    if case.convex and not case.constraints and n >= 30:
        check_condition(case, rng, tally)
    options = {"tolerance": rng.choice([np.inf, np.inf, 0.01]), "n_jobs": 1}
    sets = [rng.choice(n, rng.integers(1, n // 4 + 2), replace=False) for _ in range(3)]
    check_deletions(case, model.leave_out(sets, **options), sets, tally, "leave k out")
    if not large:
        check_deletions(case, model.leave_one_out(**options), range(n), tally, "leave one out")
    elif case.convex:
        k = int(rng.integers(2, 4))
        check_worst_case(case, model, k, tally, [rng.choice(n, k, replace=False)])
    return tally
