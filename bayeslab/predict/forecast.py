"""Reads new rows, and predicts one column of them."""

import contextlib
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeslab.common.arrays import Floats
from bayeslab.common.errors import BayeslabError, DataError, SpecError, listing, nearest, suggestion
from bayeslab.data import MISSING, Chunk, Labels, Request, Words, open_source
from bayeslab.data.columns import fold
from bayeslab.distributions.base import Distribution
from bayeslab.distributions.ranges import FLAG
from bayeslab.model.plan import make_plan
from bayeslab.model.statistics import checks
from bayeslab.model.statistics.completeness import gaps_in
from bayeslab.model.statistics.encodings import Encodings
from bayeslab.model.statistics.prepared import new_rows, require_not_made_from, rows_with_lags
from bayeslab.model.statistics.reduction import Reducer, in_vocabulary
from bayeslab.predict.explaining import Explainer
from bayeslab.predict.inference.engine import Inference
from bayeslab.predict.predictions import Predictions
from bayeslab.predict.predictives import METHODS, Method
from bayeslab.predict.simulation import failures_of
from bayeslab.predict.updating import (
    RowBlock,
    group_columns,
    predictors_with,
    split_by_siblings,
    with_groups,
)
from bayeslab.reference.solution import Solution, solve
from bayeslab.reference.summary import interval_levels
from bayeslab.spec.records import Spec


