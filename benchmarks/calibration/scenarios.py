"""The cells of the study. Rules are tuned on the groups "tuning" and "hard", and judged on the others."""

import zlib
from typing import NamedTuple

import numpy as np


class Cell(NamedTuple):
    """One scenario at one sample size. `populations.py` and `real.py` define the words."""

    group: str
    task: str
    family: str
    design: str
    response: str
    rows: str
    n: int

    @property
    def name(self) -> str:
        return " ".join(map(str, self[1:]))

    @property
    def slow(self) -> bool:
        """Whether the cell gets half the replicates: screens with many separated features take long."""
        return self.task == "screen" and self.group in ("hard", "crossed")

    def generator(self, seed: int) -> np.random.Generator:
        """A stream of the cell's own, so that it gives the same result when run alone."""
        return np.random.default_rng([seed, zlib.crc32(self.name.encode())])


# task, family, design, response, rows, sample sizes
_SCENARIOS = """
subsets gaussian normal    right      independent 60 200 1000
subsets gaussian normal    unequal    independent 60 1000
subsets gaussian skewed    unequal    independent 60 200 1000
subsets gaussian skewed    right      independent 60 200
subsets gaussian rare      skewed     independent 200 1000
subsets gaussian skewed    curved     independent 200 1000
focus   gaussian normal    curved     independent 60 200
focus   gaussian rare      unequal    independent 60 200
subsets binomial normal    right      independent 60 200 1000
subsets binomial skewed    skewed     independent 200 1000
subsets binomial rare      curved     independent 200
focus   binomial normal    unequal    independent 60 200
subsets probit   skewed    unequal    independent 200
subsets probit   normal    curved     independent 60 1000
subsets poisson  skewed    unequal    independent 60 200 1000
subsets poisson  normal    right      independent 60 1000
focus   poisson  normal    skewed     offset      200
subsets poisson  rare      curved     independent 200
subsets negbin   rare      right      independent 200
subsets negbin   normal    unequal    independent 60 1000
subsets gamma    normal    skewed     independent 60 1000
subsets gamma    skewed    right      independent 200
subsets cox      skewed    right      independent 60 200 1000
subsets cox      normal    unequal    independent 60 1000
focus   cox      normal    curved     independent 200
subsets cox      rare      curved     independent 200
subsets gaussian normal    unequal    precision   200 1000
subsets gaussian skewed    curved     sampling    200
subsets binomial normal    right      sampling    200 1000
subsets poisson  normal    unequal    sampling    200 1000
subsets gaussian normal    right      clusters    120 300 1000
subsets gaussian normal    unequal    uneven      120 300 1000
subsets poisson  skewed    right      uneven      300
subsets binomial normal    right      clusters    120 1000
focus   gaussian rare      right      uneven      120 300
focus   cox      normal    right      clusters    300
subsets gaussian normal    right      ar0.8       200 1000
subsets gaussian normal    right      ar0.5       200 1000
focus   binomial normal    right      ar0.5       200
focus   poisson  normal    right      ar0.8       200 1000
subsets gaussian boston    medv       independent 100 500
subsets binomial birthwt   low        independent 200
subsets gaussian nmes      hospital   independent 300
subsets gaussian affairs   affairs    independent 300
subsets poisson  nmes      visits     independent 300
subsets gamma    cps       wage       independent 200
subsets cox      pbc       death      independent 200
subsets gaussian guns      violent    states      1173
screen  gaussian normal    right      independent 60 200
screen  gaussian normal    right      covariates  60 1000
screen  gaussian subgroup  unequal    covariates  60 200
screen  gaussian subgroup  unequal    independent 60 500
screen  gaussian skewed    unequal    independent 60 200
screen  gaussian skewed    unequal    covariates  60 200
screen  gaussian rare      skewed     covariates  60 500
screen  gaussian rare      skewed     independent 60 200
screen  gaussian skewed    strong     independent 60
screen  binomial normal    strong     covariates  200
screen  binomial normal    right      independent 60 200
screen  binomial normal    right      covariates  60
screen  binomial rare      skewed     independent 500
screen  binomial rare      skewed     covariates  200
screen  binomial spread    skewed     independent 60 200
screen  probit   rare      right      independent 200
screen  poisson  skewed    skewed     covariates  60 200
screen  poisson  rare      right      independent 200
screen  poisson  normal    skewed     offset      60
screen  negbin   skewed    unequal    offset      200
screen  gamma    rare      right      independent 200
screen  gamma    normal    unequal    covariates  60
screen  cox      skewed    right      covariates  60 200
screen  cox      rare      right      independent 60 200
screen  gaussian normal    right      sampling    200
screen  gaussian normal    right      clusters    300
screen  binomial tissue    permuted   independent 189
screen  cox      dlbcl     permuted   independent 240
screen  gaussian nci60     permuted   independent 64
screen  binomial nci60     permuted   independent 64
"""

