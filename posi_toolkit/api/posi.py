"""`posi`: intervals that are valid after any choice among a collection of models."""

from collections.abc import Iterable
from typing import Any

from ..checks import check_flags
from ..data import Inputs, read_contrasts, read_study
from ..inference import Resampling
from ..losses import Family
from ..models import MAX_MODELS, allowing
from ..results import PosiResult
from ..runtime import Runner


def posi(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    family: str | Family = "gaussian",
    max_size: int | None = None,
    always: Any = None,
    focus: Any = None,
    models: Iterable[Any] | None = None,
    alternatives: Iterable[Any] | None = None,
    responses: Any = None,
    subsets: Any = None,
    contrasts: Any = None,
    hierarchy: bool = True,
    intercept: bool = True,
    cover_intercept: bool = False,
    weights: Any = None,
    offset: Any = None,
    trials: Any = None,
    counts: Any = None,
    cluster: Any = None,
    serial: bool | int = False,
    strata: Any = None,
    absorb: Any = None,
    variance: str = "guarded",
    level: float = 0.95,
    balanced: bool = False,
    n_resamples: int = 2000,
    rng: Any = None,
    max_models: float = MAX_MODELS,
    n_jobs: int | None = None,
    executor: Any = None,
    progress: bool = True,
) -> PosiResult:
    """Fit every model that might have been chosen, for intervals that hold whichever was.

    Each coefficient's target is its own model's best approximation to the population; no model is
    assumed true. The collection must be settled before looking at the response. By default it is
    every non-empty subset of the terms.

    Parameters
    ----------
    X, y, data, family, intercept, weights, offset, trials, counts, cluster, serial, strata, absorb, variance
        As in `fit`. All the models of a response share one set of rows, and a factor enters and leaves whole.
    max_size : int, optional
        The most terms in a model, not counting forced ones.
    always : term or list of terms, optional
        Forced into every model.
    focus : term or list of terms, optional
        Forced into every model, and the only terms covered, which shortens their intervals.
    models : list of lists of terms, optional
        An explicit collection. Forced terms are added to each.
    alternatives : list of lists of terms, optional
        Groups of which a model takes at most one, such as ``[["x", "log(x)", "bs(x, df=4)"]]``. Of a group of
        `focus` terms, such as several definitions of a treatment, it takes exactly one.
    responses : list of columns or mapping, optional
        Other responses of the same family. Every model is fitted to each too, on its own complete rows. A
        mapping's values are columns, arrays, `Surv` or functions of the first response, as in
        ``{"log": np.log}``. A function gets an array of the analysed rows; a Series from it is aligned.
    subsets : list of columns or mapping, optional
        Every model is fitted to each subset of the rows too: to each level of each column, named like
        "sex=F", or to each mask in a mapping such as ``{"old": table.age > 65}``. The whole sample is "all".
    contrasts : mapping, list of str, DataFrame or "pairwise", optional
        Combinations such as ``{"b-c": "b - c"}``, covered like coefficients in the models that hold their
        terms. "pairwise" compares the levels of each covered factor.
    hierarchy : bool
        Whether an interaction enters only beside the terms within it.
    cover_intercept : bool
        Whether the intercept gets intervals too.
    level : float
        The chance that all of the intervals cover at once.
    balanced : bool
        Give each model size its own critical value. Small models get shorter intervals.
    n_resamples : int
        Draws of the multiplier bootstrap, up to a million.
    rng : int or Generator, optional
        One seed gives the same numbers for any `n_jobs` and `executor`.
    max_models : int
        A larger collection is refused. It counts the models for one response and subset.
    n_jobs : int, optional
        Threads; by default one for each usable core.
    executor : concurrent.futures.Executor or Dask client, optional
        Runs the blocks of models in place of threads.
    progress : bool
        Show a bar once a run has taken two seconds.

    Returns
    -------
    PosiResult

    Examples
    --------
    >>> import numpy as np, pandas as pd, posi_toolkit as pt
    >>> rng = np.random.default_rng(1)
    >>> table = pd.DataFrame(rng.normal(size=(300, 4)), columns=["dose", "age", "bmi", "income"])
    >>> table["ill"] = table.dose + rng.logistic(size=300) > 0
    >>> result = pt.posi("ill ~ dose + age + bmi + income", data=table, family="binomial", rng=0)
    >>> chosen = result.conf_int(["dose", "bmi"])
    >>> (chosen.lower > 0).to_dict()
    {'dose': True, 'bmi': False}
    """
    run = Resampling.of(variance, level, n_resamples, rng, Runner(n_jobs, executor, progress))
    check_flags(balanced=balanced)
    by_row = weights, offset, trials, counts, cluster, serial, strata, absorb
    inputs = Inputs(X, y, data, family, intercept, *by_row)
    inputs = inputs._replace(responses=responses, subsets=subsets)
    study = read_study(inputs, in_parts=max_size is not None or models is not None)
    designs = study.designs()
    rules = max_size, always, focus, models, alternatives, hierarchy, max_models, cover_intercept
    space = allowing(designs[None], *rules)
    covered = [space.terms[term] for term in space.focus] or space.terms
    space = space.declaring(read_contrasts(contrasts, designs[None], covered))
    return PosiResult._of(designs, space, run, balanced, study.variants.subsets, _recipe=study.recipe)
