"""One small table, which the tests write in many forms and expect back unchanged."""

import contextlib
import csv
import io

import numpy as np
import openpyxl
import pytest

from bayeslab.data import Request, concatenate, delimited, open_source

HEADER = ["town", "bought", "unit price", "visits"]
ROWS = [
    ["Zürich", "yes", 1230.44, 1200],
    ["Orléans", "no", 25.09, 3],
    ["Orléans", "yes", -27.5, 15400],
    ["São Paulo", "yes", 0.125, 7],
    ["Zürich", "no", 31.5, 0],
    ["Zürich", "yes", 4500.5, 12],
] * 5
COLUMNS = {name: [row[at] for row in ROWS] for at, name in enumerate(HEADER)}
EXPECTED = COLUMNS | {"bought": [float(cell == "yes") for cell in COLUMNS["bought"]]}
REQUEST = Request(
    labels={"town": ("Zürich", "Orléans", "São Paulo")},
    flags=frozenset({"bought"}),
    numbers=("bought", "unit price", "visits"),
)
SPEC = {
    "parameters": {"theta[town]": "Beta(1, 1)", "mean, var": "NormalInverseGamma(30, 1, 2, 10)"},
    "observed": {"bought": "Bernoulli(theta[town])", "unit price": "Normal(mean, variance=var)"},
}


def read(data, request=REQUEST):
    """The requested columns as lists, with None for a missing cell."""
    chunk = concatenate(open_source(data).chunks(request))
    labels = {
        name: [[*column.names, None][code] for code in column.codes]
        for name, column in chunk.labels.items()
    }
    return labels | {
        name: [None if np.isnan(number) else number for number in column]
        for name, column in chunk.numbers.items()
    }


def text(rows=ROWS, header=HEADER, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return buffer.getvalue()


def changed(column, change):
    """The rows, with `change` applied to each cell of one column."""
    at = HEADER.index(column)
    return [[*row[:at], change(row[at]), *row[at + 1 :]] for row in ROWS]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


@contextlib.contextmanager
def as_if_large(block_bytes):
    """Read even a small file as a large one is: by Arrow, in several blocks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "ARROW_BYTES", 0)
        patch.setattr(delimited, "BLOCK_BYTES", block_bytes)
        yield
