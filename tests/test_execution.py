"""The same numbers from any threads, processes or cluster, and calls that are safe wherever they are made."""

import _thread
import multiprocessing
import os
import signal
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import joblib
import numpy as np
import oracle
import pytest
from processes import ROOT, python

import posi_toolkit as pt
from posi_toolkit.arrays import blocks
from posi_toolkit.runtime import Runner, blas
from posi_toolkit.runtime import runner as execution


def numbers(**options):
    """Three jobs of several blocks each."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 5000))
    y = X[:, 0] + rng.normal(size=80)
    options |= {"n_resamples": 1000, "rng": 1}
    return np.concatenate(
        [
            pt.posi(X[:, :12], y, **options).null_distribution,
            pt.posi(X[:, :10], y > 0, family="binomial", **options).null_distribution,
            pt.screen(X, y > 0, family="binomial", **options)
            .to_frame()[["upper", "p_adjusted"]]
            .to_numpy()
            .ravel(),
        ]
    )


@pytest.fixture(scope="module")
def expected():
    return numbers(n_jobs=1)


def test_any_number_of_threads(expected):
    assert np.array_equal(numbers(n_jobs=3), expected)
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(numbers(executor=pool), expected)


def test_concurrent_calls(expected):
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda n_jobs: numbers(n_jobs=n_jobs), [1, 2, 2]):
            assert np.array_equal(found, expected)


@pytest.mark.skipif(not blas._libraries().lib_controllers, reason="Apple's Accelerate has no thread limit")
def test_overlapping_calls_restore_the_blas_threads(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    code = """
import threading, threadpoolctl
from posi_toolkit.runtime import single_threaded_blas
def threads(): return [library["num_threads"] for library in threadpoolctl.threadpool_info()]
before, inside, leave = threads(), threading.Event(), threading.Event()
def outlast():
    with single_threaded_blas():
        inside.set(), leave.wait()
other = threading.Thread(target=outlast)
with single_threaded_blas():
    other.start(), inside.wait()
during = threads()  # the first call has ended, and the other has not
leave.set(), other.join()
print(set(during), threads() == before)
"""
    assert python(code).communicate()[0].strip() == "{1} True"


def test_a_process_pool(expected):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert np.array_equal(numbers(executor=pool), expected)


class CountsCopies:
    """A job that notes each time it is pickled."""

    copies = 0

    def __call__(self, part):
        time.sleep(0.005)
        return part.start

    def __reduce__(self):
        CountsCopies.copies += 1
        return CountsCopies, ()


def exit_with_comparison(expected):
    os._exit(not np.array_equal(numbers(n_jobs=2), expected))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_fork_and_without_the_data_in_each_task(expected):
    child = multiprocessing.get_context("fork").Process(target=exit_with_comparison, args=(expected,))
    child.start()
    child.join(120)
    assert child.exitcode == 0
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        assert list(Runner(executor=pool).map(CountsCopies(), blocks(200, 1))) == list(range(200))
    assert 1 <= CountsCopies.copies <= 20  # usually 2, but a copy can reach a worker that was just served


def test_inside_joblib_workers():
    X, y = oracle.simulate("poisson")
    results = joblib.Parallel(2)(joblib.delayed(pt.posi)(X, y, family="poisson", rng=seed) for seed in (0, 1))
    assert results[1].conf_int().equals(pt.posi(X, y, family="poisson", rng=1).conf_int())


@pytest.fixture
def dask_cluster(monkeypatch):
    """Its memory manager drops spare copies twenty times a second, in place of every two seconds."""
    distributed, dask = pytest.importorskip("distributed"), pytest.importorskip("dask")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT), str(ROOT / "tests")]))
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        dask.config.set({"distributed.scheduler.active-memory-manager.interval": "50ms"}),
        distributed.LocalCluster(n_workers=0, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster, timeout=5) as client,
    ):
        yield cluster, client


def test_a_dask_cluster_that_starts_empty_and_loses_every_copy(expected, dask_cluster, monkeypatch):
    cluster, client = dask_cluster
    adaptive = cluster.adapt(minimum=0, maximum=2, interval="100ms", wait_count=10**6)
    assert not client.nthreads()
    assert np.array_equal(numbers(executor=client), expected)
    adaptive.stop()
    cluster.scale(2)
    client.wait_for_workers(2, timeout=60)

    CountsCopies.copies = 0
    assert list(Runner(executor=client).map(CountsCopies(), blocks(50, 1))) == list(range(50))
    assert CountsCopies.copies == 1

    def holders():
        tasks = list(cluster.scheduler.tasks.values())
        [job] = [task for task in tasks if not task.dependencies and task.who_has]
        return [worker.address for worker in job.who_has]

    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def kill_the_last_holder(submit, parts, ahead):
        """Both workers fetch the job. Once they are idle, the memory manager leaves it on one."""
        addresses = list(client.nthreads())
        begun = [submit(part, workers=[own]) for part, own in zip(parts, addresses, strict=False)]
        yield from (future.result() for future in begun)
        wait_until(lambda: len(holders()) == 1)
        killed.append(client.run(os.getpid)[holders()[0]])
        os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))
        yield from in_order(submit, parts[2:], ahead)

    X, y = oracle.simulate("binomial", n=400, p=11)
    local, killed, in_order = pt.posi(X, y, family="binomial", rng=0), [], execution._in_order
    monkeypatch.setattr(execution, "_in_order", kill_the_last_holder)
    remote = pt.posi(X, y, family="binomial", rng=0, executor=client)
    assert killed[0] not in client.run(os.getpid, on_error="ignore").values()
    assert np.array_equal(remote.null_distribution, local.null_distribution)


def test_an_interrupt_abandons_the_blocks_that_have_not_begun(request):
    # A process started in the background inherits a handler that ignores the signal.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    begun = []

    def job(part):
        begun.append(part)
        if part.start == 3:
            _thread.interrupt_main()
        return np.linalg.eigvalsh(np.eye(200))

    with pytest.raises(KeyboardInterrupt):
        list(Runner(2).map(job, blocks(10_000, 1)))
    assert len(begun) < 20


def test_the_bar_shows_on_long_runs_only(capsys, monkeypatch):
    X, y = oracle.simulate("binomial", p=10)
    pt.posi(X, y, family="binomial")
    for quiet_seconds, progress, shown in (3600, True, False), (0, False, False), (0, True, True):
        capsys.readouterr()
        monkeypatch.setattr(execution, "_QUIET_SECONDS", quiet_seconds)
        pt.posi(X, y, family="binomial", progress=progress)
        assert ("models" in capsys.readouterr().err) == shown


def test_no_bar_without_a_standard_error(monkeypatch):
    monkeypatch.setattr(execution, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", None)
    assert list(Runner(1).map(len, blocks(6, 2))) == [2, 2, 2]
