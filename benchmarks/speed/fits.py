"""`model.fit` in one process: beside conjugate-models, and how the time grows.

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
SMALL, LARGE, MANY_GROUPS = 100, 1_000_000, 100_000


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
    columns |= {"flag": (u > 0.5).astype(int)}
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


def regression(rows: pd.DataFrame) -> Any:
    prior = priors.NormalInverseGamma(mu=np.zeros(3), alpha=2, beta=1, delta_inverse=np.eye(3))
    design = np.column_stack([np.ones(len(rows)), rows.u, rows.v])
    found = updates.linear_regression(X=design, y=rows.y.to_numpy(), prior=prior)
    variance = found.beta / found.alpha * np.diag(found.delta_inverse)
    return stats.t(2 * found.alpha, found.mu, np.sqrt(variance))


def share(rows: pd.DataFrame) -> Any:
    return updates.binomial_beta(n=len(rows), x=rows.flag.sum(), prior=priors.Beta(1, 1)).dist


COIN = Family("Beta, Bernoulli", {"m": "Beta(1, 1)"}, {"flag": "Bernoulli(m)"}, share)
REGRESSION = Family(
    "regression",
    {"m, s": "NormalInverseGamma(0, 1, 2, 1)"},
    {"y": "Normal(linear(m, 1, u, v), variance=s)"},
    regression,
)
STATES = Family(
    "Dirichlet, Categorical", {"m": "Dirichlet(1)"}, {"group": "Categorical(m)"}, shares
)
GROUPS = Family(
    "Beta, Binomial by group",
    {"m[group]": "Beta(1, 1)"},
    {"k": "Binomial(n, m[group])"},
    rates_by_group,
)
HIERARCHIES = {
    "Normal": (
        {"m": "Normal(0, 5)", "tau": "HalfCauchy(5)", "theta[group]": "Normal(m, tau)"},
        {"score": "Normal(theta[group], 0.5)"},
    ),
    "Beta-Binomial": (
        {"m": "Beta(1, 1)", "c": "HalfCauchy(10)", "theta[group]": "Beta(mu=m, nu=c)"},
        {"k": "Binomial(n, theta[group])"},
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
    yield beside_peer(COIN, table(SMALL), f"{SMALL} rows")
    large = table(LARGE)
    for family in (COIN, GROUPS, REGRESSION):
        yield beside_peer(family, large, f"{LARGE:,} rows")
    many, size = table(LARGE, MANY_GROUPS), f"{LARGE:,} rows, {MANY_GROUPS:,}"
    yield beside_peer(STATES, many, f"{size} states")
    yield beside_peer(GROUPS, many.assign(group="g" + many.group.astype(str)), f"{size} names")
    yield (row := beside_peer(GROUPS, many, f"{size} groups"))
    ours = seconds(partial(interval(GROUPS), table(10 * LARGE, MANY_GROUPS)))
    yield Row("the same, with ten times the rows", ours, f"{LARGE:,} rows", row.ours)
    for name, (parameters, observed) in HIERARCHIES.items():
        model = bl.load({"parameters": parameters, "observed": observed})
        few, more = (summary_seconds(model, table(count, count)) for count in (100, 1_000))
        yield Row(f"hierarchical {name}, whole summary: 1,000 groups", more, "100 groups", few)
