import bz2
import datetime
import decimal
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data.shop import COLUMNS, EXPECTED, HEADER, ROWS, SPEC, read, text, workbook
from scipy import stats

import bayeslab as bl
from bayeslab.data import Matrix, Request

FRAMES = {
    "lists": lambda: COLUMNS,
    "arrays": lambda: {name: np.array(cells) for name, cells in COLUMNS.items()},
    "series": lambda: {name: pd.Series(cells) for name, cells in COLUMNS.items()},
    "matrix": lambda: Matrix(np.array(ROWS, dtype=object), HEADER),
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas objects": lambda: pd.DataFrame(COLUMNS, dtype=object),
    "pandas categories": lambda: pd.DataFrame(COLUMNS, dtype="category"),
    "pandas nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas on Arrow": lambda: pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
    "pandas index": lambda: pd.DataFrame(COLUMNS).set_index(["town", "visits"]),
    "pandas booleans": lambda: pd.DataFrame(EXPECTED).astype({"bought": bool}),
    "Polars": lambda: pl.DataFrame(COLUMNS),
    "Polars categories": lambda: pl.DataFrame(COLUMNS).cast({"town": pl.Categorical}),
    "Polars enum": lambda: pl.DataFrame(COLUMNS).cast({"bought": pl.Enum(["yes", "maybe", "no"])}),
    "Arrow": lambda: pa.table(COLUMNS),
    "Arrow batch": lambda: pa.record_batch(COLUMNS),
    "Arrow slices": lambda: pa.concat_tables([pa.table(COLUMNS)[:7], pa.table(COLUMNS)[7:]]),
}
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame(kind):
    assert read(FRAMES[kind]()) == EXPECTED


@pytest.mark.parametrize(
    "make",
    [dict, pd.DataFrame, lambda c: pd.DataFrame(c).convert_dtypes(), pl.DataFrame, pa.table],
)
@pytest.mark.parametrize("times", [1, 40])
def test_gaps_in_frames(make, times):
    columns = {"a": ["x", None, "y"], "b": [1, 2, None], "c": [None, True, False]}
    request = Request({"a": None, "b": None}, frozenset("c"), ("c",))
    expected = {"a": ["x", None, "y"], "b": ["1", "2", None], "c": [None, 1, 0]}
    found = read(make({name: cells * times for name, cells in columns.items()}), request)
    assert found == {name: cells * times for name, cells in expected.items()}


def test_typed_cells_get_the_labels_a_person_would_write(tmp_path):
    table = pa.table(
        {
            "day": [datetime.datetime(2024, 1, 5), datetime.datetime(2024, 1, 6)],
            "dose": pa.array([0.1, 2], pa.float32()),
            "id": [2**60, 2**60 + 1],
            "price": [decimal.Decimal("1.250"), None],
        }
    )
    pq.write_table(table, tmp_path / "t.parquet")
    for data in (table, tmp_path / "t.parquet"):
        assert read(data, Request(dict.fromkeys(["day", "dose", "id"]), numbers=("price",))) == {
            "day": ["2024-01-05", "2024-01-06"],
            "dose": ["0.1", "2"],
            "id": ["1152921504606846976", "1152921504606846977"],
            "price": [1.25, None],
        }


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_text(file, either_parser, suffix):
    assert read(file(PACKERS[suffix](text().encode()), f"shop.csv.{suffix}")) == EXPECTED


def test_a_zip_of_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "shop.zip", "w") as archive:
        archive.writestr("export/shop.csv", text())
        archive.writestr("__MACOSX/export/._shop.csv", "")
    assert read(tmp_path / "shop.zip") == EXPECTED
    with zipfile.ZipFile(tmp_path / "shop.zip", "a") as archive:
        archive.writestr("more.csv", text())
    with pytest.raises(bl.DataError, match="holds 2 files"):
        read(tmp_path / "shop.zip")


def test_parquet_in_several_row_groups(tmp_path):
    pq.write_table(pa.table(COLUMNS), tmp_path / "shop.parquet", row_group_size=4)
    assert read(tmp_path / "shop.parquet") == EXPECTED


def test_a_workbook_is_read_from_the_visible_sheet_that_fits(tmp_path):
    table = [["Shop export"], [], [None, *HEADER], *([None, *row] for row in ROWS)]
    book = workbook(notes=[["Read me"]], old=[HEADER, ROWS[0]], sales=table)
    book.save(tmp_path / "shop.xlsx")
    with pytest.raises(bl.DataError, match="several sheets that fit: old, sales"):
        read(tmp_path / "shop.xlsx")
    book["old"].sheet_state = "hidden"
    book.save(tmp_path / "shop.xlsx")
    assert read(tmp_path / "shop.xlsx") == EXPECTED


def test_a_cell_merged_down_belongs_to_each_row(tmp_path):
    book = workbook(sales=[HEADER, *ROWS])
    book["sales"].merge_cells("A3:A4")
    book.save(tmp_path / "shop.xlsx")
    assert read(tmp_path / "shop.xlsx") == EXPECTED


def test_a_glob_of_files_that_each_have_their_own_form(file, tmp_path):
    file(text(ROWS[:10]), "a.csv")
    file(text([], delimiter=";"), "b.csv")
    file(text([row[::-1] for row in ROWS[10:20]], HEADER[::-1], delimiter="\t"), "c.tsv")
    workbook(sales=[HEADER, *ROWS[20:]]).save(tmp_path / "d.xlsx")
    file("Excel's lock", "~$d.xlsx")
    file("hidden", ".DS_Store")
    assert read(tmp_path / "*") == EXPECTED


def test_a_name_with_brackets_is_not_a_glob(file):
    assert read(file(text(), "shop [final].csv")) == EXPECTED


def test_a_file_gives_the_posterior_of_its_rows(file):
    posterior = bl.load(SPEC).fit(file(text()))
    assert posterior["theta[Zürich]"].cdf(0.6) == pytest.approx(stats.beta(11, 6).cdf(0.6))
    assert posterior["mean"].mean() == pytest.approx(np.mean([30, *COLUMNS["unit price"]]))


def test_a_named_series_is_a_table_of_one_column():
    assert read(pd.Series([1.5, 2], name="x"), Request(numbers=("x",))) == {"x": [1.5, 2]}
