"""The settings that the data decide before any inference: a robust loss's scale, and a series' blocks."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..data import Design, Features
from ..data.groups import with_fewer_blocks
from ..data.limits import MAX_COEFFICIENTS
from ..engine import Fitter, Objective
from ..engine.constraints import Restriction, restrict, unrestricted
from ..execution import blocks
from ..inference.robust_scale import with_scale
from ..inference.serial import Persistence
from ..kernels.report import MIN_CLUSTERS
from ..models import Block, Collection

_ROWS_PER_COEFFICIENT = 4  # with fewer, the model of every term says little about the residuals' size
_PROBES = 16
_CELLS = 2**22


def settle_model(
    design: Design, constraints: Any, start: Floats | None
) -> tuple[Design, Objective, Restriction]:
    """One model, under any constraints. If only its level is too persistent, the slopes keep their blocks."""

    def restricted(own: Design) -> tuple[Objective, Restriction]:
        objective = Objective.of(Fitter.of(own), range(len(own.names)))
        if constraints is None:
            return objective, unrestricted(objective, start)
        return objective, restrict(objective, own, constraints, start)

    design = with_scale(design, lambda own: _whole(restricted(own)[1].fitter))
    if design.sample.chosen_blocks:
        persistence = Persistence(*_whole(restricted(design)[1].fitter))
        slopes = np.delete(design.columns, design.base_columns, axis=0)
        count = persistence.blocks([slopes], _has_constant(design), level=bool(design.base_columns))
        if count < MIN_CLUSTERS and design.base_columns and len(slopes):
            design, count = _drifting(design), persistence.blocks([slopes], has_constant=True)
        design = with_fewer_blocks(design, count)
    return design, *restricted(design)


def settle_collection(designs: Mapping[Hashable, Design], collection: Collection) -> dict[Hashable, Design]:
    """For every form of the response. They share their blocks, and so their multipliers."""
    width, rows = len(designs[None].names), len(designs[None].sample)
    affordable = width <= min(rows / _ROWS_PER_COEFFICIENT, MAX_COEFFICIENTS)
    richest = range(width) if affordable else collection.forced_columns

    def judged(own: Design) -> tuple[Fitter, Block]:
        return Fitter.of(own), Block.of([richest, *collection.probes(_PROBES).models()])

    settled = {name: with_scale(design, judged) for name, design in designs.items()}
    if not designs[None].sample.chosen_blocks:
        return settled
    count = min(_blocks_for(design, collection) for design in settled.values())
    for name, design in settled.items():
        design = with_fewer_blocks(design, count)
        # Predictions need the level too, though the terms' intervals do not.
        for_level = Persistence(Fitter.of(design), Block.of([richest])).blocks([], True, level=True)
        settled[name] = (
            _drifting(design) if for_level < max(design.sample.n_units / 2, MIN_CLUSTERS) else design
        )
    return settled


def settle_screen(design: Design, features: Features) -> Design:
    """For the covariates of a screen."""
    design = with_scale(design, lambda own: _whole(Fitter.of(own)))
    if not design.sample.chosen_blocks:
        return design
    parts = blocks(len(features.starts) - 1, _CELLS / len(design.sample))
    columns = (features.read(part.start, part.stop) for part in parts)
    return with_fewer_blocks(
        design, Persistence(*_whole(Fitter.of(design))).blocks(columns, _has_constant(design))
    )


def _blocks_for(design: Design, collection: Collection) -> float:
    # A model's residuals hold the persistence of every term that it leaves out, so take what they all share.
    shared = set(collection.forced_columns)
    if len(collection) <= _PROBES:
        shared = set.intersection(*(set(model.tolist()) for model in collection.probes(_PROBES).models()))
    persistence = Persistence(Fitter.of(design), Block.of([sorted(shared)]))
    level = bool(collection.covered[list(design.base_columns)].any())
    return persistence.blocks([design.columns[collection.covered]], _has_constant(design), level)


def _whole(fitter: Fitter) -> tuple[Fitter, Block]:
    return fitter, Block.of([range(len(fitter.columns))])


def _has_constant(design: Design) -> bool:
    return bool(design.base_columns) or design.sample.family.conditional


def _drifting(design: Design) -> Design:
    return replace(design, sample=replace(design.sample, drifting=True))
