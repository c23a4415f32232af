"""Error rates, coverage and power of `screen_responses`, through public calls only.

    python -m benchmarks.responses [--cells TEXT] [--replicates N] [--seed N]
    python -m benchmarks.responses --real FOLDER   # writes ALL, bladderbatch and Golub there, by Rscript

Each cell is run with no effects, where the false discovery rate is at its worst, and with effects in a tenth
of the responses. The peers are limma's moderated test, Welch's, and max-T by permutation.
The slow cells, of other families, gaps or 20,000 responses, get a quarter of the replicates.
"""

import argparse
import subprocess
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import posi_toolkit as pt

ALPHA, DRAWS = 0.05, 499


class Cell(NamedTuple):
    """`sizes` are the groups', smallest first. The first group's noise is multiplied by `unequal`."""

    role: str
    sizes: tuple[int, ...]
    unequal: str = "no"
    noise: str = "normal"
    scales: str = "inverse"
    design: str = "groups"
    correlation: float = 0.0
    responses: int = 2000

    @property
    def name(self):
        details = [
            f"{key}={own}" for key, own in self._asdict().items() if own != self._field_defaults.get(key)
        ]
        return " ".join(["v".join(map(str, self.sizes)), *details[2:]])


TUNING, HELD = "tuning", "held out"
CELLS = [
    Cell(TUNING, (3, 3)),
    Cell(TUNING, (6, 6)),
    Cell(HELD, (4, 4), responses=20_000),
    Cell(TUNING, (20, 20)),
    Cell(HELD, (50, 50)),
    Cell(TUNING, (5, 42)),
    Cell(HELD, (10, 42)),
    Cell(HELD, (3, 9)),
    Cell(TUNING, (6, 6), "all"),
    Cell(TUNING, (5, 42), "all"),
    Cell(HELD, (3, 12), "all"),
    Cell(HELD, (10, 30), "all", responses=20_000),
    Cell(TUNING, (5, 42), "tenth"),
    Cell(TUNING, (6, 6), "tenth"),
    Cell(TUNING, (4, 16), "hundredth"),
    Cell(TUNING, (10, 42), "tenth", scales="equal"),
    Cell(TUNING, (5, 20), "varying"),
    Cell(TUNING, (6, 6), "varying"),
    Cell(TUNING, (30, 200), "varying"),
    Cell(HELD, (8, 24), "hundredth", scales="lognormal"),
    Cell(HELD, (15, 60), "tenth"),
    Cell(HELD, (7, 35), "varying", scales="equal"),
    Cell(HELD, (5, 42), "less"),
    Cell(TUNING, (6, 6), scales="equal"),
    Cell(TUNING, (3, 3), scales="outlying"),
    Cell(HELD, (4, 8), scales="lognormal"),
    Cell(HELD, (6, 6), scales="units"),
    Cell(TUNING, (5, 42), noise="heavy"),
    Cell(HELD, (6, 6), noise="heavy", scales="equal"),
    Cell(TUNING, (5, 42), noise="skewed"),
    Cell(HELD, (10, 10), noise="skewed"),
    Cell(TUNING, (20, 100), noise="lognormal", scales="equal"),
    Cell(TUNING, (10, 42), noise="sparse"),
    Cell(TUNING, (8, 24), "all", noise="skewed"),
    Cell(TUNING, (15, 60), "all", noise="lognormal"),
    Cell(TUNING, (6, 6), correlation=0.5),
    Cell(TUNING, (5, 42), correlation=0.5, scales="equal"),
    Cell(HELD, (20, 20), correlation=0.8),
    Cell(HELD, (4, 12), "all", correlation=0.3),
    Cell(TUNING, (6, 6), design="covariates"),
    Cell(TUNING, (6, 24), "all", design="covariates"),
    Cell(TUNING, (6, 6), design="gaps"),
    Cell(HELD, (6, 18), "all", design="gaps"),
    Cell(TUNING, (6, 6), design="noisy sample"),
    Cell(HELD, (10, 10), design="weights"),
    Cell(TUNING, (12,), design="slope"),
    Cell(HELD, (30,), "all", design="slope"),
    Cell(TUNING, (4, 4, 4)),
    Cell(TUNING, (4, 10, 20), "all"),
    Cell(HELD, (5, 5, 5, 5), "tenth"),
    Cell(HELD, (8, 8, 8), correlation=0.5),
    Cell(TUNING, (6, 6), design="pairs"),
    Cell(HELD, (15, 15), "all", design="pairs", noise="heavy"),
    Cell(TUNING, (8,), design="mean"),
    Cell(HELD, (20,), design="mean", noise="heavy"),
    Cell(TUNING, (20,), design="mean", noise="skewed"),
    Cell(TUNING, (4, 4), design="donors"),
    Cell(TUNING, (6, 6), design="uneven donors"),
    Cell(HELD, (4, 12), "all", design="uneven donors"),
    Cell(TUNING, (6, 6), noise="counts"),
    Cell(HELD, (3, 3), noise="counts"),
    Cell(TUNING, (5, 20), "all", noise="counts"),
    Cell(HELD, (20, 60), noise="low counts"),
    Cell(HELD, (5, 5, 5), noise="counts"),
    Cell(HELD, (5, 5), noise="low counts", design="donors", responses=500),
    Cell(TUNING, (30, 170), noise="binary", responses=1000),
    Cell(HELD, (50, 50), noise="binary", design="covariates", responses=1000),
    Cell(HELD, (20, 40, 140), noise="binary", responses=500),
    Cell(TUNING, (4, 12), "all", responses=1),
    Cell(HELD, (6, 6), responses=1),
    Cell(TUNING, (4, 12), "varying", responses=5),
    Cell(HELD, (3, 3), responses=5),
    Cell(TUNING, (4, 12), "tenth", responses=50),
    Cell(HELD, (3, 3), scales="equal", responses=50),
]
FAMILIES = {"counts": "poisson", "low counts": "poisson", "binary": "binomial"}
NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy": lambda rng, shape: rng.standard_t(3, shape) / 3**0.5,
    "skewed": lambda rng, shape: rng.exponential(size=shape) - 1,
    "lognormal": lambda rng, shape: (rng.lognormal(size=shape) - np.exp(0.5)) / 2.16,
    "sparse": lambda rng, shape: ((rng.random(shape) < 0.2) * rng.gamma(4, 0.5, shape) - 0.4) / 0.92,
}
SCALES = {
    "inverse": lambda rng, m: np.sqrt(4 / rng.chisquare(4, m)),
    "equal": lambda rng, m: np.ones(m),
    "outlying": lambda rng, m: np.where(rng.random(m) < 0.02, 4.0, 1.0),
    "lognormal": lambda rng, m: rng.lognormal(0, 0.5, m),
    "units": lambda rng, m: 10 ** rng.uniform(-3, 3, m),
}
RATIOS = {
    "no": lambda rng, m: np.ones(m),
    "all": lambda rng, m: np.full(m, 3.0),
    "less": lambda rng, m: np.full(m, 0.4),
    "tenth": lambda rng, m: np.where(rng.random(m) < 0.1, 3.0, 1.0),
    "hundredth": lambda rng, m: np.where(rng.random(m) < 0.01, 4.0, 1.0),
    "varying": lambda rng, m: rng.lognormal(0.3, 0.5, m),
}


