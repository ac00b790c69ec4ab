"""`where`, `columns` and summaries give what the same steps give when done by hand in pandas."""

import json

import numpy as np
import pandas as pd
import pytest

import bayeslab as bl
from bayeslab.common.errors import DataError, LimitError, SpecError
from bayeslab.data.cells import CHUNK_ROWS

PRIOR = {"coef, var": "NormalInverseGamma(mu=0, kappa=0.1, alpha=2, beta=1)"}


def regression(terms="z", left="y", **keys):
    observed = {left: f"Normal(mu=linear(coef, 1, {terms}), variance=var)"}
    return bl.load({"parameters": PRIOR, "observed": observed, **keys})


def table(size=40, seed=1):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=size)
    y = np.exp(0.3 * x.clip(0, 5) + rng.normal(size=size))
    return pd.DataFrame({"kind": rng.choice(["a", "b", "c"], size), "x": x, "y": y})


def assert_same(posterior, by_hand):
    assert posterior.rows == by_hand.rows
    assert posterior.log_evidence == pytest.approx(by_hand.log_evidence, rel=1e-10)
    means = (each.summary()["mean"].to_numpy() for each in (posterior, by_hand))
    np.testing.assert_allclose(*means, rtol=1e-8)


def standardized(column, by=None):
    by = column if by is None else by
    return (column - by.mean()) / by.std()


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


MODEL = {"where": 'x > 0.5 and kind != "c"', "columns": {"z": "standardize(log(x))"}}


def kept(frame):
    return frame[(frame.x > 0.5) & (frame.kind != "c")]


def ready(frame, first):
    return {"z": standardized(np.log(frame.x), np.log(first.x)), "y": np.log(frame.y)}


@pytest.mark.parametrize("form", ["frame", "csv", "glob", "parquet", "dask"])
def test_every_source_is_prepared_alike(form, tmp_path):
    data = frame = table()
    if form == "csv":
        data = saved(frame, tmp_path / "all.csv")
    elif form == "glob":
        data = [saved(frame[at : at + 20], tmp_path / f"{at}.csv") for at in (0, 20)]
    elif form == "parquet":
        frame.to_parquet(data := tmp_path / "all.parquet")
    elif form == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=20)
    posterior = regression(left="log(y)", **MODEL).fit(data)
    assert_same(posterior, regression().fit(ready(kept(frame), kept(frame))))
    assert f": {40 - len(kept(frame))}." in str(posterior)


def test_first_fit_settles_summaries_for_resume_and_predict(tmp_path):
    first, second, model = table(), table(seed=2), regression(left="log(y)", **MODEL)
    model.fit(first).save(path := tmp_path / "saved.json")
    both = kept(pd.concat([first, second]))
    by_hand = regression().fit(ready(both, kept(first)))
    for posterior in (model.fit(second, resume=path), bl.load_posterior(path).update(second)):
        assert_same(posterior, by_hand)
        assert posterior.accumulated.statistics.left_out == 80 - len(both)
        expected = by_hand.predict(ready(second, kept(first)))
        np.testing.assert_allclose(posterior.predict(second[["x"]])["mean"], expected["mean"])
    assert json.loads(path.read_text())["version"] == 2


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"where": "x > 2"}, "where"),
        ({"constants": {"least": 0.6}}, "where"),
        ({"columns": {"z": "standardize(x)"}}, "columns"),
        ({"derived": {"d": "var / sd(y)"}}, r"sd\(y\)"),
    ],
)
def test_changed_preparation_cannot_be_resumed(change, named, tmp_path):
    keys = {"where": "x > least", "constants": {"least": 0.5}, "columns": {"z": "log(x)"}}
    regression(**keys).fit(table()).save(path := tmp_path / "saved.json")
    with pytest.raises(SpecError, match=named):
        regression(**keys | change).fit(table(seed=2), resume=path)


@pytest.mark.parametrize("form", ["chunks", "files", "dask"])
def test_lag_and_row_run_across_parts(form, tmp_path):
    data = frame = table(CHUNK_ROWS + 5 if form == "chunks" else 12)
    if form == "files":
        data = [saved(frame[at : at + 2], tmp_path / f"{at}.csv") for at in range(0, 12, 2)]
    elif form == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=6)
    posterior = regression("lag(y, 3), row()", incomplete_rows="drop").fit(data)
    by_hand = frame.assign(a=frame.y.shift(3), b=frame.index + 1).dropna()
    assert_same(posterior, regression("a, b").fit(by_hand))
    means = regression("a, b").fit(by_hand).predict(by_hand[:2])["mean"]
    predicted = posterior.predict(frame[:5].assign(**{"row()": range(1, 6)}))
    np.testing.assert_allclose(predicted["mean"], [np.nan] * 3 + list(means))
    with pytest.raises(DataError, match="rows that came before"):
        posterior.update(table(seed=2))


