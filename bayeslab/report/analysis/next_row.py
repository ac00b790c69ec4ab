"""The next observation under ML, MAP and Bayes."""

import contextlib
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.predict import Predictions, default_target, predict_by_each_method
from bayeslab.predict.predictives import Method
from bayeslab.predict.simulation import given_columns, simulated
from bayeslab.reference.solution import Solution
from bayeslab.report.analysis.replicas import single_rows
from bayeslab.spec.records import Spec
from bayeslab.workflow.results import Fit


@dataclass(frozen=True)
class NextRow:
    """A column to predict in a new row."""

    target: str
    given: Mapping[str, str | float]
    """The cells that the model takes as given, which are typical of the rows."""
    reducer: Reducer

    @classmethod
    def of(cls, fit: Fit, target: str) -> "NextRow":
        needs = next(o.needs for o in fit.spec.observations if target in o.columns)
        given: dict[str, str | float] = {}
        # With no rows to go by, nothing is given.
        with contextlib.suppress(BayeslabError):
            for column in filter(needs.__contains__, given_columns(fit.spec)):
                rows = single_rows(fit)
                if (labels := rows.labels.get(column)) is None:
                    given[column] = round_mean(rows.numbers[column])
                else:
                    counts = Counter(labels.names[code] for code in labels.codes)
                    given[column] = max(sorted(counts), key=counts.__getitem__)
        return cls(target, given, fit.accumulated.reducer)

    def predictions(self, solution: Solution, interval: float = 0.95) -> dict[Method, Predictions]:
        """Return the prediction under each method that has an answer."""
        row = {column: [cell] for column, cell in self.given.items()}
        return predict_by_each_method(solution, self.reducer, self.target, row or None, interval)


def round_mean(values: Floats) -> float:
    """Return the mean to the first digit of the sd or of itself, so that it is no row's value."""
    mean = float(values.mean())
    scale = min(float(values.std()) if np.ptp(values) else math.inf, abs(mean)) or 1
    digits = -math.floor(math.log10(scale))
    return round(mean, digits if (values % 1).any() else min(digits, 0))


def targets(spec: Spec) -> list[str]:
    """Return the class if there is one, and else every column that can be predicted."""
    columns = [column for observation in simulated(spec) for column in observation.columns]
    return [target] if (target := default_target(spec)) in columns and target else columns
