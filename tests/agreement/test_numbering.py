import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayeslab as bl
from bayeslab.agreement import read_draws
from bayeslab.common.errors import DataError

PLAIN, R, STAN = ("chain", "draw"), (".chain", ".iteration"), ("chain__", "iter__")
BOX = "Categorical(shares)"


def positions(prior, values, layout=None, count_from=None, **beside):
    spec = {
        "constants": {"shares": {"a": 0.5, "b": 0.3, "c": 0.2}},
        "parameters": {"k": prior} | beside,
    }
    source = {"k": np.array([values])}
    if layout:
        source = pd.DataFrame({layout[0]: 1, layout[1]: range(len(values)), "k": values})
    quantities = bl.load(spec).fit().solution.quantities
    return read_draws(source, quantities, count_from=count_from).values["k"][0].tolist()


@pytest.mark.parametrize(("layout", "first"), [(None, 0), (R, 1), (STAN, 1)])
def test_the_source_says_where_positions_start(layout, first):
    assert positions(BOX, [1, 2], layout) == [1 - first, 2 - first]
    other = [1 - first + position for position in range(3)]
    with pytest.raises(DataError, match=f"--count-from {1 - first}"):
        positions(BOX, other, layout)
    assert positions(BOX, other, layout, count_from=1 - first) == [0, 1, 2]


def test_a_plain_table_that_fits_both_asks():
    with pytest.raises(DataError, match="--count-from"):
        positions(BOX, [1, 2], PLAIN)
    assert positions(BOX, [1, 2], PLAIN, count_from=0) == [1, 2]
    assert positions(BOX, [1, 2], PLAIN, count_from=1) == [0, 1]
    assert positions(BOX, [0, 1], PLAIN) == positions(BOX, ["a", "b"], PLAIN) == [0, 1]
    assert positions(BOX, [1, 3], PLAIN) == [0, 2]


@pytest.mark.parametrize("layout", [None, PLAIN, R, STAN])
def test_numbers_are_themselves_in_every_source(layout):
    assert positions("Bernoulli(0.999)", [1, 1], layout) == [1, 1]
    assert positions("DiscreteUniform(0, 9)", [3, 4], layout) == [3, 4]
    assert positions("DiscreteUniform(1, 9)", [3, 4], layout) == [2, 3]


@pytest.mark.parametrize("layout", [None, PLAIN, R, STAN])
def test_a_number_outside_the_states_changes_no_reading(layout):
    for prior, values in ("DiscreteUniform(0, 8)", [1, 9]), ("Bernoulli(0.3)", [1, 2]):
        with pytest.raises(DataError, match="--count-from 1"):
            positions(prior, values, layout)
    with pytest.raises(DataError, match="--count-from 0"):
        positions("DiscreteUniform(1, 8)", [0, 1], layout)


@pytest.mark.parametrize("states", [[1, 2, 3], [3, 2, 1], [2, 4, 8], [10, 20, 30]])
@pytest.mark.parametrize("shares", [[0.3, 0.7 - 1e-9, 1e-9], [1e-9, 0.3, 0.7 - 1e-9]])
def test_whole_number_states_make_the_round_trip(states, shares, tmp_path):
    spec = {"states": {"k": states}, "parameters": {"k": f"Categorical({shares})"}}
    posterior = bl.load(spec).fit()
    tree = posterior.sample(chains=4)
    assert tree.posterior["k"].mean() == pytest.approx(np.dot(states, shares), rel=0.02)
    posterior.check(tree).save_draws(tmp_path / "draws.nc")
    as_pymc = xr.Dataset(
        {"k": (("chain", "draw"), np.random.default_rng(0).choice(3, (4, 1000), p=shares))}
    )
    for draws in tree, tmp_path / "draws.nc", {"k": posterior["k"].rvs((4, 1000), 0)}, as_pymc:
        assert posterior.check(draws).verdict == "agree"


def test_draws_that_are_off_by_one_are_told_of_the_option():
    posterior = bl.load({"parameters": {"k": "DiscreteUniform(0, 8)"}}).fit()
    result = posterior.check({"k": np.random.default_rng(0).integers(1, 3, (4, 1000))})
    assert result.verdict == "disagree"
    assert "--count-from" in result.sentence


def test_the_option_renumbers_an_integer_unless_a_categorical_needs_it():
    assert positions("DiscreteUniform(0, 9)", [3, 4], PLAIN, count_from=1) == [2, 3]
    assert positions("DiscreteUniform(0, 9)", [3, 4], PLAIN, count_from=1, box=BOX) == [3, 4]


def test_an_integer_has_a_log_probability_and_a_support():
    spec = {"parameters": {"k": "DiscreteUniform(2, 5)"}, "observed": {"y": "Poisson(k)"}}
    k = bl.load(spec).fit({"y": [0]})["k"]
    expected = -3 - np.log(np.exp(-np.arange(2, 6)).sum())
    assert k.logpmf([3, 6]).tolist() == pytest.approx([expected, -np.inf])
    assert k.support() == (2, 5)
