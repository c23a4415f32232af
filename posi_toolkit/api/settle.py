"""The settings that the data decide before any inference: a robust loss's scale, and a series' blocks."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from ..data import Design, Features
from ..data.groups import with_fewer_blocks
from ..execution import blocks
from ..inference.robust_scale import with_scale
from ..inference.serial import affordable_blocks
from ..kernels.report import MIN_CLUSTERS
from ..losses import PseudoHuber
from ..models import Collection

_ROWS_PER_COEFFICIENT = 4  # with fewer, the model of every term says little about the residuals' size
_SCALE_PROBES = 16
_CELLS = 2**22


def settle_model(design: Design) -> Design:
    """For one model. If only its intercept is too persistent for blocks, the slopes keep their intervals."""
    model = range(len(design.names))
    design = with_scale(design, [model])
    if not design.sample.chosen_blocks:
        return design
    slopes = np.setdiff1d(model, design.base_columns)
    count = affordable_blocks(design, model, [design.columns])
    if count < MIN_CLUSTERS and len(slopes):
        count = affordable_blocks(design, model, [design.columns[slopes]])
        design = replace(design, sample=replace(design.sample, drifting=True))
    return with_fewer_blocks(design, count)


def settle_collection(designs: Mapping[Hashable, Design], collection: Collection) -> dict[Hashable, Design]:
    """For every form of the response. They share their blocks, and so their multipliers."""
    first, forced = designs[None], list(collection.forced_columns)
    richest = (
        range(len(first.names)) if _ROWS_PER_COEFFICIENT * len(first.names) <= len(first.sample) else forced
    )
    settled = dict(designs)
    if isinstance(first.sample.family, PseudoHuber):
        models = [richest, *collection.probes(_SCALE_PROBES).models()]
        settled = {name: with_scale(design, models) for name, design in designs.items()}
    if not first.sample.chosen_blocks:
        return settled
    # A small model's residuals hold the persistence of every term that it leaves out.
    count = min(affordable_blocks(own, forced, [own.columns[collection.covered]]) for own in settled.values())
    return {name: with_fewer_blocks(design, count) for name, design in settled.items()}


def settle_screen(design: Design, features: Features) -> Design:
    """For the covariates of a screen."""
    model = range(len(design.names))
    design = with_scale(design, [model])
    if not design.sample.chosen_blocks:
        return design
    parts = blocks(len(features.starts) - 1, _CELLS / len(design.sample))
    count = affordable_blocks(design, model, (features.read(part.start, part.stop) for part in parts))
    return with_fewer_blocks(design, count)
