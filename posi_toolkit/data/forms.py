"""Other forms of the response, such as its logarithm."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import InputError
from ..losses import SingleIndex
from ..models import Design, Sample, once_each, repeated
from ..tables import Column, as_table
from .response import code_response


def response_forms(design: Design, responses: Any) -> dict[Hashable, Design]:
    """The design under None, and a copy for each transformation of its response."""
    forms: dict[Hashable, Design] = {None: design}
    if responses is None:
        return forms
    sample = design.sample
    if not isinstance(sample.family, SingleIndex) or sample.has_trials:
        raise InputError("responses= does not apply to Cox models, matched sets or trials. Leave it out.")
    if (
        not isinstance(responses, Mapping)
        or not all(map(callable, responses.values()))
        or {None, sample.response} & {*responses}
    ):
        raise InputError("responses must map new names to functions of the response, as in {'log': np.log}.")
    for name, transform in responses.items():
        y = _transformed(sample, transform, f"responses[{name!r}]")
        forms[name] = design.with_sample(y=y, response=str(name))
    return forms


@np.errstate(all="ignore")
def _transformed(sample: Sample, transform: Callable[..., Any], label: str) -> Floats:
    if sample.counts is not None and not isinstance(transform, np.ufunc):
        return once_each(_transformed(repeated(sample, label), transform, label), sample.counts, label)
    found = transform(sample.y.copy())
    if isinstance(found, pd.Series | pd.DataFrame) and _is_labelled(found, sample, transform):
        if not (found.index.is_unique and sample.index.isin(found.index).all()):
            raise InputError(
                f"{label} returned a Series whose index does not hold each analysed row's label once. "
                "Give it the data's index, or return an array in the order of its argument."
            )
        found = found.reindex(sample.index)
    table = as_table(np.atleast_1d(found) if np.isscalar(found) else found, label)
    if (table.length, table.width) != (len(sample), 1):
        raise InputError(f"{label} must give one finite number for each value of the response.")
    return code_response(Column(label, table.column(0)), sample.family)[0]


def _is_labelled(found: Any, sample: Sample, transform: Callable[..., Any]) -> bool:
    """Whether a result needs aligning. In ``pd.Series(y).rank()``, the index only numbers the array."""
    if found.index.equals(sample.index):
        return False
    numbered = found.index.equals(pd.RangeIndex(len(sample)))
    # Values that follow the array's order move with it.
    return not numbered or found.rank().equals(transform(sample.y[::-1].copy()).rank())
