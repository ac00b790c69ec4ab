"""Detects a file that was counted before, by a hash of its first rows.

The first rows stay the same when a file is renamed, compressed, saved in another format, or grows
at its end, and a hash of the whole file would survive only the first of these.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bayeslab.common.errors import DataError
from bayeslab.data.source import Source

# Saved posteriors hold fingerprints, so a change in how they are made is a change of format.
_CELLS = 20_000
# With fewer rows than these, two files may well begin alike by chance.
_FEWEST_ROWS = 10
_FEWEST_DISTINCT_ROWS = 3


@dataclass(frozen=True)
class Fingerprint:
    """The hash of the first `rows` rows of a file, its base name, and how it was read."""

    name: str
    rows: int
    sha256: str
    partition: str = field(default="", compare=False)
    """The hash of the cells that the names of its folders give it, if any."""
    presumed_encoding: bool = field(default=False, compare=False)
    """Whether it was read as Windows-1252 because the spec names no `encoding`."""
    presumed_labels: bool = field(default=False, compare=False)
    """Whether that decided any undeclared labels or words."""


type _ByHash = Mapping[str, Sequence[tuple[Fingerprint, Source | None]]]
"""Fingerprints, each with its source unless it was counted earlier."""


def new_fingerprints(
    sources: Iterable[tuple[str, Source]],
    expected: Sequence[str],
    counted: Sequence[Fingerprint],
    *,
    allow_repeats: bool = False,
) -> list[Fingerprint]:
    """Return a fingerprint for each named source that has rows.

    A source that repeats the rows of another, or of a `counted` one, is refused.
    """
    found = []
    for name, source in sources:
        if lines := _first_lines(source, expected):
            cells = "/".join(map(str, source.partition.values())).encode(errors="replace")
            partition = _hash(cells) if cells else ""
            new = Fingerprint(name, len(lines), _hash(b"".join(lines)), partition)
            found.append((new, source, hash(lines[0])))
    known: dict[str, list[tuple[Fingerprint, Source | None]]] = defaultdict(list)
    for old in counted:
        known[old.sha256].append((old, None))
    for new, source, _ in found:
        known[new.sha256].append((new, source))
    starts = Counter(start for *_, start in found)
    for new, source, start in () if allow_repeats else found:
        if counted or starts[start] > 1:
            _refuse_repeat(new, source, _first_lines(source, expected), known)
    return [new for new, *_ in found]


def _first_lines(source: Source, expected: Sequence[str]) -> list[bytes]:
    """The first rows that are not empty, in a form that is the same for every format."""
    lines, cells = [], 0
    for row in source.first_rows(expected, _CELLS):
        if line := "\t".join(map(_text, row)).rstrip("\t").lower():
            lines.append(f"{line}\n".encode(errors="replace"))
            cells += len(row)
            if cells >= _CELLS:
                break
    return lines


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip().removesuffix(".0")


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _refuse_repeat(
    new: Fingerprint, source: Source, lines: Sequence[bytes], known: _ByHash
) -> None:
    """Raise if the source is a copy of a known file, or is that file with more rows."""
    digest = hashlib.sha256()
    for rows, line in enumerate(lines, 1):
        digest.update(line)
        for old, other in known.get(digest.hexdigest(), ()):
            is_elsewhere = old.partition and new.partition and old.partition != new.partition
            if other is source or is_elsewhere:
                continue
            has_grown = (
                rows >= _FEWEST_ROWS
                or len(set(lines[:rows])) >= _FEWEST_DISTINCT_ROWS
                or (other is None and old.name == new.name)
            )
            if rows == new.rows or has_grown:
                raise _repeated(new, source, old, other)


def _repeated(
    new: Fingerprint, source: Source, old: Fingerprint, other: Source | None
) -> DataError:
    if other:
        fault, remedy = f"{source.name} repeats {other.name}", "Give only one of them"
    else:
        alias = "" if old.name == new.name else f", as {old.name}"
        fault = f"{new.name} is already counted in this posterior{alias}"
        remedy = "Give only the new rows, or fit all the data afresh"
    rows = "row is" if old.rows == 1 else f"{old.rows:,} rows are"
    return DataError(
        f"{fault}: its first {rows} the same. {remedy}. If these rows are new and merely alike,"
        " count them with --allow-repeats, or allow_repeats=True in Python."
    )
