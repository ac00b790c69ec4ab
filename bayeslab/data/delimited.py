"""CSV, TSV and other delimited text.

The standard library's parser defines what is read. Arrow's takes over for the large blocks on
which the two agree, which are nearly all. Neither would do alone: the first takes ten times as
long (0.13 s against 0.013 s for 300,000 rows of three cells), and Arrow's cannot read the ragged
rows among which the header is sought, or a quoted cell with a space before it.
"""

import csv
import io
import itertools
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from bayeslab.common.errors import DataError
from bayeslab.data.cells import CHUNK_ROWS, Batch, Row, RowNames, spans
from bayeslab.data.chunk import Request
from bayeslab.data.files import FileSource
from bayeslab.data.layout import Block, Layout, find_layout, quotes_close, split_rows
from bayeslab.data.rows import TAIL_ROWS, Selection, refuse_footer, row_batches
from bayeslab.data.text import Decoder, line_blocks

BLOCK_BYTES = 4 << 20
# Below this, parsing in Python takes less time than importing Arrow (0.04 s).
ARROW_BYTES = 1 << 17

_TAIL_BYTES = 1 << 16
_COLUMNS_A_BLOCK = 250
_MOST_BLOCKS_JOINED = 6


class DelimitedSource(FileSource):
    def __init__(self, path: Path, encoding: str | None) -> None:
        super().__init__(path)
        self._encoding = encoding

    def header(self, expected: Sequence[str]) -> tuple[str, ...]:
        return self._start(expected)[0].header.names

    def first_rows(self, expected: Sequence[str], cells: int) -> Iterable[Row]:
        layout, body = self._start(expected)
        return split_rows(io.StringIO(body.decode(), newline=""), layout.separator)

    def _start(self, expected: Sequence[str]) -> tuple[Layout, bytes]:
        """The layout, and the rest of the first block."""
        with closing(
            line_blocks(self.path, self.name, BLOCK_BYTES, Decoder(self._encoding))
        ) as blocks:
            first = next(blocks, b"")
        layout = find_layout(self.name, first, expected)
        return layout, first[layout.start :]

    def batches(self, request: Request) -> Iterator[Batch]:
        decoder = Decoder(self._encoding)
        with closing(line_blocks(self.path, self.name, BLOCK_BYTES, decoder)) as blocks:
            first = next(blocks, b"")
            layout = find_layout(self.name, first, request.columns)
            selection = Selection.of(
                self.name, layout.header, layout.sample, request, layout.separator
            )
            # Each column of a batch has a fixed cost, so a wide table takes larger blocks.
            joined = min(len(selection.positions) // _COLUMNS_A_BLOCK + 1, _MOST_BLOCKS_JOINED)
            rest = map(b"".join, itertools.batched(blocks, joined))
            body = filter(None, itertools.chain([first[layout.start :]], rest))
            if len(first) < ARROW_BYTES:
                parsed: Generator[Block] = (Block(content) for content in body)
            else:
                from bayeslab.data.bulk import parse_ahead

                parsed = parse_ahead(body, layout, selection)
            with closing(parsed):
                reader = _BodyReader(self.name, layout, selection, parsed)
                for batch in reader.batches():
                    yield replace(
                        batch, presumed_file=self.file_name if decoder.used_default else None
                    )
            refuse_footer(self.name, list(reader.tail), reader.number, selection)


class _BodyReader:
    """Reads the blocks under a header, and counts their rows as a spreadsheet would."""

    def __init__(
        self, name: str, layout: Layout, selection: Selection, blocks: Iterator[Block]
    ) -> None:
        self.number = layout.header.number
        self._name = name
        self._layout = layout
        self._selection = selection
        self._blocks = blocks
        self.tail: deque[Row] = deque(maxlen=TAIL_ROWS)

    def batches(self) -> Iterator[Batch]:
        layout = self._layout
        for block in self._blocks:
            if block.columns is None:
                rows, header = self._rows(block.content), layout.header
                yield from row_batches(self._name, rows, header, self._selection)
                continue
            numbers = range(self.number + 1, self.number + 1 + block.size)
            self.number += block.size
            self.tail.extend(_last_rows(block.content, layout.separator))
            for span in spans(block.size, 2 * CHUNK_ROWS):
                whole = span == slice(0, block.size)
                cells = {at: c if whole else c[span] for at, c in block.columns.items()}
                yield self._selection.batch(cells, RowNames(self._name, numbers[span]))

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
            if len(taken) > 1:
                self._refuse_swallowed_rows(taken)
            self.tail.append(row)
            yield self.number, row

    def _refuse_swallowed_rows(self, lines: Sequence[str]) -> None:
        """Raise if the lines of one row could each be a row of a file that quotes nothing."""
        separator, width = self._layout.separator, len(self._layout.header.names)
        # Prose has commas and semicolons of its own, so there they are no sign of a row.
        ends = (lines[0], lines[-1])
        if separator in "\t|" and all(line.count(separator) >= width - 1 > 0 for line in ends):
            raise DataError(
                f"{self._name}, row {self.number}: a double quote opens a cell that runs over"
                f" {len(lines):,} lines, which look like rows of their own. If they are, remove the"
                " quote. If they are one cell, save the file with commas between its cells."
            )


def _last_rows(content: bytes, separator: str) -> Iterator[Row]:
    """The last rows of a block in which each line is a row."""
    start = content.rfind(b"\n", 0, max(len(content) - _TAIL_BYTES, 0)) + 1
    return split_rows(map(bytes.decode, content[start:].splitlines()[-TAIL_ROWS:]), separator)
