"""Run the study. A full run of a part rewrites its results, and the tables of its page in docs/."""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pandas as pd

from . import paths, report, scenarios
from .measure import measure


def measure_core(cell: scenarios.Cell, replicates: int, seed: int) -> dict:
    count = replicates // (2 if cell.slow else 1)
    return cell._asdict() | {"replicates": count} | measure(cell, count, seed)


def measure_path(cell: paths.PathCell, replicates: int, seed: int) -> dict:
    return {"group": cell.group, "name": cell.name} | paths.measure(cell, replicates, seed)


PARTS = {"core": (scenarios.CELLS, measure_core, report), "paths": (paths.CELLS, measure_path, paths)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--part", choices=PARTS, help="only calibration.md's cells, or calibration-paths.md's"
    )
    parser.add_argument("--cells", help="only print the cells that match this regular expression")
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, help="by default one for each core")
    parser.add_argument(
        "--report", action="store_true", help="only rewrite the pages, from the saved results"
    )
    options = parser.parse_args()

    for part in [options.part] if options.part else PARTS:
        cells, run, page = PARTS[part]
        cells = [cell for cell in cells if re.search(options.cells or "", f"{cell.group} {cell.name}")]
        cells, rows = [] if options.report else cells, []
        with ProcessPoolExecutor(options.processes) as pool:
            results = pool.map(partial(run, replicates=options.replicates, seed=options.seed), cells)
            for cell, row in zip(cells, results, strict=True):
                rows.append(row)
                figures = (f"{key}={value:.3g}" for key, value in row.items() if isinstance(value, float))
                print(f"{cell.name}:", *figures, flush=True)
        if not options.cells:
            if rows:
                pd.DataFrame(rows).round(3).to_csv(page.RESULTS, index=False)
            page.publish(pd.read_csv(page.RESULTS))
