"""Arrow's CSV parser, for blocks in which each line is one row of data."""

import re
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from pyarrow import csv

from bayeslab.common.arrays import Array, Ints
from bayeslab.data.arrow import ArrowTextColumn, contiguous, decoded
from bayeslab.data.cells import INVISIBLE, Coded, TextColumn
from bayeslab.data.layout import Block, Layout, quotes_close
from bayeslab.data.rows import Selection

_MOST_THREADS = 4


def parse_ahead(blocks: Iterable[bytes], layout: Layout, selection: Selection) -> Generator[Block]:
    """Parse blocks on a few threads, staying only a few ahead of the caller."""
    parser = _Parser(layout, selection)
    threads = min(pa.cpu_count(), _MOST_THREADS)
    started: deque[Future[Block]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for number, content in enumerate(blocks):
            started.append(pool.submit(parser.parse, content))
            # The first block is often all that a caller wants.
            if not number or len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


class _Parser:
    def __init__(self, layout: Layout, selection: Selection) -> None:
        request = selection.request
        self._layout = layout
        self._fields = selection.taken
        self._header_line = layout.header_line.strip()
        self._blank = f' \t\xa0"{INVISIBLE}{layout.separator}'.encode()
        self._blank_line = re.compile(b"\n[%s]*\r?\n" % re.escape(self._blank))
        labels = {selection.positions.get(name) for name in (*request.labels, *request.flags)}
        types = {
            str(field): pa.dictionary(pa.int32(), pa.binary()) if field in labels else pa.binary()
            for field in self._fields or [0]
        }
        self._conversion = csv.ConvertOptions(column_types=types, include_columns=list(types))

    def parse(self, content: bytes) -> Block:
        """The block with its cells, or without them if it needs to be read row by row."""
        octets = np.frombuffer(content, np.uint8)
        line_ends = np.flatnonzero(octets == ord("\n"))
        if not len(line_ends) or not self._is_plain(content, octets, line_ends):
            return Block(content)
        try:
            table = csv.read_csv(
                pa.BufferReader(content),
                csv.ReadOptions(
                    use_threads=False,
                    block_size=len(content) + 1,
                    column_names=list(map(str, range(len(self._layout.header.cells)))),
                ),
                csv.ParseOptions(delimiter=self._layout.separator),
                self._conversion,
            )
            if table.num_rows != len(line_ends):
                return Block(content)
            columns = {field: _cells(table[str(field)]) for field in self._fields}
        except pa.ArrowInvalid:
            return Block(content)
        return Block(content, columns, table.num_rows)

    def _is_plain(self, content: bytes, octets: Array, line_ends: Ints) -> bool:
        """Whether the block is free of what Arrow would misread without complaint."""
        separator = self._layout.separator
        if separator == " " or (self._header_line in content and not self._layout.header.is_single):
            return False
        if b'"' in content:
            last_line = content[content.rfind(b"\n", 0, -1) + 1 :].decode()
            pads_a_quote = b" " in content and b' "' in content
            if pads_a_quote or not quotes_close([last_line], separator):
                return False
        initials = content[:1] + octets[line_ends[:-1] + 1].tobytes()
        may_be_blank = any(octet in initials for octet in self._blank)
        return not (may_be_blank and self._blank_line.search(b"\n" + content))


def _cells(column: pa.ChunkedArray) -> Coded | TextColumn:
    array = contiguous(column)
    return decoded(array) if pa.types.is_dictionary(array.type) else ArrowTextColumn(array)
