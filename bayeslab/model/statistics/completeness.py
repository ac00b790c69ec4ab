"""Which rows and observations count, given their missing cells."""

import functools
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from bayeslab.common.arrays import Bools, Floats
from bayeslab.common.errors import DataError
from bayeslab.data import MISSING, Chunk, Labels, Words
from bayeslab.data.cells import occurring
from bayeslab.spec.records import Spec


@dataclass(frozen=True)
class Complete:
    chunk: Chunk
    """The rows that remain."""
    gaps: dict[str, Bools]
    """Where each column is missing, for the columns that have any gap."""
    dropped: dict[str, float]


def gaps_in(chunk: Chunk) -> dict[str, Bools]:
    """Return where each column with a missing cell has one: shape (rows,)."""
    # One pass for the minimum spares a mask for each of the many columns with no gap.
    gaps = {name: words.missing for name, words in chunk.texts.items() if words.missing.any()}
    for name, labels in chunk.labels.items():
        if labels.codes.min(initial=0) == MISSING:
            gaps[name] = labels.codes == MISSING
    for name, numbers in chunk.numbers.items():
        if np.isnan(numbers.min(initial=0)):
            gaps[name] = np.isnan(numbers)
    return gaps


def complete_rows(spec: Spec, chunk: Chunk) -> Complete:
    """Refuse or drop the rows in which an observation depends on a missing cell."""
    gaps = gaps_in(chunk)
    needed: list[tuple[str, str, Bools]] = []
    if spec.count in gaps:
        needed.append((spec.count, "the row", gaps[spec.count]))
    for observation in spec.observations:
        columns = observation.columns
        lacking = [c for c in observation.needs if c in gaps]
        if lacking:
            absent = functools.reduce(np.logical_and, (gaps.get(c, np.False_) for c in columns))
            needed += ((c, f"'{observation.key}'", gaps[c] & ~absent) for c in lacking)
    needed = [need for need in needed if need[2].any()]
    if not needed:
        return Complete(chunk, gaps, {})
    if spec.document.fields.incomplete_rows != "drop":
        column, dependant, rows = min(needed, key=lambda need: int(need[2].argmax()))
        raise DataError(
            f"{chunk.locate(int(rows.argmax()))}: column '{column}' is missing, and {dependant} "
            "depends on it. Fill it in, or put `incomplete_rows: drop` in the spec."
        )
    counts: Floats = (
        np.nan_to_num(chunk.numbers[spec.count], nan=1) if spec.count else np.ones(chunk.size)
    )
    kept = np.ones(chunk.size, dtype=bool)
    dropped: dict[str, float] = defaultdict(float)
    for column, _, rows in needed:
        dropped[column] += float(counts[rows & kept].sum())
        kept &= ~rows
    chunk = without_unused_labels(spec, chunk.take(np.flatnonzero(kept)))
    return Complete(chunk, gaps_in(chunk), {c: count for c, count in dropped.items() if count})


def without_unused_labels(spec: Spec, chunk: Chunk) -> Chunk:
    """Return the chunk without the undeclared labels and words that none of its rows holds."""

    def pruned[T: (Labels, Words)](name: str, column: T) -> T:
        if spec.domains[name].states or spec.domains[name].flag:
            return column
        used = occurring(column.codes, column.names)
        return replace(column, codes=used.codes.astype(np.intp), names=tuple(used.values))

    labels = {name: pruned(name, column) for name, column in chunk.labels.items()}
    texts = {name: pruned(name, words) for name, words in chunk.texts.items()}
    return replace(chunk, labels=labels, texts=texts)
