"""A study's response and options as a `Sample`, with the rows arranged as the kernels need them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import InputError
from ..losses import Family
from ..models import Sample, need_of_single_rows, repeated
from ..tables import Kept, Response
from .effects import with_absorbed, with_strata_as_effects
from .options import RowOptions
from .response import code_response, code_survival, refuse_bare_proportions, split_trials
from .units import as_matched, cluster_fields, is_matched, serial_blocks, strata_codes, with_strata_as_units


def build_sample(
    family: Family, response: Response, name: str, options: RowOptions, kept: Kept, index: pd.Index
) -> Sample:
    """One row for each of the kept ones, in the caller's order."""
    _check_pairing(family, "time" in response)
    given = options.columns
    strata = strata_labels = start = stop = None
    if options.strata:
        strata, strata_labels = strata_codes([kept.part_of(column) for column in options.strata])
    if family.survival:
        y, event, stop, start = code_survival(response)
    else:
        y, event = code_response(response["y"], family)
        if family.proportions and "trials" not in given and "weights" not in given:
            refuse_bare_proportions(y, name)

    repeats = np.ones(len(y)) if kept.counts is None else kept.counts.astype(float)
    prior, offset = options.numbers("weights", kept, 1.0), options.numbers("offset", kept, 0.0)
    prior /= prior.max()
    sample = Sample(
        family=family,
        response=name,
        y=np.array(y),
        weights=_averaging_one(prior * repeats, repeats),
        offset=offset,
        repeats=repeats,
        rows=kept.rows,
        index=index if len(kept.rows) == len(index) else index.take(kept.rows),
        counts=kept.counts,
        **cluster_fields([kept.part_of(column) for column in options.clusters]),
        serial=options.serial is not None,
        chosen_blocks=isinstance(options.serial, bool | np.bool_),
        strata=strata,
        strata_labels=strata_labels,
        start=start,
        stop=stop,
        weight_function=options.weight_function,
        weights_name=given["weights"].name if "weights" in given else None,
        weighted=options.weight_function is not None or bool(prior.min() < 1),
        has_offset=bool(offset.min() < offset.max()),
        event=event,
        dropped=kept.dropped,
        missing=kept.missing,
    )
    return with_absorbed(sample, [kept.part_of(column) for column in options.absorb], options.absorb_names)


def arrange(sample: Sample, options: RowOptions, kept: Kept, repeat_up_to: float) -> Sample:
    """Split trials, repeat tallies that need it or add up to at most `repeat_up_to`, sort, and form units."""
    if "trials" in options.columns:
        sample = _by_outcome(sample, options.numbers("trials", kept, 1.0))
    need = need_of_single_rows(sample)
    if need or sample.n <= repeat_up_to:
        sample = repeated(sample, need or "a permutation test")
    if sample.stop is not None:  # running sums need falling times, with censored rows first at a tie
        sample = sample.take(np.lexsort((sample.y, -sample.stop, sample.stratum)))
    elif is_matched(sample):
        sample = as_matched(sample).take(np.argsort(sample.stratum, kind="stable"))
    if options.serial is not None:
        codes, labels = serial_blocks(sample.n, options.serial)
        sample = replace(sample, clusters=codes[sample.places], cluster_labels=labels)
    return with_strata_as_effects(with_strata_as_units(sample), options.strata_names)


def _averaging_one(weights: Floats, repeats: Floats) -> Floats:
    return weights * (repeats.sum() / weights.sum())


def _by_outcome(sample: Sample, trials: Floats) -> Sample:
    """Each row as its successes and its failures."""
    order, y, outcomes = split_trials(sample.y, trials)
    halves = sample.take(order)
    repeats = halves.repeats * outcomes
    weights = _averaging_one(halves.weights * outcomes, repeats)
    return replace(halves, y=y, repeats=repeats, weights=weights)


def _check_pairing(family: Family, survival: bool) -> None:
    if family.survival and not survival:
        raise InputError(
            "Cox regression needs a survival response: pt.Surv(time, event), or 'Surv(time, event) ~ ...'."
        )
    if survival and not family.survival:
        raise InputError(f"A Surv response needs family='cox', not {family.name!r}.")
