"""Apply a rule, and tell the user what it met."""

from ..errors import InputError, warn
from ..models import Model
from .rules import Rule, Stepwise, best_of, best_subset
from .scorer import Scorer

SEARCHES: dict[str, Rule] = {"exhaustive": best_subset} | {
    way: Stepwise(way) for way in ("forward", "backward", "both")
}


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
    if space.listed is None and len(model) - len(space.forced) == space.max_size:
        barred = [term for term in space.free if term not in model and space.may_join(term, model)]
        if barred and (best := best_of(scorer.some([model, *(model | {term} for term in barred)]))[0]):
            warn(
                f"max_size={space.max_size} stopped the search: by {scorer.criterion.name!r}, adding "
                f"{space.terms[barred[best - 1]].name!r} would be better. "
                "The intervals hold for the model returned."
            )
    return space.label(model)
