"""The same numbers from any threads, processes or cluster, and calls that are safe wherever they are made."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import oracle
import pytest

import posi_toolkit as pt
from posi_toolkit import execution
from posi_toolkit.execution import Runner, blocks

ROOT = Path(__file__).parents[1]


def numbers(**options):
    """Three jobs of several blocks each."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 5000))
    y = X[:, 0] + rng.normal(size=80)
    options |= {"n_resamples": 1000, "rng": 1}
    return np.concatenate(
        [
            pt.posi(X[:, :12], y, **options)._maxima.values,
            pt.posi(X[:, :10], y > 0, family="binomial", **options)._maxima.values,
            pt.screen(X, y > 0, family="binomial", **options)
            .to_frame()[["upper", "p_adjusted"]]
            .to_numpy()
            .ravel(),
        ]
    )


@pytest.fixture(scope="module")
def expected():
    return numbers(n_jobs=1)


def python(code, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.Popen(
        [sys.executable, "-c", code], env=environment, stdout=subprocess.PIPE, text=True, **options
    )


def test_any_number_of_threads(expected):
    assert np.array_equal(numbers(n_jobs=3), expected)
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(numbers(executor=pool), expected)


def test_concurrent_calls(expected):
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda n_jobs: numbers(n_jobs=n_jobs), [1, 2, 2]):
            assert np.array_equal(found, expected)


def test_overlapping_calls_restore_the_blas_threads(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    code = """
import threading, threadpoolctl
from posi_toolkit.blas import single_threaded_blas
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


def test_a_dask_cluster_that_loses_a_worker(expected, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert np.array_equal(numbers(executor=client), expected)

        CountsCopies.copies = 0
        assert list(Runner(executor=client).map(CountsCopies(), blocks(50, 1))) == list(range(50))
        assert CountsCopies.copies == 1

        X, y = oracle.simulate("binomial", n=400, p=13)
        victim, killed, in_order = min(client.run(os.getpid).values()), [], execution._in_order

        def kill_after_the_first_block(submit, parts, ahead):
            for result in in_order(submit, parts, ahead):
                if not killed:
                    killed.append(len(parts))
                    os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
                yield result

        local = pt.posi(X, y, family="binomial", rng=0)
        monkeypatch.setattr(execution, "_in_order", kill_after_the_first_block)
        remote = pt.posi(X, y, family="binomial", rng=0, executor=client)
        assert killed[0] > 20
        assert victim not in client.run(os.getpid, on_error="ignore").values()
        assert np.array_equal(remote._maxima.values, local._maxima.values)


def test_an_interrupt_abandons_the_blocks_that_have_not_begun(request):
    # A process started in the background inherits a handler that ignores the signal.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    begun = []

    def job(part):
        begun.append(part)
        if part.start == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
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


def test_a_new_process_loads_the_kernels_from_disk_and_no_optional_library():
    pt.posi(*oracle.simulate("binomial"), family="binomial")
    code = """
import sys, numpy as np, posi_toolkit as pt
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    pt.posi(np.sin(np.arange(200.0) ** 2).reshape(50, 4), np.arange(50) % 2, family="binomial")
print(len(compiled.buffer), sorted({"matplotlib", "sklearn", "dask", "formulaic"} & set(sys.modules)))
"""
    assert python(code).communicate()[0].strip() == "0 []"


def test_without_a_writable_cache():
    # Numba then finds no place for its cache, as with a read-only install and no home folder.
    code = """
from numba.core import caching
def read_only(self): raise PermissionError
for locator in caching.CacheImpl._locator_classes: locator.ensure_cache_path = read_only
import posi_toolkit as pt
from posi_toolkit.kernels.models import fit_models
print(pt.Poisson().value([0.0], 1.0), fit_models.stats.cache_path)
"""
    assert python(code).communicate()[0].strip() == "[1.] None"


def test_the_first_call_ever_says_that_it_is_compiling(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with python(
        "import posi_toolkit as pt; pt.fit([1, 2, 4], [1, 3, 2])", stderr=subprocess.STDOUT
    ) as process:
        first_line = process.stdout.readline()
        process.kill()
    assert "compiling" in first_line
