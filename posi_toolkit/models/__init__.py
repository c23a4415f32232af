"""What an analysis is: rows with a response, terms, and sets of models. No parsing and no fitting."""

from .block import Block
from .design import INTERCEPT, Design, Encoder
from .effects import Effects, Levels, straddles
from .listing import Listing
from .rules import allowing
from .sample import Sample
from .space import MAX_MODELS, Model, Space, Terms
from .tallies import need_of_single_rows, once_each, repeated, repeated_with, repetition
from .term import Term
