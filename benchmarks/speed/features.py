"""Each kind of model and question at its usual size and at ten times that, by command and by call.

Each is timed once, on generated rows. The commands follow the calls, which warm their caches.
"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd
from scipy.special import expit

import bayeslab as bl
from benchmarks.speed.timing import BAYESLAB, Row, run, shown

COEFFICIENTS = {"a": "Normal(0, 5)", "b": "Normal(0, 5)"}
LINE = {
    "constants": {"width": 5},
    "parameters": {"a": "Normal(0, 5)", "b": "Normal(0, width)", "sigma": "HalfNormal(5)"},
    "observed": {"y": "Normal(a + b * x, sigma)"},
}
PYMC_MODEL = """
import pandas as pd, pymc as pm
rows = pd.read_csv({data!r})
with pm.Model() as model:
    a, b, sigma = pm.Normal("a", 0, 5), pm.Normal("b", 0, 5), pm.HalfNormal("sigma", 5)
    pm.StudentT("y", nu=4, mu=a + b * rows.x.values, sigma=sigma, observed=rows.y)
"""


def summarise(spec: Path) -> object:
    return bl.load(spec).fit().summary()


@dataclass(frozen=True)
class Feature:
    """`command` has SPEC and SCRIPT for the files, and `call` takes the spec's path."""

    about: str
    size: int
    spec: dict
    command: Sequence[str] = ("fit", "SPEC")
    call: Callable[[Path], object] = summarise


def derived_interval(spec: Path) -> object:
    return bl.load(spec).fit().derive(at_two="a + 2 * b")["at_two"].hdi(0.9)


def check_of_script(spec: Path) -> object:
    return bl.check(run_path(str(spec.with_suffix(".py")))["model"])


FEATURES = (
    Feature(
        "`where`, `columns` and flat priors",
        10_000,
        {
            "where": "x > -2",
            "columns": {"z": "standardize(x)"},
            "parameters": {"a": "Flat()", "b": "Flat()", "sigma": "HalfFlat()"},
            "observed": {"log(time)": "Normal(a + b * z, sigma)"},
        },
    ),
    Feature(
        "a change point",
        100,
        {
            "parameters": {"c": "DiscreteUniform(1, max(day))", "early": "Exponential(1)"}
            | {"late": "Exponential(1)"},
            "observed": {"events": "Poisson(where(day < c, early, late))"},
        },
    ),
    Feature(
        "an ordinal regression",
        300,
        {
            "states": {"rating": [0, 1, 2, 3]},
            "parameters": {"cut": "Normal(0, 5, ordered=true)", "b": "Normal(0, 5)"},
            "observed": {"rating": "OrderedLogistic(b * x, cut)"},
        },
    ),
    Feature(
        "a zero-inflated regression",
        300,
        {
            "parameters": {**COEFFICIENTS, "psi": "Beta(1, 1)"},
            "observed": {"fish": "ZeroInflatedPoisson(psi, exp(a + b * x))"},
        },
    ),
    Feature(
        "a censored Weibull regression",
        300,
        {
            "parameters": {**COEFFICIENTS, "shape": "LogNormal(0, 1)"},
            "observed": {"time": "Weibull(shape, exp(a + b * x), censored=running)"},
        },
    ),
    Feature(
        "a mixture of two Normals",
        300,
        {
            "states": {"kind": ["low", "high"]},
            "parameters": {"w": "Dirichlet(1)", "mu[kind]": "Normal(0, 5, ordered=true)"}
            | {"sigma[kind]": "LogNormal(0, 0.5)"},
            "observed": {"either": "NormalMixture(w, mu, sigma)"},
        },
    ),
    Feature(
        "logistic group effects, 10 rows a group",
        200,
        {
            "parameters": {**COEFFICIENTS, "tau": "HalfNormal(2)", "u[group]": "Normal(0, tau)"},
            "observed": {"flag": "Bernoulli(logit_p=a + b * x + u[group])"},
        },
    ),
    Feature(
        "`--sweep` over 5 values",
        1_000,
        LINE,
        ("fit", "SPEC", "--sweep", "width=0.1,0.3,1,3,10"),
        lambda spec: bl.load(spec).sweep("width", [0.1, 0.3, 1, 3, 10]).summary(),
    ),
    Feature(
        "leave-one-out of a line",
        300,
        LINE,
        ("evaluate", "SPEC"),
        lambda spec: bl.load(spec).evaluate(),
    ),
    Feature(
        "a derived quantity; in Python, `derive` and `hdi`",
        1_000,
        LINE | {"derived": {"rise": "2 * b"}},
        ("fit", "SPEC", "--only", "rise"),
        derived_interval,
    ),
    Feature("`check` of a PyMC model", 300, LINE, ("check", "SCRIPT"), check_of_script),
)


def generated(size: int) -> pd.DataFrame:
    """Return rows with a column for each feature's outcome."""
    rng, day = np.random.default_rng(size), np.arange(size)
    x, effects = rng.normal(size=size), rng.normal(size=size // 10)
    time = np.exp(0.5 * x) * rng.weibull(1.5, size)
    columns = {
        "x": x,
        "y": rng.normal(1 + 0.5 * x),
        "day": day,
        "events": rng.poisson(np.where(day < size / 3, 3, 1)),
        "rating": np.digitize(rng.logistic(x), [-1, 0, 1]),
        "fish": rng.poisson(np.exp(1 + 0.5 * x)) * rng.binomial(1, 0.7, size),
        "time": np.minimum(time, 2),
        "running": time > 2,
        "either": rng.normal(rng.choice([-2, 2], size, p=[0.3, 0.7])),
        "group": day // 10,
        "flag": rng.binomial(1, expit(x + effects[day // 10])),
    }
    return pd.DataFrame(columns)


def timed(feature: Feature, size: int, scratch: Path) -> tuple[float, float]:
    """Return the seconds of the command and of the call."""
    data, spec, script = (scratch / f"rows.{suffix}" for suffix in ("csv", "yaml", "py"))
    generated(size).to_csv(data, index=False)
    spec.write_text(json.dumps({"data": data.name, **feature.spec}))
    script.write_text(PYMC_MODEL.format(data=str(data)))
    files = {"SPEC": spec, "SCRIPT": f"{script}:model"}
    start = time.perf_counter()
    feature.call(spec)
    middle = time.perf_counter()
    run([*BAYESLAB, *(files.get(word, word) for word in feature.command)])
    return time.perf_counter() - middle, middle - start


def rows(scratch: Path) -> Iterator[Row]:
    for feature in FEATURES:
        timed(feature, 50, scratch)  # Imports and compiles what the call needs.
        usual, tenfold = (timed(feature, times * feature.size, scratch) for times in (1, 10))
        note = f"in Python, {shown(tenfold[1])} and {shown(usual[1])}"
        task = f"{feature.about}: {10 * feature.size:,} rows"
        yield Row(task, tenfold[0], f"{feature.size:,} rows", usual[0], note)
