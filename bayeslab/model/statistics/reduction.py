"""Reduces chunks of rows to the statistics of one spec."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Floats, Ints
from bayeslab.common.grouping import Groups, group_by
from bayeslab.data import MISSING, Chunk, Labels, Request, Words, recoding
from bayeslab.distributions.ranges import COUNT, NON_NEGATIVE
from bayeslab.model.statistics import checks
from bayeslab.model.statistics.completeness import complete_rows
from bayeslab.model.statistics.contributions import Contributions, contributions
from bayeslab.model.statistics.forms import Form, form_of, parts_of
from bayeslab.model.statistics.moments import Moments
from bayeslab.model.statistics.predictors import Predictor, PredictorValues, predictors_of
from bayeslab.model.statistics.record import KEPT_ROWS, Sample, Statistics, check_limits, merge
from bayeslab.model.statistics.table import StatisticsTable, grouped
from bayeslab.spec.document import located
from bayeslab.spec.evaluation import Scope
from bayeslab.spec.expression import Column
from bayeslab.spec.records import Spec

_MERGED_AT_ONCE = 16
_FEW_GROUPS = 16
"""Up to here, a product with a column for each group is the quickest way to add up words."""


@dataclass(frozen=True)
class Reducer:
    spec: Spec
    keeps_distinct_rows: bool = True
    """If not, a likelihood with no sufficient statistics has its rows checked but not kept."""

    @cached_property
    def forms(self) -> tuple[Form, ...]:
        return tuple(map(form_of, self.spec.observations))

    @cached_property
    def predictors(self) -> dict[Predictor, str]:
        return predictors_of(*self.spec.parameters)

    @cached_property
    def parts(self) -> tuple[Form, ...]:
        """The form of each table. A hurdle has two."""
        return tuple(form for each in self.spec.observations for form in parts_of(each))

    @cached_property
    def request(self) -> Request:
        spec = self.spec
        labels: list[str] = []
        numbers: list[str] = []
        texts: list[str] = []
        origins: dict[str, str] = {}
        flags = set()
        for observation in spec.observations:
            likelihood = observation.likelihood
            own = labels if observation.is_categorical else numbers
            (texts if observation.is_text else own).extend(observation.columns)
            labels += observation.parents
            numbers += observation.covariates
            if isinstance(censored := likelihood.arguments.get("censored"), Column):
                flags.add(censored.name)
            for column in observation.needs:
                origins.setdefault(column, likelihood.where)
        for predictor, where in self.predictors.items():
            labels += predictor.index
            numbers.append(predictor.column)
            origins = dict.fromkeys((predictor.column, *predictor.index), where) | origins
        if spec.count:
            numbers.append(spec.count)
            origins.setdefault(spec.count, spec.document.where("count"))
        return Request(
            {column: spec.domains[column].states for column in labels},
            frozenset(flags | {column for column in labels if spec.domains[column].flag}),
            tuple(dict.fromkeys(numbers)),
            tuple(texts),
            tuple(spec.document.fields.missing),
            origins=origins,
        )

    @cached_property
    def nothing(self) -> Statistics:
        """The statistics of no rows."""
        request, codes, numbers = self.request, np.zeros(0, np.intp), np.zeros(0)
        return self.reduce(
            Chunk(
                0,
                {name: Labels(codes, states or ()) for name, states in request.labels.items()},
                dict.fromkeys(request.numbers, numbers),
                dict.fromkeys(
                    request.texts, Words(np.zeros(1, np.intp), codes, numbers, (), codes > 0)
                ),
            )
        )

    def reduce_all(self, chunks: Iterable[Chunk], seed: int = 0) -> Statistics:
        pending: list[Statistics] = []
        known: PredictorValues = {predictor: {} for predictor in self.predictors}
        for position, chunk in enumerate(chunks):
            for predictor, values in known.items():
                predictor.learn(values, chunk)
            pending.append(self.reduce(chunk, seed=seed << 32 | position))
            if _is_time_to_merge(pending):
                pending = [merge(self.spec, pending)]
        return merge(self.spec, pending or [self.nothing])

    def reduce(self, chunk: Chunk, seed: int = 0, *, keep_rows: bool = True) -> Statistics:
        spec = self.spec
        complete = complete_rows(spec, chunk)
        chunk, gaps = complete.chunk, dict(complete.gaps)
        counts = self.counts(chunk)
        missing = {
            observation.key: _total(counts, gaps[observation.columns[0]])
            for observation in spec.observations
            if observation.columns[0] in gaps
        }
        texts = {
            name: in_vocabulary(words, spec.domains[name].states)
            for name, words in chunk.texts.items()
        }
        chunk = replace(chunk, texts=texts)
        labels = {name: column.names for name, column in chunk.labels.items()}
        labels |= {name: words.names for name, words in texts.items()}
        labels |= {o.likelihood.event[0]: o.columns for o in spec.observations if o.columns[1:]}

        uncounted = counts == 0 if isinstance(counts, np.ndarray) and not counts.all() else None
        groups: dict[tuple[str, ...], Groups] = {}
        tables = {predictor.key: predictor.table(chunk) for predictor in self.predictors}
        for form in self.parts:
            skips = [s for s in (gaps.get(form.observation.columns[0]), uncounted) if s is not None]
            if skips:
                kept = np.flatnonzero(~np.any(skips, axis=0))
                rows = chunk.only({*form.observation.needs, spec.count}).take(kept)
                tables[form.key] = self._table(form, rows, labels, {})
            else:
                tables[form.key] = self._table(form, chunk, labels, groups)
        rows_used = _total(counts, np.ones(chunk.size, dtype=bool))
        missing = {key: count for key, count in missing.items() if count}
        samples = samples_of(chunk, seed) if keep_rows else ()
        statistics = Statistics(tables, labels, rows_used, missing, complete.dropped, *samples)
        check_limits(spec, statistics)
        return statistics

    def counts(self, chunk: Chunk) -> Floats | float:
        """How many rows each row stands for."""
        if not self.spec.count:
            return 1.0
        counts, whole = chunk.numbers[self.spec.count], bool(self.spec.document.fields.count)
        allowed, key = (COUNT, "count") if whole else (NON_NEGATIVE, "weight")
        checks.require_range(chunk, allowed, f"column '{self.spec.count}'", counts, key)
        return counts

    @cached_property
    def _known_states(self) -> dict[str, tuple[str, ...]]:
        return {dim: domain.states for dim, domain in self.spec.domains.items() if domain.states}

    def _table(
        self,
        form: Form,
        chunk: Chunk,
        labels: dict[str, tuple[str, ...]],
        known_groups: dict[tuple[str, ...], Groups],
    ) -> StatisticsTable:
        observation = form.observation
        if form.part:
            chunk, known_groups = _rows_of_part(form, chunk), {}
        codes = {dim: chunk.labels[dim].codes for dim in observation.needs if dim in chunk.labels}
        scope = Scope(self._known_states, self.spec.variables, (chunk.size,), codes, chunk.numbers)
        with located(observation.likelihood.where):
            inputs = {name: scope(expr) for name, expr in form.inputs.items()}
            regressors = [scope.wide(expr)[0] for expr in form.regressors]
        checks.check_arguments(form, chunk, scope)
        checks.check_observed(form, chunk, scope, inputs)
        if form.key_numbers and chunk.size and not self.keeps_distinct_rows:
            return self.nothing.tables[form.key]
        observed: list[Any] = [
            codes[column] if observation.is_categorical else chunk.numbers.get(column)
            for column in observation.columns
        ]
        with np.errstate(invalid="ignore", divide="ignore"):
            added = contributions(form, observed, inputs, regressors)
        counts = self.counts(chunk)
        constant = float(np.sum(counts * added.constant))
        if np.ndim(counts) + np.ndim(added.constant) == 0:
            constant *= chunk.size

        size, numbers = chunk.size, {name: chunk.numbers[name] for name in form.key_numbers}
        if form.kernel == "tally" and not observation.is_categorical:
            codes, numbers, counts = _tallied(form, chunk, counts)
            size = len(counts)
        key = (*form.key_dims, *form.key_numbers)
        if key not in known_groups:
            sizes = [len(labels[dim]) for dim in form.key_dims]
            key_codes = [codes[dim] for dim in form.key_dims]
            # Only the last is kept: features that share a class share it, and memory stays small.
            known_groups.clear()
            known_groups[key] = group_by(size, key_codes, sizes, numbers)
        return _summed(form, added, counts, known_groups[key], constant)


def _is_time_to_merge(pending: list[Statistics]) -> bool:
    """Return whether to merge now, which is also when tables meet their limits."""
    if any(t.size > KEPT_ROWS and not t.numbers for t in pending[-1].tables.values()):
        return True
    # Distinct rows wait until they match those already merged, which keeps the time linear.
    first, *later = (max((t.size for t in each.tables.values()), default=0) for each in pending)
    return (
        len(pending) >= _MERGED_AT_ONCE + first // KEPT_ROWS
        or sum(later) >= max(first, KEPT_ROWS)
        or first + sum(later) > limits.DISTINCT_ROWS
    )


def _rows_of_part(form: Form, chunk: Chunk) -> Chunk:
    """The rows that one part of a hurdle counts, with the values that it sees."""
    y = chunk.numbers[column := form.observation.key]
    if form.part == "positive":
        return chunk.take(np.flatnonzero(y))
    checks.require_range(chunk, NON_NEGATIVE, f"column '{column}'", y, "a hurdle")
    return replace(chunk, numbers={**chunk.numbers, column: np.sign(y)})


def _tallied(
    form: Form, chunk: Chunk, counts: Floats | float
) -> tuple[dict[str, Ints], dict[str, Floats], Floats]:
    """Return the keys and the count of an item for each state that a row of counts holds."""
    *parents, own = form.key_dims
    codes = {dim: chunk.labels[dim].codes for dim in parents}
    sizes = [len(chunk.labels[dim].names) for dim in parents]
    if form.observation.is_text and not form.key_numbers and math.prod(sizes) <= _FEW_GROUPS:
        groups = group_by(chunk.size, list(codes.values()), sizes, {})
        weights = (groups.grouping.ids[:, None] == groups.kept) * np.reshape(counts, (-1, 1))
        totals = (chunk.texts[form.observation.key].matrix().T @ weights).T
        rows, states = np.nonzero(totals)
        codes, amounts = dict(zip(parents, groups.keys, strict=True)), totals[rows, states]
    else:
        rows, states, amounts = items_of(chunk, form.observation.columns)
        amounts = amounts * (counts[rows] if isinstance(counts, np.ndarray) else 1)
    numbers = {name: chunk.numbers[name][rows] for name in form.key_numbers}
    return {dim: codes[dim][rows] for dim in parents} | {own: states}, numbers, amounts


def _summed(
    form: Form, added: Contributions, counts: Floats | float, groups: Groups, constant: float
) -> StatisticsTable:
    sums = {"rows": counts} | {name: counts * values for name, values in added.sums.items()}
    moments = None
    if added.columns:
        moments = Moments.of(added.columns, counts * added.precision, groups.grouping)
    return grouped(groups, form.key_dims, form.key_numbers, sums, constant, moments, added.maximum)


def items_of(chunk: Chunk, columns: tuple[str, ...]) -> tuple[Ints, Ints, Floats]:
    """The row, the state and the count of each non-zero count in a text or in several columns."""
    if words := chunk.texts.get(columns[0]):
        is_held = (words.codes != MISSING) & (words.counts > 0)
        held = slice(None) if is_held.all() else is_held
        return words.rows[held], words.codes[held], words.counts[held]
    matrix = np.stack([chunk.numbers[column] for column in columns], axis=1)
    rows, states = np.nonzero(matrix > 0)
    return rows, states, matrix[rows, states]


def in_vocabulary(words: Words, vocabulary: tuple[str, ...] | None) -> Words:
    """The words coded by their place in a vocabulary, if there is one; others become `MISSING`."""
    if vocabulary is None or vocabulary == words.names:
        return words
    return replace(words, codes=recoding(words.names, vocabulary)[words.codes], names=vocabulary)


def _total(counts: Floats | float, rows: Any) -> float:
    return float(counts[rows].sum() if isinstance(counts, np.ndarray) else np.count_nonzero(rows))


def samples_of(chunk: Chunk, seed: int) -> tuple[Sample | None, Sample | None]:
    """A chunk's first rows, and rows taken evenly from all of it."""
    kept = min(chunk.size, KEPT_ROWS)
    if not kept:
        return None, None
    rng = np.random.default_rng([seed, chunk.size])
    # The least `kept` of as many uniform priorities as there are rows, without drawing them all.
    priorities = np.cumsum(rng.exponential(size=kept) / (chunk.size - np.arange(kept)))
    rows = np.sort(rng.choice(chunk.size, kept, replace=False))
    head = Sample.of(chunk, np.arange(kept), np.zeros(kept))
    return head, Sample.of(chunk, rows, rng.permutation(priorities))
