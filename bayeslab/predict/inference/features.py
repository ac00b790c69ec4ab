"""The log likelihood of each class, from one feature of Naive Bayes.

A feature has a leading axis of draws: one for a predictive, or many values of its parameters.
Its `log_likelihood` has the shape (draws, classes, rows), and is 0 for a missing cell.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Floats, Ints
from bayeslab.common.grouping import Grouping
from bayeslab.data import Words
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
    """Shape (draws, classes, words): probabilities, or with `totals` a Dirichlet's weights."""
    totals: Floats | None
    """The sum of each Dirichlet's weights: shape (draws, classes, 1)."""

    @cached_property
    def _logs(self) -> Floats:
        """Shape (words, draws * classes)."""
        with np.errstate(divide="ignore"):
            return np.log(self.table.reshape(-1, self.table.shape[-1]).T, order="C")

    @cached_property
    def _are_all_possible(self) -> bool:
        return bool(np.isfinite(self._logs).all())

    def log_likelihood(self, words: Words) -> Floats:
        """Return the log probability of each row's words, in one order."""
        counts = words.matrix()
        if not self._are_all_possible:
            # A stored count of 0 times a log of -inf would be NaN.
            counts = counts.copy()
            counts.eliminate_zeros()
        sums: Floats = (counts @ self._logs).T.reshape(*self.table.shape[:2], -1)
        if self.totals is None:
            return sums
        # That is right for a word that occurs once, as most do. The others' terms are replaced.
        items = np.flatnonzero(counts.data != 1)
        amounts, weights = counts.data[items], self.table[..., counts.indices[items]]
        size = len(words.missing)
        lengths = np.diff(np.searchsorted(items, counts.indptr))
        by_row = Grouping(np.repeat(np.arange(size), lengths), size)
        trials = np.diff(counts.indptr) - lengths + by_row.sum(amounts)
        sums -= by_row.sum_sorted(amounts * np.log(weights))
        return sums + log_dirichlet_multinomial(weights, amounts, by_row, self.totals, trials)


type Feature = LabelFeature | NumberFeature | WordFeature


def feature_of(observation: Observation, predictive: Predictive) -> Feature:
    """Return the feature with this distribution in each class: a batch (draws, classes)."""
    if observation.is_categorical:
        table = state_probabilities(predictive)
        # A column's only state is certain, even in a class that has no estimate.
        table = table if table.shape[-1] > 1 else np.ones_like(table)
        return LabelFeature(np.asfortranarray(_logs_then_zero(table)))
    if isinstance(predictive, Tallies):
        table = predictive.table[:, predictive.cells]
        return WordFeature(table, table.sum(-1, keepdims=True) if predictive.uncertain else None)
    assert isinstance(predictive, Distribution)
    return NumberFeature(predictive.select(lambda array: array[..., None]))


def _logs_then_zero(table: Floats) -> Floats:
    logs = np.zeros((*table.shape[:-1], table.shape[-1] + 1))
    with np.errstate(divide="ignore"):
        np.log(table, out=logs[..., :-1])
    return logs
