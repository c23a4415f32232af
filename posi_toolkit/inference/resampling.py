"""The settings of a call that resamples."""

from typing import Any, NamedTuple

from ..checks import check_choice, check_share, check_whole
from ..runtime import Runner
from .critical import order_for
from .multipliers import draw_seed
from .variance import VARIANCES

_MAX_RESAMPLES = 1_000_000


class Resampling(NamedTuple):
    """Checked. One `seed` gives every draw, wherever the `runner` makes it."""

    variance: str
    level: float
    n_draws: int
    seed: int
    runner: Runner

    @classmethod
    def of(
        cls, variance: Any, level: Any, n_resamples: Any, rng: Any, runner: Runner, optional: bool = False
    ) -> "Resampling":
        """Read the arguments of `posi`. If the draws are `optional`, there may be none."""
        n_draws = check_whole("n_resamples", n_resamples, most=_MAX_RESAMPLES)
        if n_draws or not optional:
            order_for(level, n_draws)
        variance, level = check_choice("variance", variance, VARIANCES), check_share("level", level)
        return cls(variance, level, n_draws, draw_seed(rng), runner)
