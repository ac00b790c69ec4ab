"""Models with continuous outer variables, against dense grids."""

import numpy as np
import pytest
from reference.oracles import (
    LEVELS,
    Dense,
    assert_figures,
    figures,
    fit,
    line,
    logits,
    logs,
    maximum,
)
from scipy import special, stats

import bayeslab as bl
from bayeslab.common.errors import UnsolvableError
from bayeslab.reference.quadrature.density import OuterDensity

NONE = np.nan


def check(posterior, labels, log_prior, log_likelihood, *axes):
    """Compare every figure of the labelled entries, and the evidence."""

    def log_joint(*values):
        return log_prior(*values) + log_likelihood(*values)

    dense, summary = Dense(log_joint, *axes), posterior.summary()
    expected = [dense.figures(number) for number in range(len(axes))]
    sds = np.array([each["sd"] for each in expected])
    modes, mls = maximum(log_joint, dense.top, sds), maximum(log_likelihood, dense.top, sds)
    for label, each, mode, ml in zip(labels, expected, modes, mls, strict=True):
        assert_figures(summary.loc[label], each | {"map": mode, "ml": ml}, 1e-4)
    assert posterior.log_evidence == pytest.approx(dense.log_evidence, abs=1e-5)
    return dense


def assert_within_errors(posterior, name, expected):
    """Each figure is right to 1e-4 by quadrature, or to five of its standard errors if sampled."""
    row, marginal = posterior.summary().loc[name], posterior.solution.marginal(name)
    if marginal.mcse is None:
        assert_figures(row, expected, 1e-4)
        return
    errors = marginal.errors(row[list(LEVELS)].to_numpy(float)[:, None])
    for column, value in expected.items():
        if column in LEVELS:
            slack = 5 * marginal.cdf_error(np.array([[value]])).item()
            assert marginal.cdf(np.array([value]))[0] == pytest.approx(
                LEVELS[column], abs=slack + 1e-4
            )
        else:
            error = errors["mcse" if column == "mean" else "mcse_sd"][0]
            assert row[column] == pytest.approx(value, abs=5 * error), column


def total(logpdf, *columns):
    return sum(logpdf(*row) for row in zip(*columns, strict=True))


DOSE, DEATHS, ANIMALS = np.array([-1.0, -0.4, 0.1, 0.5, 1.1]), [0, 1, 3, 7, 8], [6, 8, 7, 9, 9]


@pytest.mark.parametrize(
    ("parameters", "predictor", "labels"),
    [
        ({"a": "Normal(0, 3)", "b": "Normal(0, 3)"}, "a + b * dose", ["a", "b"]),
        ({"c": "Normal(0, 3)"}, "linear(c, 1, dose)", ["c[Intercept]", "c[dose]"]),
    ],
)
def test_logistic_regression(parameters, predictor, labels):
    data = {"dose": DOSE, "deaths": DEATHS, "n": ANIMALS}
    check(
        fit(parameters, {"deaths": f"Binomial(n=n, logit_p={predictor})"}, data),
        labels,
        lambda a, b: stats.norm.logpdf(a, 0, 3) + stats.norm.logpdf(b, 0, 3),
        lambda a, b: total(
            lambda k, n, x: stats.binom.logpmf(k, n, special.expit(a + b * x)),
            DEATHS,
            ANIMALS,
            DOSE,
        ),
        line(-5, 5),
        line(-2, 14),
    )


def test_logistic_regression_on_an_uncentred_covariate():
    def log_joint(a, b):
        chances = [special.expit(a + b * (x + 2000)) for x in DOSE]
        prior = stats.norm.logpdf(a, 0, 1e4) + stats.norm.logpdf(b, 0, 10)
        return prior + total(stats.binom.logpmf, DEATHS, ANIMALS, chances)

    data = {"year": DOSE + 2000, "deaths": DEATHS, "n": ANIMALS}
    parameters = {"a": "Normal(0, 1e4)", "b": "Normal(0, 10)"}
    posterior = fit(parameters, {"deaths": "Binomial(n=n, logit_p=a + b * year)"}, data)
    # The grids run along the ridge.
    by_b = Dense(lambda b, c: log_joint(c - 2000 * b, b), line(-2, 15), line(-5, 5, 101))
    by_a = Dense(lambda a, c: log_joint(a, (c - a) / 2000), line(-3e4, 4e3), line(-5, 5, 101))
    b, centre = maximum(lambda b, c: log_joint(c - 2000 * b, b), by_b.top)
    assert_figures(posterior.summary().loc["b"], by_b.figures() | {"map": b}, 1e-4)
    assert_figures(posterior.summary().loc["a"], by_a.figures() | {"map": centre - 2000 * b}, 1e-4)
    assert posterior.log_evidence == pytest.approx(by_b.log_evidence, abs=1e-5)


