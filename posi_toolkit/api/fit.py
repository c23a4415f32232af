"""`fit`: one model."""

from typing import Any

from ..checks import check_choice
from ..data import Inputs, read_start, read_study
from ..engine import EXPLANATIONS
from ..errors import listed, warn
from ..inference import VARIANCES, OneModel, design_of_one
from ..losses import Family
from ..results import FitResult, describe_flags


def fit(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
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
    variance: str = "guarded",
    constraints: Any = None,
    start: Any = None,
) -> FitResult:
    """Fit one model, with sandwich inference that does not assume the model is true.

    Parameters
    ----------
    X : formula, DataFrame or array
        A formula such as ``"y ~ a + b"``, or the covariates. An array's columns are named x0, x1, ...
    y : array, Series, Surv or name in `data`
        The response, unless `X` is a formula.
    data : DataFrame, optional
        Where a formula, and any per-row argument given as a name, find their columns.
    family : str or family
        "gaussian", "binomial", "poisson", "probit", "gamma" or "cox", or an object such as
        `NegativeBinomial`, `PseudoHuber`, `Cox`, `NonlinearLeastSquares` or `Loss`.
    intercept : bool
        Cox models never have one.
    weights : per-row values or callable, optional
        Each row's weight in the loss; only their ratios matter. A callable, such as
        `leverage_weights`, takes a DataFrame of a model's own covariates and returns them.
    offset : per-row values, optional
        Added to the linear predictor.
    trials : per-row values, optional
        The number of independent trials of which a binomial or probit response is the proportion.
    counts : per-row values, optional
        How many identical observations each row stands for. The result is that of the repeated rows.
    cluster : per-row labels or a list of two, optional
        Rows with the same label may depend on each other in any way. With two columns, so may rows that
        share either.
    serial : bool or int
        The rows are a time series, in order. Consecutive blocks are treated as clusters. A number is
        their length; with True, the more persistent the series, the longer they are.
    strata : per-row labels, optional
        Each stratum has its own intercept, which is not among the coefficients, or for Cox its own
        baseline hazard. For "binomial" the strata are matched sets, and the estimate is conditional on
        their numbers of cases.
    absorb : per-row labels or a list of them, optional
        Fixed effects that add, such as ``["firm", "year"]``. They may have a million levels, and are never
        reported.
    variance : {"guarded", "hc0", "hc3", "model"}
        "guarded" keeps its level in small samples. "hc0" is the plain sandwich with normal
        quantiles, "hc3" its jackknife, and "model" the classical variance.
    constraints : str, mapping, pair or callable, optional
        Equalities on the coefficients: text such as ``"a + b = 1"``, a mapping from coefficient to
        value, ``(A, b)`` for ``A @ coef = b``, or a smooth function of the coefficients (a Series)
        that must be zero.
    start : array or mapping, optional
        Coefficients to set out from. It matters only where there are several local minima.

    Returns
    -------
    FitResult

    Examples
    --------
    >>> import numpy as np, pandas as pd, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> table = pd.DataFrame(rng.normal(size=(500, 2)), columns=["a", "b"])
    >>> table["y"] = rng.poisson(np.exp(0.7 * table.a + 0.3 * table.b))
    >>> pt.fit("y ~ a + b", data=table, family="poisson").coef[["a", "b"]].round(1).to_dict()
    {'a': 0.8, 'b': 0.3}
    >>> tied = pt.fit("y ~ a + b", data=table, family="poisson", constraints="a + b = 1")
    >>> float(tied.coef[["a", "b"]].sum().round(10))
    1.0
    """
    check_choice("variance", variance, VARIANCES)
    by_row = weights, offset, trials, counts, cluster, serial, strata, absorb
    inputs = Inputs(X, y, data, family, intercept, *by_row)
    design = design_of_one(study := read_study(inputs), constraints)
    model = OneModel.of(design, constraints, first := read_start(start, design))
    recipe, restriction, reported = study.recipe, model.restriction, design.reported_columns
    if constraints is not None:
        linear = [restriction.matrix[:, reported], restriction.values]
        recipe = recipe.also(constraints=linear if restriction.linear else None)
    result = FitResult._of(model, variance, recipe if first is None else recipe.also(start=first[reported]))
    status = result.status
    if len(flagged := status[status.isin(list(EXPLANATIONS))]):
        counts = flagged.value_counts().to_dict()
        warn(f"{describe_flags(counts, len(status), 'coefficients')} They are {listed(flagged.index, 8)}.")
    return result
