"""`screen`: many features, one at a time, with error control over all of them."""

from typing import Any

from ..checks import check_choice, check_flags
from ..data import Inputs, read_screen
from ..inference import Resampling
from ..losses import Family
from ..results import ScreenResult
from ..runtime import Runner
from ..screening import SIDES, Plan


def screen(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    family: str | Family = "gaussian",
    adjust: Any = None,
    interact: Any = None,
    intercept: bool = True,
    weights: Any = None,
    offset: Any = None,
    trials: Any = None,
    counts: Any = None,
    cluster: Any = None,
    serial: bool | int = False,
    strata: Any = None,
    absorb: Any = None,
    feature_names: Any = None,
    variance: str = "guarded",
    test: str = "auto",
    alternative: str = "two-sided",
    intervals: bool = True,
    level: float = 0.95,
    n_resamples: int = 2000,
    rng: Any = None,
    n_jobs: int | None = None,
    executor: Any = None,
    progress: bool = True,
) -> ScreenResult:
    """Fit a model for each feature, with intervals and tests that hold for all features at once.

    Parameters
    ----------
    X : DataFrame, array, sparse matrix, AnnData or formula
        The features, in columns. A missing value takes its row out for that feature only. Each term
        of a formula is a feature, and an interaction is fitted beside the formula's terms within it.
        An AnnData's `var_names` name its features, and its `obs` is the default `data`.
    y, data, family, intercept, weights, offset, trials, counts, cluster, serial, strata, absorb, variance
        As in `fit`.
    adjust : DataFrame, array, names in `data`, or formula such as "~ age + sex", optional
        Covariates in every model.
    interact : per-row values or name in `data`, optional
        Test each feature's interaction with this number or factor, in a model that has both of them too.
    feature_names : sequence, optional
        A name for each column of X.
    test : {"auto", "permutation", "multiplier"}
        The draws that adjust the p-values; the raw ones are a score test's either way. "permutation"
        permutes residuals within strata and flips their signs, and has more power in small samples.
        "auto" picks it for independent rows or matched sets without weights, trials, an offset, `interact` or
        (start, stop] times, while rows times draws is at most 2^25.
    alternative : {"two-sided", "greater", "less"}
        The sign of coefficient that the tests look for. The intervals are always two-sided.
    intervals : bool
        Whether to compute the simultaneous intervals. Without them, a permutation test is a third quicker.
    level, n_resamples, rng, n_jobs, executor, progress
        As in `posi`. With ``n_resamples=0`` there are only the fits and raw p-values.

    Returns
    -------
    ScreenResult

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> genes, age = rng.normal(size=(200, 1000)), rng.normal(size=200)
    >>> ill = 1.5 * genes[:, 3] + age + rng.logistic(size=200) > 0
    >>> pt.screen(genes, ill, family="binomial", adjust=age, rng=0).selected(alpha=0.05)
    ['x3']
    """
    run = Resampling.of(variance, level, n_resamples, rng, Runner(n_jobs, executor, progress), optional=True)
    check_flags(intervals=intervals)
    check_choice("alternative", alternative, SIDES)
    plan = Plan(run.seed, run.n_draws, test, variance, alternative, bool(intervals and run.n_draws))
    by_row = weights, offset, trials, counts, cluster, serial, strata, absorb
    inputs = Inputs(X, y, data, family, intercept, *by_row)
    inputs = inputs._replace(adjust=adjust, interact=interact, feature_names=feature_names)
    return ScreenResult._of(read_screen(inputs), plan, run)
