"""Seeded property tests: any file gives a result or our own error, and never a wrong cell."""

import contextlib
import gzip
import io
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data.shop import COLUMNS, HEADER, ROWS, SPEC, as_if_large, read, text, workbook
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeslab as bl
from bayeslab.data import Request

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

PIECES = [
    *',,,;\t"" \r\n\n\n.-\0é\ufeff\xa0', "\r\n", "a", "b", "1", "25", "1.5", "1,234", "NA", "nan",
    "inf", "1e400", "Total", "a,b\n", "x,2\n", "y,3.5\n", "y,3.5\n" * 5, '"x","4"\n', "sep=;\n",
]  # fmt: skip
scraps = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
SHOP, CLASSIFIER = bl.load(SPEC), bl.load({"naive_bayes": {"class": "a"}})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("any")


def fitted_rows(model, path):
    """The rows counted, or None if the file is refused."""
    try:
        return model.fit(path).rows
    except bl.BayeslabError:
        return None


def sound_files():
    sheet, table = io.BytesIO(), io.BytesIO()
    workbook(sales=[HEADER, *ROWS]).save(sheet)
    pq.write_table(pa.table(COLUMNS), table)
    return {
        "csv": text().encode(),
        "txt": text().encode("utf-16"),
        "gz": gzip.compress(text().encode(), mtime=0),
        "xlsx": sheet.getvalue(),
        "parquet": table.getvalue(),
    }


SOUND = sound_files()


@seeded
@given(st.binary(max_size=200), st.sampled_from([*SOUND, "zip", "zst", "xz", "xls", "ods"]))
def test_bytes_that_are_no_table_are_refused_by_name(folder, content, suffix):
    path = folder / f"any.{suffix}"
    path.write_bytes(content)
    with pytest.raises(bl.DataError, match=re.escape(path.name)):
        SHOP.fit(path)


@pytest.mark.parametrize("header", ["", "a,b\n", "a;b\n", "a\n"])
def test_any_text_gives_no_more_rows_than_it_has_lines(folder, header):
    path, counts = folder / "any.csv", []
    start = header + header.replace("a", "x").replace("b", "2")

    @settings(seeded, max_examples=50)
    @given(scraps, st.sampled_from(["utf-8", "utf-16"]))
    def fit(body, encoding):
        path.write_bytes((start + body).encode(encoding))
        counts.append(fitted_rows(CLASSIFIER, path))
        assert counts[-1] is None or counts[-1] < len((start + body).splitlines())

    fit()
    assert any(counts) or not header


@pytest.mark.parametrize("suffix", SOUND)
def test_damage_is_refused_or_costs_only_the_rows_that_it_touches(folder, suffix):
    path = folder / f"any.{suffix}"
    path.write_bytes(SOUND[suffix])
    assert fitted_rows(SHOP, path) == len(ROWS)

    @settings(seeded, max_examples=30)
    @given(st.integers(0, len(SOUND[suffix])), st.binary(min_size=1, max_size=4))
    def fit(start, damage):
        content = bytearray(SOUND[suffix])
        content[start : start + len(damage)] = damage
        path.write_bytes(content)
        rows = fitted_rows(SHOP, path)
        assert rows is None or abs(rows - len(ROWS)) <= 1

    fit()


def cells_or_none(path, request):
    try:
        return read(path, request)
    except bl.DataError:
        return None


@pytest.mark.parametrize(
    "wanted", [Request({"a": None}, numbers=("b",)), Request(dict.fromkeys("ab"))]
)
def test_large_and_small_files_are_read_alike(folder, wanted):
    path, lengths = folder / "alike.csv", set()

    @settings(seeded, max_examples=125)
    @given(scraps, st.integers(60, 120))
    def compare(body, block_bytes):
        path.write_bytes(("a,b\n" + "x,0.5\n" * 120 + body).encode())
        small = cells_or_none(path, wanted)
        with as_if_large(block_bytes):
            assert cells_or_none(path, wanted) == small
        lengths.add(len(small["a"]) if small else 0)

    compare()
    assert max(lengths) > 120, "no file with rows among its scraps was read"


labels = st.text('xyé ,;"\n\t', max_size=6).map(lambda middle: f"<{middle}>")
numbers = st.floats(allow_nan=False, allow_infinity=False)


@seeded
@given(st.lists(st.tuples(labels, numbers), min_size=1), st.sampled_from(",;\t"), st.booleans())
def test_what_is_written_is_read_back(folder, rows, separator, is_large):
    if separator == "\t":
        # The lines of a cell that holds tabs too would look like rows.
        rows = [(a.replace("\t", "") if "\n" in a else a, b) for a, b in rows]
    rows = [("<>", 0.5), *rows]
    path = folder / "back.csv"
    path.write_bytes(text(rows, ["a", "b"], delimiter=separator).encode())
    with as_if_large(64) if is_large else contextlib.nullcontext():
        found = read(path, Request({"a": None}, numbers=("b",)))
    assert list(zip(found["a"], found["b"], strict=True)) == rows
