"""The first pass of `screen_responses`: each response's own fit, before any borrows from the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Booleans, Floats, Integers, length_of, ratio
from ..engine import Fits, Fitter, Projection, Status
from ..inference import Estimates, Geometry, Sides, estimates, limit_for_skewness
from ..models import Block, Sample
from ..sweep import Measured, Responses
from .focus import Focus
from .response_scores import ResponseScores
from .score import NO_ESTIMATE, has_gaps

_PROBES, _PROBE_CELLS = 256, 2**23
_CELLS = 2**17  # of the responses that are worked on at once: they stay in the cache
_FEWEST_EVENTS = 10  # effective ones, below which a score test is more accurate than the Wald test
_PERFECT = 1e-26  # residuals' share of a response's sum of squares that is only rounding
_PERFECT_IN_SINGLE = 4e-15  # the same, if every value could have been held in single precision


class Fitted(NamedTuple):
    """Arrays with a response along the first axis, and a line of the `Focus` along the second."""

    wald: Estimates  # by the variance rule, with nothing borrowed
    borrows: Booleans  # whether `sides` replace its standard error
    sides: Sides
    level: Floats  # the log of a response's mean curvature, on which its dispersion may depend
    scores: Floats  # a score test's deviate and step, along the last axis; NaN without one
    correlations: Floats  # between the tested lines' influences
    n: Integers
    lowest: Floats  # each response's least value
    directions: Floats  # by unit, to draw from; where responses borrow, one line serves for all


class FirstPass(NamedTuple):
    """Only the `probes`, some evenly spaced responses that borrow, keep their directions."""

    fitted: Fitted
    probes: Floats
    checksums: Integers


def can_borrow(sample: Sample, variance: str) -> bool:
    """Whether responses have a dispersion to share, and units that are plainly independent.

    Fixed effects that are still codes, and rows that are still tallies, are too many to need it.
    """
    plain = sample.effects is None and sample.repeats.max() == 1 and not (sample.serial or sample.two_way)
    return variance == "guarded" and plain and sample.family.convex and not sample.binary


@dataclass(frozen=True, eq=False)
class ResponseFits:
    """It measures a `FirstPass`."""

    responses: Responses
    focus: Focus
    variance: str

    @cached_property
    def geometries(self) -> list[Geometry]:
        """One for each line, if the responses borrow."""
        if not can_borrow(self._sample, self.variance):
            return []
        return [Geometry.of(self.responses.design, self._projection, line) for line in self.focus.lines]

    @cached_property
    def leading(self) -> Geometry:
        """The one whose units' residuals are drawn from."""
        return Geometry.leading(self.geometries)

    def parts(self) -> list[range]:
        return self.responses.cut(_CELLS / len(self._sample))

    def __call__(self, part: range) -> Iterator[Measured]:
        batch = self.responses.batch(part)
        assert batch.responses is not None
        fitted = self.fit(batch.responses)
        most = min(_PROBES, max(_PROBE_CELLS // fitted.directions[0].size, 1))
        stride = -(-len(self.responses) // most)
        chosen = (np.array(part) % stride == 0) & fitted.borrows.any(axis=1)
        probes = fitted.directions[chosen, 0]
        yield Measured(
            FirstPass(fitted._replace(directions=np.zeros((len(part), 0))), probes, batch.checksums)
        )

    def directions(self, values: Floats) -> Floats:
        """Those of `fit`, alone."""
        if not self._factorised or has_gaps(values).any():
            return self.fit(values, tested=False).directions
        return self.leading.unit_residuals(self._residuals(values)[1])[:, None]

    def fit(self, values: Floats, tested: bool = True) -> Fitted:
        """Some responses, each a row of `values`. Unless `tested`, only the unfitted get scores."""
        by_kernel = has_gaps(values) | (not self._factorised)
        if not by_kernel.any():
            return self._by_projection(values)
        found = self._by_kernel(values[by_kernel], tested)
        if by_kernel.all():
            return found
        return _interleaved(self._by_projection(values[~by_kernel]), found, by_kernel)

    def _by_projection(self, values: Floats) -> Fitted:
        """Least squares on complete rows: one factorisation serves every response."""
        coordinates, residuals = self._residuals(values)
        estimate = coordinates @ np.array([own.coordinates for own in self.geometries]).T
        estimate += self._origins(values) * self.focus.lines[:, 0]
        status = np.tile(self.focus.status, (len(values), 1))
        estimate[np.isin(status, (Status.COLLINEAR, Status.CONSTANT))] = np.nan
        status[~residuals.any(axis=1)] = Status.PERFECT_FIT
        unknown = np.full(status.shape, np.inf)
        wald = Estimates(estimate, unknown, unknown, status, np.zeros(status.shape))
        sides, correlations, directions = self._spread(self.geometries, residuals)
        scores, n = np.full((*status.shape, 2), np.nan), np.full(len(values), len(self._sample))
        parts = wald, status == Status.OK, sides, np.zeros(len(values)), scores, correlations
        return self._judged(Fitted(*parts, n, values.min(axis=1), directions), values)

    def _by_kernel(self, values: Floats, tested: bool) -> Fitted:
        sample, count, shape = self._sample, len(values), (len(values), len(self.focus.lines))
        block, level = Block.of([range(len(self._fitter.columns))] * count), np.zeros(count)
        if self.geometries:
            [(fits, _, rows, _)] = self._fitter.run(block, None, values, by_row=True)
            usable = fits.ok.reshape(shape).any(axis=1, keepdims=True)
            curvatures = np.where(usable, rows.curvatures, sample.weights)
            residuals = -ratio(np.where(usable, rows.slopes, 0.0), np.sqrt(curvatures))
            weighted = self.geometries[0].reweighted(curvatures)
            counts = curvatures if sample.family.counts_events and not sample.family.proportions else None
            geometries = [own.under(*weighted) for own in self.geometries]
            sides, correlations, directions = self._spread(geometries, residuals, counts)
            level = np.log(curvatures.mean(axis=1))
        else:
            fits = self._fitter.fit(block, directions=True, responses=values)
            directions = fits.directions.reshape(*shape, -1)
            sides = Sides._make([*np.zeros((4, *shape, 2)), np.zeros(shape)])
            correlations = _cosines(directions[:, self.focus.tested])
        present, known = ~np.isnan(values), np.nan_to_num(values)
        means = np.repeat(ratio(known @ sample.repeats, present @ sample.repeats), shape[1])
        wald = Estimates._make(own.reshape(shape) for own in estimates(fits, sample, self.variance, means))
        scored = self._needs_score(fits).reshape(shape)
        scores = np.full((*shape, 2), np.nan)
        for line, test in enumerate(self._score_tests if scored.any() else ()):
            own = np.flatnonzero(scored[:, line] & (tested | (wald.status[:, line] != Status.OK)))
            its_wald = Estimates(*(field[own, line] for field in wald))
            scores[own, line], by_score = test.of_responses(values[own], its_wald)
            # Had the outcomes fallen otherwise, a separated response would have an interval. So it counts.
            unfitted = its_wald.status != Status.OK
            directions[own[unfitted], line % directions.shape[1]] = by_score[unfitted]
        borrows = (wald.status == Status.OK) & ~scored & bool(self.geometries)
        if borrows.any():
            most = limit_for_skewness(np.full(len(means), np.inf), fits, sample, means).reshape(shape)
            wald = wald._replace(df=np.where(borrows, most, wald.df))
        n = (present[:, sample.firsts] @ sample.repeats[sample.firsts]).astype(np.int64)
        parts = wald, borrows, sides, level, scores, correlations
        return self._judged(Fitted(*parts, n, np.fmin.reduce(values, axis=1), directions), values)

    def _needs_score(self, fits: Fits) -> Booleans:
        sample = self._sample
        if self.variance != "guarded" or not (sample.family.counts_events or sample.binary):
            return np.zeros(len(fits.status), bool)
        few = sample.binary | ((fits.effective_events < _FEWEST_EVENTS) & (not sample.family.proportions))
        return np.isin(fits.status, NO_ESTIMATE) | (fits.ok & few)

    def _spread(
        self, geometries: list[Geometry], residuals: Floats, counts: Floats | None = None
    ) -> tuple[Sides, Floats, Floats]:
        influences = [own.influences(residuals) for own in geometries]
        by_line = [own.sides(residuals, its, counts) for own, its in zip(geometries, influences, strict=True)]
        sides = Sides(*(np.stack(field, axis=1) for field in zip(*by_line, strict=True)))
        directions = Geometry.leading(geometries).unit_residuals(residuals)[:, None]
        if len(self.focus.tested) == 1:
            return sides, np.ones((len(residuals), 1, 1)), directions
        return sides, _cosines(np.stack([influences[j] for j in self.focus.tested], axis=1)), directions

    def _judged(self, fitted: Fitted, values: Floats) -> Fitted:
        """Flag the lines that have no spread to borrow with, and the responses that are just constant."""
        wald, sides = fitted.wald, fitted.sides
        pooled = sides.expected.sum(axis=2) * length_of(fitted.directions) ** 2 / self._sample.n_units
        spread = (sides.observed.sum(axis=2) > _PERFECT * pooled) & (sides.df > 0).all(axis=2)
        status = np.where(fitted.borrows & ~spread, Status.PERFECT_FIT, wald.status)
        flagged = np.flatnonzero((status != Status.OK).any(axis=1))
        constant = flagged[np.fmax.reduce(values[flagged], axis=1) == fitted.lowest[flagged]]
        status[constant], fitted.scores[constant] = Status.CONSTANT, np.nan
        usable = status == Status.OK
        wald = wald._replace(status=status, std_error=np.where(usable, wald.std_error, np.inf))
        return fitted._replace(wald=wald, borrows=fitted.borrows & usable)

    def _residuals(self, values: Floats) -> tuple[Floats, Floats]:
        """The responses less their `_origins`: in the design's basis, and as weighted residuals."""
        sample, basis = self._sample, self._projection.basis
        scaled = values - self._origins(values)
        if sample.offset.any():
            scaled -= sample.offset
        if sample.weighted:
            scaled *= self._projection.root_weights
        coordinates = scaled @ basis.T
        residuals = np.subtract(scaled, coordinates @ basis, out=scaled)
        left = ratio(length_of(residuals), length_of(values)) ** 2
        faint = np.flatnonzero(left <= _PERFECT_IN_SINGLE)
        with np.errstate(over="ignore"):
            single = (values[faint].astype(np.float32) == values[faint]).all(axis=1)
        residuals[faint[single | (left[faint] <= _PERFECT)]] = 0.0
        return coordinates, residuals

    def _origins(self, values: Floats) -> Floats:
        """Subtracting a response's own first value is exact, so that a large mean costs no precision."""
        return values[:, :1] * self.responses.design.intercept

    @property
    def _sample(self) -> Sample:
        return self.responses.design.sample

    @property
    def _factorised(self) -> bool:
        return bool(self.geometries) and self.responses.fitter.linear

    @cached_property
    def _projection(self) -> Projection:
        design = self.responses.design
        return Projection(design.columns, design.sample.weights, design.intercept)

    @cached_property
    def _fitter(self) -> Fitter:
        fitter = self.responses.fitter
        return replace(fitter, covered=np.zeros(len(fitter.columns), bool), declared=self.focus.lines)

    @cached_property
    def _score_tests(self) -> list[ResponseScores]:
        return ResponseScores.of_focus(self.responses.design, self.focus)


def _cosines(vectors: Floats) -> Floats:
    directions = ratio(vectors, length_of(vectors)[..., None]).astype(float)
    return directions @ directions.mT


def _interleaved(first: Any, second: Any, from_second: Booleans) -> Any:
    """Two records' entries, put back in the order that they were taken from."""
    if isinstance(first, tuple):
        return type(first)(*(_interleaved(*pair, from_second) for pair in zip(first, second, strict=True)))
    whole = np.empty((len(from_second), *first.shape[1:]), first.dtype)
    whole[~from_second], whole[from_second] = first, second
    return whole
