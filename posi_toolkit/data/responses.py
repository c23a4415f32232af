"""The arguments of `screen_responses`: one design, many responses, and what is tested in each."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, blocks
from ..errors import InputError, listed
from ..losses import Family, PseudoHuber
from ..models import INTERCEPT, Design
from ..models.limits import MAX_COEFFICIENTS
from ..tables import (
    Column,
    Kept,
    Response,
    Rows,
    Table,
    as_numbers,
    as_table,
    is_annotated,
    name_index,
    refuse_duplicates,
)
from .annotated import with_annotations
from .coefficients import read_combinations
from .contrasts import pairwise
from .inputs import Inputs, as_family
from .options import RowOptions
from .reading import Reader
from .recipe import Recipe
from .study import FeatureSource, Study

MAX_RESPONSES = 1_000_000
_CELLS = 2**22


def read_responses(inputs: Inputs) -> Study:
    """X holds the responses, which become the study's features, and `adjust` is the design.

    The study's own response is a stand-in of their kind, on which the design alone can be judged.
    """
    family, design = as_family(inputs.family), inputs.adjust
    _check_family(family)
    if isinstance(inputs.X, str):
        raise InputError("Y must hold the responses in its columns. The formula comes second, as '~ group'.")
    inputs = with_annotations(inputs, "Y")
    table = _responses_of(inputs)
    if inputs.data is None and _is_constant(design):
        inputs = inputs._replace(data=np.empty((table.length, 0)))
    reader = Reader(inputs._replace(X=table, y=np.zeros(table.length)), "Y")
    if isinstance(design, str) and "~" in design:
        shared: Any = reader.parse(design, table.names.tolist() if table.named else [])
        if shared.response is not None:
            raise InputError(f"design={design!r} has a response, but those are in Y. Write it as '~ a + b'.")
        reader.intercept &= shared.intercept
        reader.rows.align(shared.data.index, shared.data.length, "data")
    else:
        shared = reader.adjust(design, "design")
    source = FeatureSource(table, np.arange(table.width), {})
    study = reader.study(table, shared, "design", MAX_COEFFICIENTS, source)

    stand_in = _stand_in(study, table)
    _weigh_by_trials(study.options)

    def respond(kept: Kept) -> Response:
        return {"y": kept.part_of(Column("each column of Y", stand_in))}

    withheld = tuple(name for name in study.recipe.withheld if name != "y")
    recipe = study.recipe._replace(withheld=withheld)
    return replace(
        study, response_name="each column of Y", respond=respond, response=respond(study.kept), recipe=recipe
    )


def _check_family(family: Family) -> None:
    if family.survival:
        raise InputError(
            "screen_responses has no Cox model, as a column of Y cannot hold both times and events. "
            "To test many features against one survival time, use pt.screen."
        )
    if isinstance(family, PseudoHuber) and family.scale is None:
        raise InputError("The responses share one loss, so give its scale, as in PseudoHuber(1.0).")


def _responses_of(inputs: Inputs) -> Table:
    Y = inputs.X
    if inputs.data is not None and isinstance(Y, list | pd.Index) and all(isinstance(own, str) for own in Y):
        data = as_table(inputs.data, "data")
        table = Rows(data, "data", data).named(list(Y), "Y")
    else:
        table = as_table(Y, "Y", "y")
    if not 0 < table.width <= MAX_RESPONSES:
        raise InputError(
            f"Y has {table.width:,} columns, but must have from 1 to {MAX_RESPONSES:,} responses, with a row "
            "for each sample."
        )
    refuse_duplicates(table.names if table.named else [])
    if not table.numeric.all():
        raise InputError(
            f"Every response must be numeric or boolean, but Y holds {listed(table.names[~table.numeric])}. "
            "Convert such columns, or move them to data=."
        )
    return table


def _weigh_by_trials(options: RowOptions) -> None:
    """A row stays one unit, however many trials it has: samples differ by more than their trials explain."""
    if (trials := options.columns.pop("trials", None)) is not None:
        weights = options.columns.get("weights", Column(trials.name, np.ones(1)))
        product = as_numbers(trials.values, trials.name) * as_numbers(weights.values, weights.name)
        options.columns["weights"] = Column(weights.name, product)


def _stand_in(study: Study, table: Table) -> Floats:
    """Noise in the family's range. For outcomes that are 0 or 1, it has both in every stratum."""
    noise = np.random.default_rng(0).uniform(0.25, 0.75, table.length)
    if not study.family.proportions:
        return noise
    rows = study.kept.rows
    parts = blocks(table.width, _CELLS / table.length)
    weighted = bool({"trials", "weights"} & {*study.options.columns})
    if weighted and any(
        ((own > 0) & (own < 1)).any() for own in (table.read(np.array(part), rows) for part in parts)
    ):
        return noise
    strata = pd.Series(study.options.strata[0].values[rows] if study.options.strata else 0 * rows)
    noise[rows] = strata.groupby(strata, observed=True).cumcount() % 2
    return noise


