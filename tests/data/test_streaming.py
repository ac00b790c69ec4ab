"""Files larger than a block, at the real block size."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from data.shop import as_if_large

import bayeslab as bl
from bayeslab.data import Request, concatenate, open_source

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
