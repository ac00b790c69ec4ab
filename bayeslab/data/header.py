"""Finding the header among the first rows of a text file or a sheet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bayeslab.data.cells import Row, text_of
from bayeslab.data.columns import fold

HEAD_ROWS = 100


@dataclass(frozen=True)
class Header:
    number: int
    """Its row, counted from 1."""
    cells: Row
    matches: int
    """How many of the expected names it has."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The headings, up to the last that is not empty."""
        return tuple(map(text_of, self.cells[: extent(self.cells)]))

    @cached_property
    def is_single(self) -> bool:
        """Whether the table has one column and no index."""
        return len(self.names) == 1


def extent(row: Row) -> int:
    """The length of a row without its trailing empty cells."""
    length = len(row)
    while length and not text_of(row[length - 1]):
        length -= 1
    return length


def find_header(rows: Sequence[Row], expected: Sequence[str]) -> Header | None:
    """The row with most of the `expected` names, or else the first that spans the table."""
    extents = [extent(row) for row in rows]
    filled = [index for index, length in enumerate(extents) if length]
    if not filled:
        return None
    # A title or a note is narrower than the rows that follow it.
    width = Counter(extents[index] for index in filled[len(filled) // 2 :]).most_common(1)[0][0]
    first_wide = next(index for index in filled if extents[index] >= width)

    wanted = set(map(fold, expected))
    found: list[set[tuple[int, str]]] = []
    for index, row in enumerate(rows):
        names = (fold(text_of(cell)) for cell in row)
        found.append({(at, name) for at, name in enumerate(names) if name in wanted})
        if index == first_wide and {name for _, name in found[index]} == wanted:
            break
    repeats = Counter(item for items in found for item in items)

    def matches(index: int) -> int:
        # Within the table, a name that recurs down its column is a label and not a heading.
        is_above = index <= first_wide
        return len({name for at, name in found[index] if is_above or repeats[at, name] == 1})

    def score(index: int) -> tuple[int, bool]:
        # R leaves out the heading of its row names.
        lacks_one = index == filled[0] and extents[index] == width - 1 > 1
        return matches(index), extents[index] >= width or lacks_one

    best = max((index for index in filled if index < len(found)), key=score)
    return Header(best + 1, rows[best], matches(best))
