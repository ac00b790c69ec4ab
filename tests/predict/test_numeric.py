"""Predictive distributions, against the likelihood integrated over prior times data by SciPy."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import bayeslab as bl

COUNTS = [3, 1, 4, 1, 5, 2, 6, 5]
SIZES = [1.2, 0.4, 2.2, 0.9, 3.1, 1.6, 0.7, 1.1]
BETA = ("Beta(4, 3)", stats.beta(4, 3))
GAMMA = ("Gamma(3, 2)", stats.gamma(3, scale=1 / 2))
NORMAL = ("Normal(1, 2)", stats.norm(1, 2))
CASES = {
    "Binomial(10, t)": (BETA, COUNTS, lambda t: stats.binom(10, t)),
    "Geometric(t)": (BETA, COUNTS, stats.geom),
    "NegativeBinomial(n=3, p=t)": (BETA, COUNTS, lambda t: stats.nbinom(3, t)),
    "Poisson(2 * t)": (GAMMA, COUNTS, lambda t: stats.poisson(2 * t)),
    "Poisson(t)": (("Exponential(2)", stats.expon(scale=1 / 2)), COUNTS, stats.poisson),
    "Exponential(t)": (GAMMA, SIZES, lambda t: stats.expon(scale=1 / t)),
    "Gamma(2, t)": (GAMMA, SIZES, lambda t: stats.gamma(2, scale=1 / t)),
    "Normal(1, tau=t)": (GAMMA, SIZES, lambda t: stats.norm(1, t**-0.5)),
    "Normal(1, variance=t)": (
        ("InverseGamma(3, 2)", stats.invgamma(3, scale=2)),
        SIZES,
        lambda t: stats.norm(1, t**0.5),
    ),
    "Normal(t, 0.7)": (NORMAL, SIZES, lambda t: stats.norm(t, 0.7)),
    "LogNormal(t, 0.7)": (NORMAL, SIZES, lambda t: stats.lognorm(0.7, scale=np.exp(t))),
    "Uniform(0, t)": (
        ("Pareto(2, 4)", stats.pareto(2, scale=4)),
        SIZES,
        lambda t: stats.uniform(0, t),
    ),
    "Weibull(2, t)": (GAMMA, SIZES, lambda t: stats.weibull_min(2, scale=t)),
    "Poisson(exp(t))": (NORMAL, COUNTS, lambda t: stats.poisson(np.exp(t))),
}


def fit(parameters, observed, data, **more):
    return bl.load({"parameters": parameters, "observed": observed, **more}).fit(data)


def log_density(distribution, values):
    return (
        distribution.logpmf(values)
        if hasattr(distribution.dist, "pmf")
        else distribution.logpdf(values)
    )


@pytest.mark.parametrize("likelihood", CASES)
def test_one_parameter(likelihood):
    (text, prior), data, distribution_at = CASES[likelihood]
    found = (
        fit({"t": text}, {"y": likelihood}, {"y": data}).predict(interval=0.9, at_least=3).iloc[0]
    )
    # Gauss-Legendre over the prior's quantiles.
    nodes, weights = np.polynomial.legendre.leggauss(500)
    distribution = distribution_at(prior.ppf((nodes + 1) / 2))
    weights = weights * np.exp(log_density(distribution, np.array(data)[:, None]).sum(0))
    weights, step = weights / weights.sum(), data is COUNTS
    mean = weights @ distribution.mean()
    assert found["mean"] == pytest.approx(mean, rel=1e-6)
    assert found.sd**2 == pytest.approx(
        weights @ (distribution.var() + (distribution.mean() - mean) ** 2), rel=1e-5
    )
    assert found.at_least == pytest.approx(weights @ distribution.sf(3 - step), rel=1e-5)
    for name, level in (("lower", 0.05), ("median", 0.5), ("upper", 0.95)):
        if step:
            assert (
                weights @ distribution.cdf(found[name] - 1)
                < level
                <= weights @ distribution.cdf(found[name])
            )
        else:
            assert weights @ distribution.cdf(found[name]) == pytest.approx(level, abs=1e-5)


def assert_distribution(found, distribution):
    expected = [distribution.mean(), distribution.std(), *distribution.ppf([0.5, 0.025, 0.975])]
    assert_allclose(found[["mean", "sd", "median", "lower", "upper"]].T, expected, rtol=1e-8)


def test_plug_in_methods_use_the_likelihood_itself():
    posterior = fit({"t": "Gamma(3, 2)"}, {"y": "Poisson(t)"}, {"y": COUNTS})
    assert_distribution(posterior.predict(method="ml").iloc[0], stats.poisson(27 / 8))
    assert_distribution(posterior.predict(method="map").iloc[0], stats.poisson(29 / 10))


def test_ml_without_data_is_refused():
    with pytest.raises(bl.BayeslabError, match="maximum likelihood value of t"):
        fit({"t": "Gamma(3, 2)"}, {"y": "Poisson(t)"}, None).predict(method="ml")


def test_a_moment_that_does_not_exist_is_null(cli, write):
    spec = write("""
        parameters:
          t: Gamma(1, 2)
        observed:
          y: Exponential(t)
    """)
    (record,) = cli("predict", spec, "--json").json["predictions"]
    assert record["mean"] is record["sd"] is None
    assert record["median"] == pytest.approx(stats.lomax(1, scale=2).median())
    assert cli("predict", spec).out.splitlines()[1].startswith(",,")


def conditional_t(location, shape, nu, seen):
    """The last of some jointly Student t values, given the others."""
    gap, solved = seen - location[:-1], np.linalg.solve(shape[:-1, :-1], shape[:-1, -1])
    growth = (nu + gap @ np.linalg.solve(shape[:-1, :-1], gap)) / (nu + len(seen))
    scale = np.sqrt(growth * (shape[-1, -1] - shape[-1, :-1] @ solved))
    return stats.t(nu + len(seen), location[-1] + solved @ gap, scale)


def test_regression_is_the_prior_t_conditioned_on_the_data():
    data = {"y": SIZES, "x": COUNTS, "site": list("abababab")}
    prior = {"coef, noise": "NormalInverseGamma(0, 0.5, 2, 3)"}
    posterior = fit(prior, {"y": "Normal(linear(coef, 1, x, site), variance=noise)"}, data)
    design = np.column_stack([np.ones(9), [*COUNTS, 10], [0, 1] * 4 + [1]])
    distribution = conditional_t(
        np.zeros(9), (np.eye(9) + design @ design.T / 0.5) * 3 / 2, 4, SIZES
    )
    assert_distribution(posterior.predict({"x": [10], "site": ["b"]}).iloc[0], distribution)
    with pytest.raises(bl.DataError, match="row 2: 'y' depends on 'x'"):
        posterior.predict({"x": [10, None], "site": ["b", "b"]})


@pytest.mark.parametrize(
    ("parameters", "likelihood", "kappa"),
    [
        ({"m, s": "NormalInverseWishart([0, 0], 2, 5, 3)"}, "MvNormal(m, cov=s)", 2),
        ({"s": "InverseWishart(5, 3)"}, "MvNormal([0, 0], cov=s)", np.inf),
        ({"s": "Wishart(5, 1 / 3)"}, "MvNormal([0, 0], tau=s)", np.inf),
    ],
)
def test_a_vector_column_is_conditioned_on_the_other(parameters, likelihood, kappa):
    rows = np.column_stack([COUNTS, SIZES])
    posterior = fit(parameters, {"a, b": likelihood}, {"a": COUNTS, "b": SIZES})
    centre = rows.sum(0) / (kappa + 8)
    psi = 3 * np.eye(2) + rows.T @ rows - np.outer(centre, rows.sum(0))
    shape = psi * (1 + 1 / (kappa + 8)) / 12
    found = posterior.predict({"a": [None, 7, 1e9]}, target="b")
    assert_distribution(found.iloc[0], stats.t(12, centre[1], np.sqrt(shape[1, 1])))
    assert_distribution(found.iloc[1], conditional_t(centre, shape, 12, np.array([7])))
    assert_distribution(found.iloc[2], conditional_t(centre, shape, 12, np.array([1e9])))


@pytest.mark.parametrize("known", [{}, {"b": 2}, {"b": 2, "c": 1}])
def test_a_multinomial_column_given_others_and_a_hidden_parent(known):
    data = {"g": ["u", "v"], "a": [5, 0], "b": [1, 4], "c": [2, 3], "n": [8, 7]}
    parameters = {"q": "Dirichlet(1)", "p[g]": "Dirichlet(1)"}
    observed = {"g": "Categorical(q)", "a, b, c": "Multinomial(n, p[g])"}
    new = {"n": [6]} | {column: [count] for column, count in known.items()}
    found = fit(parameters, observed, data).predict(new, target="a", at_least=3).iloc[0]
    splits = pd.DataFrame(itertools.product(range(7), repeat=3), columns=list("abc"))
    splits = splits[
        (splits.sum(axis=1) == 6) & (splits[list(known)] == list(known.values())).all(axis=1)
    ]
    chances = sum(stats.dirichlet_multinomial.pmf(splits, a, 6) for a in ([6, 2, 3], [1, 5, 4]))
    assert found["mean"] == pytest.approx(np.average(splits.a, weights=chances))
    assert found.at_least == pytest.approx(np.average(splits.a >= 3, weights=chances))
    assert splits.a.min() <= found.lower <= found.upper <= splits.a.max()


def test_what_is_predicted_of_a_censored_column_is_the_whole_time():
    data = {"y": SIZES, "running": [1, 0] * 4}
    posterior = fit({"t": "Gamma(3, 2)"}, {"y": "Exponential(t, censored=running)"}, data)
    assert_distribution(posterior.predict().iloc[0], stats.lomax(7, scale=2 + sum(SIZES)))


def test_a_cell_that_shares_the_targets_parameter_counts_as_data():
    observed = {"a": "Poisson(t)", "b": "Poisson(t)"}
    posterior = fit({"t": "Gamma(3, 2)"}, observed, {"a": [1], "b": [2]})
    found = posterior.predict({"a": [None, 20]}, target="b")
    assert_distribution(found.iloc[0], stats.nbinom(6, 4 / 5))
    assert_distribution(found.iloc[1], stats.nbinom(26, 5 / 6))


def test_finite_hypotheses_give_the_textbook_chance_of_lime():
    limes, shares = np.array([0, 0.25, 0.5, 0.75, 1]), np.array([0.1, 0.2, 0.4, 0.2, 0.1])
    constants = {"shares": shares, "limes": limes}
    parameters, observed = {"box": "Categorical(shares)"}, {"lime": "Bernoulli(limes[box])"}
    posterior = fit(parameters, observed, {"lime": [1, 1, 1]}, constants=constants)
    assert posterior.predict()["1"][0] == pytest.approx(
        np.average(limes, weights=shares * limes**3)
    )
    assert posterior.predict(method="map")["1"][0] == 1


def test_at_least_on_states(cli, write):
    spec = write("""
        data: {stars: [1, 5, 5, 3], mood: [low, high, high, high]}
        network: {parents: {stars: [], mood: []}}
    """)
    command = ("predict", spec, "--at-least", 2.5, "--json", "--target")
    assert cli(*command, "stars").json["predictions"][0]["at_least"] == pytest.approx(5 / 7)
    assert "the states of 'mood' are labels" in cli(*command, "mood").err


def test_a_new_group_comes_from_the_population(models):
    posterior = bl.load(models / "eight_schools.yaml").fit()
    effects = np.array([28, 8, -3, 7, -1, 1, 18, 12])
    errors = np.array([15, 10, 16, 11, 9, 11, 10, 18])

    def weighted(tau):
        """The density of tau, times 1 and two moments of a ninth school's effect and its tail."""
        covariance = 25 + np.diag(errors**2 + tau**2)
        slopes = np.linalg.solve(covariance, np.full(8, 25.0))
        mean, variance = slopes @ effects, 25 - 25 * slopes.sum() + tau**2 + 10**2
        density = stats.multivariate_normal.pdf(effects, cov=covariance) / (1 + (tau / 5) ** 2)
        tail = stats.norm.sf(20, mean, np.sqrt(variance))
        return 1e14 * density * np.array([1, mean, mean**2 + variance, tail])

    total, *sums = integrate.quad_vec(weighted, 0, np.inf, epsrel=1e-8)[0]
    mean, square, tail = np.array(sums) / total
    found = posterior.predict({"school": ["Z", "a", None], "se": [10] * 3}, at_least=20)
    expected = [mean, np.sqrt(square - mean**2), tail]
    assert_allclose(found[["mean", "sd", "at_least"]].iloc[[0, 2]], [expected] * 2, rtol=1e-5)
    assert found["mean"][1] == pytest.approx(posterior["theta[A]"].mean())


