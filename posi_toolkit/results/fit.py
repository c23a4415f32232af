"""The result of `fit`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data import Design
from ..engine import STATUS_NAMES, Objective
from ..engine.constraints import Restriction
from ..engine.status import FIXED
from ..errors import InputError
from ..inference.joint import Joint
from ..inference.variance import Estimates, check_variance
from ..kernels import state
from .certified import Certified
from .prediction import check_scale, new_rows
from .report import Displayed, Report, describe_sample, explain
from .tables import caution, name_index, pointwise_columns


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(Displayed, Certified):
    """One model, with sandwich inference. Its intervals assume that the data did not choose it.

    Attributes
    ----------
    coef : Series
        The intercept comes first. NaN where there is no finite or unique estimate. Any strata's own
        intercepts are apart, in `strata_intercepts`.
    status : Series
        "ok", or why a coefficient has no bounded interval.
    variance : str
        The default for `std_error`, `covariance` and `conf_int`.

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> model = pt.fit([[0.0], [1.0], [2.0], [3.0], [4.0]], [1.1, 2.9, 5.2, 6.8, 9.0])
    >>> model.coef.round(2).to_dict()
    {'Intercept': 1.06, 'x0': 1.97}
    >>> model.predict([[10.0]]).round(2).tolist()
    [20.76]
    """

    _design: Design
    _objective: Objective
    _restriction: Restriction
    variance: str

    @property
    def coef(self) -> pd.Series:
        return self._series(self._estimates().estimate, "estimate")

    @property
    def status(self) -> pd.Series:
        return self._series(STATUS_NAMES[self._estimates().status], "status")

    @property
    def n(self) -> int:
        """The number of rows analysed, each as often as it counts."""
        return self._design.sample.n

    @property
    def strata_intercepts(self) -> pd.Series:
        """Each stratum's own intercept, by its label. Empty for a model that has none."""
        design, restriction = self._design, self._restriction
        if not design.strata_intercepts:
            return pd.Series([], dtype=float, name="intercept")
        sums = np.eye(len(design.names))[design.strata_intercepts]
        sums[:, : design.intercept] = 1.0  # it is the first stratum's, and the rest are differences from it
        free = Joint.of(restriction.fitter, range(restriction.basis.shape[1]), sums @ restriction.basis)
        values = free.table[:, state.ESTIMATE] + sums @ restriction.origin
        return pd.Series(values, design.sample.strata_labels, name="intercept")

    @property
    def multipliers(self) -> Floats:
        """A Lagrange multiplier for each constraint G: gradient + G' multipliers = 0 for the summed loss."""
        return self._restriction.multipliers.copy()

    @property
    def influence(self) -> pd.DataFrame:
        """Each row's, or cluster's, term in the linear representation. Their cross-product is HC0.

        A row with `trials` or `counts` has the sum of its observations' terms.
        """
        sample, values = self._design.sample, self._joint.influence.T.copy()
        values[:, np.isnan(self._estimates().estimate)] = np.nan
        values = values[:, self._reported]
        if sample.clusters is not None:
            return pd.DataFrame(values, sample.cluster_labels, self._names)
        return self._by_row(
            pd.DataFrame(values * np.sqrt(sample.repeats)[:, None], columns=self._names), "sum"
        )

    def std_error(self, variance: str | None = None) -> pd.Series:
        """Standard errors: infinite where a coefficient has a status.

        Parameters
        ----------
        variance : {"guarded", "hc0", "hc3", "model"}, optional
        """
        return self._series(self._estimates(variance).std_error, "std_error")

    def covariance(self, variance: str | None = None) -> pd.DataFrame:
        """The coefficients' covariance matrix, with NaN for those that have a status.

        The guarded matrix guards every contrast at once, so its diagonal can exceed `std_error` squared.
        """
        status = self._estimates().status[self._reported]
        matrix = np.where(np.outer(*[(status == state.OK) | (status == FIXED)] * 2), 0.0, np.nan)
        usable = np.flatnonzero(status == state.OK)
        if len(usable):
            matrix[np.ix_(usable, usable)] = self._joint.select(self._reported[usable]).covariance(
                check_variance(variance or self.variance)
            )
        return pd.DataFrame(matrix, self._names, self._names)

    def conf_int(self, level: float = 0.95, variance: str | None = None) -> pd.DataFrame:
        """Each coefficient's estimate, std_error, lower, upper, p_value, df and status."""
        return pd.DataFrame(
            pointwise_columns(self._estimates(variance).take(self._reported), level), self._names
        )

    def predict(self, data: Any = None, *, offset: Any = None, scale: str = "response") -> pd.Series:
        """Predictions for new rows, or for the analysed ones.

        Parameters
        ----------
        data : table or array, optional
            Laid out as the data that was fitted. A row with a missing value gives NaN.
        offset : array, Series, number or name in `data`, optional
            Needed with `data` if the model was fitted with one.
        scale : {"response", "link"}
            The mean, or the linear predictor. For Cox and matched sets both are relative to a row with the
            sample's mean in every column, and no offset: for Cox, a hazard ratio and its logarithm.
        """
        check_scale(scale, self._design.sample.family)
        design, coef = self._design, self._representative
        if data is None:
            if offset is not None:
                raise InputError("offset goes with new rows. Pass data too, or leave offset out.")
            centred = design.columns - design.reference[:, None]
            eta = self._by_row(pd.Series(coef @ centred + design.sample.offset), "first")
        else:
            columns, shift, index = new_rows(design, data, offset)
            eta = pd.Series(coef @ columns + shift, index)
        return pd.Series(
            eta if scale == "link" else design.sample.family.mean(eta.to_numpy()),
            eta.index,
            name="prediction",
        )

    def summary(self, level: float = 0.95) -> Report:
        """The sample, and the table of `conf_int`."""
        table = self.conf_int(level)
        facts = describe_sample(self._design.sample) | {
            "Intervals": f"{100 * level:g}%, one at a time, {self.variance} variance"
        }
        if len(self.multipliers):
            facts["Multipliers"] = ", ".join(f"{value:.4g}" for value in self.multipliers)
        if self._design.sample.family.conditional:
            facts["Predictions"] = "relative to the mean of each column"
        notes = explain(table.status) + caution(self._names, self._estimates().take(self._reported))
        return Report("One model", facts, table, notes)

    def _overview(self) -> Report:
        return self.summary()

    @cached_property
    def _joint(self) -> Joint:
        restriction = self._restriction
        joint = Joint.of(restriction.fitter, range(restriction.basis.shape[1]), restriction.basis)
        table, fixed = joint.table.copy(), ~restriction.basis.any(axis=1)
        table[fixed, state.ESTIMATE], table[fixed, state.STATUS] = 0.0, FIXED
        table[:, state.ESTIMATE] += restriction.origin
        levels = np.isin(np.arange(len(table)), self._design.base_columns)
        return replace(joint, table=table).without_levels(levels)

    def _estimates(self, variance: str | None = None) -> Estimates:
        return self._joint.estimates(check_variance(variance or self.variance))

    @property
    def _every_coef(self) -> pd.Series:
        return pd.Series(self._estimates().estimate, name_index(self._design.names))

    @property
    def _representative(self) -> Floats:
        return self._restriction.origin + self._restriction.basis @ self._joint.representative

    def _series(self, values: Any, name: str) -> pd.Series:
        return pd.Series(values[self._reported], self._names, name=name)

    def _by_row(self, values: Any, how: str) -> Any:
        """Put values for the sample's rows back in the caller's order, joining trials and copies."""
        sample = self._design.sample
        joined = values.groupby(sample.rows).agg(how).mask(values.isna().groupby(sample.rows).any())
        return joined.set_axis(self._row_labels)
