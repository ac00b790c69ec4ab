"""A PyMC model held against a spec, term by term."""

import re

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import bayeslab as bl
from bayeslab.common.errors import BayeslabError
from bayeslab.workflow.accumulation import Accumulated
from bayeslab.workflow.differences import differences

Y = np.array([0.5, 1.9, 2.2, 4.1, 1.0, 2.4])
SITE = np.array([0, 1, 2, 0, 1, 1])
SITES = ["north", "east", "south"]
SPEC = {
    "data": {"y": Y, "site": [SITES[at] for at in SITE]},
    "constants": {"shift": {"north": 1, "east": 2, "south": 4}},
    "states": {"site": sorted(SITES)},
    "parameters": {
        "mu": "Normal(1, 5)",
        "tau": "Gamma(2, 4)",
        "sigma": "HalfNormal(3)",
        "u[site]": "Normal(mu + shift[site], tau)",
    },
    "observed": {"y": "Normal(u[site], sigma)"},
    "derived": {"variance": "sigma ** 2"},
}
SHIFT = np.array([1, 2, 4])


def found(
    mu=lambda: pm.Normal("mu", 1, 5),
    tau=lambda: pm.Gamma("tau", 2, 4),
    sigma=lambda: pm.HalfNormal("sigma", 3),
    u=lambda mu, tau: pm.Normal("u", mu + SHIFT, tau, dims="site"),
    y=lambda u, sigma: pm.Normal("y", u[SITE], sigma, observed=Y),
    more=lambda model: None,
):
    with pm.Model(coords={"site": SITES}) as model:
        y(u(mu(), tau()), sigma())
        more(model)
    accumulated = Accumulated.of(bl.load(SPEC).spec, None)
    return differences(accumulated.plan(), model, accumulated.rows)


def on_log_scale(jacobians, name="sigma", dist=lambda: pm.HalfNormal.dist(3)):
    log = pm.Flat(f"log_{name}")
    value = pm.Deterministic(name, pt.exp(log))
    pm.Potential(f"{name}_prior", pm.logp(dist(), value) + jacobians * log)
    return value


def non_centred(mu, tau, sd=1):
    return pm.Deterministic("u", mu + SHIFT + tau * pm.Normal("z", 0, sd, dims="site"), dims="site")


def in_another_order(mu, tau):
    z = pm.Normal("z", dims="site")
    return pm.Deterministic("u", mu + SHIFT + tau * z[::-1], dims="site")


def with_an_auxiliary_variable(mu, tau):
    halves = pm.Normal("halves", 0, 0.5**0.5, shape=(2, 3))
    return pm.Deterministic("u", mu + SHIFT + tau * halves.sum(0), dims="site")


class Log(pm.distributions.transforms.Transform):
    name = "own_log"

    def __init__(self, jacobians):
        self.jacobians = jacobians

    def forward(self, value, *inputs):
        return pt.log(value)

    def backward(self, value, *inputs):
        return pt.exp(value)

    def log_jac_det(self, value, *inputs):
        return self.jacobians * value


RIGHT = {
    "as written": {},
    "non-centred": {"u": non_centred},
    "mixed entries": {"u": in_another_order},
    "auxiliary": {"u": with_an_auxiliary_variable},
    "log scale": {"sigma": lambda: on_log_scale(1)},
    "both": {"u": non_centred, "tau": lambda: on_log_scale(1, "tau", lambda: pm.Gamma.dist(2, 4))},
    "folded": {"sigma": lambda: pm.Deterministic("sigma", 3 * abs(pm.Normal("raw")))},
    "truncated": {"sigma": lambda: pm.TruncatedNormal("sigma", 0, 3, lower=0)},
    "other arguments": {"tau": lambda: pm.Gamma("tau", mu=0.5, sigma=2**0.5 / 4)},
    "own transform": {"sigma": lambda: pm.HalfNormal("sigma", 3, default_transform=Log(1))},
    "other name and order": {
        "y": lambda u, s: pm.Normal("obs", u[SITE[::-1]], s, observed=Y[::-1])
    },
    "potential": {"y": lambda u, s: pm.Potential("fit", -pt.log(s) - ((Y - u[SITE]) / s) ** 2 / 2)},
    "split": {
        "y": lambda u, s: [pm.Normal(f"y{k}", u[k], s, observed=Y[k == SITE]) for k in range(3)]
    },
    "single precision": {"y": lambda u, s: pm.Normal("y", u[SITE], s, observed=Y.astype("f"))},
    "unused variable": {"more": lambda m: pm.Normal("y_new", m["mu"], m["sigma"])},
    "derived": {"more": lambda m: pm.Deterministic("variance", m["sigma"] * m["sigma"])},
}


@pytest.mark.parametrize("name", RIGHT)
def test_the_same_posterior_is_not_faulted(name):
    assert found(**RIGHT[name]) == []


