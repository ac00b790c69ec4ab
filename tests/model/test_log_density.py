"""The log density of a spec against SciPy, and its transforms against finite differences."""

import numpy as np
import pytest
from scipy import special, stats

import bayeslab as bl
from bayeslab.model.log_density import LogDensity

X, Y, Z = np.array([0.3, -1.2, 2.0]), np.array([1.1, 0.4, 2.5]), np.array([1, 0, 1])
PAIRS, EYE = np.stack([X, Y], axis=1), np.eye(2)

# The parameters, the observations, and the log density written out.
MODELS = {
    "logistic": (
        {"b": "Normal(0, 2)", "c": "Cauchy(0, 1)"},
        {"z": "Bernoulli(logit_p=linear(b, 1, x) + c * y)"},
        lambda b, c: (
            stats.norm.logpdf(b, 0, 2).sum()
            + stats.cauchy.logpdf(c)
            + stats.bernoulli.logpmf(Z, special.expit(b[0] + b[1] * X + c * Y)).sum()
        ),
    ),
    "a bound that moves": (
        {"top": "Gamma(3, 1)", "s": "Uniform(0, top)"},
        {"y": "Laplace(0, s)"},
        lambda top, s: (
            stats.gamma.logpdf(top, 3)
            + stats.uniform.logpdf(s, 0, top)
            + stats.laplace.logpdf(Y, 0, s).sum()
        ),
    ),
    "shares": (
        {"w": "Dirichlet([1, 2, 3])"},
        {"y": "Normal(w[0] - w[2], 1)"},
        lambda w: stats.dirichlet.logpdf(w, [1, 2, 3]) + stats.norm.logpdf(Y, w[0] - w[2]).sum(),
    ),
    "a vector and a covariance": (
        {"m": "MvNormal([1, 0], tau=4)", "c": "InverseWishart(3.5, 2)"},
        {"x, y": "MvNormal(m, c)"},
        lambda m, c: (
            stats.multivariate_normal.logpdf(m, [1, 0], EYE / 4)
            + stats.invwishart.logpdf(c, 3.5, 2 * EYE)
            + stats.multivariate_normal.logpdf(PAIRS, m, c).sum()
        ),
    ),
    "a precision": (
        {"t": "Wishart(2.5, 3)"},
        {"x, y": "MvNormal(0, tau=t)"},
        lambda t: (
            stats.wishart.logpdf(t, 2.5, 3 * EYE)
            + stats.multivariate_normal.logpdf(PAIRS, cov=np.linalg.inv(t)).sum()
        ),
    ),
    "coefficients and a variance": (
        {"b, v": "NormalInverseGamma(1, 0.5, 3, 2)"},
        {"y": "StudentT(4, linear(b, 1, x), sqrt(v))"},
        lambda b, v: (
            stats.norm.logpdf(b, 1, np.sqrt(2 * v)).sum()
            + stats.invgamma.logpdf(v, 3, scale=2)
            + stats.t.logpdf(Y, 4, b[0] + b[1] * X, np.sqrt(v)).sum()
        ),
    ),
    "a joint vector and covariance": (
        {"m, c": "NormalInverseWishart(0, 2, 4, 1)"},
        {"x, y": "MvNormal(m, c)"},
        lambda m, c: (
            stats.multivariate_normal.logpdf(m, cov=c / 2)
            + stats.invwishart.logpdf(c, 4, EYE)
            + stats.multivariate_normal.logpdf(PAIRS, m, c).sum()
        ),
    ),
}


@pytest.fixture(params=MODELS)
def case(request):
    parameters, observed, expected = MODELS[request.param]
    model = bl.load({"parameters": parameters, "observed": observed})
    density = LogDensity(model.plan({"x": X, "y": Y, "z": Z}))
    return density, np.random.default_rng(1).normal(size=(5, density.space.dim)), expected


def test_the_density_is_the_one_written_out(case):
    density, points, expected = case
    values, _ = density.space.constrain(points, {})
    wanted = [expected(**{name: v[at] for name, v in values.items()}) for at in range(len(points))]
    assert density.at_values(values) == pytest.approx(wanted, rel=1e-10)
    assert density.space.unconstrain(values) == pytest.approx(points)


def test_the_jacobian_is_that_of_the_free_entries(case):
    density, points, _ = case

    def free_entries(points):
        values, _ = density.space.constrain(points, {})
        values = {
            name: v[:, :-1] if name == "w" else v[:, *np.tril_indices(2)] if v.ndim == 3 else v
            for name, v in values.items()
        }
        return np.hstack([value.reshape(len(points), -1) for value in values.values()])

    steps = 1e-6 * np.eye(density.space.dim)
    slopes = (free_entries(points[0] + steps) - free_entries(points[0] - steps)) / 2e-6
    values, _ = density.space.constrain(points[:1], {})
    jacobian = density.at_points(points[:1], {}) - density.at_values(values)
    assert jacobian == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-6)
