"""What a model has learnt: its statistics, where they came from, and how to add to them."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from bayeslab.data import Chunk, Fingerprint, Source, open_source
from bayeslab.errors import BayeslabError, DataError, SpecError
from bayeslab.spec.build import build_spec
from bayeslab.spec.document import Document
from bayeslab.spec.records import Spec
from bayeslab.statistics.collection import all_rows, collect
from bayeslab.statistics.record import Statistics, merge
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
        reducer = Reducer(surveyed(draft, source))
        nothing = cls(reducer, reducer.nothing)
        learnt = nothing.adding(data, scheduler, source) if source else nothing
        return replace(learnt, is_own_data=data is None)

    @classmethod
    def resumed(cls, saved: Saved, document: Document | None = None) -> "Learnt":
        """From a saved posterior, under its own spec or one that reduces rows in the same way."""
        reducer = Reducer(saved.spec)
        if document:
            reducer, earlier = Reducer(build_spec(document, saved.spec.survey)), reducer
            if _reduction(reducer) != _reduction(earlier):
                raise SpecError(
                    f"{document.name} reads its data differently from the spec of the saved posterior. Priors "
                    "may change, but not the observations, states, count or missing cells. Fit all the data again."
                )
        return cls(reducer, saved.statistics, saved.counted, sources=None)

    def adding(
        self, data: Any, scheduler: str | None = None, source: Source | None = None
    ) -> "Learnt":
        """With more rows: `data`, or if that is None the spec's own."""
        spec = self.reducer.spec
        if not (source := source or source_of(spec.document, data)):
            return self
        with ThreadPoolExecutor(1) as pool:
            # Hashed now, since the file may hold other rows by the time the posterior is saved.
            hashing = pool.submit(source.fingerprints)
            if self.counted:
                self._refuse_repeats(source, hashing.result() or _inline(spec.document, data))
            more = collect(
                self.reducer, source, spec.document.data if data is None else data, scheduler
            )
        statistics = (
            more
            if self.statistics is self.reducer.nothing
            else merge(spec, [self.statistics, more])
        )
        counted = (*self.counted, *(hashing.result() or _inline(spec.document, data)))
        return Learnt(
            self.reducer,
            statistics,
            counted,
            None if self.sources is None else (*self.sources, source),
        )

    def _refuse_repeats(self, source: Source, fingerprints: Sequence[Fingerprint]) -> None:
        earlier = {old.sha256: old for old in self.counted}
        for new in fingerprints:
            if old := earlier.get(new.sha256):
                alias = "" if old.name == new.name else f", as {old.name}"
                raise DataError(
                    f"{new.name} is already counted in this posterior{alias}. Give only new rows."
                )

    def rows(self) -> Chunk | None:
        """All the rows, read again."""
        if self.sources is None:
            raise BayeslabError(
                "this needs the rows, and a saved posterior holds only their statistics."
            )
        return all_rows(self.reducer, self.sources)


def source_of(document: Document, data: Any) -> Source | None:
    if data is not None:
        return open_source(data)
    return (
        None
        if document.data is None
        else open_source(document.data, name=f"{document.where('data')}: the data")
    )


def _inline(document: Document, data: Any) -> tuple[Fingerprint, ...]:
    if data is not None or not isinstance(document.fields.data, dict):
        return ()
    content = msgspec.json.encode(document.fields.data)
    return (
        Fingerprint(f"the data written in {document.title}", hashlib.sha256(content).hexdigest()),
    )


def _reduction(reducer: Reducer) -> object:
    """All that decides which statistics some rows give."""
    fields, request = reducer.spec.document.fields, reducer.request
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
    vocabularies = {column: reducer.spec.domains[column].states for column in request.texts}
    return (
        forms,
        request.labels,
        vocabularies,
        request.flags,
        reducer.spec.count,
        set(fields.missing),
        fields.incomplete_rows,
    )