@dataclass(frozen=True)
class Forecast:
    """Predicts one column of new rows, under one method."""

    solution: Solution
    reducer: Reducer
    target: str
    method: Method = "bayes"
    encodings: Encodings = field(default_factory=Encodings)
    """The text encodings of the rows that were learnt from."""

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            advice = suggestion(str(self.method), METHODS)
            raise BayeslabError(f"'{self.method}' is not a method. {advice}")
        require_not_made_from(self.reducer.spec, [self.target])

    @cached_property
    def inference(self) -> Inference:
        return Inference(self.solution, self.target, self.method)

    @property
    def states(self) -> tuple[str, ...] | None:
        """The states of a categorical target; None for a numeric one."""
        return self.inference.states

    @cached_property
    def request(self) -> Request:
        """The columns of new rows, all optional. The target's own cells count only as trials."""
        request, states = self.reducer.request, self.solution.plan.states
        labels = {
            dim: None if dim in self._groups or dim in request.flags else states[dim]
            for dim in request.labels
            if dim != self.target
        }
        unread = (self.reducer.spec.count, None if self._counts_trials else self.target)
        numbers = tuple(column for column in request.numbers if column not in unread)
        return replace(request, labels=labels, numbers=numbers, optional=True)

    def chunks(self, data: Any, say: Callable[[str], object] = warnings.warn) -> Iterator[Chunk]:
        """The rows of `data`, or one row of which nothing is known.

        After the last, `say` is given each note on how they were read.
        """
        wanted = (*self.request.columns, self.target)
        if data is None:
            chunks = open_source({column: [None] for column in wanted}).chunks(self.request)
            return (replace(chunk, locate=lambda _: "the new row") for chunk in chunks)
        source = new_rows(self.reducer.spec, data)
        names = source.names(wanted)
        present = set(map(fold, names))
        if self.request.columns and present.isdisjoint(map(fold, wanted)):
            raise DataError(
                f"{source.name} has none of the model's columns ({listing(wanted)}), "
                f"only {listing(names)}."
            )
        return self._noted(source.chunks(self.request), say)

    def _noted(self, chunks: Iterator[Chunk], say: Callable[[str], object]) -> Iterator[Chunk]:
        spec, states = self.reducer.spec, self.solution.plan.states
        encodings, unknown = replace(self.encodings, presumed=frozenset()), Counter[str]()
        for chunk in chunks:
            # A garbled label is an error elsewhere, but would pass for a new group or word.
            encodings |= Encodings.of_chunk(spec, chunk.only({*self._groups, *chunk.texts}))
            for name, words in chunk.texts.items():
                unknown[name] += _with_no_known_word(in_vocabulary(words, states[name]))
            yield chunk
        for note in encodings.notes:
            say(note)
        for name, count in (+unknown).items():
            texts = "1 text has" if count == 1 else f"{count:,} texts have"
            say(f"In '{name}', {texts} no known word, and so no bearing on the prediction.")

    def misnamed(self, data: Any) -> dict[str, str]:
        """The columns that `data` lacks, each with an unused heading that may be meant for it."""
        known = (*self.reducer.request.columns, self.target)
        headings = {fold(name): name for name in new_rows(self.reducer.spec, data).names(known)}
        used = set(map(fold, known))
        spare = [name for folded, name in headings.items() if folded not in used]
        absent = (column for column in self.request.columns if fold(column) not in headings)
        return {column: match for column in absent if (match := nearest(column, spare, cutoff=0.8))}

    def predictions(
        self,
        chunk: Chunk,
        interval: float = 0.95,
        at_least: float | None = None,
        *,
        explain: bool = False,
    ) -> Predictions:
        if at_least is not None and not np.isfinite(at_least):
            raise BayeslabError(f"at least needs a finite number, not {at_least}.")
        explainer = self._explainer if explain else None
        chunk, states = self._prepared(chunk), self.states
        if not states:
            return Predictions(None, self._figures(chunk, interval, at_least), {})
        logs = self._log_probabilities(chunk, strict=True)
        probabilities, extras = np.exp(logs), {}
        if at_least is not None:
            extras["at_least"] = probabilities[self._state_values() >= at_least].sum(0)
        explanation = explainer.explain(chunk, logs, interval) if explainer else None
        columns = dict(zip(states, probabilities, strict=True))
        return Predictions(states, columns, extras, explanation)

    def log_probabilities(self, chunk: Chunk, *, strict: bool = True) -> Floats:
        """Return the log probability of each state of the target: shape (rows, states).

        A row with no answer is an error if `strict`, and else NaN.
        """
        return self._log_probabilities(self._prepared(chunk), strict).T

    def _prepared(self, chunk: Chunk) -> Chunk:
        """Return the chunk with a blank target column, refusing what would be refused as data."""
        plan, labels, numbers = self.solution.plan, dict(chunk.labels), dict(chunk.numbers)
        if self.target in self.reducer.request.labels:
            codes = np.full(chunk.size, MISSING, np.int8)
            labels[self.target] = Labels(codes, plan.states[self.target])
        if self.target in self.reducer.request.numbers and not self._counts_trials:
            numbers[self.target] = np.full(chunk.size, np.nan)
        chunk = replace(chunk, labels=labels, numbers=numbers)
        if chunk.numbers:
            gaps = gaps_in(chunk)
            for form in self.reducer.forms:
                checks.check_new_rows(form, chunk, gaps, plan.scope)
        texts = {name: in_vocabulary(each, plan.states[name]) for name, each in chunk.texts.items()}
        return replace(chunk, texts=texts)

    def _log_probabilities(self, chunk: Chunk, strict: bool) -> Floats:
        logs = np.full((len(self.solution.plan.states[self.target]), chunk.size), np.nan)
        for rows, inference, own in self._blocks(chunk):
            logs[:, rows] = inference.log_probabilities(own, strict=strict)
        return logs

    def _figures(self, chunk: Chunk, interval: float, at_least: float | None) -> dict[str, Floats]:
        columns: dict[str, Floats] = {}
        for rows, inference, own in self._blocks(chunk):
            blocks = [_figures_of(d, interval, at_least) for d in inference.distributions(own)]
            for name in blocks[0]:
                values = np.concatenate([block[name] for block in blocks])
                column = columns.setdefault(name, np.full(chunk.size, np.nan))
                # Adding zero turns -0.0 into 0.0.
                column[rows] = np.where(np.isfinite(values), values + 0.0, np.nan)
        return columns

    def _state_values(self) -> Floats:
        if self.inference.observation.likelihood.definition.support is FLAG:
            return np.arange(2.0)
        try:
            return self.solution.plan.scope.states_as_numbers(self.target)
        except SpecError:
            raise BayeslabError(
                f"at least needs numbers, and the states of '{self.target}' are labels."
            ) from None

    def _blocks(self, chunk: Chunk) -> Iterator[RowBlock]:
        known = rows_with_lags(self.reducer.spec, self.inference.observation, chunk)
        if len(known) == chunk.size:
            return self._by_inference(chunk)
        blocks = self._by_inference(chunk.take(known))
        return ((known[rows], inference, own) for rows, inference, own in blocks)

    def _by_inference(self, chunk: Chunk) -> Iterator[RowBlock]:
        plan = self.solution.plan
        chunk, states = with_groups(chunk, self._groups, plan)
        predictors = predictors_with(chunk, plan, states or plan.states)
        if not states:
            return split_by_siblings(self.inference, self.reducer, chunk)
        key = repr((states, predictors))
        if key not in self._for_new_groups:
            # A new group has no rows, so its posterior is the population.
            wider = make_plan(self.reducer, plan.statistics, states, predictors)
            solution = solve(wider, self.solution.accuracy)
            self._for_new_groups.clear()
            self._for_new_groups[key] = Inference(solution, self.target, self.method)
        return split_by_siblings(self._for_new_groups[key], self.reducer, chunk)

    @cached_property
    def _counts_trials(self) -> bool:
        """Whether the target is a part of its own n, as in `Binomial(good + bad, p)`."""
        return any(o.key == self.target and failures_of(o) for o in self.reducer.spec.observations)

    @cached_property
    def _groups(self) -> list[str]:
        return group_columns(self.reducer)

    @cached_property
    def _for_new_groups(self) -> dict[str, Inference]:
        """The latest inference with new groups, which the next chunk may well need again."""
        return {}

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer.of(self.inference)


