"""The result of `certify` and `certify_root`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..certificates import LIMIT, Findings, Published, certify_model
from ..data import read_matrix, read_reported
from ..inference import OneModel
from ..tables import name_index
from .report import Displayed, Report


@dataclass(frozen=True, eq=False, repr=False)
class Certificate(Displayed):
    """A proof that the solution exists and equals target + step to within a bound, or a reason why not.

    It assumes nothing about how the data arose. Where it declines, every bound is infinite.

    Attributes
    ----------
    holds : bool
        Whether the solution is proved to exist, and to meet every bound here.
    reason : str
        Why the certificate declines; empty if it holds.
    condition : float
        The scale-free quantity that must be at most 0.99.
    kind : str
        What the solution is: a global or local minimum, a local maximum, a saddle point or a root.
    distance : pair of floats
        Lower and upper bounds on the Euclidean distance to the solution, or that in a given norm.
    unique_within : float
        No two solutions lie within this distance of the target. Infinite for a convex loss.
    published
        The paper's delta, c, holds and remainder, for comparison only.

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> model = pt.fit(rng.normal(size=(500, 1)), rng.poisson(1.0, 500), family="poisson")
    >>> certificate = model.certify([0.0, 0.0])
    >>> certificate.holds, certificate.kind
    (True, 'global minimum')
    >>> bool(((model.coef - certificate.step).abs() <= certificate.error_bound).all())
    True
    >>> model.certify([0.0, 30.0]).holds
    False
    """

    holds: bool
    reason: str
    condition: float
    kind: str
    distance: tuple[float, float]
    unique_within: float
    published: Published
    _table: pd.DataFrame

    @classmethod
    def _of(cls, names: pd.Index, target: Floats, found: Findings, shown: Any = slice(None)) -> Self:
        """Of the coefficients that are `shown`, which `names` labels."""
        target, step, bound = target[shown], found.step[shown], found.error_bound[shown]
        with np.errstate(all="ignore"):
            table = {"target": target, "step": step, "error_bound": bound}
            table["error_in_std_errors"] = bound if found.reason else bound / found.std_error[shown]
            table["lower"] = np.fmax(target + step - bound, -np.inf)
            table["upper"] = np.fmin(target + step + bound, np.inf)
        proved = found.condition, found.kind, found.distance, found.unique_within, found.published
        return cls(not found.reason, found.reason, *proved, pd.DataFrame(table, names))

    @property
    def step(self) -> pd.Series:
        """The linear representation of solution - target."""
        return self._table["step"].copy()

    @property
    def error_bound(self) -> pd.Series:
        """A bound on the size of each coefficient of solution - target - step."""
        return self._table["error_bound"].copy()

    @property
    def error_in_std_errors(self) -> pd.Series:
        """The same in classical standard errors, taken after one Newton step. NaN for `certify_root`."""
        return self._table["error_in_std_errors"].copy()

    def to_frame(self) -> pd.DataFrame:
        """A row for each coefficient. The solution lies between lower and upper."""
        return self._table.copy()

    def _overview(self) -> Report:
        published, facts = self.published, {"Verdict": f"declines: {self.reason}"}
        notes = ["The condition is sufficient, not necessary: a solution may still exist."]
        if self.holds:
            notes = []
            within = f" within {self.unique_within:.4g}" if self.unique_within < np.inf else ""
            unique = f"; the only one{within}" if self.unique_within >= self.distance[1] else ""
            facts = {
                "Verdict": f"holds ({self.condition:.3g}, against a limit of {LIMIT})",
                "Solution": f"a {self.kind} exists{unique}",
                "Distance": "from {:.6g} to {:.6g}".format(*self.distance),
            }
        if np.isfinite(published.delta):
            numbers = f"delta = {published.delta:.4g}"
            numbers += f", C = {published.c:.4g}" if published.c >= 1 else ""
            facts["As published"] = f"the hypothesis is {'met' if published.holds else 'not met'} ({numbers})"
            notes.append("The published figures are for comparison. Rely on the verdict and the table.")
        return Report("Certificate at a target", facts, self.to_frame().dropna(axis=1, how="all"), notes)


def certify_at(model: OneModel, target: Any, hessian: Any) -> Certificate:
    """The certificate of a model. It is fitted only if the target leaves out its strata's intercepts."""
    design, names = model.design, name_index(model.design.names)
    values = read_reported(target, design.names, design)
    if np.isnan(values).any():
        values = np.where(np.isnan(values), np.nan_to_num(model.representative), values)
    if isinstance(hessian, pd.DataFrame) and set(hessian.index) == set(hessian.columns) == set(names):
        hessian = hessian.loc[names, names]
    matrix = None if hessian is None else read_matrix(hessian, len(names), "hessian")
    found = certify_model(model.objective, model.restriction, values, matrix)
    return Certificate._of(model.names, values, found, design.reported_columns)
