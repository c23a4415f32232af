"""Run a job's blocks on threads, an executor or a Dask cluster.

A job is a picklable callable that takes a range. Blocks are sized by the job, never by the number
of workers, and their results come back in order. So the numbers do not depend on who computes them.
"""

import functools
import os
import pickle
import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

import cloudpickle
from tqdm.auto import tqdm

from ..checks import check_flags, check_whole, is_whole
from ..errors import InputError
from .blas import single_threaded_blas

Result = TypeVar("Result")

_QUIET_SECONDS = 2.0
_REMOTE_TASKS_AHEAD = 256


def _run(job: Callable[[range], Result], block: range) -> Result:
    with single_threaded_blas():
        return job(block)


# On a worker of a plain executor: the last few jobs that it was sent.
_received: dict[str, Any] = {}


def _run_received(key: str, block: range, job: Callable[[range], Any] | None = None) -> tuple[Any] | None:
    """Run a block of a job that this worker holds. None asks for the job to be sent."""
    if job is not None:
        for old in list(_received)[:-1]:
            _received.pop(old, None)
        _received.setdefault(key, job)
    job = _received.get(key, job)
    return None if job is None else (_run(job, block),)


@dataclass(frozen=True)
class Runner:
    """Where a call's blocks run, and whether to show a progress bar."""

    n_jobs: int | None = None
    executor: Any = None
    progress: bool = True

    def __post_init__(self) -> None:
        check_flags(progress=self.progress)
        if not (self.n_jobs is None or (is_whole(self.n_jobs) and self.n_jobs == -1)):
            check_whole("n_jobs, unless it is None or -1 for all cores,", self.n_jobs, 1)
        if not (isinstance(self.executor, Executor | None) or hasattr(self.executor, "scatter")):
            raise InputError(
                f"executor must be a concurrent.futures.Executor or a Dask client, not {self.executor!r}."
            )

    def local(self) -> "Runner":
        """The same without the executor, which a result must not outlive or pickle."""
        return Runner(self.n_jobs, None, self.progress)

    @property
    def threads(self) -> int:
        if self.n_jobs is not None and self.n_jobs > 0:
            return self.n_jobs
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

    def map(
        self, job: Callable[[range], Result], parts: list[range], unit: str = "models"
    ) -> Iterator[Result]:
        """Yield job(part) for each part, in order, holding only a few results at a time."""
        with ExitStack() as stack:
            stack.enter_context(single_threaded_blas())
            if self.executor is None and min(self.threads, len(parts)) <= 1:
                results: Iterator[Result] = map(job, parts)
            elif self.executor is None:
                pool = ThreadPoolExecutor(self.threads)
                stack.callback(pool.shutdown, wait=False, cancel_futures=True)
                results = _in_order(lambda part: pool.submit(_run, job, part), parts, 2 * self.threads)
            elif isinstance(self.executor, Executor):
                results = self._on_executor(job, parts)
            else:
                results = self._on_dask(job, parts)
            if not self.progress or len(parts) < 2 or sys.stderr is None:
                yield from results
                return
            total = sum(map(len, parts))
            bar = tqdm(total=total, unit=f" {unit}", delay=_QUIET_SECONDS, leave=False, unit_scale=True)
            stack.enter_context(bar)
            for part, result in zip(parts, results, strict=True):
                bar.update(len(part))
                yield result

    def _on_dask(self, job: Callable[[range], Result], parts: list[range]) -> Iterator[Result]:
        """The job goes once, as a task. Scattered data would be lost with the last worker that held it."""
        import dask

        client = self.executor
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
            sent = client.submit(pickle.loads, cloudpickle.dumps(job), pure=False)
        ahead = max(_REMOTE_TASKS_AHEAD, 2 * sum(client.nthreads().values()))
        return _in_order(functools.partial(client.submit, _run, sent, pure=False), parts, ahead)

    def _on_executor(self, job: Callable[[range], Result], parts: list[range]) -> Iterator[Result]:
        """An executor cannot address its workers, so the job goes along only when a worker lacks it."""
        key, executor = uuid.uuid4().hex, self.executor

        def attempt(part: range) -> Result:
            found = executor.submit(_run_received, key, part).result()
            return (found or executor.submit(_run_received, key, part, job).result())[0]

        waiters = ThreadPoolExecutor(max(self.threads, getattr(executor, "_max_workers", 1)))
        try:
            yield from _in_order(lambda part: waiters.submit(attempt, part), parts, _REMOTE_TASKS_AHEAD)
        finally:
            waiters.shutdown(wait=False, cancel_futures=True)
            _received.pop(key, None)


def _in_order(submit: Callable[[range], Any], parts: list[range], ahead: int) -> Iterator[Any]:
    pending: deque[Any] = deque()
    try:
        for part in parts:
            pending.append(submit(part))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@dataclass
class Portable:
    """A value that pickles even if it is, or holds, a lambda or a local function."""

    value: Any

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self.value)

    def __setstate__(self, state: bytes) -> None:
        self.value = pickle.loads(state)
