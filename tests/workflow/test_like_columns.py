"""Like columns, solved as one, against formulas, scikit-learn and columns solved one by one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import CategoricalNB, GaussianNB

import bayeslab as bl
from bayeslab.data import Chunk
from bayeslab.model import like_columns
from bayeslab.workflow.evaluation import folds

KINDS = ("categorical", "normal", "poisson")


def naive_bayes(features, **more):
    return {"naive_bayes": {"class": "y", "features": features, **more}}


def splits(rows, count):
    every = np.arange(rows)
    parts = folds.in_folds([Chunk(rows, numbers={"row": every})], None, count, 1)
    return [(np.delete(every, part.numbers["row"]), part.numbers["row"]) for _, part in parts]


@pytest.mark.parametrize(
    ("kind", "method", "peer"),
    [
        ("categorical", "map", CategoricalNB(alpha=1, min_categories=3)),
        ("normal", "ml", GaussianNB(var_smoothing=0)),
    ],
)
def test_many_columns_score_as_in_scikit_learn(kind, method, peer):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=90)
    x = rng.normal(size=(90, 600)) if kind == "normal" else rng.binomial(2, 0.5, (90, 600))
    frame = pd.DataFrame(x).add_prefix("x")
    model = bl.load(naive_bayes(dict.fromkeys(frame, kind), smoothing=2))
    scores = model.evaluate(frame.assign(y=y), folds=3, seed=1).scores[method]
    logs = cross_val_predict(peer, x, y, cv=splits(90, 3), method="predict_log_proba")
    assert scores.log_loss == pytest.approx(-logs[np.arange(90), y].mean(), rel=1e-9)
    assert scores.accuracy == pytest.approx(np.mean(logs.argmax(1) == y))


def test_each_fold_scales_each_default_prior_to_its_own_rows():
    rng = np.random.default_rng(1)
    y = np.arange(24) % 2
    x = rng.poisson([0.5, 4, 300], (24, 3)).astype(float)
    x[rng.random(x.shape) < 0.2] = np.nan
    loss = 0.0
    for train, test in splits(24, 3):
        logs = []
        for state in (0, 1):
            own = x[train][y[train] == state]
            rate = 1 / np.nanmean(x[train], 0) + np.isfinite(own).sum(0)
            terms = stats.nbinom.logpmf(x[test], 1 + np.nansum(own, 0), rate / (rate + 1))
            logs.append(np.log(1 + len(own)) + np.nansum(terms, 1))
        loss -= special.log_softmax(logs, 0)[y[test], np.arange(len(test))].sum()
    frame = pd.DataFrame(x).add_prefix("x")
    model = bl.load(naive_bayes(dict.fromkeys(frame, "poisson")))
    found = model.evaluate(frame.assign(y=y), folds=3, seed=1).scores["bayes"].log_loss
    assert found == pytest.approx(loss / 24, rel=1e-10)


def awkward(seed):
    """Return a spec and few rows, with gaps, rare states, constant columns and counts."""
    rng = np.random.default_rng(seed)
    y, features, priors = rng.choice(list("pqr"), 30, p=[0.6, 0.3, 0.1]), {}, {}
    data = {"y": y, "n": rng.integers(3, size=30), "text": [f"w{n} w{n % 3}" for n in range(30)]}
    for number, kind in enumerate(rng.choice(KINDS, 10).tolist()):
        cells = {
            "categorical": rng.choice(list("abc")[: rng.integers(1, 4)], 30),
            "normal": rng.normal(1000 + (y == "p"), rng.choice([0.2, 1, 5], 30)).round(),
            "poisson": rng.poisson(rng.choice([0.2, 80]), 30),
        }[kind]
        data[f"x{number}"], features[f"x{number}"] = (
            pd.Series(cells).mask(rng.random(30) < 0.4),
            kind,
        )
        if number % 3 == 0:
            own = ("Dirichlet({})", "NormalInverseGamma(999, 1, 2, {})", "Gamma({}, 2)")
            priors[f"x{number}"] = own[KINDS.index(kind)].format(0.5 + number / 2)
    spec = naive_bayes(features | ({"text": "words"} if seed % 3 else {}), priors=priors)
    data |= {"a": rng.integers(2, size=30), "b": rng.integers(2, size=30)}
    spec["parameters"] = {"pa[y]": "Beta(1, 2)", "pb[y]": "Beta(0.5, 1)"}
    spec["observed"] = {"a": "Bernoulli(pa[y])", "b": "Bernoulli(pb[y])"}
    return spec | ({"count": "n"} if seed % 2 else {}), pd.DataFrame(data)


def figures(spec, data):
    posterior, evaluation = bl.load(spec).fit(data), bl.load(spec).evaluate(data, folds=3)
    tables = posterior.summary(), posterior.predict(data), evaluation.summary()
    arrays = [table.select_dtypes("number") for table in tables]
    arrays += (s.calibration.predicted @ s.calibration.rows for s in evaluation.scores.values())
    return posterior.solution.like_columns, [posterior.log_evidence, *arrays]


@pytest.mark.parametrize("seed", range(6))
def test_awkward_columns_give_what_they_do_one_by_one(seed, monkeypatch):
    sets, together = figures(*awkward(seed))
    monkeypatch.setattr(like_columns, "_MOST_COLUMNS", 1)
    monkeypatch.setattr(folds, "_KEPT_CELLS", 100)
    none, apart = figures(*awkward(seed))
    assert sets and not none
    for found, expected in zip(together, apart, strict=True):
        assert_allclose(found, expected, rtol=1e-8, atol=1e-12)


def test_a_lacking_estimate_does_not_matter_to_a_class_that_is_ruled_out():
    # No row of class b has u or v, but w rules b out wherever they are given.
    rows = {"y": list("aaabbb"), "w": list("pppqqq"), "u": [*"sss", *[None] * 3]}
    states = {"u": ["s", "t"], "v": ["s", "t"]}
    model = bl.load(naive_bayes(["u", "v", "w"]) | {"states": states})
    scores = model.evaluate(rows | {"v": rows["u"]}).scores["ml"]
    assert (scores.accuracy, scores.undecided, scores.log_loss) == (1, 0, 0)
