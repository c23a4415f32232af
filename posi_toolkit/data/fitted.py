"""The terms that another library's fitted object chose. Neither library is imported."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..arrays import Booleans
from ..errors import InputError
from ..models import Design, Term

_SINGLE_ROUNDING = 1e-6  # the other library may have held its columns as float32
_REMEDY = "Pass conf_int a list of the terms instead."
_PATH = (
    "This is a whole path of penalties, which holds many models and chooses none. Refit it at one penalty, "
    "or pass conf_int a list of the terms."
)


def read_choice(choice: Any, design: Callable[[], Design]) -> Any:
    """The names of the terms that a fitted model uses. Anything else is returned, and needs no `design`."""
    if hasattr(type(choice), "get_params") and not isinstance(choice, type):
        chosen = _from_sklearn(choice, _Names(design()))
    elif hasattr(getattr(choice, "model", None), "exog_names"):
        chosen = _from_statsmodels(choice, _Names(design()))
    elif isinstance(choice, tuple) and any(isinstance(own, np.ndarray) and own.ndim > 1 for own in choice):
        raise InputError(_PATH)  # as from lasso_path
    else:
        return choice
    return [term.name for term in chosen]


def _variable(part: Hashable) -> str:
    """A factor of a formula, without the spellings that differ between libraries."""
    text = re.sub(r"""Q\((['"])(.*?)\1\)""", r"\2", str(part)).replace("`", "")
    text = re.sub(r"^C\(([^,]*?)(,.*)?\)$", r"\1", text)
    return re.sub(r"\s|\b(np|numpy)\.", "", text).replace('"', "'")


def _split_column(name: str) -> list[tuple[str, bool]]:
    """The factors of a formula's column, such as a[T.x]:b, and whether each has a level or a number."""
    parts, text, depth, subscripted = [], "", 0, False
    for character in name + ":":
        if character == ":" and depth == 0:
            parts.append((_variable(text), subscripted))
            text, subscripted = "", False
            continue
        subscripted |= character == "[" and depth == 0
        depth += (character in "([") - (character in ")]")
        text += "" if subscripted else character
    return parts


class _Names:
    """Finds the term behind a column that was named by pandas, scikit-learn, patsy or formulaic."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.spellings: dict[str, set[Term]] = defaultdict(set)
        self.by_parts: dict[frozenset[str], set[Term]] = defaultdict(set)
        for term in design.terms:
            self.by_parts[frozenset(map(_variable, term.parts))].add(term)
            for name in [term.name, *(design.names[column] for column in term.columns)]:
                self.spellings[str(name)].add(term)
            for level in self._levels(term):
                self.spellings[f"{self.column_of(term)}_{level}"].add(term)

    @staticmethod
    def column_of(term: Term) -> str:
        """The name of the data's column behind a term of one variable."""
        name = str(term.name)
        return re.sub(r"^C\(`?([^,]*?)`?(,.*)?\)$", r"\1", name) if term.categorical else name

    def _levels(self, term: Term) -> list[Any]:
        """The ways in which an encoder might write a term's levels; none unless it can be a factor."""
        if term.categorical:
            known = {str(name): levels for name, levels in self.design.encoder.levels.items()}
            dummies = [re.sub(r"^.*?\[(T\.)?(.*)\]$", r"\2", str(self.design.names[j])) for j in term.columns]
            levels = [*known.get(self.column_of(term), dummies), "infrequent_sklearn"]
        elif len(term.columns) == 1:
            values = self.design.columns[term.columns[0]]
            ends = [values.min(), values.max()]
            levels = ends if np.isin(values, ends).all() else []
            levels += [False, True] if levels == [0, 1] else []
        else:
            levels = []
        whole = [level for level in levels if isinstance(level, int | float | np.integer) and level % 1 == 0]
        return [*levels, *map(int, whole), *map(float, whole)]

    def term(self, name: str) -> Term:
        """The one term that a column belongs to."""
        found, rest = self._candidates(name), name
        while not found and "__" in rest:  # a ColumnTransformer puts its step's name first
            rest = rest.split("__", 1)[1]
            found = self._candidates(rest)
        if len(found) == 1:
            return next(iter(found))
        if found:
            terms = sorted(str(term.name) for term in found)
            raise InputError(f"The fitted model's column {name!r} could belong to any of {terms}. {_REMEDY}")
        raise InputError(
            f"The fitted model uses {name!r}, which is neither a term here nor a level of a factor. Run posi "
            "with every candidate, and with factors as text, categories or C(name). Or pass conf_int a list "
            "of the terms."
        )

    def _candidates(self, name: str) -> set[Term]:
        if name in self.spellings:
            return self.spellings[name]
        parts = _split_column(name)
        found = self.by_parts.get(frozenset(variable for variable, _ in parts), set())
        if len(parts) > 1:  # dummies times a column are no product of two numbers
            mains = [self.by_parts.get(frozenset([variable]), ()) for variable, coded in parts if coded]
            numeric = any(own and not any(map(self._levels, own)) for own in mains)
            return {term for term in found if len(term.columns) > 1 or not numeric}
        # Dummies belong to a factor, and a plain column to a number if there is one.
        if parts[0][1]:
            return {term for term in found if len(term.columns) > 1 or len(self._levels(term)) > 0}
        return {term for term in found if not term.categorical} or found


def _from_sklearn(estimator: Any, names: _Names) -> set[Term]:
    estimator = getattr(estimator, "best_estimator_", estimator)
    steps = _steps(estimator)
    ends = steps[0], steps[-1]
    first, last = (step.estimator if getattr(step, "prefit", False) else step for step in ends)
    if not hasattr(last, "n_features_in_"):
        raise InputError(f"This {type(last).__name__} is not fitted. Fit it first.")
    if hasattr(steps[-1], "get_support"):
        used = steps[-1].get_support()
    elif hasattr(last, "coef_"):
        used = _nonzero(last)
    else:
        raise InputError(
            f"A {type(last).__name__} has neither coef_ nor get_support, so it names no model. Pass a linear "
            "model or a selector, such as pipeline[:-1]."
        )

    def chosen(columns: Sequence[str]) -> set[Term]:
        for step in steps[:-1]:
            if not hasattr(step, "get_feature_names_out"):
                raise InputError(f"The step {type(step).__name__} does not name its columns. {_REMEDY}")
            columns = step.get_feature_names_out(getattr(step, "feature_names_in_", columns))
        return {names.term(str(name)) for name in np.asarray(columns, object)[used]}

    if hasattr(first, "feature_names_in_"):
        return chosen(first.feature_names_in_)
    unnamed = [f"x{j}" for j in range(first.n_features_in_)]
    if [term.name for term in names.design.terms] != unnamed:
        raise InputError(
            f"The estimator was fitted on {len(unnamed)} unnamed columns, which could be matched to the "
            f"{len(names.design.terms)} terms here only by guessing their order. Fit it on a DataFrame, or "
            "pass conf_int a list of the terms."
        )
    return chosen(unnamed)


def _nonzero(estimator: Any) -> Booleans:
    """Which columns have a coefficient, for any class or response."""
    coef = estimator.coef_.toarray() if hasattr(estimator.coef_, "toarray") else np.asarray(estimator.coef_)
    width = estimator.n_features_in_
    # A path has a column for each penalty, where classes and responses have a row each.
    if coef.ndim == 2 and coef.shape[1] > 1 and len(coef) == width:
        penalties = 0 if hasattr(estimator, "alpha_") else len(getattr(estimator, "alphas_", ()))
        if coef.shape[1] != width or penalties == width:
            raise InputError(_PATH)
    return (coef.reshape(-1, width) != 0).any(axis=0)


def _steps(estimator: Any) -> list[Any]:
    if not hasattr(estimator, "steps"):
        return [] if estimator is None or isinstance(estimator, str) else [estimator]
    return [inner for _, step in estimator.steps for inner in _steps(step)]


def _from_statsmodels(result: Any, names: _Names) -> set[Term]:
    model = result.model
    values = np.asarray(model.exog, float)
    # A penalised fit has exact zeros. Some models list further parameters after the coefficients.
    params = np.asarray(result.params)[: values.shape[1]]
    nonzero = (params != 0).reshape(len(params), -1).any(axis=1)  # MNLogit has a column for each class
    used = np.flatnonzero(nonzero & (np.ptp(values, axis=0) > 0))
    labels = [str(model.exog_names[j]) for j in used]
    given = getattr(model.data, "orig_exog", None)
    named = hasattr(given, "columns") or getattr(given, "name", None) is not None
    if named or not all(re.fullmatch(r"x\d+", label) for label in labels):
        return {names.term(label) for label in labels}
    # statsmodels numbers whichever columns it was given from x1, so only their values identify them.
    return {_term_with_values(values[:, j], str(model.exog_names[j]), names.design) for j in used}


def _term_with_values(values: Any, label: str, design: Design) -> Term:
    rows, places = np.unique(design.sample.rows, return_inverse=True)
    found = []
    if len(values) == len(rows) or len(values) > rows[-1]:
        own = values[places if len(values) == len(rows) else design.sample.rows]
        for term in design.terms:
            columns = design.columns[list(term.columns)]
            columns = np.vstack([columns, 1 - columns.sum(axis=0)]) if term.categorical else columns
            if np.isclose(columns, own, rtol=_SINGLE_ROUNDING, atol=0).all(axis=1).any():
                found.append(term)
    if len(found) != 1:
        raise InputError(
            f"The fitted model's unnamed column {label!r} has the values of {len(found)} terms here, not of "
            "one. Fit it on a DataFrame, or pass conf_int a list of the terms."
        )
    return found[0]
