"""JSON and CSV on standard output."""

import csv
import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from bayeslab.common.arrays import Array
from bayeslab.common.errors import printable
from bayeslab.data import csv_safe
from bayeslab.reference.summary import nullable

# What a terminal would obey. A pipe may end in one too, so these are never written as they are.
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def as_json(value: Any) -> str:
    text = msgspec.json.encode(value, enc_hook=lambda number: number.item()).decode()
    # The encoder has escaped those below 0x20, and the search is slow.
    if text.isascii():
        return text
    return _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)


def print_json(value: Any) -> None:
    print(as_json(value), flush=True)


def print_json_list(key: str, blocks: Iterable[list[Any]]) -> None:
    """Print `{key: [...]}`, a block of items at a time, so that memory stays bounded."""
    opening = f"{{{as_json(key)}:["
    for block in filter(None, blocks):
        sys.stdout.write(opening + as_json(block)[1:-1])
        opening = ","
    print("]}" if opening == "," else opening + "]}")


def print_csv(tables: Iterable[Mapping[str, Array]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for number, table in enumerate(tables):
        if not number:
            writer.writerow(map(_inert, table))
        writer.writerows(zip(*map(_cells, table.values()), strict=True))


def _cells(column: Array) -> list[Any]:
    if column.dtype.kind == "f":
        return nullable(column)
    cells = column.tolist()
    if column.dtype.kind in "OU":
        safe = {label: _inert(label) for label in set(cells)}
        return [safe[label] for label in cells]
    return list(cells)


def _inert(label: str) -> str:
    """Return a label that neither a spreadsheet nor a terminal would obey."""
    return _CONTROLS.sub(lambda control: printable(control[0]), csv_safe(label))
