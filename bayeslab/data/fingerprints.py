"""Knowing rows that were counted before, by how their file begins.

The first rows stay the same when a file is renamed, compressed, saved in another format, or grows
at its end, and a hash of the whole file would survive only the first of these.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bayeslab.common.errors import DataError
from bayeslab.data.cells import Row
from bayeslab.data.source import Source

# Saved posteriors hold fingerprints, so a change in how they are made is a change of format.
_CELLS = 20_000


@dataclass(frozen=True)
class Fingerprint:
    """The hash of the first `rows` rows of a file, and the file's base name."""

    name: str
    rows: int
    sha256: str


def new_fingerprints(
    sources: Iterable[tuple[str, Source]], expected: Sequence[str], counted: Iterable[Fingerprint]
) -> Iterator[Fingerprint]:
    """One for each named source that has rows. One that begins as a `counted` one is refused."""
    earlier = {(old.rows, old.sha256): old for old in counted}
    for name, source in sources:
        if new := _fingerprint(name, source.first_rows(expected, _CELLS), earlier):
            yield new


def _fingerprint(
    name: str, rows: Iterable[Row], earlier: Mapping[tuple[int, str], Fingerprint]
) -> Fingerprint | None:
    digest, count, cells = hashlib.sha256(), 0, 0
    for row in rows:
        if not (line := "\t".join(map(_text, row)).rstrip("\t").lower()):
            continue
        digest.update(f"{line}\n".encode(errors="replace"))
        count, cells = count + 1, cells + len(row)
        if earlier and (old := earlier.get((count, digest.hexdigest()))):
            raise _counted_already(name, old)
        if cells >= _CELLS:
            break
    return Fingerprint(name, count, digest.hexdigest()) if count else None


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip().removesuffix(".0")


def _counted_already(name: str, old: Fingerprint) -> DataError:
    alias = "" if old.name == name else f", as {old.name}"
    rows = "row is" if old.rows == 1 else f"{old.rows:,} rows are"
    return DataError(
        f"{name} is already counted in this posterior{alias}: its first {rows} the same. Give only"
        " the new rows, or fit all the data afresh. If these rows are new and merely alike, add a"
        " column that tells them apart, such as the date."
    )
