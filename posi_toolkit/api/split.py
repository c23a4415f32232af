"""`split_posi`: screen on one part of the sample, then `posi` on the rest."""

from collections.abc import Container, Hashable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..checks import is_whole
from ..data import Design, Features, Sample, Term, build_screen
from ..data.records import Encoder
from ..data.rows import Rows
from ..data.tables import Table, as_table, refuse_duplicates
from ..data.vectors import as_numbers, finite_numbers
from ..errors import InputError, warn
from ..execution import Runner
from ..inference.critical import check_resamples
from ..inference.splitting import shuffled_units
from ..losses import Family, as_family
from ..models import MAX_MODELS, Collection
from ..results.split import SplitResult
from .arguments import callers_variables, draw_seed
from .posi import sweep_collection
from .screen import screen


def split_posi(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    family: str | Family = "gaussian",
    adjust: Any = None,
    keep: int = 10,
    fraction: float = 0.5,
    max_size: int | None = None,
    intercept: bool = True,
    weights: Any = None,
    offset: Any = None,
    trials: Any = None,
    counts: Any = None,
    cluster: Any = None,
    serial: bool | int = False,
    strata: Any = None,
    variance: str = "guarded",
    level: float = 0.95,
    n_resamples: int = 2000,
    rng: Any = None,
    n_jobs: int | None = None,
    executor: Any = None,
    progress: bool = True,
) -> SplitResult:
    """From many features to a multivariable model: `screen` some rows, and run `posi` on the others.

    The split is random and keeps clusters whole; a series is cut into an earlier and a later part. The
    intervals hold for every model of the kept features. They do not survive trying several splits, so
    fix `rng` before looking.

    Parameters
    ----------
    X, y, data, family, adjust, intercept, weights, offset, trials, counts, cluster, serial, strata, variance
        As in `screen`, except that `weights` cannot be a function. The `adjust` terms are in every model.
        The observations of a row with `counts` are shared between the parts.
    keep : int
        How many of the strongest features go on. An interaction brings the terms within it.
    fraction : float
        The share of the rows, or clusters, that is screened.
    max_size, level, n_resamples, rng, n_jobs, executor, progress
        As in `posi`.

    Returns
    -------
    SplitResult
        A `PosiResult` that also has `screen`, `kept`, `screen_rows` and `inference_rows`.

    Examples
    --------
    >>> import numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 2000))
    >>> result = pt.split_posi(X, X[:, 5] - X[:, 9] + rng.normal(size=300), keep=4, rng=0)
    >>> table = result.conf_int(result.select("bic"))
    >>> sorted(table.index[table.p_adjusted < 0.05])
    ['x5', 'x9']
    """
    runner, seed, n_draws = (
        Runner(n_jobs, executor, progress),
        draw_seed(rng),
        check_resamples(n_resamples, level),
    )
    _check(keep, fraction, weights, max_size)
    shared = {"family": as_family(family), "adjust": adjust, "intercept": intercept, "offset": offset}
    shared |= {"weights": weights, "trials": trials, "cluster": cluster, "serial": serial, "strata": strata}
    context, name = callers_variables(), _column_name(counts, data)
    whole = build_screen(X, y, data, counts=counts, context=context, **shared)[0].sample
    first, rest = _parts(whole, as_table(X if data is None else data, "X").length, fraction, seed)

    def only(part: Integers) -> Table:
        """One part's counts. They keep their name, so that a formula's `.` omits it."""
        return as_table(part, "counts") if name is None else Table(pd.DataFrame({name: part}))

    running: dict[str, Any] = {"n_jobs": n_jobs, "executor": executor, "progress": progress}
    running |= {"variance": variance, "level": level, "n_resamples": n_draws, "rng": seed}
    screened = screen(X, y, data=data, counts=only(first), **shared, **running)
    kept = screened._strongest(keep)
    if not len(kept):
        raise InputError(
            "No feature could be tested on the first part. Raise fraction, or check the features."
        )

    design, features = build_screen(X, y, data, counts=only(rest), context=context, **shared)
    within = [j for own in kept.tolist() if own in features.lower for j in features.lower[own].features]
    kept = pd.unique(np.array([*kept, *within]))
    incomplete = np.unique(design.sample.rows[np.isnan(_read(features, kept)).any(axis=0)])
    if len(incomplete):
        warn(
            f"Left out {len(incomplete):,} of the second part's {np.count_nonzero(rest):,} rows, "
            "for missing values in the kept features."
        )
        rest[incomplete] = 0
        if not rest.any():
            raise InputError(
                "No row of the second part has all of the kept features. Impute them, or keep fewer."
            )
        design, features = build_screen(X, y, data, counts=only(rest), context=context, **shared)
    full = _with_features(design, features, kept)
    collection = Collection(full, max_size=max_size, always=[term.name for term in design.terms])
    result = sweep_collection({None: full}, collection, seed + 1, n_draws, runner, level, variance, False)
    parts = {field.name: getattr(result, field.name) for field in fields(result)}
    return SplitResult(
        **parts,
        screen=screened,
        kept=features.names[kept].tolist(),
        screen_rows=np.flatnonzero(first),
        inference_rows=np.flatnonzero(rest),
    )