def _with_no_known_word(words: Words) -> int:
    """How many texts, not counting the missing ones, have no word of the vocabulary."""
    is_unknown = ~words.missing
    is_unknown[words.rows[words.codes != MISSING]] = False
    return int(is_unknown.sum())


def _figures_of(
    distribution: Distribution, interval: float, at_least: float | None
) -> dict[str, Floats]:
    median, lower, upper = distribution.ppf(interval_levels(interval)[:, None])
    moments = {"mean": distribution.mean(), "sd": distribution.std()}
    figures = moments | {"median": median, "lower": lower, "upper": upper}
    if at_least is not None:
        below = np.ceil(at_least) - 1 if distribution.whole else np.nextafter(at_least, -np.inf)
        figures["at_least"] = distribution.sf(below)
    return figures


def predict_by_each_method(
    solution: Solution, reducer: Reducer, target: str, row: Any = None, interval: float = 0.95
) -> dict[Method, Predictions]:
    """Return the prediction for one new row, under each method that has an answer."""
    found = {}
    for method in METHODS:
        with contextlib.suppress(BayeslabError):
            forecast = Forecast(solution, reducer, target, method)
            found[method] = forecast.predictions(next(forecast.chunks(row)), interval)
    return found


def default_target(spec: Spec) -> str | None:
    """The class, or the only observed column."""
    if shorthand := spec.document.fields.naive_bayes:
        return shorthand.target
    columns = [column for observation in spec.observations for column in observation.columns]
    return columns[0] if len(columns) == 1 else None


def resolve_target(spec: Spec, target: str | None) -> str:
    columns = [c for o in spec.observations if not o.is_text for c in o.columns]
    if not columns:
        raise BayeslabError(f"{spec.document.name} observes no column that can be predicted.")
    if (target := target or default_target(spec)) is None:
        raise BayeslabError(f"say which column to predict (--target): {listing(columns)}.")
    matches = [c for c in columns if c == target] or [
        c for c in columns if c.casefold() == target.strip().casefold()
    ]
    if not matches:
        raise BayeslabError(f"the model cannot predict '{target}'. {suggestion(target, columns)}")
    return matches[0]
