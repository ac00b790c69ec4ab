"""Models that take importance sampling, with draws by rejection that owe nothing to bayeslab."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import optimize, special, stats

import bayeslab as bl
from bayeslab.agreement import Reference
from bayeslab.common.arrays import Floats, Values
from bayeslab.common.settings import Accuracy
from bayeslab.reference.solution import solve

_COARSEST_PRECISION = 0.01
_REFERENCES = 10

_COVARIATES = np.random.default_rng(0).normal(size=(3, 8)) + np.linspace(-1, 1, 8)
_OUTCOMES = np.array([0, 1, 0, 0, 1, 0, 1, 1])
_TRIALS = 10
_SUCCESSES = np.array([1, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 5, 5, 6, 6, 7, 7, 8, 8, 9])


@dataclass(frozen=True)
class Oracle:
    references: list[Reference]
    """Under different seeds, so that their errors differ from run to run."""
    draw: Callable[[int, np.random.Generator], Values]


def _references(**spec) -> list[Reference]:
    plan = bl.load(spec).fit().solution.plan
    return [solve(plan, Accuracy(_COARSEST_PRECISION, seed)) for seed in range(_REFERENCES)]


@cache
def logistic() -> Oracle:
    """Four correlated coefficients, by rejection from their prior moved to the mode."""
    signed = np.vstack([np.ones(len(_OUTCOMES)), _COVARIATES]) * (2 * _OUTCOMES - 1)

    def log_likelihood(b: Floats) -> Floats:
        return special.log_expit(b @ signed).sum(axis=-1)

    mode = optimize.minimize(lambda b: b @ b / 2 - log_likelihood(b), np.zeros(4)).x
    slope = signed @ special.expit(-mode @ signed)

    def draw(size: int, rng: np.random.Generator) -> Values:
        kept = np.empty((0, 4))
        while len(kept) < size:
            b = rng.normal(slope, size=(10_000, 4))
            # The log likelihood is concave, so it lies below its tangent.
            shortfall = log_likelihood(mode) + (b - mode) @ slope - log_likelihood(b)
            kept = np.vstack([kept, b[shortfall < rng.exponential(size=len(b))]])
        return {"b": kept[:size]}

    references = _references(
        data={"y": _OUTCOMES, **dict(zip("uvw", _COVARIATES, strict=True))},
        parameters={"b": "Normal(0, 1)"},
        observed={"y": "Bernoulli(logit_p=linear(b, 1, u, v, w))"},
    )
    return Oracle(references, draw)


@cache
def group_effects() -> Oracle:
    """The hyperparameters from a fine grid, and then each group by rejection from its prior."""
    step = 0.02
    means, sds = (x.ravel() + step / 2 for x in np.mgrid[-2.5:2.5:step, 0:3.5:step])
    logs = stats.norm.logpdf(means, 0, 1.5) + stats.halfnorm.logpdf(sds)
    nodes, weights = special.roots_hermitenorm(30)
    chances = special.expit(means[:, None] + sds[:, None] * nodes)
    for k, count in zip(*np.unique(_SUCCESSES, return_counts=True), strict=True):
        logs += count * np.log((chances**k * (1 - chances) ** (_TRIALS - k)) @ weights)
    masses = special.softmax(logs)

    def log_likelihood(u: Floats, k: Floats) -> Floats:
        return k * u + _TRIALS * special.log_expit(-u)

    highest = log_likelihood(special.logit(_SUCCESSES / _TRIALS), _SUCCESSES)

    def draw(size: int, rng: np.random.Generator) -> Values:
        cell = rng.choice(len(masses), size, p=masses)
        mu, tau = np.array([means[cell], sds[cell]]) + step * rng.uniform(-0.5, 0.5, (2, size))
        u = np.empty((size, len(_SUCCESSES)))
        row, group = np.indices(u.shape).reshape(2, -1)
        while len(row):
            u[row, group] = proposed = rng.normal(mu[row], tau[row])
            shortfall = highest[group] - log_likelihood(proposed, _SUCCESSES[group])
            rejected = shortfall > rng.exponential(size=len(row))
            row, group = row[rejected], group[rejected]
        return {"u": u - mu[:, None], "mu": mu, "tau": tau}

    references = _references(
        data={"g": [f"g{group:02}" for group in range(len(_SUCCESSES))], "k": _SUCCESSES},
        parameters={"mu": "Normal(0, 1.5)", "tau": "HalfNormal(1)", "u[g]": "Normal(0, tau)"},
        observed={"k": f"Binomial(n={_TRIALS}, logit_p=mu + u[g])"},
    )
    return Oracle(references, draw)