# Rare events, matched sets, many coefficients, persistent series and extreme units. Rules are tuned on these.
_HARD = """
screen  binomial sparse    scarce     independent 2000
screen  cox      sparse    scarce     independent 2000
screen  poisson  sparse    scarce     offset      2000
screen  binomial factor    scarce     independent 600
screen  binomial gaps      right      covariates  500
screen  gaussian normal    right      ar0.98      200 1000
subsets gaussian normal    right      ar0.95      200 1000
subsets binomial normal    right      pairs       300
one40   binomial normal    right      independent 200
one60   binomial normal    right      independent 200
one40   cox      normal    right      independent 200
one80   cox      normal    right      independent 200
subsets huber    normal    right      independent 200
subsets cox      pbc-tame  death      independent 200
subsets gaussian guns-tame violent    states      1127
"""

# The same kinds crossed with the families. These were fixed before the rules for them, and inform none.
_CROSSED = """
screen  binomial sparse    scarce     covariates  1000
screen  binomial sparse    scarce     sampling    1000
screen  binomial sparse    scarce     clusters    1000
screen  binomial skewed    scarce     offset      1000
screen  probit   sparse    scarce     covariates  1000
screen  poisson  sparse    scarce     sampling    1000
screen  poisson  sparse    skewed     clusters    1000
screen  negbin   sparse    scarce     covariates  1000
screen  gamma    sparse    right      sampling    1000
screen  gaussian sparse    skewed     sampling    1000
screen  cox      skewed    scarce     covariates  1000
screen  cox      sparse    scarce     sampling    1000
screen  cox      gaps      right      covariates  300
screen  poisson  gaps      skewed     covariates  300
screen  gaussian gaps      unequal    independent 100
screen  poisson  factor    scarce     independent 600
screen  cox      factor    scarce     independent 600
screen  gaussian factor    skewed     independent 200
screen  binomial rare      right      pairs       200
screen  binomial normal    right      sets5       200
screen  cox      normal    right      pairs       200
screen  gaussian normal    right      clusters    80
screen  binomial normal    right      ar0.9       500
screen  poisson  normal    right      ar0.95      1000
focus   binomial rare      scarce     independent 1000
focus   poisson  rare      scarce     offset      1000
focus   cox      rare      scarce     independent 1000
focus   binomial rare      scarce     clusters    1000
focus   negbin   sparse    right      independent 300
focus   binomial rare      scarce     sampling    1000
focus   binomial skewed    curved     sets5       300
focus   cox      normal    right      pairs       1000
focus   poisson  normal    right      pairs       100
focus   binomial normal    right      ar0.95      1000
focus   cox      normal    right      ar0.9       500
focus   gamma    normal    right      ar0.98      1000
focus   huber    skewed    skewed     independent 100
one30   binomial normal    steep      independent 200
one30   probit   normal    steep      independent 300
one20   binomial normal    scarce     independent 1500
one50   cox      skewed    steep      independent 200
one40   poisson  normal    skewed     independent 150
one40   gamma    normal    right      independent 150
one30   binomial normal    steep      clusters    400
"""


def _cells(scenarios: str, *groups: str) -> list[Cell]:
    """A cell for each sample size of each line. The lines go to the groups in turn."""
    return [
        Cell(groups[position % len(groups)], *words[:5], int(n))
        for position, words in enumerate(map(str.split, scenarios.strip().splitlines()))
        for n in words[5:]
    ]


CELLS = _cells(_SCENARIOS, "tuning", "held out") + _cells(_HARD, "hard") + _cells(_CROSSED, "crossed")
