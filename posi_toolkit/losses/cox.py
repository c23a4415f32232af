"""The Cox proportional hazards model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Floats
from ..checks import check_choice
from ..errors import InputError
from ..runtime import Portable
from .family import Dispersion, Family


class Cox(Family):
    """Cox regression by partial likelihood, ``family="cox"``. The response is a `Surv`.

    Parameters
    ----------
    ties : {"efron", "breslow"}
    event_weights, risk_weights : callable, optional
        The paper's H1 and H2. Each takes a DataFrame of the model's own covariates and returns one
        number a row. H1 (0 or more) weights a row's event, and H2 (above 0) its place in risk sets.

    Examples
    --------
    >>> import posi_toolkit as pt
    >>> pt.Cox(ties="breslow", event_weights=pt.leverage_weights)
    cox (breslow)
    """

    name = "cox"
    curvature = 1.0  # in the range of the linear predictor over a risk set
    dispersion = Dispersion.ONE
    unit_dispersion = True
    counts_events = True
    conditional = True
    survival = True

    def __init__(
        self,
        ties: str = "efron",
        event_weights: Callable[..., Any] | None = None,
        risk_weights: Callable[..., Any] | None = None,
    ) -> None:
        self.ties = check_choice("ties", ties, ("efron", "breslow"))
        if not all(function is None or callable(function) for function in (event_weights, risk_weights)):
            raise InputError(
                "event_weights and risk_weights must be functions of the covariates. "
                "For one fixed weight a row, pass weights= instead."
            )
        self.event_weights = None if event_weights is None else Portable(event_weights)
        self.risk_weights = None if risk_weights is None else Portable(risk_weights)
        self.weighs_risk_sets = bool(event_weights or risk_weights)
        self.name = f"cox ({ties})"

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)
