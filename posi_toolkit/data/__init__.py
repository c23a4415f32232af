"""A call's arguments, read once as a `Study`, and the designs that it gives on any of its rows."""

from .coefficients import read_combinations, read_matrix, read_reported, read_start, read_target
from .contrasts import pairwise, read_contrasts
from .design import check_scale, new_rows
from .effects import MOST_DESIGN_EFFECT, can_have_dummies, dummies_for, levels_of_new_rows, with_dummies
from .fitted import read_choice
from .inputs import Inputs, as_family
from .interact import interacting
from .leverage import leverage_weights
from .reading import read_screen, read_study
from .recipe import Recipe
from .responses import read_focus, read_responses, responses_again
from .splitting import split_counts, with_features
from .study import Study
from .subsets import subset_of, with_units_of
from .units import with_fewer_blocks
from .variants import WHOLE
