import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from certificate_cases import FAMILIES, Case, search
from scipy.optimize import fsolve
from scipy.special import expit

import posi_toolkit as pt

TRUTH = np.array([-0.5, 0.5, -0.5, 0.5])


def logistic(seed, n=1000):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, rng.binomial(1, expit(TRUTH[0] + X @ TRUTH[1:]))


@pytest.mark.parametrize("kind", FAMILIES)
def test_no_certificate_is_false_on_hard_problems(kind):
    tally = Counter()
    for seed in range(14):
        search(10**6 + seed, kind, tally)
    assert not {name: count for (name, outcome), count in tally.items() if outcome == "violations" and count}
    assert min(tally[name, "held"] for name in ("certify", "leave one out", "leave k out")) >= 10


def test_it_holds_at_the_truth_and_is_sharp_whatever_the_scales():
    ratios, scales = [], np.array([1, 1e-6, 1, 1e7])
    for seed in range(100):
        X, y = logistic(seed)
        model = pt.fit(X * scales[1:], y, family="binomial")
        found = model.certify(TRUTH / scales)
        assert found.holds
        ratios.append(found.error_bound / (model.coef - TRUTH / scales - found.step).abs())
    assert np.min(ratios) >= 1
    assert np.median(ratios, axis=0).max() < 1.2


def test_rootless_problems_always_decline():
    rng = np.random.default_rng(0)
    for family in ("poisson", "binomial", "probit", pt.NegativeBinomial(1.0)):
        for _ in range(25):  # equal rows put the condition at exactly 1, but for rounding
            x = np.full((3, 1), rng.lognormal())
            assert not pt.certify(
                x, [0, 0, 0], family=family, intercept=False, target=[-rng.exponential(9)]
            ).holds
    x = np.arange(8.0)[:, None]
    for slope in (0.0, 1.0, 5.0, 40.0, 1e3, 1e300):
        for found in (
            pt.certify(x, x[:, 0] > 3.5, family="binomial", target=[-3.5 * slope, slope]),
            pt.certify(x, pt.Surv(9 - x[:, 0], np.ones(8)), family="cox", target=[slope]),
        ):
            assert not found.holds
            assert found.reason[:40] in repr(found)
            assert np.isinf(found.error_bound).all()
            assert found.distance == (0, np.inf)


def test_it_needs_no_fit_and_reads_targets_by_name():
    X, y = logistic(0)
    table = pd.DataFrame(X, columns=["a", "b", "<c>"])
    model = pt.fit(table, y, family="binomial")
    by_name = pd.Series(TRUTH, model.coef.index)[::-1]
    found = pickle.loads(pickle.dumps(pt.certify(table, y, family="binomial", target=by_name)))
    pd.testing.assert_frame_equal(found.to_frame(), model.certify(TRUTH).to_frame())
    assert model.coef.between(found.to_frame().lower, found.to_frame().upper).all()
    assert "&lt;c&gt;" in found._repr_html_()
    np.testing.assert_allclose(
        found.error_in_std_errors, found.error_bound / model.std_error("model"), rtol=0.02
    )
    for bad in ([0, 0], {"a": 1}, [0, 0, 0, np.nan], "null"):
        with pytest.raises(pt.InputError, match="target must give"):
            model.certify(bad)


def test_a_population_hessian_changes_the_step_and_keeps_the_bound():
    X, y = logistic(1)
    model, rows = pt.fit(X, y, family="binomial"), np.c_[np.ones(1000), X]
    found = model.certify(TRUTH, hessian=0.2 * np.eye(4))
    np.testing.assert_allclose(found.step, rows.T @ (y - expit(rows @ TRUTH)) / 200)
    error = (model.coef - TRUTH - found.step).abs()
    assert ((error <= found.error_bound) & (found.error_bound < error + 1e-3)).all()
    with pytest.raises(pt.InputError, match="singular"):
        model.certify(TRUTH, hessian=np.ones((4, 4)))


def test_constraints_on_the_intercept_and_infeasible_targets():
    X, y = logistic(2)
    model = pt.fit(X, y, family="binomial", constraints=["Intercept + x0 = 0", "x2 = 0.5"])
    for target in (TRUTH, TRUTH + 1e-10):
        found = model.certify(target)
        assert ((model.coef - target - found.step).abs() <= found.error_bound).all()
        assert found.error_bound.max() < 0.01
    assert "misses a constraint" in model.certify(TRUTH + 0.01).reason
    curved = pt.fit(X, y, family="binomial", constraints=lambda b: b["x0"] ** 2 - 0.25)
    assert "curvature of constraints" in curved.certify(TRUTH).reason


