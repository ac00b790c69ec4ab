"""Simulated rows follow SciPy's distributions. Each test wrongly fails once in 1,000 seeds."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslab as bl

ROWS, LEVEL = 20_000, 1e-3


def fit(parameters, observed, data):
    return bl.load({"parameters": parameters, "observed": observed}).fit(data)


def assert_shares(codes, expected):
    counts = np.bincount(codes, minlength=len(expected))
    assert stats.chisquare(counts, np.multiply(expected, len(codes))).pvalue > LEVEL


@pytest.mark.parametrize(("prior", "a", "b"), [(False, 9, 6), (True, 2, 3)])
def test_counts_from_the_posterior_or_the_prior(prior, a, b):
    posterior = fit({"t": "Beta(2, 3)"}, {"y": "Binomial(n, t)"}, {"y": [3, 4], "n": [5, 5]})
    rows = posterior.simulate(ROWS, on={"n": [6]}, prior=prior)
    assert set(rows.n) == {6}
    assert_shares(rows.y, stats.betabinom.pmf(range(7), 6, a, b))


def test_times_are_not_censored():
    data = {"y": [1.0, 3.0], "running": [0, 1]}
    rows = fit({"t": "Gamma(3, 2)"}, {"y": "Exponential(t, censored=running)"}, data).simulate(ROWS)
    assert not rows.running.any()
    assert stats.kstest(rows.y, stats.lomax(4, scale=6).cdf).pvalue > LEVEL


def test_vectors():
    prior = {"m, s": "NormalInverseWishart([1, 2], 1, 6, [[2, 1], [1, 3]])"}
    rows = fit(prior, {"a, b": "MvNormal(m, cov=s)"}, None).simulate(ROWS)
    distribution = stats.t(5, 3, np.sqrt((2 + 1 + 1 + 3) * 2 / 5))
    assert stats.kstest(rows.a + rows.b, distribution.cdf).pvalue > LEVEL


def test_multinomials_add_up():
    data = {"a": [3], "b": [1], "c": [0], "n": [4]}
    rows = fit({"p": "Dirichlet(1)"}, {"a, b, c": "Multinomial(n, p)"}, data).simulate(ROWS)
    assert (rows.a + rows.b + rows.c == 4).all()
    assert_shares(rows.a, stats.betabinom.pmf(range(5), 4, 4, 3))


def test_a_network_whose_child_is_written_first():
    data = {"a": list("xxxy"), "b": list("ppqq")}
    rows = bl.load({"network": {"parents": {"b": ["a"], "a": []}}}).fit(data).simulate(ROWS)
    expected = [4 / 6 * 3 / 5, 4 / 6 * 2 / 5, 2 / 6 * 1 / 3, 2 / 6 * 2 / 3]
    assert_shares(2 * (rows.a == "y") + (rows.b == "q"), expected)


def test_rows_of_one_draw_share_their_parameters():
    posterior = fit({"m": "Normal(0, 100)"}, {"y": "Normal(m, 1)"}, None)
    shared, apart = posterior.simulate(ROWS, one_draw=True).y, posterior.simulate(ROWS).y
    assert stats.kstest(shared - shared.mean(), stats.norm.cdf).pvalue > LEVEL
    assert stats.kstest(apart, stats.norm(0, np.hypot(100, 1)).cdf).pvalue > LEVEL


def test_given_columns_are_drawn_from_the_data():
    data = {"g": list("aaab"), "months": [1, 1, 1, 50], "y": [1, 0, 2, 70]}
    rows = fit({"t[g]": "Gamma(1, 1)"}, {"y": "Poisson(t[g] * months)"}, data).simulate(ROWS)
    assert set(zip(rows.g, rows.months, strict=True)) == {("a", 1), ("b", 50)}
    assert_shares((rows.g == "b").astype(int), [0.75, 0.25])


def test_the_command_writes_rows_that_the_model_reads(cli, models, write):
    spec = models / "penguins.yaml"
    first, again, other = (
        cli("simulate", spec, "-n", 60, "--seed", seed).out for seed in (1, 1, 2)
    )
    assert first == again != other
    path = write(first, "rows.csv")
    assert cli("fit", spec, "--data", path, "--json").json["rows"] == 60
    records = cli("simulate", spec, "-n", 60, "--seed", 1, "--json").json["rows"]
    pd.testing.assert_frame_equal(pd.DataFrame(records), pd.read_csv(path))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "an integer of 1 or more"),
        ({"n": 2.5}, "an integer of 1 or more"),
        ({"seed": -1}, "0 or more"),
        ({"n": 10**9}, "the limit is"),
        ({}, "takes n as given"),
        ({"on": {"n": [3, None]}}, "row 2: column 'n' is missing"),
        ({"on": {"n": [-1]}}, "row 1: column 'n' is -1"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(bl.BayeslabError, match=message):
        fit({"t": "Beta(2, 3)"}, {"y": "Binomial(n, t)"}, None).simulate(**options)


def test_a_prior_too_vague_to_simulate_is_refused():
    posterior = fit({"v": "InverseGamma(0.001, 0.001)"}, {"y": "Normal(0, variance=v)"}, None)
    with pytest.raises(bl.DataError, match="too vague"):
        posterior.simulate(100)
