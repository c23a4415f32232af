"""The cells of the study. Scenarios alternate between the half that rules are tuned on and the other."""

import zlib
from typing import NamedTuple

import numpy as np


class Cell(NamedTuple):
    """One scenario at one sample size. `populations.py` and `real.py` define the words."""

    half: str
    task: str
    family: str
    design: str
    response: str
    rows: str
    n: int

    @property
    def name(self) -> str:
        return " ".join(map(str, self[1:]))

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

CELLS = [
    Cell(("tuning", "held out")[position % 2], *words[:5], int(n))
    for position, words in enumerate(map(str.split, _SCENARIOS.strip().splitlines()))
    for n in words[5:]
]
