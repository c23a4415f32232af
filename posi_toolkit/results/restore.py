"""Gives a loaded result its data again, once sure that it is the same data and the same model."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Booleans
from ..data import (
    WHOLE,
    Study,
    read_screen,
    read_start,
    read_study,
    responses_again,
    split_counts,
    with_features,
)
from ..engine import Status
from ..errors import InputError
from ..inference import Estimates, OneModel, design_of_one
from ..models import Design
from ..screening import run_screen
from ..sweep import submodels_of
from .curve import Curve
from .fit import FitResult
from .posi import PosiResult
from .responses import ResponsesResult
from .screen import ScreenResult
from .simultaneous import SimultaneousResult
from .split import SplitResult

_SAME_FIT = 1e-5  # a refit on another machine is far nearer than this, against the estimate and its error
_WITNESSES = 16  # about so many of a collection's saved models are refitted


def restore(result: Any, data: Any, arguments: Mapping[str, Any]) -> Any:
    """The result with its live fields. `arguments` are those that its recipe withholds."""
    if isinstance(result, Curve | SimultaneousResult):
        kind = "curve" if isinstance(result, Curve) else "family of fits"
        raise InputError(f"A {kind} refits nothing, so it takes no data. Load it without.")
    if isinstance(result, ResponsesResult):
        return _screen(result, responses_again(result._recipe, data, arguments))
    inputs, others = result._recipe.again(data, arguments)
    if isinstance(result, ScreenResult):
        return _screen(result, read_screen(inputs))
    if isinstance(result, SplitResult):
        return _split(result, read_screen(inputs))
    study = read_study(inputs, in_parts=True)
    result._recipe.check(study.recipe)
    if isinstance(result, FitResult):
        return _fit(result, design_of_one(study, others.get("constraints")), **others)
    study = replace(study, dummies=bool(result._space.base_columns))
    return _posi(result, study.designs(), study.variants.subsets)


def _fit(result: FitResult, design: Design, constraints: Any = None, start: Any = None) -> FitResult:
    model = OneModel.of(design, constraints, read_start(start, design))
    _require(tuple(model.names.tolist()) == result._coefficients)
    _require_same(result._under(), model.estimates(result.variance))
    return replace(result, _model=model)


def _posi(
    result: PosiResult, designs: Mapping[Hashable, Design], subsets: Mapping[Hashable, Booleans]
) -> Any:
    design, space = designs[None], result._space
    _require(tuple(designs) == result._responses and design.terms == space.terms)
    _require(design.names[: len(space.names)] == space.names and (WHOLE, *subsets) == result._subsets)
    collections = submodels_of(designs, subsets, space)
    tables = tuple(replace(own, collection=new) for own, new in zip(result._tables, collections, strict=True))
    for own in tables:
        for model in (*own.saved[:: len(own.saved) // _WITNESSES | 1], *own.saved[-1:]):
            _require_same(own.one(model).estimates, own.refit(model).estimates)
    return replace(result, _collections=collections, _tables=tables)


def _screen(result: ScreenResult, study: Study) -> ScreenResult:
    """The features' checksums come from a sweep, so every one is fitted again, without draws."""
    if result._split is not None:
        study = study.take(split_counts(study, *result._split)[0])
    marginals, plan, saved = result._collection(study), result._plan, result._found
    found, _, checksums = run_screen(result._screening(marginals, plan._replace(n_draws=0)), result._runner)
    result._recipe.check(study.recipe.covering(marginals.features.of_direct(checksums)))
    _require(found.labels.names.tolist() == saved.labels.names.tolist())
    _require(found.labels.levels == saved.labels.levels)
    _require_same(saved.estimates, found.estimates)
    return replace(result, _collections=(marginals.sealed(checksums),))


def _split(result: SplitResult, study: Study) -> SplitResult:
    screen = _screen(result.screen, study)
    assert screen._split is not None
    study = replace(study, dummies=bool(result._space.base_columns))
    design, _, checksums = with_features(study, split_counts(study, *screen._split)[1], result.kept)
    result._recipe.check(study.recipe.covering(checksums))
    return replace(_posi(result, {None: design}, {}), screen=screen)


def _require_same(saved: Estimates, now: Estimates) -> None:
    scale = np.abs(saved.estimate) + np.nan_to_num(saved.std_error, posinf=0.0)
    agree = np.abs(saved.estimate - now.estimate) <= _SAME_FIT * scale
    _require(agree[saved.status == Status.OK].all())


def _require(same: Any) -> None:
    """Refuse the right values under the wrong model, which a fingerprint cannot see."""
    if not same:
        raise InputError(
            "data holds the analysed values, but they no longer give the saved model. Check the order of its "
            "columns and of any factor's levels, and any function, family or variable that the call used."
        )
