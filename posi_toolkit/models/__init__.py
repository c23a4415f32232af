"""Collections of models: their length, membership, and blocks made on demand."""

from .block import Block
from .collection import MAX_MODELS, Collection, Model

__all__ = ["MAX_MODELS", "Block", "Collection", "Model"]
