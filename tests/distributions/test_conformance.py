"""The solver's own distributions against SciPy's, and its special functions against plain sums."""

import math

import numpy as np
import pytest
from scipy import stats

from bayeslab.distributions.catalogue import CATALOGUE
from bayeslab.distributions.gammas import log_beta_ratio, log_dirichlet_peak, log_gamma_peak


def with_zeros(psi, count, hurdle=False):
    chances = count.pmf(np.arange(400))
    chances[0] *= not hurdle
    chances *= psi / chances.sum()
    chances[0] += 1 - psi
    return stats.rv_discrete(values=(np.arange(400), chances))()


class PositiveOrZero:
    def __init__(self, psi, positive):
        self.psi, self.positive = psi, positive

    def logpdf(self, x):
        return np.where(x == 0, np.log(1 - self.psi), np.log(self.psi) + self.positive.logpdf(x))

    def sf(self, x):
        return np.where(x < 0, 1, self.psi * self.positive.sf(x))

    def cdf(self, x):
        return 1 - self.sf(x)

    def isf(self, q):
        return self.positive.isf(np.minimum(q / self.psi, 1))

    def ppf(self, q):
        return self.isf(1 - q)

    def stats(self):
        mean, square = (self.psi * self.positive.moment(order) for order in (1, 2))
        return mean, square - mean**2


CASES = [
    ("Bernoulli", [0.3], stats.bernoulli(0.3)),
    ("Beta", [2.5, 4], stats.beta(2.5, 4)),
    ("Beta", [0.4, 3e9], stats.beta(0.4, 3e9)),
    ("BetaBinomial", [2.5, 4, 30], stats.betabinom(30, 2.5, 4)),
    ("Binomial", [30, 0.3], stats.binom(30, 0.3)),
    ("Cauchy", [1, 2], stats.cauchy(1, 2)),
    ("ChiSquared", [3], stats.chi2(3)),
    ("DiscreteUniform", [-2, 4], stats.randint(-2, 5)),
    ("Exponential", [2], stats.expon(0, 0.5)),
    ("Gamma", [3, 2], stats.gamma(3, 0, 0.5)),
    ("Geometric", [0.3], stats.geom(0.3)),
    ("Gumbel", [1, 2], stats.gumbel_r(1, 2)),
    ("HalfCauchy", [2], stats.halfcauchy(0, 2)),
    ("HalfNormal", [2], stats.halfnorm(0, 2)),
    ("HalfStudentT", [1, 2], stats.halfcauchy(0, 2)),
    ("InverseGamma", [3, 2], stats.invgamma(3, 0, 2)),
    ("Laplace", [1, 2], stats.laplace(1, 2)),
    ("Logistic", [1, 2], stats.logistic(1, 2)),
    ("LogitNormal", [1, 0.5], stats.johnsonsb(-2, 2)),
    ("LogNormal", [1, 0.5], stats.lognorm(0.5, 0, np.e)),
    ("NegativeBinomial", [0.3, 2.5], stats.nbinom(2.5, 0.3)),
    ("Normal", [1, 2], stats.norm(1, 2)),
    ("Pareto", [2.5, 2], stats.pareto(2.5, 0, 2)),
    ("Poisson", [6.5], stats.poisson(6.5)),
    ("SkewNormal", [3, 1, 2], stats.skewnorm(3, 1, 2)),
    ("SkewNormal", [-8, 1, 2], stats.skewnorm(-8, 1, 2)),
    ("StudentT", [2.5, 1, 2], stats.t(2.5, 1, 2)),
    ("Triangular", [-1, 3, 0], stats.triang(0.25, -1, 4)),
    ("Triangular", [-1, 3, 3], stats.triang(1, -1, 4)),
    ("TruncatedNormal", [1, 2, -1, 2], stats.truncnorm(-1, 0.5, 1, 2)),
    ("TruncatedNormal", [1, 2, 21, np.inf], stats.truncnorm(10, np.inf, 1, 2)),
    ("TruncatedNormal", [1, 2, -np.inf, -19], stats.truncnorm(-np.inf, -10, 1, 2)),
    ("Uniform", [-1, 3], stats.uniform(-1, 4)),
    ("Weibull", [1.5, 3], stats.weibull_min(1.5, 0, 3)),
    ("ZeroInflatedPoisson", [0.7, 6.5], with_zeros(0.7, stats.poisson(6.5))),
    ("ZeroInflatedBinomial", [0.7, 30, 0.1], with_zeros(0.7, stats.binom(30, 0.1))),
    ("ZeroInflatedNegativeBinomial", [0.7, 0.3, 2.5], with_zeros(0.7, stats.nbinom(2.5, 0.3))),
    ("HurdlePoisson", [0.7, 1.5], with_zeros(0.7, stats.poisson(1.5), hurdle=True)),
    (
        "HurdleNegativeBinomial",
        [0.7, 0.3, 2.5],
        with_zeros(0.7, stats.nbinom(2.5, 0.3), hurdle=True),
    ),
    ("HurdleGamma", [0.7, 3, 2], PositiveOrZero(0.7, stats.gamma(3, 0, 0.5))),
    ("HurdleLogNormal", [0.7, 1, 0.5], PositiveOrZero(0.7, stats.lognorm(0.5, 0, np.e))),
]


