"""A model's statistics, where they came from, and how to add to them."""

import codecs
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslab.common import limits
from bayeslab.common.errors import BayeslabError, DataError, LimitError, SpecError, printable
from bayeslab.common.settings import DEFAULT_ACCURACY, Accuracy
from bayeslab.data import (
    DEFAULT_ENCODING,
    Chunk,
    Fingerprint,
    Source,
    are_varied_numbers,
    new_fingerprints,
    open_source,
)
from bayeslab.model.plan import Plan, make_plan
from bayeslab.model.statistics.collection import Collected, all_rows, columns_read, join
from bayeslab.model.statistics.encodings import Encodings
from bayeslab.model.statistics.lineage import descended
from bayeslab.model.statistics.on_workers import collect_in_place
from bayeslab.model.statistics.record import Statistics
from bayeslab.model.statistics.reduction import Reducer
from bayeslab.model.statistics.summaries import unsettled
from bayeslab.model.statistics.survey import require_same_kinds, settled, surveyed
from bayeslab.spec.build import build_spec
from bayeslab.spec.document import Document
from bayeslab.spec.records import Spec, Survey
from bayeslab.spec.shorthands import stated_features
from bayeslab.workflow.storage import Saved


@dataclass(frozen=True)
class Accumulated:
    reducer: Reducer
    statistics: Statistics
    counted: Sequence[Fingerprint] = ()
    """The files behind the statistics."""
    sources: tuple[Source, ...] | None = ()
    """Where to read the rows again; None if some came from a saved posterior."""
    is_own_data: bool = False
    """Whether the rows are the spec's own, of which its pins speak."""
    accuracy: Accuracy = DEFAULT_ACCURACY

    @classmethod
    def of(
        cls,
        draft: Spec,
        data: Any,
        scheduler: str | None = None,
        *,
        allow_repeats: bool = False,
        keeps_distinct_rows: bool = True,
    ) -> "Accumulated":
        """Return the statistics of `data`, or if that is None of the spec's own."""
        source = source_of(draft.document, data)
        draft = settled(draft, source, scheduler)
        reducer = Reducer(surveyed(draft, source, glance=True), keeps_distinct_rows)
        if source is None:
            return cls(reducer, reducer.nothing, is_own_data=True)
        files = _fingerprints(reducer, source, data is None, (), allow_repeats)
        reducer, found = _first_pass(draft, reducer, source, scheduler)
        _require_kept_rows(draft, found.statistics, source)
        counted = found.encodings.recorded_in(files)
        return cls(reducer, found.statistics, counted, (source,), data is None)

    @classmethod
    def resumed(cls, saved: Saved, document: Document | None = None) -> "Accumulated":
        """Return saved statistics, under their own spec or one that reduces rows alike."""
        reducer, counted = Reducer(saved.spec), saved.counted
        if document:
            survey = _still_open(saved.spec.survey, document)
            reducer, earlier = Reducer(build_spec(document, survey)), reducer
            _require_same_reading(reducer, earlier)
            encoding = document.fields.encoding
            if encoding and codecs.lookup(encoding).name == DEFAULT_ENCODING:
                # The spec now confirms what was presumed.
                counted = Encodings().recorded_in(counted)
        return cls(reducer, saved.statistics, counted, sources=None, accuracy=saved.accuracy)

    def with_accuracy(self, precision: float | None, seed: int | None = None) -> "Accumulated":
        """Return the same statistics, to be solved with whichever of these is given."""
        accuracy = Accuracy(
            self.accuracy.precision if precision is None else precision,
            self.accuracy.seed if seed is None else seed,
        )
        return replace(self, accuracy=accuracy)

    @property
    def encodings(self) -> Encodings:
        return Encodings.of_posterior(self.reducer.spec, self.statistics.labels, self.counted)

    def adding(
        self, data: Any, scheduler: str | None = None, *, allow_repeats: bool = False
    ) -> "Accumulated":
        """Return the statistics with `data` added, or if that is None the spec's own."""
        spec = self.reducer.spec
        if not (source := source_of(spec.document, data)):
            return self
        if not (self.statistics.rows or self.statistics.dropped or self.counted):
            # A prior has seen no data, so the kinds of its columns are still open.
            draft = build_spec(spec.document, Survey())
            first = Accumulated.of(draft, data, scheduler, allow_repeats=allow_repeats)
            return replace(first, accuracy=self.accuracy)
        if ordered := spec.preparation.ordered:
            raise DataError(
                f"{ordered.where}: {ordered.text} depends on the rows that came before, which a"
                " posterior does not keep. Fit all the data at once, as a glob if need be."
            )
        files = _fingerprints(self.reducer, source, data is None, self.counted, allow_repeats)
        new = collect_in_place(self.reducer, source, scheduler)
        statistics = join(spec, [Collected(self.statistics, self.encodings), new]).statistics
        require_same_kinds(spec, self.statistics.labels, statistics.labels)
        return Accumulated(
            self.reducer,
            descended(spec, self.statistics, statistics),
            (*self.counted, *new.encodings.recorded_in(files)),
            None if self.sources is None else (*self.sources, source),
            accuracy=self.accuracy,
        )

    def plan(self) -> Plan:
        """Return the spec with its states known, not yet solved."""
        return make_plan(self.reducer, self.statistics)

    @property
    def saved(self) -> Saved:
        self._require_rows_here()
        return Saved(self.reducer.spec, self.statistics, self.counted, self.accuracy)

    def rows(self) -> Chunk | None:
        """Return all the rows, read again, or None if there are none."""
        if self.sources is None:
            raise BayeslabError(
                "this needs the rows, and a saved posterior holds only their statistics."
            )
        self._require_rows_here()
        rows = all_rows(self.reducer, self.sources)
        found = np.sum(self.reducer.counts(rows) * np.ones(rows.size)) if rows else 0
        if not math.isclose(found, self.statistics.rows):
            raise DataError(
                f"the data had {self.statistics.rows:,.10g} rows when it was fitted, and now has"
                f" {found:,.10g}. Fit it again."
            )
        return rows

    def _require_rows_here(self) -> None:
        if any(table.partitions for table in self.statistics.tables.values()):
            raise BayeslabError(
                "this needs the rows in one place, and they stay on the Dask workers, being over"
                f" {limits.FEW_DISTINCT_ROWS:,} with no summary. Fit them without Dask."
            )


