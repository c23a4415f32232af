"""The buffers that one thread fits models in."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Integers, aligned_zeros, by_group, padded
from ..kernels.state import Clusters, Columns, Flaws, MatchedSets, RiskSets, Rows, Sets, Solver, Start, Units
from ..losses import ConditionalLogit, Cox
from ..models import Sample


class Workspace(NamedTuple):
    """In the order that `fit_models` takes them. After a call they describe the last model."""

    rows: Rows
    sets: Sets | None
    clusters: Clusters | None
    solver: Solver
    units: Units
    flaws: Flaws
    columns: Columns
    at_start: Start


# The first fields of `RiskSets`, which depend on the times alone.
RiskIndex = tuple[bool, bool, Integers, Integers, Integers, Integers, Integers, Integers]
RowIndex = tuple[RiskIndex | None, tuple[Integers, Integers, float] | None]


def _index_risk_sets(sample: Sample, efron: bool) -> RiskIndex:
    """Locate each event's risk set in the running sums over the sorted rows."""
    assert sample.stop is not None
    stratum, strata = sample.stratum.astype(np.int64), sample.stratum_bounds
    events = np.flatnonzero(sample.y > 0)
    starts_tie = np.r_[True, (np.diff(sample.stop[events]) != 0) | (np.diff(stratum[events]) != 0)]
    ties = np.r_[np.flatnonzero(starts_tie), len(events)]
    through = np.repeat((events + stratum[events])[ties[1:] - 1] + 1, np.diff(ties))
    first_event = np.searchsorted(through, np.arange(len(sample)) + stratum, "right")
    last_event = stratum_ends = np.searchsorted(events, strata[1:])[stratum]
    if sample.start is not None:
        # One integer key sorts by stratum, then by falling time.
        ranks = np.unique(-np.r_[sample.start, sample.stop], return_inverse=True)[1]
        start_keys, stop_keys = ranks.reshape(2, -1) + stratum * len(ranks)
        last_event = np.searchsorted(stop_keys[events], start_keys)
    tied, late = len(ties) <= len(events), bool((last_event < stratum_ends).any())
    # Unsigned indices spare the kernels a check for negative ones.
    rows, bounds, slots = (indices.astype(np.uint32) for indices in (events, ties, through))
    return efron and tied, late, strata, first_event, last_event, rows, bounds, slots


def index_rows(sample: Sample) -> RowIndex:
    """Where the rows of each risk set and each cluster are."""
    family, clusters = sample.family, None if sample.clusters is None else (*by_group(sample.clusters), 0.0)
    return _index_risk_sets(sample, family.ties == "efron") if isinstance(family, Cox) else None, clusters


def allocate(sample: Sample, index: RowIndex, k: int, kept: int, penalty: Floats | None) -> Workspace:
    """Buffers for models of up to k columns, which keep the influences of `kept` contrasts."""
    n, length, (risk_index, cluster_index) = len(sample), padded(len(sample)), index
    y, weight, offset, eta, slope, curve, scratch, root_share, absorbed, cell, inflation = aligned_zeros(
        11, length
    )
    root_share[:] = 1.0
    root_share[:n] = sample.repeats**-0.5
    if sample.family.conditional and sample.strata is not None and cluster_index is not None:
        absorbed[:n] = np.bincount(sample.strata, sample.repeats)[sample.strata] == 1  # singletons
    x = aligned_zeros(k, length)
    rows = Rows(x, np.arange(k), y, weight, offset, eta, slope, curve, scratch, np.zeros(2))

    coef, trial, step, gradient, gross, reference, first_gross = np.zeros((7, k))
    contrast, bread, centre, scale = np.zeros((4, k))
    hessian, factor, inverse = np.zeros((3, k, k))
    penalty = np.zeros((0, 0)) if penalty is None else np.array(penalty, order="C")
    solver = Solver(coef, trial, step, gradient, hessian, factor, gross, reference, first_gross, penalty)
    flaws = Flaws(np.zeros((4 * k + 1, k)), np.zeros(4 * k + 1, np.int64), np.zeros(1, np.int64))

    clusters, unit_length = None, length
    if cluster_index is not None:
        unit_length = padded(len(cluster_index[1]) - 1)
        scores, shifts = aligned_zeros(2, k, unit_length)
        jackknife, (hessian, factor) = aligned_zeros(kept, unit_length), np.zeros((2, k, k))
        clusters = Clusters(*cluster_index, scores, shifts, jackknife, hessian, factor, np.zeros((6, k)))
    influence = aligned_zeros(kept, unit_length)
    units = Units(root_share, absorbed, cell, inflation, influence, contrast, bread, inverse)
    sets: Sets | None = None if risk_index is None else _allocate_risk_sets(risk_index, k, length)
    if isinstance(sample.family, ConditionalLogit):
        sets = _allocate_matched_sets(sample, k, length)
    start_slope, start_curve = aligned_zeros(2, length)
    at_start = Start(start_slope, start_curve, np.zeros(2), np.zeros(k), np.zeros((k, k)))
    columns = Columns(np.zeros(k, np.int64), centre, scale)
    return Workspace(rows, sets, clusters, solver, units, flaws, columns, at_start)


def _allocate_risk_sets(index: RiskIndex, k: int, length: int) -> RiskSets:
    _, late_entry, strata, _, _, event_rows, *_ = index
    events = padded(len(event_rows))
    fraction, mass, inverse_total, hazard = aligned_zeros(4, events)
    centred, scores = aligned_zeros(2, k, length)
    return RiskSets(
        *index,
        fraction=fraction,
        mass=mass,
        inverse_total=inverse_total,
        hazard=hazard,
        running=aligned_zeros(2 * events if late_entry else length + len(strata)),
        risk=aligned_zeros(length),
        start_risk=aligned_zeros(length),
        start_inverse_total=aligned_zeros(events),
        means=aligned_zeros(k, events),
        between=np.zeros((k, k)),
        centred=centred,
        scores=scores,
    )


def _allocate_matched_sets(sample: Sample, k: int, length: int) -> MatchedSets:
    same_set = np.diff(sample.stratum) == 0
    chances, start_chances = np.zeros((2, 5, len(sample)))
    centred, scores = aligned_zeros(2, k, length)
    return MatchedSets(
        whole=sample.clusters is not None and not np.diff(sample.clusters)[same_set].any(),
        strata=sample.stratum_bounds,
        repeats=np.array(sample.repeats, float),
        chances=chances,
        start_chances=start_chances,
        sums=np.zeros(4),
        switching=np.zeros(len(sample), complex),
        moments=np.zeros((2, k), complex),
        between=np.zeros((k, k)),
        centred=centred,
        scores=scores,
    )
