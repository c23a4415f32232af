"""With test="permutation", a response must also pass the permutation test of `screen`, turned round."""

import numpy as np

from ..arrays import Floats
from ..engine import Fitter
from ..inference import oriented
from ..sweep import Responses
from .focus import Focus, least_squares, split_off
from .null_model import NullModel
from .outcome import Plan
from .permutation import Permutation, obstacle_to_permuting
from .score import ScoreTest
from .screening import tie_allowance

_JITTER = 1e-7  # a batch within one group fits the focus exactly, which a null model would take for a flaw


class FocusPermutation:
    """What the other columns leave of each tested contrast's is permuted; a mean's has its signs flipped."""

    def __init__(self, responses: Responses, focus: Focus, plan: Plan) -> None:
        design = responses.design
        jitter = np.sin(np.arange(len(design.sample)) ** 2.0)
        self.side, self.tests = plan.side, list[tuple[Permutation, bool]]()
        for line in focus.tested[focus.status[focus.tested] == 0].tolist():
            others, column = split_off(design, focus.lines[line])
            fitter = Fitter.of(others := least_squares(others, column + _JITTER * column.std() * jitter))
            null = NullModel.of(fitter)
            test = ScoreTest(others, fitter, null) if null.usable[0] else None
            obstacle_to_permuting(responses, test, plan.test, plan.n_draws)
            flipped = bool(column.min() == column.max())
            self.tests.append((Permutation(others, null, plan.seed + line, plan.n_draws), flipped))

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        """Some responses' evidence and draws. With several contrasts, those of the largest."""
        evidence, draws = [], []
        for permutation, flipped in self.tests:
            units = permutation.residualise(values)
            score, damping = permutation.observed(units)
            score = np.nan_to_num(score * damping if flipped else score)
            evidence.append(oriented(score, self.side) - tie_allowance(values.shape[1]) * np.abs(score))
            draws.append(permutation.draws(units, damping)[flipped])
        return np.max(evidence, axis=0), draws[0] if len(draws) == 1 else np.abs(draws).max(axis=0)
