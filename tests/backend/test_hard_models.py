"""Right models on which a sampler fails unless it is started, scaled and moved well."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import bayeslab as bl
from bayeslab.backend.environment import isolated
from bayeslab.backend.laplace import laplace_approximations
from bayeslab.backend.packed import pack
from bayeslab.backend.samplers import PackedSampler
from bayeslab.workflow.density_check import density_fault

AGES = {"x": np.array([22, 28, 35, 41, 47, 55, 61, 68]), "y": np.array([0, 0, 1, 0, 1, 0, 1, 1])}
HALVES = "Categorical([0.5, 0.5])"


def model(parameters, observed, **more):
    return bl.load({"parameters": parameters, "observed": observed, **more})


def logistic(likelihood="Bernoulli(logit_p=a + b * x)"):
    return model({"a": "Normal(0, 10)", "b": "Normal(0, 1)"}, {"y": likelihood})


@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize(
    "likelihood",
    [
        "Bernoulli(logit_p=a + b * x)",
        "Binomial(1, logit_p=a + b * x)",
        "Bernoulli(1 / (1 + exp(-a - b * x)))",
        "Poisson(exp(a + b * x))",
    ],
)
def test_the_density_check_survives_overflow_at_far_points(likelihood, scale):
    posterior = logistic(likelihood).fit(AGES | {"x": AGES["x"] * scale})
    packed = pack(posterior.plan)
    assert [density_fault(posterior.solution, packed, seed) for seed in (1, 2, 3)] == [None] * 3


def test_to_pymc_has_the_gradient_of_a_logistic_far_out():
    gradient = logistic().to_pymc(AGES).compile_dlogp()({"a": 0.0, "b": -20.0})
    misses = AGES["y"] - special.expit(-20.0 * AGES["x"])
    assert gradient == pytest.approx([misses.sum(), misses @ AGES["x"] + 20])


def test_a_laplace_approximation_has_the_mean_and_covariance_of_a_badly_scaled_normal():
    mean, sds = np.array([3e4, -2.0]), np.array([1e3, 1e-4])
    correlation = np.array([[1, 0.9999], [0.9999, 1]])

    def gradient(z):
        dlogp = np.linalg.solve(correlation, (mean - z) / sds) / sds
        return dlogp @ (z - mean) / 2, dlogp

    (laplace,) = laplace_approximations(gradient, np.zeros((1, 2)), np.arange(2))
    assert (laplace.mode - mean) / sds == pytest.approx([0, 0], abs=0.01)
    assert laplace.basis @ laplace.basis.T == pytest.approx(
        np.outer(sds, sds) * correlation, rel=0.01
    )


def test_the_neck_of_a_funnel_is_no_mode():
    def gradient(z):
        squares = np.square(z[1:]).sum() * np.exp(-2 * z[0])
        dlogp = np.r_[squares - 7 - np.exp(z[0]), -z[1:] * np.exp(-2 * z[0])]
        return -7 * z[0] - np.exp(z[0]) - squares / 2, dlogp

    assert (
        laplace_approximations(gradient, np.random.default_rng(0).normal(size=(3, 9)), np.arange(9))
        == []
    )


def vague_hierarchy(unit):
    rng, group = np.random.default_rng(0), np.arange(8).repeat(4)
    priors = {
        "mu": f"Normal(0, {100 * unit})",
        "tau": "InverseGamma(0.001, 0.001)",
        "s": "InverseGamma(0.01, 0.01)",
        "u[g]": "Normal(mu, tau)",
    }
    y = unit * (rng.normal(5, 3, 8)[group] + rng.normal(0, 0.02, len(group)))
    return priors, {"y": "Normal(u[g], s)"}, {"g": group, "y": y}


def wide_uniform():
    x = np.arange(1950, 2010)
    priors = {"a": "Normal(0, 100)", "b": "Normal(0, 1)", "s": "Uniform(0, 1e6)"}
    y = np.random.default_rng(0).normal(0.02 * x, 1)
    return priors, {"y": "Normal(a + b * x, s)"}, {"x": x, "y": y}


@pytest.mark.parametrize("beside", [{}, {"coin": HALVES}], ids=["nutpie", "steps"])
@pytest.mark.parametrize(
    "case", [vague_hierarchy(1), vague_hierarchy(1e4), wide_uniform()], ids=["1", "1e4", "uniform"]
)
def test_vague_priors_do_not_strand_the_chains(case, beside):
    priors, observed, data = case
    result = model(priors | beside, observed).check(data)
    assert result.verdict == "agree", result.sentence
    assert result.chains.shape[1] <= 2000


def test_well_measured_groups_of_counts_mix():
    rng, group = np.random.default_rng(0), np.arange(20).repeat(30)
    counts = rng.poisson(np.exp(rng.normal(5, 1, 20))[group])
    priors = {"mu": "Normal(0, 100)", "tau": "HalfCauchy(5)", "u[g]": "Normal(mu, tau)"}
    plan = model(priors, {"y": "Poisson(exp(u[g]))"}).plan({"g": group, "y": counts})
    with isolated():
        run = PackedSampler(pack(plan)).run(500, 1)
    assert array_stats.ess(run.values["tau"], chain_axis=0, draw_axis=1) > 1000
    # With thousands of events in each group, the prior hardly moves its rate.
    rate = stats.loggamma(counts.reshape(20, 30).sum(1), -np.log(30))
    assert (np.abs(run.values["u"].mean((0, 1)) - rate.mean()) < 0.2 * rate.std()).all()


def copying(slip):
    return {a: {b: 1 - 2 * slip if a == b else slip for b in "uvw"} for a in "uvw"}


@pytest.mark.parametrize("slip", [0, 1e-5, 0.1])
def test_a_chain_of_copied_states_moves_together(slip):
    priors = {"a": "Categorical(shares)"}
    priors |= {child: f"Categorical(copy[{of}])" for of, child in ("ab", "bc", "cd")}
    constants = {"shares": {"u": 0.5, "v": 0.3, "w": 0.2}, "copy": copying(slip)}
    bl.testing.assert_agrees(model(priors, {}, constants=constants))


def test_states_that_the_data_ties_move_together():
    priors = {"m": "DiscreteUniform(0, 6)", "n": "DiscreteUniform(0, 6)"}
    bl.testing.assert_agrees(model(priors, {"y": "Normal(m + n, 0.01)"}).fit({"y": [6]}))


def test_tied_states_carry_the_distant_components_of_a_mixture_along():
    constants = {
        "shares": {"u": 0.5, "v": 0.3, "w": 0.2},
        "copy": copying(0),
        "ups": {"u": 200, "v": 500, "w": 800},
    }
    priors = {
        "a": "Categorical(shares)",
        "b": "Categorical(copy[a])",
        "p": "Beta(ups[b], 1000 - ups[b])",
    }
    fitted = model(priors, {"k": "Binomial(4, p)"}, constants=constants).fit({"k": [2]})
    bl.testing.assert_agrees(fitted)


def test_an_indicator_switches_an_uncentred_predictor_on_and_off():
    priors = {"g": "Bernoulli(0.5)", "a": "Normal(0, 1000)", "b": "Normal(0, 10)"}
    rows = {"x": 200 + np.arange(6), "y": [0.1, -0.5, 1.9, 2.2, 3.8, 3.1]}
    bl.testing.assert_agrees(model(priors, {"y": "Normal(a + g * b * x, 1)"}).fit(rows))
