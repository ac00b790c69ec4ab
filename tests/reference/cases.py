"""Every conjugate pair, as a spec and again in SciPy's terms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from reference.oracles import Axis, logits, logs, stretched
from scipy import special, stats

import bayeslab as bl

GROUPS = ["a", "b", "unseen"]
COLOURS = ["blue", "green", "red"]
KNOWN = np.array([[2.0, -0.75], [-0.75, 1.25]])
CENTRE = np.array([0.5, -1.25])


def binary(values):
    """Rounded so that adding 1e8 is exact."""
    return np.round(np.asarray(values) * 1024) / 1024


def normal_pair(x, mean, cov):
    """A bivariate Normal's log density, as a marginal times a conditional, for a batch."""
    slope = cov[..., 0, 1] / cov[..., 0, 0]
    given = mean[..., 1] + slope * (x[..., 0] - mean[..., 0])
    rest = cov[..., 1, 1] - slope * cov[..., 0, 1]
    first = stats.norm.logpdf(x[..., 0], mean[..., 0], np.sqrt(cov[..., 0, 0]))
    return first + stats.norm.logpdf(x[..., 1], given, np.sqrt(rest))


class UnpackedParameter:
    """The prior of one variable. Values go in and come out as tuples."""

    def __init__(self, distribution):
        self.distribution, self.logpdf = distribution, distribution.logpdf

    def rvs(self, size, rng):
        return (self.distribution.rvs(size=size, random_state=rng),)


class Coefficients:
    def __init__(self, mu, sigma):
        self.distribution = stats.norm(mu, sigma)

    def logpdf(self, x):
        return self.distribution.logpdf(x).sum(-1)

    def rvs(self, size, rng):
        return (self.distribution.rvs((size, 3), rng),)


class NormalInverseGamma:
    def __init__(self, mu, kappa, alpha, beta):
        self.mu, self.kappa = np.array(mu), np.array(kappa)
        self.variance = stats.invgamma(alpha, scale=beta)

    def _mean(self, v):
        return stats.norm(self.mu, np.sqrt(np.divide.outer(v, self.kappa)))

    def logpdf(self, x, v):
        terms = self._mean(v).logpdf(x)
        return (terms.sum(-1) if self.mu.ndim else terms) + self.variance.logpdf(v)

    def rvs(self, size, rng):
        v = self.variance.rvs(size, rng)
        return self._mean(v).rvs(random_state=rng), v


class NormalInverseWishart:
    def __init__(self, mu, kappa, nu, psi):
        self.mu, self.kappa, self.covariance = np.array(mu), kappa, stats.invwishart(nu, psi)

    def logpdf(self, x, v):
        return normal_pair(x, self.mu, v / self.kappa) + self.covariance.logpdf(v)

    def rvs(self, size, rng):
        v = self.covariance.rvs(size, rng)
        noise = np.linalg.cholesky(v / self.kappa) @ rng.normal(size=(size, 2, 1))
        return self.mu + noise[..., 0], v


def shape(rng):
    return rng.uniform(2.2, 5)


def place(rng, size=None):
    return binary(rng.normal(0.3, 0.5, size)).tolist()


def several(rng):
    return rng.uniform(1.1, 3, 3).tolist()


def matrix(rng):
    sds, correlation = rng.uniform(1, 2.5, 2), rng.uniform(-0.7, 0.7)
    return (np.outer(sds, sds) * [[1, correlation], [correlation, 1]]).tolist()


def freedom(rng):
    return rng.uniform(5.2, 7.8)


def places(size):
    return lambda rng: place(rng, size)


@dataclass(frozen=True)
class Prior:
    name: str
    arguments: dict[str, Callable]
    """How to draw each."""
    distribution: Callable
    axes: tuple[Axis, ...] = ()
    """A grid over its values, if they are few enough for one."""
    names: tuple[str, ...] = ("x",)


