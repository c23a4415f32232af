"""The kernels' flags and their disk cache."""

import shutil
import subprocess
from pathlib import Path

import numba
import numpy as np
import oracle
import pytest
from processes import python

import posi_toolkit as pt
from posi_toolkit.kernels.compile import in_order, routine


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


def test_a_damaged_cache_is_compiled_again(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    code = """
import os, numpy as np, posi_toolkit as pt
from pathlib import Path
from posi_toolkit.kernels import compile, gather

def run():
    kernel, out = compile.with_disk_cache(compile.numba.njit(gather.look_up.py_func)), np.zeros(2)
    kernel(np.array([5.0, 7.0]), np.array([1, 0]), out)
    assert out.tolist() == [7, 5]
    return bool(kernel.stats.cache_hits)

def zeroed(data):
    return data[: len(data) // 8] + bytes(len(data) // 4) + data[len(data) // 8 + len(data) // 4 :]

hits = [run(), run()]
for suffix in "nbi", "nbc":
    for damage in zeroed, lambda data: data[: len(data) // 2], lambda data: b"":
        for path in Path(os.environ["NUMBA_CACHE_DIR"]).rglob(f"*.{suffix}"):
            path.write_bytes(damage(path.read_bytes()))
        hits += [run(), run()]
print(hits == [False, True] * 7)
"""
    assert python(code).communicate()[0].strip() == "True"


def test_with_compiling_switched_off_the_import_works_and_a_fit_says_why_not(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    code = "import posi_toolkit as pt; print('imported', flush=True); pt.fit([1, 2, 4], [1, 3, 2])"
    lines = python(code, stderr=subprocess.STDOUT).communicate()[0].splitlines()
    assert lines[0] == "imported"
    assert "NUMBA_DISABLE_JIT is set" in lines[-1]


def test_an_ordered_sum_keeps_its_order_under_a_caller_that_reorders():
    @in_order
    def total(values):
        found = 0.0
        for i in range(len(values)):
            found += values[i]
        return found

    @routine
    def caller(values):
        return total(values)

    values = np.tile([1e16, 1, -1e16, 1], 64)
    assert numba.njit(lambda own: caller(own), fastmath=True)(values) == 1


def test_an_edit_to_a_routine_is_never_run_stale(tmp_path):
    """Numba's own cache looks only at the file of the function that Python calls."""
    copy = shutil.copytree(
        Path(pt.__file__).parent, tmp_path / "posi_toolkit", ignore=shutil.ignore_patterns("__py*")
    )
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import posi_toolkit as pt\n"
    code += "print(pt.Poisson().value(0.0, 0.0))"
    assert python(code).communicate()[0].strip() == "1.0"
    with (copy / "kernels" / "special.py").open("a") as file:
        file.write("\n\n@pointwise\ndef exp(x):\n    return 2.0\n")
    assert python(code).communicate()[0].strip() == "2.0"


def test_kernels_count_no_references_and_the_import_listens_to_no_compiling():
    @routine
    def allocating():
        return np.zeros(1)[0]

    with pytest.raises(Exception, match="NRT"):
        numba.njit(lambda: allocating())()
    code = (
        "from numba.core import event; import posi_toolkit; print(sum(map(len, event._registered.values())))"
    )
    assert python(code).communicate()[0].strip() == "0"
