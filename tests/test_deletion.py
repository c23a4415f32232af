import itertools
import pickle
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from certificate_cases import Case, check_deletions, check_worst_case, draw
from scipy.special import expit

import posi_toolkit as pt
from posi_toolkit.certificates import Deleter
from posi_toolkit.certificates.cox_deletion import cox_effects


def sample(kind="binomial", n=200, seed=0, **options):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.5, 1.5, size=(n, 2))
    case = Case(
        kind,
        X,
        1.0 * (rng.random(n) < expit(1.5 * X[:, 0])),
        rng.uniform(0.5, 1.5, n),
        np.zeros(n),
        True,
        **options,
    )
    if kind in ("efron", "breslow"):
        case.intercept, case.stop = False, np.ceil(rng.exponential(np.exp(-X[:, 0])) * 20)
        case.y = 1.0 * (rng.random(n) < 0.7)
    return case


def exact(case, sets):
    start = case.fit().coef
    return np.array([case.without(rows).root(start) for rows in sets], float)


@pytest.mark.parametrize("kind", ["binomial", "probit", "efron", "breslow"])
def test_leave_one_out_needs_no_refit_on_a_regular_sample(kind):
    case, tally = sample(kind, 120), Counter()
    if kind == "efron":
        case.start, case.strata = np.floor(case.stop * 0.4 * case.weights), np.arange(120) % 2
    found = case.fit().leave_one_out(tolerance=np.inf)
    check_deletions(case, found, range(120), tally, kind)
    assert (tally[kind, "held"], tally[kind, "violations"]) == (120, 0)
    assert not found.refitted.any()


def test_the_tolerance_is_met_and_refits_are_marked():
    model = sample(n=60).fit()
    for tolerance in (0.1, 1e-3, 1e-7):
        found = model.leave_one_out(tolerance=tolerance)
        assert (found.error_bound <= tolerance * model.std_error("model") * 1.000001).all(axis=None)
    assert 0 < found.refitted.sum() < 60
    assert model.leave_one_out(tolerance=0).refitted.all()


def test_rows_keep_the_callers_labels_and_order():
    case = sample("efron", 40)
    table = pd.DataFrame(case.X, [f"r{i}" for i in range(40)], ["a", "b"]).assign(t=case.stop, e=case.y)
    table.loc["r3", "a"] = np.nan
    with pytest.warns(pt.PosiWarning):
        model = pt.fit("Surv(t, e) ~ a + b", data=table, family="cox")
    complete = table.dropna()
    found = pickle.loads(pickle.dumps(model.leave_one_out(tolerance=1e-6)))
    assert list(found.coef.index) == list(complete.index)
    assert "each row" in repr(found)

    def refit(rows):
        return pt.fit("Surv(t, e) ~ a + b", data=complete.drop(rows), family="cox").coef

    np.testing.assert_allclose(found.coef.loc["r7"], refit("r7"), atol=1e-6)
    np.testing.assert_allclose(model.leave_out([["r9", "r1"]], tolerance=0).coef.iloc[0], refit(["r1", "r9"]))
    groups = pd.Series(np.arange(40) % 4, table.index)
    for given in (groups[::-1], groups.to_numpy()):
        np.testing.assert_allclose(
            model.leave_out(groups=given, tolerance=0).coef.loc[1], refit(groups.index[1::4])
        )
    with pytest.raises(pt.InputError, match="'r3', which is not"):
        model.leave_out([["r3"]])


def test_a_deletion_that_destroys_an_estimate_gets_a_status():
    case = sample(n=40)
    case.X[:, 1] = np.arange(40) < 3
    case.y[:3] = 0, 1, 1
    found = case.fit().leave_out([[0], [1], [0, 1, 2]])
    assert found.status.tolist() == ["separated", "ok", "collinear"]
    assert found.coef.x1.isna().tolist() == [True, False, True]
    assert np.isinf(found.error_bound.iloc[0]).all()
    rest = pt.fit(case.X[3:, :1], case.y[3:], family="binomial", weights=case.weights[3:]).coef
    assert ((found.coef.iloc[2, :2] - rest).abs() <= found.error_bound.iloc[2, :2]).all()
    assert found.error_bound.iloc[2, :2].max() < 1e-9
    assert found.risk()[1:] == (-np.inf, np.inf)
    case.y[0] = 1
    with pytest.raises(pt.InputError, match="no finite, unique estimate of 'x1'"):
        case.fit().leave_one_out()


