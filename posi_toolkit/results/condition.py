"""The uniform-in-model C-condition, on the results of `posi` and `screen`."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..certificates.curvature import missing_bound
from ..certificates.published import published_limit
from ..certificates.radii import LIMIT
from ..certificates.targets import read_model_targets
from ..certificates.uniform import CHECK_STATUSES, Checks, UniformCheck, null_target
from ..engine.status import EXPLANATIONS
from ..errors import InputError
from ..execution import Runner
from ..inference.marginal import FeaturesChanged, Marginals
from ..inference.submodels import Submodels
from .report import Displayed, Report
from .tables import name_index

_KEPT_MODELS = 200_000  # above this, the table is computed again if it is asked for
_CHEAP = 5e6  # models times rows times columns that a summary may check unasked


class Condition(Displayed):
    """Whether every model's estimate is provably close to its linear representation.

    The simultaneous intervals rest on that. The check is sufficient, not necessary: a miss means
    that there is no proof, not that the intervals are wrong.

    Attributes
    ----------
    holds : bool
        Whether the valid, scale-free condition holds in every model that has an interval.
    error_bound : float
        The most that any covered coefficient's linear representation errs, in its standard errors.
    published_holds : bool
        Whether the condition of Corollaries 7.3 and 7.4 holds as printed. It guarantees nothing
        once a model has two coefficients.
    published_max_c : float
        Its largest C, to compare with 4/3 (for Cox, exp(2 mu delta), with exp(1/8)).
    worst_model : tuple of terms, or a feature
        The model that is furthest from meeting the valid condition; None if all are alike.
    worst_row
        The label of the row that drives it, or None.
    n_failed, n_skipped : int
        The models that miss the valid condition, and those that have no interval to justify.

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> X, y = rng.normal(size=(5000, 3)), rng.integers(0, 2, 5000)
    >>> pt.posi(X, y, family="binomial", rng=0).condition.holds
    True
    >>> pt.posi(X[:40], y[:40], family="binomial", rng=0).condition.holds
    False
    """

    def __init__(self, checks: Mapping[Hashable, UniformCheck], runner: Runner, where: str) -> None:
        self._checks, self._runner, self._where = checks, runner, where
        self._first = next(iter(checks.values()))
        self._family = self._first.models.design.sample.family
        self._kept: list[tuple[UniformCheck, range, Checks]] | None = None
        self.n_models, self.n_failed, self.n_skipped = sum(map(len, checks.values())), 0, 0
        self.error_bound, self.published_max_c = 0.0, 1.0
        self.worst_model: Any = None
        self.worst_row: Any = None
        self._worst, self._radius, self._status = -1.0, np.nan, "ok"
        if (foregone := self._first.foregone) is not None:
            self._worst, self.error_bound, self.published_max_c = (float(own[0]) for own in foregone[:3])
            self.n_failed = self.n_models * (self._worst > LIMIT)
        else:
            if self.n_models <= _KEPT_MODELS:
                self._kept = list(self._blocks())
            for block in self._blocks():
                self._fold(*block)
        if self.n_skipped == self.n_models:
            self.error_bound = self.published_max_c = np.inf
        self.holds = not self.n_failed and self.n_skipped < self.n_models
        self.published_holds = self.published_max_c <= published_limit(self._family)

    def to_frame(self) -> pd.DataFrame:
        """A row for each model, with its label in the column model; or for each feature, indexed by it.

        The columns are holds, condition (which must be at most 0.99), error_bound, published_holds,
        published_c, radius (the ellipsoid's, in standard errors), row (the label of the row that
        drives the condition) and status. A model with no interval to justify holds, with NaN.
        """
        frames = []
        for check, part, found in self._blocks():
            sample = check.models.design.sample
            table = {
                "holds": ~(found.condition > LIMIT),
                "condition": found.condition,
                "error_bound": found.error_bound,
                "published_holds": ~(found.published_c > published_limit(self._family)),
                "published_c": found.published_c,
                "radius": found.radius,
                "row": np.where(found.row < 0, None, sample.index.take(found.row).to_numpy(object)),
                "status": CHECK_STATUSES[found.status],
            }
            labels = _labels(check, part)
            if isinstance(check.models, Marginals):
                frames.append(pd.DataFrame(table, name_index(labels, "feature")))
            else:
                response = {"response": sample.response} if len(self._checks) > 1 else {}
                frames.append(pd.DataFrame(response | {"model": np.fromiter(labels, object)} | table))
        return pd.concat(frames, ignore_index=isinstance(self._first.models, Submodels))

    def _blocks(self) -> Iterator[tuple[UniformCheck, range, Checks]]:
        if self._kept is not None:
            yield from self._kept
            return
        for check in self._checks.values():
            if (foregone := check.foregone) is not None:
                yield check, range(len(check)), foregone
                continue
            parts = check.parts()
            for part, found in zip(parts, self._runner.map(check, parts), strict=True):
                yield check, part, found

    def _fold(self, check: UniformCheck, part: range, found: Checks) -> None:
        self.n_failed += int((found.condition > LIMIT).sum())
        self.n_skipped += int(np.isnan(found.condition).sum())
        self.error_bound = float(np.fmax.reduce(found.error_bound, initial=self.error_bound))
        self.published_max_c = float(np.fmax.reduce(found.published_c, initial=self.published_max_c))
        worst = int(np.fmax(found.condition, -1.0).argmax())
        if found.condition[worst] > self._worst:
            self._worst, self._radius = float(found.condition[worst]), float(found.radius[worst])
            self._status, row = CHECK_STATUSES[found.status[worst]], found.row[worst]
            [self.worst_model] = _labels(check, part[worst : worst + 1])
            self.worst_row = None if row < 0 else check.models.design.sample.index[[row]].tolist()[0]

    def _verdict(self) -> str:
        if self._family.curvature == 0:
            return "holds: the loss is quadratic, so the linear representation is exact"
        if reason := missing_bound(self._family):
            return f"cannot be checked: {reason}"
        if self.n_skipped == self.n_models:
            return "cannot be checked: no model has an interval"
        if self.holds:
            return f"holds; the linear representation errs by at most {self.error_bound:.3g} standard errors"
        return (
            f"does not hold in {self.n_failed:,} of {self.n_models:,} models; "
            "it is sufficient, not necessary, so the intervals may still be right"
        )

    def _overview(self) -> Report:
        facts, notes = {"Valid form": self._verdict()}, []
        if self._first.foregone is None:
            facts["Targets"] = self._where
        if self.worst_model is not None:
            terms = self.worst_model if isinstance(self._first.models, Submodels) else [self.worst_model]
            outcome = f"{self._worst:.3g} against a limit of {LIMIT}"
            if self._status != "ok":
                outcome = EXPLANATIONS.get(self._status, "its Hessian is too near singular to bound anything")
            facts["Worst model"] = f"{' + '.join(map(str, terms))}: {outcome}"
        if self.worst_row is not None:
            facts["Driven by"] = f"row {self.worst_row!r}"
        if np.isfinite(self._radius):
            facts["Its radius"] = f"{self._radius:.3g} standard errors (squared, {self._radius**2:.3g})"
        if not self.holds and np.isfinite(self.error_bound):
            facts["Error bound"] = f"{self.error_bound:.3g} standard errors"
        if self.n_skipped:
            facts["Skipped"] = f"{self.n_skipped:,} models, which have no interval to justify"
        facts["As published"] = (
            f"{'holds' if self.published_holds else 'does not hold'}: the largest C is "
            f"{self.published_max_c:.4g}, against {published_limit(self._family):.4g}"
        )
        if self.n_failed and self._first.foregone is None:
            notes.append(
                "The loss's curvature may change too much between a target and its estimate to prove that "
                "the estimate is nearly linear in the data. More rows, smaller models, or taming the row "
                "that drives it (a transformation, or weights=pt.leverage_weights) would help."
            )
        if self._family.curvature != 0:
            notes.append(
                "The published form depends on the columns' units, and proves nothing with two or more "
                "coefficients. Rely on the valid form."
            )
        return Report("The C-condition, over all models", facts, notes=notes)


def _labels(check: UniformCheck, part: range) -> list[Any]:
    if isinstance(check.models, Submodels):
        return check.models.collection.labels(part)
    return check.models.features.names[part.start : part.stop].tolist()


class HasCondition:
    """What a result must supply for its condition to be checked."""

    _runner: Runner
    level: float
    variance: str

    @property
    def critical_value(self) -> float:
        raise NotImplementedError

    @cached_property
    def condition(self) -> Condition:
        """The C-condition from the data alone: for the worst target in an ellipsoid around each fit.

        An ellipsoid's squared radius is the chi-square quantile with the critical value's two-sided
        tail probability, or Bonferroni's where there is no critical value.
        """
        checks = self._uniform_checks()
        tail = next(iter(checks.values())).tail
        where = f"the worst in an ellipsoid around each fit, with a chi-square tail probability of {tail:.3g}"
        return Condition(checks, self._runner, where)

    def check_condition(self, targets: Any, *, response: Hashable = None) -> Condition:
        """The C-condition at given targets, such as a simulation's truth.

        Parameters
        ----------
        targets : "null" or mapping
            "null" puts the slopes at zero, and the intercepts and a screen's covariates at their own fit.
            A mapping takes every model (a tuple of terms, or a feature) to its coefficients: a Series
            by name, or values in order, with the intercept first and a screened feature last. Any
            intercepts of strata are taken from the fit, unless they are given too.
        response : optional
            With several forms of the response, the one that a mapping is for; by default the first.

        Returns
        -------
        Condition
        """
        checks = self._uniform_checks()
        if response not in checks:
            raise InputError(f"response must be one of {list(checks)}, not {response!r}.")
        if isinstance(targets, str) and targets == "null":
            if checks[None].foregone is None:
                checks = {name: replace(own, null=null_target(own.models)) for name, own in checks.items()}
            return Condition(checks, self._runner, "the null: no slopes")
        check = replace(checks[response], targets=read_model_targets(checks[response].models, targets))
        return Condition({response: check}, self._runner, "as given")

    def _model_sets(self) -> Mapping[Hashable, Submodels | Marginals]:
        """The models, under None, and again under the name of each other form of the response."""
        raise NotImplementedError

    def _uniform_checks(self) -> dict[Hashable, UniformCheck]:
        sets, tail = self._model_sets(), 2 * float(ndtr(-self.critical_value))
        if not 0 < tail < 1:
            count = sum(
                own.n_coefficients if isinstance(own, Submodels) else own.features.starts[-1]
                for own in sets.values()
            )
            tail = (1 - self.level) / count
        return {name: UniformCheck(own, self.variance, tail) for name, own in sets.items()}

    def _condition_facts(self) -> dict[str, str]:
        """The summary's lines on the condition."""
        if "condition" not in vars(self):
            checks = self._uniform_checks().values()
            work = sum(
                len(own) * len(own.models.design.sample) * own.width for own in checks if own.foregone is None
            )
            if work > _CHEAP:
                return {"C-condition": "not checked yet: see .condition"}
        try:
            return {"C-condition": self.condition._verdict()}
        except FeaturesChanged:
            return {"C-condition": "cannot be checked: the features were modified after the screen ran"}
