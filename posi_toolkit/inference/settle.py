"""The settings that the data decide before any inference: a robust loss's scale, and a series' blocks."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Booleans, blocks
from ..data import with_fewer_blocks
from ..engine import FEWEST_CLUSTERS, Fitter
from ..models import Block, Design, Listing
from ..models.limits import MAX_COEFFICIENTS
from ..tables import Features
from .parameters import with_scale
from .serial import Persistence

_ROWS_PER_COEFFICIENT = 4  # with fewer, the model of every term says little about the residuals' size
_PROBES = 16
_CELLS = 2**22


def settle_model(design: Design, fitter_of: Callable[[Design], Fitter]) -> Design:
    """For one model. If only its level is too persistent, the slopes keep their blocks."""
    design = with_scale(design, lambda own: _whole(fitter_of(own)))
    if not design.sample.chosen_blocks:
        return design
    persistence = Persistence(*_whole(fitter_of(design)))
    slopes = np.delete(design.columns, design.base_columns, axis=0)
    count = persistence.blocks([slopes], design.has_constant, level=bool(design.base_columns))
    if count < FEWEST_CLUSTERS and design.base_columns and len(slopes):
        design, count = design.with_sample(drifting=True), persistence.blocks([slopes], has_constant=True)
    return with_fewer_blocks(design, count)


def settle_collection(designs: Sequence[Design], models: Listing) -> list[Design]:
    """For every form of the response. They share their blocks, and so their multipliers."""
    width, rows = designs[0].columns.shape
    affordable = width <= min(rows / _ROWS_PER_COEFFICIENT, MAX_COEFFICIENTS)
    richest = range(width) if affordable else models.space.forced_columns
    probes = models.block(models.probes(_PROBES)).models()
    settled = [with_scale(own, lambda at: (Fitter.of(at), Block.of([richest, *probes]))) for own in designs]
    if not designs[0].sample.chosen_blocks:
        return settled
    # A model's residuals hold the persistence of every term that it leaves out, so take what they all share.
    few = len(models) <= _PROBES
    shared = functools.reduce(np.intersect1d, probes) if few else models.space.forced_columns
    count = min(_blocks_for(design, sorted(shared), models.space.covered) for design in settled)
    return [_judge_level(with_fewer_blocks(design, count), richest) for design in settled]


def _judge_level(design: Design, richest: Sequence[int]) -> Design:
    """Predictions need the level too, though the terms' intervals do not."""
    count = Persistence(Fitter.of(design), Block.of([richest])).blocks([], True, level=True)
    return design.with_sample(drifting=count < max(design.sample.n_units / 2, FEWEST_CLUSTERS))


def settle_screen(design: Design, features: Features) -> Design:
    """For the covariates of a screen."""
    design = with_scale(design, lambda own: _whole(Fitter.of(own)))
    if not design.sample.chosen_blocks:
        return design
    parts = blocks(len(features.labels.names), _CELLS / len(design.sample))
    columns = (features.read(part.start, part.stop) for part in parts)
    persistence = Persistence(*_whole(Fitter.of(design)))
    return with_fewer_blocks(design, persistence.blocks(columns, design.has_constant))


def _blocks_for(design: Design, shared: Sequence[int], covered: Booleans) -> float:
    persistence = Persistence(Fitter.of(design), Block.of([shared]))
    level = covered[list(design.base_columns)].any()
    return persistence.blocks([design.columns[covered]], design.has_constant, bool(level))


def _whole(fitter: Fitter) -> tuple[Fitter, Block]:
    return fitter, fitter.whole
