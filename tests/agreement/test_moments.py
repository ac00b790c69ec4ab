import numpy as np
import pytest
from agreement.references import autoregressive

from bayeslab.agreement import compare_moments
from bayeslab.common.errors import DataError

STANDARD = {"x": {"mean": 0, "sd": 1}}


def verdicts(x, expected=STANDARD, **options):
    return [row.verdict for row in compare_moments({"x": x}, expected, **options)]


def chains(seed=0, rho=0.3, shape=(4, 1000)):
    return autoregressive(np.random.default_rng(seed), rho, shape)


def test_false_alarms_do_not_grow_with_the_entries():
    runs = (verdicts(chains(seed, shape=(4, 400, 10)), error_rate=0.1) for seed in range(50))
    assert sum(set(run) != {"agree"} for run in runs) <= 5


def test_each_moment_is_judged_alone():
    assert verdicts(chains() + 0.15) == ["disagree", "agree"]
    assert verdicts(chains() * 1.1) == ["agree", "disagree"]


def test_tolerance_allows_for_the_error_of_the_pin():
    assert verdicts(chains() + 0.15, {"x": {"mean": 0, "tolerance": 0.15}}) == ["agree"]


def test_names_take_arrays_and_labels_take_numbers():
    x = chains(shape=(4, 1000, 2)) + np.array([0, 5])
    rows = compare_moments({"x": x}, {"x": {"mean": [0, 5]}, "x[ 1 ]": {"sd": 1}})
    assert [(row.label, row.moment, row.verdict) for row in rows] == [
        ("x[0]", "mean", "agree"),
        ("x[1]", "mean", "agree"),
        ("x[1]", "sd", "agree"),
    ]


@pytest.mark.parametrize(
    "x",
    [chains(rho=0.99), np.zeros((4, 1000)), chains() * np.nan, chains(shape=(4, 2))],
    ids=["slow", "frozen", "NaN", "short"],
)
def test_draws_that_cannot_tell_are_inconclusive(x):
    assert verdicts(x) == ["inconclusive"] * 2


@pytest.mark.parametrize(
    ("expected", "message"),
    [
        ({"xx": {"mean": 0}}, "Did you mean 'x'"),
        ({"x": {"mean": 0, "std": 1}}, "Did you mean 'sd'"),
        ({"x[0]": {"mean": 0}}, r"no 'x\[0\]' in the draws"),
        ({"x": 0.5}, "`mean`"),
        ({"x": {"mean": [0, 1]}}, "must be a number"),
        ({}, "No moments"),
    ],
)
def test_bad_expectations_are_explained(expected, message):
    with pytest.raises(DataError, match=message):
        verdicts(chains(), expected)
