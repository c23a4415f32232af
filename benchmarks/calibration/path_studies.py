"""One replicate of each kind of cell in paths.py, through public calls only.

Every target is known by construction: a model is right, or its term is independent of all else in it.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, log_ndtr, ndtri

import posi_toolkit as pt

from .measure import N_RESAMPLES

Generator = np.random.Generator

FAMILIES = {
    "normal": "gaussian",
    "skewed": "gaussian",
    "binary": "binomial",
    "rare": "binomial",
    "probit": "probit",
    "count": "poisson",
    "negbin": pt.NegativeBinomial(0.5),
    "gamma": "gamma",
    "huber": pt.PseudoHuber(),
    "survival": "cox",
}
_BASES = {"binary": -0.7, "rare": -3.5}  # intercepts, for about 33% and 3% of cases
_EFFECT = 0.5
_N_FEATURES = 30
_MARKER_VALUES = 30
_PERSISTENCE = 0.8


class Findings(NamedTuple):
    """A family of intervals and their targets; and any tests, with which of their hypotheses are true."""

    intervals: pd.DataFrame
    targets: Any
    p_adjusted: Any = None
    null: Any = None


def outcomes(
    kind: str,
    n: int,
    count: int = 1,
    missing: float = 0.0,
    groups: str = "",
    clusters: int = 0,
    treated: float = 0.5,
    definitions: int = 1,
    *,
    rng: Generator,
) -> Findings:
    """A trial in `posi`. Of several outcomes, the arm moves the first; age moves only the others."""
    table, noise = _trial(rng, n, count, clusters, treated)
    effects = _EFFECT * (np.arange(count) == 0) * (count > 1) * (definitions == 1)
    responses = {}
    for j, effect in enumerate(effects):
        y = _respond(rng, kind, effect * table.arm if effect else 0.5 * table.age, noise[:, j])
        lost = rng.random(n) < missing
        responses[f"y{j}"] = (
            pt.Surv(y.time.mask(lost), y.event) if kind == "survival" else pd.Series(y).mask(lost)
        )
    focus = ["arm"]
    if definitions > 1:  # a dose, and ever rarer indicators of a high one
        table["arm"] = np.exp(0.7 * _clustered(rng, table.cluster, 1)[:, 0])
        for j, cut in enumerate(np.exp(0.7 * np.linspace(0, 1.5, definitions - 1))):
            table[f"high{j}"] = 1.0 * (table.arm > cut)
            focus.append(f"high{j}")
    result = pt.posi(
        table[[*focus, "age"]],
        responses.pop("y0"),
        family=FAMILIES[kind],
        focus=focus,
        alternatives=[focus] if definitions > 1 else None,
        responses=responses or None,
        subsets=_subgroups(rng, table.cluster.to_numpy(), groups),
        cluster=table.cluster if clusters else None,
        **_draws(rng),
    )
    found = result.to_frame(step_down=True)
    targets = np.zeros(len(found))
    if count > 1:
        targets[~found.response.isin(list(responses))] = effects[0]
    return Findings(found, targets, found.p_adjusted, targets == 0)


def fits(
    kinds: str, n: int, repeats: int = 1, clusters: int = 0, treated: float = 0.5, *, rng: Generator
) -> Findings:
    """A trial in `simultaneous`. The arm moves every third outcome, and each fit loses 10% of the rows."""
    names = kinds.split() * repeats
    table, noise = _trial(rng, n, len(names), clusters, treated)
    targets, models = _EFFECT * (np.arange(len(names)) % 3 == 0), []
    for kind, target, own in zip(names, targets, noise.T, strict=True):
        X = table[["arm", "age"]].assign(age=table.age.mask(rng.random(n) < 0.1))
        y = _respond(rng, kind, target * table.arm + 0.3 * table.age, own)
        models.append(pt.fit(X, y, family=FAMILIES[kind], cluster=table.cluster if clusters else None))
    found = pt.simultaneous(models, "arm", n_resamples=N_RESAMPLES, rng=_draws(rng)["rng"]).to_frame()
    return Findings(found, targets, found.p_adjusted, targets == 0)


def pairs(
    kind: str,
    sizes: tuple[int, ...],
    spread: float = 1.0,
    size: int = 1,
    alone: bool = False,
    *,
    rng: Generator,
) -> Findings:
    """Pairs of a factor's levels, in clusters of `size` rows. The last level's noise is times `spread`.

    The second level differs from the rest. If `alone`, only the last pair is judged, from `fit`.
    """
    level = np.repeat(np.arange(len(sizes)), np.multiply(sizes, size))
    cluster, means = np.arange(len(level)) // size, _EFFECT * (np.arange(len(sizes)) == 1)
    noise = _clustered(rng, cluster, 1)[:, 0] * np.where(level == level[-1], spread, 1)
    X = pd.DataFrame({"level": pd.Categorical(level), "age": rng.standard_normal(len(level))})
    y = _respond(rng, kind, pd.Series(means[level]), noise)
    options = {"family": FAMILIES[kind], "cluster": cluster if size > 1 else None}
    if alone:
        return Findings(pt.fit(X, y, **options).conf_int(contrasts="pairwise")[-1:], means[-1] - means[-2])
    found = pt.posi(X, y, focus="level", contrasts="pairwise", **options, **_draws(rng))
    found = found.to_frame(step_down=True)
    # A row is named for one level, or for the two that it compares.
    named = found.coefficient.str.findall(r"\d+")
    targets = np.array([means[int(own[0])] - means[int(own[1]) if own[1:] else 0] for own in named])
    return Findings(found, targets, found.p_adjusted, targets == 0)


def region(
    kind: str, n: int, carriers: int, spread: float = 1.0, size: int = 1, *, rng: Generator
) -> Findings:
    """100 contrasts and 100 predictions from the region of the only model. Few clusters carry one term."""
    cluster = np.arange(n) // size
    latent, coef = _clustered(rng, cluster, 3), np.array([0.5, -0.3, _EFFECT])
    X = pd.DataFrame({"a": latent[:, 0], "b": latent[:, 1], "few": 1.0 * (cluster < carriers)})
    y = _respond(rng, kind, X @ coef, latent[:, 2] * np.where(X.few, spread, 1))
    options = {"family": FAMILIES[kind], "cluster": cluster if size > 1 else None}
    found = pt.posi(X, y, models=[list(X)], **options, **_draws(rng)).region(list(X))
    # The rare term's weight runs from nothing to nearly all of a contrast's variance.
    weights = pd.DataFrame(rng.standard_normal((100, 3)), columns=X.columns)
    weights["few"] *= np.geomspace(0.01, 3, 100)
    new = pd.DataFrame(2 * rng.standard_normal((100, 3)), columns=X.columns).assign(few=np.arange(100) % 2)
    intervals = pd.concat([found.conf_int(weights), found.predict(new, scale="link")])
    return Findings(intervals, np.concatenate([weights @ coef, new @ coef + _BASES.get(kind, 0.0)]))


def interactions(
    kind: str,
    n: int,
    modifier: str = "binary",
    carriers: float = 0.0,
    unequal: bool = False,
    size: int = 1,
    *,
    rng: Generator,
) -> Findings:
    """Independent features. The first and the modifier have large main effects, and nothing interacts.

    In a linear model the second feature does interact, which leaves the other targets as they were.
    """
    cluster = np.arange(n) // size
    latent = _clustered(rng, cluster, _N_FEATURES + 2)
    X = 1.0 * (latent[:, 2:] < ndtri(carriers)) if carriers else latent[:, 2:]
    by = {
        "binary": 1.0 * (latent[:, 0] > 0.5),
        "skewed": np.exp(0.6 * np.minimum(latent[:, 0], 3)) - 1,
        "levels": 1.0 * np.digitize(latent[:, 0], [0.25, 1.28]),
    }[modifier]
    slopes = _EFFECT * (np.arange(_N_FEATURES) == 1) * (FAMILIES[kind] == "gaussian" and modifier != "levels")
    eta = by + X[:, 0] + by * (X @ slopes)
    y = _respond(rng, kind, pd.Series(eta), latent[:, 1] * (1 + 2 * np.abs(by)) ** unequal)
    result = pt.screen(
        X,
        y,
        family=FAMILIES[kind],
        interact=pd.Series(by).astype("category") if modifier == "levels" else by,
        cluster=cluster if size > 1 else None,
        **_draws(rng),
    )
    targets = 0.0 if modifier == "levels" else slopes
    return Findings(result.conf_int(), targets, result.to_frame().p_adjusted, slopes == 0)


def cuts(kind: str, n: int, marker: float = 0.0, arm: float | None = None, *, rng: Generator) -> Findings:
    """The cutpoints of a uniform marker with slope `marker`; or their interactions with an arm's effect."""
    x, treated = pd.Series(rng.integers(_MARKER_VALUES, size=n), name="x"), rng.integers(2, size=n)
    y = _respond(rng, kind, marker * x / _MARKER_VALUES + (arm or 0) * treated, rng.standard_normal(n))
    interact = None if arm is None else treated
    found = pt.screen(pt.cutpoints(x), y, family=FAMILIES[kind], interact=interact, **_draws(rng)).to_frame()
    # Wherever a uniform marker is cut, the two parts' means lie half of its range apart.
    targets = np.full(len(found), marker / 2 if arm is None else 0.0)
    return Findings(found, targets, found.p_adjusted, targets == 0)


