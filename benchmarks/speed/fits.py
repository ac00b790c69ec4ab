"""`model.fit` in one process: each family beside conjugate-models, and how the time grows.

Both sides go from a data frame to a 95% interval, and must give the same one.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from conjugate import distributions as priors
from conjugate import models as updates
from scipy import special, stats

import bayeslab as bl
from benchmarks.speed.timing import BAYESLAB, MODELS, Row, process_seconds, seconds

PEER = "conjugate-models"
SMALL, LARGE = 100, 1_000_000


@dataclass(frozen=True)
class Family:
    name: str
    parameters: dict[str, str]
    """The interval is that of `m`."""
    observed: dict[str, str]
    peer: Callable[[pd.DataFrame], Any]
    """The posterior of `m`, as a frozen SciPy distribution."""


def table(size: int, groups: int = 5) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    u, v, noise = rng.normal(size=(3, size))
    group, n = rng.permutation(size) % groups, rng.integers(20, 60, size)
    effect = rng.normal(0, 0.5, groups)[group]
    columns = {"group": group, "u": u, "v": v, "y": 1 + 2 * u - v + noise, "n": n}
    columns |= {"flag": (u > 0.5).astype(int), "wait": rng.exponential(2, size)}
    columns |= {"k": rng.binomial(n, special.expit(effect - 1)), "score": effect + noise / 2}
    return pd.DataFrame(columns)


def shares(rows: pd.DataFrame) -> Any:
    counts = rows.group.value_counts().sort_index().to_numpy()
    prior = priors.Dirichlet(np.ones(len(counts)))
    alpha = updates.multinomial_dirichlet(x=counts, prior=prior).alpha
    return stats.beta(alpha, alpha.sum() - alpha)


def rates_by_group(rows: pd.DataFrame) -> Any:
    sums = rows.groupby("group")[["n", "k"]].sum().to_numpy()
    return updates.binomial_beta(n=sums[:, 0], x=sums[:, 1], prior=priors.Beta(1, 1)).dist


def normal(rows: pd.DataFrame) -> Any:
    prior = priors.NormalInverseGamma(mu=0, alpha=2, beta=1, nu=1)
    found = updates.normal(x_total=rows.y.sum(), x2_total=rows.y @ rows.y, n=len(rows), prior=prior)
    return stats.t(2 * found.alpha, found.mu, np.sqrt(found.beta / found.alpha / found.nu))


def regression(rows: pd.DataFrame) -> Any:
    prior = priors.NormalInverseGamma(mu=np.zeros(3), alpha=2, beta=1, delta_inverse=np.eye(3))
    design = np.column_stack([np.ones(len(rows)), rows.u, rows.v])
    found = updates.linear_regression(X=design, y=rows.y.to_numpy(), prior=prior)
    variance = found.beta / found.alpha * np.diag(found.delta_inverse)
    return stats.t(2 * found.alpha, found.mu, np.sqrt(variance))


def multivariate(rows: pd.DataFrame) -> Any:
    prior = priors.NormalInverseWishart(mu=np.zeros(3), kappa=1, nu=5, psi=np.eye(3))
    found = updates.multivariate_normal(X=rows[["u", "v", "y"]].to_numpy(), prior=prior)
    freedom = found.nu - 2
    return stats.t(freedom, found.mu, np.sqrt(np.diag(found.psi) / found.kappa / freedom))


def totalled(update: Callable[..., Any], column: str, prior: Any, **known: float) -> Any:
    return lambda rows: update(x_total=rows[column].sum(), n=len(rows), prior=prior, **known).dist


NIG = {"m, s": "NormalInverseGamma(0, 1, 2, 1)"}
STATES = Family(
    "Dirichlet, Categorical", {"m": "Dirichlet(1)"}, {"group": "Categorical(m)"}, shares
)
GROUPS = Family(
    "Beta, Binomial by group",
    {"m[group]": "Beta(1, 1)"},
    {"k": "Binomial(n, m[group])"},
    rates_by_group,
)
FAMILIES = [
    Family(
        "Beta, Bernoulli",
        {"m": "Beta(1, 1)"},
        {"flag": "Bernoulli(m)"},
        lambda d: updates.binomial_beta(n=len(d), x=d.flag.sum(), prior=priors.Beta(1, 1)).dist,
    ),
    GROUPS,
    STATES,
    Family(
        "Gamma, Poisson",
        {"m": "Gamma(2, 1)"},
        {"k": "Poisson(m)"},
        totalled(updates.poisson_gamma, "k", priors.Gamma(2, 1)),
    ),
    Family(
        "Gamma, Exponential",
        {"m": "Gamma(2, 1)"},
        {"wait": "Exponential(m)"},
        # Its `exponential_gamma` gives another answer: it swaps the total and the count.
        totalled(updates.gamma_known_shape, "wait", priors.Gamma(2, 1), alpha=1),
    ),
    Family(
        "Pareto, Uniform",
        {"m": "Pareto(2, 1)"},
        {"wait": "Uniform(0, m)"},
        lambda d: (
            updates.uniform_pareto(x_max=d.wait.max(), n=len(d), prior=priors.Pareto(1, 2)).dist
        ),
    ),
    Family(
        "Normal, known variance",
        {"m": "Normal(0, 1)"},
        {"y": "Normal(m, 2)"},
        totalled(updates.normal_known_variance, "y", priors.Normal(0, 1), var=4),
    ),
    Family("NormalInverseGamma", NIG, {"y": "Normal(m, variance=s)"}, normal),
    Family("regression", NIG, {"y": "Normal(linear(m, 1, u, v), variance=s)"}, regression),
    Family(
        "NormalInverseWishart",
        {"m, s": "NormalInverseWishart(0, 1, 5, 1)"},
        {"u, v, y": "MvNormal(m, s)"},
        multivariate,
    ),
]
HIERARCHIES = {
    "Normal": (
        {"m": "Normal(0, 5)", "tau": "HalfCauchy(5)", "theta[group]": "Normal(m, tau)"},
        {"score": "Normal(theta[group], 0.5)"},
    ),
    "Beta-Binomial": (
        {"m": "Beta(1, 1)", "c": "HalfCauchy(10)", "theta[group]": "Beta(mu=m, nu=c)"},
        {"k": "Binomial(n, theta[group])"},
    ),
    "Gamma-Poisson": (
        {"a": "Exponential(0.1)", "b": "Exponential(0.1)", "theta[group]": "Gamma(a, b)"},
        {"k": "Poisson(theta[group] * n)"},
    ),
}


def interval(family: Family) -> Callable[[pd.DataFrame], Any]:
    model = bl.load({"parameters": family.parameters, "observed": family.observed})
    return lambda data: model.fit(data)["m"].interval(0.95)


def beside_peer(family: Family, data: pd.DataFrame, size: str) -> Row:
    ours, theirs = partial(interval(family), data), lambda: family.peer(data).interval(0.95)
    np.testing.assert_allclose(ours(), theirs(), rtol=1e-6, err_msg=family.name)
    return Row(f"{family.name}: {size}", seconds(ours), PEER, seconds(theirs))


def summary_seconds(model: bl.Model, data: pd.DataFrame) -> float:
    return seconds(lambda: model.fit(data).summary())


def whole_process() -> Row:
    script = f"""