@pytest.mark.parametrize("groups", [np.arange(200), np.arange(200) % 10])
def test_risk_and_jackknife_bracket_those_of_exact_refits(groups):
    case, count = sample(), groups.max() + 1
    model = case.fit()
    found = (
        model.leave_one_out(tolerance=np.inf) if count == 200 else model.leave_out(groups=groups, tolerance=1)
    )
    coef = exact(case, [np.flatnonzero(groups == group) for group in range(count)])
    chance = expit((np.c_[np.ones(200), case.X] * coef[groups]).sum(axis=1))
    miss = np.abs(case.y - chance)
    for loss, values in {
        "model": -np.log1p(-miss),
        "squared_error": miss**2,
        "misclassification": miss > 0.5,
    }.items():
        risk = found.risk(loss)
        assert risk.lower <= np.average(values, weights=case.weights) <= risk.upper
        assert risk.upper - risk.lower < (0.01 if count == 200 else 0.2)
    errors, jackknife = np.sqrt((count - 1) * coef.var(axis=0)), found.jackknife()
    assert ((jackknife.lower <= errors) & (errors <= jackknife.upper)).all()
    np.testing.assert_allclose(jackknife.std_error, errors, rtol=0.1)


@pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")
def test_a_saddle_near_the_fit_is_not_taken_for_the_estimate():
    # The first row holds the coefficient at 0. Without it, 0 is a maximum between minima at 1 and -1.
    model = pt.fit(np.ones((4, 1)), [-9, 1, 1, 1], family=pt.NonlinearLeastSquares("square"), intercept=False)
    assert model.leave_one_out(tolerance=np.inf).coef.x0.abs().tolist() == pytest.approx(
        [1, 0, 0, 0], abs=1e-6
    )


def test_least_squares_risk_is_press():
    case = sample("gaussian")
    rows = np.c_[np.ones(200), case.X]
    hat = rows @ np.linalg.pinv(rows)
    press = np.mean(((case.y - hat @ case.y) / (1 - hat.diagonal())) ** 2)
    risk = pt.fit(case.X, case.y).leave_one_out().risk("squared_error")
    assert press - 1e-9 < risk.lower <= press <= risk.upper < press + 1e-9


def test_cross_validated_partial_likelihood():
    case, folds = sample("efron"), [np.arange(fold, 200, 20) for fold in range(20)]

    def objective(own, coef):
        masses, shares = own.risk_terms()
        return masses @ np.log(shares @ np.exp(own.X @ coef)) - (own.weights * own.y) @ own.X @ coef

    case.weights /= case.weights.mean()
    pairs = zip(folds, exact(case, folds), strict=True)
    value = sum(objective(case, coef) - objective(case.without(rows), coef) for rows, coef in pairs) / 200
    for tolerance, width in ((np.inf, 0.5), (0, 1e-8)):
        risk = case.fit().leave_out(folds, tolerance=tolerance).risk()
        assert risk.lower <= value <= risk.upper < risk.lower + width


def test_clusters_are_the_units_of_resampling():
    case, clusters = sample(), np.arange(200) // 10
    model = case.fit(cluster=clusters)
    found = model.leave_out()
    coef = exact(case, [np.flatnonzero(clusters == own) for own in range(20)])
    assert (np.abs(found.coef - coef) <= found.error_bound).all(axis=None)
    folds = model.leave_out(folds=20, rng=0, tolerance=0).coef
    np.testing.assert_allclose(np.sort(folds, axis=0), np.sort(coef, axis=0))
    with pytest.raises(pt.InputError, match="whole clusters"):
        model.leave_one_out().jackknife()