def test_it_declines_without_a_curvature_bound_or_with_collinear_columns():
    X, y = logistic(3)
    loss = pt.Loss(
        lambda eta, y: (eta - y) ** 4 + eta**2,
        lambda eta, y: (4 * (eta - y) ** 3 + 2 * eta, 12 * (eta - y) ** 2 + 2),
    )
    assert "curvature=" in pt.certify(X, y, family=loss, target=TRUTH).reason
    assert "singular" in pt.certify(X[:, [0, 1, 1]], y, target=TRUTH).reason


def test_cox_weight_functions_are_certified():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(400, 2))
    family = pt.Cox(event_weights=pt.leverage_weights, risk_weights=pt.leverage_weights)
    model = pt.fit(X, pt.Surv(rng.exponential(size=400), rng.random(400) < 0.8), family=family)
    found = model.certify([0, 0])
    assert ((model.coef - found.step).abs() <= found.error_bound).all()
    assert found.error_bound.max() < 0.01


def test_the_landscape_of_phase_retrieval():
    rng = np.random.default_rng(5)
    X, signal = rng.normal(size=(2000, 2)), np.array([1.0, 0.0])
    case = Case(
        "square link", X, (X @ signal) ** 2 + 0.1 * rng.normal(size=2000), np.ones(2000), np.zeros(2000)
    )
    model, saddle = case.fit(start=signal), case.root([0, 3**-0.5]).astype(float).round(2)
    kinds = [
        (signal, "local minimum"),
        (-signal, "local minimum"),
        ([0.01, 0], "local maximum"),
        (saddle, "saddle point"),
    ]
    for point, kind in kinds:
        found, root = model.certify(point), case.root(point)
        assert found.kind == kind
        assert (np.abs(root - point - found.step.to_numpy()) <= found.error_bound.to_numpy()).all()
        assert found.distance[1] < found.unique_within < 0.6
    assert not model.certify([0.58, 0]).holds


@pytest.mark.parametrize("exponent", [0.5, 1.0])
def test_a_users_equation_in_a_weighted_norm(exponent):
    rng, held = np.random.default_rng(6), 0
    for _ in range(60):
        A, shift, weights = (
            rng.normal(size=(3, 3)) + 3 * np.eye(3),
            rng.normal(size=3) * 0.3,
            rng.lognormal(size=3),
        )

        def equation(t, A=A, shift=shift):
            return A @ (t + np.abs(t) ** (1 + exponent) / (1 + exponent) - shift)

        def jacobian(t, A=A):
            return A * (1 + np.sign(t) * np.abs(t) ** exponent)

        holder = weights.min() ** (-exponent / 2)
        found = pt.certify_root(
            equation, jacobian, np.zeros(3), holder=holder, exponent=exponent, norm=weights
        )
        assert found.holds or not found.published.holds
        if found.holds:
            root, held = fsolve(equation, shift, xtol=1e-12), held + 1
            assert (np.abs(root - found.step) <= found.error_bound).all()
            assert found.distance[0] <= np.sqrt(weights @ root**2) <= found.distance[1]
    assert 3 <= held < 60


def test_a_fixed_matrix_and_a_false_bound():
    def equation(t):
        return t + 0.3 * np.sin(t) - 1

    found = pt.certify_root(equation, [[1.0]], [0.0], holder=0, epsilon=0.3, gradient=True)
    assert found.distance[0] <= fsolve(equation, 1)[0] <= found.distance[1] == pytest.approx(1 / 0.7)
    assert (found.kind, found.unique_within) == ("local minimum", np.inf)
    assert (
        "beyond radius" in pt.certify_root(equation, [[1.0]], [0.0], holder=0, epsilon=0.3, radius=1).reason
    )
    assert not pt.certify_root(lambda t: 0 * t, [[1.0]], [0.0], holder=0, epsilon=1).holds
    assert "changes more" in pt.certify_root(np.exp, np.exp, [0.0], holder=0.1).reason
    with pytest.raises(pt.InputError, match="positive definite"):
        pt.certify_root(equation, [[1.0]], [0.0], holder=0, norm=[-1.0])


@pytest.mark.parametrize(
    ("page", "check"),
    [
        ("certificates.md", lambda names: names["found"].published.holds and names["near"].holds),
        ("condition.md", lambda names: names["result"].condition.holds),
        ("cross-validation.md", lambda names: not names["each"].refitted.any()),
    ],
)
def test_the_manuals_code_runs(page, check):
    text, names = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8"), {}
    for block in text.split("```python\n")[1:]:
        exec(block.partition("```")[0], names)
    assert check(names)


@pytest.mark.parametrize("name", ["adjust", "dot", "untrusted", "wieghts"])
def test_certify_takes_only_the_options_of_rows(name):
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{name}'"):
        pt.certify([[0.0], [1.0], [3.0]], [1.0, 2.0, 2.0], target=[1.0, 0.5], **{name: ()})
