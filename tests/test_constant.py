"""The fixed-design constant, and the negative binomial's alpha."""

import itertools

import numpy as np
import pytest
import statsmodels.formula.api as smf
from samples import trial
from scipy import integrate, stats

import posi_toolkit as pt

DATA = trial()


@pytest.mark.parametrize("p", [1, 10, 70])
def test_an_orthogonal_design_has_sidaks_constant(p):
    found = pt.posi_constant(np.eye(p), intercept=False, max_size=2, rng=0)
    assert found.posi == pytest.approx(stats.norm.isf((1 - 0.95 ** (1 / p)) / 2), abs=4 * found.error + 1e-6)
    assert found.error < 0.01
    assert found.bonferroni == pytest.approx(stats.norm.isf(0.025 / p**2))
    assert found.scheffe == pytest.approx(stats.chi2.isf(0.05, p) ** 0.5)


def test_with_an_estimated_variance_it_is_the_studentised_maximum_modulus():
    found = pt.posi_constant(np.eye(5), intercept=False, df=7, level=0.9, rng=0)
    chance = integrate.quad(
        lambda s: (2 * stats.norm.cdf(found.posi * s / 7**0.5) - 1) ** 5 * stats.chi.pdf(s, 7), 0, 20
    )
    assert chance[0] == pytest.approx(0.9, abs=0.002)
    assert found.scheffe == pytest.approx((5 * stats.f.ppf(0.9, 5, 7)) ** 0.5)


@pytest.mark.parametrize(("gap", "rows"), [(1.0, 12), (1e-4, 12), (0.0, 12), (1.0, 4)])
def test_it_matches_a_direct_simulation_however_collinear_the_design(gap, rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 5))
    X[:, 4] = X[:, 0] + X[:, 1] + gap * X[:, 4]
    centred, directions = X - X.mean(axis=0), []
    for size in range(1, 6):
        for model in itertools.combinations(range(5), size):
            if np.linalg.matrix_rank(centred[:, model], 1e-9) == size:
                directions += [row / np.linalg.norm(row) for row in np.linalg.pinv(centred[:, model])]
    maxima = np.abs(np.array(directions) @ rng.normal(size=(rows, 100_000))).max(axis=0)
    assert pt.posi_constant(X + 50, rng=0).posi == pytest.approx(np.quantile(maxima, 0.95), abs=0.02)


def test_formulas_focus_and_refusals():
    table = pt.posi_constant(DATA[["a", "c", "site"]], rng=0)
    assert pt.posi_constant("~ a + c + site", data=DATA, rng=0) == table
    assert pt.posi_constant("y ~ a + c + site", data=DATA, rng=0) == table
    assert table.naive < pt.posi_constant("~ a + c + site", data=DATA, focus="a", rng=0).posi < table.posi
    for X, options, message in [
        (DATA[["a"]], {"df": 0}, "df must"),
        (np.ones((5, 2)), {}, "columns that vary"),
    ]:
        with pytest.raises(pt.InputError, match=message):
            pt.posi_constant(X, **options)


@pytest.mark.parametrize("shape", [0.2, 5.0])
def test_alpha_is_that_of_statsmodels(shape):
    rng = np.random.default_rng(0)
    data = DATA.assign(count=rng.poisson(rng.gamma(shape, np.exp(2 + 0.5 * DATA.a) / shape)), copy=DATA.a)
    model = smf.negativebinomial("count ~ a + site", data, offset=0.1 * data.b)
    theirs = model.fit(disp=0, maxiter=500, gtol=1e-7).params["alpha"]
    ours = pt.estimate_alpha("count ~ a + site + copy", data=data, offset=0.1 * data.b)
    assert ours == pytest.approx(theirs, rel=1e-5)


def test_alpha_is_refused_where_it_is_zero_or_unknown():
    with pytest.raises(pt.InputError, match="not overdispersed"):
        pt.estimate_alpha("ill ~ a", data=DATA)
    with pytest.raises(pt.InputError):
        pt.estimate_alpha(DATA.a, np.zeros(len(DATA)))