def source_of(document: Document, data: Any) -> Source | None:
    if data is not None:
        return open_source(data, encoding=document.fields.encoding)
    if document.data is None:
        return None
    return open_source(
        document.data, f"{document.where('data')}: the data", document.fields.encoding
    )


def _first_pass(
    draft: Spec, reducer: Reducer, source: Source, scheduler: str | None
) -> tuple[Reducer, Collected]:
    """Return the reducer and its statistics, reading twice if a feature proves to be numeric."""

    def revised() -> Reducer | None:
        spec = surveyed(draft, source, glance=False)
        return None if spec.survey == reducer.spec.survey else replace(reducer, spec=spec)

    try:
        found = collect_in_place(reducer, source, scheduler)
    except LimitError:
        # Measurements that were taken for labels soon have too many states.
        if not (better := revised()):
            raise
    else:
        labels = found.statistics.labels
        features = (labels.get(column, ()) for column in reducer.spec.survey.features)
        if not (any(map(are_varied_numbers, features)) and (better := revised())):
            return reducer, found
    return better, collect_in_place(better, source, scheduler)


def _require_kept_rows(spec: Spec, statistics: Statistics, source: Source) -> None:
    where = spec.preparation.where
    if where and statistics.left_out and not (statistics.rows or statistics.dropped):
        raise DataError(
            f"{where.where}: no row of {source.name} has {where.text}, so there is nothing to"
            " learn from. Check its labels and numbers."
        )


def _fingerprints(
    reducer: Reducer,
    source: Source,
    is_own: bool,
    counted: Sequence[Fingerprint],
    allow_repeats: bool,
) -> list[Fingerprint]:
    """Return the fingerprints of what might be given twice: files, and the data in a spec."""

    def named() -> Iterator[tuple[str, Source]]:
        for part in source.parts():
            if part.file_name or is_own:
                yield printable(part.file_name or "the data in the spec"), part

    expected = columns_read(reducer.spec).columns
    return new_fingerprints(named(), expected, counted, allow_repeats=allow_repeats)


def _still_open(survey: Survey, document: Document) -> Survey:
    """Return the survey without the features whose kinds the spec now states."""
    shorthand = document.fields.naive_bayes
    stated = stated_features(shorthand) if shorthand else {}
    return replace(survey, features={c: k for c, k in survey.features.items() if not stated.get(c)})


def _require_same_reading(reducer: Reducer, earlier: Reducer) -> None:
    now, before = _reading(reducer), _reading(earlier)
    shorthand = reducer.spec.document.fields.naive_bayes
    if shorthand and shorthand.features:
        # Stating the kinds that the data had settled changes nothing.
        before["features"] = now["features"] if _kinds(reducer) == _kinds(earlier) else None
    if summaries := unsettled(reducer.spec).keys() - unsettled(earlier.spec).keys():
        aspect = f"use of {min(summaries)}"
        now, before = now | {aspect: True}, before | {aspect: False}
    if changed := next((aspect for aspect in now if now[aspect] != before[aspect]), None):
        raise SpecError(
            f"{reducer.spec.document.name} differs from the spec of the saved posterior in its"
            f" {changed}, so the saved statistics do not serve it. Undo the change, or fit all the"
            " data again."
        )


def _kinds(reducer: Reducer) -> dict[str, str | None]:
    """Return the kind of each feature that the spec names, or else of each that the data has."""
    shorthand, found = reducer.spec.document.fields.naive_bayes, reducer.spec.survey.features
    stated = stated_features(shorthand) if shorthand else {}
    return {column: stated.get(column) or found.get(column) for column in stated or found}


def _reading(reducer: Reducer) -> dict[str, object]:
    """Return all that decides the statistics of some rows, by its name in a message."""
    spec, request = reducer.spec, reducer.request
    fields, shorthand = spec.document.fields, spec.document.fields.naive_bayes
    forms = {
        form.key: (
            form.observation.likelihood.name,
            form.kernel,
            form.inputs,
            form.regressors,
            form.key_dims,
            form.key_numbers,
        )
        for form in reducer.parts
    }
    columns = (*request.labels, *request.texts)
    return {
        "`where`": spec.preparation.where,
        "`columns`": {c: f for c, f in spec.preparation.columns.items() if c in request.columns},
        "features": shorthand and (shorthand.features, set(shorthand.ignore)),
        "observations": forms,
        "predictors of groups": set(reducer.predictors),
        "states": ({column: spec.domains[column].states for column in columns}, request.flags),
        "count column": spec.count,
        "missing cells": (set(fields.missing), fields.incomplete_rows),
    }
