"""Hierarchical models, against dense grids over their hyperparameters."""

import numpy as np
import pytest
from reference.oracles import Dense, assert_figures, fit, line, logits, logs
from scipy import stats

NONE = np.nan
SCHOOLS = {
    "g": list("ABCDEFGH"),
    "y": np.array([28.0, 8, -3, 7, -1, 1, 18, 12]),
    "se": np.array([15.0, 10, 16, 11, 9, 11, 10, 18]),
}
POPULATION = {"mu": "Normal(0, 5)", "tau": "HalfCauchy(5)"}


@pytest.fixture(scope="module")
def schools():
    def log_joint(mu, tau):
        rows = zip(SCHOOLS["y"], SCHOOLS["se"], strict=True)
        prior = stats.norm.logpdf(mu, 0, 5) + stats.halfcauchy.logpdf(tau, scale=5)
        return prior + sum(stats.norm.logpdf(y, mu, np.hypot(tau, se)) for y, se in rows)

    return Dense(log_joint, line(-30, 35, 201), logs(1e-8, 1e3, 401))


@pytest.fixture(scope="module")
def centred():
    parameters = POPULATION | {"theta[g]": "Normal(mu, tau)"}
    return fit(parameters, {"y": "Normal(theta[g], se)"}, SCHOOLS)


@pytest.fixture(scope="module")
def first_school():
    """Given tau the effects are jointly Normal, so a grid over tau alone has no steps."""

    def covariance(tau):
        return 25 + np.diag(tau**2 + SCHOOLS["se"] ** 2)

    def log_joint(tau):
        rows = stats.multivariate_normal.logpdf(SCHOOLS["y"], cov=covariance(tau))
        return rows + stats.halfcauchy.logpdf(tau, scale=5)

    dense = Dense(np.vectorize(log_joint), logs(1e-8, 1e3, 201))
    (tau,) = dense.values
    with_rows = 25 + np.outer(tau**2, np.eye(8)[0])
    gain = np.array(
        [np.linalg.solve(covariance(t), c) for t, c in zip(tau, with_rows, strict=True)]
    )
    distribution = stats.norm(gain @ SCHOOLS["y"], np.sqrt(25 + tau**2 - (gain * with_rows).sum(1)))
    return dense.mixture(distribution, -50, 50)


def test_groups_that_pool_more_tightly_than_the_grid_is_fine(first_school):
    # This prior is the Normal in all but name, so mu lies on the grid too.
    parameters = POPULATION | {"mu": "TruncatedNormal(0, 5, lower=-1e3)"}
    parameters["theta[g]"] = "Normal(mu, tau)"
    posterior = fit(parameters, {"y": "Normal(theta[g], se)"}, SCHOOLS)
    assert_figures(posterior.summary().loc["theta[A]"], first_school, 1e-4)


def test_known_standard_errors(schools, centred, first_school):
    summary, neither = centred.summary(), {"ml": NONE, "map": NONE}
    assert_figures(summary.loc["mu"], schools.figures(0) | neither, 1e-4)
    assert_figures(summary.loc["tau"], schools.figures(1) | neither, 1e-4)
    assert_figures(summary.loc["theta[A]"], first_school | {"ml": 28, "map": NONE}, 1e-4)
    assert centred.log_evidence == pytest.approx(schools.log_evidence, abs=1e-6)


def test_the_non_centred_form_is_the_same_model(schools, first_school):
    parameters = POPULATION | {"z[g]": "Normal(0, 1)"}
    observed, derived = {"y": "Normal(mu + tau * z[g], se)"}, {"theta": "mu + tau * z"}
    posterior = fit(parameters, observed, SCHOOLS, derived=derived)
    summary = posterior.summary()
    assert_figures(summary.loc["mu"], schools.figures(0) | {"ml": NONE}, 1e-4)
    assert_figures(summary.loc["tau"], schools.figures(1) | {"ml": NONE}, 1e-4)
    assert posterior.log_evidence == pytest.approx(schools.log_evidence, abs=1e-6)
    theta = summary.loc["theta[A]"]
    assert theta["mean"] == pytest.approx(first_school["mean"], abs=4 * theta["mcse"])


