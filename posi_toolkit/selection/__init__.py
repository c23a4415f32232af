"""Choosing a model: criteria that score blocks of models, and rules that search a space with them."""

from .criterion import Criterion, Scorer
from .rules import SEARCHES, choose
