"""All that a model keeps of its data."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bayeslab.common import limits
from bayeslab.common.arrays import Floats, Ints
from bayeslab.data import Chunk, concatenate, unite
from bayeslab.model.statistics.table import StatisticsTable, merge_tables
from bayeslab.spec.records import Spec

KEPT_ROWS = 1000


@dataclass(frozen=True)
class Sample:
    """A bounded number of the rows themselves, in their order: those of the lowest priority."""

    rows: Chunk
    priorities: Floats

    @classmethod
    def of(cls, chunk: Chunk, rows: Ints, priorities: Floats) -> "Sample":
        # A chunk's own `locate` holds its file, and could not cross to another process.
        return cls(replace(chunk.take(rows), locate=Chunk(0).locate), priorities)

    @classmethod
    def merge(cls, samples: Sequence["Sample"]) -> "Sample":
        priorities = np.concatenate([sample.priorities for sample in samples])
        kept = np.sort(np.argsort(priorities, kind="stable")[:KEPT_ROWS])
        if len(kept) == len(samples[0].priorities) and kept[-1] == len(kept) - 1:
            return samples[0]
        return cls.of(concatenate([sample.rows for sample in samples]), kept, priorities[kept])


@dataclass(frozen=True)
class Statistics:
    tables: Mapping[str, StatisticsTable]
    """By the key of the observation."""
    labels: Mapping[str, tuple[str, ...]]
    """What the codes of each categorical column stand for."""
    rows: float = 0.0
    """The rows used, each as often as its count."""
    missing: Mapping[str, float] = field(default_factory=dict)
    """The missing observations, by column."""
    dropped: Mapping[str, float] = field(default_factory=dict)
    """The incomplete rows that were dropped, by the first needed column that each lacked."""
    head: Sample | None = None
    """The first rows."""
    sample: Sample | None = None
    """Rows taken evenly from all."""
    ancestors: tuple[str, ...] = ()
    """The digests of the statistics that these grew from. They might give away single rows."""
    saved_ancestors: tuple[str, ...] = ()
    """The digests of the saved posteriors that these came from, which alone are saved in turn."""
    left_out: float = 0.0
    """The rows that `where` left out."""


def without_rows(spec: Spec, statistics: Statistics) -> Statistics:
    """Return the statistics with no kept rows, and with their words in alphabetical order.

    In their order of arrival, the words would spell out the first texts.
    """
    labels, tables = dict(statistics.labels), dict(statistics.tables)
    for text in _texts(spec):
        if not spec.domains[text].states:
            order = sorted(range(len(labels[text])), key=labels[text].__getitem__)
            labels[text] = tuple(labels[text][code] for code in order)
            table = tables[text].recoded({text: np.argsort(order)})
            tables[text] = table.take(np.lexsort(list(table.codes.values())))
    return replace(statistics, labels=labels, tables=tables, head=None, sample=None, ancestors=())


def _texts(spec: Spec) -> set[str]:
    return {o.key for o in spec.observations if o.is_text}


def merge(spec: Spec, parts: Sequence[Statistics]) -> Statistics:
    """The statistics of all the rows behind `parts`, in that order."""
    if len(parts) == 1:
        return parts[0]
    labels, new_codes = _united_labels(spec, parts)
    sizes = {dim: len(names) for dim, names in labels.items()}
    tables = {}
    for key in parts[0].tables:
        recoded = [p.tables[key].recoded(codes) for p, codes in zip(parts, new_codes, strict=True)]
        tables[key] = merge_tables(recoded, sizes)
    heads = [part.head for part in parts if part.head]
    samples = [part.sample for part in parts if part.sample]
    merged = Statistics(
        tables,
        labels,
        sum(part.rows for part in parts),
        sum((Counter(part.missing) for part in parts), Counter()),
        sum((Counter(part.dropped) for part in parts), Counter()),
        Sample.merge(heads) if heads else None,
        Sample.merge(samples) if samples else None,
        left_out=sum(part.left_out for part in parts),
    )
    check_limits(spec, merged)
    return merged


def _united_labels(
    spec: Spec, parts: Sequence[Statistics]
) -> tuple[dict[str, tuple[str, ...]], list[dict[str, Ints]]]:
    """The labels of all the parts, and for each part the new places of its own, if they move."""
    labels: dict[str, tuple[str, ...]] = {}
    new_codes: list[dict[str, Ints]] = [{} for _ in parts]
    for dim, first in parts[0].labels.items():
        each = [part.labels[dim] for part in parts]
        if spec.domains[dim].flag or all(names == first for names in each):
            labels[dim] = next(filter(None, each), ())
            continue
        labels[dim], positions = unite(each)
        for codes, own in zip(new_codes, positions, strict=True):
            codes[dim] = own
    return labels, new_codes


def check_limits(spec: Spec, statistics: Statistics) -> None:
    texts = _texts(spec)
    for dim, names in statistics.labels.items():
        most = limits.WORDS if dim in texts else limits.STATES
        advice = "Is it an identifier, or a measurement, used as a category?"
        limits.require_at_most(
            most, len(names), f"the column '{dim}' has {{}} labels or more", advice
        )
    for terms in (domain.terms for domain in spec.domains.values() if domain.terms):
        levels = ([len(statistics.labels.get(d.name, ())) for d in term.dims] for term in terms)
        limits.require_at_most(
            limits.COEFFICIENTS,
            sum(math.prod(max(count - 1, 0) for count in counts) for counts in levels),
            f"{spec.document.name}: linear() has {{}} coefficients or more",
            "Is a term an identifier? For many groups, index a parameter instead: a[group].",
        )
    for key, table in statistics.tables.items():
        most = limits.distinct_rows(len(table.numbers)) if table.numbers else limits.CELLS
        advice = "Round or bin its numeric columns, or use fewer index columns."
        advice += " Or spread its rows over Dask workers." * bool(table.numbers)
        limits.require_at_most(
            most, table.local_size, f"'{key}' needs {{}} distinct rows or more", advice
        )