def test_separated_classes_have_no_maximum_likelihood():
    data = {"x": [-2.0, -1, 1, 3], "y": [0, 0, 1, 1]}
    parameters = {"a": "Normal(0, 2)", "b": "Normal(0, 2)"}
    summary = fit(parameters, {"y": "Bernoulli(logit_p=a + b * x)"}, data).summary()
    assert summary["ml"].isna().all()
    assert summary["map"].notna().all()


def test_censored_weibull():
    hours, running = [31.0, 58, 90, 112, 140, 150, 150, 77], [0, 0, 0, 0, 0, 1, 1, 1]
    parameters = {"k": "Gamma(2, 1)", "s": "LogNormal(4.5, 0.7)"}
    distribution = stats.weibull_min
    check(
        fit(parameters, {"t": "Weibull(k, s, censored=on)"}, {"t": hours, "on": running}),
        "ks",
        lambda k, s: stats.gamma.logpdf(k, 2) + stats.lognorm.logpdf(s, 0.7, scale=np.exp(4.5)),
        lambda k, s: total(
            lambda t, on: (distribution.logsf if on else distribution.logpdf)(t, k, scale=s),
            hours,
            running,
        ),
        logs(0.01, 15),
        logs(5, 2e4),
    )


def test_student_t_likelihood():
    y = [1.2, 0.7, 1.9, 1.4, 0.2, 9.0, 1.1]
    check(
        fit({"m": "Normal(0, 4)", "s": "HalfNormal(2)"}, {"y": "StudentT(3, m, s)"}, {"y": y}),
        "ms",
        lambda m, s: stats.norm.logpdf(m, 0, 4) + stats.halfnorm.logpdf(s, scale=2),
        lambda m, s: total(lambda y: stats.t.logpdf(y, 3, m, s), y),
        line(-12, 14, 1001),
        logs(0.02, 14, 201),
    )


@pytest.mark.parametrize("shift", [0, 1e8])
@pytest.mark.parametrize(
    ("prior", "distribution"), [("Normal", stats.norm), ("Logistic", stats.logistic)]
)
def test_normal_with_independent_priors(shift, prior, distribution):
    y = np.array([1.25, 0.75, 2.5, 1.5, -0.25, 3.0]) + shift
    parameters = {"m": f"{prior}({shift}, 2)", "s": "HalfNormal(2)"}
    check(
        fit(parameters, {"y": "Normal(m, s)"}, {"y": y}),
        "ms",
        lambda m, s: distribution.logpdf(m, shift, 2) + stats.halfnorm.logpdf(s, scale=2),
        lambda m, s: total(lambda y: stats.norm.logpdf(y, m, s), y),
        line(shift - 16, shift + 16, 1025),
        logs(0.2, 14, 201),
    )


def test_regression_with_an_independent_prior_on_sigma():
    x, y = np.array([1.0, 2, 4, 5, 7, 8]), np.array([2.1, 2.4, 4.9, 5.2, 8.3, 8.1])
    parameters = {"c": "Normal(1, 3)", "s": "Exponential(1)"}
    posterior = fit(parameters, {"y": "Normal(linear(c, 1, x), s)"}, {"x": x, "y": y})
    design = np.c_[np.ones(6), x]

    def covariance(s):
        return 9 * design @ design.T + s**2 * np.eye(6)

    dense = Dense(
        np.vectorize(lambda s: stats.multivariate_normal.logpdf(y, 1 + x, covariance(s)) - s),
        logs(0.05, 30),
    )
    gains = np.array([9 * np.linalg.solve(covariance(s), x) for s in dense.values[0]])
    slope = stats.norm(1 + gains @ (y - 1 - x), np.sqrt(9 - 9 * gains @ x))
    mode = maximum(
        lambda a, b, s: (
            stats.norm.logpdf([a, b], 1, 3).sum() - s + stats.norm.logpdf(y, a + b * x, s).sum()
        ),
        [1, 1, 0.5],
    )
    best, squares, *_ = np.linalg.lstsq(design, y)
    summary = posterior.summary()
    estimates = {"ml": np.sqrt(squares[0] / 6), "map": mode[2]}
    assert_figures(summary.loc["s"], dense.figures() | estimates, 1e-4)
    estimates = {"ml": best[1], "map": mode[1]}
    assert_figures(summary.loc["c[x]"], dense.mixture(slope, -5, 5) | estimates, 1e-4)
    assert posterior.log_evidence == pytest.approx(dense.log_evidence, abs=1e-6)


