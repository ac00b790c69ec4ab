"""Bad specs: each message names the line, the cause and a remedy."""

import pytest

import bayeslab as bl
from bayeslab.common import limits

COIN = """\
data: {toss: [1, 0, 1]}
parameters:
  theta: Beta(2, 2)
observed:
  toss: Bernoulli(theta)
"""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("parameters:", "paramters:", ["line 2", "Did you mean 'parameters'"]),
        ("Beta(2, 2)", "Betta(2, 2)", ["line 3", "Did you mean 'Beta'"]),
        ("Beta(2, 2)", "Beta(alpah=2, beta=2)", ["line 3", "Did you mean 'alpha'"]),
        ("Beta(2, 2)", "Beta(2)", ["line 3", "needs the argument 'beta'"]),
        ("Beta(2, 2)", "Beta(0, 2)", ["line 3", "alpha", "greater than 0"]),
        ("Beta(2, 2)", "Beta(2, 2", ["line 3", "Close its brackets"]),
        ("Beta(2, 2)", "Beta(2, 2, mu=0.5)", ["line 3", "cannot take 'mu'"]),
        ("Beta(2, 2)", "pm.Beta(2, 2)", ["line 3", "Leave out a prefix"]),
        ("theta: Beta", "theta ~ Beta", ["line 2", "`name: value`"]),
        ("Bernoulli(theta)", "Binomial(theta, 0.5)", ["line 5", "theta is continuous"]),
        ("(theta)", "(q[toss])\nderived: {q: theta}", ["line 5", "q has 0 axes"]),
        ("Beta(2, 2)", "Flat(0, 1)", ["line 3", "takes no arguments"]),
        ("Beta(2, 2)", "Beta(theta, 2)", ["line 3", "cycle"]),
        ("Bernoulli(theta)", "Bernoulli(thetta)", ["line 5", "'theta'"]),
        ("parameters:\n  theta: Beta(2, 2)", "parameters: {theta: Beta(2, 2)}", ["quotes"]),
        ("observed:", "  theta: Beta(1, 1)\nobserved:", ["line 4", "duplicate", "line 3"]),
        ("  theta", "\ttheta", ["line 3", "tabs"]),
        ("{toss: [1, 0, 1]}", "nowhere.csv", ["nowhere.csv"]),
        ("{toss: [1, 0, 1]}", "{toss: [heads, tails]}", ["toss", "states"]),
        ("[1, 0, 1]}", "[h, t, x]}\nstates: {toss: [t, h]}", ["row 3", "toss", "'x'"]),
        ("observed:", "states: {tos: [a, b]}\nobserved:", ["line 4", "Did you mean 'toss'"]),
        ("observed:", "derived: {odds: theta / (1 - teta)}\nobserved:", ["line 4", "'theta'"]),
        ("observed:", "incomplete_rows: skip\nobserved:", ["line 4", "drop"]),
        ("observed:", "missing: {a: b}\nobserved:", ["line 4", "a list"]),
    ],
)
def test_a_mistake_is_named(write, old, new, words):
    with pytest.raises(bl.BayeslabError) as caught:
        bl.load(write(COIN.replace(old, new))).fit()
    assert [word for word in words if word not in str(caught.value)] == []


def test_a_variance_cannot_stand_as_sigma():
    spec = {"parameters": {"m, v": "NormalInverseGamma(0, 1, 2, 2)"}}
    with pytest.raises(bl.SpecError, match="Write variance=v"):
        bl.load(spec | {"observed": {"y": "Normal(m, v)"}})


def test_indices_out_of_order_are_refused():
    spec = {"parameters": {"p[g, h]": "Beta(1, 1)"}, "observed": {"y": "Bernoulli(p[h, g])"}}
    with pytest.raises(bl.SpecError, match=r"declared as p\[g, h\]"):
        bl.load(spec)


def test_data_that_no_hypothesis_allows():
    spec = {
        "constants": {"recipe": {"h1": {"a": 1, "b": 0}, "h2": {"a": 0, "b": 1}}},
        "parameters": {"box": "Categorical([0.5, 0.5])"},
        "observed": {"candy": "Categorical(recipe[box])"},
    }
    with pytest.raises(bl.DataError, match="impossible"):
        bl.load(spec).fit({"candy": ["a", "b"]})


def _aliases():
    levels = [f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    return "\n".join(["constants:", "  a0: &a0 [1, 1]", *levels])


PAST_A_LIMIT = {
    "size": COIN + "#" * limits.SPEC_BYTES,
    "YAML nesting": COIN + "constants: {a: " + "[" * 100,
    "aliases": COIN + _aliases(),
    "expression nesting": COIN.replace("2, 2", "-" * 5_000 + "a, 2"),
    "expression length": COIN.replace("2, 2", "1 + " * 10_000 + "1, 2"),
    "power": COIN.replace("2, 2", "9 ** 9 ** 9, 2"),
    "cells": COIN.replace("theta:", "theta[a, b, c]:")
    .replace("(theta)", "(theta[a, b, c])")
    .replace(
        "data: {toss: [1, 0, 1]}", "states:" + "".join(f"\n  {d}: {[*range(300)]}" for d in "abc")
    ),
}


@pytest.mark.parametrize("kind", PAST_A_LIMIT)
def test_a_spec_past_a_limit_is_refused(write, kind):
    with pytest.raises(bl.LimitError, match="the limit is"):
        bl.load(write(PAST_A_LIMIT[kind])).fit()