def panel(
    kind: str,
    units: int,
    periods: int,
    clustered: bool = False,
    strata: bool = False,
    slope: float = _EFFECT,
    unequal: bool = False,
    *,
    rng: Generator,
) -> Findings:
    """One slope beside fixed effects that it is correlated with. Clustered rows are persistent.

    If `unequal`, a log-linear mean is multiplied by noise with mean 1, whose spread grows with x.
    """
    unit, period = np.divmod(np.arange(units * periods), periods)
    x, noise = (_series(rng, units, periods, _PERSISTENCE * clustered) for _ in range(2))
    level = 0.7 * rng.standard_normal(units)[unit] + (not strata) * 0.3 * rng.standard_normal(periods)[period]
    x = x + 0.5 * level
    noise = noise * (0.5 + np.abs(x)) ** (FAMILIES[kind] == "gaussian")
    spread = unequal * expit(x)
    y = _respond(rng, kind, pd.Series(slope * x + level + spread * noise - spread**2 / 2), noise)
    effects = {"strata": unit} if strata else {"absorb": [unit, period]}
    model = pt.fit(x, y, family=FAMILIES[kind], cluster=unit if clustered else None, **effects)
    return Findings(model.conf_int(), slope)


def policy(
    kind: str, treated: int, spread: float = 1.0, events: bool = False, periods: int = 12, *, rng: Generator
) -> Findings:
    """Difference in differences on 50 persistent units, where the treated ones' noise is times `spread`.

    With `events`, the band of an event study: three leads, and the effect in each of four periods.
    """
    unit, period = np.divmod(np.arange(50 * periods), periods)
    since = np.where(unit < treated, period - (4 + unit % 5), -periods)
    noise = _series(rng, 50, periods, _PERSISTENCE) * np.where(unit < treated, spread, 1)
    level = 0.7 * rng.standard_normal(50)[unit] + 0.3 * rng.standard_normal(periods)[period]
    y = _respond(rng, kind, pd.Series(_EFFECT * (since >= 0) + level), noise)
    options = {"family": FAMILIES[kind], "absorb": [unit, period], "cluster": unit}
    if not events:
        return Findings(pt.fit(1.0 * (since >= 0), y, **options).conf_int(), _EFFECT)
    times = np.array([-4, -3, -2, 0, 1, 2, 3])
    binned = np.where(unit < treated, np.clip(since, -4, 3), -1)
    model = pt.fit(1.0 * (binned[:, None] == times), y, **options)
    found = pt.simultaneous([model], n_resamples=N_RESAMPLES, rng=_draws(rng)["rng"]).to_frame()
    return Findings(found, _EFFECT * (times >= 0), found.p_adjusted, times < 0)