@pytest.mark.parametrize(
    ("prior", "distribution"), [("HalfNormal(1)", stats.halfnorm()), ("LogNormal(-9, 0.5)", None)]
)
def test_a_million_rows_far_from_the_prior(prior, distribution):
    distribution = distribution or stats.lognorm(0.5, scale=np.exp(-9))
    counts, rows = np.array([48, 50, 55]), np.array([3e5, 5e5, 2e5])
    check(
        fit({"x": prior}, {"k": "Poisson(x)"}, {"k": counts, "n": rows}, count="n"),
        "x",
        distribution.logpdf,
        lambda x: total(lambda k, n: n * stats.poisson.logpmf(k, x), counts, rows),
        line(50.3, 50.5),
    )


def test_a_million_rows_under_two_vague_priors():
    y, rows = np.array([998.0, 1000, 1003]), np.array([3e5, 5e5, 2e5])
    parameters = {"m": "Cauchy(0, 1)", "s": "HalfCauchy(1000)"}
    check(
        fit(parameters, {"y": "Normal(m, s)"}, {"y": y, "n": rows}, count="n"),
        "ms",
        lambda m, s: stats.cauchy.logpdf(m) + stats.halfcauchy.logpdf(s, scale=1000),
        lambda m, s: total(lambda y, n: n * stats.norm.logpdf(y, m, s), y, rows),
        line(999.98, 1000.02, 201),
        line(1.72, 1.745, 201),
    )


@pytest.mark.parametrize(("heads", "estimate"), [(0, 0.2), (30, 0.6)])
def test_a_mode_on_the_boundary(heads, estimate):
    posterior = fit({"p": "Uniform(0.2, 0.6)"}, {"k": "Binomial(30, p)"}, {"k": [heads]})
    dense = Dense(lambda p: stats.binom.logpmf(heads, 30, p), line(0.2, 0.6, 2001))
    expected = dense.figures() | {"ml": estimate, "map": estimate}
    assert_figures(posterior.summary().loc["p"], expected, 1e-4)


def test_one_outer_variable_for_each_group():
    data = {"g": list("abacb"), "k": [3, 0, 5, 40, 0]}
    posterior = fit({"r[g]": "LogNormal(1, 1)"}, {"k": "Poisson(r[g])"}, data)
    evidence = 0
    for group, counts in {"a": [3, 5], "b": [0, 0], "c": [40]}.items():
        dense = Dense(
            lambda r, counts=counts: (
                stats.lognorm.logpdf(r, 1, scale=np.e)
                + sum(stats.poisson.logpmf(k, r) for k in counts)
            ),
            logs(1e-5, 200, 2001),
        )
        expected = dense.figures() | {"ml": np.mean(counts)}
        assert_figures(posterior.summary().loc[f"r[{group}]"], expected, 1e-4)
        evidence += dense.log_evidence
    assert posterior.log_evidence == pytest.approx(evidence, abs=1e-6)


def test_a_discrete_variable_beside_a_continuous_one():
    posterior = fit(
        {"kind": "Categorical(w)", "r": "LogNormal(m[kind], 0.4)"},
        {"k": "Poisson(r)"},
        {"k": [3, 5]},
        constants={"w": {"low": 0.7, "high": 0.3}, "m": {"low": 0, "high": 2}},
    )

    def joint(r, weight, m):
        prior = weight * stats.lognorm.pdf(r, 0.4, scale=np.exp(m))
        return prior * stats.poisson.pmf(3, r) * stats.poisson.pmf(5, r)

    axis = logs(0.01, 100, 1001)
    both = Dense(lambda r: np.log(joint(r, 0.7, 0) + joint(r, 0.3, 2)), axis)
    high = Dense(lambda r: np.log(joint(r, 0.3, 2)), axis)
    mode = maximum(lambda r: np.log(joint(r, 0.3, 2)), high.top)[0]
    summary = posterior.summary()
    assert_figures(summary.loc["r"], both.figures() | {"ml": 4, "map": mode}, 1e-4)
    share = np.exp(high.log_evidence - both.log_evidence)
    assert_figures(summary.loc["kind[high]"], {"mean": share, "ml": NONE, "map": 1}, 1e-6)
    assert posterior.log_evidence == pytest.approx(both.log_evidence, abs=1e-6)


