"""`screen`: many features, one at a time, with error control over all of them."""

from copy import copy
from dataclasses import replace
from typing import Any

from ..blas import single_threaded_blas
from ..checks import check_flags
from ..data import build_screen
from ..errors import InputError, warn
from ..execution import Runner
from ..inference.critical import check_level, check_resamples
from ..inference.marginal import Marginals
from ..inference.multipliers import Multipliers
from ..inference.permutation import choose_permutation, most_permuted_rows
from ..inference.score import ScoreTest
from ..inference.screening import SIDES, Screening
from ..inference.variance import check_variance
from ..losses import Family, as_family
from ..results.report import describe_flags
from ..results.screen import ScreenResult
from .arguments import callers_variables, draw_seed
from .settle import settle_screen


def screen(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    family: str | Family = "gaussian",
    adjust: Any = None,
    intercept: bool = True,
    weights: Any = None,
    offset: Any = None,
    trials: Any = None,
    counts: Any = None,
    cluster: Any = None,
    serial: bool | int = False,
    strata: Any = None,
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
    X : DataFrame, array, sparse matrix or formula
        The features, in columns. A missing value takes its row out for that feature only. Each term
        of a formula is a feature, and an interaction is fitted beside the formula's terms within it.
    y, data, family, intercept, weights, offset, trials, counts, cluster, serial, strata, variance
        As in `fit`.
    adjust : DataFrame, array, names in `data`, or formula such as "~ age + sex", optional
        Covariates in every model.
    test : {"auto", "permutation", "multiplier"}
        The draws that adjust the p-values; the raw ones are a score test's either way. "permutation"
        permutes residuals within strata and flips their signs, and has more power in small samples.
        "auto" picks it for independent rows or matched sets without weights, trials, an offset or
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
    runner, seed = Runner(n_jobs, executor, progress), draw_seed(rng)
    check_variance(variance)
    check_flags(intervals=intervals)
    n_draws = 0 if n_resamples == 0 and check_level(level) else check_resamples(n_resamples, level)
    if not isinstance(alternative, str) or alternative not in SIDES:
        raise InputError(f"alternative must be 'two-sided', 'greater' or 'less', not {alternative!r}.")
    rows = {
        "weights": weights,
        "offset": offset,
        "trials": trials,
        "counts": counts,
        "cluster": cluster,
        "serial": serial,
        "strata": strata,
    }
    design, features = build_screen(
        X,
        y,
        data,
        family=as_family(family),
        adjust=adjust,
        intercept=intercept,
        context=callers_variables(),
        repeat_up_to=most_permuted_rows(test, n_draws),
        **rows,
    )
    wide = [position for position, levels in features.levels.items() if len(levels) > 1]
    if wide and SIDES[alternative]:
        raise InputError(
            f"Feature {features.names[wide[0]]!r} has several coefficients, so its test has no side. "
            "Use alternative='two-sided'."
        )
    with single_threaded_blas():
        design = settle_screen(design, features)
        marginals = Marginals.of(design, features)
        multipliers = Multipliers(seed, design.sample.n_units, n_draws)
        score_test = ScoreTest.of(marginals)
        permutation, obstacle = choose_permutation(test, design, score_test, seed, n_draws)
        screening = Screening(
            marginals,
            score_test if variance == "guarded" or permutation is not None else None,
            multipliers,
            permutation,
            obstacle,
            variance,
            SIDES[alternative],
            bool(intervals and n_draws),
        )
        screened = screening.run(runner)
    # A copy of the multipliers holds their seed, and not the matrix.
    marginals = replace(marginals, checksums=screened.checksums)
    screening = replace(screening, marginals=marginals, multipliers=copy(multipliers))
    result = ScreenResult(screening, screened, runner.local(), level, variance)
    if result.flagged:
        warn(f"{describe_flags(result.flagged, result.n_models, 'features')} The others are valid.")
    return result