def crossed(
    kind: str, shape: tuple[int, int], shared: tuple[float, float], call: str = "posi", *, rng: Generator
) -> Findings:
    """Two-way clusters, each of whose dimensions has the share `shared` of every column's variance."""
    labels = list(np.divmod(np.arange(shape[0] * shape[1]), shape[1]))
    width = {"fit": 2, "posi": 4, "screen": _N_FEATURES + 1}[call]
    latent = (1 - sum(shared)) ** 0.5 * rng.standard_normal((len(labels[0]), width))
    for label, count, share in zip(labels, shape, shared, strict=True):
        latent += share**0.5 * rng.standard_normal((count, width))[label]
    X, options = latent[:, 1:], {"family": FAMILIES[kind], "cluster": labels}
    y = _respond(rng, kind, pd.Series(_EFFECT * X[:, 0]), latent[:, 0])
    if call == "fit":
        return Findings(pt.fit(X, y, **options).conf_int().loc[["x0"]], _EFFECT)
    if call == "posi":
        found = pt.posi(X, y, **options, **_draws(rng)).to_frame(step_down=True)
        targets = _EFFECT * (found.coefficient == "x0").to_numpy()
    else:
        found = pt.screen(X, y, **options, **_draws(rng)).to_frame()
        targets = _EFFECT * (np.arange(len(found)) == 0)
    return Findings(found, targets, found.p_adjusted, targets == 0)


def varying(shape: tuple[int, int], *, rng: Generator) -> Findings:
    """A mean slope that varies along both dimensions, which are absorbed and are the clusters."""
    labels = list(np.divmod(np.arange(shape[0] * shape[1]), shape[1]))
    level, slope = sum(rng.standard_normal((2, n))[:, own] for n, own in zip(shape, labels, strict=True))
    x, noise = rng.standard_normal((2, len(level)))
    y = (_EFFECT + 0.5 * slope) * x + level + noise
    return Findings(pt.fit(x + level, y, absorb=labels, cluster=labels).conf_int(), _EFFECT)


