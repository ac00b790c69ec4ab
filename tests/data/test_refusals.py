"""Bad data gets one message, which names the file, the row and the column."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data.shop import COLUMNS, HEADER, ROWS, SPEC, as_if_large, read, text, workbook

import bayeslab as bl
from bayeslab.common import limits
from bayeslab.data import Request, excel

BAD_CELLS = [
    ("unit price", "twelve", "'twelve' is not a number"),
    ("unit price", "$12", r"'\$12' is not a number"),
    ("unit price", "#DIV/0!", "'#DIV/0!' is not a number"),
    ("unit price", "inf", "the number is infinite"),
    ("visits", "1e999", "the number is infinite"),
    ("town", "Zurich", "'Zurich' is not a known state. Did you mean 'Zürich'"),
    ("bought", "maybe", "'maybe' is not 0/1"),
]


def spoilt(column, cell):
    """The rows, the 25th of which is bad."""
    rows = [list(row) for row in ROWS]
    rows[24][HEADER.index(column)] = cell
    return rows


@pytest.mark.parametrize(("column", "cell", "cause"), BAD_CELLS)
def test_a_bad_cell_in_text(file, either_parser, column, cell, cause):
    path = file("A title\n\n" + text([[], *spoilt(column, cell)]))
    with pytest.raises(bl.DataError, match=f"shop.csv, row 29, column '{column}': {cause}"):
        read(path)


@pytest.mark.parametrize(("column", "cell", "cause"), BAD_CELLS)
def test_a_bad_cell_in_a_workbook(tmp_path, column, cell, cause):
    workbook(sales=[[], HEADER, *spoilt(column, cell)]).save(tmp_path / "shop.xlsx")
    with pytest.raises(bl.DataError, match=f"sheet 'sales', row 27, column '{column}': {cause}"):
        read(tmp_path / "shop.xlsx")


def test_a_bad_cell_in_a_frame_or_parquet(tmp_path):
    frame = pd.DataFrame(spoilt("town", "Bern"), columns=HEADER)
    frame.to_parquet(tmp_path / "shop.parquet", row_group_size=7)
    for data, name in ((frame, "the data"), (tmp_path / "shop.parquet", "shop.parquet")):
        with pytest.raises(bl.DataError, match=f"{name}, row 25, column 'town'"):
            read(data)


def test_a_bad_cell_in_a_glob_names_its_own_file(file, tmp_path):
    file(text(), "a.csv")
    file(text(spoilt("visits", "x")), "b.csv")
    with pytest.raises(bl.DataError, match=r"b\.csv, row 26, column 'visits'"):
        read(tmp_path / "*.csv")


def test_a_cell_that_the_likelihood_forbids(file, either_parser):
    model = bl.load(
        {"parameters": {"rate": "Gamma(1, 1)"}, "observed": {"visits": "Poisson(rate)"}}
    )
    with pytest.raises(bl.DataError, match=r"shop\.csv, row 26: column 'visits' is -2"):
        model.fit(file(text(spoilt("visits", -2))))


@pytest.mark.parametrize(
    "cells",
    [
        [f"${number % 25}" for number in range(50)],
        [f"{number % 25} mm" for number in range(50)],
        ["about 2", *[1.5, 2.5, 3.5, 4] * 5],
    ],
)
def test_spoilt_measurements_do_not_become_categories(cells):
    with pytest.raises(bl.DataError, match=r"row 1, column 'x': .* is not a number"):
        bl.load({"naive_bayes": {"class": "y"}}).fit({"x": cells, "y": ["a"] * len(cells)})


@pytest.mark.parametrize("cell", ["#N/A", "#CALC!", "#FIELD!", "#WERT!", "Err:502"])
@pytest.mark.parametrize("wanted", [Request({"x": None}), Request(texts=("x",))])
def test_a_spreadsheet_error_is_no_label_and_no_word(file, cell, wanted):
    with pytest.raises(bl.DataError, match=f"row 3, column 'x': '{cell}' is a spreadsheet error"):
        read(file(f"x\na\n{cell}\n"), wanted)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text([*ROWS, ["Zürich", "yes"], *ROWS]), "row 32: expected 4 cells.*found 2"),
        (text([*ROWS, [*ROWS[0], 5], *ROWS]), "row 32: expected 4 cells.*found 5"),
        (text() + text(), "row 32: the header is repeated"),
        (text() + "\ufeff" + text(), "row 32: the header is repeated"),
        (text() + '"Zürich,yes,1,2\n' + text(), "row 32: a double quote opens a cell"),
        (text([*ROWS, ["Total", "", 9.5, 7]]), "row 32: 'Total' looks like a row of totals"),
        (
            text([*ROWS, [], ["Source: till", "", "", ""]]),
            "row 33: 'Source: till' looks like a note",
        ),
        (text().replace("visits", "visit"), "no column 'visits'. Did you mean 'visit'"),
        ("", "is empty"),
        (bytes(range(256)), "is not text"),
    ],
    ids=range(10),
)
def test_a_broken_table(file, either_parser, content, message):
    with pytest.raises(bl.DataError, match=message):
        read(file(content), Request(dict.fromkeys(HEADER)))


def test_a_row_of_means_is_refused_but_average_may_be_a_label(file):
    path = file("rating,votes\ngood,4\npoor,2\naverage,3\n")
    assert read(path, Request({"rating": None}, numbers=("votes",)))["votes"] == [4, 2, 3]
    with pytest.raises(bl.DataError, match="row 4: 'average' looks like a row of totals"):
        read(path, Request(numbers=("votes",)))


def test_total_is_a_label_once_declared(file):
    path = file("eclipse,minutes\npartial,40\ntotal,3\n")
    assert read(path, Request({"eclipse": ("partial", "total")})) == {
        "eclipse": ["partial", "total"]
    }


def test_text_whose_encoding_changes_midway(file):
    with as_if_large(300), pytest.raises(bl.DataError, match="one encoding throughout"):
        read(file(text().encode() + "Zürich,no,1,2\n".encode("cp1252")))


@pytest.mark.parametrize("name", ["shop.csv.gz", "shop.xlsx", "shop.parquet"])
def test_a_file_that_is_cut_short(file, tmp_path, name):
    file(gzip.compress(text().encode()), "shop.csv.gz")
    workbook(sales=[HEADER, *ROWS]).save(tmp_path / "shop.xlsx")
    pq.write_table(pa.table(COLUMNS), tmp_path / "shop.parquet")
    path = file((tmp_path / name).read_bytes()[:-30], name)
    with pytest.raises(bl.DataError, match=f"{name}: .*cut short"):
        bl.load(SPEC).fit(path)


def test_paths_that_give_no_table(file, tmp_path):
    path = file(text())
    for data, message in [
        (tmp_path / "shpo.csv", r"no file .*Did you mean .*shop\.csv"),
        (tmp_path / "*.tsv", "No file matches"),
        (tmp_path, r"is a folder.*\*\.csv"),
        ([path, tmp_path / "*.csv"], "among the data files 2 times"),
    ]:
        with pytest.raises(bl.DataError, match=message):
            read(data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (3, "Cannot read data of type int"),
        ({"town": ["Bern"], "bought": [1, 0]}, "'town' has 1 values but 'bought' has 2"),
        ({"town": "Bern"}, "column 'town' must be a list"),
        (COLUMNS | {"town": [["Bern"]] * 30}, "row 1, column 'town': the cell holds a list"),
    ],
)
def test_objects_that_are_no_table(data, message):
    with pytest.raises(bl.DataError, match=message):
        read(data)


def test_an_identifier_as_an_index_is_refused_before_the_rest_is_read(file):
    rows = "".join(f"u{number},1\n" for number in range(limits.STATES + 50_000))
    path = file(f"id,y\n{rows}a broken row\n")
    model = bl.load({"parameters": {"p[id]": "Beta(1, 1)"}, "observed": {"y": "Bernoulli(p[id])"}})
    with as_if_large(200_000), pytest.raises(bl.LimitError, match=r"'id' has .* an identifier"):
        model.fit(path)


def test_an_identifier_is_no_feature():
    data = {"name": [f"n{number}" for number in range(20)], "y": [0, 1] * 10}
    with pytest.raises(bl.DataError, match="'name' looks like an identifier"):
        bl.load({"naive_bayes": {"class": "y"}}).fit(data)


def test_too_many_cells():
    spec = {"parameters": {"p[a, b, c]": "Beta(1, 1)"}, "observed": {"y": "Bernoulli(p[a, b, c])"}}
    data = dict.fromkeys("abc", np.arange(2000)) | {"y": np.ones(2000)}
    with pytest.raises(bl.LimitError, match="8,000,000,000 cells"):
        bl.load(spec).fit(data)


def test_an_endless_line(file):
    with pytest.raises(bl.LimitError, match="has a line of"):
        read(file(gzip.compress(b"x" * 3 * limits.LINE_BYTES, 1), "shop.csv.gz"))


@pytest.mark.parametrize(
    ("cell", "span"),
    [("XFD1048576", "17,179,869,184"), ("CV1000000", "100,000,000"), ("T1000000", "20,000,000")],
)
def test_a_sheet_with_a_cell_far_away_is_never_loaded(tmp_path, monkeypatch, cell, span):
    monkeypatch.setattr(excel, "_loaded", None)
    book = workbook(sales=[HEADER, *ROWS])
    book["sales"][cell] = "x"
    book.save(tmp_path / "shop.xlsx")
    with pytest.raises(bl.LimitError, match=f"sheet 'sales' spans {span} cells"):
        read(tmp_path / "shop.xlsx")


def test_a_far_cell_that_is_hidden_or_only_formatted_does_no_harm(tmp_path):
    book = workbook(notes=[["a"]], sales=[HEADER, *ROWS])
    book["notes"]["XFD1048576"] = "x"
    book["notes"].sheet_state, book.active = "hidden", 1
    book["sales"]["XFD1048576"].number_format = "0.00"
    book.save(tmp_path / "shop.xlsx")
    assert read(tmp_path / "shop.xlsx")["town"] == COLUMNS["town"]


def test_an_open_document_sheet_with_a_cell_far_away(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    content = f"""<office:document-content
      xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
      xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0">
      <table:table table:name="sales">
        <table:table-row>{cell}</table:table-row>
        <table:table-row table:number-rows-repeated="999998"><table:table-cell/></table:table-row>
        <table:table-row>
          <table:table-cell table:number-columns-repeated="99"/>{cell}
        </table:table-row>
      </table:table></office:document-content>"""
    with zipfile.ZipFile(tmp_path / "shop.ods", "w") as archive:
        archive.writestr("content.xml", content)
    with pytest.raises(bl.LimitError, match="sheet 'sales' spans 100,000,000 cells"):
        read(tmp_path / "shop.ods")
