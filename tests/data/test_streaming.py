"""Files larger than a block, at the real block size."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from data.shop import as_if_large

import bayeslab as bl
from bayeslab.common import limits
from bayeslab.data import Request, concatenate, open_source
from bayeslab.data.delimited import DelimitedSource

SPEC = {
    "parameters": {"mean[group], var[group]": "NormalInverseGamma(0, 1, 2, 1)"},
    "observed": {"x": "Normal(mean[group], variance=var[group])"},
}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(8)
    size = 300_000
    groups = np.append(rng.choice(["north", "south"], size - 1), "last")
    return pd.DataFrame({"group": groups, "x": rng.normal(50, 9, size), "other": "no number"})


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    frame.to_csv(folder / "rows.csv", index=False)
    frame.to_parquet(folder / "rows.parquet")
    return folder


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_every_row_comes_once_in_order_and_to_the_last_digit(frame, folder, name):
    chunks = list(open_source(folder / name).chunks(Request({"group": None}, numbers=("x",))))
    whole = concatenate(chunks)
    groups = whole.labels["group"]
    assert len(chunks) > 2
    assert np.array_equal(whole.numbers["x"], frame["x"])
    assert np.array_equal(np.array(groups.names)[groups.codes], frame["group"])


def test_the_posterior_of_a_large_file(frame, folder):
    posterior = bl.load(SPEC).fit(folder / "rows.csv")
    for group, x in frame.groupby("group")["x"]:
        assert posterior[f"mean[{group}]"].mean() == pytest.approx(x.sum() / (len(x) + 1), 1e-12)


@pytest.mark.parametrize("later", [[2.5, 7], np.arange(limits.STATES + 1) / 4], ids=["few", "many"])
def test_a_feature_that_starts_with_two_numbers_may_prove_to_be_normal(later):
    x = np.concatenate([np.arange(140_000) % 2, later])
    posterior = bl.load({"naive_bayes": {"class": "y"}}).fit({"x": x, "y": np.zeros(len(x))})
    assert posterior["mean_x[0]"].mean() == pytest.approx(x.mean())


def test_binary_features_take_one_pass(file, monkeypatch):
    path = file("y,x\n" + "a,0\nb,1\n" * 20_000)
    batches, rows_read = DelimitedSource.batches, []

    def counting(source, request):
        for batch in batches(source, request):
            rows_read.append(batch.size)
            yield batch

    monkeypatch.setattr(DelimitedSource, "batches", counting)
    with as_if_large(4000):
        assert bl.load({"naive_bayes": {"class": "y"}}).fit(path).rows == 40_000
    assert sum(rows_read) < 42_000


def test_a_pass_holds_only_a_few_blocks(folder):
    path, request = folder / "rows.csv", Request({"group": None}, numbers=("x",))
    with as_if_large(50_000):
        next(open_source(path).chunks(request))
        tracemalloc.start()
        rows = sum(chunk.size for chunk in open_source(path).chunks(request))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert rows == 300_000
    assert peak < path.stat().st_size / 5