def _check(keep: Any, fraction: Any, weights: Any, max_size: Any) -> None:
    if not is_whole(keep) or keep < 1:
        raise InputError(f"keep must be a whole number of features, 1 or more, not {keep!r}.")
    if max_size is None and keep > np.log2(MAX_MODELS):
        raise InputError(f"keep={keep} gives more than {MAX_MODELS:,} models. Keep fewer, or set max_size.")
    if not isinstance(fraction, float | np.floating) or not 0 < fraction < 1:
        raise InputError(f"fraction must lie strictly between 0 and 1, such as 0.5, not {fraction!r}.")
    if callable(weights):
        raise InputError("weights must be one number a row here, not a function.")


def _column_name(counts: Any, data: Any) -> Hashable | None:
    """The column of `data` that the counts are, if any."""
    if data is None or counts is None:
        return None
    table = as_table(data, "data")
    rows = Rows(table, "data", table)
    column = rows.column(counts, "counts")
    return column.name if rows.is_in_data(column) else None


def _parts(sample: Sample, length: int, fraction: float, seed: int) -> tuple[Integers, Integers]:
    """How many observations of each of the caller's rows go to each part."""
    counts = np.ones(len(sample), np.int64) if sample.counts is None else sample.counts
    if sample.counts is not None and sample.clusters is None:
        drawn = np.random.default_rng(seed).binomial(counts, fraction)
    else:
        units = shuffled_units(sample, seed)
        drawn = counts * (units < round(fraction * (units.max() + 1)))
    first, rest = (
        np.bincount(sample.rows[sample.firsts], own[sample.firsts], length).astype(np.int64)
        for own in (drawn, counts - drawn)
    )
    if not (first.any() and rest.any()):
        raise InputError(f"fraction={fraction:g} leaves one part of the sample empty. Choose one nearer 0.5.")
    return first, rest


def _read(features: Features, kept: Integers) -> Floats:
    return np.vstack([features.read(j, j + 1) for j in kept.tolist()])


def _with_features(design: Design, features: Features, kept: Integers) -> Design:
    """The covariates' design with the kept features as further terms."""
    names, terms = list(design.names), list(design.terms)
    for j, name in zip(kept.tolist(), features.names[kept].tolist(), strict=True):
        own = features.levels.get(j, (name,))
        within = features.lower[j].features if j in features.lower else ()
        parts = frozenset([name, *features.names[list(within)]])
        terms.append(Term(name, tuple(range(len(names), len(names) + len(own))), parts, j in features.levels))
        names += own
    refuse_duplicates(pd.Index(names, tupleize_cols=False))
    columns = np.vstack([design.columns, _read(features, kept)])
    for values, name in zip(columns, names, strict=True):
        finite_numbers(values, name)
    encoder = (
        None
        if design.encoder is None
        else _Encoder(design.encoder, len(design.terms), terms[len(design.terms) :])
    )
    return replace(design, columns=columns, names=tuple(names), terms=tuple(terms), encoder=encoder)


@dataclass(frozen=True, eq=False)
class _Encoder:
    """Codes new rows: the covariates, then the kept features, which are found by name."""

    covariates: Encoder
    first: int  # the first feature's position among the terms
    features: list[Term]

    def __call__(self, data: Any, terms: Container[int] | None = None) -> tuple[Floats, pd.Index]:
        columns, index = self.covariates(data, terms)
        table, parts = as_table(data, "The new data"), [columns]
        for position, term in enumerate(self.features, self.first):
            if terms is not None and position not in terms:
                parts.append(np.zeros((len(term.columns), len(index))))
            elif term.categorical:
                raise InputError(
                    f"The kept feature {term.name!r} is a factor, which a split cannot code in new data. "
                    "To predict, run posi on the inference_rows with the kept features."
                )
            else:
                parts.append(
                    as_numbers(table.column(table.locate([term.name], "The new data")[0]), term.name)
                )
        return np.vstack(parts), index