WRONG = [
    ({"sigma": lambda: on_log_scale(0)}, "prior of sigma differs: the Jacobian is missing"),
    (
        {"sigma": lambda: on_log_scale(-1)},
        "prior of sigma differs: the Jacobian has the wrong sign",
    ),
    ({"sigma": lambda: pm.HalfNormal("sigma", 3, default_transform=Log(0))}, "transform of sigma"),
    (
        {"tau": lambda: pm.Gamma("tau", 2, 1 / 4)},
        "prior of tau differs: beta is 0.25 .* rate and a scale",
    ),
    ({"tau": lambda: pm.Gamma("tau", 4, 2)}, "alpha and beta are exchanged"),
    ({"tau": lambda: pm.Gamma("tau", 2, 4.01)}, "beta is 4.01 in the model and 4 in the spec"),
    ({"mu": lambda: pm.Normal("mu", 1, 25)}, "prior of mu .* a variance is given for an sd"),
    (
        {"mu": lambda: pm.Cauchy("mu", 1, 5)},
        r"a Cauchy in the model, and Normal\(1, 5\) in the spec",
    ),
    ({"mu": lambda: pm.Flat("mu")}, "prior of mu differs: it is a Flat"),
    ({"mu": lambda: pm.Normal("mu", 1, 5, transform=Log(1))}, "prior of mu .* model rules out"),
    ({"u": lambda mu, tau: non_centred(mu, tau, 2)}, "prior of u.* through z"),
    (
        {"u": lambda mu, tau: pm.Normal("u", mu + SHIFT[::-1], tau, dims="site")},
        "prior of u.* mu is",
    ),
    ({"u": lambda mu, tau: pm.Normal("u", mu, tau, shape=4)}, r"u has shape \(4,\)"),
    (
        {"y": lambda u, s: pm.Normal("y", u[SITE], s**2, observed=Y)},
        "likelihood of y .* a variance is given",
    ),
    (
        {"y": lambda u, s: pm.Normal("y", u[SITE], tau=s, observed=Y)},
        "likelihood of y .* for a precision",
    ),
    (
        {"y": lambda u, s: pm.Normal("y", u[SITE[:-1]], s, observed=Y[:-1])},
        "5 rows and the spec 6.* dropped.* row 6",
    ),
    (
        {"y": lambda u, s: pm.Normal("obs", u[SITE[1:]], s, observed=Y[1:])},
        "5 rows and the spec 6.* dropped.* row 1",
    ),
    (
        {"y": lambda u, s: pm.Normal("y", u[SITE], s, observed=Y.round())},
        "row 1 is 0 in the model and 0.5",
    ),
    (
        {"y": lambda u, s: pm.Normal("y", u[SITE - 1], s, observed=Y)},
        "likelihood of y .* mu is computed",
    ),
    ({"y": lambda u, s: pm.Laplace("y", u[SITE], s, observed=Y)}, "likelihood of y .* a Laplace"),
    ({"y": lambda u, s: None}, "likelihood of y differs: the model lacks it"),
    ({"more": lambda m: pm.Potential("extra", pt.log(m["tau"]))}, "term extra .* no such term"),
    ({"more": lambda m: pm.Deterministic("variance", 2 * m["sigma"])}, "Deterministic variance"),
]


@pytest.mark.parametrize(("changes", "cause"), WRONG, ids=[cause for _, cause in WRONG])
def test_one_bug_is_named_and_nothing_else(changes, cause):
    [sentence] = found(**changes)
    assert re.search(cause, sentence)


def test_two_bugs_are_both_named():
    sentences = found(mu=lambda: pm.Normal("mu", 0, 5), sigma=lambda: on_log_scale(0))
    assert [each.split(" differs")[0] for each in sentences] == [
        "The prior of mu",
        "The prior of sigma",
    ]


def test_a_parameter_that_the_model_lacks_is_an_error():
    with pytest.raises(BayeslabError, match=r"no 'sigma'.*sigmaa"):
        found(sigma=lambda: pm.HalfNormal("sigmaa", 3))


def against(prior, likelihood, y, write):
    with pm.Model() as model:
        write()
    spec = bl.load({"parameters": prior, "observed": {"y": likelihood}}).spec
    accumulated = Accumulated.of(spec, {"y": y})
    return differences(accumulated.plan(), model, accumulated.rows)


def test_a_bound_that_no_point_passes_is_named():
    def write():
        pm.Normal("y", 0, pm.Uniform("s", 0, 99.999), observed=Y)

    [sentence] = against({"s": "Uniform(0, 100)"}, "Normal(0, s)", Y, write)
    assert "upper is 99.999 in the model and 100 in the spec" in sentence


def test_rounding_in_data_far_from_zero_is_no_difference():
    y = 1e6 + Y * 1e-4

    def write():
        pm.Normal("y", pm.Normal("m", 1e6, 10), pm.Uniform("s", 0, 1e-3), observed=y)

    assert (
        against({"m": "Normal(1e6, 10)", "s": "Uniform(0, 1e-3)"}, "Normal(m, s)", y, write) == []
    )


def test_data_that_the_model_cannot_explain_is_named():
    def write():
        pm.Exponential("y", pm.Gamma("rate", 2, 1), observed=Y - 1)

    [sentence] = against({"rate": "Gamma(2, 1)"}, "Exponential(rate)", Y, write)
    assert "row 1 is -0.5 in the model and 0.5 in the spec" in sentence
