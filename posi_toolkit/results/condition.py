"""The uniform-in-model C-condition of a `posi` or a `screen`."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import entries
from ..certificates import CHECK_STATUSES, LIMIT, Checks, UniformCheck, Verdict, published_limit
from ..engine import EXPLANATIONS
from ..models import Sample
from ..runtime import Runner
from ..storage import live
from ..sweep import Keep, Reducer, Total, sweep
from .columns import end_to_end
from .report import Displayed, Report
from .saved import needed

_KEPT_MODELS = 200_000  # above this, the table is computed again if it is asked for, and is not saved


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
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
    n_models, n_failed, n_skipped : int
        All the models, those that miss the valid condition, and those that have no interval to justify.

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

    holds: bool
    error_bound: float
    published_holds: bool
    published_max_c: float
    worst_model: Any
    worst_row: Any
    n_models: int
    n_failed: int
    n_skipped: int
    _report: Report
    _table: pd.DataFrame | None = None
    _tabulate: Callable[[], pd.DataFrame] | None = live()

    def to_frame(self) -> pd.DataFrame:
        """A row for each model, with its label in the column model; or for each feature, indexed by it.

        The columns are holds, condition (which must be at most 0.99), error_bound, published_holds,
        published_c, radius (the ellipsoid's, in standard errors), row (the label of the row that
        drives the condition) and status. A model with no interval to justify holds, with NaN.
        """
        return needed(self._tabulate, "this table")() if self._table is None else self._table.copy()

    def _overview(self) -> Report:
        return self._report

    def _for_saving(self) -> Self:
        """The same, with its table and without the labels of rows."""
        facts = {name: text for name, text in self._report.facts.items() if name != "Driven by"}
        table = self.to_frame().assign(row=None) if self.n_models <= _KEPT_MODELS else None
        return replace(self, worst_row=None, _report=replace(self._report, facts=facts), _table=table)


def check_all(checks: Sequence[UniformCheck], runner: Runner, where: str) -> Condition:
    """The condition over a collection or several. `where` describes the targets."""
    sample, count = _hardest(checks), sum(len(own.collection) for own in checks)
    reducers: list[Reducer] = [Total(), Keep()] if count <= _KEPT_MODELS else [Total()]
    verdict, *kept = sweep(checks, reducers, runner)
    checked = verdict.n_skipped < count
    if not checked:
        verdict = replace(verdict, error_bound=np.inf, published_c=np.inf)
    return Condition(
        holds=checked and not verdict.n_failed,
        error_bound=verdict.error_bound,
        published_holds=verdict.published_c <= published_limit(sample.family),
        published_max_c=verdict.published_c,
        worst_model=verdict.worst.model,
        worst_row=verdict.worst.row,
        n_models=count,
        n_failed=verdict.n_failed,
        n_skipped=verdict.n_skipped,
        _report=_describe(verdict, count, sample, where),
        _tabulate=partial(_tabulate, checks, runner, *kept),
    )


def _tabulate(checks: Sequence[UniformCheck], runner: Runner, every: Checks | None = None) -> pd.DataFrame:
    every, frames = every or sweep(checks, [Keep()], runner)[0], []
    bounds = np.cumsum([0, *(len(check.collection) for check in checks)])
    for check, own in zip(checks, itertools.pairwise(bounds), strict=True):
        found = entries(every, slice(*own))
        sample = check.collection.design.sample
        columns = {
            "holds": ~(found.condition > LIMIT),
            "condition": found.condition,
            "error_bound": found.error_bound,
            "published_holds": ~(found.published_c > published_limit(sample.family)),
            "published_c": found.published_c,
            "radius": found.radius,
            "row": np.where(found.row < 0, np.array(None), sample.index.take(found.row).to_numpy(object)),
            "status": CHECK_STATUSES[found.status],
        }
        frames.append(check.collection.labelled(columns))
    return end_to_end(frames)


def _hardest(checks: Sequence[UniformCheck]) -> Sample:
    """The sample that the report speaks of: one that cannot be checked, or else one that needs to be."""

    def difficulty(sample: Sample) -> tuple[bool, ...]:
        family = sample.family
        unproved = bool(family.missing_bound) or (family.checkable and sample.effects is not None)
        return bool(sample.weights.any()), unproved, family.survival, family.checkable

    return max((check.collection.design.sample for check in checks), key=difficulty)


def _outcome(verdict: Verdict, count: int, sample: Sample) -> str:
    family = sample.family
    if family.curvature == 0:
        return "holds: the loss is quadratic, so the linear representation is exact"
    if family.missing_bound or verdict.n_skipped == count:
        return f"cannot be checked: {family.missing_bound or 'no model has an interval'}"
    if sample.effects is not None:
        return f"cannot be checked: a proof must follow each of {sample.effects.n_levels:,} fixed effects"
    if not verdict.n_failed:
        return f"holds; the linear representation errs by at most {verdict.error_bound:.3g} standard errors"
    return (
        f"does not hold in {verdict.n_failed:,} of {count:,} models; "
        "it is sufficient, not necessary, so the intervals may still be right"
    )


def _describe(verdict: Verdict, count: int, sample: Sample, where: str) -> Report:
    family = sample.family
    facts, notes, worst = {"Valid form": _outcome(verdict, count, sample)}, [], verdict.worst
    if family.checkable:
        facts["Targets"] = where
    if worst.condition >= 0:
        outcome = f"{worst.condition:.3g} against a limit of {LIMIT}"
        if worst.status != "ok":
            outcome = EXPLANATIONS.get(worst.status, "its Hessian is too near singular to bound anything")
        facts["Worst model"] = f"{worst.text}: {outcome}"
    if worst.row is not None:
        facts["Driven by"] = f"row {worst.row!r}"
    if np.isfinite(worst.radius):
        facts["Its radius"] = f"{worst.radius:.3g} standard errors (squared, {worst.radius**2:.3g})"
    if verdict.n_failed and np.isfinite(verdict.error_bound):
        facts["Error bound"] = f"{verdict.error_bound:.3g} standard errors"
    if verdict.n_skipped:
        facts["Skipped"] = f"{verdict.n_skipped:,} models, which have no interval to justify"
    c, limit = verdict.published_c, published_limit(family)
    outcome = "holds" if c <= limit else "does not hold"
    facts["As published"] = f"{outcome}: the largest C is {c:.4g}, against {limit:.4g}"
    if verdict.n_failed and family.checkable and sample.effects is None:
        notes.append(
            "The loss's curvature may change too much between a target and its estimate to prove that "
            "the estimate is nearly linear in the data. More rows, smaller models, or taming the row "
            "that drives it (a transformation, or weights=pt.leverage_weights) would help."
        )
    if family.curvature != 0:
        notes.append(
            "The published form depends on the columns' units, and proves nothing with two or more "
            "coefficients. Rely on the valid form."
        )
    return Report("The C-condition, over all models", facts, notes=notes)
