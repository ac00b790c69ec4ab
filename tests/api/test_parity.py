"""With matching settings, the estimator's probabilities are scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special, stats
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

import bayeslab as bl

ROWS = 400
PRIOR = [0.2, 0.5, 0.3]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def y(rng):
    return rng.choice(["b", "a", "c"], ROWS, p=[0.5, 0.3, 0.2])


@pytest.fixture(params=["unweighted", "weighted"])
def weights(request, rng):
    return rng.uniform(0.1, 3, ROWS) if request.param == "weighted" else None


def assert_same(ours, theirs, x, y, weights=None):
    ours.fit(x, y, weights), theirs.fit(x, y, weights)
    assert list(ours.classes_) == list(theirs.classes_)
    # A few rows and many rows take different ways through the estimator.
    for new in (x, x[:1], x[:5]):
        assert_allclose(ours.predict_log_proba(new), theirs.predict_log_proba(new), 0, 1e-9)
        assert_allclose(ours.predict_proba(new), theirs.predict_proba(new), 0, 1e-9)
        assert list(ours.predict(new)) == list(theirs.predict(new))


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, lambda x: x.astype(float)])
def test_categorical(rng, y, weights, form):
    x = form(rng.integers(0, [2, 3, 5, 12, 4, 7, 3, 3, 9], (ROWS, 9)))
    ours = bl.NaiveBayes(features="categorical", smoothing=0.5, class_prior=PRIOR)
    assert_same(ours, CategoricalNB(alpha=0.5, class_prior=PRIOR), x, y, weights)


def test_categorical_with_learnt_class_shares_is_map_with_one_more_count(rng, y):
    ours = bl.NaiveBayes(features="categorical", smoothing=2, method="map")
    assert_same(ours, CategoricalNB(), rng.integers(0, 4, (ROWS, 6)), y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_bernoulli_with_a_column_that_is_never_set(rng, y, weights, form):
    x = (rng.random((ROWS, 20)) < np.linspace(0, 0.9, 20)).astype(int)
    ours = bl.NaiveBayes(states=[0, 1], class_prior=PRIOR)
    assert_same(ours, BernoulliNB(class_prior=PRIOR), form(x), y, weights)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("scale", [1, 0.37])
def test_multinomial_with_a_word_that_never_occurs(rng, y, weights, form, scale):
    x = rng.poisson(np.linspace(0, 2, 30), (ROWS, 30)) * scale
    ours = bl.NaiveBayes(features="words", smoothing=1.5, method="map")
    assert_same(ours, MultinomialNB(alpha=0.5), form(x), y, weights)


@pytest.mark.parametrize("classes", [3, 20])
def test_bayes_on_words_is_the_dirichlet_multinomial(rng, weights, classes):
    y, x = np.arange(ROWS) % classes, rng.poisson(0.5, (ROWS, 12))
    stored = sparse.csr_array(x + 1.0)
    stored.data -= 1
    ours = bl.NaiveBayes(smoothing=0.7).fit(stored, y, weights)
    seen = MultinomialNB().fit(x, y, weights)
    logs = stats.dirichlet_multinomial.logpmf(
        x[:, None], seen.feature_count_ + 0.7, x.sum(1, keepdims=True)
    )
    expected = special.softmax(logs + np.log(seen.class_count_ + 1), axis=1)
    assert_allclose(ours.predict_proba(stored), expected, 0, 1e-9)


def test_a_stored_zero_does_not_rule_out_a_class_that_never_had_the_word():
    model = bl.NaiveBayes(method="ml").fit(sparse.csr_array([[2, 0], [1, 1]]), ["a", "b"])
    new = sparse.csr_array(([1.0, 0.0], [0, 1], [0, 2]))
    assert_allclose(model.predict_proba(new), [[2 / 3, 1 / 3]])


def test_text_is_split_as_count_vectorizer_splits_it(messages):
    new = pd.DataFrame({"text": ["FREE free prize, never-seen wordz", "see you at lunch", "a"]})
    ours = bl.NaiveBayes(features="words", smoothing=2, method="map")
    ours.fit(messages[["text"]], messages.kind)
    counter = CountVectorizer().fit(messages.text)
    theirs = MultinomialNB().fit(counter.transform(messages.text), messages.kind)
    expected = theirs.predict_proba(counter.transform(new.text))
    assert_allclose(ours.predict_proba(new), expected, 0, 1e-9)


@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, pd.DataFrame, lambda x: x[:, ::2], np.ndarray.tolist]
)
def test_gaussian(rng, y, weights, form):
    x = rng.normal([0, 5, -300, 1e3], [1, 0.1, 20, 5], (ROWS, 4)) + (y == "a")[:, None] / 4
    assert_same(bl.NaiveBayes(method="ml"), GaussianNB(var_smoothing=0), form(x), y, weights)


def test_rows_in_several_chunks(rng):
    y = rng.integers(3, size=140_000)
    labels = rng.binomial(3, 0.3 + y[:, None] / 10, (len(y), 2))
    ours = bl.NaiveBayes(features="categorical", class_prior=PRIOR)
    assert_same(ours, CategoricalNB(class_prior=PRIOR), labels, y)
    numbers = rng.normal(labels)
    assert_same(bl.NaiveBayes(method="ml"), GaussianNB(var_smoothing=0), numbers, y)
