"""`simultaneous`: one family of intervals and tests over any fits."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..arrays import Integers
from ..errors import InputError, listed
from ..inference import Resampling
from ..models import Design
from ..results import FitResult, SimultaneousResult, needed
from ..runtime import Runner
from ..sweep import Separate


def simultaneous(
    fits: Mapping[Hashable, FitResult] | Sequence[FitResult],
    focus: Any = None,
    *,
    level: float = 0.95,
    n_resamples: int = 2000,
    rng: Any = None,
) -> SimultaneousResult:
    """Intervals that hold at once over several fits, with Romano and Wolf's step-down p-values.

    The fits may differ in family, formula and rows. Rows are matched by their index, and clusters by their
    labels, so the family pays only for as many separate questions as it asks. It must be settled before
    looking at the results.

    Parameters
    ----------
    fits : mapping from name to FitResult, or list
        Each keeps its own variance. All have the same clusters, or none has any.
    focus : name, list of names or mapping, optional
        The terms or coefficients to cover, in each fit that has them; or a mapping from each fit's name to
        its own. By default, every coefficient but the intercept.
    level, n_resamples, rng
        As in `posi`.

    Returns
    -------
    SimultaneousResult

    Examples
    --------
    >>> import numpy as np, pandas as pd, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> trial = pd.DataFrame({"arm": np.arange(300) % 2, "visits": rng.poisson(3, 300)})
    >>> trial["weight"] = rng.normal(size=300) - trial.arm
    >>> weight = pt.fit("weight ~ arm", data=trial)
    >>> visits = pt.fit("visits ~ arm", data=trial, family="poisson")
    >>> table = pt.simultaneous({"weight": weight, "visits": visits}, focus="arm", rng=0).to_frame()
    >>> (table.p_adjusted < 0.05).to_dict()
    {('weight', 'arm'): True, ('visits', 'arm'): False}
    """
    run = Resampling.of("guarded", level, n_resamples, rng, Runner(n_jobs=1, progress=False))
    named = _named(fits)
    models = {name: needed(own._model, f"the influences of the fit {name!r}") for name, own in named.items()}
    covered = _covered({name: own.design for name, own in models.items()}, focus)
    collections = [Separate(name, model, covered[name]) for name, model in models.items()]
    return SimultaneousResult._of(collections, [own.variance for own in named.values()], run)


def _named(fits: Any) -> dict[Hashable, FitResult]:
    if isinstance(fits, FitResult):
        return {0: fits}
    named = dict(
        fits.items()
        if isinstance(fits, Mapping | pd.Series)
        else enumerate(fits)
        if is_list_like(fits)
        else ()
    )
    if not named:
        raise InputError("fits must be a list of results of pt.fit, or a mapping from names to them.")
    for name, own in named.items():
        if not isinstance(own, FitResult):
            raise InputError(
                f"fits[{name!r}] is a {type(own).__name__}, not a result of pt.fit. Fit it with that."
            )
    return named


def _covered(designs: Mapping[Hashable, Design], focus: Any) -> dict[Hashable, Integers]:
    """The columns of each fit that `focus` names."""
    if isinstance(focus, Mapping):
        if focus.keys() != designs.keys():
            raise InputError(f"focus must have an entry for just the fits {listed(list(designs), 12)}.")
        return {name: _covered({name: design}, focus[name])[name] for name, design in designs.items()}
    wanted = None if focus is None else list(focus) if is_list_like(focus) else [focus]
    found, unknown = {}, dict.fromkeys(wanted or ())
    for name, design in designs.items():
        known: dict[Hashable, tuple[int, ...]] = {
            design.names[column]: (column,) for column in design.reported_columns.tolist()
        }
        terms = {term.name: term.columns for term in design.terms}
        default = terms or known
        known |= terms
        columns = [j for own in (default if wanted is None else wanted) for j in known.get(own, ())]
        if not columns:
            raise InputError(f"focus names nothing in the fit {name!r}, which has {listed(list(known), 12)}.")
        found[name] = np.array(list(dict.fromkeys(columns)))
        unknown = {own: None for own in unknown if own not in known}
    if unknown:
        raise InputError(f"focus holds {listed(list(unknown))}, which no fit has as a term or a coefficient.")
    return found
