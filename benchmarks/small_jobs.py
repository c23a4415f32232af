"""The cost of a small call, of a new process, and of the first call ever.

python benchmarks/small_jobs.py
"""

from timing import covariates, fastest, outcome  # isort: skip

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd

import posi_toolkit as pt

FIRST_RESULT = """
import numpy as np, pandas as pd, posi_toolkit as pt
table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 7)), columns=list("abcdefy"))
pt.posi("I(y > 0) ~ a + b + c + d + e + f", data=table, family="binomial").conf_int()
"""


def warm_calls():
    try:
        import statsmodels.formula.api as smf
    except ImportError:
        return print("statsmodels is not installed")
    rng, formula = np.random.default_rng(0), "y ~ a + b + c + d + e + f"
    X = covariates(rng, 200, 6)
    for family, kind, peer in ("gaussian", "normal", smf.ols), ("binomial", "binary", smf.logit):
        table = pd.DataFrame(X, columns=list("abcdef")).assign(y=outcome(rng, kind, X))
        arguments = {"data": table, "family": family}
        theirs, *ours = fastest(
            lambda peer=peer, table=table: peer(formula, table).fit(disp=0),
            lambda arguments=arguments: pt.fit(formula, **arguments).conf_int(),
            lambda arguments=arguments: pt.posi(formula, **arguments).conf_int(),
            lambda arguments=arguments: pt.screen(formula, **arguments).to_frame(),
            rounds=30,
        )
        calls = zip(["fit", "posi", "screen"], ours, strict=True)
        costs = ", ".join(f"{name} {1000 * own:.1f} ms ({own / theirs:.1f} fits)" for name, own in calls)
        print(f"{family}: one statsmodels fit {1000 * theirs:.1f} ms; {costs}")


def python(code, **variables):
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | variables, capture_output=True)


def new_process():
    imports, ours = fastest(
        partial(python, "import numba, pandas, scipy.stats"), partial(python, FIRST_RESULT)
    )
    print(f"new process: imports alone {imports:.2f} s, first result {ours:.2f} s, {ours / imports:.2f}x")
    with tempfile.TemporaryDirectory() as empty:
        [cold] = fastest(partial(python, FIRST_RESULT, NUMBA_CACHE_DIR=empty), rounds=1)
    print(f"first call ever: {cold:.1f} s")


if __name__ == "__main__":
    warm_calls()
    new_process()
