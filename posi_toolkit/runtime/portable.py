"""A user's functions on their way to another process."""

import pickle
from dataclasses import dataclass
from typing import Any

import cloudpickle


@dataclass
class Portable:
    """A value that pickles even if it is, or holds, a lambda or a local function."""

    value: Any

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self.value)

    def __setstate__(self, state: bytes) -> None:
        self.value = pickle.loads(state)