def test_delete_d_jackknife_and_subsampling_agree_with_the_sandwich():
    model = sample("gaussian", 1000).fit(variance="hc0")  # no skew, which only subsampling would follow
    found = model.leave_out(size=500, n_sets=600, rng=0, tolerance=0.05)
    np.testing.assert_allclose(found.jackknife().std_error, model.std_error(), rtol=0.1)
    interval, wald = found.subsampling_interval(), model.conf_int()
    for end in ("lower", "upper"):
        assert ((interval[end] - wald[end]).abs() < 0.4 * wald.std_error).all()
    rough, refits = (
        model.leave_out(size=200, n_sets=40, rng=1, tolerance=own).subsampling_interval() for own in (1, 0)
    )
    assert ((rough.lower <= refits.lower) & (refits.upper <= rough.upper)).all()
    with pytest.raises(pt.InputError, match="at least 1999"):
        found.subsampling_interval(0.999)


@pytest.mark.parametrize("kind", ["gaussian", "binomial", "probit"])
def test_the_worst_case_bounds_every_set_of_influential_rows(kind):
    case, tally = sample(kind, 600), Counter()
    model = case.fit()
    moves = (model.leave_one_out().coef - model.coef).abs().sum(axis=1)
    check_worst_case(case, model, 2, tally, itertools.combinations(moves.nlargest(4).index, 2))
    assert tally["worst case", "held"] >= 8
    assert not tally["worst case", "violations"]
    assert model.worst_case(2).can_flip["x0"] == "no"


def test_the_worst_case_for_cox():
    model = sample("efron", 3000).fit()
    found = model.worst_case(2)
    assert found.can_flip["x0"] == "no"
    influence = model.influence.x0
    refits = model.leave_out([influence.nlargest(2).index, influence.nsmallest(2).index], tolerance=0).coef
    assert ((found.lower <= refits) & (refits <= found.upper)).all(axis=None)
    assert found.without_rows["x0"] == pytest.approx(refits.x0.min(), abs=0.001)


@pytest.mark.parametrize("kind", ["efron", "breslow"])
def test_cox_row_effects_bound_the_change_in_the_derivatives(kind):
    rng, tightest = np.random.default_rng(0), np.zeros(2)
    for _ in range(40):
        case, k = draw(rng, kind, 14), int(rng.integers(1, 5))
        case.constraints, model = None, replace(case, constraints=None).fit()
        if model.coef.isna().any() or not (deleter := Deleter.of(model._model, False)).full.usable[0]:
            continue
        objective, whitener = deleter.coords.objective, deleter.full.whitener[0]
        with np.errstate(all="ignore"):
            scores, unexplained, change = cox_effects(objective, deleter.full, k)
        case.weights /= case.weights.mean()
        columns = objective.columns.T[np.argsort(objective.sample.rows)]
        before = case.derivatives(columns, deleter.fit)
        for rows in [rng.choice(14, k, replace=False) for _ in range(20)]:
            after = case.without(objective.sample.rows[rows]).derivatives(columns, deleter.fit)
            missed = np.linalg.norm(whitener @ (after[0] - before[0]) + scores[rows].sum(axis=0))
            bent = np.linalg.norm((whitener @ (after[1] - before[1]) @ whitener.T).astype(float), 2)
            ratios = np.array([missed, bent], float) / (
                np.array([unexplained, change])[:, rows].sum(axis=1) + 1e-12
            )
            tightest = np.maximum(tightest, ratios)
    assert (tightest > 0.3).all()
    assert (tightest <= 1).all()


def test_the_worst_case_is_exact_in_a_small_sample_and_finds_a_flip():
    case = sample("gaussian", 12, seed=3)
    found = case.fit().worst_case(3)
    coef = exact(case, [list(own) for size in range(4) for own in itertools.combinations(range(12), size)])
    np.testing.assert_allclose(found[["lower", "upper"]].T, [coef.min(axis=0), coef.max(axis=0)], atol=1e-9)
    assert (found.can_flip == "yes").tolist() == (coef.min(axis=0) * coef.max(axis=0) < 0).tolist()
    assert set(found.can_flip) == {"yes", "no"}


@pytest.mark.parametrize(
    "options",
    [
        {"folds": 1},
        {"size": 200},
        {"folds": 2, "size": 3},
        {"sets": [1, 2]},
        {"sets": [range(200)]},
        {"sets": [[True]]},
        {"groups": [1, 2]},
        {"groups": "site"},
        {"tolerance": -1},
    ],
)
def test_bad_arguments_are_named(options):
    with pytest.raises(pt.InputError, match=next(iter(options))):
        sample().fit().leave_out(**options)
