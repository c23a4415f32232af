"""Choosing a model: criteria that score blocks of models, and rules that search a space with them."""

from .choose import SEARCHES, choose
from .criterion import Criterion
from .scorer import Scorer
