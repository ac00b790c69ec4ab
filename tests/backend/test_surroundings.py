"""`check` beside the user's own models, settings and compile cache, and what it says of itself."""

import os
import subprocess
import sys

import numpy as np
import pymc as pm
import pytest

import bayeslab as bl


def check(spec, flags):
    command = [sys.executable, "-m", "bayeslab", "check", spec]
    environment = os.environ | {"PYTENSOR_FLAGS": flags}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", ["coin", "candy_box"])
def test_nothing_joins_a_model_that_the_user_has_open(models, name):
    model = bl.load(models / f"{name}.yaml")
    with pm.Model("mine") as mine:
        pm.Normal("theta")
        assert model.check().verdict == "agree"
        built = model.to_pymc()
    assert list(mine.named_vars) == ["mine::theta"]
    assert not mine.coords
    assert list(built.named_vars) == list(model.to_pymc().named_vars)


def test_single_precision_is_set_aside(models):
    assert check(models / "eight_schools.yaml", "floatX=float32").returncode == 0


def test_a_compile_cache_that_cannot_be_made_is_one_line(models, write):
    outcome = check(models / "coin.yaml", f"base_compiledir={write('', 'a_file')}")
    assert outcome.returncode == 2
    assert "compile cache" in outcome.stderr
    assert outcome.stderr.count("\n") == 1


def test_a_damaged_compile_cache_is_one_line(models, tmp_path):
    arguments = models / "coin.yaml", f"base_compiledir={tmp_path}"
    assert check(*arguments).returncode == 0
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:100])
    outcome = check(*arguments)
    assert outcome.returncode == 2
    assert "compile cache" in outcome.stderr
    assert outcome.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("name", "ran"), [("coin", "nutpie"), ("candy_box", "PyMC's step methods")]
)
def test_json_names_the_sampler_that_ran(cli, models, name, ran):
    assert cli("check", models / f"{name}.yaml", "--json").json["sampler"] == ran


WORDS = np.array([f"w{n}" for n in range(3_000)]).reshape(-1, 10)
TEXTS = {"g": ["a", "b"] * 150, "text": [" ".join(row) for row in WORDS]}


def test_named_words_of_a_very_large_table_are_sampled():
    labelled, asked = ["p_text[a, w2999]", "p_text[b, w77]"], ["p_text[b,w1234]", "p_text[a, w9]"]
    spec = {"naive_bayes": {"class": "g", "features": {"text": "words"}}}
    result = bl.load(spec | {"labels": {label: label for label in labelled}}).check(
        TEXTS, only=asked
    )
    assert result.verdict == "agree"
    labels = result.posterior.plan.quantities["p_text"].labels
    sampled = {labels[cell] for cell in result.chains.cells["p_text"]}
    assert sampled >= {*labelled, "p_text[b, w1234]", "p_text[a, w9]"}
    assert len(sampled) < 1_500


def test_a_named_derived_quantity_of_a_very_large_model_is_sampled():
    spec = {
        "parameters": {"p[g]": "Beta(2, 2)"},
        "observed": {"y": "Bernoulli(p[g])"},
        "derived": {"gap": "p['g7'] - p['g4000']"},
    }
    data = {"g": [f"g{n}" for n in range(4_100)], "y": [0, 1] * 2_050}
    assert bl.load(spec).check(data, only=["gap"]).verdict == "agree"