@pytest.mark.parametrize(
    ("likelihood", "y", "log_likelihood"),
    [
        ("Normal(x ** 2, 0.3)", [9], lambda y, x: stats.norm.logpdf(y, x**2, 0.3)),
        ("Cauchy(x, 0.1)", [-6, 7], lambda y, x: stats.cauchy.logpdf(y, x, 0.1)),
        ("Cauchy(x, 0.02)", [-9, -4, 0, 1, 3, 8, 12], lambda y, x: stats.cauchy.logpdf(y, x, 0.02)),
        ("Normal((x - 3) ** 2, 0.05)", [25], lambda y, x: stats.norm.logpdf(y, (x - 3) ** 2, 0.05)),
        ("Normal(abs(x - 3), 0.003)", [5], lambda y, x: stats.norm.logpdf(y, abs(x - 3), 0.003)),
        ("Laplace(x, 1)", [-1, 0.5, 2], lambda y, x: stats.laplace.logpdf(y, x)),
    ],
)
def test_several_modes_or_kinks_give_the_right_answer_or_none(likelihood, y, log_likelihood):
    try:
        posterior = fit({"x": "Normal(1, 5)"}, {"y": likelihood}, {"y": y})
    except UnsolvableError:
        return
    dense = Dense(
        lambda x: stats.norm.logpdf(x, 1, 5) + total(lambda y: log_likelihood(y, x), y),
        line(-30, 30, 120_001),
    )
    assert_within_errors(posterior, "x", dense.figures())
    error = 5 * (posterior.solution.log_evidence_mcse or 0)
    assert posterior.log_evidence == pytest.approx(dense.log_evidence, abs=1e-4 + error)


def test_twin_maxima_are_no_estimate():
    row = fit({"x": "Normal(0, 5)"}, {"y": "Normal(x ** 2, 1)"}, {"y": [4.0]}).summary().loc["x"]
    assert np.isnan([row["ml"], row["map"]]).all()


@pytest.mark.parametrize(
    ("prior", "distribution"),
    [
        ("StudentT(0.3)", stats.t(0.3)),
        ("StudentT(2.05)", stats.t(2.05)),
        ("Gamma(0.001, 0.001)", stats.gamma(0.001, scale=1000)),
        ("Gamma(0.04, 1)", stats.gamma(0.04)),
        ("Pareto(0.05, 1)", stats.pareto(0.05)),
        ("Beta(0.3, 0.3)", stats.beta(0.3, 0.3)),
    ],
)
def test_a_very_heavy_tail_gives_the_right_figures_or_none(prior, distribution):
    try:
        posterior = fit({"x": prior}, {"y": "Logistic(x, 1)"})
    except UnsolvableError:
        return
    row = posterior.summary().loc["x"]
    given = {k: v for k, v in figures(distribution).items() if np.isfinite(row[k])}
    assert_within_errors(posterior, "x", given)


def test_moments_that_the_data_does_not_tame_are_null():
    # One row leaves sigma a tail of order -3: a mean, but no variance.
    parameters = {"m": "Normal(0, 1)", "s": "HalfCauchy(1)"}
    summary = fit(parameters, {"y": "Normal(m, s)"}, {"y": [2.0]}).summary()
    dense = Dense(
        lambda s: stats.halfcauchy.logpdf(s) + stats.norm.logpdf(2, 0, np.hypot(1, s)),
        logs(1e-12, 1e14, 2001),
    )
    assert_figures(summary.loc["s"], dense.figures() | {"sd": NONE, "ml": NONE, "map": NONE}, 1e-4)


def test_what_the_likelihood_leaves_open_has_no_maximum_likelihood():
    parameters = {"a": "HalfNormal(2)", "b": "LogNormal(0, 1)"}
    summary = fit(parameters, {"k": "Poisson(a * b)"}, {"k": [3, 5]}).summary()
    assert summary["ml"].isna().all()
    parameters = {"a": "Logistic(0, 2)", "b": "Logistic(1, 1)"}
    summary = fit(parameters, {"y": "Normal(a + b, 1)"}, {"y": [3, 5]}).summary()
    assert summary["ml"].isna().all()


def test_a_scale_under_a_uniform_likelihood():
    y = [0.4, 2.0, 1.1]
    posterior = fit({"u": "LogNormal(0, 1)"}, {"y": "Uniform(0, u)"}, {"y": y})
    dense = Dense(lambda u: stats.lognorm.logpdf(u, 1) - 3 * np.log(u), logs(2, 2000, 2001))
    assert_figures(posterior.summary().loc["u"], dense.figures() | {"ml": 2, "map": 2}, 1e-4)
    assert posterior.log_evidence == pytest.approx(dense.log_evidence, abs=1e-5)


