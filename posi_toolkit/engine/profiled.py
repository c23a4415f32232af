"""A request on a sample with fixed effects, restated as one without."""

from typing import NamedTuple, Self

import numpy as np

from ..arrays import Floats, ratio
from ..kernels.state import Problem
from ..losses import SingleIndex
from ..models import Sample
from .fits import Fits
from .incidental import has_incidental_bias, incidental_bias
from .observations import starting_level
from .profile import Profile, profile
from .request import Request, padded_members
from .status import Status


class Profiled(NamedTuple):
    """Each model of the `request` has columns of its own, and its fitted effects in its offset."""

    request: Request
    found: Profile
    bias: Floats  # of each line

    @classmethod
    def of(
        cls, request: Request, sample: Sample, shared: Floats, problem: Problem, eta: Floats | None
    ) -> Self:
        """Fit the effects. `eta` may give the predictors that go with every model's start."""
        assert isinstance(sample.family, SingleIndex) and sample.effects is not None
        models = request.models
        real = padded_members(models.members, models.bounds)[1]
        columns, coef = np.zeros((*real.shape, len(sample))), np.zeros(real.shape)
        for (m, j), column in zip(np.argwhere(real), models.members, strict=True):
            columns[m, j] = shared[column] if column < len(shared) else models.extra[column - len(shared)]
        coef[real] = models.start
        y, weights, offset = np.broadcast_to(models.observations, (len(real), 3, len(sample))).swapaxes(0, 1)
        if np.isnan(models.extra).any():
            weights = weights * ~np.isnan(columns).any(axis=1)
            weights *= ratio((weights > 0) @ sample.repeats, weights.sum(axis=1))[:, None]
            np.nan_to_num(columns, copy=False)
        if eta is None:
            eta = offset + (coef[:, None] @ columns)[:, 0]
            eta += np.array(
                [starting_level(sample.family, *own) for own in zip(y, weights, eta, strict=True)]
            )[:, None]
        rows = y, weights, np.broadcast_to(eta, y.shape)
        found = profile(sample.family, sample.effects, problem, columns, rows, coef)
        left, live = found.columns, (found.weights > 0) & found.converged[:, None]
        if not live.all():
            left = np.where(live[:, None], left, 0.0)
        offset = np.where(live, found.eta, 0.0) - (found.coef[:, None] @ left)[:, 0]
        restated = models._replace(
            members=len(shared) + np.flatnonzero(real),
            extra=left.reshape(-1, len(sample)),
            observations=np.stack([y, found.weights * live, offset], axis=1),
            start=found.coef[real],
            ranks=found.within.ranks(),
        )
        bias: Floats = np.zeros(len(request.model))
        if has_incidental_bias(sample.family) and problem.max_iterations:
            bias = request.of_lines(
                incidental_bias(sample.family, sample.effects, problem, found, y, sample.repeats)[real]
            )
        return cls(request._replace(models=restated), found, bias)

    def judged(self, fits: Fits) -> Fits:
        """The kernel's fits, with the statuses and the bias that only the whole iteration shows."""
        lost = self.found.separated[fits.model] & np.isnan(fits.estimate)
        status = np.where(lost, Status.SEPARATED, fits.status)
        status = np.where(self.found.converged[fits.model], status, Status.NOT_CONVERGED)
        return fits._replace(status=status, bias=self.bias)
