import itertools

import numpy as np
import pytest
from scipy import optimize, stats

import bayeslab as bl


def shortest(ppf, mass):
    """By a fine grid over the mass below the interval, and then Brent's method."""

    def width(below):
        return ppf(np.minimum(below + mass, 1)) - ppf(below)

    grid = np.linspace(0, 1 - mass, 2001)
    best = np.argmin(width(grid))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, 2000)]
    found = optimize.minimize_scalar(width, bounds=bounds, options={"xatol": 1e-12}).x
    below = min(found, grid[best], key=width)
    return ppf(below), ppf(min(below + mass, 1))


def prior(parameters, **more):
    return bl.load({"parameters": parameters, **more}).fit()


@pytest.mark.parametrize("mass", [0.05, 0.5, 0.94, 0.9999])
@pytest.mark.parametrize(
    ("text", "oracle"),
    [
        ("Normal(3, 2)", stats.norm(3, 2)),
        ("Gamma(2, 3)", stats.gamma(2, scale=1 / 3)),
        ("InverseGamma(1.5, 1)", stats.invgamma(1.5)),
        ("Beta(14, 3)", stats.beta(14, 3)),
        ("Beta(1, 9)", stats.beta(1, 9)),
        ("Beta(4, 0.5)", stats.beta(4, 0.5)),
        ("Beta(0.6, 0.4)", stats.beta(0.6, 0.4)),
    ],
)
def test_skewed_bounded_j_and_u_shaped(text, oracle, mass):
    expected = shortest(oracle.ppf, mass)
    found = prior({"x": text})["x"].hdi(mass)
    assert found == pytest.approx(expected, abs=1e-5 * (expected[1] - expected[0]))


def test_a_posterior_by_quadrature():
    spec = {"parameters": {"x": "HalfCauchy(1)"}, "observed": {"y": "Poisson(x)"}}
    grid = np.linspace(0, 40, 400_001)
    mass = (stats.halfcauchy.pdf(grid) * stats.poisson.pmf(4, grid)).cumsum()
    expected = shortest(lambda q: np.interp(q, mass / mass[-1], grid), 0.9)
    assert bl.load(spec).fit({"y": [4]})["x"].hdi(0.9) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("mass", [0.2, 0.399, 0.41, 0.9])
def test_with_two_modes_it_is_the_one_shortest_interval(mass):
    """At 0.399 the narrow mode only just holds enough, which a coarse search would miss."""
    posterior = prior(
        {"k": "Categorical([0.6, 0.4])", "x": "Normal(centre[k], scale[k])"},
        states={"k": ["wide", "narrow"]},
        constants={"centre": [0, 20], "scale": [2, 0.1]},
    )
    grid = np.linspace(-12, 21, 660_001)
    cdf = 0.6 * stats.norm.cdf(grid, 0, 2) + 0.4 * stats.norm.cdf(grid, 20, 0.1)
    expected = shortest(lambda q: np.interp(q, cdf, grid), mass)
    assert posterior["x"].hdi(mass) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("mass", [0.1, 0.5, 0.8, 0.95])
def test_of_whole_numbers_it_is_the_likeliest_of_the_shortest_runs(mass):
    pmf = stats.binom(30, 0.13).pmf(np.arange(31))
    runs = itertools.combinations_with_replacement(range(31), 2)
    held = {(low, high): pmf[low : high + 1].sum() for low, high in runs}
    expected = min((r for r in held if held[r] >= mass), key=lambda r: (r[1] - r[0], -held[r]))
    posterior = prior({"k": "Binomial(30, 0.13)"}, derived={"twice": "2 * k"})
    assert posterior["k"].hdi(mass) == expected
    assert posterior["twice"].hdi(mass) == (2 * expected[0], 2 * expected[1])


def test_of_an_event():
    event = prior({"x": "Beta(1, 1)"}, derived={"low": "x < 0.7"})["low"]
    assert [event.hdi(mass) for mass in (0.2, 0.6, 0.8)] == [(1, 1), (1, 1), (0, 1)]


def test_a_vector_has_an_interval_for_each_entry():
    posterior = prior({"p[g]": "Beta([1, 5, 9], 3)"}, states={"g": list("abc")})
    expected = np.transpose([shortest(stats.beta(a, 3).ppf, 0.8) for a in (1, 5, 9)])
    assert np.array(posterior["p"].hdi(0.8)) == pytest.approx(expected, abs=1e-6)
    assert posterior["p[b]"].hdi(0.8) == pytest.approx(tuple(expected[:, 1]), abs=1e-6)


@pytest.mark.parametrize(
    ("text", "shape", "method", "sds"),
    [
        ("a + b", 4, "by quadrature", 1e-3),
        ("a + b + c", 6, "by exact draws", 0.02),
    ],
)
def test_derived_quantities(text, shape, method, sds):
    posterior = prior(dict.fromkeys("abc", "Gamma(2, 1)"), derived={"total": text})
    oracle = stats.gamma(shape)
    assert posterior.methods["total"] == method
    expected = shortest(oracle.ppf, 0.9)
    assert posterior["total"].hdi(0.9) == pytest.approx(expected, abs=sds * oracle.std())


def test_by_importance_sampling():
    potentials = {"link": "-1e-9 * a * b * c"}
    posterior = prior(dict.fromkeys("abc", "Gamma(3, 1)"), potentials=potentials)
    oracle = stats.gamma(3)
    assert posterior.methods["a"] == "by importance sampling"
    expected = shortest(oracle.ppf, 0.9)
    assert posterior["a"].hdi(0.9) == pytest.approx(expected, abs=0.02 * oracle.std())


@pytest.mark.parametrize("mass", [0, 1, 90, float("nan")])
def test_a_mass_out_of_range(mass):
    with pytest.raises(bl.BayeslabError, match="between 0 and 1"):
        prior({"x": "Beta(2, 2)"})["x"].hdi(mass)


def test_noise_never_makes_it_longer_than_the_equal_tailed_interval(models):
    coefficients = bl.load(models / "group_effects.yaml").fit()["coef"]
    widths = np.ptp(coefficients.hdi(0.9), axis=0), np.ptp(coefficients.interval(0.9), axis=0)
    assert np.all(widths[0] <= widths[1] + 1e-12)
