"""What the rest of the package needs to know about a family."""

from enum import Enum, auto

import numpy as np

from ..arrays import Floats


class Dispersion(Enum):
    """How the pooled variance estimates the ratio of Var l' to l''."""

    PEARSON = auto()  # the mean of l'^2 / l'', for a canonical link
    RATIO = auto()  # sum l'^2 / sum l''
    ONE = auto()


class Family:
    """A kind of regression: a `SingleIndex` loss, or a likelihood that compares rows within sets."""

    name = ""
    curvature: float | None = None  # a kappa with |l'''| <= kappa l'' everywhere, if one is known
    convex = True
    dispersion = Dispersion.RATIO
    unit_dispersion = False  # whether variance="model" takes the dispersion to be 1
    in_response_units = False  # whether eta has the response's units, and not a link's
    profiles_dispersion = False  # whether, with a dispersion other than 1, it still has a likelihood
    proportions = False  # whether the response is binary, or a share of trials
    counts_events = False  # whether the response counts events, which may be rare
    survival = False  # whether the response is a time to an event, and the sets are risk sets
    weighs_risk_sets = False  # whether it has the paper's H1 or H2
    conditional = False  # whether rows are compared within sets, so that there are no intercepts
    boundaries: tuple[float, ...] = ()  # the responses that only an infinite predictor fits: least first
    biased_by_groups = True  # whether an intercept for each of many small groups biases the slopes

    def mean(self, eta: Floats) -> Floats:
        """The prediction on the response's scale."""
        return eta

    @property
    def missing_bound(self) -> str:
        """Why nothing can be certified for the family, or "" if something can."""
        return "the loss has no curvature bound; pass curvature= to Loss" if self.curvature is None else ""

    @property
    def checkable(self) -> bool:
        """Whether the data have any say in the C-condition: the loss has a bound, and is not quadratic."""
        return self.curvature != 0 and not self.missing_bound

    def curvature_near(self, eta: Floats, y: Floats, reach: Floats) -> Floats | float:
        """A bound on |l'''| / l'' for each row of a convex loss, while its predictor stays within `reach`."""
        return np.inf if self.curvature is None else self.curvature

    def deviance(self, loss: Floats, least: float, y: Floats, weights: Floats) -> Floats:
        """Minus twice the log likelihood at each total loss, up to a constant, with R's dispersion.

        `least` is what rounding leaves of a perfect fit's loss. The weights add up to the observations.
        """
        return 2 * loss if self.unit_dispersion else weights.sum() * np.log(np.maximum(loss, least))

    def __repr__(self) -> str:
        return self.name
