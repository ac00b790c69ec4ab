import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import bayeslab as bl


@pytest.fixture
def xy(penguins):
    return penguins.drop(columns="species"), penguins.species


@parametrize_with_checks([bl.NaiveBayes()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("NaiveBayes", bl.NaiveBayes())


@pytest.mark.parametrize("method", ["bayes", "map", "ml"])
def test_it_is_the_model_of_the_spec(models, xy, method):
    x, y = xy
    expected = bl.load(models / "penguins.yaml").fit().predict(x, method=method)
    model = bl.NaiveBayes(method=method).fit(x, y)
    assert model.kinds_["island"] == "categorical" and model.kinds_["body_mass_g"] == "normal"
    assert_allclose(model.predict_proba(x), expected[model.classes_], atol=1e-12)
    assert_allclose(model.predict_proba(x[:9]), expected[model.classes_][:9], atol=1e-12)


@pytest.mark.parametrize(
    "form",
    [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.to_numpy, pd.DataFrame.convert_dtypes],
)
def test_other_tables_give_the_same_answer(xy, form):
    x, y = xy
    expected = bl.NaiveBayes().fit(x, y).predict_proba(x)
    model = bl.NaiveBayes().fit(form(x), y)
    assert_allclose(model.predict_proba(form(x)), expected, atol=1e-12)
    assert_allclose(model.predict_proba(form(x[:9])), expected[:9], atol=1e-12)


def test_an_array_after_a_frame_is_matched_by_position(xy):
    x, y = xy
    model = bl.NaiveBayes().fit(x, y)
    with pytest.warns(UserWarning, match="feature names"):
        assert_allclose(model.predict_proba(x.to_numpy()), model.predict_proba(x), atol=1e-12)


@pytest.mark.parametrize("rows", [1, 40])
def test_an_unseen_label_is_missing_with_a_warning(xy, rows):
    x, y = xy
    model = bl.NaiveBayes().fit(x, y)
    with pytest.warns(UserWarning, match="'Atlantis' in island"):
        found = model.predict_proba(x[:rows].assign(island="Atlantis"))
    assert_allclose(found, model.predict_proba(x[:rows].assign(island=None)))


def test_cross_validation_runs_though_a_label_is_rare():
    x = pd.DataFrame({"colour": ["red"] * 5 + ["blue"] * 5 + ["mauve"]})
    with pytest.warns(UserWarning, match="mauve"):
        scores = cross_val_score(bl.NaiveBayes(), x, [0] * 5 + [1] * 6, cv=LeaveOneOut())
    assert scores[:10].all()


def test_grid_search_over_a_pipeline(messages):
    pipeline = make_pipeline(CountVectorizer(), bl.NaiveBayes())
    grid = {"naivebayes__smoothing": [1, 1e6]}
    search = GridSearchCV(pipeline, grid, cv=3, scoring="neg_log_loss", error_score="raise")
    search.fit(messages.text, messages.kind)
    assert search.best_params_ == {"naivebayes__smoothing": 1}
    assert list(search.predict(["claim your free prize"])) == ["spam"]


def test_partial_fit_equals_fit_as_labels_classes_and_weights_arrive(xy):
    x, y = xy
    weights = np.where((x.index >= 100) & (x.index < 200), 2.5, 1)
    model = bl.NaiveBayes().partial_fit(x[:15], y[:15], classes=y.unique())
    model.partial_fit(x[15:100], y[15:100])
    model.partial_fit(x[100:200], y[100:200], sample_weight=weights[100:200])
    model.partial_fit(x[200:], y[200:])
    whole = bl.NaiveBayes().fit(x, y, weights)
    assert_allclose(model.predict_proba(x), whole.predict_proba(x), atol=1e-10)
    assert model.posterior_.log_evidence == pytest.approx(whole.posterior_.log_evidence, rel=1e-12)


def test_a_matrix_of_normals_has_the_posterior_of_its_columns():
    rng = np.random.default_rng(0)
    x, y = rng.normal([0, 1e9, 3], [1, 1, 0], (30_000, 3)), rng.integers(3, size=30_000)
    weights = rng.integers(1, 4, len(y))
    found = bl.NaiveBayes(features="normal").fit(x, y, weights).posterior_
    features = dict.fromkeys(["x0", "x1", "x2"], "normal")
    spec = {"count": "n", "naive_bayes": {"class": "class", "features": features}}
    expected = bl.load(spec).fit(dict(zip(features, x.T, strict=True)) | {"class": y, "n": weights})
    assert found.log_evidence == pytest.approx(expected.log_evidence, rel=1e-9)
    assert_allclose(found.summary(), expected.summary(), rtol=1e-7, atol=1e-12)


def test_kinds_mix_freely_by_name_and_by_position(messages):
    x = messages[["text"]].assign(links=np.arange(18) % 4, hi=np.arange(18) % 3, bye=1, late=True)
    features = {"text": "words", 1: "poisson", "hi": "words", "bye": "words"}
    model = bl.NaiveBayes(features=features).fit(x, messages.kind)
    kinds = {"text": "words", "links": "poisson", "late": "categorical", "words": "words"}
    assert model.kinds_ == kinds
    as_text = x.assign(words=["hi " * count + "bye" for count in x.hi]).assign(kind=messages.kind)
    posterior = bl.load({"naive_bayes": {"class": "kind", "features": kinds}}).fit(as_text)
    assert_allclose(model.predict_proba(x), posterior.predict(as_text)[["ham", "spam"]])


def test_awkward_names_and_classes_stay_as_they_are():
    x = pd.DataFrame({"class": list("aabb"), "p_class": list("aabb"), "a, [b]": [1.0, 2, 8, 9]})
    y = ["NA", "NA", "na", "na"]
    assert list(bl.NaiveBayes(class_prior={"na": 0.5, "NA": 0.5}).fit(x, y).predict(x)) == y
    assert list(bl.NaiveBayes().fit(x, [True, True, False, False]).predict(x)) == [1, 1, 0, 0]


def test_a_large_vocabulary_is_never_dense():
    counts = sparse.random_array((2000, 50_000), density=4e-4, format="csr", rng=0).ceil()
    y = np.arange(2000) % 2
    tracemalloc.start()
    predicted = bl.NaiveBayes().fit(counts, y).predict(counts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (predicted == y).mean() > 0.99
    assert peak < np.prod(counts.shape), "not even a byte for each cell"


def test_a_pickle_does_not_grow_with_the_rows():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(50_000, 2)), rng.integers(2, size=50_000)
    assert len(pickle.dumps(bl.NaiveBayes().fit(x, y))) < x.nbytes / 5


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
def test_a_pickle_holds_no_training_row_and_learns_on(kind):
    x, y = np.random.default_rng(0).normal(size=(40, 2)), [0, 1] * 20
    model = bl.NaiveBayes().fit(kind(x[:30]), y[:30])
    before = model.predict_proba(kind(x))
    pickled = pickle.dumps(model)
    assert not any(cell.tobytes() in pickled for cell in x.flat)
    loaded = pickle.loads(pickled)
    assert loaded.predict_proba(kind(x)) == pytest.approx(before)
    at_once = bl.NaiveBayes().fit(kind(x), y).predict_proba(kind(x))
    assert loaded.partial_fit(kind(x[30:]), y[30:]).predict_proba(kind(x)) == pytest.approx(at_once)


def test_the_posterior_can_be_checked_and_saved(xy, tmp_path):
    x, y = xy
    posterior = bl.NaiveBayes(class_prior=[0.5, 0.25, 0.25]).fit(x[["island"]], y).posterior_
    assert posterior.check(posterior.sample(1000, chains=4)).verdict == "agree"
    posterior.save(tmp_path / "saved")
    assert bl.load_posterior(tmp_path / "saved").predict().Adelie[0] == pytest.approx(0.5)


X, Y = np.array([[1.0, 0], [2, 1], [3, 0], [4, 1]]), [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("settings", "x", "message"),
    [
        ({"features": "gaussian"}, X, "'gaussian' is not a kind"),
        ({"features": {"x9": "normal"}}, X, "X has no column 'x9'"),
        ({"features": ["normal", "normal"]}, X, "is not a kind"),
        ({"features": "words"}, -X, "row 1, column 'x0': the count of a word is -1"),
        ({"features": "poisson"}, X / 2, "row 1: column 'x0' is 0.5"),
        (
            {"features": "normal"},
            np.add(X, [0, np.inf]),
            "row 1, column 'x1': the number is infinite",
        ),
        ({"smoothing": 0}, X, "greater than 0"),
        ({"class_prior": [0.5, 0.6]}, X, "sum to 1"),
        ({"class_prior": {0: 1.0}}, X, "one for each class: 0, 1"),
        ({"class_prior": "uniform"}, X, "sum to 1"),
        ({"method": "mle"}, X, "Did you mean 'ml'"),
        ({"states": {1: [0, 2]}}, X, "'1' is not a known state"),
    ],
)
def test_bad_input_is_named(settings, x, message):
    with pytest.raises(bl.BayeslabError, match=message):
        bl.NaiveBayes(**settings).fit(x, Y)


@pytest.mark.parametrize(
    ("kind", "cell", "message"),
    [("normal", np.inf, "infinite"), ("normal", 1e200, "Rescale"), ("poisson", 0.5, "whole")],
)
def test_a_bad_new_cell_is_named(kind, cell, message):
    with pytest.raises(bl.DataError, match=f"row 2.*x0.*{message}"):
        bl.NaiveBayes(features={0: kind}).fit(X, Y).predict([[1, 0], [cell, 0]])


def test_a_class_that_the_first_batch_did_not_declare_is_refused():
    with pytest.raises(bl.DataError, match="y has 2, which the classes lack"):
        bl.NaiveBayes().partial_fit(X, Y).partial_fit(X, [0, 0, 2, 2])


def test_without_scikit_learn_the_error_says_how_to_install_it():
    code = "import sys, bayeslab; sys.modules['sklearn'] = None; bayeslab.NaiveBayes"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install scikit-learn" in done.stderr.replace("'", "")


def test_a_column_with_no_values_changes_nothing():
    table, y = pd.DataFrame({"x": [1.0, 2.5, 3.0, 4.5]}), [0, 0, 0, 1]
    with_gap = table.assign(gap=np.nan)
    found = bl.NaiveBayes().fit(with_gap, y).predict_proba(with_gap.fillna(2.0))
    assert found == pytest.approx(bl.NaiveBayes().fit(table, y).predict_proba(table))


@pytest.mark.parametrize(
    ("first", "later", "kind"),
    [([1.0, 2.0], [3.5, 4.5], "normal"), ([np.nan, np.nan], [0.0, 1.0], "categorical")],
)
def test_partial_fit_asks_for_a_kind_that_later_rows_would_have_changed(first, later, kind):
    x = np.array([*first, *later])[:, None]
    assert bl.NaiveBayes().fit(x, Y).kinds_ == {"x0": kind}
    model = bl.NaiveBayes().partial_fit(x[:2], [0, 1])
    with pytest.raises(bl.DataError, match=f"features={{'x0': '{kind}'}}"):
        model.partial_fit(x[2:], [0, 1])
    assert model.posterior_.rows == 2


@pytest.mark.parametrize(("features", "dtype"), [("categorical", int), (None, "category")])
def test_partial_fit_takes_new_numbers_in_a_column_stated_to_be_categorical(features, dtype):
    x = pd.DataFrame({"size": [1, 2, 3, 4]}, dtype=dtype)
    model = bl.NaiveBayes(features=features).partial_fit(x[:2], [0, 1]).partial_fit(x[2:], [0, 1])
    # Each class has two rows and four labels: 2/6 against 1/6.
    assert_allclose(model.predict_proba(x[:1]), [[2 / 3, 1 / 3]])


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([0.0, 1] * 5, "categorical"),
        ([0.0, 1] * 50 + [2, 0], "normal"),
        ([0.5, 1.5, 4, 8] * 2, "normal"),
        (list(np.arange(2.0, 12)), "normal"),
        (list("abc" * 4), "categorical"),
    ],
)
def test_kinds_are_inferred_as_in_a_spec(cells, kind):
    x, y = pd.DataFrame({"x": cells}), np.arange(len(cells)) % 2
    posterior = bl.load({"naive_bayes": {"class": "y"}}).fit(x.assign(y=y))
    assert bl.NaiveBayes().fit(x, y).kinds_ == posterior.plan.spec.survey.features == {"x": kind}


