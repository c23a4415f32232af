"""Holds BLAS to one thread while any call runs, since its sums depend on its number of threads."""

import functools
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _unlimited() -> list[str]:
    return [library.filepath for library in _libraries().lib_controllers if library.num_threads != 1]


def _limit(paths: list[str], stack: ExitStack) -> None:
    stack.enter_context(_libraries().select(filepath=paths).limit(limits=1))


class _SharedLimit:
    """A process-wide limit that lasts from the first call's start to the last call's end.

    Only the thread that set such a limit can lift it, so a thread of its own does both.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users and (paths := _unlimited()):
                holder, limit = self._undo.enter_context(ThreadPoolExecutor(1)), ExitStack()
                self._undo.callback(lambda: holder.submit(limit.close).result())
                holder.submit(_limit, paths, limit).result()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


_shared_limit = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared_limit.reset)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Limit BLAS for the process, and also for this thread where a library's limits are per thread."""
    with _shared_limit, ExitStack() as own:
        if paths := _unlimited():
            _limit(paths, own)
        yield
