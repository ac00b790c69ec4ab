"""The log likelihood of each class, from one feature of Naive Bayes.

A feature has a leading axis of draws: one for a predictive, or many values of its parameters.
Its `log_likelihood` has the shape (draws, classes, rows), and is 0 for a missing cell.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Floats, Ints
from bayeslab.common.grouping import Grouping
from bayeslab.data import MISSING, Words
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.vectors import Predictive, Tallies, log_dirichlet_multinomial
from bayeslab.predict.predictives import state_probabilities
from bayeslab.spec.records import Observation


@dataclass(frozen=True)
class LabelFeature:
    logs: Floats
    """Shape (draws, classes, states + 1), the last being the 0 that `MISSING` picks."""

    def log_likelihood(self, codes: Ints) -> Floats:
        return self.logs[..., codes]


@dataclass(frozen=True)
class NumberFeature:
    distribution: Distribution
    """Of shape (draws, classes, 1)."""

    def log_likelihood(self, values: Floats) -> Floats:
        is_few_counts = self.distribution.whole and values.min() >= 0 and values.max() < len(values)
        if is_few_counts and not np.any(values % 1):
            table = self.distribution.logpdf(np.arange(values.max() + 1))
            return table[..., values.astype(np.intp)]
        return np.where(np.isnan(values), 0, self.distribution.logpdf(values))


@dataclass(frozen=True)
class WordFeature:
    table: Floats
    """Shape (draws, classes, words): probabilities, or if `uncertain` a Dirichlet's weights."""
    uncertain: bool

    @cached_property
    def _logs(self) -> Floats:
        """Shape (words + 1, draws * classes), the last row being for items that are passed over."""
        return np.ascontiguousarray(_logs_then_zero(self.table.reshape(-1, self.table.shape[-1])).T)

    @cached_property
    def _totals(self) -> Floats:
        return np.asarray(self.table.sum(-1, keepdims=True))

    def log_likelihood(self, words: Words) -> Floats:
        """Return the log probability of each row's words, in one order."""
        counts = np.where(words.codes == MISSING, 0, words.counts)
        if not self.uncertain:
            return self._sum_of_logs(words, counts)
        # Most words occur once, and each of those adds just the log of its weight.
        rows, size = words.rows, len(words.missing)
        repeated = np.flatnonzero((counts != 1) & (counts != 0))
        weights, by_row = self.table[..., words.codes[repeated]], Grouping(rows[repeated], size)
        trials = np.bincount(rows, counts, size)
        rest = log_dirichlet_multinomial(weights, counts[repeated], by_row, self._totals, trials)
        return rest + self._sum_of_logs(words, (counts == 1).astype(float))

    def _sum_of_logs(self, words: Words, counts: Floats) -> Floats:
        from scipy.sparse import csr_array

        shape = (len(words.missing), len(self._logs))
        codes = np.where(counts > 0, words.codes, shape[1] - 1)
        sums = csr_array((counts, codes, words.starts), shape) @ self._logs
        return np.asarray(sums.T.reshape(*self.table.shape[:2], -1))


type Feature = LabelFeature | NumberFeature | WordFeature


def feature_of(observation: Observation, predictive: Predictive) -> Feature:
    """Return the feature with this distribution in each class: a batch (draws, classes)."""
    if observation.is_categorical:
        return LabelFeature(np.asfortranarray(_logs_then_zero(state_probabilities(predictive))))
    if isinstance(predictive, Tallies):
        return WordFeature(predictive.table[:, predictive.cells], predictive.uncertain)
    assert isinstance(predictive, Distribution)
    return NumberFeature(predictive.select(lambda array: array[..., None]))


def _logs_then_zero(table: Floats) -> Floats:
    logs = np.zeros((*table.shape[:-1], table.shape[-1] + 1))
    with np.errstate(divide="ignore"):
        np.log(table, out=logs[..., :-1])
    return logs