import pandas as pd
from conjugate.distributions import Beta
from conjugate.models import binomial_beta
heads = pd.read_csv(r"{MODELS}/data/coin.csv").toss == "heads"
print(binomial_beta(n=len(heads), x=heads.sum(), prior=Beta(2, 2)).dist.interval(0.95))
"""
    ours = process_seconds([*BAYESLAB, "fit", MODELS / "coin.yaml"])
    return Row(
        "the coin, whole process", ours, PEER, process_seconds([sys.executable, "-c", script])
    )


def rows(scratch: Path) -> Iterator[Row]:
    yield whole_process()
    small, large, larger = table(SMALL), table(LARGE), table(10 * LARGE)
    for family in FAMILIES:
        yield beside_peer(family, small, f"{SMALL} rows")
        yield (row := beside_peer(family, large, f"{LARGE:,} rows"))
        ours = seconds(partial(interval(family), larger))
        yield Row(f"{family.name}: {10 * LARGE:,} rows", ours, f"{LARGE:,} rows", row.ours)
    for family, noun in ((GROUPS, "groups"), (STATES, "states")):
        for count in (10_000, 100_000):
            yield beside_peer(family, table(LARGE, count), f"{LARGE:,} rows, {count:,} {noun}")
    for name, (parameters, observed) in HIERARCHIES.items():
        model = bl.load({"parameters": parameters, "observed": observed})
        few, many = (summary_seconds(model, table(count, count)) for count in (100, 1_000))
        yield Row(f"hierarchical {name}, whole summary: 1,000 groups", many, "100 groups", few)
