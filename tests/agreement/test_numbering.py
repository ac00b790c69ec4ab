import numpy as np
import pandas as pd
import pytest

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


def test_the_option_renumbers_an_integer_unless_a_categorical_needs_it():
    assert positions("DiscreteUniform(0, 9)", [3, 4], PLAIN, count_from=1) == [2, 3]
    assert positions("DiscreteUniform(0, 9)", [3, 4], PLAIN, count_from=1, box=BOX) == [3, 4]