def single(name, distribution, *axes, **arguments):
    return Prior(name, arguments, lambda **given: UnpackedParameter(distribution(**given)), axes)


POSITIVES = logs(1e-7, 1e7, 2001)
BETA = single(
    "Beta", lambda alpha, beta: stats.beta(alpha, beta), logits(-20, 20), alpha=shape, beta=shape
)
DIRICHLET = single("Dirichlet", lambda a: stats.dirichlet(a), a=several)
GAMMA = single(
    "Gamma", lambda alpha, beta: stats.gamma(alpha, 0, 1 / beta), POSITIVES, alpha=shape, beta=shape
)
EXPONENTIAL = single("Exponential", lambda lam: stats.expon(0, 1 / lam), POSITIVES, lam=shape)
INVERSE_GAMMA = single(
    "InverseGamma",
    lambda alpha, beta: stats.invgamma(alpha, 0, beta),
    POSITIVES,
    alpha=shape,
    beta=shape,
)
PARETO = single("Pareto", lambda alpha, m: stats.pareto(alpha, 0, m), alpha=shape, m=shape)
NORMAL = single(
    "Normal", lambda mu, sigma: stats.norm(mu, sigma), stretched(8, 1001), mu=place, sigma=shape
)
COEFFICIENTS = Prior("Normal", {"mu": places(3), "sigma": several}, Coefficients)
MV_NORMAL = single(
    "MvNormal", lambda mu, cov: stats.multivariate_normal(mu, cov), mu=places(2), cov=matrix
)
INVERSE_WISHART = single(
    "InverseWishart", lambda nu, psi: stats.invwishart(nu, psi), nu=freedom, psi=matrix
)
WISHART = single(
    "Wishart",
    lambda **given: stats.wishart(given["nu"], given["V"]),
    nu=freedom,
    V=lambda rng: np.divide(matrix(rng), 16).tolist(),
)
SHAPES = {"alpha": shape, "beta": shape}
NIG = Prior(
    "NormalInverseGamma",
    {"mu": place, "kappa": shape} | SHAPES,
    NormalInverseGamma,
    (stretched(7, 601), logs(1e-3, 1e5, 401)),
    ("x", "v"),
)
REGRESSION = Prior(
    NIG.name, {"mu": places(3), "kappa": several} | SHAPES, NormalInverseGamma, names=NIG.names
)
NIW = Prior(
    "NormalInverseWishart",
    {"mu": places(2), "kappa": shape, "nu": freedom, "psi": matrix},
    NormalInverseWishart,
    names=NIG.names,
)


@dataclass(frozen=True)
class Case:
    prior: Prior
    likelihood: str
    observe: Callable
    """From a generator and the other columns, the observed ones."""
    log_likelihood: Callable
    """From one row and a batch of values of each variable."""
    key: str = "y"
    has_location: bool = False

    def __repr__(self):
        return f"{self.prior.name}-{self.likelihood}"


def flags(rng, rows):
    return rng.integers(0, 2, len(rows))


def successes(rng, rows):
    return rng.binomial(rows.n, 0.35)


def trials(rng, rows):
    return rng.geometric(0.4, len(rows))


def reals(rng, rows):
    return binary(rng.normal(0.4, 1.2, len(rows)))


def positives(rng, rows):
    return np.exp(reals(rng, rows) / 2)


def fractions(rng, rows):
    return special.expit(reals(rng, rows))


def pairs(rng, rows):
    return binary(rng.multivariate_normal(CENTRE, KNOWN / 2, len(rows)))


def colours(rng, rows):
    return rng.choice(COLOURS, len(rows))


def tallies(rng, rows):
    return rng.multinomial(rows.n, [0.2, 0.5, 0.3])


def texts(rng, rows):
    return [" ".join(rng.choice(COLOURS, n)) for n in rows.n]


def of_colours(colours, x):
    return sum(np.log(x[..., COLOURS.index(colour)]) for colour in colours)


