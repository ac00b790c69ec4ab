"""New rows from a model's prior or posterior predictive distribution."""

from collections.abc import Mapping
from typing import Any

from bayeslab.common.arrays import Array
from bayeslab.predict import predictive_rows
from bayeslab.reference.solution import Solution, solve
from bayeslab.workflow.accumulation import Accumulated


def solve_prior(accumulated: Accumulated) -> Solution:
    """Return the model before any rows, with the states and the default priors of its data."""
    accumulated.reducer.spec.require_normalised_prior("prior to draw from")
    return solve(accumulated.plan().on(accumulated.reducer.nothing), accumulated.accuracy)


def simulated_columns(
    accumulated: Accumulated,
    solution: Solution,
    n: int | None,
    *,
    on: Any,
    one_draw: bool,
    seed: int,
) -> Mapping[str, Array]:
    """Return rows drawn under `solution`: an array (n,) for each column."""
    sample = accumulated.statistics.sample
    rows = sample.rows if sample else None
    return predictive_rows(solution, accumulated.reducer, n, on, rows, seed, one_draw=one_draw)
