"""The uniform-in-model C-condition, on the results of `posi` and `screen`."""

from collections.abc import Hashable, Mapping

from ..execution import Runner
from ..inference.marginal import Marginals
from ..inference.submodels import Submodels


class HasCondition:
    """What a result must supply for its condition to be checked."""

    _runner: Runner
    variance: str

    @property
    def critical_value(self) -> float:
        raise NotImplementedError

    def _model_sets(self) -> Mapping[Hashable, Submodels | Marginals]:
        """The models, under None, and again under the name of each other form of the response."""
        raise NotImplementedError

    def _condition_facts(self) -> dict[str, str]:
        """The summary's lines on the condition."""
        return {}
