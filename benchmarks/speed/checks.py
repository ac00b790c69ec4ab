"""`check` and `fit` as whole processes, beside the same models by hand in PyMC."""

import functools
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import bayeslab as bl
from benchmarks.speed.timing import BAYESLAB, MODELS, Command, Row, process_seconds, run, seconds

BY_HAND = "PyMC by hand"
BY_QUADRATURE = ("eight_schools", "hierarchical_rates", "beta_hierarchy", "logistic", "line")


@dataclass(frozen=True)
class Case:
    """`name` is that of the function in by_hand.py."""

    name: str
    about: str
    spec: Path
    data: Path

    def ours(self, command: str = "check", *options: str) -> Command:
        return [*BAYESLAB, command, self.spec, *options]

    @property
    def theirs(self) -> Command:
        return [sys.executable, Path(__file__).with_name("by_hand.py"), self.name, self.data]


def examples(scratch: Path) -> Iterator[Case]:
    for spec in sorted(MODELS.glob("*.yaml")):
        data = bl.load(spec).spec.document.data
        if isinstance(data, dict):
            pd.DataFrame(data).to_csv(data := scratch / f"{spec.stem}.csv", index=False)
        yield Case(spec.stem, spec.name, spec, data)


def generated(scratch: Path) -> Iterator[Case]:
    rng = np.random.default_rng(1)

    def case(name: str, about: str, columns: dict, **spec: dict) -> Case:
        data, path = scratch / f"{name}.csv", scratch / f"{name}.yaml"
        pd.DataFrame(columns).to_csv(data, index=False)
        path.write_text(json.dumps({"data": data.name, **spec}))
        return Case(name, about, path, data)

    def labels(states: int, classes: np.ndarray) -> np.ndarray:
        """Sparse tables, as in real data."""
        shares = rng.dirichlet(np.full(states, 0.5), 2).cumsum(1)
        return np.char.add(
            "s", (rng.random((len(classes), 1)) > shares[classes]).sum(1).astype(str)
        )

    def orders(groups: int) -> dict:
        visitors = rng.integers(10, 60, groups)
        successes = rng.binomial(visitors, rng.beta(3, 15, groups))
        return {"variant": np.arange(groups), "visitors": visitors, "orders": successes}

    classes = rng.integers(0, 2, 8_000)
    features = {f"f{n}": labels(2 + n % 9, classes) for n in range(22)}
    yield case(
        "wide_naive_bayes",
        "Naive Bayes, 8,000 rows by 22 features",
        {"label": classes, **features},
        naive_bayes={"class": "label"},
    )
    binomial = {"orders": "Binomial(visitors, theta[variant])"}
    priors = {"theta[variant]": "Beta(1, 1)"}
    yield case("many_groups", "1,000 rates", orders(1_000), parameters=priors, observed=binomial)
    yield case(
        "many_states",
        "a Dirichlet of 500 states",
        {"label": rng.zipf(1.2, 100_000) % 500},
        parameters={"p": "Dirichlet(1)"},
        observed={"label": "Categorical(p)"},
    )
    priors = {"mean": "Beta(1, 1)", "strength": "LogNormal(2, 1)"}
    priors["theta[variant]"] = "Beta(mu=mean, nu=strength)"
    about = "Beta-Binomial, 70 groups"
    yield case("beta_hierarchy", about, orders(70), parameters=priors, observed=binomial)
    x = rng.normal(3, 1, 400)
    yield case(
        "logistic",
        "logistic, 400 rows",
        {"x": x, "flag": rng.binomial(1, 1 / (1 + np.exp(3 - x)))},
        parameters={"a": "Normal(0, 2)", "b": "Normal(0, 5)"},
        observed={"flag": "Bernoulli(logit_p=a + b * x)"},
    )
    yield case(
        "line",
        "a line with a HalfCauchy sigma",
        {"x": x, "y": rng.normal(2 + x, 3)},
        parameters={"coef": "Normal(0, 100)", "sigma": "HalfCauchy(2.5)"},
        observed={"y": "Normal(linear(coef, 1, x), sigma)"},
    )


def least_ess(printed: str) -> float:
    entries = json.loads(printed)["parameters"].values()
    return min(filter(None, (entry["sampled"]["ess_bulk"] for entry in entries)))


def warm(case: Case) -> Iterator[Row]:
    as_json = case.ours("check", "--json")
    our_ess, their_ess = least_ess(run(as_json)), float(run(case.theirs).splitlines()[-1])
    ours, theirs = seconds(lambda: run(case.ours())), seconds(lambda: run(case.theirs))
    note = f"least ESS a second: {our_ess / ours:,.0f} and {their_ess / theirs:,.0f}"
    yield Row(f"check: {case.about}", ours, BY_HAND, theirs, note)
    if case.name in ("wide_naive_bayes", "many_groups"):
        yield Row(f"check --json: {case.about}", seconds(lambda: run(as_json)), BY_HAND, theirs)
    if case.name in BY_QUADRATURE:
        yield Row(f"fit: {case.about}", process_seconds(case.ours("fit")), BY_HAND, theirs)
    if case.name == "coin":
        yield Row(f"fit: {case.about}", process_seconds(case.ours("fit")), "its check", ours)


def cold(case: Case, scratch: Path) -> Row:
    def first_run(command: Command) -> None:
        cache = tempfile.mkdtemp(dir=scratch)
        run(command, {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache})

    ours, theirs = (seconds(functools.partial(first_run, c)) for c in (case.ours(), case.theirs))
    return Row(f"check, cold cache: {case.about}", ours, BY_HAND, theirs)


def rows(scratch: Path) -> Iterator[Row]:
    cases = [*examples(scratch), *generated(scratch)]
    python = sys.executable
    bare, imports = (process_seconds([python, "-c", code]) for code in ("", "import pymc, nutpie"))
    yield Row("--help", process_seconds([*BAYESLAB, "--help"]), "an empty Python", bare)
    timed: dict[str, list[Row]] = {}
    for case in cases:
        timed[case.name] = list(warm(case))
        yield from timed[case.name]
    yield Row("check: coin.yaml", timed["coin"][0].ours, "importing PyMC and nutpie", imports)

    script = f"import bayeslab; print(bayeslab.load(r'{MODELS}/coin.yaml').check().summary())"
    ours = process_seconds([python, "-c", script])
    yield Row("a Python script that checks the coin", ours, BY_HAND, timed["coin"][0].theirs)
    specs = sorted(MODELS.glob("*.yaml"))
    theirs = sum(timed[spec.stem][0].theirs for spec in specs)
    ours = process_seconds([*BAYESLAB, "check", *specs])
    yield Row(f"check: all {len(specs)} examples at once", ours, f"{BY_HAND}, in turn", theirs)
    yield from (cold(case, scratch) for case in cases if case.name in ("coin", "regression"))
