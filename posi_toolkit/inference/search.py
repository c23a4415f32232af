"""Choosing a model from a collection: exhaustively, or a step at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, warn
from ..execution import Runner, blocks
from ..models import Block, Collection, Model
from .criteria import Criterion, Scores
from .submodels import Submodels

SEARCHES = ("exhaustive", "forward", "backward", "both")
_TIE = 1e-11

Terms = frozenset[int]


def check_search(search: Any) -> None:
    """Refuse a name that is no search."""
    if not isinstance(search, str) or search not in SEARCHES:
        raise InputError(f"search must be one of {', '.join(map(repr, SEARCHES))}, not {search!r}.")


@dataclass(frozen=True, eq=False)
class _ScoreJob:
    """Scores some of `models` or, without any, of the whole collection."""

    collection: Collection
    criterion: Criterion
    models: Sequence[Terms] | None

    def __call__(self, part: range) -> Scores:
        if self.models is None:
            return self.criterion(self.collection.block(part))
        return self.criterion(Block.of([self.collection.columns(self.models[m]) for m in part]))


class Search:
    """One search. The forced terms alone are a candidate too, unless the models were listed."""

    def __init__(self, submodels: Submodels, criterion: Criterion, runner: Runner) -> None:
        self.collection, self.criterion, self.runner = submodels.collection, criterion, runner
        self.base = frozenset(self.collection.forced)
        self.listed = [self._terms(model) for model in self.collection] if self.collection.listed else None
        work = (
            len(criterion.fitter.sample) * (1 + len(criterion.folds)) * (self.collection.max_columns + 8) ** 2
        )
        self.batch = min(1e9 / work, 2**21 / len(criterion.fitter.sample), 4096)
        self.passed_over: set[Terms] = set()

    def run(self, search: str) -> Model:
        """The chosen model's terms."""
        model, estimable = self._best_of_all() if search == "exhaustive" else self._walk(search)
        if not estimable:
            raise InputError(
                f"The {search} search found no model with a finite estimate of every coefficient. "
                "See the status column of to_frame(), and leave out the terms that it flags."
            )
        if self.passed_over:
            example = min(self.passed_over, key=lambda terms: (len(terms), sorted(terms)))
            where = " on every fold" * bool(self.criterion.folds)
            warn(
                f"Passed over models that might have scored better, as they lack a finite, unique "
                f"estimate{where}. One is the model {' + '.join(map(str, self.collection.label(example)))!r}."
            )
        self._warn_if_cut_short(model)
        return self.collection.label(model)

    def _warn_if_cut_short(self, model: Terms) -> None:
        if not (barred := self.collection.barred_by_size(model)):
            return
        models = [model, *(model | {term} for term in barred)]
        best = _best(self._scores(models), np.array([len(own) for own in models]))[0]
        if best:
            name = self.collection.terms[barred[best - 1]].name
            warn(
                f"max_size={self.collection.max_size} stopped the search: by {self.criterion.name!r}, adding "
                f"{name!r} would be better. The intervals hold for the model returned."
            )

    def _best_of_all(self) -> tuple[Terms, bool]:
        scores = self._scores(None)
        sizes = np.concatenate(
            [self.collection.block(part).sizes for part in blocks(len(scores.value), 2**16)]
        )
        best, rival = _best(scores, sizes)
        finalists = [self._terms(self.collection.labels(range(m, m + 1))[0]) for m in (best, *rival)]
        return self._choose([self.base] * (self.listed is None) + finalists)

    def _walk(self, search: str) -> tuple[Terms, bool]:
        model, estimable = self._choose(self._starts(search))
        while True:
            # A model without an estimate is left at once, and only for a smaller one, so the walk ends.
            steps = self._steps(model, down=search != "forward", up=search != "backward" and estimable)
            if not steps:
                return model, estimable
            following, found = self._choose([model] * estimable + steps)
            if following == model:
                return model, True
            if not estimable:
                self.passed_over.add(model)
            model, estimable = following, found

    def _starts(self, search: str) -> list[Terms]:
        """The smallest models for a forward search, and otherwise the largest."""
        everything = frozenset(range(len(self.collection.terms)))
        if search == "forward" and self.listed is None:
            return [self.base]
        if search != "forward" and self._allowed(everything):
            return [everything]
        models = list(self.collection)
        size = (min if search == "forward" else max)(map(len, models))
        return [self._terms(model) for model in models if len(model) == size]

    def _steps(self, model: Terms, down: bool, up: bool) -> list[Terms]:
        """The models that differ by one term or, in a list, the nearest that are nested with this one."""
        if self.listed is None:
            changes = [t for t in range(len(self.collection.terms)) if (down if t in model else up)]
            return [model ^ {t} for t in changes if t not in self.base and self._allowed(model ^ {t})]
        smaller = [other for other in self.listed if down and other < model]
        larger = [other for other in self.listed if up and other > model]
        return [one for one in smaller if not any(one < other for other in smaller)] + [
            one for one in larger if not any(one > other for other in larger)
        ]

    def _allowed(self, model: Terms) -> bool:
        return not model or self.collection.label(model) in self.collection

    def _terms(self, names: Model) -> Terms:
        return frozenset(self.collection.positions(names, "terms"))

    def _scores(self, models: Sequence[Terms] | None) -> Scores:
        parts = blocks(len(self.collection if models is None else models), self.batch)
        found = self.runner.map(_ScoreJob(self.collection, self.criterion, models), parts)
        return Scores(*map(np.concatenate, zip(*found, strict=True)))

    def _choose(self, models: list[Terms]) -> tuple[Terms, bool]:
        scores = self._scores(models)
        best, rival = _best(scores, np.array([len(model) for model in models]))
        self.passed_over.update(models[m] for m in rival)
        return models[best], not scores.lacking[best]


def _best(scores: Scores, sizes: Any) -> tuple[int, list[int]]:
    """The best estimable model, with ties to the smallest, and at most one other that might beat it.

    If none is estimable, the one that is nearest to it: so a walk sheds the terms at fault first.
    """
    eligible = scores.lacking == scores.lacking.min()
    values = scores.loss if scores.lacking.min() else scores.value
    values = np.where(eligible & np.isfinite(values), values, np.finfo(float).max / 2)
    slack = _TIE * abs(values.min())
    tied = np.flatnonzero(eligible & (values <= values.min() + slack))
    rivals = np.flatnonzero(~eligible & ~(scores.value >= values.min() - slack))
    return int(tied[sizes[tied].argmin()]), rivals[np.argsort(sizes[rivals], kind="stable")[:1]].tolist()
