import subprocess
import sys

import numpy as np
import pymc as pm
import pytest
from backend.zoo import ZOO, fitted
from scipy import stats

import bayeslab as bl

# The shipped models, which the plugin checks, cover the other families.
SAMPLED = ["categorical", "pareto", "wishart", "censored weibull", "independent sigma"]


@pytest.mark.parametrize("name", [*SAMPLED, "beta hierarchy"])
def test_the_default_sampler_agrees(name):
    bl.testing.assert_agrees(fitted(name))


@pytest.mark.parametrize("sampler", ["pymc", "metropolis", "slice", "smc"])
def test_pymcs_samplers_agree_on_the_coin(models, sampler):
    bl.testing.assert_agrees(bl.load(models / "coin.yaml"), sampler=sampler)


def test_mean_field_advi_is_caught_on_correlated_parameters():
    spec = {"parameters": {"b": "Normal(0, 10)"}, "observed": {"y": "Normal(linear(b, 1, x), 1)"}}
    result = bl.load(spec).check({"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]}, sampler="advi")
    assert result.verdict == "disagree"
    assert "b[" in result.sentence


@pytest.mark.parametrize("sampler", ["advi", "slice"])
def test_a_sampler_that_cannot_take_a_discrete_parameter_says_so(models, sampler):
    with pytest.raises(bl.BayeslabError, match="discrete parameter"):
        bl.load(models / "candy_box.yaml").check(sampler=sampler)


def test_centred_eight_schools_is_caught(models):
    result = bl.load(models / "eight_schools.yaml").check(parametrisation="centred")
    assert result.verdict != "agree"
    assert "tau" in result.sentence
    assert "--parametrisation non-centred" in result.sentence


def test_the_seed_decides_the_draws(models):
    posterior = bl.load(models / "coin.yaml").fit()
    first, same, other = (posterior.check(seed=s).draws.posterior["theta"] for s in (5, 5, 6))
    assert np.array_equal(first, same)
    assert not np.array_equal(first, other)


def test_a_very_large_table_is_spot_checked_and_says_so():
    words = np.array([f"w{n}" for n in range(3_000)]).reshape(-1, 10)
    data = {"g": ["a", "b"] * 150, "text": [" ".join(row) for row in words]}
    result = bl.load({"naive_bayes": {"class": "g", "features": {"text": "words"}}}).check(data)
    assert result.verdict == "agree"
    assert "of the 6,000 entries of p_text were sampled" in " ".join(repr(result).split())
    assert set(result.summary()["verdict"]) == {"agree", "unchecked"}


def test_chains_leave_states_that_the_prior_favours_and_the_data_rules_out():
    spec = {
        "constants": {"share": {"none": 0, "some": 0.3, "most": 0.7}},
        "parameters": {"box[jar]": "Categorical([0.9, 0.05, 0.05])"},
        "observed": {"lime": "Bernoulli(share[box[jar]])"},
    }
    bl.testing.assert_agrees(bl.load(spec).fit({"jar": range(12), "lime": [1] * 12}))


def test_equally_likely_states_do_not_flip_in_step():
    spec = {"states": {"jar": [*"abcd"]}, "parameters": {"box[jar]": "Categorical([0.5, 0.5])"}}
    bl.testing.assert_agrees(bl.load(spec))


def test_chains_cross_between_the_distant_components_of_a_mixture():
    spec = {
        "constants": {"a": {"low": 200, "high": 7}, "b": {"low": 800, "high": 2}},
        "parameters": {"source": "Categorical([0.4, 0.6])", "p": "Beta(a[source], b[source])"},
        "observed": {"k": "Binomial(n, p)"},
    }
    bl.testing.assert_agrees(bl.load(spec).fit({"k": [5], "n": [10]}))


@pytest.mark.parametrize(
    "spec",
    [
        {"parameters": {"p": "Beta(1e12, 3e12)"}},
        {"parameters": {"p": "Beta(0.01, 0.01)"}, "derived": {"odds": "p / (1 - p)"}},
        {
            "parameters": {"m, v": "NormalInverseGamma(0, 0.001, 0.01, 0.01)"},
            "observed": {"y": "Normal(m, variance=v)"},
        },
    ],
    ids=["huge counts", "infinite odds", "draws that overflow"],
)
def test_an_extreme_prior_raises_no_false_alarm(spec):
    bl.testing.assert_agrees(bl.load(spec))


def test_a_discrete_uniform_holds_its_numbers_in_models_and_draws():
    model = bl.load(
        {"parameters": {"n": "DiscreteUniform(1, 30)"}, "observed": {"k": "Binomial(n, 0.5)"}}
    )
    data, numbers = {"k": [4, 6, 5]}, np.arange(1, 31)
    weights = stats.binom.pmf(np.c_[data["k"]], numbers, 0.5).prod(0)
    by_hand = np.random.default_rng(0).choice(numbers, (4, 1000), p=weights / weights.sum())
    posterior = model.fit(data)
    bl.testing.assert_agrees(posterior, {"n": by_hand})
    assert posterior.check({"n": by_hand - 1}).verdict == "disagree"
    assert posterior.sample(4000).posterior["n"].mean() == pytest.approx(by_hand.mean(), abs=0.2)
    prior = pm.draw(model.to_pymc(data)["n"], 1000, random_seed=0, mode="FAST_COMPILE")
    assert set(prior) == set(numbers)


def test_an_intercept_mixes_beside_many_well_measured_groups():
    rng, group = np.random.default_rng(0), np.arange(60).repeat(40)
    y = rng.normal(3, 4, 60)[group] + rng.normal(0, 0.3, len(group))
    parameters = {"a": "Normal(0, 10)", "tau": "HalfNormal(5)", "u[g]": "Normal(0, tau)"}
    model = bl.load({"parameters": parameters, "observed": {"y": "Normal(a + u[g], 0.3)"}})
    bl.testing.assert_agrees(model.fit({"g": group, "y": y}))


def test_the_prior_alone_is_checked():
    assert bl.load(ZOO["geometric"]).check().verdict == "agree"


def test_two_scripts_with_no_main_guard_run_at_once_and_quietly(models, write):
    script = write(f"import bayeslab\nprint(bayeslab.load(r'{models}/coin.yaml').check().verdict)")
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    runs = [subprocess.Popen([sys.executable, script], **options) for _ in range(2)]
    assert [run.communicate() for run in runs] == [("agree\n", "")] * 2


def test_check_imports_no_plots_yet_leaves_nutpie_whole(models):
    code = f"""
import sys, bayeslab
bayeslab.load(r"{models}/coin.yaml").check()
assert "matplotlib.pyplot" not in sys.modules
seen_by_nutpie = sys.modules["nutpie.sample"].arviz.from_dict
import arviz
assert seen_by_nutpie is arviz.from_dict
"""
    subprocess.run([sys.executable, "-c", code], check=True)
