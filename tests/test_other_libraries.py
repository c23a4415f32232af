"""Models chosen by scikit-learn and statsmodels, and the selector."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from samples import RIGHT, TERMS, trial
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest, f_regression
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, lasso_path
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import posi_toolkit as pt
from posi_toolkit.sklearn import ScreenSelector

DATA = trial()
DATA["y"] = 2 * DATA.d + 4 * (DATA.site == "west") + 0.1 * DATA.y
DATA["c"] /= 4  # on its own large scale, a lasso takes it up by chance
DATA["grade"] = DATA.ward % 3
NUMBERS = DATA[list("abcde")]
QUICK = {"n_resamples": 39, "rng": 0}
D_AND_SITE = ["d", "site[T.north]", "site[T.west]"]


def shown(choice, right=RIGHT, data=DATA):
    return list(pt.posi(f"y ~ {right}", data=data, **QUICK).conf_int(choice).index)


@pytest.mark.parametrize("drop_first", [False, True])
def test_a_lasso_on_dummies_gives_whole_terms(drop_first):
    X = pd.get_dummies(DATA[TERMS], drop_first=drop_first, dtype=float)
    assert shown(Lasso(0.3).fit(X, DATA.y)) == D_AND_SITE


def test_pipelines_searches_and_selectors():
    coder = make_column_transformer((OneHotEncoder(), ["site"]), remainder=StandardScaler())
    pipeline = make_pipeline(coder, Lasso(0.3))
    assert shown(pipeline.fit(DATA[TERMS], DATA.y)) == D_AND_SITE
    assert (
        shown(GridSearchCV(pipeline, {"lasso__alpha": [0.3, 9]}, cv=2).fit(DATA[TERMS], DATA.y)) == D_AND_SITE
    )
    assert shown(RFE(LinearRegression(), n_features_to_select=1).fit(NUMBERS, DATA.y)) == ["d"]
    assert shown(SelectFromModel(Lasso(1.0).fit(NUMBERS, DATA.y), prefit=True)) == ["d"]
    assert shown(pt.fit("y ~ site + d", data=DATA)) == D_AND_SITE
    chain = make_pipeline(StandardScaler(), SelectKBest(f_regression, k=1), "passthrough", LinearRegression())
    assert shown(chain.fit(NUMBERS, DATA.y), "a + b + c + d + e") == ["d"]
    unnamed = NUMBERS.to_numpy()
    assert list(pt.posi(unnamed, DATA.y, **QUICK).conf_int(chain.fit(unnamed, DATA.y)).index) == ["x3"]
    assert shown(LogisticRegression().fit(DATA[["e", "a"]], DATA.ill)) == ["a", "e"]


def test_a_selection_of_nothing_is_empty_or_just_the_forced_terms():
    nothing = Lasso(99).fit(NUMBERS, DATA.y)
    assert shown(nothing) == []
    assert list(pt.posi(NUMBERS, DATA.y, always="e", **QUICK).conf_int(nothing).index) == ["e"]


@pytest.mark.filterwarnings("ignore:.*collinear")
def test_numbers_as_levels_belong_only_to_a_factor():
    X = pd.get_dummies(DATA[["grade", "ill"]].astype(float), columns=["grade", "ill"])
    fitted = LinearRegression().fit(X, DATA.y)
    assert shown(fitted, "a + ill + grade + C(grade)") == ["ill", "C(grade)[T.1]", "C(grade)[T.2]"]
    for choice in (fitted, smf.ols("y ~ C(grade)", DATA).fit()):
        with pytest.raises(pt.InputError, match="neither a term here nor a level"):
            shown(choice, "a + ill + grade")


def test_statsmodels_formulas_give_the_same_fit():
    data = DATA.assign(flag=DATA.e > 0, **{"odd: name": DATA.c})
    theirs = smf.ols(
        "y ~ C(site, Treatment('west')) * a + np.log(cost) + I(b**2) + flag + Q('odd: name')", data
    ).fit()
    result = pt.posi("y ~ a * site + log(cost) + I(b ** 2) + flag + `odd: name` + d", data=data, **QUICK)
    table = result.conf_int(theirs)
    assert "d" not in table.index and len(table) == len(theirs.params) - 1
    assert table.estimate["log(cost)"] == pytest.approx(theirs.params["np.log(cost)"])
    assert "log(cost)" in repr(result.summary(theirs))


def test_unnamed_statsmodels_columns_are_found_by_value():
    X, y = NUMBERS.to_numpy(), DATA.y.to_numpy()
    result = pt.posi(X, y, **QUICK)
    assert list(result.conf_int(sm.OLS(y, sm.add_constant(X[:, [4, 0]])).fit()).index) == ["x0", "x4"]
    assert list(result.conf_int(sm.OLS(y, sm.add_constant(X)).fit_regularized(alpha=0.5)).index) == ["x3"]
    cox = pt.posi(X, pt.Surv(DATA.time, DATA.died), family="cox", **QUICK)
    assert list(
        cox.conf_int(sm.PHReg(DATA.time.to_numpy(), X[:, 2:4], DATA.died.to_numpy()).fit()).index
    ) == ["x2", "x3"]
    with pytest.raises(pt.InputError, match="values of 0 terms"):
        result.conf_int(sm.OLS(y, 2 * X[:, :2]).fit())


class WholePath(BaseEstimator):
    """Laid out like scikit-survival's Coxnet: a column of coefficients for each penalty."""

    def __init__(self, count):
        self.count = count

    def fit(self, X, y):
        self.alphas_, self.coef_, _ = lasso_path(X, y, alphas=np.geomspace(1, 0.001, self.count))
        self.n_features_in_, self.feature_names_in_ = X.shape[1], X.columns.to_numpy()
        return self


