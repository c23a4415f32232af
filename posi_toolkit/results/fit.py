"""The result of `fit`."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Floats, joined
from ..certificates import Deleter, choose_sets, worst_case
from ..checks import check_choice, check_whole
from ..data import Recipe, check_scale, new_rows, read_contrasts
from ..engine import STATUS_NAMES
from ..errors import InputError
from ..inference import VARIANCES, Estimates, OneModel
from ..models import Sample
from ..runtime import Runner
from ..storage import live
from ..tables import name_index
from .certificate import Certificate, certify_at
from .columns import pointwise_columns
from .deletions import Deletions, delete
from .report import Report, caution, describe_sample, explain
from .saved import Saved, needed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitResult(Saved):
    """One model, with sandwich inference. Its intervals assume that the data did not choose it.

    Attributes
    ----------
    coef : Series
        The intercept comes first. NaN where there is no finite or unique estimate. Any strata's own
        intercepts are apart, in `strata_intercepts`.
    status : Series
        "ok", or why a coefficient has no bounded interval.
    n : int
        The number of rows analysed, each as often as it counts.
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

    variance: str
    n: int
    _facts: Mapping[str, str]
    _coefficients: tuple[Hashable, ...]
    _terms: tuple[Hashable, ...]
    _multipliers: Floats
    _conditional: bool
    _recipe: Recipe
    _estimates: Mapping[str, Estimates]  # by variance; the others are found when they are needed
    _covariances: Mapping[str, Floats] = field(default_factory=dict)
    _model: OneModel | None = live()

    @classmethod
    def _of(cls, model: OneModel, variance: str, recipe: Recipe) -> Self:
        """Fit the model."""
        sample = model.design.sample
        return cls(
            variance=variance,
            n=sample.n,
            _facts=describe_sample(sample),
            _coefficients=tuple(model.names.tolist()),
            _terms=tuple(term.name for term in model.design.terms),
            _multipliers=model.restriction.multipliers,
            _conditional=sample.family.conditional,
            _recipe=recipe,
            _estimates={variance: model.estimates(variance)},
            _model=model,
        )

    @property
    def _names(self) -> pd.Index:
        return name_index(self._coefficients)

    @property
    def coef(self) -> pd.Series:
        return pd.Series(self._under().estimate, self._names, name="estimate", copy=True)

    @property
    def status(self) -> pd.Series:
        return pd.Series(STATUS_NAMES[self._under().status], self._names, name="status")

    @property
    def strata_intercepts(self) -> pd.Series:
        """Each stratum's own intercept, by its label. Empty for a model that has none, or `absorb`."""
        model = needed(self._model, "the strata's labels")
        design, sample = model.design, model.design.sample
        if sample.absorbed or not (design.strata_intercepts or sample.effects):
            return pd.Series([], dtype=float, name="intercept")
        if sample.effects is not None:
            unknown = (model.effects.parts < 0) | np.isnan(model.joint.fits.estimate).any()
            values = np.where(unknown, np.nan, model.effects.by_level)
            return pd.Series(values, sample.strata_labels, name="intercept")
        sums = np.eye(len(design.names))[design.strata_intercepts]
        sums[:, : design.intercept] = 1.0  # it is the first stratum's, and the rest are differences from it
        values = model.combinations(sums).fits.estimate
        return pd.Series(values, design.sample.strata_labels, name="intercept")

    @property
    def multipliers(self) -> Floats:
        """A Lagrange multiplier for each constraint G: gradient + G' multipliers = 0 for the summed loss."""
        return self._multipliers.copy()

    @property
    def influence(self) -> pd.DataFrame:
        """Each row's, or cluster's, term in the linear representation. Their cross-product is HC0.

        A row with `trials` or `counts` has the sum of its observations' terms. Two-way clusters give one set
        and then the other, whose cross-product is V1 + V2.
        """
        model = needed(self._model, "the rows' influences")
        sample, values = model.design.sample, model.joint.solution.influence[model.design.reported_columns].T
        values = np.where(np.isnan(self._under().estimate), np.nan, values)
        if sample.two_way:
            sets = [pd.Series(0, own) for own in (sample.cluster_labels, sample.second_labels)]
            return pd.DataFrame(values, pd.concat(sets, keys=sample.cluster_names).index, self._names)
        if sample.clusters is not None:
            return pd.DataFrame(values, sample.cluster_labels, self._names)
        summed = values * np.sqrt(sample.repeats)[:, None]
        return _by_row(sample, pd.DataFrame(summed, columns=self._names), "sum")

    def std_error(self, variance: str | None = None) -> pd.Series:
        """Standard errors: infinite where a coefficient has a status.

        Parameters
        ----------
        variance : {"guarded", "hc0", "hc3", "model"}, optional
        """
        return pd.Series(self._under(variance).std_error, self._names, name="std_error", copy=True)

    def covariance(self, variance: str | None = None) -> pd.DataFrame:
        """The coefficients' covariance matrix, with NaN for those that have a status.

        The guarded matrix guards every contrast at once, so its diagonal can exceed `std_error` squared.
        """
        variance = check_choice("variance", variance or self.variance, VARIANCES)
        if (matrix := self._covariances.get(variance)) is None:
            matrix = needed(self._model, "this covariance").covariance(variance)
        return pd.DataFrame(matrix, self._names, self._names, copy=True)

    def conf_int(
        self, level: float = 0.95, variance: str | None = None, *, contrasts: Any = None
    ) -> pd.DataFrame:
        """Each coefficient's estimate, std_error, lower, upper, p_value, df and status.

        Parameters
        ----------
        level : float
        variance : {"guarded", "hc0", "hc3", "model"}, optional
        contrasts : mapping, list of str, DataFrame or "pairwise", optional
            Combinations of the coefficients, such as ``{"b-c": "b - c"}``, to add as rows. "pairwise"
            compares the levels of each factor. All of the intervals hold one at a time.
        """
        found, names = self._under(variance), self._names
        if contrasts is not None:
            model = needed(self._model, "what a contrast needs")
            if declared := read_contrasts(contrasts, model.design, model.design.terms):
                found = joined(
                    [found, model.contrasts(declared.values()).estimates(variance or self.variance)]
                )
                names = name_index([*self._coefficients, *declared])
        return pd.DataFrame(pointwise_columns(found, level), names)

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
        model = needed(self._model, "what codes new rows")
        design, coef = model.design, model.representative
        check_scale(scale, design.sample.family)
        if data is None:
            if offset is not None:
                raise InputError("offset goes with new rows. Pass data too, or leave offset out.")
            centred = design.columns - design.reference[:, None]
            eta = _by_row(
                design.sample, pd.Series(coef @ centred + design.sample.offset + model.effects_of()), "first"
            )
        else:
            columns, shift, index = new_rows(design, data, offset)
            eta = pd.Series(coef @ columns + shift + model.effects_of(data), index)
        values = eta if scale == "link" else design.sample.family.mean(eta.to_numpy())
        return pd.Series(values, eta.index, name="prediction")

    def certify(self, target: Any, *, hessian: Any = None) -> Certificate:
        """Prove that the estimate exists and is nearly linear around `target`, or decline.

        It uses only the data and the target, never the fitted coefficients.

        Parameters
        ----------
        target : array or mapping
            A value for every coefficient, in order or by name. It must meet any constraints. The
            intercepts of strata are taken from the fit, unless the target gives them too.
        hessian : matrix, optional
            The population Hessian of the mean loss, to use in the step in place of the sample's.

        Returns
        -------
        Certificate
        """
        return certify_at(
            needed(self._model, "what a certificate needs").with_dummies("A certificate"), target, hessian
        )

    def leave_one_out(self, *, tolerance: float = 0.01, n_jobs: int | None = None) -> Deletions:
        """The estimate without each row in turn, with error bounds, in about the time of a few fits.

        With `counts`, each of a row's observations is left out in turn.

        Parameters
        ----------
        tolerance : float
            The largest error bound to accept, in classical standard errors. Rows above it, or with
            no bound, are refitted and marked. 0 refits every row.
        n_jobs : int, optional
            Threads; all usable cores by default.

        Returns
        -------
        Deletions
        """
        deleter = Deleter.of(model := self._deletable(), by_observation=True)
        labels = deleter.sample.index[deleter.sample.firsts]
        return delete(model, deleter, (deleter.caller_rows, labels, "each row"), tolerance, n_jobs)

    def leave_out(
        self,
        sets: Iterable[Any] | None = None,
        *,
        groups: Any = None,
        folds: int | None = None,
        size: int | None = None,
        n_sets: int = 1000,
        rng: Any = None,
        tolerance: float = 0.01,
        n_jobs: int | None = None,
    ) -> Deletions:
        """The estimate without each of some sets of rows, with error bounds.

        Give at most one of `sets`, `groups`, `folds` and `size`. With none, each unit is left out in
        turn. A unit is a cluster or block if the model has them, and otherwise a row, or one of
        the observations that it `counts`.

        Parameters
        ----------
        sets : list of lists, optional
            The labels of each set's rows; for arrays, their positions.
        groups : Series or array, optional
            A label for each row. Each group is left out in turn.
        folds : int, optional
            Split the units at random into so many near-equal folds.
        size, n_sets : int, optional
            Draw `n_sets` random sets of `size` units, for the delete-d jackknife and subsampling.
        rng : int or Generator, optional
        tolerance, n_jobs
            As in `leave_one_out`.

        Returns
        -------
        Deletions
        """
        if sum(choice is not None for choice in (sets, groups, folds, size)) > 1:
            raise InputError("sets, groups, folds and size each choose what to leave out. Give only one.")
        model = self._deletable()
        if model.design.sample.two_way and sets is None and groups is None:
            raise InputError(
                "Two-way clusters have no independent units to leave out. Give sets= or groups=."
            )
        deleter = Deleter.of(model, sets is None and groups is None and model.design.sample.clusters is None)
        chosen = choose_sets(deleter.sample, deleter.caller_rows, sets, groups, folds, size, n_sets, rng)
        return delete(model, deleter, chosen, tolerance, n_jobs)

    def worst_case(self, k: int, *, n_jobs: int | None = None) -> pd.DataFrame:
        """Could dropping up to k rows flip a coefficient's sign?

        Returns
        -------
        DataFrame
            For each coefficient: its estimate; lower and upper, proved for every such set at once
            (infinite where the proof declines); rows, the labels of the set found to push it furthest
            towards zero; without_rows, the refit without those; and can_flip, which is "no" or "yes"
            when that is proved, and otherwise "unknown".
        """
        deleter = Deleter.of(model := self._deletable(), by_observation=True)
        found = worst_case(deleter, check_whole("k", k, 1, len(deleter.caller_rows) - 1), Runner(n_jobs))
        table = pd.DataFrame({"estimate": model.joint.fits.estimate} | found, name_index(model.design.names))
        return table.iloc[model.design.reported_columns]

    def summary(self, level: float = 0.95) -> Report:
        """The sample, and the table of `conf_int`."""
        table = self.conf_int(level)
        facts = {**self._facts, "Intervals": f"{100 * level:g}%, one at a time, {self.variance} variance"}
        if len(self.multipliers):
            facts["Multipliers"] = ", ".join(f"{value:.4g}" for value in self.multipliers)
        if self._conditional:
            facts["Predictions"] = "relative to the mean of each column"
        notes = explain(table.status) + caution(self._names, self._under())
        return Report("One model", facts, table, notes)

    def _overview(self) -> Report:
        return self.summary()

    def _deletable(self) -> OneModel:
        return needed(self._model, "the rows").with_dummies("Leaving rows out")

    def _under(self, variance: str | None = None) -> Estimates:
        variance = check_choice("variance", variance or self.variance, VARIANCES)
        return self._estimates.get(variance) or needed(self._model, "these errors").estimates(variance)

    def _for_saving(self) -> Self:
        covariances = {variance: self.covariance(variance).to_numpy() for variance in VARIANCES}
        by_variance = {variance: self._under(variance) for variance in VARIANCES}
        return replace(self, _estimates=by_variance, _covariances=covariances)


def _by_row(sample: Sample, values: Any, how: str) -> Any:
    """Put values for the sample's rows back in the caller's order, joining trials and copies."""
    whole = values.groupby(sample.rows).agg(how).mask(values.isna().groupby(sample.rows).any())
    return whole.set_axis(sample.index[sample.caller_rows])
