"""`check` as a whole process, beside the same model by hand in PyMC."""

import json
import re
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

import bayeslab as bl
from benchmarks.speed.timing import BAYESLAB, MODELS, Row, process_seconds, run

BY_HAND = "PyMC by hand"
PEER = (sys.executable, Path(__file__).with_name("by_hand.py"))
EXAMPLES = ("coin", "naive_bayes", "candy_box", "mixture_prior")


@dataclass(frozen=True)
class Case:
    """`name` is that of the function in by_hand.py."""

    name: str
    about: str
    spec: Path
    data: Path
    options: tuple[str, ...] = ()


def example(name: str, scratch: Path) -> Case:
    spec = MODELS / f"{name}.yaml"
    data = bl.load(spec).spec.document.data
    if isinstance(data, dict):
        pd.DataFrame(data).to_csv(data := scratch / f"{name}.csv", index=False)
    return Case(name, spec.name, spec, data)


def generated(scratch: Path) -> Iterator[Case]:
    rng = np.random.default_rng(1)

    def case(name: str, about: str, columns: dict, *options: str, **spec: dict) -> Case:
        data, path = scratch / f"{name}.csv", scratch / f"{name}.yaml"
        pd.DataFrame(columns).to_csv(data, index=False)
        path.write_text(json.dumps({"data": data.name, **spec}))
        return Case(name, about, path, data, options)

    def orders(groups: int) -> dict:
        visitors = rng.integers(10, 60, groups)
        successes = rng.binomial(visitors, rng.beta(3, 15, groups))
        return {"variant": np.arange(groups), "visitors": visitors, "orders": successes}

    binomial = {"orders": "Binomial(visitors, theta[variant])"}
    priors = {"theta[variant]": "Beta(1, 1)"}
    yield case("many_groups", "1,000 rates", orders(1_000), parameters=priors, observed=binomial)
    priors = {"mean": "Beta(1, 1)", "strength": "LogNormal(2, 1)"}
    priors["theta[variant]"] = "Beta(mu=mean, nu=strength)"
    about = "a Beta hierarchy of 70 groups"
    yield case("beta_hierarchy", about, orders(70), parameters=priors, observed=binomial)

    year = np.arange(3952, 4014)
    yield case(
        "line_on_years",
        "a line on years, with Uniform(0, 1e6) on sigma",
        {"year": year, "y": rng.normal(9.3 + 0.02 * (year - year.mean()), 1.1)},
        parameters={"a": "Normal(9.3, 100)", "b": "Normal(0, 0.0333)", "sigma": "Uniform(0, 1e6)"},
        observed={"y": "Normal(a + b * year, sigma)"},
    )
    year = np.arange(1851, 1962)
    rates = {"early": "Exponential(1)", "late": "Exponential(1)"}
    yield case(
        "change_point",
        "a change point in 111 years of counts",
        {"year": year, "disasters": rng.poisson(np.where(year < 1891, 3.1, 0.9))},
        parameters={"change": "DiscreteUniform(1851, 1961)", **rates},
        observed={"disasters": "Poisson(where(year < change, early, late))"},
    )
    schools = bl.load(MODELS / "eight_schools.yaml").spec.document.data
    priors = {"mu": "Normal(0, 1000)", "tau": "HalfNormal(1000)"}
    priors["theta[school]"] = "Normal(mu, tau)"
    spec = {"parameters": priors, "observed": {"effect": "Normal(theta[school], se)"}}
    about = "eight schools with vague priors"
    yield case("vague_schools", about, schools, **spec)
    centred = "--parametrisation", "centred"
    yield case("centred_schools", f"{about}, centred", schools, *centred, **spec)


def timed(*command: str | Path) -> tuple[float, str]:
    """The time of one run after another that warms its caches, and what it printed."""
    # A check that does not agree has done its work too.
    verdicts = (0, 1, 3) if "check" in command else (0,)
    run(command, statuses=verdicts)
    start = time.perf_counter()
    printed = run(command, statuses=verdicts)
    return time.perf_counter() - start, printed


def beside_pymc(about: str, ours: Sequence[str | Path], theirs: Sequence[str | Path]) -> Row:
    our_time, printed = timed(*BAYESLAB, "check", *ours)
    verdict = re.findall(r"^(AGREE|DISAGREE|INCONCLUSIVE|UNJUDGED)\b", printed, re.MULTILINE)
    their_time, printed = timed(*PEER, *theirs)
    uncounted = float(printed.splitlines()[-1])
    return Row(
        f"check: {about}", our_time, BY_HAND, their_time - uncounted, " ".join(verdict).lower()
    )


def rows(scratch: Path, *specs: Path) -> Iterator[Row]:
    """Given `specs`, only those, each beside the model that `to_pymc` gives."""
    if specs:
        timings = []
        for spec in specs:
            timings.append(beside_pymc(spec.name, [spec], [spec]))
            yield timings[-1]
        middle = sorted(timings, key=lambda row: row.theirs / row.ours)[(len(specs) - 1) // 2]
        yield replace(middle, task=f"the median of {len(specs)}", note=middle.task)
        return
    imports = process_seconds([sys.executable, "-c", "import pymc, nutpie"])
    for case in (*(example(name, scratch) for name in EXAMPLES), *generated(scratch)):
        row = beside_pymc(case.about, [case.spec, *case.options], [case.name, case.data])
        yield replace(row, note=f"{row.note}; {row.ours / imports:.2f} times PyMC's import")
