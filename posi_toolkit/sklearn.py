"""A scikit-learn feature selector. Importing this module needs scikit-learn."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .api.screen import screen
from .arrays import Booleans
from .checks import check_whole
from .data import as_family
from .errors import InputError
from .tables import Surv, as_table, encode_labels, is_factor, refuse_row_numbers


class ScreenSelector(SelectorMixin, BaseEstimator):
    """Keep the features that `screen` selects, with a bound on false selections.

    Parameters
    ----------
    family, test, alternative, variance, n_resamples, n_jobs
        As in `screen`.
    alpha, k, fdp, fdr
        The error rate, as in `ScreenResult.selected`.
    min_features : int
        Keep at least this many of the strongest, so that a later step has something to fit. The
        error rate does not cover features that are kept only for this reason.
    random_state : int, RandomState or Generator, optional

    Attributes
    ----------
    table_ : DataFrame
        The screen's `to_frame()`.
    scores_, pvalues_ : ndarray
        Each feature's statistic, and its p-value adjusted for the family-wise error.

    Examples
    --------
    >>> import numpy as np
    >>> from posi_toolkit.sklearn import ScreenSelector
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 300))
    >>> ScreenSelector(random_state=0).fit(X, X[:, 7] + rng.normal(size=100)).get_support(indices=True)
    array([7])
    """

    def __init__(
        self,
        family: Any = "gaussian",
        *,
        alpha: float = 0.05,
        k: int = 1,
        fdp: float | None = None,
        fdr: bool = False,
        min_features: int = 0,
        test: str = "auto",
        alternative: str = "two-sided",
        variance: str = "guarded",
        n_resamples: int = 2000,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.family, self.alpha, self.k, self.fdp, self.fdr = family, alpha, k, fdp, fdr
        self.min_features, self.test, self.alternative = min_features, test, alternative
        self.variance = variance
        self.n_resamples, self.random_state, self.n_jobs = n_resamples, random_state, n_jobs

    def fit(
        self, X: Any, y: Any, adjust: Any = None, cluster: Any = None, strata: Any = None, offset: Any = None
    ) -> Self:
        """Screen the columns of X. As everywhere in scikit-learn, rows are matched by position.

        Of two class labels, the one that sorts last is the event, as in scikit-learn's classifiers.
        For Cox, y is a `Surv` or, so that cross-validation can split it, a structured array of the event
        indicator and the time. The other arguments are those of `screen`.
        """
        if y is None:
            raise InputError("ScreenSelector requires y to be passed, but the target y is None.")
        check_whole("min_features", self.min_features)
        if hasattr(X, "columns"):
            refuse_row_numbers(as_table(X, "X"))
        X = validate_data(self, X, accept_sparse="csc", ensure_all_finite="allow-nan", ensure_min_samples=2)
        rows = {"adjust": adjust, "cluster": cluster, "strata": strata, "offset": offset}
        rows = {name: _by_position(value) for name, value in rows.items()}
        names = "family", "test", "alternative", "variance", "n_resamples", "n_jobs"
        settings = {name: getattr(self, name) for name in names}
        rng = self.random_state
        rng = rng.randint(2**31) if isinstance(rng, np.random.RandomState) else rng
        y = _two_classes(_read_target(y), self.family)
        result = screen(X, y, rng=rng, progress=False, **settings, **rows)

        table = result.to_frame()
        selected = result.selected(self.alpha, k=self.k, fdp=self.fdp, fdr=self.fdr)
        self.support_ = table.index.isin(selected + result.strongest(self.min_features))
        self.table_ = table.set_axis(getattr(self, "feature_names_in_", table.index)).rename_axis("feature")
        self.scores_, self.pvalues_ = table.statistic.to_numpy(), table.p_adjusted.to_numpy()
        return self

    def _get_support_mask(self) -> Booleans:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _by_position(value: Any) -> Any:
    return value.reset_index(drop=True) if hasattr(value, "reset_index") else value


def _two_classes(y: Any, family: Any) -> Any:
    """Any two labels as 0 and 1. Numbers are labels only for a binary family."""
    if isinstance(y, Surv) or (table := as_table(y, "y")).width != 1:
        return y
    values = np.asarray(table.column(0))
    codes, labels = encode_labels(values, "y")
    classes = len(labels) == 2 and (is_factor(values) or as_family(family).proportions)
    return np.where(codes < 0, np.nan, codes) if classes else y


def _read_target(y: Any) -> Any:
    if isinstance(y, Surv):
        return Surv(**{role: _by_position(part) for role, part in y.parts().items()})
    if hasattr(y, "iloc"):
        return _by_position(y)
    y = np.asarray(y)
    if not y.dtype.names:
        return column_or_1d(y, warn=True)
    if [y.dtype[name].kind == "b" for name in y.dtype.names] != [True, False]:
        raise InputError("A structured y must have two fields: a boolean event indicator, then the time.")
    event, time = y.dtype.names
    return Surv(y[time], y[event])
