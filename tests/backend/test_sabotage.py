"""Each side is broken on purpose, and `check` must say so."""

from dataclasses import replace

import numpy as np
import pytest

import bayeslab as bl
from bayeslab.backend.families.beta import Beta
from bayeslab.distributions.catalogue import CATALOGUE
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.reference.conjugate.families import FAMILIES
from bayeslab.spec.evaluation import Scope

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


@pytest.mark.parametrize(
    ("name", "argument", "formula", "prior", "observed"),
    [
        ("Normal", "sigma", "tau ** 0.5", "Normal(0, 1)", {"y": "Normal(m, tau=4)"}),
        ("Normal", "sigma", "tau ** 0.5", "Normal(0, tau=4)", {}),
        ("Normal", "sigma", "variance", "Normal(0, variance=4)", {}),
        ("Bernoulli", "p", "1 / (1 + exp(logit_p))", "Bernoulli(logit_p=1)", {}),
    ],
    ids=["tau", "tau with no rows", "variance", "logit of a prior"],
)
def test_a_wrong_conversion_of_an_argument(monkeypatch, name, argument, formula, prior, observed):
    formulas = CATALOGUE[name].formulas
    monkeypatch.setitem(formulas, argument, (formula, *formulas[argument]))
    model = bl.load({"parameters": {"m": prior}, "observed": observed})
    result = model.check({"y": [0.5]} if observed else None)
    assert result.verdict == "disagree"
    assert "plain PyMC model" in result.sentence


def test_doubled_coefficients(monkeypatch):
    coefficients = Scope.coefficients
    monkeypatch.setattr(Scope, "coefficients", lambda *given: 2 * coefficients(*given))
    spec = {"parameters": {"b": "Normal(0, 10)"}, "observed": {"y": "Normal(linear(b, 1, x), 1)"}}
    result = bl.load(spec).check({"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})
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
