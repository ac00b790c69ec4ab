"""Models with no closed form, sampled and held against sums over a grid that are written here."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from backend.zoo import DATA
from scipy import special, stats

import bayeslab as bl
from bayeslab.backend import plain
from bayeslab.backend.environment import isolated
from bayeslab.backend.folding import Folded
from bayeslab.backend.laplace import Laplace, decoupled, laplace_approximations
from bayeslab.backend.packed import pack
from bayeslab.backend.samplers import PackedSampler
from bayeslab.backend.tensors import interpret
from bayeslab.model.log_density import LogDensity


def planned(parameters, observed, data):
    return bl.load({"parameters": parameters, "observed": observed}).plan(data)


def sampled(parameters, observed, data):
    with isolated():
        return PackedSampler(pack(planned(parameters, observed, data))).run(1000, 1).values


def assert_mean(draws, values, log_weights):
    ess = array_stats.ess(draws * 1.0, chain_axis=0, draw_axis=1, method="mean")
    assert ess > 800
    expected = (special.softmax(log_weights) * values).sum()
    assert draws.mean() == pytest.approx(expected, abs=4 * draws.std() / np.sqrt(ess))


def counts(prior, rate="exp(u[g])"):
    return {"s": "HalfNormal(1)", "u[g]": prior}, {"k": f"Poisson({rate})"}


GROUPS = {
    "normal": counts("Normal(1, s)"),
    "student": counts("StudentT(4, 1, s)"),
    "cauchy": counts("Cauchy(1, s)"),
    "laplace": counts("Laplace(1, s)"),
    "logistic": counts("Logistic(1, s)"),
    "gumbel": counts("Gumbel(1, s)"),
    "log-normal": counts("LogNormal(1, s)", "u[g]"),
    "half-normal": counts("HalfNormal(s)", "u[g]"),
    "conjugate gamma": counts("Gamma(1 / s, 2)", "u[g]"),
    "gamma": counts("Gamma(1 / s, 2)", "u[g] + 1"),
    "beta": counts("Beta(1 / s, 2)", "9 * u[g]"),
    "vectors": (
        {"c": "InverseWishart(4, 1)", "u[g]": "MvNormal(0, c)"},
        {"t": "StudentT(4, linear(u[g], 1, se), 2)"},
    ),
}
OUT_OF_CONJUGATE_USE = {
    "dirichlet": ({"w[g]": "Dirichlet([1, 2, 3])"}, {"t": "Normal(w[g, 0] * se + w[g, 1], 2)"}),
    "wishart": (
        {"m": "MvNormal(10, cov=100)", "c[g]": "Wishart(3.5, 0.1)"},
        {"x, y": "MvNormal(m, tau=c[g])"},
    ),
    "normal inverse gamma": (
        {"b[g], v[g]": "NormalInverseGamma(1, 0.1, 2, 3)"},
        {"t": "StudentT(4, linear(b[g], 1, se), sqrt(v[g]))"},
    ),
    "normal inverse wishart": (
        {"m, c": "NormalInverseWishart([18, 10], 0.2, 4.5, 5)", "a": "Normal(1, 1)"},
        {"x, y": "MvNormal(m * a, c)"},
    ),
}


@pytest.mark.parametrize("name", GROUPS | OUT_OF_CONJUGATE_USE)
def test_the_packed_density_is_the_spec_s_times_the_jacobian_of_its_values(name):
    plan = planned(*(GROUPS | OUT_OF_CONJUGATE_USE)[name], DATA)
    packed, density = pack(plan, "non-centred"), LogDensity(plan)
    points = packed.coordinates.interior_points(3, np.random.default_rng(0)) / 2
    expected = []
    for z in points:
        steps = 1e-6 * np.eye(len(z))
        u, ahead, behind = (
            density.space.unconstrain(packed.values(each, {}))
            for each in (z[None], z + steps, z - steps)
        )
        expected.append(density.at_points(u, {})[0] + np.linalg.slogdet(ahead - behind)[1])
    found = interpret([packed.model.logp()], packed.model.value_vars, points[:, None])
    assert np.diff(np.ravel(found)) == pytest.approx(np.diff(expected), abs=1e-5)
    exact = density.at_values(packed.values(points, {}))
    assert packed.log_density(points, {}, False)[0] == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize("name", GROUPS)
@pytest.mark.parametrize("form", ["centred", "non-centred"])
def test_groups_move_with_their_scale_unless_they_are_centred(name, form):
    packed = pack(planned(*GROUPS[name], DATA), form)
    z = np.full((2, packed.size), 0.5)
    z[1, 0] = -1
    before, after = packed.values(z, {})["u"]
    assert np.allclose(before, after) == (form == "centred")


def test_two_modes_are_visited_in_proportion():
    y, t = [4.1, 3.9, 4.0], np.linspace(-3, 3, 6001)
    draws = sampled({"t": "Normal(2, 3)"}, {"y": "Normal(t ** 2, 0.3)"}, {"y": y})["t"]
    logp = stats.norm.logpdf(t, 2, 3) + stats.norm.logpdf(np.c_[y], t**2, 0.3).sum(0)
    assert_mean(draws > 0, t > 0, logp)
    assert_mean(abs(draws), abs(t), logp)


def test_folding_keeps_the_mass_and_has_its_gradient_however_poor_the_modes():
    def density(z):
        return stats.norm.logpdf(z[0]), -z

    modes = [
        Laplace(np.array([at]), np.arange(1), np.array([[sd]])) for at, sd in [(1, 2), (-1, 0.5)]
    ]
    w = np.linspace(-15, 15, 1501)
    logps, slopes = zip(*map(Folded(density, modes).gradient, w[:, None]), strict=True)
    assert np.trapezoid(np.exp(logps), w) == pytest.approx(1, abs=1e-6)
    assert np.ravel(slopes)[600:900] == pytest.approx(np.gradient(logps, w)[600:900], abs=0.01)


def test_group_effects_follow_an_intercept():
    precision = np.eye(41) + 50 * np.block([[40, np.ones(40)], [np.ones((40, 1)), np.eye(40)]])

    def gradient(z):
        return -z @ precision @ z / 2, -precision @ z

    (laplace,) = laplace_approximations(gradient, np.ones((1, 41)), np.arange(1))
    covariance = np.linalg.inv(precision)[0]
    found = decoupled(gradient, laplace).basis[:, 0]
    assert found == pytest.approx(covariance / np.sqrt(covariance[0]), rel=0.01)


def test_data_that_bounds_the_parameters_is_sampled():
    y = np.array([70.2, 71.5, 72.9, 70.9, 72.1, 71.1])
    priors = {"a": "Normal(0, 1000)", "w": "HalfNormal(2)"}
    draws = sampled(priors, {"y": "Uniform(a, a + w)"}, {"y": y})
    gaps = np.arange(0.005, 8, 0.01)
    a, top = np.meshgrid(y.min() - gaps, y.max() + gaps)
    logp = stats.norm.logpdf(a, 0, 1000) + stats.norm.logpdf(top - a, 0, 2) - 6 * np.log(top - a)
    assert_mean(draws["a"], a, logp)
    assert_mean(draws["w"], top - a, logp)


def test_a_change_among_2500_days_is_found():
    day = np.arange(2500)
    y = np.random.default_rng(0).poisson(2 + 0.3 * (day >= 900))
    priors = {"c": "DiscreteUniform(1, 2499)", "a": "Exponential(1)", "b": "Exponential(1)"}
    draws = sampled(priors, {"y": "Poisson(a * (day < c) + b * (day >= c))"}, {"day": day, "y": y})
    early, days = 1 + y.cumsum()[:-1], 1 + day[1:]
    sides = [(early, days), (y.sum() + 2 - early, 2502 - days)]
    logp = sum(special.gammaln(shape) - shape * np.log(rate) for shape, rate in sides)
    assert_mean(draws["c"], day[:-1], logp)
    assert_mean(draws["a"], early / days, logp)


def test_to_pymc_does_not_search_for_the_start_of_a_conjugate_model(monkeypatch):
    searched = []
    monkeypatch.setattr(plain, "_start_at_finite_density", lambda model, _: searched.append(model))
    bl.load({"parameters": {"r": "Gamma(2, 1)"}, "observed": {"k": "Poisson(r)"}}).to_pymc(DATA)
    assert not searched
