import re

import numpy as np
import pytest
from scipy import signal

import bayeslab as bl

NORMAL = bl.load({"parameters": {"a": "Normal(0, 1)", "b": "Normal(0, 1)"}}).fit()
A, B = np.random.default_rng(0).normal(size=(2, 1, 8000))


@pytest.mark.parametrize(("a", "figure"), [(A + 0.3, "mean"), (0.7 * A, "sd")])
def test_an_error_agrees_only_if_surely_within_the_tolerance(a, figure):
    verdicts = {None: "disagree", 0.2: "disagree", 0.3: "inconclusive", 0.4: "agree"}
    for tolerance, verdict in verdicts.items():
        result = NORMAL.check({"a": a, "b": B}, tolerance=tolerance)
        assert result.verdict == verdict
        assert result.summary()["verdict"].tolist() == [verdict, "agree"]
        sentence = result.judgement.sentence
        size = re.search(rf"([\d.]+) posterior sds, in the {figure} of a", sentence)[1]
        assert float(size) == pytest.approx(max(abs(a.mean()), abs(a.std() - 1)), abs=0.006)
        assert tolerance is None or re.search(f"{tolerance} (is|posterior sds) allowed", sentence)


def test_a_tolerance_excuses_neither_a_slow_chain_nor_missing_or_invalid_draws():
    slow = signal.lfilter([np.sqrt(1 - 0.99**2)], [1, -0.99], A) + 2
    for draws in {"a": slow, "b": B}, {"a": A}, {"a": np.where(A > 3, np.nan, A), "b": B}:
        assert NORMAL.check(draws, tolerance=5).verdict == "inconclusive"


def test_right_draws_never_disagree_with_a_tolerance_finer_than_they_can_show():
    assert NORMAL.check({"a": A, "b": B}, tolerance=1e-6).verdict == "inconclusive"


def test_a_tolerance_applies_to_states_and_where_there_are_no_moments():
    posterior = bl.load({"parameters": {"k": "Bernoulli(0.5)", "c": "Cauchy(0, 1)"}}).fit()
    rng = np.random.default_rng(1)
    right = {"k": rng.binomial(1, 0.5, A.shape), "c": rng.standard_cauchy(A.shape)}
    for wrong in {"k": rng.binomial(1, 0.6, A.shape)}, {"c": right["c"] + 0.4}:
        bl.testing.assert_agrees(posterior, right | wrong, tolerance=0.4)
        assert posterior.check(right | wrong, tolerance=0.05).verdict == "disagree"


@pytest.mark.parametrize("tolerance", [0, -1, np.nan, np.inf])
def test_a_tolerance_is_a_positive_number(tolerance):
    with pytest.raises(bl.BayeslabError, match="Give one above 0"):
        NORMAL.check({"a": A}, tolerance=tolerance)
