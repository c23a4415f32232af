"""`load`: a saved result."""

from typing import Any

from ..data import Recipe
from ..inference import Estimates, Maxima
from ..models import Space, Term
from ..runtime import single_threaded_blas
from ..screening import Outcome, Plan, Tests
from ..storage import read_record
from ..sweep import Lines
from ..tables import FeatureNames
from .condition import Condition
from .curve import Curve
from .fit import FitResult
from .model_tables import ModelTables
from .posi import PosiResult
from .report import Report
from .responses import ResponsesResult
from .restore import restore
from .screen import ScreenResult
from .simultaneous import SimultaneousResult
from .split import SplitResult

# All that a file can build. Their names and fields are the format: see docs/saving.md before changing one.
_RESULTS = Curve, FitResult, PosiResult, ResponsesResult, ScreenResult, SimultaneousResult, SplitResult
_PARTS = Condition, Estimates, FeatureNames, Lines, Maxima, ModelTables, Plan, Recipe, Report, Space, Term
_RECORDS = {kind.__name__: kind for kind in (*_RESULTS, *_PARTS, Outcome, Tests)}


def load(path: Any, data: Any = None, **arguments: Any) -> Any:
    """Open a result that `save` wrote, in this or any earlier release. It runs no code from the file.

    The result gives its summary, tables and plots at any level. Whatever refits needs the data.

    Parameters
    ----------
    path : str or Path
    data : table or pair, optional
        The table or AnnData that was analysed, or ``(X, y)``; for `screen_responses`, ``(Y, data)``. It is
        refused unless every analysed value is the same.
    **arguments
        Any others of the call that were arrays or functions, such as ``cluster=``. No file holds those.

    Returns
    -------
    FitResult, PosiResult, ScreenResult, SimultaneousResult or Curve

    Examples
    --------
    >>> import tempfile, numpy as np, posi_toolkit as pt
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 4))
    >>> y = X[:, 0] + rng.normal(size=200)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pt.posi(X, y, rng=0).save(path := f"{folder}/study.posi")
    ...     pt.load(path).conf_int(["x0", "x2"], level=0.9).shape, pt.load(path, data=(X, y)).select("bic")
    ((2, 8), ('x0',))
    """
    result = read_record(path, _RECORDS, _check_whole)
    if data is None and not arguments:
        return result
    with single_threaded_blas():
        return restore(result, data, arguments)


def _check_whole(result: Any) -> None:
    if not isinstance(result, _RESULTS):
        raise TypeError("it holds no result")
    repr(result)