def test_groups_with_no_population_have_no_new_member():
    posterior = fit({"t[g]": "Gamma(3, 2)"}, {"y": "Poisson(t[g])"}, {"g": ["a", "b"], "y": [1, 2]})
    with pytest.raises(bl.DataError, match="row 1, column 'g': 'c' is not a known state"):
        posterior.predict({"g": ["c"]})


def test_a_die_of_unknown_sides():
    spec = {
        "parameters": {"n": "DiscreteUniform(1, 4)"},
        "observed": {"y": "DiscreteUniform(1, n)"},
    }
    posterior = bl.load(spec).fit({"y": [1, 3]})
    # By hand: 1/9 against 1/16, and then rolls with means of 2 and 2.5.
    assert list(posterior["n"].pmf([1, 2, 3, 4])) == pytest.approx([0, 0, 16 / 25, 9 / 25])
    row = posterior.predict(at_least=4).iloc[0]
    assert list(row[["mean", "lower", "upper", "at_least"]]) == pytest.approx([2.18, 1, 4, 0.09])


def test_no_trials_give_a_zero_with_no_sign():
    model = bl.load({"parameters": {"p": "Beta(1, 1)"}, "observed": {"y": "Binomial(n, p)"}})
    assert "-" not in model.fit().predict({"n": [2, 0]}).to_csv()
