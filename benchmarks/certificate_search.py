"""Search small, hard problems for a false certificate. Exits with status 1 if it finds one.

python benchmarks/certificate_search.py [problems]
"""

import itertools
import sys
import time
from collections import Counter
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from certificate_cases import FAMILIES, search


def total(tally: Counter, outcome: str) -> int:
    return sum(count for (_, own), count in tally.items() if own == outcome)


def main(problems: int) -> int:
    tally: Counter = Counter()
    began = time.process_time()
    for seed, kind in zip(range(problems), itertools.cycle(FAMILIES)):
        before = total(tally, "violations")
        search(seed, kind, tally)
        if total(tally, "violations") > before:
            print(f"Violation: search({seed}, {kind!r})", flush=True)
    print(pd.Series(tally).unstack(fill_value=0).to_string(float_format="{:.8g}".format))
    print(f"{problems:,} problems in {time.process_time() - began:.0f} s")
    return int(total(tally, "violations") > 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000))
