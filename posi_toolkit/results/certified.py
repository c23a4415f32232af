"""The certificates and deletions of one fitted model."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..certificates.chart import Chart
from ..certificates.deletion import Deleter
from ..certificates.sets import Drawn, Listed, Partition, RowSets
from ..certificates.single import certify_model, read_matrix
from ..certificates.targets import read_reported
from ..certificates.worst_case import worst_case
from ..checks import is_whole
from ..data import Design
from ..data.labels import read_labels
from ..data.tallies import repeated_with
from ..data.vectors import listed, vector_of
from ..engine import Objective
from ..engine.constraints import Restriction
from ..errors import InputError
from ..execution import Runner
from ..inference.multipliers import draw_seed
from .certificate import Certificate
from .deletions import Deletions
from .tables import name_index


class Certified:
    """What a fitted model must supply for its certificates."""

    _design: Design
    _objective: Objective
    _restriction: Restriction

    @property
    def _every_coef(self) -> pd.Series:
        """With any strata's intercepts."""
        raise NotImplementedError

    @property
    def _representative(self) -> Floats:
        """The same, with values that reproduce the fit where there is no unique estimate."""
        raise NotImplementedError

    @cached_property
    def _reported(self) -> Integers:
        return self._design.reported_columns

    @property
    def _names(self) -> pd.Index:
        return name_index(self._design.names[column] for column in self._reported)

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
        names = name_index(self._design.names)
        values = read_reported(target, list(names), self._design)
        if np.isnan(values).any():
            values = np.where(np.isnan(values), np.nan_to_num(self._representative), values)
        if isinstance(hessian, pd.DataFrame) and set(hessian.index) == set(hessian.columns) == set(names):
            hessian = hessian.loc[names, names]
        matrix = None if hessian is None else read_matrix(hessian, len(names), "hessian")
        found, shown = certify_model(self._objective, self._restriction, values, matrix), self._reported
        found = found._replace(
            step=found.step[shown], error_bound=found.error_bound[shown], std_error=found.std_error[shown]
        )
        return Certificate(self._names, values[shown], found)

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
        deleter = self._deleter(by_observation=True)
        return self._delete(
            deleter, deleter.caller_rows, _unit_labels(deleter), "each row", tolerance, n_jobs
        )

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
        deleter = self._deleter(sets is None and groups is None and self._objective.sample.clusters is None)
        sample = deleter.chart.objective.sample
        whole_rows = Partition(np.unique(sample.rows, return_inverse=True)[1])
        units, index, unit = deleter.caller_rows, _unit_labels(deleter), "row"
        if sample.clusters is not None:
            units, index = Partition(sample.clusters), pd.Index(sample.cluster_labels)
            unit = "block" if sample.serial else "cluster"
        chosen: RowSets = units
        what = f"each {unit}"
        if sets is not None:
            chosen = Listed(whole_rows, self._read_sets(sets))
            index, what = pd.RangeIndex(len(chosen), name="set"), "each of the given sets"
        elif groups is not None:
            codes, index = self._read_groups(groups)
            chosen, what = Partition(codes[whole_rows.codes]), "each group"
        elif folds is not None:
            _check_count(folds, "folds", 2, len(units))
            order = np.random.default_rng(draw_seed(rng)).permutation(len(units))
            chosen = Partition(order[units.codes] % folds)
            index, what = pd.RangeIndex(folds, name="fold"), f"each of {folds:,} random folds of {unit}s"
        elif size is not None:
            _check_count(size, "size", 1, len(units) - 1)
            _check_count(n_sets, "n_sets", 1, 10**7)
            chosen = Drawn(units, size, n_sets, draw_seed(rng))
            index, what = pd.RangeIndex(n_sets, name="set"), f"random sets of {size:,} {unit}s"
        return self._delete(deleter, chosen, index, what, tolerance, n_jobs)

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
        deleter, coef = self._deleter(by_observation=True), self._every_coef
        _check_count(k, "k", 1, len(deleter.caller_rows) - 1)
        lower, upper, sets, found = worst_case(deleter, int(k), Runner(n_jobs))
        estimate = coef.to_numpy()
        refits = np.where(found.status == 0, deleter.chart.coefficients(found.centre), np.nan).diagonal()
        flips = refits * np.sign(estimate) + found.margins.diagonal() < 0
        table = {"estimate": estimate, "lower": lower, "upper": upper}
        table["can_flip"] = np.where((lower > 0) | (upper < 0), "no", np.where(flips, "yes", "unknown"))
        labels = _unit_labels(deleter)
        table |= {"without_rows": refits, "rows": np.fromiter((labels[own].tolist() for own in sets), object)}
        return pd.DataFrame(table, coef.index).iloc[self._reported]

    @property
    def _row_labels(self) -> pd.Index:
        sample = self._objective.sample
        return sample.index[np.unique(sample.rows, return_index=True)[1]]

    def _deleter(self, by_observation: bool = False) -> Deleter:
        coef, objective = self._every_coef, self._objective
        if coef.isna().any():
            raise InputError(
                f"The model has no finite, unique estimate of {listed(coef.index[coef.isna()])}, so there is "
                "none to leave rows out of. See its status, and remove or merge those columns."
            )
        if not self._restriction.linear:
            raise InputError(
                "Rows can be left out only under linear constraints. Give them as text or as (A, b)."
            )
        if by_observation:
            sample, columns = repeated_with(objective.sample, objective.columns, "leaving them out")
            objective = replace(objective, sample=sample, columns=columns)
        chart = Chart.of(objective, self._restriction)
        return Deleter(chart, chart.point(coef.to_numpy()))

    def _delete(
        self,
        deleter: Deleter,
        sets: RowSets,
        index: pd.Index,
        what: str,
        tolerance: float,
        n_jobs: int | None,
    ) -> Deletions:
        if not isinstance(tolerance, int | float | np.number) or not tolerance >= 0:
            raise InputError(f"tolerance must be a number of standard errors, 0 or more, not {tolerance!r}.")
        found = deleter.delete(sets, tolerance, Runner(n_jobs))
        return Deletions(deleter, sets, found, index, self._names, self._reported, what)

    def _read_sets(self, sets: Any) -> list[Integers]:
        given = list(sets) if isinstance(sets, Iterable) and not isinstance(sets, str) else []
        if not given or any(isinstance(own, str) or not isinstance(own, Iterable) for own in given):
            raise InputError(
                "sets must be a list of sets, each a list of row labels, such as [[3, 7], [12]]."
            )
        labels, found = self._row_labels, []
        if not labels.is_unique:
            raise InputError(
                "sets names rows by label, but the index repeats labels. Reset it, and fit again."
            )
        for own in map(list, given):
            if any(isinstance(label, bool | np.bool_) for label in own):
                raise InputError("sets holds True or False. Give the rows' labels, as in data.index[mask].")
            found.append(positions := labels.get_indexer(own))
            if (positions < 0).any():
                raise InputError(
                    f"sets holds {own[positions.argmin()]!r}, which is not an analysed row's label."
                )
            if len(set(positions)) == len(labels):
                raise InputError("sets holds a set of every row, which leaves nothing to fit. Remove it.")
        return found

    def _read_groups(self, groups: Any) -> tuple[Integers, pd.Index]:
        """A code for each of the caller's analysed rows, and the groups' labels."""
        labels, positions = self._row_labels, np.unique(self._objective.sample.rows)
        if isinstance(groups, str) or np.ndim(groups) != 1:
            raise InputError("groups must hold a label for each row, as a Series or an array: data['site'].")
        if isinstance(groups, pd.Series) and not groups.index.equals(labels):
            if not (groups.index.is_unique and labels.isin(groups.index).all()):
                raise InputError("The index of groups must hold each analysed row's label, once.")
            groups = groups.loc[labels]
        elif len(groups) != len(labels):
            if len(groups) != max(positions[-1] + 1, len(labels) + self._objective.sample.dropped):
                raise InputError(
                    f"groups has {len(groups):,} labels for {len(labels):,} analysed rows. Pass a Series."
                )
            groups = pd.Series(groups).iloc[positions]
        codes, index = read_labels(vector_of(pd.Series(groups)), "groups")
        if codes.min() < 0 or len(index) < 2:
            raise InputError("groups must have no missing label, and at least two groups.")
        return codes, index


def _unit_labels(deleter: Deleter) -> pd.Index:
    sample = deleter.chart.objective.sample
    return sample.index[sample.firsts]


def _check_count(value: Any, name: str, least: int, most: int) -> None:
    if not is_whole(value) or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
