"""The result of `simultaneous`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Floats, entries, joined
from ..certificates import UniformCheck
from ..checks import check_choice
from ..data import Recipe
from ..errors import InputError, warn
from ..inference import (
    Estimates,
    Maxima,
    Multipliers,
    Resampling,
    allowances,
    matched_units,
    shared_labels,
    widened,
)
from ..runtime import single_threaded_blas
from ..sweep import Max, Separate, SeparateDraws, StepDown, sweep
from ..tables import name_index
from .columns import name_counts, simultaneous_columns, stepped_down
from .condition import Condition
from .report import Report, caution, describe_flags, explain, some_of
from .swept import Swept


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SimultaneousResult(Swept):
    """Intervals and tests that hold at once for the covered coefficients of several fits.

    Attributes
    ----------
    level : float
        The intervals' default level. Methods take another without refitting.
    n_resamples : int

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> x, noise = rng.normal(size=(2, 200))
    >>> family = pt.simultaneous([pt.fit(x, x + noise), pt.fit(x, noise)], rng=0)
    >>> (family.to_frame().lower > 0).to_dict()
    {(0, 'x0'): True, (1, 'x0'): False}
    """

    _fits: tuple[Hashable, ...]  # one a coefficient, as for the rest
    _coefficients: tuple[Hashable, ...]
    _estimates: Estimates
    _allowances: Floats
    _p_adjusted: Floats

    @classmethod
    def _of(cls, fits: Sequence[Separate], variances: Sequence[str], run: Resampling) -> Self:
        """Draw every fit's coefficients with the multipliers that their units share."""
        units = matched_units({own.name: own.design for own in fits})
        n_shared, places = shared_labels([own.labels for own in units])
        shared, found, factors, measures = Multipliers(run.seed, n_shared, run.n_draws), [], [], []
        with single_threaded_blas():
            for own, variance, its_units, its_places in zip(fits, variances, units, places, strict=True):
                found.append(entries(own.model.joint.estimates(variance), own.columns))
                guarded = variance == "guarded"
                factor = (
                    allowances(own.design, own.fitter, own.fitter.whole)
                    if guarded
                    else np.ones(len(own.design.names))
                )
                factors.append(factor[own.columns])
                scores = np.abs(widened(found[-1], factors[-1]).normal_score)
                measures.append(SeparateDraws(own, scores, its_units.of_row, shared.on(its_places)))
            # Each measure lets go of its multipliers once it has run.
            scores, pending = (
                np.concatenate([own.scores for own in measures]),
                (measures.pop(0) for _ in fits),
            )
            maxima, [exceedances] = sweep(pending, [Max(), StepDown()], run.runner)
        estimates = joined(found)
        result = cls(
            level=run.level,
            variance=variances[0] if len(set(variances)) == 1 else "guarded",
            n_resamples=run.n_draws,
            _facts=_describe(fits, variances, n_shared),
            _flagged=name_counts(np.bincount(estimates.status)),
            _maxima=Maxima.of(maxima),
            _recipe=Recipe({}, (), "", ()),
            _collections=tuple(fits),
            _runner=run.runner,
            _fits=tuple(own.name for own in fits for _ in own.columns),
            _coefficients=tuple(own.design.names[column] for own in fits for column in own.columns),
            _estimates=estimates,
            _allowances=np.concatenate(factors),
            _p_adjusted=stepped_down(scores, exceedances, run.n_draws),
        )
        if result.flagged:
            warn(f"{describe_flags(result.flagged, len(scores), 'coefficients')} The others are valid.")
        return result

    @property
    def n_models(self) -> int:
        """The number of fits."""
        return len(set(self._fits))

    @property
    def global_p_value(self) -> float:
        """The p-value of the hypothesis that every covered coefficient is zero."""
        return float(self._p_adjusted.min())

    def to_frame(self, level: float | None = None) -> pd.DataFrame:
        """A row for each covered coefficient, in the order given, indexed by fit and coefficient.

        The columns are those of `PosiResult.conf_int`. Here p_adjusted is Romano and Wolf's step-down
        p-value, which rejects wherever an interval leaves out zero, and sometimes more.
        """
        columns = simultaneous_columns(self._estimates, self._allowances, self._drawn, self._level(level), 0)
        names = [name_index(self._fits, "fit"), name_index(self._coefficients)]
        levels = [own.unique() for own in names]
        codes = [level.get_indexer(own) for level, own in zip(levels, names, strict=True)]
        index = pd.MultiIndex(levels, codes, names=["fit", "coefficient"])
        return pd.DataFrame(columns | {"p_adjusted": self._p_adjusted}, index)

    def summary(self, level: float | None = None) -> Report:
        """The fits and their critical value, with the table."""
        return self._with_condition(self._overview(level))

    def plot(self, level: float | None = None, *, kind: str = "intervals", ax: Any = None) -> Any:
        """Draw on `ax`, or on a new figure, and return the Axes. It needs matplotlib.

        Parameters
        ----------
        level : float, optional
        kind : {"intervals", "maxima", "condition"}
            The naive and simultaneous intervals, the bootstrap's maxima, or each fit's condition.
        """
        from .. import plots

        level = self._level(level)
        if check_choice("kind", kind, ("intervals", "maxima", "condition")) != "intervals":
            return self._plot_of(kind, level, ax)
        return plots.intervals(
            self.to_frame(level).set_axis(self._labels), np.ones(len(self._fits)), level, ax, "simultaneous"
        )

    @property
    def _labels(self) -> list[str]:
        """Each row's fit and its coefficient, or whichever of them varies."""
        pairs = zip(self._fits, self._coefficients, strict=True)
        if len(set(self._coefficients)) == 1:
            return list(map(str, self._fits))
        return [f"{name}" if self.n_models == 1 else f"{fit}: {name}" for fit, name in pairs]

    def _overview(self, level: float | None = None) -> Report:
        level = self._level(level)
        facts = {
            **self._facts,
            "Intervals": f"{100 * level:g}% at once for {len(self._fits):,} coefficients",
            "Critical value": self._describe_critical(f"{self._drawn.critical(level):.3f}", level),
            "Global p-value": f"{self.global_p_value:.3g}; p_adjusted is step-down",
        }
        table = self.to_frame(level)
        notes = explain(table.status) + caution(self._labels, self._estimates)
        return Report("Several fits at once", facts, table, notes)

    def _checks(self) -> list[UniformCheck]:
        if self._constrained:
            raise InputError("The C-condition does not allow for constraints. Use each fit's certify().")
        return super()._checks()

    def _cheap_condition(self) -> Condition | None:
        return None if self._constrained else super()._cheap_condition()

    @property
    def _constrained(self) -> bool:
        return any(len(own.model.restriction.values) for own in self._collections or ())

    def _targeted(
        self, checks: list[UniformCheck], response: Hashable, subset: Hashable
    ) -> list[UniformCheck]:
        self._place(response, subset)
        return checks


def _describe(fits: Sequence[Separate], variances: Sequence[str], n_units: int) -> dict[str, str]:
    samples = [own.design.sample for own in fits]
    each = [
        f"{own.name} ({sample.family.name}, {sample.n:,} rows)"
        for own, sample in zip(fits, samples, strict=True)
    ]
    units = "rows, matched by index" if samples[0].clusters is None else "clusters, matched by label"
    return {
        "Fits": some_of(each),
        "Units": f"{n_units:,} {units}",
        "Variance": ", ".join(dict.fromkeys(variances)),
    }
