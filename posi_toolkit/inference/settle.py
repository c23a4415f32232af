"""The settings that the data decide before any inference: a robust loss's scale, and a series' blocks."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Booleans, blocks
from ..data import with_fewer_blocks, with_units_of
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


def settle_collection(designs: Sequence[Design], listings: Sequence[Listing]) -> list[Design]:
    """For every response, each with its models. They share their blocks, and so their multipliers."""
    settled, counts, richest = [], [], []
    for design, models in zip(designs, listings, strict=True):
        (width, rows), space = design.columns.shape, models.space
        affordable = width <= min(rows / _ROWS_PER_COEFFICIENT, MAX_COEFFICIENTS)
        richest.append(range(width) if affordable else space.forced_columns)
        probes = models.block(models.probes(_PROBES)).models()
        settled.append(with_scale(design, partial(_with_block, Block.of([richest[-1], *probes]))))
        if design.sample.chosen_blocks:
            # A model's residuals hold the persistence of each term that it leaves out, so take the shared.
            shared = (
                functools.reduce(np.intersect1d, probes) if len(models) <= _PROBES else space.forced_columns
            )
            counts.append(
                _blocks_for(settled[-1], sorted(shared), space.covered | space.declared.any(axis=0))
            )
    if counts:
        settled = [
            _judge_level(with_fewer_blocks(own, min(counts)), columns) if own.sample.chosen_blocks else own
            for own, columns in zip(settled, richest, strict=True)
        ]
    return [replace(own, sample=with_units_of(settled[0].sample, own.sample)) for own in settled]


def _with_block(block: Block, design: Design) -> tuple[Fitter, Block]:
    return Fitter.of(design), block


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
