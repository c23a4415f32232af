"""Turn the response and the other per-row arguments into a `Sample`."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..errors import InputError
from ..losses import Cox, Family
from .groups import cluster_codes, serial_blocks, strata_codes
from .records import Sample
from .response import code_response, code_survival, refuse_bare_proportions, split_trials
from .rows import Column, Rows, take
from .strata import as_matched, is_matched, with_strata_as_units
from .survival import Surv
from .tables import Table, as_table
from .tallies import need_of_single_rows, repeated
from .vectors import as_numbers, finite_numbers

Response = dict[str, Column]  # "y", or the parts of a Surv
_MOST_COUNTED = 1e12


def read_response(y: Any, rows: Rows) -> Response:
    """Align a response that was given as an argument."""
    if y is None:
        raise InputError("There is no response. Pass y, or a formula such as 'y ~ a + b' with data=.")
    parts = y.parts() if isinstance(y, Surv) else {"y": y}
    return {role: rows.column(value, role) for role, value in parts.items()}


class SampleBuilder:
    """Aligns the per-row options at once, and builds the sample when all missing rows are known.

    Tallies whose counts add up to at most `repeat_up_to` are repeated, even if nothing else needs that.

    Attributes
    ----------
    kept
        After `settle`: the rows to analyse, in the caller's order.
    counts
        After `settle`: how many observations each of them stands for, unless that is 1 for all.
    order
        After `build`: the place in `kept` of each of the sample's rows; None if they are the same.
    """

    kept: Integers
    counts: Integers | None
    order: Integers | None = None

    def __init__(
        self,
        rows: Rows,
        family: Family,
        *,
        weights: Any = None,
        offset: Any = None,
        cluster: Any = None,
        serial: Any = None,
        strata: Any = None,
        trials: Any = None,
        counts: Any = None,
        repeat_up_to: float = 0,
    ) -> None:
        self.rows, self.family, self.repeat_up_to = rows, family, repeat_up_to
        self.serial = None if serial is False or serial is np.False_ else serial
        if cluster is not None and self.serial is not None:
            raise InputError("Give cluster= or serial=, not both. Clusters allow any dependence within them.")
        if trials is not None and not family.proportions:
            raise InputError(f"trials= is for binomial and probit responses, not family {family.name!r}.")
        if isinstance(trials, int | np.integer) and not (rows.data and trials in rows.data):
            trials = np.full(rows.length, trials)
        # A `Table` of counts comes from this package, and stands in for the column that it is named for.
        self._replaced = counts.names.tolist() if isinstance(counts, Table) and counts.named else []
        self.weight_function: Callable[..., Any] | None = weights if callable(weights) else None
        given = {"weights": None if callable(weights) else weights, "trials": trials}
        given |= {"counts": counts, "offset": offset, "cluster": cluster}
        self.columns = {role: rows.column(value, role) for role, value in given.items() if value is not None}
        for role in ("weights", "trials", "counts"):
            if role in self.columns:
                rows.absent |= _checked_counts(self.columns[role], role) == 0
        self.strata_names = None if strata is None else rows.names_in(strata)
        self.strata = [rows.column(value, "strata") for value in self.strata_names or _split(strata)]
        if len(self.strata) > 1 and not isinstance(family, Cox):
            raise InputError(
                "Several columns of strata could mean an intercept for each of their combinations, or "
                "effects that add. For combinations, join them into one column. For additive fixed effects, "
                "keep one in strata= and make the others terms: 'y ~ x + C(year)', with always='C(year)' "
                "in posi."
            )

    @property
    def used_names(self) -> list[Hashable]:
        """The names of the columns that serve as options, and so are no covariates."""
        columns = (*self.columns.values(), *self.strata)
        return self._replaced + [column.name for column in columns if self.rows.is_in_data(column)]

    def settle(self) -> Integers:
        """Fix the rows to analyse. Call it once every column has noted its missing values."""
        self.kept, self.dropped, self.missing = self.rows.settle()
        counts = self._numbers("counts", 1.0)
        self.counts = counts.astype(np.int64) if counts.max() > 1 else None
        return self.kept

    def on_kept(self, column: Column) -> Column:
        """A column without the rows that are left out."""
        return (
            column if len(self.kept) == self.rows.length else column._replace(values=column.values[self.kept])
        )

    def _numbers(self, role: str, default: float) -> Floats:
        if role not in self.columns:
            return np.full(len(self.kept), default)
        column = self.on_kept(self.columns[role])
        return np.array(finite_numbers(column.values, column.name))

    def build(self, response: Response, name: str) -> Sample:
        """The sample, given the response on the kept rows."""
        sample = self._of_kept_rows(response, name)
        if isinstance(self.family, Cox):
            sample = self._rearranged(*_by_risk_set(sample))
        if "trials" in self.columns:
            sample = self._rearranged(*_by_outcome(sample, self._numbers("trials", 1.0)))
        if is_matched(sample):
            sample = self._rearranged(*as_matched(sample))
        need = need_of_single_rows(sample)
        if sample.counts is not None and (need or sample.n <= self.repeat_up_to):
            sample = self._rearranged(*repeated(sample, need or "a permutation test"))
        if self.serial is not None:
            blocks, labels = serial_blocks(sample.n, self.serial)
            sample = replace(sample, clusters=blocks[sample.places], cluster_labels=labels)
        return with_strata_as_units(sample)

    def _rearranged(self, sample: Sample, order: Integers | None) -> Sample:
        self.order = order if self.order is None else take(self.order, order)
        return sample

    def _of_kept_rows(self, response: Response, name: str) -> Sample:
        """The sample in the caller's order."""
        family, rows = self.family, self.kept
        _check_pairing(family, "time" in response)
        clusters = cluster_labels = strata = strata_labels = start = stop = None
        if "cluster" in self.columns:
            clusters, cluster_labels = cluster_codes(self.on_kept(self.columns["cluster"]))
        if self.strata:
            strata, strata_labels = strata_codes([self.on_kept(column) for column in self.strata])
        if isinstance(family, Cox):
            y, event, stop, start = code_survival(response)
        else:
            y, event = code_response(response["y"], family)
            if family.proportions and "trials" not in self.columns and "weights" not in self.columns:
                refuse_bare_proportions(y, name)
        repeats = np.ones(len(y)) if self.counts is None else self.counts.astype(float)
        prior, offset = self._numbers("weights", 1.0), self._numbers("offset", 0.0)
        prior /= prior.max()
        index = pd.RangeIndex(self.rows.length) if self.rows.index is None else self.rows.index
        return Sample(
            family=family,
            response=name,
            y=np.array(y),
            weights=_averaging_one(prior * repeats, repeats),
            offset=offset,
            repeats=repeats,
            rows=rows,
            index=index if len(rows) == len(index) else index.take(rows),
            counts=self.counts,
            clusters=clusters,
            cluster_labels=cluster_labels,
            serial=self.serial is not None,
            chosen_blocks=isinstance(self.serial, bool | np.bool_),
            strata=strata,
            strata_labels=strata_labels,
            start=start,
            stop=stop,
            weight_function=self.weight_function,
            weights_name=self.columns["weights"].name if "weights" in self.columns else None,
            weighted=self.weight_function is not None or bool(prior.min() < 1),
            has_offset=bool(offset.min() < offset.max()),
            event=event,
            dropped=self.dropped,
            missing=self.missing,
        )


