"""AnnData and `feature_names=` give the result of the same numbers in a DataFrame."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import posi_toolkit as pt
from posi_toolkit.tables.annotated import Backed

RUN = {"n_resamples": 99, "rng": 0}


@pytest.fixture(scope="module")
def tables():
    rng, cells = np.random.default_rng(0), pd.Index([f"cell{i}" for i in range(60)], dtype=object)
    genes = pd.DataFrame(
        rng.poisson(2, (60, 30)), cells, pd.Index([f"g{j}" for j in range(30)], dtype=object)
    )
    obs = pd.DataFrame({"kind": pd.Categorical(["a", "b"] * 30), "age": rng.normal(size=60)}, cells)
    return genes.astype(np.float32), obs.assign(score=genes.g4 + rng.normal(size=60))


@pytest.fixture(params=["dense", "csr", "backed dense", "backed csr", "backed csc", "view"])
def annotated(request, tables, tmp_path):
    anndata = pytest.importorskip("anndata")
    (genes, obs), kind = tables, request.param
    matrix = {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix}.get(kind[-3:], np.asarray)(genes.to_numpy())
    whole = anndata.AnnData(matrix, obs.copy(), pd.DataFrame(index=genes.columns))
    if "backed" not in kind:
        yield whole[:, list(genes.columns)] if kind == "view" else whole
        return
    with anndata.settings.override(allow_write_nullable_strings=True):
        whole.write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    yield backed
    backed.file.close()


def same(first, second):
    assert first.index.tolist() == second.index.tolist()
    pd.testing.assert_frame_equal(first.reset_index(drop=True), second.reset_index(drop=True))


def test_every_call_reads_it_as_its_tables(annotated, tables, tmp_path):
    genes, obs = tables
    calls = {
        pt.screen: ("score", {"adjust": "~ age"}),
        pt.screen_responses: ("~ kind + age", {"focus": "kind"}),
        pt.split_posi: ("score", {"keep": 2}),
    }
    for call, (second, options) in calls.items():
        result = call(annotated, second, **options, **RUN)
        same(result.to_frame(), call(genes, second, data=obs, **options, **RUN).to_frame())
        result.save(tmp_path / "result.posi")
        for copy in pt.load(tmp_path / "result.posi", data=annotated), pickle.loads(pickle.dumps(result)):
            assert copy.check_condition("null").holds
            assert call is pt.split_posi or copy.selected(k=2) == result.selected(k=2)


def test_other_rows_are_aligned_with_its_own(annotated, tables):
    genes, obs = tables
    same(
        pt.screen(annotated, obs.score[::-1], **RUN).to_frame(), pt.screen(genes, obs.score, **RUN).to_frame()
    )


def test_a_stored_matrix_is_read_in_blocks_and_needs_no_anndata():
    class Stored:
        shape, widest = (20, 20_000), 0

        def __getitem__(self, key):
            block = values[key]
            Stored.widest = max(Stored.widest, block.shape[1])
            return block

    class Cells:
        X, obs, var_names = Stored(), pd.DataFrame({"dose": np.arange(20.0)}), pd.RangeIndex(20_000)

    values = np.random.default_rng(1).normal(size=Stored.shape)
    found = pt.screen_responses(Cells(), "~ dose", **RUN).to_frame()
    np.testing.assert_allclose(found.estimate, np.polyfit(np.arange(20), values, 1)[0])
    assert 0 < Stored.widest < 10_000
    assert np.array_equal(Backed(values)[:, np.array([5, 2, 5])], values[:, [5, 2, 5]])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_feature_names(tables, store, tmp_path):
    genes, obs = tables
    X, y, names = store(genes.to_numpy()), obs.score.to_numpy(), genes.columns.to_numpy()
    result = pt.screen(X, y, feature_names=names, **RUN)
    same(result.to_frame(), pt.screen(genes, y, **RUN).to_frame())
    assert "g4" in pt.split_posi(X, y, feature_names=names, keep=2, **RUN).kept
    result.save(tmp_path / "named.posi")
    assert pt.load(tmp_path / "named.posi", data=(X, y)).selected(k=2) == result.selected(k=2)


@pytest.mark.parametrize(
    ("names", "message"),
    [(["a"] * 30, "Duplicate"), (range(60), "transpose"), ("gene", "one name for each"), ({"a"}, "in order")],
)
def test_bad_names_are_refused(tables, names, message):
    genes, obs = tables
    with pytest.raises(pt.InputError, match=message):
        pt.screen(genes.to_numpy(), obs.score, feature_names=names, **RUN)