def test_with_no_data_a_group_has_the_heavy_tail_of_its_scale():
    parameters = POPULATION | {"theta[g]": "Normal(mu, tau)"}
    posterior = fit(parameters, {"y": "Normal(theta[g], se)"}, states={"g": ["A"]})
    dense = Dense(lambda tau: stats.halfcauchy.logpdf(tau, scale=5), logs(1e-9, 1e11))
    upper = dense.mixture(stats.norm(0, np.hypot(5, *dense.values)), -99, 99)["upper"]
    expected = {"mean": NONE, "sd": NONE, "upper": upper}
    assert_figures(posterior.summary().loc["theta[A]"], expected, 1e-4)


def test_draws_follow_the_joint_posterior(schools, centred):
    draws = centred.solution.sample(20_000, np.random.default_rng(1), ["mu", "tau", "theta"])
    for name, values in draws.items():
        ranks = centred[name].cdf(values[:3000]).reshape(3000, -1)
        assert stats.kstest(ranks[:, 0], "uniform").pvalue > 1e-3
    mu, tau = schools.values
    gaps = (draws["theta"][:, 0] - draws["mu"]) / draws["tau"]
    expected = schools.expect(tau / (tau**2 + 15**2) * (28 - mu))
    assert gaps.mean() == pytest.approx(expected, abs=4 * stats.sem(gaps))


@pytest.mark.parametrize("has_slope", [False, True])
def test_unknown_noise_with_or_without_a_slope(has_slope):
    groups = np.array([0, 0, 0, 1, 1, 2, 2, 2, 2, 3])
    x = np.array([0.5, 1.5, 2, -1, 0.3, 1, 2.5, -0.5, 0, 1.2])
    y = np.array([2.9, 4.1, 4.0, -1.2, 0.4, 1.7, 3.9, 0.1, 1.3, 5.5])
    parameters = {"mu": "Normal(0, 5)", "tau": "HalfNormal(3)", "s": "HalfNormal(2)"}
    parameters |= {"a[g]": "Normal(mu, tau)"} | ({"b": "Normal(0, 2)"} if has_slope else {})
    observed = {"y": f"Normal(a[g]{' + b * x' * has_slope}, s)"}
    posterior = fit(parameters, observed, {"g": groups, "x": x, "y": y})
    same = groups[:, None] == groups

    def covariance(tau, s):
        fixed = 25 + 4 * has_slope * np.outer(x, x)
        return fixed + tau[..., None, None] ** 2 * same + s[..., None, None] ** 2 * np.eye(10)

    def log_joint(tau, s):
        squares = np.linalg.solve(covariance(tau, s), y) @ y
        normal = -(squares + np.linalg.slogdet(2 * np.pi * covariance(tau, s))[1]) / 2
        return normal + stats.halfnorm.logpdf(tau, scale=3) + stats.halfnorm.logpdf(s, scale=2)

    dense = Dense(log_joint, line(0, 20, 201), logs(0.05, 12, 121))
    tau, precision = dense.values[0], np.linalg.inv(covariance(*dense.values))
    with_rows = 25 + tau[..., None] ** 2 * (groups == 3)
    gain = np.einsum("...ij,...j", precision, with_rows)
    last = stats.norm(gain @ y, np.sqrt(25 + tau**2 - (gain * with_rows).sum(-1)))
    design = np.c_[np.eye(4)[groups], x][:, : 4 + has_slope]
    best, squares, *_ = np.linalg.lstsq(design, y)
    summary = posterior.summary()
    assert_figures(summary.loc["tau"], dense.figures(0) | {"ml": NONE, "map": NONE}, 1e-4)
    assert_figures(summary.loc["s"], dense.figures(1) | {"ml": np.sqrt(squares[0] / 10)}, 1e-4)
    assert_figures(summary.loc["a[3]"], dense.mixture(last, -20, 20) | {"ml": best[3]}, 1e-4)
    assert posterior.log_evidence == pytest.approx(dense.log_evidence, abs=1e-5)


