"""Each side is broken on purpose, and `check` must say so."""

from dataclasses import replace

import numpy as np
import pytest

import bayeslab as bl
from bayeslab.backend.families.beta import Beta
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.reference.conjugate.families import FAMILIES

COIN = {"parameters": {"theta": "Beta(2, 2)"}, "observed": {"x": "Bernoulli(theta)"}}
TOSSES = {"x": np.arange(900) % 3 == 0}


def check():
    return bl.load(COIN).check(TOSSES)


def test_the_unbroken_model_agrees():
    assert check().verdict == "agree"


@pytest.mark.parametrize("error", [60, 1])
def test_a_wrong_update(monkeypatch, error):
    """One success too many in 900 rows is far too little for any draws to show."""
    family = FAMILIES["Beta", "trials"]
    update = family.update

    def wrong(prior, data):
        return update(prior, {**data, "successes": data["successes"] + error})

    monkeypatch.setattr(family, "update", wrong)
    assert check().verdict == "disagree"


def test_a_wrong_statistic_that_both_sides_share(monkeypatch):
    reduce = Reducer.reduce

    def losing_a_row(self, chunk, **options):
        wrong = reduce(self, chunk.take(np.arange(1, chunk.size)), **options)
        return replace(wrong, sample=reduce(self, chunk, **options).sample)

    monkeypatch.setattr(Reducer, "reduce", losing_a_row)
    result = check()
    assert result.verdict == "disagree"
    assert "plain PyMC model" in result.sentence


def test_a_wrong_packed_likelihood(monkeypatch):
    fields = Beta.fields

    def wrong(prior, constants):
        return fields(prior, {**constants, "failures": constants["failures"] * 0.9})

    monkeypatch.setattr(Beta, "fields", wrong)
    result = check()
    assert result.verdict == "disagree"
    assert result.summary().loc["theta", "verdict"] == "disagree"


def test_a_wrong_jacobian_which_only_the_draws_show(monkeypatch):
    density = Beta.density
    monkeypatch.setattr(Beta, "density", lambda *given: density(*given)._replace(jacobian=0.0))
    result = bl.load(COIN).check({"x": [1, 1, 1, 0]})
    assert result.verdict == "disagree"
    assert "theta" in result.sentence
    assert "density check" not in result.sentence