def samples_of(cell, rng):
    """The table of samples, the call's arguments, and the pattern of an effect over the rows."""
    group = np.repeat(np.arange(len(cell.sizes)), cell.sizes)
    d = pd.DataFrame({"group": pd.Categorical(group), "unit": np.arange(len(group))})
    call = {"design": "~ group", "focus": "group", "family": FAMILIES.get(cell.noise, "gaussian")}
    if "donors" in cell.design:
        cells = rng.lognormal(2.5, 0.7, len(d)).astype(int) + 2 if "uneven" in cell.design else 15
        d, call["cluster"] = d.loc[d.index.repeat(cells)].reset_index(drop=True), "unit"
    d["age"], d["batch"] = rng.normal(size=len(d)), np.arange(len(d)) % 2
    pattern = 1.0 * (d.group.to_numpy() == len(cell.sizes) - 1)
    if cell.design == "covariates":
        call["design"] = "~ group + age + batch"
    elif cell.design == "slope":
        call, pattern = call | {"design": "~ age", "focus": "age"}, d.age.to_numpy()
    elif cell.design == "mean":
        call |= {"design": "~ 1", "focus": None}
    elif cell.design == "pairs":
        d["pair"], call["strata"] = np.arange(len(d)) % cell.sizes[0], "pair"
    elif cell.design == "weights":
        d["w"], call["weights"] = rng.lognormal(0, 0.7, len(d)), "w"
    if call["family"] == "poisson":
        d["depth"], call["offset"] = rng.normal(0, 0.3, len(d)), "depth"
    return d, call, pattern