def read_focus(design: Design, focus: Any, contrasts: Any) -> pd.DataFrame:
    """What is tested: a labelled row for each combination of the design's reported coefficients."""
    names = [design.names[j] for j in design.reported_columns]
    if isinstance(contrasts, str) and contrasts == "pairwise":
        chosen = _focus_coefficients(design, focus, names)
        columns = {design.names.index(name) for name in chosen}
        differences = pairwise(design, [term for term in design.terms if {*term.columns} <= columns])
        spanned = design.has_constant  # otherwise a coefficient is a level's mean, and no difference
        focus, contrasts = None, {name: {name: 1.0} for name in chosen if spanned} | differences
    if contrasts is not None:
        if focus is not None:
            raise InputError("focus and contrasts each say what to test. Give only one of them.")
        labels, matrix = read_combinations(contrasts, names, "contrasts")
        if isinstance(labels, pd.RangeIndex):
            labels = name_index(f"contrast {j + 1}" for j in labels)
    else:
        chosen = _focus_coefficients(design, focus, names)
        labels, matrix = name_index(chosen), np.eye(len(names))[[names.index(name) for name in chosen]]
    if not len(matrix) or not matrix.any(axis=1).all():
        raise InputError(f"Each contrast, or the focus, needs at least one of the coefficients {names}.")
    refuse_duplicates(labels)
    return pd.DataFrame(matrix, labels, name_index(names))


def _focus_coefficients(design: Design, focus: Any, names: list[Hashable]) -> list[Hashable]:
    terms = {term.name: [design.names[j] for j in term.columns] for term in design.terms}
    if focus is None:
        if len(terms) > 1 or not names:
            raise InputError(f"Say which term to test, with focus=. The design has {list(terms)}.")
        focus = next(iter(terms), INTERCEPT)
    known = {name: [name] for name in names} | terms
    wanted = list(focus) if isinstance(focus, list | pd.Index | np.ndarray) else [focus]
    if isinstance(focus, tuple) and focus not in known:
        wanted = list(focus)
    for name in wanted:
        if not pd.api.types.is_hashable(name) or name not in known:
            raise InputError(
                f"focus names {name!r}, but the design's terms are {list(terms)}, and its coefficients "
                f"{listed(names, 12)}."
            )
    return list(dict.fromkeys(coefficient for name in wanted for coefficient in known[name]))


def responses_again(recipe: Recipe, data: Any, given: Mapping[str, Any]) -> Study:
    """The study of a saved call. `data` is its table or its AnnData, or the pair of Y and its table."""
    names = {"Y": "X", "design": "adjust"}
    given = {names.get(name, name): value for name, value in given.items()}
    if isinstance(data, tuple | list) and len(data) == 2:
        given["X"], data = data
        if "adjust" in recipe.withheld and "adjust" not in given:
            given["adjust"] = data
    elif "X" in recipe.withheld and "X" not in given and not is_annotated(data):
        raise InputError("The file does not hold the responses. Pass data=(Y, samples), or (Y, None).")
    if "adjust" in recipe.withheld and "adjust" not in given:
        raise InputError("The file does not hold the call's design. Pass it to load, as in design=....")
    if data is None and _is_constant(recipe.arguments.get("adjust")):
        given["adjust"] = recipe.arguments["adjust"]
    return read_responses(recipe.again(data, given)[0])


def _is_constant(design: Any) -> bool:
    return isinstance(design, str) and design.replace(" ", "") == "~1"
