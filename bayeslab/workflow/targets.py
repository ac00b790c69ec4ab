"""Targets for authors of samplers: that of any model, and a graded suite."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayeslab.backend.environment import isolated
from bayeslab.common.examples import examples_folder
from bayeslab.workflow.accumulation import Accumulated

if TYPE_CHECKING:
    from bayeslab.backend.target import Target

_EXAMPLES = ("coin", "failure_rates", "normal_mean", "regression", "logistic", "hierarchical_rates")
_HARD = {
    "ridge": {
        "title": "A ridge",
        "description": "The data tell only the sum of two parameters.",
        "data": {"y": [2.1, 3.4, 2.8, 3.9, 1.7, 3.2, 2.5, 4.4]},
        "parameters": {"a": "Normal(0, 10)", "b": "Normal(0, 10)"},
        "observed": {"y": "Normal(a + b, 1)"},
    },
    "heavy_tails": {
        "title": "Heavy tails",
        "description": "One parameter has no fourth moment, and the other no mean.",
        "parameters": {"a": "StudentT(nu=3, mu=0, sigma=1)", "b": "Cauchy(0, 1)"},
    },
    "funnel": {
        "title": "A funnel",
        "description": "Neal's (2003) funnel: the scale of nine parameters is itself unknown.",
        "states": {"i": list("abcdefghi")},
        "parameters": {"v": "Normal(0, 3)", "x[i]": "Normal(0, exp(v / 2))"},
    },
    "two_modes": {
        "title": "Two modes",
        "description": "The data tell only the square, and the prior favours one sign.",
        "data": {"y": [3.1, 4.6, 4.2, 3.7, 4.4]},
        "parameters": {"theta": "Normal(1, 2)"},
        "observed": {"y": "Normal(theta * theta, 1)"},
    },
}


def graded_specs() -> dict[str, Path | Mapping[str, Any]]:
    """Return the specs of the suite by name, from easy to hard."""
    return {**{name: examples_folder() / f"{name}.yaml" for name in _EXAMPLES}, **_HARD}


def spec_target(accumulated: Accumulated) -> "Target":
    """Return the target of a spec as it is written, on all its rows."""
    with isolated():
        from bayeslab.backend.plain import plain_model, pymc_name
        from bayeslab.backend.target import Target

        plan = accumulated.plan()
        model = plain_model(plan, accumulated.rows(), derived=False)
        return Target(model, {pymc_name(name): name for name in plan.spec.variables})


def pymc_target(model: Any) -> "Target":
    """Return the target of a `pm.Model` as it is written."""
    with isolated():
        from bayeslab.backend.target import Target

        return Target(model)
