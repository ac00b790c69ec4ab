"""How the posterior and the prediction move as rows come in."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common.errors import ImproperError, UnsolvableError
from bayeslab.common.progress import progress
from bayeslab.common.settings import Accuracy
from bayeslab.data import Chunk
from bayeslab.model.plan import Plan
from bayeslab.model.statistics.record import merge
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.predict import Predictions, default_target, predict_by_each_method
from bayeslab.predict.predictives import Method
from bayeslab.reference.solution import Solution, solve


@dataclass(frozen=True)
class Step:
    row: int
    """How many rows of the data have been read. With `count`, each may stand for several."""
    solution: Solution
    reducer: Reducer

    @cached_property
    def predictions(self) -> Mapping[Method, Predictions]:
        """The prediction of one new row under each method. Empty if it needs covariates."""
        target = default_target(self.reducer.spec)
        return predict_by_each_method(self.solution, self.reducer, target) if target else {}


def steps(
    plan: Plan, reducer: Reducer, rows: Chunk, stops: Sequence[int], accuracy: Accuracy
) -> Iterator[Step]:
    """Yield the posterior after each of `stops` rows, with the states and the priors of `plan`.

    A stop at which the posterior is improper, or no reference can be trusted, is passed over.
    """
    statistics, done = reducer.nothing, 0
    with progress("Updating", len(stops)) as advance:
        for stop in stops:
            more = reducer.reduce(rows.take(np.arange(done, stop)), keep_rows=False)
            statistics, done = merge(reducer.spec, [statistics, more]), stop
            with contextlib.suppress(ImproperError, UnsolvableError):
                yield Step(stop, solve(plan.on(statistics), accuracy), reducer)
            advance(1)
