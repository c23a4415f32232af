"""`posi_constant`: the classical constant of a fixed design."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..checks import check_number
from ..data import Inputs, read_study
from ..inference import Resampling
from ..models import MAX_MODELS, Listing, allowing
from ..runtime import Runner, single_threaded_blas
from ..sweep import PosiConstant, Submodels, fixed_design_constant
from ..tables import as_table


def posi_constant(
    X: Any,
    *,
    data: Any = None,
    df: float = math.inf,
    level: float = 0.95,
    max_size: int | None = None,
    always: Any = None,
    focus: Any = None,
    models: Iterable[Any] | None = None,
    alternatives: Iterable[Any] | None = None,
    hierarchy: bool = True,
    intercept: bool = True,
    n_resamples: int = 10_000,
    rng: Any = None,
    max_models: float = MAX_MODELS,
    n_jobs: int | None = None,
    executor: Any = None,
    progress: bool = True,
) -> PosiConstant:
    """Berk et al.'s constant, for least squares on a fixed design with normal errors of one variance.

    An estimate plus or minus this many classical standard errors covers in every submodel at once,
    if they all share one independent estimate of the variance. `posi` needs none of these assumptions.

    Parameters
    ----------
    X : DataFrame, array or formula
        The covariates. No response is needed: a formula may be ``"~ a + b"``.
    df : float
        The degrees of freedom of the variance's estimate; infinite if the variance is known.
    data, level, max_size, always, focus, models, alternatives, hierarchy, intercept
        As in `posi`.
    n_resamples, rng, max_models, n_jobs, executor, progress
        As in `posi`.

    Returns
    -------
    PosiConstant
        A named tuple: posi, its Monte Carlo error, bonferroni, scheffe, naive and n_models.

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> constant = pt.posi_constant(np.eye(10), intercept=False, rng=0)
    >>> round(constant.posi, 1), round(constant.scheffe, 1)
    (2.8, 4.3)
    """
    run = Resampling.of("model", level, n_resamples, rng, Runner(n_jobs, executor, progress))
    df, unused = check_number("df", df, 1), None
    if not isinstance(X, str) or (data is not None and not X.rpartition("~")[0].strip()):
        unused = np.arange(as_table(X if data is None else data, "X").length) + 0.5
    inputs = Inputs(X, unused, data, intercept=intercept)
    design = read_study(inputs, in_parts=max_size is not None or models is not None).design()
    space = allowing(design, max_size, always, focus, models, alternatives, hierarchy, max_models)
    with single_threaded_blas():
        return fixed_design_constant(Submodels(design, Listing(space)), df, run)
