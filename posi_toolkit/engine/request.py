"""A block of models as the kernel takes it, and the lines that it will report."""

from typing import NamedTuple, Self

import numpy as np

from ..arrays import Booleans, Floats, Integers, read_only
from ..kernels.state import Models
from ..models import Block
from .fits import NO_COLUMN


class Request(NamedTuple):
    """Each line has its `model` and its `column`, as in `Fits`."""

    models: Models
    model: Integers
    column: Integers

    @classmethod
    def of(
        cls,
        block: Block,
        extra: Floats,
        observations: Floats,
        start: Floats,
        covered: Booleans,
        declared: Floats | None,
        rank: int,
    ) -> Self:
        """`start` and `covered` go by column, with the `extra` ones. Each model reports the `declared`
        contrasts whose columns it holds.
        """
        blank = len(covered)
        if (empty := np.diff(block.bounds) == 0).any():  # the kernel needs a column, so they get zeros
            members = np.insert(block.members, block.bounds[:-1][empty], blank)
            block = Block(members, block.bounds + np.r_[0, np.cumsum(empty)], block.sizes)
            extra = np.vstack([extra, np.zeros(extra.shape[1])])
        reported, count = np.append(covered, True)[block.members], len(block.sizes)
        model, column = block.owners[reported], np.where(block.members == blank, NO_COLUMN, block.members)
        column, bounds = column[reported], np.zeros(count + 1, np.int64)
        contrasts: Floats = np.zeros((0, 0))
        if declared is not None:
            holders, which, contrasts = _by_place(block, declared)
            order = np.argsort(np.r_[model, holders], kind="stable")
            model, column = np.r_[model, holders][order], np.r_[column, blank + which][order]
            bounds = np.searchsorted(holders, np.arange(count + 1))
        by_member = np.append(start, 0.0)[block.members], reported
        models = Models(*block[:2], extra, observations, *by_member, contrasts, bounds, np.full(count, rank))
        return cls(models, model, column)

    def of_contrasts(self, contrasts: Floats) -> Self:
        """The request of one model, reporting just some contrasts of its columns."""
        models, count = self.models, len(contrasts)
        nothing, bounds = np.zeros(len(models.members), bool), np.array([0, count])
        models = models._replace(reported=nothing, contrasts=contrasts, contrast_bounds=bounds)
        return type(self)(models, np.zeros(count, np.int64), np.full(count, NO_COLUMN))

    def of_lines(self, by_member: Floats) -> Floats:
        """A bound for each line, from bounds on the coefficients."""
        models = self.models
        real = padded_members(models.members, models.bounds)[1]
        table, holders = (
            np.zeros(real.shape),
            np.repeat(np.arange(len(real)), np.diff(models.contrast_bounds)),
        )
        table[real] = by_member
        of_contrasts = np.einsum(
            "cj,cj->c", table[holders, : models.contrasts.shape[1]], np.abs(models.contrasts)
        )
        order = np.argsort(np.r_[np.nonzero(real)[0][models.reported], holders], kind="stable")
        return np.r_[by_member[models.reported], of_contrasts][order]

    @property
    def width(self) -> int:
        return int(np.diff(self.models.bounds).max())

    def for_kernel(self) -> Models:
        """In the one set of types that the kernel is compiled for."""
        types = np.int64, np.int64, float, float, float, bool, float, np.int64, np.int64
        return Models._make(map(read_only, self.models, types))


def padded_members(members: Integers, bounds: Integers) -> tuple[Integers, Booleans]:
    """The members shaped (models, most columns), with zeros to fill; and which places are real."""
    real = np.arange(np.diff(bounds).max()) < np.diff(bounds)[:, None]
    table = np.zeros(real.shape, np.int64)
    table[real] = members
    return table, real


def _by_place(block: Block, declared: Floats) -> tuple[Integers, Integers, Floats]:
    """Each pair of a model and a contrast that it holds, and the contrast's weights by place in the model."""
    members, real = padded_members(block.members, block.bounds)
    weights = np.c_[declared, np.zeros(len(declared))].T[members] * real[:, :, None]
    holders, which = np.nonzero(np.count_nonzero(weights, axis=1) == np.count_nonzero(declared, axis=1))
    return holders, which, weights[holders, :, which]
