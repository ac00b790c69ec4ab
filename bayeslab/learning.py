"""What a model has learnt: its statistics, where they came from, and how to add to them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslab.common.errors import BayeslabError, DataError, LimitError, SpecError, printable
from bayeslab.data import (
    Chunk,
    Fingerprint,
    Source,
    are_varied_numbers,
    new_fingerprints,
    open_source,
)
from bayeslab.spec.build import build_spec
from bayeslab.spec.document import Document
from bayeslab.spec.records import Spec, Survey
from bayeslab.statistics.collection import all_rows, collect
from bayeslab.statistics.lineage import extended
from bayeslab.statistics.record import Statistics
from bayeslab.statistics.reduction import Reducer
from bayeslab.statistics.storage import Saved
from bayeslab.statistics.survey import surveyed


@dataclass(frozen=True)
class Learnt:
    reducer: Reducer
    statistics: Statistics
    counted: Sequence[Fingerprint] = ()
    """The files behind the statistics."""
    sources: tuple[Source, ...] | None = ()
    """Where to read the rows again; None if some came from a saved posterior."""
    is_own_data: bool = False
    """Whether the rows are the spec's own, of which its pins speak."""

    @classmethod
    def of(cls, draft: Spec, data: Any, scheduler: str | None = None) -> "Learnt":
        """From `data`, or if that is None from the spec's own."""
        source = source_of(draft.document, data)
        reducer = Reducer(surveyed(draft, source, glance=True))
        if source is None:
            return cls(reducer, reducer.nothing, is_own_data=True)
        counted = _fingerprints(reducer, source, data is None, counted=())
        reducer, statistics = _first_pass(draft, reducer, source, scheduler)
        return cls(reducer, statistics, counted, (source,), data is None)

    @classmethod
    def resumed(cls, saved: Saved, document: Document | None = None) -> "Learnt":
        """From a saved posterior, under its own spec or one that reduces rows in the same way."""
        reducer = Reducer(saved.spec)
        if document:
            reducer, earlier = Reducer(build_spec(document, saved.spec.survey)), reducer
            _require_same_reading(reducer, earlier)
        return cls(reducer, saved.statistics, saved.counted, sources=None)

    def adding(self, data: Any, scheduler: str | None = None) -> "Learnt":
        """With more rows: `data`, or if that is None the spec's own."""
        spec = self.reducer.spec
        if not (source := source_of(spec.document, data)):
            return self
        if not (self.statistics.rows or self.statistics.dropped or self.counted):
            # A prior has seen no data, so the kinds of its columns are still open.
            return Learnt.of(build_spec(spec.document, Survey()), data, scheduler)
        counted = _fingerprints(self.reducer, source, data is None, self.counted)
        return Learnt(
            self.reducer,
            extended(spec, self.statistics, collect(self.reducer, source, scheduler)),
            (*self.counted, *counted),
            None if self.sources is None else (*self.sources, source),
        )

    def rows(self) -> Chunk | None:
        """All the rows, read again."""
        if self.sources is None:
            raise BayeslabError(
                "this needs the rows, and a saved posterior holds only their statistics."
            )
        rows = all_rows(self.reducer, self.sources)
        found = np.sum(self.reducer.counts(rows) * np.ones(rows.size)) if rows else 0
        if not math.isclose(found, self.statistics.rows):
            raise DataError(
                f"the data had {self.statistics.rows:,.10g} rows when it was fitted, and now has"
                f" {found:,.10g}. Fit it again."
            )
        return rows


def source_of(document: Document, data: Any) -> Source | None:
    if data is not None:
        return open_source(data)
    if document.data is None:
        return None
    return open_source(document.data, name=f"{document.where('data')}: the data")


def _first_pass(
    draft: Spec, reducer: Reducer, source: Source, scheduler: str | None
) -> tuple[Reducer, Statistics]:
    """Read the data, and again only if a feature began as two numbers and went on to more."""

    def revised() -> Reducer | None:
        spec = surveyed(draft, source, glance=False)
        return None if spec.survey == reducer.spec.survey else Reducer(spec)

    try:
        statistics = collect(reducer, source, scheduler)
    except LimitError:
        # Measurements that were taken for labels soon have too many states.
        if not (better := revised()):
            raise
    else:
        features = (statistics.labels.get(column, ()) for column in reducer.spec.survey.features)
        if not (any(map(are_varied_numbers, features)) and (better := revised())):
            return reducer, statistics
    return better, collect(better, source, scheduler)


def _fingerprints(
    reducer: Reducer, source: Source, is_own: bool, counted: Sequence[Fingerprint]
) -> tuple[Fingerprint, ...]:
    """Of what might be given twice by mistake: files, and the data that a spec holds."""

    def named() -> Iterator[tuple[str, Source]]:
        for part in source.parts():
            if part.file_name or is_own:
                yield printable(part.file_name or "the data in the spec"), part

    return tuple(new_fingerprints(named(), reducer.request.columns, counted))


def _require_same_reading(reducer: Reducer, earlier: Reducer) -> None:
    now, before = _reading(reducer), _reading(earlier)
    if changed := next((aspect for aspect in now if now[aspect] != before[aspect]), None):
        raise SpecError(
            f"{reducer.spec.document.name} differs from the spec of the saved posterior in its"
            f" {changed}, so the saved statistics do not serve it. Undo the change, or fit all the"
            " data again."
        )


def _reading(reducer: Reducer) -> dict[str, object]:
    """All that decides which statistics some rows give, by its name in a message."""
    spec, request = reducer.spec, reducer.request
    fields, shorthand = spec.document.fields, spec.document.fields.naive_bayes
    forms = {
        form.observation.key: (
            form.observation.likelihood.name,
            form.kernel,
            form.inputs,
            form.regressors,
            form.key_dims,
            form.key_numbers,
        )
        for form in reducer.forms
    }
    columns = (*request.labels, *request.texts)
    return {
        "features": shorthand and (shorthand.features, set(shorthand.ignore)),
        "observations": forms,
        "states": ({column: spec.domains[column].states for column in columns}, request.flags),
        "count column": spec.count,
        "missing cells": (set(fields.missing), fields.incomplete_rows),
    }