@pytest.mark.parametrize("cells", [np.arange(10.0), np.arange(1, 11), list("abcdefghij")])
def test_an_identifier_is_refused_as_in_a_spec(cells):
    with pytest.raises(bl.DataError, match="'x0' looks like an identifier"):
        bl.NaiveBayes().fit(np.array(cells)[:, None], [0, 1] * 5)


def test_an_unseen_label_is_missing_where_a_class_lacks_an_estimate():
    sizes = [1, 2, 3, 4, 5, 6, np.nan, np.nan]
    x = pd.DataFrame({"a": list("xzzxxzzx"), "b": list("ppqpqqrr"), "size": sizes})
    model = bl.NaiveBayes(method="ml").fit(x, list("AAABBBCC"))
    with pytest.warns(UserWarning, match="'new' in a"):
        found = model.predict_proba(pd.DataFrame({"a": ["new"], "b": ["p"], "size": [3.5]}))
    # The size lies midway between A and B, and p is twice as common in A.
    assert_allclose(found, [[2 / 3, 1 / 3, 0]])


def test_columns_of_counts_with_one_name_are_one_word():
    counts = pd.DataFrame([[1, 2, 3], [4, 0, 1]], columns=["b", "a", " b"], dtype=float)
    model = bl.NaiveBayes(features="words").fit(counts, ["u", "v"])
    assert_allclose(model.posterior_["p_words"].mean(), [[3 / 8, 5 / 8], [1 / 7, 6 / 7]])