def panel_screen(kind: str, units: int, periods: int, clustered: bool = False, *, rng: Generator) -> Findings:
    """Features that share the response's fixed effects. Only the first has a slope."""
    unit, period = np.divmod(np.arange(units * periods), periods)
    series = [_series(rng, units, periods, _PERSISTENCE * clustered) for _ in range(_N_FEATURES + 1)]
    level = 0.7 * rng.standard_normal(units)[unit] + 0.3 * rng.standard_normal(periods)[period]
    X, targets = np.column_stack(series[1:]) + level[:, None], _EFFECT * (np.arange(_N_FEATURES) == 0)
    y = _respond(rng, kind, pd.Series(X @ targets + level), series[0])
    options = {"family": FAMILIES[kind], "absorb": [unit, period], "cluster": unit if clustered else None}
    found = pt.screen(X, y, **options, **_draws(rng)).to_frame()
    return Findings(found, targets, found.p_adjusted, targets == 0)


def _respond(rng: Generator, kind: str, eta: pd.Series, noise: np.ndarray) -> Any:
    """A response whose model has the linear predictor `eta`, if the noise is standard normal."""
    eta = eta + _BASES.get(kind, 0.0)
    if kind in ("normal", "skewed", "huber"):
        errors = {"normal": noise, "skewed": np.exp(noise) - np.exp(0.5), "huber": noise * np.abs(noise)}
        return eta + errors[kind]
    if kind in ("binary", "rare", "probit"):
        return 1.0 * (noise < (eta if kind == "probit" else ndtri(expit(eta))))
    if kind == "survival":  # about a third are censored
        time, end = -log_ndtr(noise) * np.exp(-eta), rng.exponential(2, len(eta))
        return pt.Surv(np.minimum(time, end), time <= end)
    if kind == "count":
        return pd.Series(rng.poisson(np.exp(eta + 0.6 * noise - 0.18)), dtype=float)
    mean = np.exp(eta) * rng.gamma(2, 0.5, len(eta))
    return mean if kind == "gamma" else pd.Series(rng.poisson(mean), dtype=float)


def _trial(
    rng: Generator, n: int, count: int, clusters: int, treated: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """Rows or uneven clusters, randomised; and noise for `count` outcomes, with correlations of a half."""
    cluster = np.arange(n)
    if clusters:
        shares = rng.lognormal(0, 0.5, clusters)
        cluster = np.append(np.arange(clusters), rng.choice(clusters, n - clusters, p=shares / shares.sum()))
    arm = rng.permutation(clusters or n)[cluster] < treated * (clusters or n)
    latent = _clustered(rng, cluster, count + 2)
    table = pd.DataFrame({"arm": 1.0 * arm, "age": latent[:, 0], "cluster": cluster})
    return table, 0.5**0.5 * (latent[:, 1:2] + latent[:, 2:])


def _subgroups(rng: Generator, cluster: np.ndarray, groups: str) -> dict[str, np.ndarray] | None:
    """Masks. "small" ones part the rows, and "overlapping" ones are nested along two traits."""
    first, second = rng.random((2, len(cluster)))
    if groups == "of clusters":
        return {f"first {count}": cluster < count for count in (5, 8, 15)}
    if groups == "small":
        level = np.digitize(first, [0.05, 0.15, 0.4])
        return {f"level {j}": level == j for j in range(4)}
    if groups == "overlapping":
        nested = {f"under {share}": first < share for share in (0.1, 0.3, 0.6)}
        return nested | {"other": second < 0.3, "both": (first < 0.6) & (second < 0.3)}
    return None


def _clustered(rng: Generator, cluster: Any, width: int) -> np.ndarray:
    """Standard normal columns, with 30% of their variance between clusters."""
    shared = rng.standard_normal((np.max(cluster) + 1, width))[cluster]
    return 0.3**0.5 * shared + 0.7**0.5 * rng.standard_normal(shared.shape)


def _series(rng: Generator, units: int, periods: int, rho: float) -> np.ndarray:
    """A stationary standard normal AR(1) series for each unit, end to end."""
    values = rng.standard_normal((units, periods))
    values[:, 1:] *= (1 - rho**2) ** 0.5
    return lfilter([1.0], [1.0, -rho], values).ravel()


def _draws(rng: Generator) -> dict[str, Any]:
    return {"n_resamples": N_RESAMPLES, "rng": int(rng.integers(2**31)), "n_jobs": 1, "progress": False}
