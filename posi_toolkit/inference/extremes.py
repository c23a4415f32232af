"""An allowance for extreme rows or clusters that the sample may lack.

Where a few units hold most of what is known about some coefficient, the population has such units, and
probably others that were not drawn. They move the targets, and leave no trace in a standard error.
docs/calibration.md states the rule, and what it cannot cover.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, is_measured
from ..engine import QUICK, Fitter
from ..models import Block, Design, Sample
from .estimates import Estimates

# How many times the effective units the units may number when nothing is heavy: in a column, and in a fit.
_ORDINARY_ROWS, _ORDINARY_CLUSTERS = (6.0, 10.0), (4.0, 4.0)
_AMPLE = 200  # effective units past which the allowance would be under 1%
_PER_ROW, _PER_CLUSTER, _MOST = 2.2, 2.8, 1.6


def allowances(design: Design, fitter: Fitter, probes: Block) -> Floats:
    """The factor for each column's simultaneous intervals, judged from the models in `probes`."""
    sample, found = design.sample, np.ones(len(design.names))
    fitter = fitter if fitter.declared is None else replace(fitter, covered=fitter.needed, declared=None)
    if sample.two_way:
        ways = (
            design.with_sample(clusters=own, second_clusters=None)
            for own in (sample.clusters, sample.second_clusters)
        )
        return np.max([allowances(own, Fitter.of(own, fitter.covered), probes) for own in ways], axis=0)
    n_units = sample.repeats.sum() if sample.clusters is None else sample.n_units
    in_columns, in_fits = _ORDINARY_ROWS if sample.clusters is None else _ORDINARY_CLUSTERS
    heavy, few = np.zeros(len(found), bool), min(n_units / in_columns, _AMPLE)
    for j in np.unique(probes.members[fitter.covered[probes.members]]):
        # A column of two values has no more extreme ones to miss.
        heavy[j] = is_measured(design.columns[j]) and _effective_units(design.columns[j], sample) < few
    if sample.serial or not heavy.any():
        return found
    fits = replace(fitter, tolerance=QUICK).fit(probes)
    effective = fits.effective_units[heavy[fits.column] & fits.ok]
    excess = 1 / effective.min(initial=np.inf) - in_fits / n_units
    rate = _PER_ROW if sample.clusters is None else _PER_CLUSTER
    found[fitter.covered & is_measured(design.columns)] = np.clip(1 + rate * excess, 1.0, _MOST)
    return found


def _effective_units(column: Floats, sample: Sample) -> float:
    """How many units of equal spread would be as concentrated as the column's."""
    centred = column - np.average(column, weights=sample.repeats)
    squares, counts = (centred / np.abs(centred).max()) ** 2, sample.repeats
    if sample.clusters is not None:
        squares = np.bincount(sample.clusters, squares * counts)
        counts = np.ones(len(squares))
    return float((squares @ counts) ** 2 / (squares**2 @ counts))


def widened(found: Estimates, allowance: Floats) -> Estimates:
    """Some estimates, with their allowances in their standard errors."""
    return found._replace(std_error=found.std_error * allowance)