def of_tallies(row, x):
    counts = [row.blue, row.green, row.red]
    return stats.multinomial.logpmf(counts, sum(counts), x)


def of_lifetime(row, scale):
    return (stats.expon.logsf if row.running else stats.expon.logpdf)(row.y, 0, scale)


def of_log(row, mu, sigma):
    return stats.norm.logpdf(np.log(row.y), mu, sigma) - np.log(row.y)


def of_line(row, x, sigma):
    return stats.norm.logpdf(row.y, x @ [1, row.u, row.u * row.t], sigma)


def of_pair(row, mean, cov):
    return normal_pair(np.array([row.y, row.z]), mean, cov)


def located(prior, likelihood, log_likelihood):
    is_pair = likelihood.startswith("Mv")
    observe, key = (pairs, "y, z") if is_pair else (reals, "y")
    return Case(prior, likelihood, observe, log_likelihood, key, has_location=True)


norm, inv = stats.norm.logpdf, np.linalg.inv
LINE = "linear(x[g], 1, u, u * t)"
CASES = [
    Case(BETA, "Bernoulli(x[g])", flags, lambda r, x: stats.bernoulli.logpmf(r.y, x)),
    Case(BETA, "Binomial(n, x[g])", successes, lambda r, x: stats.binom.logpmf(r.y, r.n, x)),
    Case(BETA, "Geometric(x[g])", trials, lambda r, x: stats.geom.logpmf(r.y, x)),
    Case(
        BETA,
        "NegativeBinomial(p=x[g], n=t)",
        successes,
        lambda r, x: stats.nbinom.logpmf(r.y, r.t, x),
    ),
    Case(DIRICHLET, "Categorical(x[g])", colours, lambda r, x: of_colours([r.y], x)),
    Case(DIRICHLET, "Multinomial(p=x[g])", tallies, of_tallies, ", ".join(COLOURS)),
    Case(DIRICHLET, "Words(x[g])", texts, lambda r, x: of_colours(r.y.split(), x)),
    Case(GAMMA, "Poisson(x[g] * t)", successes, lambda r, x: stats.poisson.logpmf(r.y, x * r.t)),
    Case(
        GAMMA, "Exponential(x[g], censored=running)", positives, lambda r, x: of_lifetime(r, 1 / x)
    ),
    Case(GAMMA, "Gamma(t, x[g])", positives, lambda r, x: stats.gamma.logpdf(r.y, r.t, 0, 1 / x)),
    located(GAMMA, "Normal(known, tau=x[g] * t)", lambda r, x: norm(r.y, 0.5, (x * r.t) ** -0.5)),
    Case(GAMMA, "LogNormal(u, tau=x[g])", positives, lambda r, x: of_log(r, r.u, x**-0.5)),
    Case(EXPONENTIAL, "Poisson(x[g])", trials, lambda r, x: stats.poisson.logpmf(r.y, x)),
    located(INVERSE_GAMMA, "Normal(known, variance=x[g])", lambda r, x: norm(r.y, 0.5, x**0.5)),
    Case(
        INVERSE_GAMMA, "LogNormal(0, variance=x[g])", positives, lambda r, x: of_log(r, 0, x**0.5)
    ),
    Case(INVERSE_GAMMA, "Exponential(scale=x[g], censored=running)", positives, of_lifetime),
    Case(
        INVERSE_GAMMA,
        "Gamma(3, t / x[g])",
        positives,
        lambda r, x: stats.gamma.logpdf(r.y, 3, 0, x / r.t),
    ),
    Case(
        PARETO,
        "Uniform(0, x[g])",
        lambda rng, rows: rng.uniform(0, 5, len(rows)),
        lambda r, x: stats.uniform.logpdf(r.y, 0, x),
    ),
    located(NORMAL, "Normal(x[g], t)", lambda r, x: norm(r.y, x, r.t)),
    Case(NORMAL, "LogNormal(x[g], 0.8)", positives, lambda r, x: of_log(r, x, 0.8)),
    Case(
        NORMAL,
        "LogitNormal(x[g], t)",
        fractions,
        lambda r, x: stats.johnsonsb.logpdf(r.y, -x / r.t, 1 / r.t),
    ),
    located(COEFFICIENTS, f"Normal({LINE}, 1.5)", lambda r, x: of_line(r, x, 1.5)),
    located(MV_NORMAL, "MvNormal(x[g], cov=spread)", lambda r, x: of_pair(r, x, KNOWN)),
    located(MV_NORMAL, "MvNormal(x[g], tau=spread)", lambda r, x: of_pair(r, x, inv(KNOWN))),
    located(INVERSE_WISHART, "MvNormal(centre, cov=x[g])", lambda r, x: of_pair(r, CENTRE, x)),
    located(WISHART, "MvNormal(centre, tau=x[g])", lambda r, x: of_pair(r, CENTRE, inv(x))),
    located(NIG, "Normal(x[g], variance=v[g])", lambda r, x, v: norm(r.y, x, v**0.5)),
    located(NIG, "Normal(x[g], variance=v[g] / t)", lambda r, x, v: norm(r.y, x, (v / r.t) ** 0.5)),
    Case(NIG, "LogNormal(x[g], variance=v[g])", positives, lambda r, x, v: of_log(r, x, v**0.5)),
    located(REGRESSION, f"Normal({LINE}, variance=v[g])", lambda r, x, v: of_line(r, x, v**0.5)),
    located(NIW, "MvNormal(x[g], cov=v[g])", of_pair),
]


