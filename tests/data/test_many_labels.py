"""Labels read in bulk, and long tables with thousands of them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import bayeslab as bl
from bayeslab.common.grouping import once_each
from bayeslab.data import near_duplicates
from bayeslab.data.cells import CHUNK_ROWS, factorize, text_of
from bayeslab.data.labels import plain_label

RATES = {"parameters": {"m[group]": "Beta(1, 1)"}, "observed": {"won": "Bernoulli(m[group])"}}
TEXTS = st.text("aA10. \t\n\0é\uff21", max_size=3)
FORMS = {
    "integers": lambda frame: frame,
    "far apart": lambda frame: frame.assign(group=frame.group * 10**9 - 7),
    "text": lambda frame: frame.assign(group="Shop " + frame.group.astype(str)),
    "objects": lambda frame: FORMS["text"](frame).astype({"group": object}),
}


@pytest.fixture(scope="module")
def rows():
    rng, size = np.random.default_rng(0), CHUNK_ROWS + 5000
    return pd.DataFrame(
        {"group": rng.integers(70_000, size=size), "won": rng.integers(2, size=size)}
    )


@pytest.mark.parametrize("container", [pd.DataFrame, pa.table])
@pytest.mark.parametrize("form", FORMS)
def test_many_groups_have_the_counts_and_order_that_pandas_finds(rows, form, container):
    frame = FORMS[form](rows)
    posterior = bl.load(RATES).fit(container(frame))
    groups = frame.groupby("group").won
    assert posterior.plan.states["group"] == tuple(map(str, groups.size().index))
    np.testing.assert_allclose(posterior["m"].mean(), (groups.sum() + 1) / (groups.size() + 2))


def test_a_bad_cell_among_many_labels_is_named_by_its_row(rows):
    frame = FORMS["text"](rows)
    frame.loc[CHUNK_ROWS + 9, "group"] = "#REF!"
    with pytest.raises(bl.DataError, match=f"row {CHUNK_ROWS + 10}, .*spreadsheet error"):
        bl.load(RATES).fit(frame)


@settings(derandomize=True)
@given(st.lists(TEXTS) | st.lists(st.integers()) | st.lists(st.integers() | st.booleans()))
def test_texts_in_bulk_are_those_of_each_cell(cells):
    coded = factorize(cells)
    assert coded.texts() == [text_of(value) for value in coded.values]


@settings(derandomize=True, max_examples=500)
@given(st.lists(TEXTS, unique=True, max_size=4))
def test_near_duplicates_are_found_whenever_two_plain_labels_are_equal(labels):
    assert (near_duplicates(labels) is None) == (len(set(map(plain_label, labels))) == len(labels))


def test_repeated_arguments_are_worked_out_once_with_the_same_result():
    alpha, beta = np.random.default_rng(0).choice([1, 2, np.pi, np.inf], (2, 2000))
    alpha[0], levels, sizes = np.nan, np.array([[0.1], [0.9]]), []

    def quantile(*arguments):
        sizes.append(arguments[0].size)
        return special.betaincinv(*arguments)

    found = once_each(quantile, alpha, beta, levels)
    np.testing.assert_array_equal(found, special.betaincinv(alpha, beta, levels))
    assert sizes[0] < found.size / 2


@pytest.mark.parametrize(
    ("cells", "states"),
    [
        (["b", None, np.nan, pd.NA, " a", "b"], ("a", "b")),
        (["b", 1, 2.0, None], ("1", "2", "b")),
        (["a", b"a", b"\xff"], ("\\xff", "a")),
        (["a\0c", "a\0b", "\ud800"], ("a\0b", "a\0c", "\ud800")),
    ],
)
def test_a_column_of_objects_may_hold_more_than_plain_text(cells, states):
    model = bl.load({"parameters": {"p": "Dirichlet(1)"}, "observed": {"x": "Categorical(p)"}})
    assert model.plan({"x": pd.Series(cells, dtype=object)}).states["x"] == states