def simulate(cell, rng, d, signal):
    """The responses, with `signal` in their predictors in units of each one's noise; and those units."""
    m, first = cell.responses, (d.group == 0).to_numpy()[:, None]
    ratios = np.where(first, RATIOS[cell.unequal](rng, m), 1.0)
    if cell.noise == "binary":
        chance = special.expit(rng.uniform(-4.5, -1, m) + 2.5 * signal)
        return 1.0 * (rng.random(chance.shape) < chance), np.full(m, 2.5)
    if cell.noise in FAMILIES:
        level = rng.normal(4, 2, m) if cell.noise == "counts" else rng.normal(-0.5, 1, m)
        spread = rng.lognormal(-2 if cell.noise == "counts" else -0.5, 0.6, m) * ratios
        frailty = rng.gamma(1 / spread, spread)[d.unit.searchsorted(d.unit)]
        return rng.poisson(frailty * np.exp(level + d.depth.to_numpy()[:, None] + signal / 2)), np.full(
            m, 0.5
        )
    noise = NOISES[cell.noise](rng, (len(d), m)) * (1 - cell.correlation) ** 0.5
    noise += cell.correlation**0.5 * rng.normal(size=(len(d), 1))
    if "donors" in cell.design:
        noise += rng.uniform(0, 1, m) * rng.normal(size=(d.unit.max() + 1, m))[d.unit]
    if cell.design == "slope":
        ratios = ratios ** (np.abs(d.age.to_numpy())[:, None] / 2)
    noise *= ratios
    if cell.design == "noisy sample":
        noise[0] *= 3
    if cell.design == "pairs":
        noise += 2 * rng.normal(size=(cell.sizes[0], m))[d.pair]
    if cell.design == "gaps":
        noise[rng.random(noise.shape) < 0.15] = np.nan
    scales = SCALES[cell.scales](rng, m)
    return (noise + signal) * scales, scales


def limma(Y, null, full):
    """The p-values of Smyth's moderated F test between two nested design matrices."""
    reduced, left = (((Y - X @ np.linalg.lstsq(X, Y)[0]) ** 2).sum(axis=0) for X in (null, full))
    df, tested = len(Y) - full.shape[1], full.shape[1] - null.shape[1]
    logs = np.log(np.maximum(left, 1e-5 * np.median(left)) / df) - special.digamma(df / 2) + np.log(df / 2)
    excess = max(logs.var(ddof=1) - special.polygamma(1, df / 2), 1e-6) if len(logs) > 1 else 1e6
    prior = 2 * optimize.brentq(lambda half: special.polygamma(1, half) - excess, 1e-6, 1e8)
    scale = np.exp(logs.mean() + special.digamma(prior / 2) - np.log(prior / 2))
    return stats.f.sf((reduced - left) / tested / ((left + prior * scale) / (df + prior)), tested, df + prior)


