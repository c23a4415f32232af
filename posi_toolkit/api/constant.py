"""`posi_constant`: the classical constant of a fixed design."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..blas import single_threaded_blas
from ..data import build_design
from ..data.tables import as_table
from ..errors import InputError
from ..execution import Runner
from ..inference.constant import PosiConstant, fixed_design_constant
from ..inference.critical import check_resamples
from ..losses import Gaussian
from ..models import MAX_MODELS, Collection
from .arguments import callers_variables, draw_seed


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
    runner, seed, n_draws = (
        Runner(n_jobs, executor, progress),
        draw_seed(rng),
        check_resamples(n_resamples, level),
    )
    if isinstance(df, bool) or not isinstance(df, int | float | np.number) or not df >= 1:
        raise InputError(f"df must be 1 or more, or infinite for a known variance, not {df!r}.")
    unused = None
    if not isinstance(X, str) or (data is not None and not X.rpartition("~")[0].strip()):
        unused = np.arange(as_table(X if data is None else data, "X").length) + 0.5
    design = build_design(
        X,
        unused,
        data,
        family=Gaussian(),
        intercept=intercept,
        context=callers_variables(),
        in_parts=max_size is not None or models is not None,
    )
    collection = Collection(
        design,
        max_size=max_size,
        always=always,
        focus=focus,
        models=models,
        alternatives=alternatives,
        hierarchy=hierarchy,
        max_models=max_models,
    )
    with single_threaded_blas():
        return fixed_design_constant(design, collection, float(df), level, seed, n_draws, runner)
