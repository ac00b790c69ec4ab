"""Seeded property tests: any file gives a result or our own error, and never a wrong cell."""

import contextlib
import gzip
import io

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
MODELS = [bl.load(SPEC), bl.load({"naive_bayes": {"class": "a"}})]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("any")


def fit_or_refuse(path, content):
    path.write_bytes(content)
    for model in MODELS:
        with contextlib.suppress(bl.BayeslabError):
            assert model.fit(path).rows >= 0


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
def test_any_bytes(folder, content, suffix):
    fit_or_refuse(folder / f"any.{suffix}", content)


@seeded
@given(st.sampled_from(["", "a,b\n", "a;b\n", "a\n"]), scraps, st.sampled_from(["utf-8", "utf-16"]))
def test_any_text(folder, header, body, encoding):
    fit_or_refuse(folder / "any.csv", (header + body).encode(encoding))


@seeded
@given(st.sampled_from(list(SOUND)), st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_any_damage(folder, suffix, place, damage):
    content = bytearray(SOUND[suffix])
    start = int(place * len(content))
    content[start : start + len(damage)] = damage
    fit_or_refuse(folder / f"any.{suffix}", content)


def outcome(path, request):
    try:
        return read(path, request)
    except bl.DataError:
        return "refused"


@settings(seeded, max_examples=250)
@given(scraps, st.integers(60, 120), st.booleans())
def test_large_and_small_files_are_read_alike(folder, body, block_bytes, as_numbers):
    path = folder / "alike.csv"
    path.write_bytes(("a,b\n" + "x,0.5\n" * 120 + body).encode())
    request = Request({"a": None}, numbers=("b",)) if as_numbers else Request(dict.fromkeys("ab"))
    small = outcome(path, request)
    with as_if_large(block_bytes):
        assert outcome(path, request) == small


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