@dataclass(frozen=True)
class Example:
    """A case with a random prior, and groups of unequal sizes."""

    case: Case
    seed: int = 0
    sizes: tuple[int, int] = (6, 3)

    @cached_property
    def arguments(self):
        rng = np.random.default_rng([self.seed, 0])
        return {name: draw(rng) for name, draw in self.case.prior.arguments.items()}

    @cached_property
    def distribution(self):
        return self.case.prior.distribution(**self.arguments)

    @cached_property
    def rows(self):
        rng, size = np.random.default_rng([self.seed, 1]), sum(self.sizes)
        columns = {
            "g": rng.permutation(np.repeat(GROUPS[:2], self.sizes)),
            "n": rng.integers(1, 9, size),
            "t": binary(rng.uniform(0.6, 2.5, size)),
            "u": binary(rng.normal(size=size)),
            "running": rng.random(size) < 0.3,
        }
        rows = pd.DataFrame(columns)
        observed = np.reshape(self.case.observe(rng, rows), (size, -1))
        return rows.assign(**dict(zip(self.case.key.split(", "), observed.T, strict=True)))

    def spec(self, arguments=None, shift=0.0):
        prior, arguments = self.case.prior, arguments or self.arguments
        written = ", ".join(f"{name}={value}" for name, value in arguments.items())
        has_colours = prior is DIRICHLET and self.case.key == "y"
        return {
            "states": {"g": GROUPS} | ({"y": COLOURS} if has_colours else {}),
            "constants": {
                "known": 0.5 + shift,
                "centre": (CENTRE + shift).tolist(),
                "spread": KNOWN.tolist(),
            },
            "parameters": {", ".join(f"{n}[g]" for n in prior.names): f"{prior.name}({written})"},
            "observed": {self.case.key: self.case.likelihood},
        }

    @cached_property
    def model(self):
        return bl.load(self.spec())

    @cached_property
    def posterior(self):
        return self.model.fit(self.rows)

    def log_likelihood(self, *values, group="a"):
        rows = (row for row in self.rows.itertuples() if row.g == group)
        return sum(self.case.log_likelihood(row, *values) for row in rows)

    def log_joint(self, *values, group="a"):
        return self.distribution.logpdf(*values) + self.log_likelihood(*values, group=group)
