"""A call's arguments, read once as a `Study`, and the designs that it gives on any of its rows."""

from .coefficients import (
    read_combinations,
    read_constraints,
    read_matrix,
    read_reported,
    read_start,
    read_target,
)
from .fitted import read_choice
from .forms import response_forms
from .groups import with_fewer_blocks
from .inputs import Inputs
from .leverage import leverage_weights
from .new_rows import check_scale, new_rows
from .reading import read_screen, read_study
from .recipe import Recipe
from .splitting import split_counts, with_features
from .study import Study
