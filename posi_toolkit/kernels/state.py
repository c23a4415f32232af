"""What the fitting kernels are told, the buffers that they work in, and what they report.

Vectors over rows are padded to whole vector registers with rows of weight zero. Coefficients are
those of the standardised columns.
"""

from typing import Any, NamedTuple

from ..arrays import Booleans, Floats, Integers

# A coefficient's status.
OK, SEPARATED, COLLINEAR, CONSTANT, LEVERAGE_ONE, ONE_CLUSTER = range(6)
PERFECT_FIT, TOO_FEW_ROWS, TOO_FEW_CLUSTERS, NOT_CONVERGED = range(6, 10)

# The columns of a coefficient's row in the output table. The variances are described in influence.py.
ESTIMATE, STATUS, HC0, HC3, POOLED, INVERSE_HESSIAN, EFFECTIVE_UNITS, INFLUENTIAL_ROWS = range(8)
EFFECTIVE_EVENTS, DISPERSION, OBSERVATIONS, CURVED_ROWS, RANK, CLUSTERS, LOSS, N_FIELDS = range(8, 16)

# In `Columns.source`: the column gave way to its remainder, for being nearly collinear.
REPLACED = -2

MIN_CLUSTERS = 5  # with fewer, no variance of their sums can be trusted

# How the dispersion is estimated.
PEARSON, RATIO, UNIT = range(3)


class Problem(NamedTuple):
    """The settings that every model of a job shares."""

    derivative_loop: int
    value_loop: int
    parameter: float
    convex: bool
    quadratic: bool
    intercept: bool  # the first column of every model is all ones
    centred: bool
    has_offset: bool
    weighted: bool  # some weight is neither 0 nor 1
    dispersion: int
    with_loss: bool
    absorbed: bool  # some columns or fixed effects were projected out
    max_iterations: int
    tolerance: float  # on the last Newton step, in standard errors
    step_limit: float  # on that step's change to any linear predictor
    noise_floor: float  # the sum of squared slopes that rounding alone explains


class Models(NamedTuple):
    """Model m has the columns members[bounds[m]:bounds[m + 1]], and so for its contrasts."""

    members: Integers
    bounds: Integers
    extra: Floats  # the columns that are numbered after the shared ones
    observations: Floats  # y, the weights and the offset: once, or once for each model
    start: Floats  # by member; unless each model has its own observations, zero where some model lacks one
    reported: Booleans  # by member
    contrasts: Floats  # by place in the model
    contrast_bounds: Integers
    ranks: Integers  # of what was absorbed, by model


class Rows(NamedTuple):
    """One model's data, and the loss's derivatives at the current coefficients."""

    x: Floats
    order: Integers  # 0, 1, 2, ...
    y: Floats
    weight: Floats
    offset: Floats
    eta: Floats
    slope: Floats
    curve: Floats
    scratch: Floats
    totals: Floats


class Solver(NamedTuple):
    """Newton's state."""

    coef: Floats
    trial: Floats
    step: Floats
    gradient: Floats
    hessian: Floats  # lower triangle
    factor: Floats
    gross: Floats  # the Hessian's diagonal, before any cancellation
    reference: Floats  # what a pivot is compared with
    first_gross: Floats
    penalty: Floats  # added to the Hessian, for curved constraints; usually empty


class Start(NamedTuple):
    """The derivatives at the starting point, which successive models share but for their new columns."""

    slope: Floats
    curve: Floats
    totals: Floats
    gradient: Floats
    hessian: Floats


class Flaws(NamedTuple):
    """Directions in which the coefficients cannot be trusted, and the status that each gives."""

    directions: Floats
    causes: Integers
    filled: Integers  # how many there are, in its one entry


class Units(NamedTuple):
    """What turns a fit into influences and variances."""

    root_share: Floats  # 1 / sqrt(repeats)
    absorbed_leverage: Floats
    # A cell is the rows of a cluster that share a level of an absorbed factor. At its last row, this is
    # 1 / the level's curvature outside the cluster, and elsewhere 0.
    cell_weight: Floats
    inflation: Floats  # 1 / (1 - leverage)
    influence: Floats  # contrasts by units; the last row is reused when there are too few
    contrast: Floats
    bread: Floats
    inverse: Floats  # of the Hessian, with each entry below the diagonal doubled


class Clusters(NamedTuple):
    """Cluster g holds the rows members[bounds[g]:bounds[g + 1]]."""

    members: Integers
    bounds: Integers
    slack: float  # the share of a pivot within which the Hessian without a cluster is known
    scores: Floats  # coefficients by clusters
    shifts: Floats  # the same, for the one-step jackknife
    jackknife: Floats  # shaped as Units.influence
    hessian: Floats
    factor: Floats
    vectors: Floats


class RiskSets(NamedTuple):
    """Cox's risk sets, as running sums over rows sorted by falling time.

    A running sum starts each stratum with a zero, so row i of stratum s ends at slot i + s + 1.
    """

    efron: bool  # and some events are tied
    late_entry: bool
    strata: Integers  # the strata's bounds
    first_event: Integers  # each row is at risk from this event,
    last_event: Integers  # up to but not including this one
    event_rows: Integers
    ties: Integers  # the bounds of the groups of tied events
    through: Integers  # for each event, the slot after its tied events
    fraction: Floats  # Efron's share of the tied events to remove
    mass: Floats
    inverse_total: Floats
    hazard: Floats
    running: Floats
    risk: Floats
    start_risk: Floats
    start_inverse_total: Floats
    means: Floats  # coefficients by events
    between: Floats
    centred: Floats  # the covariates, less their mean over the risk sets that each row is in
    scores: Floats


class MatchedSets(NamedTuple):
    """Strata of 0/1 outcomes, each conditioned on its number of cases. Their rows lie together."""

    whole: bool  # every set lies within one cluster
    strata: Integers  # the sets' bounds
    repeats: Floats
    chances: Floats  # laid out in matched.py
    start_chances: Floats
    sums: Floats
    switching: Any  # complex, by row
    moments: Any  # complex: two vectors of coefficients
    between: Floats
    centred: Floats  # the covariates, less their set's mean
    scores: Floats


Sets = RiskSets | MatchedSets


class Columns(NamedTuple):
    """What is known of the standardised columns now in `Rows.x`."""

    source: Integers
    centre: Floats
    scale: Floats  # 0 for a constant column
