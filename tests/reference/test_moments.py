"""Which moments exist, against the orders of the tails worked out by hand."""

import numpy as np
import pytest
from reference.oracles import fit
from scipy import stats

NORMALS = {"a": "Normal(9, 1)", "b": "Normal(0, 2)", "c": "Normal(1, 1)"}
SEPARATED = {"x": [0] * 4 + [1] * 4, "y": [0] * 4 + [1] * 4}


def count(row):
    return int(np.isfinite(row[["mean", "sd"]].astype(float)).sum())


@pytest.mark.parametrize(
    ("parameters", "expression", "moments"),
    [
        (NORMALS, "(b + c) / a", 0),
        (NORMALS, "b / a", 0),
        (NORMALS, "1 / (a - c) ** 2", 0),
        (NORMALS, "abs(b) ** -0.2", 2),
        (NORMALS, "log(abs(b))", 2),
        (NORMALS, "exp(c)", 2),
        (NORMALS, "exp(c) / (1 + exp(c))", 2),
        (NORMALS, "1 / (1 + exp(-a * b - c))", 2),
        (NORMALS, "b / (1 + c ** 2)", 2),
        (NORMALS, "exp(b * c)", 0),
        ({"a": "Gamma(2, 1)", "b": "Gamma(0.5, 1)"}, "a / (a + b)", 2),
        ({"a": "Gamma(3, 1.5)"}, "exp(a)", 1),
        ({"a": "StudentT(30, 0, 0.1)"}, "exp(a)", 0),
        ({"a": "StudentT(3, 0, 1)"}, "a ** 2", 1),
        ({"a": "Cauchy(0, 1)"}, "max(min(a, 1), 0)", 2),
        ({"a": "HalfCauchy(1)"}, "log(a)", 2),
        ({"m, v": "NormalInverseGamma(0, 1, 20, 5)"}, "exp(m + v / 2)", 0),
        ({"m, v": "NormalInverseGamma(0, 1, 20, 5)"}, "m / sqrt(v)", 2),
        ({"s": "HalfCauchy(1)", "x": "Normal(0, s)"}, "x + 1", 0),
    ],
)
def test_a_derived_quantity(parameters, expression, moments):
    marginal = fit(parameters, derived={"f": expression})["f"]
    assert np.isfinite([marginal.mean(), marginal.std()]).sum() == moments


@pytest.mark.parametrize(
    ("prior", "moments"), [("Cauchy(0, 2.5)", [1, 0]), ("Normal(0, 3)", [2, 2])]
)
def test_coefficients_under_separation(prior, moments):
    posterior = fit({"a": prior, "b": prior}, {"y": "Bernoulli(logit_p=a + b * x)"}, SEPARATED)
    assert [count(row) for _, row in posterior.summary().iterrows()] == moments


@pytest.mark.parametrize(
    ("prior", "moments"), [("HalfCauchy(1)", 0), ("Exponential(1)", 0), ("HalfNormal(0.3)", 2)]
)
def test_a_log_normal_prediction(prior, moments):
    y = np.random.default_rng(0).lognormal(1, 0.4, 40)
    posterior = fit({"m": "Normal(0, 5)", "s": prior}, {"y": "LogNormal(m, s)"}, {"y": y})
    row = posterior.predict().iloc[0]
    assert count(row) == moments
    assert row["median"] == pytest.approx(np.exp(np.log(y).mean()), rel=1e-3)


@pytest.mark.parametrize("trials", [1_000, 100_000])
def test_the_log_odds_after_nothing_but_hits(trials):
    derived, data = {"f": "log(a / (1 - a))", "odds": "a / (1 - a)"}, {"y": [trials]}
    posterior = fit({"a": "Beta(1, 1)"}, {"y": f"Binomial({trials}, a)"}, data, derived=derived)
    assert posterior["f"].mean() == pytest.approx(np.sum(1 / np.arange(1, trials + 1)), rel=1e-5)
    assert not np.isfinite(posterior["odds"].mean())


@pytest.mark.parametrize(("shape", "moments"), [("Gamma(3, 1)", 1), ("Uniform(1, 9)", 2)])
def test_a_tail_whose_order_another_parameter_sets(shape, moments):
    # Near 0 the density of b goes as b ** (6 a), so a / b has no variance for a below 1 / 6.
    parameters, data = {"a": shape, "b": "HalfNormal(2)"}, {"y": [6, 3.9, 4.6, 0.7, 5.6, 1.1]}
    posterior = fit(parameters, {"y": "Gamma(a, b)"}, data, derived={"mu": "a / b"})
    assert count(posterior.summary().loc["mu"]) == moments
    assert count(posterior.predict().iloc[0]) == moments


@pytest.mark.parametrize(("width", "top"), [(1e6, 1e5), (1e9, 1e5)])
def test_a_location_beside_a_bounded_scale_has_the_moments_of_its_vague_prior(width, top):
    y = np.random.default_rng(0).normal(80, 20, 30)
    priors = {"m": f"Normal(0, {width})", "s": f"Uniform(0, {top})"}
    marginal = fit(priors, {"y": "Logistic(m, s)"}, {"y": y})["m"]
    m, s = np.meshgrid(np.linspace(50, 110, 201), np.linspace(3, 40, 201))
    density = stats.logistic.pdf(y[:, None, None], m, s).prod(0) * stats.norm.pdf(m, 0, width)
    mean = np.average(m, weights=density)
    sd = np.sqrt(np.average((m - mean) ** 2, weights=density))
    assert (marginal.mean(), marginal.std()) == pytest.approx((mean, sd), rel=1e-3)
