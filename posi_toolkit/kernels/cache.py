"""Numba's disk cache, sealed against damage: loading corrupt machine code would crash the process."""

import contextlib
import hashlib
import pickle
from typing import Any

from numba.core.serialize import dumps


class _SealedFiles:
    """Stands in for one function's cache files. An entry that fails its digest is compiled again."""

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def save(self, key: Any, compiled: Any) -> None:
        # The key goes inside too, because two processes can give one file name to different entries.
        payload = dumps((key, compiled))
        with contextlib.suppress(OSError):  # a full disk costs only the next start's time
            self._files.save(key, (hashlib.sha256(payload).digest(), payload))

    def load(self, key: Any) -> Any:
        try:
            digest, payload = self._files.load(key) or (None, b"")
            if digest != hashlib.sha256(payload).digest():
                return None
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None
        own_key, compiled = pickle.loads(payload)
        return compiled if own_key == key else None


def with_disk_cache(compiled: Any) -> Any:
    """Keep a Numba function's machine code between runs, if there is a writable folder."""
    try:
        compiled.enable_caching()
    except RuntimeError:
        return compiled
    compiled._cache._cache_file = _SealedFiles(compiled._cache._cache_file)
    return compiled