def made(name, values):
    definition = CATALOGUE[name]
    return definition(dict(zip(definition.canonical, map(float, values), strict=False)))


def test_every_scalar_likelihood_is_listed():
    scalar = {
        name
        for name, definition in CATALOGUE.items()
        if definition.use != "prior" and not any(each.rank for each in definition.ranges.values())
    }
    assert scalar == {name for name, *_ in CASES}


@pytest.mark.parametrize(("name", "values", "expected"), CASES, ids=[row[0] for row in CASES])
def test_a_distribution_answers_as_scipy_does(name, values, expected):
    distribution, levels = made(name, values), np.array([1e-6, 0.04, 0.45, 0.8, 1 - 1e-6])
    x = np.append(expected.ppf(levels), [-7, 45])
    density = expected.logpmf(x) if distribution.whole else expected.logpdf(x)
    assert distribution.logpdf(x) == pytest.approx(density, rel=1e-9)
    for method, at in {"cdf": x, "sf": x, "ppf": levels, "isf": levels}.items():
        assert getattr(distribution, method)(at) == pytest.approx(
            getattr(expected, method)(at), rel=1e-8
        )
    for found, moment in zip(
        (distribution.mean(), distribution.var()), expected.stats(), strict=True
    ):
        assert found == pytest.approx(moment) if np.isfinite(moment) else not np.isfinite(found)


@pytest.mark.parametrize(
    ("name", "values", "x", "expected"),
    [
        ("Normal", [1, 2], 201, stats.norm.logsf(100)),
        ("LogNormal", [0, 0.01], np.e, stats.norm.logsf(100)),
        ("HalfNormal", [2], 200, np.log(2) + stats.norm.logsf(100)),
        ("SkewNormal", [-1, 0, 1], 60, 2 * stats.norm.logsf(60)),
        ("SkewNormal", [-1, 0, 1], 6, 2 * stats.norm.logsf(6)),
        ("Exponential", [2], 1e4, -2e4),
        ("Gamma", [2, 1], 735, np.log(736) - 735),
        ("Gumbel", [0, 1], 900, -900),
        ("Laplace", [-900, 1], 0, -900 - np.log(2)),
        ("Logistic", [0, 1], 900, -900),
        ("Beta", [1, 5000], 0.5, 5000 * np.log(0.5)),
        ("Pareto", [400, 1], 10, -400 * np.log(10)),
        ("Uniform", [0, 1], 2, -np.inf),
    ],
)
def test_a_censored_value_far_in_the_tail(name, values, x, expected):
    definition = CATALOGUE[name]
    arguments = dict(zip(definition.canonical, np.array(values, float), strict=True))
    assert definition.logp(arguments | {"censored": 1}, np.array([x])) == pytest.approx(
        expected, rel=1e-9
    )


@pytest.mark.parametrize("shape", [2e8, 1e11])
def test_a_beta_of_huge_shapes(shape):
    expected = stats.beta(shape, 7 * shape)
    x = expected.mean() + expected.std() * np.array([-5, -1, 0, 2])
    assert made("Beta", [shape, 7 * shape]).cdf(x) == pytest.approx(expected.cdf(x), rel=1e-5)


@pytest.mark.parametrize("strength", [1e-200, 0.3, 49, 70, 1e6, 1e13, 1e200])
@pytest.mark.parametrize(("successes", "failures"), [(0, 0), (0, 4), (3, 90), (2000, 1)])
def test_beta_ratios_are_an_urn(strength, successes, failures):
    alpha, beta = 0.2 * strength, 0.8 * strength
    balls = [alpha + i for i in range(successes)] + [beta + i for i in range(failures)]
    expected = math.fsum(math.log(each / (strength + i)) for i, each in enumerate(balls))
    found = log_beta_ratio(*map(np.float64, (alpha, beta, successes, failures)))
    assert found == pytest.approx(expected, rel=1e-12, abs=1e-12)


def test_peaks():
    a = np.array([1.5, 1, 80])
    with np.errstate(all="ignore"):
        mode = (a - 1) / (a - 1).sum()
        assert log_dirichlet_peak(a) == pytest.approx(stats.dirichlet.logpdf(mode, a))
        assert log_gamma_peak(a) == pytest.approx(stats.gamma.logpdf(a - 1, a))
        assert log_gamma_peak(np.array(1e40)) == pytest.approx(stats.norm.logpdf(0, 0, 1e20))
