"""Rules that choose a model. A rule sees only a space and scores; `choose` tells the user what it met."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import InputError, warn
from ..models import Listing, Model, Space, Terms
from .criterion import Scorer, Scores

_TIE = 1e-11  # relative: models that span the same columns score alike but for rounding


class Choice(NamedTuple):
    """A model, whether it has every estimate, and any models without one that might have beaten it."""

    model: Terms
    estimable: bool
    passed_over: frozenset[Terms] = frozenset()


Rule = Callable[[Scorer], Choice]


def best_subset(scorer: Scorer) -> Choice:
    """The best of all. The forced terms alone are a candidate too, unless the models were listed."""
    space, models = scorer.space, Listing(scorer.space)
    best, rival = best_of(scorer.every(models))
    finalists = [space.resolve(models.labels(range(m, m + 1))[0]) for m in (best, *rival)]
    return _choose(
        scorer, finalists if space.listed or space.choices else [frozenset(space.forced), *finalists]
    )


@dataclass(frozen=True)
class Stepwise:
    """A term at a time: "forward" from the smallest model, or "backward" or "both" from the largest."""

    direction: str

    def __call__(self, scorer: Scorer) -> Choice:
        model, estimable, passed_over = _choose(scorer, self._starts(scorer.space))
        down, up = self.direction != "forward", self.direction != "backward"
        # A model without an estimate is left at once, and only for a smaller one, so the walk ends.
        while steps := scorer.space.neighbours(model, down, up and estimable):
            following = _choose(scorer, [model, *steps] if estimable else steps)
            passed_over = passed_over.union(following.passed_over, [] if estimable else [model])
            if following.model == model:
                break
            model, estimable = following.model, following.estimable
        return Choice(model, estimable, passed_over)

    def _starts(self, space: Space) -> list[Terms]:
        forward = self.direction == "forward"
        end = frozenset(space.forced if forward else range(len(space.terms)))
        if not space.objection(end):
            return [end]
        models = list(Listing(space))
        size = (min if forward else max)(map(len, models))
        return [space.resolve(model) for model in models if len(model) == size]


def _choose(scorer: Scorer, models: list[Terms]) -> Choice:
    scores = scorer.some(models)
    best, rival = best_of(scores)
    return Choice(models[best], not scores.lacking[best], frozenset(models[m] for m in rival))


def best_of(scores: Scores) -> tuple[int, list[int]]:
    """The best estimable model, with ties to the smallest, and at most one other that might beat it.

    If none is estimable, the one that is nearest to it: so a walk sheds the terms at fault first.
    """
    eligible = scores.lacking == scores.lacking.min()
    values = scores.loss if scores.lacking.min() else scores.value
    values = np.where(eligible & np.isfinite(values), values, np.finfo(float).max / 2)
    slack = _TIE * abs(values.min())
    tied = np.flatnonzero(eligible & (values <= values.min() + slack))
    rivals = np.flatnonzero(~eligible & ~(scores.value >= values.min() - slack))
    smallest_rival = rivals[np.argsort(scores.size[rivals], kind="stable")[:1]]
    return int(tied[scores.size[tied].argmin()]), smallest_rival.tolist()


_STEPWISE = {direction: Stepwise(direction) for direction in ("forward", "backward", "both")}
SEARCHES: dict[str, Rule] = {"exhaustive": best_subset, **_STEPWISE}


def choose(search: str, scorer: Scorer) -> Model:
    """The terms of the model that one of the `SEARCHES` finds."""
    (model, estimable, passed_over), space = SEARCHES[search](scorer), scorer.space
    if not estimable:
        raise InputError(
            f"The {search} search found no model with a finite estimate of every coefficient. "
            "See the status column of to_frame(), and leave out the terms that it flags."
        )
    if passed_over:
        example = space.label(min(passed_over, key=lambda terms: (len(terms), sorted(terms))))
        where = " on every fold" if scorer.criterion.folds else ""
        warn(
            "Passed over models that might have scored better, as they lack a finite, unique "
            f"estimate{where}. One is the model {' + '.join(map(str, example))!r}."
        )
    if space.listed is None and space.size(model) == space.max_size:
        barred = [term for term in space.free if term not in model and space.may_join(term, model)]
        if barred and (best := best_of(scorer.some([model, *(model | {term} for term in barred)]))[0]):
            warn(
                f"max_size={space.max_size} stopped the search: by {scorer.criterion.name!r}, adding "
                f"{space.terms[barred[best - 1]].name!r} would be better. "
                "The intervals hold for the model returned."
            )
    return space.label(model)
