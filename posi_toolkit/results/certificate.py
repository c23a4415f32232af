"""The result of `certify` and `certify_root`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..certificates.published import Published
from ..certificates.radii import LIMIT
from ..certificates.single import Findings
from .report import Displayed, Report


@dataclass(frozen=True, eq=False, repr=False)
class Certificate(Displayed):
    """A proof that the solution exists and equals target + step to within a bound, or a reason why not.

    It assumes nothing about how the data arose. Where it declines, every bound is infinite.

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

    _names: pd.Index
    _target: Floats
    _findings: Findings

    @property
    def holds(self) -> bool:
        """Whether the solution is proved to exist, and to meet every bound here."""
        return not self._findings.reason

    @property
    def reason(self) -> str:
        """Why the certificate declines; empty if it holds."""
        return self._findings.reason

    @property
    def condition(self) -> float:
        """The scale-free quantity that must be at most 0.99."""
        return self._findings.condition

    @property
    def kind(self) -> str:
        """What the solution is: a global or local minimum, a local maximum, a saddle point or a root."""
        return self._findings.kind

    @property
    def step(self) -> pd.Series:
        """The linear representation of solution - target."""
        return pd.Series(self._findings.step, self._names, name="step", copy=True)

    @property
    def error_bound(self) -> pd.Series:
        """A bound on the size of each coefficient of solution - target - step."""
        return pd.Series(self._findings.error_bound, self._names, name="error_bound", copy=True)

    @property
    def error_in_std_errors(self) -> pd.Series:
        """The same in classical standard errors, taken after one Newton step. NaN for `certify_root`."""
        found = self._findings
        with np.errstate(all="ignore"):
            ratio = found.error_bound / found.std_error
        return pd.Series(ratio if self.holds else np.inf, self._names, name="error_in_std_errors")

    @property
    def distance(self) -> tuple[float, float]:
        """Lower and upper bounds on the Euclidean distance to the solution, or that in a given norm."""
        return self._findings.distance

    @property
    def unique_within(self) -> float:
        """No two solutions lie within this distance of the target. Infinite for a convex loss."""
        return self._findings.unique_within

    @property
    def published(self) -> Published:
        """The paper's delta, c, holds and remainder, for comparison only."""
        return self._findings.published

    def to_frame(self) -> pd.DataFrame:
        """A row for each coefficient. The solution lies between lower and upper."""
        centre, bound = self._target + self.step, self.error_bound
        ends = {"lower": (centre - bound).fillna(-np.inf), "upper": (centre + bound).fillna(np.inf)}
        return pd.DataFrame(
            {"target": self._target, "step": self.step, "error_bound": bound}
            | {"error_in_std_errors": self.error_in_std_errors}
            | ends
        )

    def _overview(self) -> Report:
        published, facts = self.published, {"Verdict": f"declines: {self.reason}"}
        if self.holds:
            unique = "the only one" + f" within {self.unique_within:.4g}" * (self.unique_within < np.inf)
            facts = {
                "Verdict": f"holds ({self.condition:.3g}, against a limit of {LIMIT})",
                "Solution": f"a {self.kind} exists"
                + f"; {unique}" * (self.unique_within >= self.distance[1]),
                "Distance": "from {:.6g} to {:.6g}".format(*self.distance),
            }
        notes = (
            [] if self.holds else ["The condition is sufficient, not necessary: a solution may still exist."]
        )
        if np.isfinite(published.delta):
            numbers = f"delta = {published.delta:.4g}" + f", C = {published.c:.4g}" * (published.c >= 1)
            facts["As published"] = f"the hypothesis is {'met' if published.holds else 'not met'} ({numbers})"
            notes.append("The published figures are for comparison. Rely on the verdict and the table.")
        return Report("Certificate at a target", facts, self.to_frame().dropna(axis=1, how="all"), notes)