def test_one_penalty_of_a_path_and_several_classes_are_choices():
    assert shown(WholePath(1).fit(NUMBERS, DATA.y)) == ["d"]
    assert shown(LogisticRegression().fit(DATA[["a", "b", "e"]], DATA.grade)) == ["a", "b", "e"]
    assert shown(smf.mnlogit("grade ~ a + d", DATA).fit(disp=0)) == ["a", "d"]


@pytest.mark.parametrize("labels", [("case", "control"), (1, 2), (-1, 1), ("b", "a")])
def test_the_selector_takes_any_two_classes(labels):
    y = np.array(labels)[DATA.ill]
    expected = ScreenSelector("binomial", random_state=0).fit(NUMBERS, y == max(labels))
    for given in y, pd.Series(y), list(y), pd.Series(pd.Categorical(y, labels[::-1])):
        found = ScreenSelector("binomial", random_state=0).fit(NUMBERS, given)
        assert np.array_equal(found.scores_, expected.scores_)
    assert ScreenSelector(random_state=0).fit(NUMBERS, y).get_support()[:2].all()


def test_what_is_ambiguous_or_names_no_model_is_refused():
    data = DATA.assign(site_west=DATA.e, site_size=DATA.e)
    dummies = pd.get_dummies(DATA[["site", "d"]], dtype=float)
    for choice, right, message in [
        (Lasso(0.3).fit(dummies, DATA.y), "d + site + site_west", "could belong to any"),
        (Lasso(0.3).fit(dummies.to_numpy(), 9 * DATA.d), "site + d", "unnamed columns"),
        (Lasso(0.3).fit(NUMBERS.to_numpy()[:, :2], DATA.y), RIGHT, "unnamed columns"),
        (Lasso(0.3).fit(NUMBERS.to_numpy(), DATA.y), "e + d + c + b + a", "guessing their order"),
        (lasso_path(NUMBERS, DATA.y), RIGHT, "whole path"),
        (WholePath(7).fit(NUMBERS, DATA.y), RIGHT, "whole path"),
        (WholePath(5).fit(NUMBERS, DATA.y), RIGHT, "whole path"),
        (LinearRegression().fit(data[["site_size"]], DATA.y), RIGHT, "neither a term"),
        (make_pipeline(PCA(2), LinearRegression()).fit(NUMBERS, DATA.y), RIGHT, "pca0"),
        (DecisionTreeRegressor().fit(NUMBERS, DATA.y), RIGHT, "names no model"),
        (smf.ols("y ~ a + a:C(grade)", DATA).fit(), "a * grade", "neither a term"),
        (Lasso(), RIGHT, "not fitted"),
    ]:
        with pytest.raises(pt.InputError, match=message):
            shown(choice, right, data)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_selector_meets_scikit_learns_contract():
    check_estimator(ScreenSelector(n_resamples=39))


def test_the_selector_agrees_with_the_screen_in_a_pipeline():
    X = NUMBERS.set_axis(DATA.index[::-1])
    selector = ScreenSelector("binomial", random_state=0)
    pipeline = make_pipeline(selector, LogisticRegression()).fit(
        X, DATA.ill, screenselector__adjust=DATA.site
    )
    expected = pt.screen(NUMBERS, DATA.ill, family="binomial", adjust=DATA.site, rng=0).selected()
    assert list(selector.get_feature_names_out()) == sorted(expected) != []
    assert cross_val_score(pipeline, X, DATA.ill, cv=2).min() > 0.6
    assert ScreenSelector(min_features=1, random_state=0).fit(DATA[["e"]], DATA.cost).get_support().all()


def test_the_selector_takes_survival_times():
    y = np.rec.fromarrays([DATA.died > 0, DATA.time])
    tables = [
        ScreenSelector("cox", random_state=0).fit(NUMBERS, t).table_
        for t in (y, pt.Surv(DATA.time, DATA.died))
    ]
    pd.testing.assert_frame_equal(*tables)


def test_optional_libraries_are_not_imported():
    code = "import sys, posi_toolkit; assert not {'sklearn', 'matplotlib', 'statsmodels'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
