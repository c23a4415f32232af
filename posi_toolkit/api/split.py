"""`split_posi`: screen on one part of the sample, then `posi` on the rest."""

from typing import Any

import numpy as np

from ..checks import check_share, check_whole
from ..data import Inputs, read_screen, split_counts, with_features
from ..errors import InputError
from ..inference import Resampling, draw_seed
from ..losses import Family
from ..models import MAX_MODELS, allowing
from ..results import ScreenResult, SplitResult
from ..runtime import Runner
from ..screening import Plan


def split_posi(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    family: str | Family = "gaussian",
    adjust: Any = None,
    keep: int = 10,
    fraction: float = 0.5,
    max_size: int | None = None,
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
    level: float = 0.95,
    n_resamples: int = 2000,
    rng: Any = None,
    n_jobs: int | None = None,
    executor: Any = None,
    progress: bool = True,
) -> SplitResult:
    """From many features to a multivariable model: `screen` some rows, and run `posi` on the others.

    The split is random and keeps clusters whole; a series is cut into an earlier and a later part. The
    intervals hold for every model of the kept features. They do not survive trying several splits, so
    fix `rng` before looking.

    Parameters
    ----------
    X, y, data, family, adjust, intercept, weights, offset, trials, counts, cluster, serial, strata, absorb
        As in `screen`, except that `weights` cannot be a function. The `adjust` terms are in every model.
        The observations of a row with `counts` are shared between the parts.
    feature_names
        As in `screen`.
    keep : int
        How many of the strongest features go on. An interaction brings the terms within it.
    fraction : float
        The share of the rows, or clusters, that is screened.
    max_size, variance, level, n_resamples, rng, n_jobs, executor, progress
        As in `posi`.

    Returns
    -------
    SplitResult
        A `PosiResult` that also has `screen`, `kept`, `screen_rows` and `inference_rows`.

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 2000))
    >>> result = pt.split_posi(X, X[:, 5] - X[:, 9] + rng.normal(size=300), keep=4, rng=0)
    >>> table = result.conf_int(result.select("bic"))
    >>> sorted(table.index[table.p_adjusted < 0.05])
    ['x5', 'x9']
    """
    run = Resampling.of(variance, level, n_resamples, rng, Runner(n_jobs, executor, progress))
    keep, fraction = check_whole("keep", keep, 1), check_share("fraction", fraction, 0.5)
    if max_size is None and keep > np.log2(MAX_MODELS):
        raise InputError(f"keep={keep} gives more than {MAX_MODELS:,} models. Keep fewer, or set max_size.")
    if callable(weights):
        raise InputError("weights must be one number a row here, not a function.")
    by_row = weights, offset, trials, counts, cluster, serial, strata, absorb
    inputs = Inputs(X, y, data, family, intercept, *by_row)
    study = read_screen(inputs._replace(adjust=adjust, feature_names=feature_names))

    first, rest = split_counts(study, fraction, run.seed)
    plan = Plan(draw_seed(run.seed), run.n_draws, "auto", variance, "two-sided", intervals=True)
    screen = ScreenResult._of(study.take(first), plan, run, (fraction, run.seed))
    if not (kept := screen.strongest(keep)):
        raise InputError(
            "No feature could be tested on the first part. Raise fraction, or check the features."
        )

    design, n_covariates, checksums = with_features(study, rest, kept)
    space = allowing(design, max_size, always=[term.name for term in design.terms[:n_covariates]])
    parts = {"screen": screen, "_n_covariates": n_covariates, "_n_screened": int(np.count_nonzero(first))}
    run = run._replace(seed=run.seed + 1)  # the second part has multipliers of its own
    recipe = study.recipe.covering(checksums)
    return SplitResult._of({None: design}, space, run, False, {}, _recipe=recipe, **parts)
