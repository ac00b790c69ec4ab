"""Cross-validation by merged statistics, against fitting each fold afresh."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import bayeslab as bl
from bayeslab.data import Chunk
from bayeslab.workflow.evaluation.folds import in_folds
from bayeslab.workflow.evaluation.validation import evaluate


def refitted(model, data, target, method, folds, seed):
    numbered = Chunk(len(data), numbers={"row": np.arange(len(data))})
    held_out = [chunk.numbers["row"] for _, chunk in in_folds([numbered], None, folds, seed)]
    assert sorted(np.concatenate(held_out)) == list(data.index)
    return pd.concat(
        model.fit(data.drop(rows)).predict(data.loc[rows], target=target, method=method)
        for rows in held_out
    ).sort_index()


def assert_scores(scores, truth, predicted):
    probabilities = predicted.drop(columns="prediction")
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(truth, predicted.prediction))
    assert scores.log_loss == pytest.approx(metrics.log_loss(truth, probabilities), rel=1e-9)
    assert_allclose(scores.confusion, metrics.confusion_matrix(truth, predicted.prediction))
    rows = pd.DataFrame({"sure": probabilities.max(axis=1), "right": truth == predicted.prediction})
    bins = rows.groupby(np.minimum(rows.sure * 10, 9).astype(int))
    assert_allclose(scores.calibration.predicted, bins.sure.mean())
    assert_allclose(scores.calibration.observed, bins.right.mean())
    assert_allclose(scores.calibration.rows, bins.size())


@pytest.mark.parametrize("method", ["bayes", "map", "ml"])
def test_mixed_columns(penguins, method):
    model = bl.load({"naive_bayes": {"class": "species"}})
    scores = model.evaluate(penguins, folds=4, seed=3).scores[method]
    assert_scores(scores, penguins.species, refitted(model, penguins, "species", method, 4, 3))


def test_the_vocabulary_is_that_of_the_training_rows(messages):
    model = bl.load({"naive_bayes": {"class": "kind", "features": {"text": "words"}}})
    evaluation = model.evaluate(messages, folds=100)
    assert (evaluation.folds, evaluation.rows) == (18, 18)
    expected = refitted(model, messages, "kind", "bayes", 18, 0)
    assert_scores(evaluation.scores["bayes"], messages.kind, expected)


def test_a_node_of_a_network(models):
    garden = pd.read_csv(models / "data" / "garden.csv")
    days = garden.loc[garden.index.repeat(garden.days)].reset_index(drop=True)
    parents = {"cloudy": [], "rain": ["cloudy"], "wet": ["rain", "sprinkler"], "sprinkler": []}
    model = bl.load({"network": {"parents": parents}})
    scores = model.evaluate(days, target="rain", folds=3, seed=5).scores["bayes"]
    assert_scores(scores, days.rain, refitted(model, days, "rain", "bayes", 3, 5))


def test_counted_rows_are_dealt_one_by_one():
    counted = pd.DataFrame({"y": list("aabb"), "x": list("pqpq"), "n": [5, 1, 2, 4]})
    spec = {"naive_bayes": {"class": "y", "features": ["x"]}}
    found = bl.load(spec | {"count": "n"}).evaluate(counted, folds=12)
    expected = bl.load(spec).evaluate(counted.loc[counted.index.repeat(counted.n)], folds=12)
    assert found.rows == 12
    pd.testing.assert_frame_equal(found.summary(), expected.summary())


def test_a_row_with_no_answer_counts_as_wrong_and_is_never_nan(cli, write):
    spec = write("""
        data: {y: [a, a, a, b, b], x: [p, p, rare, q, q]}
        naive_bayes: {class: y}
    """)
    scores = cli("evaluate", spec, "--json").json["scores"]
    assert (scores["ml"]["undecided"], scores["ml"]["accuracy"]) == (1, 0.8)
    assert scores["ml"]["log_loss"] is None and scores["ml"]["confusion"] == [[2, 0], [0, 2]]
    assert scores["bayes"]["undecided"] == 0 and scores["bayes"]["log_loss"] > 0
    text = cli("evaluate", spec).out
    assert "5 rows in 5 folds" in text and "count as wrong" in text and "nan" not in text.lower()


def test_the_kept_sample_stands_in_for_rows_that_are_gone(penguins):
    posterior = bl.NaiveBayes().fit(penguins[["island"]], penguins.species).posterior_
    assert evaluate(posterior, folds=2, most_rows=1000).rows == len(penguins)
    with pytest.raises(bl.BayeslabError, match="needs the rows"):
        evaluate(posterior)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--folds", 1], "2 or more folds"),
        (["--folds", 10**9], "the limit is 1,000"),
    ],
)
def test_bad_options(cli, models, options, message):
    outcome = cli("evaluate", models / "penguins.yaml", *options)
    assert outcome.status == 2 and message in outcome.err
