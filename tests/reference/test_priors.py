"""The continuous scalar priors, alone and under a likelihood that is not conjugate."""

import numpy as np
import pytest
from distributions.test_conformance import CASES
from reference.oracles import Dense, assert_figures, figures, fit, line, logits, logs, maximum
from scipy import special, stats

from bayeslab.distributions.catalogue import CATALOGUE

NONE = np.nan


class HalfT:
    def __init__(self, nu, sigma):
        self.whole = stats.t(nu, 0, sigma)

    def logpdf(self, x):
        return np.log(2) + self.whole.logpdf(x)

    def ppf(self, q):
        return self.whole.ppf((1 + q) / 2)

    def mean(self):
        return 2 * self.whole.expect(lb=0)

    def std(self):
        return np.sqrt(self.whole.var() - self.mean() ** 2)


REALS, POSITIVES, FRACTIONS = line(-30, 30, 6001), logs(1e-30, 40, 6001), logits(-35, 35, 6001)

# The prior, the same in SciPy, a grid over its support, and its mode.
PRIORS = [
    ("Beta(2.5, 4)", stats.beta(2.5, 4), FRACTIONS, 1 / 3),
    ("Beta(0.6, 2)", stats.beta(0.6, 2), FRACTIONS, NONE),
    ("Cauchy(1, 2)", stats.cauchy(1, 2), REALS, 1),
    ("ChiSquared(3)", stats.chi2(3), POSITIVES, 1),
    ("ChiSquared(1)", stats.chi2(1), POSITIVES, NONE),
    ("Exponential(2)", stats.expon(scale=0.5), POSITIVES, 0),
    ("Gamma(3, 2)", stats.gamma(3, scale=0.5), POSITIVES, 1),
    ("Gumbel(1, 2)", stats.gumbel_r(1, 2), REALS, 1),
    ("HalfCauchy(2)", stats.halfcauchy(scale=2), POSITIVES, 0),
    ("HalfNormal(2)", stats.halfnorm(scale=2), POSITIVES, 0),
    ("HalfStudentT(3, 2)", HalfT(3, 2), POSITIVES, 0),
    ("InverseGamma(3, 2)", stats.invgamma(3, scale=2), POSITIVES, 0.5),
    ("Laplace(0.5, 2)", stats.laplace(0.5, 2), REALS, 0.5),
    ("Logistic(1, 2)", stats.logistic(1, 2), REALS, 1),
    ("LogitNormal(0, 0.8)", stats.johnsonsb(0, 1 / 0.8), FRACTIONS, 0.5),
    ("LogitNormal(0, 3)", stats.johnsonsb(0, 1 / 3), FRACTIONS, NONE),
    ("LogNormal(0.5, 1.5)", stats.lognorm(1.5, scale=np.exp(0.5)), POSITIVES, np.exp(-1.75)),
    ("Normal(1, 2)", stats.norm(1, 2), REALS, 1),
    ("Pareto(2.5, 0.5)", stats.pareto(2.5, scale=0.5), logs(0.5000000001, 40, 6001), 0.5),
    ("StudentT(2.5, 1, 2)", stats.t(2.5, 1, 2), REALS, 1),
    ("StudentT(2, 1, 2)", stats.t(2, 1, 2), REALS, 1),
    ("Triangular(-1, 3, 0)", stats.triang(0.25, -1, 4), line(-1, 3, 4001), 0),
    ("TruncatedNormal(1, 2, lower=2)", stats.truncnorm(0.5, np.inf, 1, 2), line(2, 30, 4001), 2),
    ("TruncatedNormal(1, 2, upper=3)", stats.truncnorm(-np.inf, 1, 1, 2), line(-30, 3, 4001), 1),
    ("TruncatedNormal(1, 2, -1, 0)", stats.truncnorm(-1, -0.5, 1, 2), line(-1, 0), 0),
    ("Uniform(-1, 3)", stats.uniform(-1, 4), line(-1, 3), NONE),
    ("Weibull(2, 3)", stats.weibull_min(2, scale=3), POSITIVES, 3 / np.sqrt(2)),
]
each_prior = pytest.mark.parametrize(
    ("prior", "distribution", "axis", "mode"), PRIORS, ids=[row[0] for row in PRIORS]
)


