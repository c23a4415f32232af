"""Seeded properties: equivariance, and that any small table gives a valid result or one of our errors."""

import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import posi_toolkit as pt

pytestmark = pytest.mark.filterwarnings("ignore::posi_toolkit.PosiWarning")


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("name", oracle.FAMILIES)
def test_shifting_scaling_and_reordering_columns(name, clustered):
    rng = np.random.default_rng(len(name))
    X, y = oracle.simulate(name, seed=3)
    X = (X * 2**20).round() / 2**20  # so that the shift loses no digits
    scale = pd.Series(rng.choice([-1, 1], 4) * 2.0 ** rng.integers(-40, 40, 4), X.columns)
    moved = ((X + rng.integers(-(10**8), 10**8, 4)) * scale)[list(rng.permutation(X.columns))]
    options = {"family": oracle.FAMILIES[name][0], "cluster": np.arange(120) % 17 if clustered else None}
    calls = [
        lambda X: pt.fit(X, oracle.response(name, y), **options).conf_int(),
        lambda X: pt.posi(X, oracle.response(name, y), rng=0, **options).conf_int(),
        lambda X: pt.screen(X, oracle.response(name, y), rng=0, **options).to_frame(),
    ]
    for call in calls:
        before, after = call(X).loc[X.columns], call(moved).loc[X.columns]
        assert_allclose(after.estimate * scale, before.estimate, rtol=1e-11)
        assert_allclose(after.std_error * scale.abs(), before.std_error, rtol=1e-10)
        # The critical value comes from a product in single precision.
        assert_allclose((after.upper - after.lower) * scale.abs(), before.upper - before.lower, rtol=1e-6)
        assert_allclose(after.filter(like="p_"), before.filter(like="p_"), rtol=1e-5)


def arbitrary_column(rng, n):
    makers = [
        lambda: rng.normal(size=n),
        lambda: rng.normal(size=n),
        lambda: rng.standard_cauchy(n) * 10.0 ** rng.integers(-30, 30),
        lambda: rng.integers(3, size=n) + rng.choice([0, 10**12]),
        lambda: rng.random(n) < 0.15,
        lambda: np.full(n, rng.choice([0.0, 0.1])),
        lambda: np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
        lambda: rng.choice(["u", "v", "w", None], n, p=[0.5, 0.3, 0.15, 0.05]),
        lambda: np.arange(n),
    ]
    return makers[rng.integers(len(makers))]()


def arbitrary_call(seed):
    rng = np.random.default_rng(seed)
    n, name = int(rng.choice([1, 2, 3, 5, 8, 13, 30, 60])), list(oracle.FAMILIES)[seed % len(oracle.FAMILIES)]
    X = pd.DataFrame({f"c{j}": arbitrary_column(rng, n) for j in range(rng.integers(1, 5))})
    with np.errstate(over="ignore"):
        y = oracle.FAMILIES[name][2](rng, rng.choice([0, 1, 3]) * np.sin(np.arange(n)))
    if name != "cox" and rng.random() < 0.1:
        y = np.full(n, y[0])
    extras = {
        "weights": lambda: rng.choice([0, 1, 5, 1e-6], n) if rng.random() < 0.7 else pt.leverage_weights,
        "offset": lambda: rng.normal(0, rng.choice([1, 20]), n),
        "cluster": lambda: rng.integers(rng.integers(1, 12), size=n),
        "serial": lambda: True,
        "strata": lambda: rng.integers(3, size=n),
        "intercept": lambda: False,
        "variance": lambda: str(rng.choice(["hc0", "hc3", "model"])),
    }
    options = {key: make() for key, make in extras.items() if rng.random() < 0.17}
    return X, name, y, options | {"family": oracle.FAMILIES[name][0]}


def check_table(table):
    fine = table.status == "ok"
    numbers = table[fine].select_dtypes("number").drop(columns="df", errors="ignore")
    assert np.isfinite(numbers).all(axis=None)
    assert (table.std_error[fine] > 0).all()
    assert (table.lower[fine] <= table.estimate[fine]).all()
    assert (table.upper[~fine] == np.inf).all()
    assert table.filter(like="p_").stack().between(0, 1).all()


def run_arbitrary(seed):
    """How many of the three calls gave a result."""
    X, name, y, options = arbitrary_call(seed)
    drawn = {"n_resamples": 50, "rng": seed, **options}
    calls = [
        lambda y: pt.fit(X, y, **options),
        lambda y: pt.posi(X, y, **drawn),
        lambda y: pt.screen(X.iloc[:, seed % 2 :], y, adjust=X.iloc[:, : seed % 2], **drawn),
    ]
    answered = 0
    for call in calls:
        try:
            result = call(oracle.response(name, y))
        except pt.InputError:
            continue
        check_table(result.conf_int() if isinstance(result, pt.FitResult) else result.to_frame())
        assert "Rows" in repr(result.summary())
        answered += 1
    return answered


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_arbitrary_small_tables(first):
    answered = 0
    for seed in range(first, first + 50):
        try:
            answered += run_arbitrary(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert answered > 75


@pytest.mark.parametrize("function", [pt.fit, pt.posi, pt.screen])
def test_results_pickle(function):
    X, y = oracle.simulate("binomial")
    result = function("y ~ a + np.abs(b) + C(c > 0)", data=X.assign(y=y), family="binomial")
    assert repr(pickle.loads(pickle.dumps(result)).summary()) == repr(result.summary())


def test_a_result_does_not_follow_later_changes_to_the_callers_arrays():
    X, y = oracle.simulate("gaussian")
    X, weights = np.asfortranarray(X.to_numpy().copy()), np.linspace(1, 2, 120)
    for intercept in True, False:
        options = {"weights": weights, "offset": weights, "intercept": intercept}
        result, model = pt.posi(X, y, **options), pt.fit(X, y, **options)
        before = result.conf_int(), model.predict()
        X **= 2
        y += 1
        weights **= 2
        assert result.conf_int().equals(before[0])
        assert model.predict().equals(before[1])
