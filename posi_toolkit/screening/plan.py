"""A screen's settings, and the models that they give on a study."""

from typing import NamedTuple

from ..data import Study
from ..errors import InputError
from ..inference import settle_screen
from ..sweep import Marginals
from .permutation import most_permuted_rows

SIDES = {"two-sided": 0, "greater": 1, "less": -1}


class Plan(NamedTuple):
    """A screen's settings. With the data, they decide every draw. `test` is the method that was asked for."""

    seed: int
    n_draws: int
    test: str
    variance: str
    alternative: str
    intervals: bool

    @property
    def side(self) -> int:
        return SIDES[self.alternative]


def marginals_of(study: Study, plan: Plan) -> Marginals:
    """The models of a study's screen."""
    design = study.design(repeat_up_to=most_permuted_rows(plan.test, plan.n_draws))
    features = study.features(design)
    wide = [position for position, levels in features.labels.levels.items() if len(levels) > 1]
    if wide and plan.side:
        raise InputError(
            f"Feature {features.labels.names[wide[0]]!r} has several coefficients, so its test has no side. "
            "Use alternative='two-sided'."
        )
    return Marginals(settle_screen(design, features), features)
