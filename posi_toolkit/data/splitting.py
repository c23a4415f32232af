"""A study in two parts: one to screen, and one for the model of the features that are kept."""

from collections.abc import Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..errors import InputError, warn
from ..models import Design, Encoder, Term
from ..tables import Features, as_numbers, as_table, digest, finite_numbers, name_index, refuse_duplicates
from .study import Study


def split_counts(study: Study, fraction: float, seed: int) -> tuple[Integers, Integers]:
    """How many observations of each of the caller's rows go to each part."""
    sample = study.design().sample
    counts = np.ones(len(sample), np.int64) if sample.counts is None else sample.counts
    if sample.counts is not None and sample.clusters is None:
        drawn = np.random.default_rng(seed).binomial(counts, fraction)
    else:
        units = sample.shuffled_units(seed)
        drawn = np.where(units < round(fraction * (units.max() + 1)), counts, 0)
    rows, length = sample.rows[sample.firsts], len(study.index)
    first, total = (np.bincount(rows, own[sample.firsts], length).astype(int) for own in (drawn, counts))
    rest = total - first
    if not (first.any() and rest.any()):
        raise InputError(f"fraction={fraction:g} leaves one part of the sample empty. Choose one nearer 0.5.")
    return first, rest


def with_features(study: Study, rest: Integers, names: Sequence[Hashable]) -> tuple[Design, int, Integers]:
    """The design of the `rest` with some features, and the terms within them, after the covariates.

    Also returns the number of covariates, and the checksums of the features that are plain numbers.
    """
    part = study.take(rest)
    design = part.design()
    features = part.features(design)
    chosen = features.labels.names.get_indexer(name_index(names)).tolist()
    within = (j for own in chosen if own in features.lower for j in features.lower[own].features)
    kept = list(dict.fromkeys([*chosen, *within]))
    values = [features.read(j, j + 1) for j in kept]
    if len(incomplete := np.unique(design.sample.rows[np.isnan(np.vstack(values)).any(axis=0)])):
        warn(
            f"Left out {len(incomplete):,} of the second part's {np.count_nonzero(rest):,} rows, "
            "for missing values in the kept features."
        )
        if len(incomplete) == np.count_nonzero(rest):
            raise InputError(
                "No row of the second part has all of the kept features. Impute them, or keep fewer."
            )
        return with_features(study, np.where(np.isin(np.arange(len(rest)), incomplete), 0, rest), names)
    plain = [own for j, own in zip(kept, values, strict=True) if features.direct[j]]
    checksums = digest(np.vstack([design.columns[:0], *plain])[:, design.sample.caller_rows])[0]
    return _extended(design, features, kept, np.vstack(values)), len(design.terms), checksums


def _extended(design: Design, features: Features, kept: list[int], values: Floats) -> Design:
    """The features' columns go before those of any strata, as those of all terms do."""
    first, labels = len(design.names) - len(design.strata_columns), features.labels
    names, terms = list(design.names[:first]), []
    for j, name in zip(kept, labels.names[kept].tolist(), strict=True):
        own, within = labels.levels.get(j, (name,)), features.lower[j].features if j in features.lower else ()
        parts = frozenset([name, *labels.names[list(within)]])
        terms.append(Term(name, tuple(range(len(names), len(names) + len(own))), parts, j in labels.levels))
        names += own
    for column, name in zip(values, names[first:], strict=True):
        finite_numbers(column, name)
    refuse_duplicates(every_name := (*names, *design.names[first:]))
    columns, strata = np.insert(design.columns, [first], values, axis=0), range(len(names), len(every_name))
    encoder = _Encoder(design.encoder, len(design.terms), terms)
    design = replace(design, columns=columns, names=every_name, strata_columns=tuple(strata))
    return replace(design, terms=(*design.terms, *terms), encoder=encoder)


@dataclass(frozen=True, eq=False)
class _Encoder:
    """Codes new rows: the covariates, then the kept features, which are found by name."""

    covariates: Encoder
    first: int  # the first feature's position among the terms
    features: list[Term]

    @property
    def levels(self) -> Mapping[Hashable, pd.Index]:
        return self.covariates.levels

    def __call__(self, data: Any, terms: Container[int] | None = None) -> tuple[Floats, pd.Index]:
        columns, index = self.covariates(data, terms)
        table, parts = as_table(data, "The new data"), list[Floats]()
        for position, term in enumerate(self.features, self.first):
            if terms is not None and position not in terms:
                parts.append(np.zeros((len(term.columns), len(index))))
            elif term.categorical:
                raise InputError(
                    f"The kept feature {term.name!r} is a factor, which a split cannot code in new data. "
                    "To predict, run posi on the inference_rows with the kept features."
                )
            else:
                [place] = table.locate([term.name], "The new data")
                parts.append(as_numbers(table.column(place), term.name))
        return np.insert(columns, [self.features[0].columns[0]], np.vstack(parts), axis=0), index
