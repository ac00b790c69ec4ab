"""`fit` by importance sampling, beside nutpie with low-rank adaptation run to the same error.

    python -m benchmarks.speed.references KIND FILE DRAWS   # the peer's process

Both are whole processes, with warm caches. A short run of the peer says how many draws bring the
error of its worst mean to 0.003 sd, and the run of that length is the one that is timed.
"""

import math
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from benchmarks.speed.timing import BAYESLAB, Row, peak_megabytes, process_seconds, run, seconds

WANTED_ESS = 0.003**-2
CHAINS, PILOT_DRAWS = 2, 3000
SPECS = {
    "logistic, 3,000 rows by 5": (
        {"b": "Normal(0, 5)"},
        {"flag": "Bernoulli(logit_p=linear(b, 1, x0, x1, x2, x3))"},
    ),
    "negative binomial, 150 rows by 5": (
        {"b": "Normal(0, 5)", "alpha": "Gamma(2, 0.1)"},
        {"events": "NegativeBinomial(mu=exp(linear(b, 1, x0, x1, x2, x3)), alpha=alpha)"},
    ),
    "Student t, 60 rows": (
        {"b": "Normal(0, 50)", "sigma": "HalfNormal(10)", "nu": "Gamma(2, 0.1)"},
        {"y": "StudentT(nu, linear(b, 1, x0), sigma)"},
    ),
    "Weibull, 40 rows": (
        {"b": "Normal(0, 3)", "shape": "Gamma(2, 1)"},
        {"time": "Weibull(shape, exp(linear(b, 1, x0)))"},
    ),
    "group effects, 200 rows in 20 groups": (
        {"b": "Normal(0, 5)", "tau": "HalfNormal(1)", "u[group]": "Normal(0, tau)"},
        {"events": "Poisson(exp(linear(b, 1, x0) + u[group]))"},
    ),
    "varying slopes, 200 rows in 20 groups": (
        {"b": "Normal(0, 50)", "sigma": "HalfNormal(10)", "su": "HalfNormal(5)"}
        | {"sv": "HalfNormal(5)", "u[group]": "Normal(0, su)", "v[group]": "Normal(0, sv)"},
        {"y": "Normal(linear(b, 1, x0) + u[group] + v[group] * x0, sigma)"},
    ),
    "crossed effects, 400 rows in 20 by 30": (
        {"a": "Normal(0, 5)", "su": "HalfNormal(1)", "sv": "HalfNormal(1)"}
        | {"u[group]": "Normal(0, su)", "v[item]": "Normal(0, sv)"},
        {"flag": "Bernoulli(logit_p=a + u[group] + v[item])"},
    ),
}


def rows_of(kind: str) -> pd.DataFrame:
    size = int(kind.split(", ")[1].split()[0].replace(",", ""))
    rng = np.random.default_rng(size)
    x, group, item = rng.normal(size=(4, size)), np.arange(size) % 20, rng.integers(30, size=size)
    eta = 0.5 + 0.6 * x[0] - 0.3 * x[1] + 0.7 * rng.normal(size=20)[group]
    slopes = 0.8 * rng.normal(size=20)[group]
    return pd.DataFrame(
        {f"x{at}": column for at, column in enumerate(x)}
        | {"group": group, "item": item, "events": rng.poisson(np.exp(eta))}
        | {"flag": rng.binomial(1, expit(eta + 0.6 * rng.normal(size=30)[item]))}
        | {"y": eta + slopes * x[0] + rng.standard_t(6, size)}
        | {"time": np.exp(eta) * rng.weibull(1.5, size)}
    )


def by_hand(kind: str, rows: pd.DataFrame) -> object:
    """Return the model as a PyMC user would write it, with non-centred effects."""
    import pymc as pm

    def line(width: int, sigma: float) -> object:
        columns = rows[[f"x{at}" for at in range(width)]].to_numpy()
        return np.c_[np.ones(len(rows)), columns] @ pm.Normal("b", 0, sigma, shape=width + 1)

    def effects(name: str, column: str, scale: float) -> object:
        codes = rows[column].to_numpy()
        offsets = pm.Normal(f"z{name}", shape=int(codes.max() + 1))
        return pm.Deterministic(name, pm.HalfNormal(f"s{name}", scale) * offsets)[codes]

    with pm.Model() as model:
        match kind.split(",")[0]:
            case "logistic":
                pm.Bernoulli("flag", logit_p=line(4, 5), observed=rows.flag)
            case "negative binomial":
                mu, alpha = pm.math.exp(line(4, 5)), pm.Gamma("alpha", 2, 0.1)
                pm.NegativeBinomial("events", mu=mu, alpha=alpha, observed=rows.events)
            case "Student t":
                nu, sigma = pm.Gamma("nu", 2, 0.1), pm.HalfNormal("sigma", 10)
                pm.StudentT("y", nu=nu, mu=line(1, 50), sigma=sigma, observed=rows.y)
            case "Weibull":
                scale = pm.math.exp(line(1, 3))
                pm.Weibull("time", pm.Gamma("shape", 2, 1), scale, observed=rows.time)
            case "group effects":
                mu = pm.math.exp(line(1, 5) + effects("u", "group", 1))
                pm.Poisson("events", mu, observed=rows.events)
            case "varying slopes":
                slopes = effects("v", "group", 5) * rows.x0.to_numpy()
                mu = line(1, 50) + effects("u", "group", 5) + slopes
                pm.Normal("y", mu, pm.HalfNormal("sigma", 10), observed=rows.y)
            case "crossed effects":
                eta = pm.Normal("a", 0, 5) + effects("u", "group", 1) + effects("v", "item", 1)
                pm.Bernoulli("flag", logit_p=eta, observed=rows.flag)
    return model


def least_ess(kind: str, path: str, draws: int) -> float:
    """Return the least ESS of a mean in a short run, or 0 for a long one, which only averages."""
    import nutpie

    compiled = nutpie.compile_pymc_model(by_hand(kind, pd.read_csv(path)))
    trace = nutpie.sample(
        compiled, draws=draws, chains=CHAINS, seed=1, adaptation="low_rank", progress_bar=False
    )
    kept = [name for name in trace.posterior.data_vars if name[0] != "z" and name[-2:] != "__"]
    posterior = trace.posterior.to_dataset()[kept]
    posterior.mean(["chain", "draw"])
    if draws > PILOT_DRAWS:
        return 0
    from arviz_stats import ess

    return min(float(each.min()) for each in ess(posterior, method="mean").values())


def rows(scratch: Path) -> Iterator[Row]:
    for kind, (parameters, observed) in SPECS.items():
        data, spec = scratch / "rows.csv", scratch / "spec.yaml"
        rows_of(kind).to_csv(data, index=False)
        spec.write_text(
            yaml.safe_dump({"data": data.name, "parameters": parameters, "observed": observed})
        )
        peer = [sys.executable, "-m", __name__, kind, data]
        draws = math.ceil(PILOT_DRAWS * WANTED_ESS / float(run([*peer, str(PILOT_DRAWS)])))
        theirs = seconds(lambda peer=peer, draws=draws: run([*peer, str(draws)]))
        ours = [*BAYESLAB, "fit", spec]
        note = f"{CHAINS * draws:,} draws; ours peaks at {peak_megabytes(ours):.0f} MB"
        yield Row(f"`fit`: {kind}", process_seconds(ours), "nutpie", theirs, note)


if __name__ == "__main__":
    print(least_ess(sys.argv[1], sys.argv[2], int(sys.argv[3])))
