"""Joint confidence regions that hold over a collection of models."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..arrays import Booleans, Floats, Integers, blocks
from ..data import check_scale, new_rows, pairwise, read_combinations
from ..engine import STATUS_NAMES, Status
from ..errors import InputError
from ..inference import Hotelling, Joint, Maxima, whitener
from ..models import Terms
from ..runtime import Runner
from ..sweep import Submodels, wald_maxima
from ..tables import name_index
from ..tolerances import LEVEL_SLACK
from .report import Displayed, Report, explain

_CELLS = 2**22  # of the influences of the combinations that are fitted at once


@dataclass(frozen=True, eq=False)
class WaldSweeps:
    """The further passes over a collection that regions need. Each runs once, when it is first needed."""

    collections: tuple[Submodels, ...]
    seed: int
    n_draws: int
    runner: Runner
    _done: dict[tuple[bool, bool], Maxima] = field(default_factory=dict)

    def maxima(self, *, by_term: bool = False, every_column: bool = False) -> Maxima:
        """The maxima over whole models or over their terms; of covered coefficients or of all."""
        first = self.collections[0]
        key = by_term, every_column and not first.fitter.covered.all()
        if key not in self._done:
            labels = np.zeros(max(len(own.design.names) for own in self.collections), np.int64)
            for label, term in enumerate(first.design.terms if by_term else (), 1):
                labels[list(term.columns)] = label
            collections = [
                own.covering_all() if key[1] else own.reporting(range(len(own.space.names)))
                for own in self.collections
            ]
            self._done[key] = wald_maxima(collections, labels, self.seed, self.n_draws, self.runner)
        return self._done[key]


@dataclass(frozen=True, eq=False, repr=False)
class Region(Displayed):
    """A Wald ellipsoid for one model's covered coefficients, from `PosiResult.region`.

    With chance `level`, the ellipsoids of all the models in the collection hold their targets at once.
    A coefficient with a status is left unbounded.

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> region = pt.posi(X, X[:, 0] + X[:, 1] + rng.normal(size=400), rng=0).region(["x0", "x1"])
    >>> region.contains([1, 1]), region.contains({"x0": 0, "x1": 1})
    (True, False)
    >>> (region.conf_int(["x0 + x1", "x0 - x1"]).lower > 0).to_dict()
    {'x0 + x1': True, 'x0 - x1': False}
    """

    _submodels: Submodels
    _model: Terms
    _sweeps: WaldSweeps
    level: float
    variance: str
    _every_column: bool = False

    @property
    def estimate(self) -> pd.Series:
        """The centre."""
        return pd.Series(self._joint.fits.estimate, self._names, name="estimate", copy=True)

    @property
    def covariance(self) -> pd.DataFrame:
        """The shape V, for the coefficients that have no status."""
        names = self._names[self._usable]
        return pd.DataFrame(self._covariance, names, names, copy=True)

    @property
    def critical_value(self) -> float:
        """The regions' common critical value, on the normal scale."""
        return float(self._maxima.critical(self.level))

    @cached_property
    def radius(self) -> float:
        """The region holds every b with (b - estimate)' V^-1 (b - estimate) <= radius ** 2."""
        if not len(self._usable) or len(whitener(self._covariance)) < len(self._usable):
            return np.inf
        reference = self._joint.select(self._usable).reference(self.variance)
        return float(np.sqrt(reference.quantile(2 * ndtr(-self.critical_value))))

    def contains(self, point: Any) -> bool:
        """Whether the region holds `point`: a value for each coefficient, in order or by name."""
        return self.p_value(point) > 1 - self.level + LEVEL_SLACK

    def p_value(self, point: Any = 0.0) -> float:
        """The adjusted p-value of the hypothesis that the coefficients are `point`: by default, all zero."""
        if isinstance(point, Mapping | pd.Series) and len(point) < len(self._names):
            raise InputError(f"point must give a value for each of {list(self._names)}.")
        given = np.full(len(self._names), point) if np.isscalar(point) else point
        values = read_combinations(given, list(self._names), "point")[1]
        if len(values) != 1:
            raise InputError(f"point must give one value for each of {list(self._names)}.")
        return self._test(self._usable, values[0, self._usable], self._maxima)[2]

    def conf_int(self, contrasts: Any = None) -> pd.DataFrame:
        """Intervals for linear combinations, valid for any number of them, however they were chosen.

        Parameters
        ----------
        contrasts : str, mapping, DataFrame, array or list of str, optional
            Text such as ``"a - b"``, with backticks around names such as ```race[T.white]```; weights by
            coefficient; a mapping from names to either; a table with a row of weights for each; or
            "pairwise". The default is each coefficient. Each has its own degrees of freedom, so one that
            rests on many rows is shorter than the ellipsoid's shadow.
        """
        if contrasts is None:
            return self._intervals(self._names, np.eye(len(self._names)))
        if isinstance(contrasts, str) and contrasts == "pairwise":
            design = self._submodels.design
            terms = [own for own in design.terms if own.columns[0] in self._columns]
            levels = (design.names[column] for own in terms if own.categorical for column in own.columns)
            contrasts = {name: {name: 1.0} for name in levels} | pairwise(design, terms)
        return self._intervals(*read_combinations(contrasts, list(self._names), "contrasts"))

    def predict(self, data: Any, *, offset: Any = None, scale: str = "response") -> pd.DataFrame:
        """A band for the model's fitted mean, valid at once for every row and every model.

        A prediction needs every coefficient, so the band comes from the larger ellipsoid that also
        covers the intercept and any terms outside `focus`. The arguments are those of `FitResult.predict`,
        and so is a Cox model's reference: a row with the sample's mean in every column.
        """
        if self._submodels.design.sample.effects is not None:
            return self._with_dummies.predict(data, offset=offset, scale=scale)
        design = self._submodels.design
        check_scale(scale, design.sample.family)
        columns, shift, index = new_rows(design, data, offset, self._model)
        if scale == "response" and not design.sample.family.convex:
            raise InputError("This family's mean need not be monotone. Pass scale='link'.")
        whole = self._whole
        table = whole._intervals(index, columns[whole._columns].T).drop(columns="std_error")
        for name in ("estimate", "lower", "upper"):
            eta = table[name].to_numpy() + shift
            with np.errstate(over="ignore"):
                table[name] = eta if scale == "link" else design.sample.family.mean(eta)
        return table

    def test_terms(self) -> pd.DataFrame:
        """A joint Wald test of each covered term, such as all the levels of a factor.

        The columns are df, statistic, the naive p_value, and p_adjusted, which holds over every term
        of every model. It is sharper than a test read off the whole model's ellipsoid. df counts the
        coefficients tested: a level with a status, or with very few rows, is left out.
        """
        maxima, rows = self._sweeps.maxima(by_term=True), {}
        for term in (self._submodels.design.terms[position] for position in sorted(self._model)):
            own = np.flatnonzero(np.isin(self._columns, term.columns))
            if len(own):
                usable = own[self._joint.select(own).testable(self.variance)]
                rows[term.name] = len(usable), *self._test(usable, np.zeros(len(usable)), maxima)
        columns = ["df", "statistic", "p_value", "p_adjusted"]
        return pd.DataFrame(list(rows.values()), name_index(rows, "term"), columns)

    def _overview(self) -> Report:
        table = self.conf_int()
        facts = {
            "Model": " + ".join(map(str, self._submodels.space.label(self._model))),
            "Region": f"{100 * self.level:g}% at once for every model, {self.variance} variance",
            "Radius": f"{self.radius:.3f} in {len(self._usable)} dimensions",
            "All zero": f"adjusted p-value {self.p_value():.3g}",
        }
        return Report("Joint region after model selection", facts, table, explain(table.status))

    @property
    def _maxima(self) -> Maxima:
        return self._sweeps.maxima(every_column=self._every_column)

    @cached_property
    def _with_dummies(self) -> "Region":
        dense = {own: own.with_dummies("A band for predictions") for own in self._sweeps.collections}
        sweeps = replace(self._sweeps, collections=tuple(dense.values()), _done={})
        return replace(self, _submodels=dense[self._submodels], _sweeps=sweeps)

    @cached_property
    def _whole(self) -> "Region":
        return replace(self, _submodels=self._submodels.covering_all(), _every_column=True)

    @cached_property
    def _columns(self) -> Integers:
        """The covered columns, in the design's order."""
        columns = np.sort(self._submodels.space.columns(self._model))
        return columns[self._submodels.fitter.covered[columns]]

    @property
    def _names(self) -> pd.Index:
        return name_index(self._submodels.design.names[column] for column in self._columns)

    @cached_property
    def _joint(self) -> Joint:
        joint = self._joint_of(np.eye(len(self._columns)))
        return joint.without_levels(np.isin(self._columns, self._submodels.design.base_columns))

    def _joint_of(self, weights: Floats) -> Joint:
        fitter = self._submodels.reduced
        model = fitter.present(self._submodels.space.block([self._model])).members
        return Joint.of(fitter, model.tolist(), weights @ np.equal.outer(self._columns, model))

    @cached_property
    def _usable(self) -> Integers:
        return np.flatnonzero(self._joint.fits.ok)

    @cached_property
    def _covariance(self) -> Floats:
        usable = self._usable
        return self._joint.select(usable).covariance(self.variance) if len(usable) else np.zeros((0, 0))

    def _test(self, rows: Integers, null: Floats, maxima: Maxima) -> tuple[float, float, float]:
        """The Wald statistic, with its naive and adjusted p-values."""
        joint = self._joint.select(rows)
        statistic = joint.wald(self.variance, null) if len(rows) else np.nan
        if np.isnan(statistic):
            return np.nan, 1.0, 1.0
        reference = joint.reference(self.variance)
        return statistic, reference.tail(statistic), float(maxima.p_values(reference.deviate(statistic)))

    def _radii(self, weights: Floats, bounded: Booleans) -> Floats:
        """The radius, with each combination's own degrees of freedom in place of the worst coefficient's."""
        radii, rows = np.zeros(len(weights)), np.flatnonzero(bounded & weights.any(axis=1))
        fitter, tail = self._submodels.reduced, 2 * ndtr(-self.critical_value)
        for part in blocks(len(rows), min(_CELLS / len(fitter.sample), _CELLS**0.5)):
            df = self._joint_of(weights[rows[part]]).estimates(self.variance).df
            # A status here, such as for a contrast that one row determines, leaves the worst.
            df = np.where(np.isfinite(df), df, self._joint.select(self._usable).reference(self.variance).df)
            radii[rows[part]] = np.sqrt([Hotelling(len(self._usable), own).quantile(tail) for own in df])
        return radii

    def _intervals(self, index: pd.Index, weights: Floats) -> pd.DataFrame:
        fits, involved = self._joint.fits, weights != 0
        status = np.where(involved, fits.status, Status.OK).max(axis=1)
        estimate = np.where(involved, weights * fits.estimate, 0.0).sum(axis=1)
        known = weights[:, self._usable]
        variance = np.maximum(np.einsum("ij,ij->i", known @ self._covariance, known), 0.0)
        bounded = (status == Status.OK) & np.isfinite(self.radius)
        margin = np.multiply(
            self._radii(weights, bounded), np.sqrt(variance), out=np.full(len(index), np.inf), where=bounded
        )
        centre = np.where(status == Status.OK, estimate, 0.0)
        columns = {
            "estimate": estimate,
            "std_error": np.where(status == Status.OK, np.sqrt(variance), np.inf),
            "lower": centre - margin,
            "upper": centre + margin,
            "status": STATUS_NAMES[status],
        }
        return pd.DataFrame(columns, index)