@pytest.mark.parametrize(
    ("strength", "distribution", "axis"),
    [
        ("LogNormal(2, 2)", stats.lognorm(2, scale=np.exp(2)), logs(1e-3, 1e8, 241)),
        ("Pareto(1.5, 1)", stats.pareto(1.5), logs(1 + 1e-12, 1e7, 301)),
    ],
)
def test_beta_binomial(strength, distribution, axis):
    hits, trials = [0, 2, 5, 9, 4, 14], [12, 20, 17, 25, 40, 30]
    parameters = {"m": "Beta(1, 1)", "k": strength, "p[g]": "Beta(m * k, (1 - m) * k)"}
    data = {"g": list("abcdef"), "y": hits, "n": trials}
    posterior = fit(parameters, {"y": "Binomial(n, p[g])"}, data)

    def log_joint(m, k):
        rows = zip(hits, trials, strict=True)
        return distribution.logpdf(k) + sum(
            stats.betabinom.logpmf(y, n, m * k, k - m * k) for y, n in rows
        )

    dense, summary = Dense(log_joint, logits(-7, 5, 201), axis), posterior.summary()
    m, k = dense.values
    assert_figures(summary.loc["m"], dense.figures(0), 1e-4)
    assert_figures(summary.loc["k"], {"median": dense.figures(1)["median"]}, 1e-4)
    first = dense.mixture(stats.beta(m * k, k - m * k + 12), 0, 1)
    assert_figures(summary.loc["p[a]"], first | {"ml": 0}, 1e-4)
    assert posterior.log_evidence == pytest.approx(dense.log_evidence, abs=1e-5)


def test_the_tail_of_a_vague_strength_is_not_lost_to_rounding():
    parameters = {"m": "Beta(2, 2)", "k": "Pareto(0.5, 1)", "p[g]": "Beta(m * k, (1 - m) * k)"}
    hits, trials = [3, 5, 4], [10, 12, 15]
    data = {"g": list("abc"), "y": hits, "n": trials}
    posterior = fit(parameters, {"y": "Binomial(n, p[g])"}, data)

    def urn(m, k, y, n):
        draws = [m * k + i for i in range(y)] + [(1 - m) * k + i for i in range(n - y)]
        return sum(np.log(balls / (k + i)) for i, balls in enumerate(draws))

    def log_joint(m, k):
        prior = stats.beta.logpdf(m, 2, 2) + stats.pareto.logpdf(k, 0.5)
        return prior + sum(urn(m, k, y, n) for y, n in zip(hits, trials, strict=True))

    dense = Dense(log_joint, logits(-7, 6, 201), logs(1 + 1e-12, 1e18, 801))
    summary = posterior.summary()
    assert_figures(summary.loc["m"], dense.figures(0), 1e-4)
    assert_figures(summary.loc["k"], dense.figures(1) | {"mean": NONE, "sd": NONE}, 1e-4)


@pytest.mark.parametrize(
    ("priors", "distributions"),
    [
        (("Exponential(1)", "Gamma(0.1, 1)"), (stats.expon(), stats.gamma(0.1))),
        (("HalfNormal(20)", "HalfCauchy(5)"), (stats.halfnorm(0, 20), stats.halfcauchy(0, 5))),
    ],
)
def test_gamma_poisson(priors, distributions):
    counts, hours = [5, 1, 0, 14, 3, 22], [94.0, 16, 6, 126, 5, 10.5]
    parameters = {"a": priors[0], "b": priors[1], "r[g]": "Gamma(a, b)"}
    data = {"g": list("abcdef"), "y": counts, "t": hours}
    posterior = fit(parameters, {"y": "Poisson(r[g] * t)"}, data)

    def log_joint(a, b):
        rows = zip(counts, hours, strict=True)
        prior = distributions[0].logpdf(a) + distributions[1].logpdf(b)
        return prior + sum(stats.nbinom.logpmf(y, a, b / (b + t)) for y, t in rows)

    dense = Dense(log_joint, logs(1e-3, 150, 241), logs(1e-14, 1e3, 501))
    (a, b), summary = dense.values, posterior.summary()
    assert_figures(summary.loc["a"], dense.figures(0), 1e-4)
    assert_figures(summary.loc["b"], dense.figures(1), 1e-4)
    third = dense.mixture(stats.gamma(a, scale=1 / (b + 6)), 0, 5)
    assert_figures(summary.loc["r[c]"], third | {"ml": 0, "map": NONE}, 1e-4)
    assert posterior.log_evidence == pytest.approx(dense.log_evidence, abs=1e-5)
