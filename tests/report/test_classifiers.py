import numpy as np

import bayeslab as bl
from bayeslab import figures


def counts(figure):
    (plot,) = figure.axes
    return np.reshape([int(text.get_text()) for text in plot.texts], (len(plot.get_yticks()), -1))


def test_undecided_rows_are_accounted_for(models):
    evaluation = bl.load(models / "spam.yaml").evaluate(folds=5)
    undecided = evaluation.scores["ml"].undecided
    assert undecided
    for method in evaluation.scores:
        assert counts(figures.confusion(evaluation, method)).sum(1).tolist() == [10, 8]
    assert "undecided" in str(evaluation).partition("ML: true")[2].splitlines()[0]
    note = figures.calibration(evaluation).texts[-1].get_text()
    assert f"ML leaves out {undecided} of 18 rows" in note


def test_rare_states_are_pooled_and_not_lost():
    labels = [f"s{number}" for number in range(14)] * 3
    model = bl.load({"naive_bayes": {"class": "kind"}})
    evaluation = model.evaluate({"kind": labels, "f": sorted(labels)}, folds=2)
    for method in evaluation.scores:
        assert counts(figures.confusion(evaluation, method)).sum() == len(labels)
