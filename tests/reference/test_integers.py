"""An integer parameter is a distribution on its values."""

import numpy as np
import pytest
from scipy import stats

import bayeslab as bl

SPEC = {
    "data": {"y": [6.4, 7.1]},
    "parameters": {"k": "DiscreteUniform(1, 30)"},
    "observed": {"y": "Normal(k, 2)"},
}
VALUES = np.arange(1, 31)
WEIGHTS = stats.norm.pdf(6.4, VALUES, 2) * stats.norm.pdf(7.1, VALUES, 2)
EXPECTED = stats.rv_discrete(values=(VALUES, WEIGHTS / WEIGHTS.sum()))


@pytest.mark.parametrize(
    ("method", "at"),
    [
        ("pmf", [0, 1, 6, 6.5, 30, 31]),
        ("cdf", [0, 1, 6, 6.5, 30, 31]),
        ("sf", [0, 1, 6, 6.5, 30]),
        ("ppf", [0.01, 0.5, 0.99]),
        ("isf", [0.01, 0.5, 0.99]),
    ],
)
def test_it_answers_as_scipy_does(method, at):
    marginal = bl.load(SPEC).fit()["k"]
    assert getattr(marginal, method)(at) == pytest.approx(getattr(EXPECTED, method)(at))


def test_it_has_an_entry_beside_those_of_its_states():
    posterior = bl.load(SPEC).fit()
    figures = posterior.summary().loc["k", ["mean", "sd", "lower", "upper", "ml"]]
    assert [*figures] == pytest.approx(
        [EXPECTED.mean(), EXPECTED.std(), *EXPECTED.interval(0.95), 7]
    )
    sixes = [posterior["k"].pmf("6"), posterior["k[6]"].mean()]
    assert sixes == pytest.approx([EXPECTED.pmf(6)] * 2)
    assert [*posterior] == [*posterior.sample(5).posterior.data_vars] == ["k"]


def test_only_the_likeliest_states_are_printed():
    rows = [line.split()[0] for line in repr(bl.load(SPEC).fit()).splitlines() if line[:1] == "k"]
    assert rows == ["k", "k[5]", "k[6]", "k[7]", "k[8]", "k[9]"]


def test_states_that_are_given_as_numbers_in_any_order():
    spec = {"constants": {"w": {"20": 0.5, "5": 0.3, "10": 0.2}}}
    n = bl.load(spec | {"parameters": {"n": "Categorical(w)"}}).fit()["n"]
    assert [n.mean(), n.cdf(10), n.median()] == pytest.approx([13.5, 0.5, 10])


@pytest.mark.parametrize(("prior", "is_refused"), [("(1, 3)", True), ("(0, 2)", False)])
def test_a_list_cannot_be_counted_in_two_ways(prior, is_refused):
    model = bl.load(
        {
            "constants": {"w": [10, 20, 40]},
            "parameters": {"k": f"DiscreteUniform{prior}"},
            "derived": {"gap": "w[k] - w[1]"},
        }
    )
    if is_refused:
        with pytest.raises(bl.SpecError, match=r"w\[1\] counts the list's items from 0"):
            model.fit()
    else:
        assert model.fit()["gap"].mean() == pytest.approx(10 / 3, abs=1e-6)
