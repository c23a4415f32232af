"""From fits to errors, and from draws to critical values. It asks a family only for its declared traits."""

from .borrowing import Shape, borrow
from .critical import Maxima, order_for, pointwise_critical
from .estimates import Estimates, normal_scale, t_deviate
from .extremes import allowances, widened
from .joint import Hotelling, Joint, chi_deviate, whitener, whiteners
from .likeness import Likeness
from .matching import matched_units
from .moments import cross_products, sum_products, worthwhile
from .multipliers import Multipliers, draw_seed
from .one_model import OneModel, design_of_one
from .parameters import best_alpha
from .resampling import Resampling
from .rotations import MOST_ROTATED, Rotations
from .serial import Persistence
from .settle import settle_collection, settle_screen
from .sides import Geometry, Sides
from .stepdown import Exceedances, holm, oriented
from .units import shared_labels
from .variance import VARIANCES, estimates, guard, limit_by_events, limit_df, limit_for_skewness
