import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bayeslab as bl
from bayeslab.workflow.targets import pymc_target

TARGETS = bl.testing.targets()


def metropolis(target, draws=6000, chains=4, keeps_rejections=True):
    rng, xs = np.random.default_rng(1), np.empty((chains, draws, target.dim))
    for chain in xs:
        x, kept = target.initial_point, 0
        logp = target.logp_and_grad(x)[0]
        while kept < draws:
            proposal = x + rng.normal(size=target.dim)
            proposed = target.logp_and_grad(proposal)[0]
            if accepted := np.log(rng.random()) < proposed - logp:
                x, logp = proposal, proposed
            if accepted or keeps_rejections:
                chain[kept], kept = x, kept + 1
    return xs[:, draws // 10 :]


@pytest.mark.parametrize("name", ["coin", "failure_rates"])
def test_metropolis_agrees_unless_it_drops_its_rejections(name):
    posterior = TARGETS[name].fit()
    target = posterior.target()
    bl.testing.assert_agrees(posterior, target.constrain(metropolis(target)))
    with pytest.raises(AssertionError, match="DISAGREE"):
        broken = metropolis(target, keeps_rejections=False)
        bl.testing.assert_agrees(posterior, target.constrain(broken))


def test_a_chain_that_keeps_to_one_mode_disagrees():
    posterior = TARGETS["two_modes"].fit()
    theta = np.abs(posterior.sample(chains=4).posterior["theta"].to_numpy())
    assert posterior.check({"theta": theta}).verdict == "disagree"


@pytest.mark.parametrize("name", TARGETS)
def test_every_target_has_a_reference_and_no_discrete_parameter(name):
    posterior = TARGETS[name].fit()
    assert not any(quantity.states for quantity in posterior.solution.quantities)
    bl.testing.assert_agrees(posterior, posterior.sample(chains=4))


def test_the_funnel_has_neals_density_and_gradient():
    target = TARGETS["funnel"].fit().target()
    v, *x = point = np.random.default_rng(0).normal(size=10)
    logp, gradient = target.logp_and_grad(point)
    assert logp == pytest.approx(
        stats.norm(0, 3).logpdf(v) + stats.norm(0, np.exp(v / 2)).logpdf(x).sum()
    )
    by_v = -v / 9 - 4.5 + np.square(x).sum() * np.exp(-v) / 2
    np.testing.assert_allclose(gradient, [by_v, *(-np.exp(-v) * point[1:])], rtol=1e-12)


def test_a_pymc_model_keeps_its_jacobian_its_deterministics_and_the_data_it_had():
    with pm.Model() as model:
        p = pm.Beta("p", 2, 2)
        pm.Deterministic("odds", p / (1 - p))
        pm.Binomial("k", 10, p, observed=pm.Data("seen", np.array([7])))
    target = pymc_target(model)
    pm.set_data({"seen": np.array([0])}, model=model)
    p = special.expit(0.3)
    logp, gradient = target.logp_and_grad([0.3])
    assert logp == pytest.approx(
        np.log(stats.beta.pdf(p, 2, 2) * stats.binom.pmf(7, 10, p) * p * (1 - p))
    )
    assert gradient == pytest.approx([9 - 14 * p])
    assert target.logp_and_grad([np.nan])[0] == -np.inf
    xs = np.arange(6.0).reshape(2, 3, 1)
    np.testing.assert_allclose(target.constrain(xs)["odds"], np.exp(xs[..., 0]))
    with pytest.raises(bl.BayeslabError, match=r"xs\[None\]"):
        target.constrain(xs[0])
    with pytest.raises(bl.BayeslabError, match=r"of shape \(1,\)"):
        target.logp_and_grad([1, 2])


def test_a_discrete_parameter_is_refused_by_name():
    with pytest.raises(bl.BayeslabError, match="the discrete k has none"):
        bl.load({"parameters": {"k": "Bernoulli(0.5)"}}).fit().target()