def max_t(Y, first, rng, draws=DRAWS):
    """Westfall and Young's step-down p-values of Welch's t, as in multtest's mt.maxT."""
    members, Y = 1.0 * np.array([first, *(rng.permutation(first) for _ in range(draws))]), Y - Y.mean(axis=0)
    difference = variance = 0.0
    for sign, own in ((1, members), (-1, 1 - members)):
        n = own[0].sum()
        mean = own @ Y / n
        difference, variance = difference + sign * mean, variance + (own @ Y**2 / n - mean**2) / (n - 1)
    sizes = np.abs(difference) / np.sqrt(variance)
    order = np.argsort(sizes[0])
    exceeding = (np.maximum.accumulate(sizes[:, order], axis=1) >= sizes[0, order]).mean(axis=0)
    return np.maximum.accumulate(exceeding[::-1])[::-1][np.argsort(order)]


def discovered(p_values):
    return stats.false_discovery_control(np.nan_to_num(p_values, nan=1.0)) <= ALPHA


def peers(cell, Y, d, rng):
    """What each peer that applies to the cell selects."""
    if cell.noise in FAMILIES or "donors" in cell.design or cell.design in ("gaps", "weights"):
        return {}
    null, focus = np.ones((len(d), 1)), pd.get_dummies(d.group).to_numpy(float)[:, 1:]
    if cell.design == "covariates":
        null = np.c_[null, d.age, d.batch]
    elif cell.design == "pairs":
        null = pd.get_dummies(d.pair).to_numpy(float)
    elif cell.design in ("mean", "slope"):
        null, focus = (null[:, :0], null) if cell.design == "mean" else (null, d.age)
    found, first = {"limma": discovered(limma(Y, null, np.c_[null, focus]))}, (d.group == 0).to_numpy()
    if cell.design == "groups" and len(cell.sizes) == 2:
        found["Welch"] = discovered(stats.ttest_ind(Y[first], Y[~first], equal_var=False).pvalue)
        found["max-T"] = max_t(Y, first, rng) <= ALPHA
    return found


def ours(Y, d, call, rng, draws=DRAWS):
    """The result, and what it selects by the family-wise error and by the false discovery rate."""
    result = pt.screen_responses(Y, data=d, **call, n_resamples=draws, rng=rng, n_jobs=1, progress=False)
    table = result.to_frame()
    return result, (table.p_adjusted <= ALPHA).to_numpy(), table.index.isin(result.selected(fdr=True))


