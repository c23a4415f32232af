"""One sweep serves every collection, with any reducer; and a space needs no counting."""

from dataclasses import dataclass

import numpy as np
import oracle
import pandas as pd
import pytest
from internals import build_design, collection_of, listing
from numpy.testing import assert_allclose
from test_screen import textbook_step_down

import posi_toolkit as pt
from posi_toolkit.inference import Multipliers, draw_seed, multipliers
from posi_toolkit.models import Listing, allowing
from posi_toolkit.runtime import Runner
from posi_toolkit.selection import Criterion, Scorer
from posi_toolkit.selection.rules import Stepwise
from posi_toolkit.sweep import (
    Bootstrap,
    Keep,
    Max,
    Measured,
    Null,
    StepDown,
    Submodels,
    Tabulate,
    bootstraps,
    sweep,
)

DRAWS = 60


@dataclass
class Tested:
    """A measure of a few models at a time, with a plain sandwich test of every coefficient."""

    collection: object
    __test__ = False

    def parts(self):
        return self.collection.cut(2)

    def __call__(self, part):
        fits = self.collection.batch(part).fit(directions=True)
        draws = Multipliers(draw_seed(0), len(self.collection.design.sample), DRAWS).apply(fits.directions)
        evidence = np.abs(fits.estimate) / np.sqrt(fits.hc0)
        yield Measured(nulls=[Null(evidence, draws, np.arange(len(draws)))])


@pytest.mark.parametrize("call", [pt.posi, pt.screen])
def test_every_reducer_works_on_every_collection(call):
    X, y = oracle.simulate("poisson", n=80)
    result = call(X, y, family="poisson", n_resamples=DRAWS, rng=0)
    models = list(result.models) if call is pt.posi else [(name,) for name in X]
    fits = [oracle.fit("poisson", X[list(model)], y) for model in models]
    evidence = np.concatenate([np.abs(own.coef) / own.hc0 for own in fits])
    draws = np.abs(oracle.draws(np.hstack([own.influence for own in fits]), oracle.multipliers(0, 80, DRAWS)))

    collection = collection_of(result)
    [[found]] = sweep([Tested(collection)], [StepDown()], Runner())
    assert_allclose(found.p_values(DRAWS), textbook_step_down(evidence, draws))
    [lines] = sweep([Tabulate(collection, "hc0")], [Keep()], Runner())
    assert_allclose(np.abs(lines.estimates.statistic), evidence, rtol=1e-5)
    [maxima] = sweep([Bootstrap(collection, Multipliers(draw_seed(0), 80, DRAWS))], [Max(5)], Runner())
    assert_allclose(maxima.max(axis=0), draws.max(axis=0), atol=1e-4)


@pytest.mark.parametrize("held", [True, False])
def test_a_row_has_the_same_multipliers_under_every_response(held, monkeypatch):
    """Two survival times sort the rows in two ways, and a count leaves them as they are."""
    if not held:
        monkeypatch.setattr(multipliers, "_HELD_CELLS", 0)
    X, first = oracle.simulate("cox", n=70, p=2)
    responses = [("cox", first), ("cox", oracle.simulate("cox", n=70, seed=1)[1]), ("poisson", first[0] // 4)]
    designs = [build_design(X, oracle.response(name, y), family=name) for name, y in responses]
    collections = [Submodels(design, listing(design)) for design in designs]
    [maxima] = sweep(bootstraps(collections, draw_seed(0), DRAWS, Runner(), Bootstrap), [Max(3)], Runner())
    fits = [oracle.fit(name, X[list(model)], y) for name, y in responses for model in oracle.subsets("ab")]
    draws = oracle.draws(np.hstack([own.influence for own in fits]), oracle.multipliers(0, 70, DRAWS))
    assert_allclose(maxima.max(axis=0), np.abs(draws).max(axis=0), atol=1e-4)


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_a_rule_searches_a_space_too_large_to_count(direction):
    X = np.random.default_rng(0).normal(size=(2000, 70))
    design = build_design(X[:, :69], X[:, 3] - X[:, 40] + X[:, 69])
    space = allowing(design, alternatives=[["x1", "x2"]] if direction == "forward" else None)
    with pytest.raises(pt.InputError, match="models, above the limit"):
        Listing(space)
    scorer = Scorer(space, Criterion.of(design, space.forced_columns, "bic", None, 0), Runner())
    assert space.label(Stepwise(direction)(scorer).model) == ("x3", "x40")


def test_a_split_reads_its_arguments_once():
    class Counting(dict):
        reads = 0

        def keys(self):
            Counting.reads += 1
            return super().keys()

        def __iter__(self):
            return iter(self.keys())

    X, y = oracle.simulate("gaussian")
    data = Counting(X.assign(y=y).items())
    pt.fit("y ~ .", data=data)
    once, Counting.reads = Counting.reads, 0
    pt.split_posi("y ~ .", data=data, keep=2, rng=0)
    assert Counting.reads == once > 0


def test_a_part_of_a_split_learns_nothing_from_the_other():
    X, y = oracle.simulate("gaussian")
    data, formula = X.assign(y=y), "scale(y) ~ scale(a) + scale(b)"
    split = pt.split_posi(formula, data=data, keep=2, variance="hc0", rng=0)
    alone = pt.fit(formula, data=data.iloc[split.inference_rows]).coef
    pd.testing.assert_series_equal(split.conf_int().estimate.sort_index(), alone.iloc[1:])
