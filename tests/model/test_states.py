"""The order of states, and the helpers that recode and join them."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import DisjointSet

import bayeslab as bl
from bayeslab.common.disjoint_sets import DisjointSets
from bayeslab.data import MISSING, recoding, unite

SPEC = {"parameters": {"p": "Dirichlet(1)"}, "observed": {"x": "Categorical(p)"}}


@pytest.mark.parametrize(
    "states", [["-1", "01", "1", "2.5", "10"], ["10", "2", "a"], ["10", "2", "inf"]]
)
def test_labels_are_in_numeric_order_only_if_all_are_finite_numbers(states):
    posterior = bl.load(SPEC).fit({"x": states[::-1]})
    assert list(posterior.summary().index) == [f"p[{state}]" for state in states]


def test_two_coefficients_with_one_label_are_refused():
    line = {"y": "Normal(linear(b, 1, g, `g=b`), 1)"}
    model = bl.load({"parameters": {"b": "Normal(0, 1)"}, "observed": line})
    with pytest.raises(bl.SpecError, match="both be called g=b"):
        model.fit({"y": [1, 3, 2], "g": ["a", "b", "a"], "g=b": [1, 5, 2]})


def test_recoding_keeps_a_missing_code_and_makes_an_unknown_label_missing():
    new = recoding(["b", "z", "a"], ["a", "b"])[[0, 1, 2, MISSING]]
    assert new.tolist() == [1, MISSING, 0, MISSING]


def test_labels_are_united_in_order_of_appearance():
    union, positions = unite([["b", "a"], [], ["c", "b"]])
    assert union == ("b", "a", "c")
    assert [own.tolist() for own in positions] == [[0, 1], [], [2, 0]]


def test_disjoint_sets_are_those_of_scipy():
    ours, theirs = DisjointSets(), DisjointSet()
    for first, second in np.random.default_rng(0).integers(100, size=(60, 2)).astype(str):
        ours.join(first, second)
        theirs.add(first)
        theirs.add(second)
        theirs.merge(first, second)
    assert sorted(map(sorted, ours.sets())) == sorted(map(sorted, theirs.subsets()))
    assert all(set(ours[name]) == theirs.subset(name) for name in theirs)


def test_a_joined_set_starts_with_the_first_name_whichever_is_larger():
    sets = DisjointSets()
    sets.join("b", "c")
    sets.join("a", "c")
    sets.join("c", "d")
    assert sets.sets() == [["a", "b", "c", "d"]]