def test_lag_never_reads_a_row_that_was_left_out():
    frame = table()
    model = regression(where='kind != "c"', columns={"z": "lag(y)"}, incomplete_rows="drop")
    by_hand = frame.assign(z=frame.y.where(frame.kind != "c").shift())[frame.kind != "c"]
    assert_same(model.fit(frame), regression().fit(by_hand.dropna()))


def test_lag_of_labels_makes_a_markov_chain():
    spec = {
        "where": "row() > 1",
        "parameters": {"p[before]": "Beta(1, 1)"},
        "columns": {"before": "lag(rain)"},
        "observed": {"rain": "Bernoulli(p[before])"},
    }
    posterior = bl.load(spec).fit({"rain": ["no", "no", "yes", "yes", "yes", "no"]})
    assert posterior["p[no]"].mean() == pytest.approx(2 / 4)
    assert posterior["p[yes]"].mean() == pytest.approx(3 / 5)
    assert posterior.predict({"before": ["yes"]})["yes"][0] == pytest.approx(3 / 5)
    series = posterior.predict({"rain": ["yes", "no", None]})
    np.testing.assert_allclose(series["yes"], [np.nan, 3 / 5, 2 / 4])
    assert series["prediction"][0] == ""


def test_undefined_value_names_its_row_unless_it_is_not_used(tmp_path):
    path = saved(pd.DataFrame({"x": [1, 2, 0, 4], "y": [1, 2, 3, 5]}), tmp_path / "zero.csv")
    for text in ("log(x)", "exp(log(x))", "standardize(1 / x)", "sqrt(x - 1) > 0"):
        with pytest.raises(DataError, match=r"zero\.csv, row 4: .* x is 0"):
            regression(columns={"z": text}).fit(path)
    assert regression(columns={"z": "log(x)"}, where="x > 0 and z < 9").fit(path).rows == 3


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("x > 1", 2),
        ("not x > 1", 1),
        ("x > 1 or y == 2", 3),
        ("ok", 2),
        ("not ok", 1),
        ('kind == "A"', 2),
        ('kind != "a"', 1),
        ("x == y", 2),
        ("x >= mean(x)", 2),
        ('day > "2024-01-31"', 2),
    ],
)
def test_where_leaves_out_a_row_whose_test_is_missing(where, rows):
    data = {"x": [1, None, 3, 4], "y": [1, 2, 3, 5], "kind": ["a", "a", "b", "NA"]}
    data["day"] = ["2024-01-31", "2024-01-31 08:00", "2024-02-01", ""]
    data["ok"] = ["TRUE", "yes", "", "FALSE"]
    spec = {"parameters": {"r": "Gamma(1, 1)"}, "observed": {"y": "Poisson(r)"}, "where": where}
    assert bl.load(spec).fit(data).rows == rows


def test_labels_of_rows_left_out_are_no_states():
    for states in ({}, {"kind": ["a", "b"]}):
        posterior = regression("kind", where='kind != "c"', states=states).fit(table())
        assert_same(posterior, regression("kind").fit(table().query("kind != 'c'")))
    with pytest.raises(DataError, match="no row of the data"):
        regression("x", where='kind == "d"').fit(table())


def test_constant_column_cannot_be_standardised():
    with pytest.raises(DataError, match=r"sd\(x\) is 0"):
        regression("standardize(x)").fit({"x": [0.1] * 3, "y": [1, 2, 3]})


def test_saving_does_not_replace_other_rows_that_standardise_alike(tmp_path):
    model, path = regression("standardize(x)"), tmp_path / "saved.json"
    model.fit({"x": [1, 2, 3], "y": [1, 2, 4]}).save(path)
    with pytest.raises(bl.BayeslabError, match="overwrite"):
        model.fit({"x": [11, 12, 13], "y": [1, 2, 4]}).save(path)


def test_only_the_branch_that_is_taken_counts():
    data = {"x": [0, 10, 100, 1], "w": [5, None, None, None], "y": [1, 2, 3, 5]}
    posterior = regression(columns={"z": "where(x > 0, log10(x), w)"}).fit(data)
    assert_same(posterior, regression().fit(data | {"z": [5, 1, 2, 0]}))
    posterior = regression(columns={"z": 'where(x > 5, "high", "low")'}).fit(data)
    assert_same(posterior, regression().fit(data | {"z": ["low", "high", "high", "low"]}))