def _averaging_one(weights: Floats, repeats: Floats) -> Floats:
    return weights * (repeats.sum() / weights.sum())


def _by_risk_set(sample: Sample) -> tuple[Sample, Integers]:
    """A Cox sample in the order that its running sums need, and that order."""
    assert sample.stop is not None
    keys = (sample.y, -sample.stop)
    order = np.lexsort(keys if sample.strata is None else (*keys, sample.strata))
    return sample.take(order), order


def _by_outcome(sample: Sample, trials: Floats) -> tuple[Sample, Integers]:
    """Each row as its successes and its failures, and the source of each."""
    order, y, outcomes = split_trials(sample.y, trials)
    halves = sample.take(order)
    repeats = halves.repeats * outcomes
    weights = _averaging_one(halves.weights * outcomes, repeats)
    return replace(halves, y=y, repeats=repeats, weights=weights), order


def _split(strata: Any) -> list[Any]:
    """The columns of a `strata` argument that holds values."""
    if strata is None or (isinstance(strata, list | tuple) and not strata):
        return []
    if isinstance(strata, list | tuple) and isinstance(strata[0], pd.Series | np.ndarray):
        return list(strata)
    table = as_table(strata, "strata")
    if table.width == 1:
        return [strata]
    return [table.select([j]) for j in range(table.width)]


def _checked_counts(column: Column, role: str) -> Floats:
    values = as_numbers(column.values, column.name)
    bad = (values < 0) | np.isinf(values)
    if role != "weights":
        bad |= (np.floor(values) < values) | (values > _MOST_COUNTED)
    if bad.any():
        allowed = "finite" if role == "weights" else f"whole numbers up to {_MOST_COUNTED:.0e}"
        raise InputError(
            f"{role} must be {allowed} and not negative, but {column.name!r} holds {values[bad][0]:g}. "
            "Correct it, or use 0 to leave a row out."
            + (" Sampling weights go in weights=." if role == "counts" else "")
        )
    return values


def _check_pairing(family: Family, survival: bool) -> None:
    if isinstance(family, Cox) and not survival:
        raise InputError(
            "Cox regression needs a survival response: pt.Surv(time, event), or 'Surv(time, event) ~ ...'."
        )
    if survival and not isinstance(family, Cox):
        raise InputError(f"A Surv response needs family='cox', not {family.name!r}.")
