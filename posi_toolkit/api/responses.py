"""`screen_responses`: many responses on one design, with error control over all of them."""

from typing import Any

from ..checks import check_choice, check_flags
from ..data import Inputs, read_responses
from ..errors import InputError
from ..inference import Resampling
from ..losses import Family
from ..results import ResponsesResult, ScreenResult
from ..runtime import Runner
from ..screening import SIDES, Plan


def screen_responses(
    Y: Any,
    design: Any,
    *,
    data: Any = None,
    focus: Any = None,
    contrasts: Any = None,
    family: str | Family = "gaussian",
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
    """Fit one design to each of many responses, with intervals and tests that hold for all at once.

    Small samples borrow strength across the responses, as in limma, but the groups' variances may differ.

    Parameters
    ----------
    Y : DataFrame, array, sparse matrix, AnnData, or names in `data`
        A row for each sample, and a column for each of up to 1,000,000 responses. A missing value takes its
        row out for that response only.
    design : formula such as "~ group + batch", table, or names in `data`
        What every response is regressed on. "~ 1" tests each one's mean against zero.
    data : table, optional
        The samples' variables. For an AnnData, the default is its `obs`.
    focus : term, coefficient, or list of them, optional
        What is estimated and tested; by default the only term. Several coefficients, such as a factor's, get
        one joint test.
    contrasts : text, list, mapping from label to text, matrix or "pairwise", optional
        Combinations of the coefficients, in place of `focus`, such as ``"`arm[T.c]` - `arm[T.b]`"``. Several
        get one joint test, and an interval each. "pairwise" compares all the levels of the focus.
    family, intercept, weights, offset, counts, cluster, serial, strata, absorb
        As in `fit`, except that there is no Cox model. Every response shares them. Pairs are `strata`, and
        the donors of cells are a `cluster`.
    trials : number, column name or array, optional
        How many trials each row's proportions are of. The rows may vary more than their trials explain.
    feature_names : sequence, optional
        A name for each column of Y.
    variance : {"guarded", "hc0", "hc3", "model"}
        Only the default borrows. The others are each response's own, as in `fit`.
    test : {"auto", "multiplier", "permutation"}
        The p-values are adjusted by multipliers. With "permutation", a response must also pass the max-T
        test that permutes the focus within strata.
    alternative, intervals, level, n_resamples, rng, n_jobs, executor, progress
        As in `screen`.

    Returns
    -------
    ScreenResult
        With a row for each response. If Y holds logarithms, `estimate` is the log fold change.

    Examples
    --------
    >>> import numpy as np, pandas as pd, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> samples = pd.DataFrame({"group": ["control", "treated"] * 4, "age": rng.normal(size=8)})
    >>> Y = rng.normal(size=(8, 1000))
    >>> Y[1::2, 3] += 6
    >>> pt.screen_responses(Y, "~ group + age", data=samples, focus="group", rng=0).selected(fdr=True)
    ['y3']
    """
    run = Resampling.of(variance, level, n_resamples, rng, Runner(n_jobs, executor, progress), optional=True)
    check_flags(intervals=intervals)
    check_choice("alternative", alternative, SIDES)
    check_choice("test", test, ("auto", "permutation", "multiplier"))
    if trials is not None and variance == "model":
        raise InputError("Here the rows are the units, not their trials. Use another variance than 'model'.")
    plan = Plan(run.seed, run.n_draws, test, variance, alternative, bool(intervals and run.n_draws))
    by_row = weights, offset, trials, counts, cluster, serial, strata, absorb
    inputs = Inputs(Y, None, data, family, intercept, *by_row, adjust=design, feature_names=feature_names)
    return ResponsesResult._of_design(read_responses(inputs), focus, contrasts, plan, run)
