"""Run the study. A full run rewrites results.csv, and the tables and figure of docs/calibration.md."""

import argparse
import re
import time
import warnings

import pandas as pd

import posi_toolkit as pt

from .measure import measure
from .report import RESULTS, publish
from .scenarios import CELLS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cells", help="only print the cells that match this regular expression")
parser.add_argument("--replicates", type=int, default=1000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--report", action="store_true", help="only rewrite the page, from results.csv")
options = parser.parse_args()
warnings.simplefilter("ignore", pt.PosiWarning)

rows = []
for cell in [] if options.report else CELLS:
    if re.search(options.cells or "", f"{cell.half} {cell.name}"):
        start, figures = time.perf_counter(), measure(cell, options.replicates, options.seed)
        rows.append(cell._asdict() | {"replicates": options.replicates} | figures)
        shown = " ".join(f"{key}={value:.3g}" for key, value in figures.items())
        print(f"{cell.name}: {shown} ({time.perf_counter() - start:.0f} s)", flush=True)
if not options.cells:
    if rows:
        pd.DataFrame(rows).round(3).to_csv(RESULTS, index=False)
    publish(pd.read_csv(RESULTS))
