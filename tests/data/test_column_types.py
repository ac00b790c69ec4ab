"""What a column's type, place or script says of it is kept."""

import pandas as pd
import pyarrow as pa
import pytest
from data.shop import read

import bayeslab as bl
from bayeslab.data import Request, open_source
from bayeslab.data.words import tokenize

SHARES = {"parameters": {"p": "Dirichlet(1)"}, "observed": {"x": "Categorical(p)"}}
LEVELS = pd.Categorical(["high", "low", "mid"], ["low", "unused", "mid", "high"], ordered=True)


@pytest.mark.parametrize("form", ["frame", "dict", "arrow", "parquet", "dask"])
def test_an_ordered_categorical_keeps_its_order(tmp_path, form):
    frame = pd.DataFrame({"x": LEVELS})
    frame.to_parquet(tmp_path / "x.parquet")
    data = {
        "frame": lambda: frame,
        "dict": lambda: {"x": LEVELS},
        "arrow": lambda: pa.table(frame),
        "parquet": lambda: tmp_path / "x.parquet",
        "dask": lambda: pytest.importorskip("dask.dataframe").read_parquet(tmp_path / "x.parquet"),
    }[form]()
    bl.load(SHARES).fit(data).save(tmp_path / "saved.json")
    posterior = bl.load(SHARES).fit({"x": ["extra", "high"]}, resume=tmp_path / "saved.json")
    means = posterior.summary()["mean"]
    assert list(means.index) == ["p[low]", "p[mid]", "p[high]", "p[extra]"]
    assert means.tolist() == pytest.approx([2 / 9, 2 / 9, 3 / 9, 2 / 9])


def test_long_identifiers_with_a_gap_stay_apart():
    ids = [2**53, 2**53 + 1, None]
    frame = pd.DataFrame({"x": pd.array(ids, "Int64")})
    assert read(frame, Request({"x": None})) == {"x": [str(ids[0]), str(ids[1]), None]}
    with pytest.raises(bl.DataError, match=r"row 2.*not a known state"):
        read(frame, Request({"x": (str(ids[0]),)}))


def test_the_index_that_dask_saves_is_no_column(tmp_path):
    pd.DataFrame({"__null_dask_index__": [0, 2], "x": [1, 2]}).to_parquet(tmp_path / "x.parquet")
    assert open_source(tmp_path / "x.parquet").names() == ("x",)


def test_partitions_keep_their_columns_and_are_no_copies(tmp_path):
    frame = pd.DataFrame({"x": ["a b/c", "d", None], "year": [2020, 2021, 2021], "y": 1})
    frame.to_parquet(tmp_path / "t", partition_cols=["year", "x"])
    files = tmp_path / "t/**/*.parquet"
    found = read(files, Request({"x": None}, numbers=("year",)))
    assert found == {"x": ["a b/c", None, "d"], "year": [2020, 2021, 2021]}
    assert bl.load(SHARES).fit(files)["p[d]"].mean() == pytest.approx(1 / 2)


def test_an_inline_tilde_is_missing_unless_quoted(file):
    spec = "data: {x: [a, ~, '~', ~]}\nparameters: {p: Dirichlet(1)}\nobserved: {x: Categorical(p)}"
    assert bl.load(file(spec, "spec.yaml")).fit()["p[~]"].mean() == pytest.approx(1 / 2)


@pytest.mark.parametrize("text", ["सही बात", "நல்ல படம்", "كَتَبَ الدرس"])
def test_a_word_keeps_its_combining_marks(text):
    assert tokenize([f"{text}!"]).names == tuple(text.split())


def test_texts_with_no_known_word_are_counted():
    model = bl.load({"naive_bayes": {"class": "y", "features": {"x": "words"}}})
    posterior = model.fit({"x": ["good film", "bad film"], "y": ["a", "b"]})
    with pytest.warns(UserWarning, match="In 'x', 2 texts have no known word"):
        posterior.predict({"x": ["good news", "other news", None, "?"]})


@pytest.mark.parametrize("features", [None, ["x"]])
def test_rows_that_would_change_a_kind_are_refused_until_it_is_stated(tmp_path, features):
    def model(features):
        return bl.load({"naive_bayes": {"class": "y", "features": features}})

    saved, more = tmp_path / "saved.json", {"x": [1.4, 5.2], "y": ["a", "b"]}
    first = model(features).fit({"x": [1.0, 5.0], "y": ["a", "b"]})
    first.save(saved)
    with pytest.raises(bl.DataError, match=r"made the feature 'x' categorical.*State its kind"):
        first.update(more)
    with pytest.raises(bl.DataError, match="State its kind"):
        model(features).fit(more, resume=saved)
    with pytest.raises(bl.SpecError, match="fit all the data again"):
        model({"x": "normal"}).fit(more, resume=saved)
    stated = model({"x": "categorical"}).fit(more, resume=saved)
    assert stated["p_x[a, 1.4]"].mean() == pytest.approx(2 / 6)
