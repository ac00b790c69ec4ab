"""CSV, TSV and other delimited text.

The standard library's parser defines what is read. Arrow's takes over for the large blocks on
which the two agree, which are nearly all.
"""

import csv
import io
import itertools
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing

from bayeslab.common.errors import DataError
from bayeslab.data.cells import CHUNK_ROWS, Batch, Row, RowNames, spans
from bayeslab.data.chunk import Request
from bayeslab.data.columns import find_columns
from bayeslab.data.files import FileSource
from bayeslab.data.layout import Block, Layout, find_layout, quotes_close, split_rows
from bayeslab.data.numerals import presume_marks
from bayeslab.data.rows import TAIL_ROWS, refuse_footer, row_batches
from bayeslab.data.text import line_blocks

BLOCK_BYTES = 4 << 20
# Below this, parsing in Python takes less time than importing Arrow.
ARROW_BYTES = 1 << 17

_TAIL_BYTES = 1 << 16
_COLUMNS_A_BLOCK = 250
_MOST_BLOCKS_JOINED = 6


class DelimitedSource(FileSource):
    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        return self._start(expected)[0].header.names

    def first_rows(self, expected: Sequence[str], cells: int) -> Iterable[Row]:
        layout, body = self._start(expected)
        return split_rows(io.StringIO(body.decode(), newline=""), layout.separator)

    def _start(self, expected: Sequence[str]) -> tuple[Layout, bytes]:
        """The layout, and the rest of the first block."""
        with closing(line_blocks(self.path, self.name, BLOCK_BYTES)) as blocks:
            first = next(blocks, b"")
        layout = find_layout(self.name, first, expected)
        return layout, first[layout.start :]

    def batches(self, request: Request) -> Iterator[Batch]:
        with closing(line_blocks(self.path, self.name, BLOCK_BYTES)) as blocks:
            first = next(blocks, b"")
            layout = find_layout(self.name, first, request.columns)
            positions = find_columns(self.name, layout.header.names, request)
            # Each column of a batch has a fixed cost, so a wide table takes larger blocks.
            joined = min(len(positions) // _COLUMNS_A_BLOCK + 1, _MOST_BLOCKS_JOINED)
            rest = map(b"".join, itertools.batched(blocks, joined))
            body = filter(None, itertools.chain([first[layout.start :]], rest))
            if len(first) < ARROW_BYTES:
                parsed: Generator[Block] = (Block(content) for content in body)
            else:
                from bayeslab.data.bulk import parse_ahead

                parsed = parse_ahead(body, layout, positions, request)
            with closing(parsed):
                reader = _BodyReader(self.name, layout, positions, parsed)
                yield from reader.batches(request)
            refuse_footer(self.name, list(reader.tail), reader.number, positions, request)


class _BodyReader:
    """Reads the blocks under a header, and counts their rows as a spreadsheet would."""

    def __init__(
        self, name: str, layout: Layout, positions: Mapping[str, int], blocks: Iterator[Block]
    ) -> None:
        self.number = layout.header.number
        self._name = name
        self._layout = layout
        self._positions = positions
        self._blocks = blocks
        self.tail: deque[Row] = deque(maxlen=TAIL_ROWS)

    def batches(self, request: Request) -> Iterator[Batch]:
        layout = self._layout
        marks = presume_marks(itertools.chain.from_iterable(layout.sample), layout.separator)
        for block in self._blocks:
            if block.columns is None:
                rows, header = self._rows(block.content), layout.header
                yield from row_batches(self._name, rows, header, self._positions, marks, request)
                continue
            numbers = range(self.number + 1, self.number + 1 + block.size)
            self.number += block.size
            self.tail.extend(_last_rows(block.content, layout.separator))
            for span in spans(block.size, 2 * CHUNK_ROWS):
                whole = span == slice(0, block.size)
                columns = {name: c if whole else c[span] for name, c in block.columns.items()}
                yield Batch(columns, RowNames(self._name, numbers[span]), marks)

    def _rows(self, content: bytes) -> Iterator[tuple[int, Row]]:
        """The rows of a block, and of the next too if a quoted cell runs on into it."""
        separator = self._layout.separator
        waiting = deque(content.splitlines(keepends=True))
        taken: list[str] = []

        def lines() -> Iterator[str]:
            while True:
                if not waiting:
                    block = next(self._blocks, None)
                    if block is None:
                        raise csv.Error
                    waiting.extend(block.content.splitlines(keepends=True))
                taken.append(waiting.popleft().decode())
                yield taken[-1]

        rows = split_rows(lines(), separator)
        while waiting:
            self.number += 1
            taken.clear()
            try:
                row = next(rows)
                if len(taken) > 1 and not quotes_close(taken, separator):
                    raise csv.Error
            except csv.Error:
                raise DataError(
                    f"{self._name}, row {self.number}: a double quote opens a cell and does not"
                    " close it. Close it, or see whether the file was cut short."
                ) from None
            self.tail.append(row)
            yield self.number, row


def _last_rows(content: bytes, separator: str) -> Iterator[Row]:
    """The last rows of a block in which each line is a row."""
    start = content.rfind(b"\n", 0, max(len(content) - _TAIL_BYTES, 0)) + 1
    return split_rows(map(bytes.decode, content[start:].splitlines()[-TAIL_ROWS:]), separator)
