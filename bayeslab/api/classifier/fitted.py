"""A fitted classifier: a posterior, and how the columns of X stand to its model."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeslab.api.classifier.layout import FeatureMatrix, Layout, as_numbers
from bayeslab.api.classifier.scoring import MatrixScorer
from bayeslab.api.model import load
from bayeslab.api.posterior import Posterior
from bayeslab.common.arrays import Floats
from bayeslab.common.errors import listing
from bayeslab.common.grouping import group_by
from bayeslab.data import Chunk, Labels, Request, Source, Words, concatenate, recoding
from bayeslab.data.cells import Batch, Coded
from bayeslab.data.memory import slice_column
from bayeslab.model.statistics.lineage import descended
from bayeslab.model.statistics.matrix import normal_tables
from bayeslab.model.statistics.record import Sample, Statistics, merge
from bayeslab.model.statistics.reduction import Reducer, samples_of
from bayeslab.predict import Forecast, Method
from bayeslab.spec.shorthands import unused_name
from bayeslab.workflow.accumulation import Accumulated

type Extras = Mapping[str, Coded | Floats | Words]


@dataclass(frozen=True)
class Training:
    """A batch of rows to learn from."""

    table: FeatureMatrix
    classes: Coded
    weights: Floats | None


@dataclass(frozen=True)
class Fitted:
    layout: Layout
    spec: Mapping[str, Any]
    posterior: Posterior
    _scorers: dict[Method, MatrixScorer | None] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        layout: Layout,
        spec: Mapping[str, Any],
        training: Training,
        earlier: Statistics | None = None,
    ) -> "Fitted":
        """Return the fit, which keeps statistics and a bounded sample of rows, and never X."""
        target = spec["naive_bayes"]["class"]
        extras: dict[str, Coded | Floats] = {target: training.classes}
        if training.weights is not None and "weight" not in spec:
            spec = {**spec, "weight": unused_name("weight", {target, *layout.kinds})}
            earlier = earlier and _with_unit_weights(earlier, spec["weight"])
        if "weight" in spec:
            ones = np.ones(len(training.classes))
            extras[spec["weight"]] = ones if training.weights is None else training.weights
        reducer = Reducer(load(spec).spec)
        # Each batch has its own seed, so that the kept sample is even over all of them.
        seed = int(earlier.rows) if earlier else 0
        statistics = _of_normal_matrix(reducer, layout, training.table, extras, seed)
        if not statistics:
            chunks = Rows(layout, training.table, extras).chunks(reducer.request)
            statistics = reducer.reduce_all(chunks, seed)
        if earlier:
            merged = merge(reducer.spec, [earlier, statistics])
            layout.require_same_kinds(training.table, earlier.labels, merged.labels)
            statistics = descended(reducer.spec, earlier, merged)
        return cls(layout, spec, Posterior.of(Accumulated(reducer, statistics, sources=None)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A posterior is pickled without its rows, and the scorers are made again from it."""
        return Fitted, (self.layout, self.spec, self.posterior)

    def adding(self, training: Training) -> "Fitted":
        layout = self.layout.after(training.table)
        return Fitted.of(layout, self.spec, training, self.posterior.accumulated.statistics)

    def log_weights(self, table: FeatureMatrix, method: Method) -> Floats:
        """Each class's log probability, up to a constant a row: shape (classes, rows)."""
        forecast = self.posterior.forecast(None, method)
        if method not in self._scorers:
            naive, states = forecast.inference.naive, self.posterior.plan.states
            self._scorers[method] = MatrixScorer.of(self.layout, naive, states) if naive else None
        scorer = self._scorers[method]
        if scorer and (logs := scorer.log_joint(table)) is not None:
            return logs
        return np.hstack([forecast.log_probabilities(c).T for c in self.chunks(table, forecast)])

    def chunks(self, table: FeatureMatrix, forecast: Forecast) -> Iterator[Chunk]:
        """The rows of X. A label that training never saw counts as missing, with a warning."""
        states = self.posterior.plan.states
        declared = self.posterior.accumulated.reducer.request.labels
        labels = {column: declared[column] for column in forecast.request.labels}
        unseen: dict[str, None] = {}
        for chunk in Rows(self.layout, table, {}).chunks(replace(forecast.request, labels=labels)):
            known = dict(chunk.labels)
            for column, cells in chunk.labels.items():
                if new := sorted(set(cells.names).difference(states[column])):
                    unseen |= dict.fromkeys(f"'{label}' in {column}" for label in new)
                    codes = recoding(cells.names, states[column])[cells.codes]
                    known[column] = Labels(codes, states[column])
            yield replace(chunk, labels=known)
        if unseen:
            message = f"Labels unseen in training are treated as missing: {listing(unseen)}."
            warnings.warn(message, UserWarning, stacklevel=2)


def _of_normal_matrix(
    reducer: Reducer, layout: Layout, table: FeatureMatrix, extras: Extras, seed: int
) -> Statistics | None:
    """The statistics by a quicker way, if X is an array of Normal features with no gaps."""
    if layout.bag or set(layout.kinds.values()) != {"normal"}:
        return None
    if (matrix := as_numbers(table)) is None or matrix.dtype != float or not matrix.flags.forc:
        return None
    spec = reducer.spec
    (root,) = (o for o in spec.observations if o.key not in layout.kinds)
    classes_only = Reducer(replace(spec, observations=(root,)))
    rows = concatenate(Rows(layout, table, extras).chunks(classes_only.request))
    classes = rows.labels[root.key]
    groups = group_by(rows.size, [classes.codes], [len(classes.names)], {})
    weights = np.broadcast_to(reducer.counts(rows), rows.size)
    if not (tables := normal_tables(matrix, weights, groups, root.key)):
        return None
    statistics = classes_only.reduce(rows, keep_rows=False)
    columns = dict(zip(layout.names, matrix.T, strict=True))
    head, sample = samples_of(replace(rows, numbers={**rows.numbers, **columns}), seed)
    every = {**statistics.tables, **dict(zip(layout.names, tables, strict=True))}
    return replace(statistics, tables=every, head=head, sample=sample)


def _with_unit_weights(statistics: Statistics, column: str) -> Statistics:
    def weighted(sample: Sample | None) -> Sample | None:
        if sample is None:
            return None
        numbers = {**sample.rows.numbers, column: np.ones(sample.rows.size)}
        return replace(sample, rows=replace(sample.rows, numbers=numbers))

    return replace(statistics, head=weighted(statistics.head), sample=weighted(statistics.sample))


class Rows(Source):
    """The features in X, with more columns beside them. No dense copy of X is made."""

    def __init__(self, layout: Layout, table: FeatureMatrix, extras: Extras) -> None:
        self.name = "X"
        self._features = layout.source(table)
        self._kinds = layout.kinds
        self._extras = {**extras, **({layout.bag: layout.words(table)} if layout.bag else {})}

    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        return (*self._kinds, *self._extras)

    def batches(self, request: Request) -> Iterator[Batch]:
        def own(columns: Sequence[str]) -> tuple[str, ...]:
            return tuple(column for column in columns if column in self._kinds)

        labels = {c: states for c, states in request.labels.items() if c in self._kinds}
        numbers, texts = own(request.numbers), own(request.texts)
        narrow = replace(request, labels=labels, numbers=numbers, texts=texts)
        start = 0
        for batch in self._features.batches(narrow):
            rows, start = slice(start, start + batch.size), start + batch.size
            more = {
                name: column[rows] if isinstance(column, Coded) else slice_column(column, rows)
                for name, column in self._extras.items()
            }
            yield replace(batch, columns={**batch.columns, **more})