# Any other continuous prior is taken from the conformance cases.
LISTED = {prior.partition("(")[0] for prior, *_ in PRIORS}
OTHERS = [
    (f"{name}({', '.join(map(str, values))})", distribution)
    for name, values, distribution in CASES
    if name not in LISTED and CATALOGUE[name].use == "either" and not CATALOGUE[name].support.whole
]


@each_prior
def test_with_no_data_the_posterior_is_the_prior(prior, distribution, axis, mode):
    posterior = fit({"x": prior}, {"y": "Logistic(x, 1)"})
    assert_figures(
        posterior.summary().loc["x"], figures(distribution) | {"ml": NONE, "map": mode}, 1e-4
    )
    assert posterior.log_evidence == pytest.approx(0, abs=1e-5)


@each_prior
def test_with_data_it_matches_a_dense_grid(prior, distribution, axis, mode):
    y = np.array([0.1, 2.4, -0.7, 1.3, 0.9])

    def log_likelihood(x):
        return sum(stats.logistic.logpdf(value, x) for value in y)

    dense = Dense(lambda x: distribution.logpdf(x) + log_likelihood(x), axis)
    posterior = fit({"x": prior}, {"y": "Logistic(x, 1)"}, {"y": y})
    ml = np.clip(maximum(log_likelihood, [1.0])[0], *axis.to(axis.t[[0, -1]]))
    assert_figures(posterior.summary().loc["x"], dense.figures() | {"ml": ml}, 1e-4)
    assert posterior.log_evidence == pytest.approx(dense.log_evidence, abs=1e-5)


@pytest.mark.parametrize(
    ("prior", "distribution"),
    [
        ("LogNormal(0, 4)", stats.lognorm(4)),
        ("HalfNormal(1e-9)", stats.halfnorm(scale=1e-9)),
        ("HalfCauchy(1e9)", stats.halfcauchy(scale=1e9)),
        ("Logistic(1e8, 1)", stats.logistic(1e8)),
        ("StudentT(2.2, 0, 1e-6)", stats.t(2.2, 0, 1e-6)),
        ("StudentT(1.2)", stats.t(1.2)),
        ("Weibull(0.3, 1)", stats.weibull_min(0.3)),
        ("Uniform(1e8, 100000001)", stats.uniform(1e8)),
        ("TruncatedNormal(5, 0.001, 0, 1000)", stats.norm(5, 0.001)),
        ("TruncatedNormal(0, 1, lower=30)", stats.truncnorm(30, np.inf)),
        ("Gamma(0.1, 0.1)", stats.gamma(0.1, scale=10)),
        ("InverseGamma(2.3, 1)", stats.invgamma(2.3)),
        ("Beta(0.5, 0.5)", stats.beta(0.5, 0.5)),
        *OTHERS,
    ],
)
def test_extreme_and_other_priors(prior, distribution):
    posterior = fit({"x": prior}, {"y": "Logistic(x, 1)"})
    assert_figures(posterior.summary().loc["x"], figures(distribution), 1e-4)


def test_a_marginal_answers_as_scipy_does():
    marginal, distribution = fit({"x": "Gumbel(1, 2)"})["x"], stats.gumbel_r(1, 2)
    x, q = np.array([-2.0, 0.5, 7.0, 25.0]), special.ndtr([-4.5, -1, 0.3, 4.5])
    for method, at in {"cdf": x, "sf": x, "pdf": x, "logpdf": x, "ppf": q, "isf": q}.items():
        assert getattr(marginal, method)(at) == pytest.approx(
            getattr(distribution, method)(at), rel=1e-4
        )
    assert [marginal.ppf(0), marginal.ppf(1)] == [-np.inf, np.inf]
    assert np.isnan(marginal.ppf(1.5))
    assert [marginal.logcdf(-np.inf), marginal.logsf(np.inf)] == [-np.inf, -np.inf]
