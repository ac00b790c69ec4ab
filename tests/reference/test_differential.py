"""Random small models, awkward on purpose, against brute force."""

from dataclasses import dataclass

import numpy as np
import pytest
from reference.oracles import fit
from scipy import optimize, special, stats

PRIORS = [
    lambda c, w: (f"Normal({c}, {w})", stats.norm(c, w)),
    lambda c, w: (f"Logistic({c}, {w})", stats.logistic(c, w)),
    lambda c, w: (f"Laplace({c}, {w})", stats.laplace(c, w)),
    lambda c, w: (f"StudentT(9, {c}, {w})", stats.t(9, c, w)),
    lambda c, w: (f"Uniform({c - 12}, {c + 12})", stats.uniform(c - 12, 24)),
]
MEANS = {"m": lambda m: m, "m ** 2 / 4": lambda m: m**2 / 4, "abs(m - 1)": lambda m: abs(m - 1)}
LIKELIHOODS = {
    "Normal({0}, {1})": lambda z: -(z**2) / 2 - np.log(2 * np.pi) / 2,
    "Cauchy({0}, {1})": lambda z: -np.log(np.pi * (1 + z**2)),
    "StudentT(4, {0}, {1})": lambda z: np.log(3 / 8) - 2.5 * np.log1p(z**2 / 4),
    "Laplace({0}, {1})": lambda z: -abs(z) - np.log(2),
    "Uniform({0} - {1}, {0} + {1})": lambda z: np.where(abs(z) <= 1, -np.log(2), -np.inf),
}
DERIVED = {"m ** 2": np.square, "abs(m)": np.abs, "1 / (1 + m ** 2)": lambda m: 1 / (1 + m**2)}


def pick(rng, options):
    return list(options)[rng.integers(len(options))]


@dataclass
class Case:
    """A location `m` and a scale `s`, which is a constant or a parameter."""

    rng: np.random.Generator
    has_scale: bool

    def __post_init__(self):
        rng = self.rng
        prior, self.prior = pick(rng, PRIORS)(int(rng.integers(-3, 4)), pick(rng, [0.7, 2, 5]))
        self.mean, self.likelihood = pick(rng, MEANS), pick(rng, LIKELIHOODS)
        self.scale = pick(rng, [0.5, 1.5] if self.has_scale else [0.03, 0.3, 1.5])
        noise = self.scale * rng.uniform(-0.95, 0.95, rng.integers(2, 7))
        if "Uniform" not in self.likelihood and rng.random() < 0.5:
            noise[: len(noise) // 2] += rng.uniform(2, 8)
        self.y = MEANS[self.mean](rng.uniform(-7, 7)) + noise
        self.derived = pick(rng, DERIVED)
        self.parameters = {"m": prior} | ({"s": "LogNormal(0, 0.5)"} if self.has_scale else {})

    def fit(self):
        observed = {"y": self.likelihood.format(self.mean, "s" if self.has_scale else self.scale)}
        return fit(self.parameters, observed, {"y": self.y}, derived={"d": self.derived})

    def log_likelihood(self, m, s):
        rows = (LIKELIHOODS[self.likelihood]((y - MEANS[self.mean](m)) / s) for y in self.y)
        return sum(rows) - len(self.y) * np.log(s)

    def log_joint(self, m, s):
        scale = stats.lognorm.logpdf(s, 0.5) if self.has_scale else 0
        return self.prior.logpdf(m) + scale + self.log_likelihood(m, s)

    def grid(self):
        """The midpoints of cells in m and s, each cell's log mass, and the width of m's."""
        s, width = np.array([self.scale]), 1
        if self.has_scale:
            s = np.exp(np.linspace(-3.5, 3.5, 500))
            width = s * 7 / 499
        low, high = np.clip(self.prior.support(), -30, 30)
        for count in (2_000, 2_000) if self.has_scale else (100_000, 400_000):
            step = (high - low) / count
            m = (low + step * (np.arange(count) + 0.5))[:, None]
            log_mass = self.log_joint(m, s) + np.log(step * width)
            held = m[log_mass.max(1) > log_mass.max() - 35]
            low, high = max(low, held.min() - step), min(high, held.max() + step)
        return m, s, log_mass, step

    def greatest(self, density):
        """The greatest value of a density that a scan and a simplex search find."""
        m = np.linspace(*np.clip(self.prior.support(), -30, 30), 1201 if self.has_scale else 60_001)
        s = np.geomspace(0.01, 20, 100) if self.has_scale else np.array([self.scale])
        logps = density(m[:, None], s)
        row, column = np.unravel_index(logps.argmax(), logps.shape)
        if not self.has_scale:
            return logps.max()

        def loss(x):
            return -density(np.clip(x[0], m[0], m[-1]), np.exp(x[1]))

        return -optimize.minimize(loss, [m[row], np.log(s[column])], method="Nelder-Mead").fun


def assert_agrees_with_brute_force(case):
    posterior = case.fit()
    summary, (m, s, log_mass, step) = posterior.summary(), case.grid()
    weights = special.softmax(log_mass)
    # The brute force is only of first order where the density jumps, and coarser over two axes.
    jumps = "Uniform" in case.likelihood
    slack = (3e-3 if jumps else 3e-4) if case.has_scale else (1e-3 if jumps else 3e-5)
    error = 5 * (posterior.solution.log_evidence_mcse or 0)
    assert posterior.log_evidence == pytest.approx(special.logsumexp(log_mass), abs=slack + error)
    values = {"m": m, "d": DERIVED[case.derived](m)} | ({"s": s} if case.has_scale else {})
    for name, value in values.items():
        mean = (weights * value).sum()
        sd = np.sqrt((weights * (value - mean) ** 2).sum())
        errors = posterior.solution.marginal(name).errors(np.zeros((3, 1)))
        mcse, kurtosis = np.max(errors.get("mcse", 0)), (weights * ((value - mean) / sd) ** 4).sum()
        mcse_sd = np.max(errors.get("mcse_sd", mcse * np.sqrt(kurtosis - 1) / 2))
        for column, expected, error in [("mean", mean, mcse), ("sd", sd, mcse_sd)]:
            # A sample withholds a moment that a few of its points sway.
            if np.isfinite(error):
                allowed = slack * sd + 5 * error
                assert summary.loc[name, column] == pytest.approx(expected, abs=allowed), name
    is_sampled = posterior.solution.log_evidence_mcse is not None
    for column, level in {"lower": 0.025, "median": 0.5, "upper": 0.975}.items():
        below = np.interp(summary.loc["m", column], m[:, 0] + step / 2, weights.sum(1).cumsum())
        assert below == pytest.approx(level, abs=0.01 if is_sampled else 2 * slack), column
    for column, density in {"ml": case.log_likelihood, "map": case.log_joint}.items():
        at = summary.loc["m", column], summary.loc["s", column] if case.has_scale else case.scale
        if np.isfinite(at).all():
            # At a jump, the printed value may be a rounding on the wrong side.
            nudges = np.array([-1e-9, 0, 1e-9])
            reached = density(at[0] + nudges[:, None], at[1] + nudges).max()
            assert reached >= case.greatest(density) - 1e-5, column
        else:
            is_smooth = case.likelihood.startswith(("Normal", "StudentT")) and len(case.y) % 2
            assert not (is_smooth and case.mean == "m"), column


@pytest.mark.parametrize("seed", range(16))
def test_a_random_model_agrees_with_brute_force(seed):
    assert_agrees_with_brute_force(Case(np.random.default_rng(seed), has_scale=seed % 4 == 3))