def test_a_probability_under_a_prior_that_is_wider_than_its_range():
    posterior = fit({"p": "Normal(0.5, 0.3)"}, {"k": "Binomial(12, p)"}, {"k": [9]})
    check(
        posterior,
        "p",
        lambda p: stats.norm.logpdf(p, 0.5, 0.3),
        lambda p: stats.binom.logpmf(9, 12, p),
        logits(-12, 12),
    )


def test_three_outer_variables_have_ml_and_map():
    y = np.array([1.2, 0.7, 1.9, 1.4, 0.2, 9.0, 1.1, -3.0, 1.0])
    parameters = {"m": "Normal(0, 1)", "s": "HalfNormal(1)", "nu": "Gamma(2, 0.1)"}
    summary = fit(parameters, {"y": "StudentT(nu, m, s)"}, {"y": y}).summary()

    def log_likelihood(m, s, nu):
        return stats.t.logpdf(y, nu, m, s).sum()

    def log_joint(m, s, nu):
        return log_likelihood(m, s, nu) - m**2 / 2 - s**2 / 2 + stats.gamma.logpdf(nu, 2, scale=10)

    for column, density in {"ml": log_likelihood, "map": log_joint}.items():
        expected = maximum(density, [1, 0.5, 1])
        assert summary.loc[["m", "s", "nu"], column].values == pytest.approx(expected, rel=1e-5)


def test_a_hypothesis_with_a_narrow_support_keeps_its_mass():
    y, halves = np.array([23.0, 23.0, 23.99]), {"fine": 0.5, "coarse": 2.0}
    posterior = fit(
        {"z": "Categorical(w)", "m": "Normal(20, 10)"},
        {"y": "Uniform(3 * m - h[z], 3 * m + h[z])"},
        {"y": y},
        constants={"w": {"fine": 0.5, "coarse": 0.5}, "h": halves},
    )
    fine, coarse = (
        np.diff(stats.norm.cdf([(y.max() - h) / 3, (y.min() + h) / 3], 20, 10))[0] / (2 * h) ** 3
        for h in halves.values()
    )
    assert posterior.summary().loc["z[fine]", "mean"] == pytest.approx(fine / (fine + coarse))
    assert posterior.log_evidence == pytest.approx(np.log((fine + coarse) / 2))


FAR_MODE = {"m": "Normal(0, 0.8)"}, {"y": "StudentT(4, m, 0.02)"}, {"y": [10, 10.02, 9.99]}


def test_a_mode_far_from_the_prior_is_found():
    dense = Dense(
        lambda m: (
            stats.norm.logpdf(m, 0, 0.8)
            + total(lambda y: stats.t.logpdf(y, 4, m, 0.02), FAR_MODE[2]["y"])
        ),
        line(-6, 12, 36_001),
    )
    assert_figures(fit(*FAR_MODE).summary().loc["m"], dense.figures(), 1e-4)


def test_a_sample_overrules_a_grid_that_is_wrong(monkeypatch):
    honest = OuterDensity.logdensity
    monkeypatch.setattr(OuterDensity, "logdensity", lambda self, z: honest(self, z - 0.5))
    posterior = fit({"x": "Logistic(0, 1)"}, {"y": "Normal(x, 0.5)"}, {"y": [0.0]})
    assert posterior.solution.method("x") == "by importance sampling"
    assert posterior.summary().loc["x", "mean"] == pytest.approx(0, abs=0.005)


def test_a_block_on_a_thin_ridge_has_the_right_sd():
    # Where r is near 1 the data says nothing of b, and that sliver holds most of its variance.
    parameters = {"r": "Uniform(0, 1)", "b": "Normal(0, 1000)"}
    row = fit(parameters, {"y": "Normal(b * (1 - r) + r, 1)"}, {"y": [9.0]}).summary().loc["b"]
    dense = Dense(
        lambda q: stats.norm.logpdf(8 + q, 0, np.hypot(1000 * q, 1)), logs(1e-14, 1, 4001)
    )
    q = dense.values[0]
    variance = 1 / (1e-6 + q**2)
    given = stats.norm(variance * q * (8 + q), np.sqrt(variance))
    assert_figures(row, dense.mixture(given, -1e4, 1e4), 1e-4)


def test_a_narrow_mode_that_is_lower_than_the_main_one_counts():
    spec = {"parameters": {"m": "Normal(0, 1)"}, "observed": {"y": "Cauchy(m, 0.01)"}}
    found, grid = bl.load(spec).fit({"y": [8, 8]})["m"], np.linspace(-10, 12, 44_001)
    weights = stats.norm.pdf(grid) * stats.cauchy.pdf(8, grid, 0.01) ** 2
    mean = np.average(grid, weights=weights)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=weights))
    assert (found.mean(), found.std()) == pytest.approx((mean, sd), abs=2e-6)
