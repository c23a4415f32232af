"""The result of `screen_responses`."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..data import Study, read_focus
from ..errors import InputError
from ..inference import Resampling
from ..models import Block, Design
from ..runtime import single_threaded_blas
from ..screening import Largest, Plan, ResponseScreening, design_of_responses, responses_of
from ..sweep import Responses
from .condition import Condition
from .report import describe_sample
from .saved import needed
from .screen import ScreenResult


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ResponsesResult(ScreenResult):
    """A `ScreenResult` whose features are the responses of one design."""

    _TITLE: ClassVar[str] = "Screen of responses"
    _THINGS: ClassVar[str] = "responses"

    _contrasts: pd.DataFrame  # a labelled row for each, with a column for each reported coefficient

    @classmethod
    def _of_design(cls, study: Study, focus: Any, contrasts: Any, plan: Plan, run: Resampling) -> Self:
        """Fit and test every response."""
        design = design_of_responses(study)
        table = read_focus(design, focus, contrasts)
        names = list(map(str, table.index))
        if len(names) > 1 and plan.side:
            raise InputError(
                f"The test of {', '.join(names)} is joint, so it has no side. Use alternative='two-sided'."
            )
        responses = responses_of(study, design, table.to_numpy())
        with single_threaded_blas():
            screening = ResponseScreening.of(responses, plan, names, run.runner)
        facts = describe_sample(responses.design.sample)
        del facts["Response"]
        facts = {"Responses": f"{len(responses):,}, each on {_terms_of(design)}"} | facts
        facts["Tested"] = ", ".join(names) + (", jointly" if len(names) > 1 else "")
        return cls._running(screening, responses, study, run, _facts=facts, _split=None, _contrasts=table)

    def max_correlation(self, level: float | None = None, *, absolute: bool = True) -> Largest:
        """Not defined here."""
        raise InputError(
            "max_correlation compares features with one response. Use max_effect(), or pt.screen(Y, x) for "
            "the correlations of Y's columns with a variable x."
        )

    def check_condition(
        self, targets: Any, *, response: Hashable = None, subset: Hashable = None
    ) -> Condition:
        """As for `screen`. "null" leaves out the tested coefficients, and a mapping has each response's."""
        if isinstance(targets, str) and targets == "null" and self._checks()[0].work:
            [responses] = needed(self._collections, "what the C-condition needs")
            targets = _null_fits(responses.with_dummies("The C-condition"))
        return super().check_condition(targets, response=response, subset=subset)

    def _collection(self, study: Study) -> Responses:
        design = design_of_responses(study)
        return responses_of(study, design, read_focus(design, None, self._contrasts).to_numpy())

    def _screening(self, marginals: Any, plan: Plan) -> ResponseScreening:
        return ResponseScreening.of(marginals, plan, list(map(str, self._contrasts.index)), self._runner)


def _terms_of(design: Design) -> str:
    return ", ".join(str(term.name) for term in design.terms) or "a constant"


def _null_fits(responses: Responses) -> dict[Hashable, Any]:
    fitter, kept = responses.fitter.covering_all(), list(responses.null_columns)
    if fitter.intercept and 0 not in kept:
        fitter = replace(fitter, intercept=False)
    found = np.zeros((len(responses), len(fitter.columns)))
    for part in responses.parts(len(responses)) if kept else ():
        fits = fitter.fit(Block.of([kept] * len(part)), responses=responses.batch(part).responses)
        found[part.start : part.stop, kept] = np.nan_to_num(fits.estimate).reshape(len(part), -1)
    return dict(zip(responses.labels.names, found, strict=True))
