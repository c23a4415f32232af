"""A study of responses as their collection, with the settings that the data decide."""

from dataclasses import replace

from ..arrays import Floats, blocks
from ..data import Study, with_dummies, with_fewer_blocks
from ..engine import Fitter
from ..inference import Persistence
from ..models import Design
from ..sweep import Responses
from ..tables import Features
from .focus import least_squares, split_off

# Borrowing needs every observation as a row, and every fixed effect as a column. With more than these,
# there are plenty of degrees of freedom without it.
_MOST_REPEATED, _MOST_LEVELS, _MOST_DUMMY_CELLS = 2000, 200, 2**24
_CELLS = 2**22


def design_of_responses(study: Study) -> Design:
    """A weight function sees the same covariates for every response, so it is applied once."""
    design = study.design(repeat_up_to=_MOST_REPEATED)
    levels = 0 if design.sample.effects is None else design.sample.effects.n_levels
    if levels <= _MOST_LEVELS and levels * len(design.sample) <= _MOST_DUMMY_CELLS:
        design = with_dummies(design)
    return replace(design, sample=Fitter.of(design).sample_of(range(len(design.names))))


def responses_of(study: Study, design: Design, contrasts: Floats) -> Responses:
    """`contrasts` has a column for each reported coefficient."""
    features = study.features(design)
    if design.sample.chosen_blocks:
        lines = design.with_strata_intercepts(contrasts)
        design = with_fewer_blocks(design, min(_blocks_for(design, line, features) for line in lines))
    return Responses(design, features, contrasts)


def _blocks_for(design: Design, contrast: Floats, responses: Features) -> float:
    """As in `screen`, with the two factors of the score changing places."""
    others, column = split_off(design, contrast)
    if column.min() == column.max():  # a mean's column never forgets, and nor does a trend
        column = design.sample.places.astype(float)
    fitter = Fitter.of(least_squares(others, column))
    parts = blocks(len(responses.labels.names), _CELLS / len(column))
    values = (responses.read(part.start, part.stop) for part in parts)
    return Persistence(fitter, fitter.whole).blocks(values, has_constant=True)
