"""How well held-out rows were predicted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Floats, Ints
from bayeslab.predict.predictives import Method
from bayeslab.workflow.results import as_count

_BINS = 10


@dataclass(frozen=True, eq=False)
class Calibration:
    """Rows binned by the probability of their predicted state. Empty bins are left out."""

    predicted: Floats
    """The mean of that probability."""
    observed: Floats
    """The share of the predictions that were right."""
    rows: Floats


@dataclass(frozen=True, eq=False)
class Scores:
    accuracy: float
    log_loss: float
    """The mean over rows, in nats. Infinite if a true state got probability 0, or no answer."""
    undecided: float
    """The rows for which the method has no answer. They count as wrong."""
    confusion: Floats
    """The other rows, by true state and then predicted state."""
    calibration: Calibration
    """Of the rows in `confusion`."""
    undecided_by_state: Floats
    """The undecided rows, by true state. With `confusion`, they add up to all rows."""

    def confusion_table(self, states: Sequence[str]) -> tuple[list[str], Floats]:
        """Return the columns' names and the counts of all rows: shape (true state, column)."""
        if not self.undecided:
            return [*states], self.confusion
        return [*states, "undecided"], np.column_stack([self.confusion, self.undecided_by_state])


class Scorer:
    """Running totals for one method."""

    def __init__(self, states: int) -> None:
        self._confusion = np.zeros((states, states))
        self._by_bin = np.zeros((3, _BINS))
        self._undecided = np.zeros(states)
        self._loss = 0.0

    def add(self, log_probabilities: Floats, truth: Ints, weights: Floats) -> None:
        """Count some rows of positive weight. One with no answer has NaN for each state."""
        decided = ~np.isnan(log_probabilities[:, 0])
        np.add.at(self._undecided, truth[~decided], weights[~decided])
        logs, truth, weights = log_probabilities[decided], truth[decided], weights[decided]
        self._loss -= float(weights @ logs[np.arange(len(truth)), truth])
        winners, confidence = logs.argmax(1), np.exp(logs.max(1))
        np.add.at(self._confusion, (truth, winners), weights)
        bins = np.minimum(confidence * _BINS, _BINS - 1).astype(np.intp)
        amounts = (weights * confidence, weights * (winners == truth), weights)
        self._by_bin += [np.bincount(bins, each, _BINS) for each in amounts]

    @property
    def rows(self) -> float:
        return as_count(float(self._confusion.sum() + self._undecided.sum()))

    def scores(self) -> Scores:
        confidence, right, rows = self._by_bin[:, self._by_bin[-1] > 0]
        return Scores(
            float(self._confusion.trace()) / self.rows,
            math.inf if self._undecided.any() else self._loss / self.rows,
            as_count(float(self._undecided.sum())),
            self._confusion,
            Calibration(confidence / rows, right / rows, rows),
            self._undecided,
        )


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """The cross-validated scores of each method on one categorical column."""

    target: str
    states: tuple[str, ...]
    rows: float
    """The rows that were scored, each as often as its count."""
    folds: int
    scores: Mapping[Method, Scores]
