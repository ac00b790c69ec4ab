"""Learns from each fold's rows, with the like features of Naive Bayes as long columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.data import Chunk, Labels
from bayeslab.data.chunk import recode
from bayeslab.model.like_columns import LikeColumns
from bayeslab.model.plan import Plan
from bayeslab.model.states import positions
from bayeslab.model.statistics.record import Statistics, merge
from bayeslab.model.statistics.reduction import Reducer, in_vocabulary
from bayeslab.predict import METHODS, Forecast, Method
from bayeslab.predict.inference.elimination import normalised
from bayeslab.predict.inference.like_features import LikeFeatures
from bayeslab.predict.inference.naive_bayes import NaiveModel, feature_columns
from bayeslab.reference.conjugate.block import ConjugatePosterior
from bayeslab.reference.solution import Solution

type Learnt = Sequence[Statistics]
"""The statistics of the columns that are taken one by one, and then of each long column."""


@dataclass(frozen=True)
class Learner:
    whole: Forecast
    """From all the data."""

    @cached_property
    def _sets(self) -> list[LikeColumns]:
        solution = self.whole.solution
        is_closed_form = not any(solved.component.outer for solved in solution.components)
        is_naive = solution.like_columns and is_closed_form and self.whole.inference.naive
        return [like for like, _ in solution.like_columns] if is_naive else []

    @cached_property
    def reducer(self) -> Reducer:
        """That of the columns that are taken one by one."""
        if not self._sets:
            return self.whole.reducer
        spec = self.whole.reducer.spec
        columns = {column for like in self._sets for column in like.columns}
        keys = {block.cells.parameter.key for like in self._sets for block in like.blocks}
        observations = tuple(o for o in spec.observations if o.key not in columns)
        parameters = tuple(p for p in spec.parameters if p.key not in keys)
        return Reducer(replace(spec, observations=observations, parameters=parameters, derived=()))

    @cached_property
    def _reducers(self) -> list[Reducer]:
        return [self.reducer, *(like.reducer(self.whole.reducer.spec) for like in self._sets)]

    def aligned(self, chunk: Chunk) -> Chunk:
        """Return the rows with each code a position among the states, as a long column's are."""
        if not self._sets:
            return chunk
        plan, labels = self.whole.solution.plan, dict(chunk.labels)
        names = {dim: column.names for dim, column in labels.items()}
        for dim, places in positions(plan.spec, plan.states, names).items():
            labels[dim] = Labels(recode(labels[dim].codes, places[:-1].tolist()), plan.states[dim])
        return replace(chunk, labels=labels)

    def reduce(self, rows: Chunk) -> Learnt:
        spec = self.reducer.spec
        own = self.reducer.reduce(rows.only({*self.reducer.request.columns}), keep_rows=False)
        pairs = zip(self._sets, self._reducers[1:], strict=True)
        return [own, *(r.reduce(like.long(rows, spec.count), keep_rows=False) for like, r in pairs)]

    def merge(self, first: Learnt, second: Learnt) -> Learnt:
        each = zip(self._reducers, first, second, strict=True)
        return [merge(reducer.spec, pair) for reducer, *pair in each]

    def classifier(self, solution: Solution, learnt: Learnt) -> "FoldClassifier":
        """Return a fold's classifier, given the `solution` of the first of its statistics."""
        spec = self.whole.reducer.spec
        with np.errstate(all="ignore"):
            posteriors = [
                (like, ConjugatePosterior.given(like.on(statistics, spec), {}))
                for like, statistics in zip(self._sets, learnt[1:], strict=True)
            ]
        return FoldClassifier(
            {m: Forecast(solution, self.reducer, self.whole.target, m) for m in METHODS},
            {m: [LikeFeatures.of(*pair, m) for pair in posteriors] for m in METHODS},
        )


@dataclass(frozen=True)
class FoldClassifier:
    forecasts: dict[Method, Forecast]
    """From the columns that are taken one by one."""
    sets: dict[Method, list[LikeFeatures]]

    def log_probabilities(self, rows: Chunk) -> dict[Method, Floats]:
        """Return those of each state by each method: shape (rows, states); NaN for no answer."""
        if not self.sets["bayes"]:
            return {m: f.log_probabilities(rows, strict=False) for m, f in self.forecasts.items()}
        matrices = [features.like.matrix(rows) for features in self.sets["bayes"]]
        plan = self.forecasts["bayes"].solution.plan
        rows = rows.only({*self.forecasts["bayes"].reducer.request.columns})
        found = {}
        for method, forecast in self.forecasts.items():
            assert forecast.inference.naive
            pairs = list(zip(self.sets[method], matrices, strict=True))
            found[method] = normalised(_log_joint(forecast.inference.naive, plan, rows, pairs)).T
        return found


@np.errstate(all="ignore")
def _log_joint(
    naive: NaiveModel, plan: Plan, rows: Chunk, sets: Sequence[tuple[LikeFeatures, Floats]]
) -> Floats:
    """Return each class's log weight: shape (classes, rows); NaN if a lacking estimate matters."""
    texts = {name: in_vocabulary(words, plan.states[name]) for name, words in rows.texts.items()}
    cells = feature_columns(plan, replace(rows, texts=texts))
    terms = [naive.log_prior[0].repeat(rows.size, axis=1)]
    terms += (feature.log_likelihood(cells[name])[0] for name, feature in naive.features.items())
    total = sum((features.log_likelihood(matrix) for features, matrix in sets), np.sum(terms, 0))
    if not (total < np.inf).all():
        # No estimate matters to a class that is ruled out, or to the only one that is not.
        is_out = np.any([term == -np.inf for term in terms], axis=0)
        for features, matrix in sets:
            is_out |= features.rules_out(matrix)
        total = np.where(is_out, -np.inf, np.where((~is_out).sum(0) == 1, 0, total))
    return total
