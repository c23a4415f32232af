"""`certify` and `certify_root`: certificates that need no fit."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..certificates import Equation
from ..checks import check_flags, check_number, check_positive
from ..data import Inputs, dummies_for, read_matrix, read_reported, read_study, read_target
from ..errors import InputError
from ..inference import OneModel
from ..losses import Family
from ..results import Certificate, certify_at
from ..tables import name_index
from ..tolerances import FAINT


def certify(
    X: Any,
    y: Any = None,
    *,
    target: Any,
    hessian: Any = None,
    data: Any = None,
    family: str | Family = "gaussian",
    intercept: bool = True,
    constraints: Any = None,
    **per_row: Any,
) -> Certificate:
    """Prove from the data and a target that a model's estimate exists, and bound it, without fitting.

    Parameters
    ----------
    target, hessian
        As in `FitResult.certify`.
    X, y, data, family, intercept, constraints
        As in `fit`.
    **per_row
        `weights`, `offset`, `trials`, `counts`, `strata`, `absorb`, `cluster` and `serial`, as in `fit`.

    Returns
    -------
    Certificate

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> found = pt.certify([[100.0], [-100.0]], [11, 9], family="poisson", target=[2.3026, 0.0])
    >>> found.to_frame()[["lower", "upper"]].round(3).loc["Intercept"].tolist()
    [2.298, 2.308]
    """
    if unknown := set(per_row) - {
        "weights",
        "offset",
        "trials",
        "counts",
        "strata",
        "absorb",
        "cluster",
        "serial",
    }:
        raise TypeError(f"certify() got an unexpected keyword argument {min(unknown)!r}")
    design = dummies_for(
        read_study(Inputs(X, y, data, family, intercept, **per_row)).design(), "A certificate"
    )
    start = None if constraints is None else np.nan_to_num(read_reported(target, design.names, design))
    return certify_at(OneModel.of(design, constraints, start), target, hessian)


def certify_root(
    equation: Callable[[Floats], Any],
    jacobian: Any,
    target: Any,
    *,
    holder: float,
    exponent: float = 1.0,
    epsilon: float = 0.0,
    radius: float = np.inf,
    norm: Any = None,
    gradient: bool = False,
) -> Certificate:
    """Prove that your own estimating equation has a root near a target: Theorems 2.1 and 2.2.

    With A the Jacobian at the target, you vouch that for every v no longer than `radius`,
    ``||A^-1 (A - jacobian(target + v))|| <= epsilon + holder * ||v|| ** exponent``.
    The bound is tried at a few points, and the certificate declines if it fails there.

    Parameters
    ----------
    equation : callable
        Takes an array of coefficients, and returns as many values.
    jacobian : callable or matrix
        Its Jacobian, or any fixed invertible matrix to serve as A.
    target : array or mapping
    holder, exponent, epsilon, radius : float
        The bound. If the Jacobian has Lipschitz constant L, then ``holder = L * ||A^-1||`` will do.
    norm : matrix or array, optional
        A positive definite M, or its diagonal, for the norm ``sqrt(v' M v)``. Euclidean by default.
    gradient : bool
        The equation is a loss's gradient: report whether the root is a minimum, a maximum or a saddle.

    Returns
    -------
    Certificate

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> found = pt.certify_root(lambda t: t**2 - 2, lambda t: 2 * t, [1.4], holder=1 / 1.4)
    >>> found.to_frame()[["lower", "upper"]].round(5).to_numpy().tolist()
    [[1.41421, 1.41436]]
    """
    check_flags(gradient=gradient)
    named = isinstance(target, Mapping | pd.Series)
    names = list(target.keys()) if named else [f"x{j}" for j in range(max(np.size(target), 1))]
    values, size = read_target(target, names), len(names)
    epsilon, exponent = check_number("epsilon", epsilon, most=1), check_number("exponent", exponent, most=1)
    holder = 0.0 if check_number("holder", holder) == 0 else check_positive("holder", holder)
    if not (exponent and callable(equation)):
        raise InputError(
            "equation must be a function, and exponent above 0. For a constant bound, use epsilon=."
        )

    def shaped(function: Callable[[Floats], Any], name: str, *shape: int) -> Callable[[Floats], Floats]:
        def call(point: Floats) -> Floats:
            found = np.array(function(point.copy()), float, ndmin=len(shape))
            if found.shape != shape:
                raise InputError(f"{name} must return an array of shape {shape}, not {found.shape}.")
            return found

        return call

    varying = shaped(jacobian, "jacobian", size, size) if callable(jacobian) else None
    matrix = read_matrix(varying(values) if varying else jacobian, size, "jacobian")
    if gradient and not _symmetric(matrix):
        raise InputError("gradient=True needs a symmetric Jacobian, as a Hessian is. This one is not.")
    bound = epsilon, holder, exponent, check_number("radius", radius)
    problem = Equation(shaped(equation, "equation", size), varying, matrix, *bound, _norm_factor(norm, size))
    return Certificate._of(name_index(names), values, problem.certify(values, gradient))


def _symmetric(matrix: Floats) -> bool:
    return bool(np.abs(matrix - matrix.T).max() <= FAINT * np.abs(matrix).max())


def _norm_factor(norm: Any, size: int) -> Floats:
    if norm is None:
        return np.eye(size)
    matrix = read_matrix(np.diag(norm) if np.ndim(norm) == 1 else norm, size, "norm")
    try:
        if _symmetric(matrix):
            return np.linalg.cholesky(matrix).T
    except np.linalg.LinAlgError:
        pass
    raise InputError("norm must be a symmetric, positive definite matrix, or positive weights.")
