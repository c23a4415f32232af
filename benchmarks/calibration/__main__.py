"""Run the study. A full run rewrites results.csv, and the tables and figure of docs/calibration.md."""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pandas as pd

from .measure import measure
from .report import RESULTS, publish
from .scenarios import CELLS

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", help="only print the cells that match this regular expression")
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, help="by default one for each core")
    parser.add_argument("--report", action="store_true", help="only rewrite the page, from results.csv")
    options = parser.parse_args()

    cells = [cell for cell in CELLS if re.search(options.cells or "", f"{cell.group} {cell.name}")]
    cells, rows = [] if options.report else cells, []
    with ProcessPoolExecutor(options.processes) as pool:
        counts = [options.replicates // (2 if cell.slow else 1) for cell in cells]
        results = pool.map(partial(measure, seed=options.seed), cells, counts)
        for cell, count, figures in zip(cells, counts, results, strict=True):
            rows.append(cell._asdict() | {"replicates": count} | figures)
            print(f"{cell.name}:", *(f"{key}={value:.3g}" for key, value in figures.items()), flush=True)
    if not options.cells:
        if rows:
            pd.DataFrame(rows).round(3).to_csv(RESULTS, index=False)
        publish(pd.read_csv(RESULTS))
