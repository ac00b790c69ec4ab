"""JSON and CSV on standard output."""

import csv
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from bayeslab.common.arrays import Array
from bayeslab.data import csv_safe
from bayeslab.exact.summary import nullable


def as_json(value: Any) -> str:
    return msgspec.json.encode(value, enc_hook=lambda number: number.item()).decode()


def print_json(value: Any) -> None:
    print(as_json(value), flush=True)


def print_json_list(key: str, blocks: Iterable[list[Any]]) -> None:
    """`{key: [...]}`, a block of items at a time, so that memory stays bounded."""
    opening = f"{{{as_json(key)}:["
    for block in filter(None, blocks):
        sys.stdout.write(opening + as_json(block)[1:-1])
        opening = ","
    print("]}" if opening == "," else opening + "]}")


def print_csv(tables: Iterable[Mapping[str, Array]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for number, table in enumerate(tables):
        if not number:
            writer.writerow(map(csv_safe, table))
        writer.writerows(zip(*map(_cells, table.values()), strict=True))


def _cells(column: Array) -> list[Any]:
    if column.dtype.kind == "f":
        return nullable(column)
    cells = column.tolist()
    if column.dtype.kind == "O":
        safe = {label: csv_safe(label) for label in set(cells)}
        return [safe[label] for label in cells]
    return list(cells)