def replicate(cell, rng, with_effects):
    d, call, pattern = samples_of(cell, rng)
    m, units = cell.responses, sum(cell.sizes)
    size = 5.5 / np.sqrt(units * (pattern.var() or 1.0)) * (2 if cell.unequal == "all" else 1)
    effects = with_effects * (np.arange(m) < max(m // 10, 1)) * rng.choice([-size, size], m)
    effects *= rng.uniform(0.5, 1.3, m)
    Y, scales = simulate(cell, rng, d, pattern[:, None] * effects)
    result, family_wise, by_fdr = ours(Y, d, call, rng)
    table, real = result.conf_int(), effects != 0
    targets = np.zeros((m, len(table) // m))
    targets[:, -1] = effects * scales
    covered = ((table.lower <= targets.ravel()) & (targets.ravel() <= table.upper)).all()
    if not with_effects:
        return {"FWER": family_wise.any(), "null FDR": by_fdr.any(), "null cover": covered}
    found = {"FDR": (by_fdr & ~real).sum() / max(by_fdr.sum(), 1), "cover": covered}
    selected = {"by FDR": by_fdr, "by FWER": family_wise} | peers(cell, Y, d, rng)
    return found | {name: own[real].mean() for name, own in selected.items()}


COLUMNS = ["FWER", "null FDR", "FDR", "null cover", "cover", "by FDR", "limma", "Welch", "by FWER", "max-T"]
EXPORT = """
suppressMessages({library(ALL); library(bladderbatch)})
data(ALL); data(bladderdata); data(golub, package="multtest")
write.csv(t(exprs(ALL)), "all.csv"); write.csv(pData(ALL), "all_p.csv")
write.csv(t(exprs(bladderEset)), "bl.csv"); write.csv(pData(bladderEset), "bl_p.csv")
write.csv(t(golub), "golub.csv"); write.csv(golub.cl, "golub_p.csv")
"""


def compare(Y, first, second, rng, draws=DRAWS, with_peers=True):
    """The hits of each method between two sets of rows."""
    Y, group = Y[np.r_[first, second]], np.repeat([0, 1], [len(first), len(second)])
    d = pd.DataFrame({"group": pd.Categorical(group)})
    _, family_wise, by_fdr = ours(Y, d, {"design": "~ group"}, rng, draws)
    found = peers(Cell("", (len(first), len(second))), Y, d, rng) if with_peers else {}
    return {name: own.sum() for name, own in ({"by FDR": by_fdr, "by FWER": family_wise} | found).items()}


def real_data(folder, replicates, rng):
    """Hits in ALL, Golub (tuning) and bladderbatch (held out), and errors in random splits of one class."""
    if not (folder / "golub_p.csv").exists():
        subprocess.run(["Rscript", "-e", EXPORT], cwd=folder, check=True)
    names = "all", "all_p", "bl", "bl_p", "golub", "golub_p"
    leukaemia, patients, bladder, tissues, golub, classes = (
        pd.read_csv(folder / f"{name}.csv", index_col=0) for name in names
    )
    b_cell = patients.BT.str.startswith("B")
    negative, cancer = b_cell & (patients["mol.biol"] == "NEG"), tissues.cancer == "Cancer"
    splits = {
        "ALL, T v B": (leukaemia, ~b_cell, b_cell, [(3, 3), (6, 6), (20, 20)]),
        "ALL, AF4": (leukaemia, patients["mol.biol"] == "ALL1/AF4", negative, [(10, 42)]),
        "ALL, PBX1": (leukaemia, patients["mol.biol"] == "E2A/PBX1", negative, [(5, 42)]),
        "Golub": (golub, classes.x == 1, classes.x == 0, [(11, 27), (6, 6)]),
        "bladder": (bladder, tissues.cancer == "Normal", cancer, [(6, 6), (8, 40)]),
    }
    for name, (table, first, second, sizes) in splits.items():
        Y, pools = table.to_numpy(), (np.flatnonzero(first), np.flatnonzero(second))
        for size in sizes:
            rows = ([*map(lambda pool, n: rng.permutation(pool)[:n], pools, size)] for _ in range(10))
            hits = pd.DataFrame([compare(Y, *own, rng, 1999) for own in rows]).mean()
            print(name, size, hits.round().to_dict(), flush=True)
    for name, table, pool in (("ALL", leukaemia, negative), ("bladder", bladder, cancer)):
        Y = table.to_numpy()
        for few, many in ((3, 3), (6, 6), (20, 20), (5, 35), (10, 30)):
            orders = (rng.permutation(np.flatnonzero(pool)) for _ in range(replicates))
            hits = [compare(Y, own[:few], own[-many:], rng, with_peers=False) for own in orders]
            print(
                name,
                "null",
                (few, many),
                (100 * (pd.DataFrame(hits) > 0).mean()).round(1).to_dict(),
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cells", nargs="*", default=[""], help="those whose role and name hold any such text"
    )
    parser.add_argument("--replicates", type=int, default=300, help="without effects; a fifth as many with")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--real", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.real:
        return real_data(args.real, args.replicates, np.random.default_rng(args.seed))
    print("| Group | Cell | " + " | ".join(COLUMNS) + " |\n" + "|---" * (2 + len(COLUMNS)) + "|")
    for number, cell in enumerate(CELLS):
        if any(text in f"{cell.role} {cell.name}" for text in args.cells):
            rng = np.random.default_rng([args.seed, number])
            slow = cell.noise in FAMILIES or cell.design == "gaps" or cell.responses > 2000
            count = args.replicates // (4 if slow else 1)
            rows = [replicate(cell, rng, False) for _ in range(count)]
            rows += [replicate(cell, rng, True) for _ in range(count // 5)]
            means = 100 * pd.DataFrame(rows, columns=COLUMNS).astype(float).mean()
            figures = " | ".join("" if np.isnan(own) else f"{own:.1f}" for own in means)
            print(f"| {cell.role} | {cell.name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
