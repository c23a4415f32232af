"""Error rates and hits of `screen_responses` on the logarithms of unfiltered counts, many of them zero.

    python -m benchmarks.log_counts

There are 3,000 negative binomial responses. A tenth change fourfold in the replicates with effects.
"""

import numpy as np
import pandas as pd

import posi_toolkit as pt

from .responses import ALPHA, discovered, limma

RESPONSES, NULLS, WITH_EFFECTS = 3000, 300, 10
# The groups' sizes, the median log mean, the spread of the log depths, and the counts' dispersion.
CELLS = [
    ("tuning", (4, 4), 0, 0.1, 0.1),
    ("tuning", (6, 6), 0, 0.1, 0.1),
    ("tuning", (20, 20), 0, 0.1, 0.1),
    ("tuning", (5, 15), 0, 0.4, 0.1),
    ("held out", (5, 5), -1, 0.2, 0.3),
    ("held out", (7, 7), 1, 0.05, 0.04),
    ("held out", (8, 8), 2, 0.3, 0.2),
    ("held out", (4, 9), 0.5, 0.25, 0.05),
    ("held out", (12, 12), -0.5, 0.15, 0.2),
]


def hits(rng, effect, sizes, level, unevenness, dispersion):
    """Whether there is a hit by Bonferroni's bound, then the number by FDR: ours, and limma's."""
    group = np.repeat([0, 1], sizes)
    effects = effect * (np.arange(RESPONSES) < RESPONSES // 10) * rng.choice([-1, 1], RESPONSES)
    depths = rng.lognormal(0, unevenness, (len(group), 1))
    means = depths * np.exp(rng.normal(level, 2.5, RESPONSES) + group[:, None] * effects)
    Y = np.log2((rng.poisson(means * rng.gamma(1 / dispersion, dispersion, means.shape)) + 0.5) / depths)
    result = pt.screen_responses(Y, "~ group", data=pd.DataFrame({"group": group}), n_resamples=0)
    null = np.ones((len(group), 1))
    both = result.to_frame().p_value, limma(Y, null, np.c_[null, group])
    return [own.min() <= ALPHA / RESPONSES for own in both] + [discovered(own).sum() for own in both]


if __name__ == "__main__":
    print("| Group | Sizes | FWER | limma | Hits by FDR | limma |\n|---|---|---|---|---|---|")
    for role, *cell in CELLS:
        rng = np.random.default_rng(1)
        errors = 100 * np.mean([hits(rng, 0.0, *cell) for _ in range(NULLS)], axis=0)[:2]
        found = np.mean([hits(rng, np.log(4), *cell) for _ in range(WITH_EFFECTS)], axis=0)[2:]
        figures = [f"{own:.1f}" for own in errors] + [f"{own:.0f}" for own in found]
        print(f"| {role} | {cell[0][0]} v {cell[0][1]} | {' | '.join(figures)} |", flush=True)