def test_predictor_of_a_group_and_derived_name_take_summaries():
    frame = table(9).assign(kind=list("abcabcaab"))
    frame["u"] = frame.kind.map({"a": 1.0, "b": 2.0, "c": 7.0})

    def model(u, x):
        parameters = {"g": "Normal(0, 1)", "a[kind]": f"Normal(g * {u}, 1)"}
        observed, derived = {"y": "Normal(mu, 1)"}, {"mu": f"a[kind] + g * {x}"}
        return bl.load({"parameters": parameters, "observed": observed, "derived": derived})

    by_hand = frame.assign(u=standardized(frame.u), x=frame.x - frame.x.mean())
    assert_same(model("standardize(u)", "(x - mean(x))").fit(frame), model("u", "x").fit(by_hand))


def test_row_of_totals_is_still_refused(tmp_path):
    (path := tmp_path / "t.csv").write_text("k,x,y\na,1,2\nb,2,3\nc,4,1\nTotal,7,6\nd,3,3\n")
    with pytest.raises(DataError, match="row 5 looks like a row of totals"):
        regression("x", where="x > 1").fit(path)


def test_summaries_count_each_row_as_often_as_its_count():
    frame = table(8).assign(n=[1, 0, 3, 2, 1, 5, 0, 2])
    columns = {"z": "standardize(x) + (x - min(x)) / max(standardize(y))"}
    long = frame.loc[frame.index.repeat(frame.n)]
    z = standardized(long.x) + (long.x - long.x.min()) / standardized(long.y).max()
    by_hand = regression().fit(long.assign(z=z))
    assert_same(regression(columns=columns, count="n").fit(frame), by_hand)


def test_summaries_stand_in_priors():
    def change_point(bounds, rate):
        parameters = {"k": f"DiscreteUniform({bounds})", "a": rate, "b": rate}
        observed = {"y": "Poisson(a * (year < k) + b * (year >= k))"}
        return bl.load({"parameters": parameters, "observed": observed})

    data = {"year": [1990, 1991, 1992, 1993], "y": [5, 6, 1, 0]}
    model = change_point("min(year) + 1, max(year)", "Gamma(1, 1 / mean(y))")
    assert_same(model.fit(data), change_point("1991, 1993", "Gamma(1, 1 / 3)").fit(data))
    with pytest.raises(DataError, match="needs data"):
        model.fit()


@pytest.mark.parametrize("name", ["y/x", "log(y)", "max(y, 1)"])
def test_column_named_like_an_expression_is_read_as_it_is(name):
    frame = table()
    posterior = regression("x", left=name).fit(frame.assign(**{name: frame.y}))
    assert_same(posterior, regression("x").fit(frame))


def test_computed_number_is_not_a_spelling_of_missing():
    data = {"x": [1, 2, 3], "y": [1, 2, 4]}
    assert regression(columns={"z": "x - 2"}, missing=["-1"]).fit(data).rows == 3


def test_new_rows_have_no_number():
    posterior = regression("t", columns={"t": "row()"}).fit(table())
    with pytest.raises(DataError, match="a column 't'"):
        posterior.predict(table())
    by_hand = regression("t").fit(table().assign(t=range(1, 41)))
    pd.testing.assert_frame_equal(posterior.predict({"t": [41]}), by_hand.predict({"t": [41]}))


def test_simulate_and_to_pymc_take_prepared_rows():
    frame, model = table(), regression(left="log(y)", **MODEL)
    rows = model.fit(frame).simulate(on=frame[["x"]])
    np.testing.assert_allclose(rows["z"], ready(frame, kept(frame))["z"])
    pymc_model = model.to_pymc(frame)
    observed = pymc_model.rvs_to_values[pymc_model.observed_RVs[0]].eval()
    np.testing.assert_allclose(observed, np.log(kept(frame).y))


def test_predictor_made_from_the_target_is_refused():
    observed = {"x": "Normal(m, 1)", "y": "Normal(b * z, 1)"}
    parameters = {"m": "Normal(0, 1)", "b": "Normal(0, 1)"}
    model = bl.load({"columns": {"z": "x ** 2"}, "parameters": parameters, "observed": observed})
    with pytest.raises(SpecError, match="'z' is made from x"):
        model.fit(table()).simulate(3)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"z": "lag(x, 0)"}, "whole number"),
        ({"z": "x * var"}, "'var' is not data"),
        ({"z": "w", "w": "x"}, "further down"),
        ({"z": "standardise(x)"}, "Did you mean 'standardize'"),
        ({"c0": "x"} | {f"c{i + 1}": f"c{i} + c{i}" for i in range(40)}, "parts"),
    ],
)
def test_bad_column_is_refused_at_load(columns, message):
    with pytest.raises((SpecError, LimitError), match=message):
        regression(columns=columns)
