"""A file as Excel, R or a person saves it gives the clean file's cells."""

import csv
import unicodedata

import pandas as pd
import pytest
from data.shop import COLUMNS, EXPECTED, HEADER, ROWS, changed, read, text

import bayeslab as bl
from bayeslab.data import Request

pytestmark = pytest.mark.usefixtures("either_parser")

GERMAN = str.maketrans(",.", ".,")
NUMBERED = [[str(number), *row] for number, row in enumerate(ROWS, 1)]
FORMS = {
    "clean": text(),
    "byte-order mark": text().encode("utf-8-sig"),
    "Windows text": text().encode("cp1252"),
    "UTF-16 with tabs": text(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16, big end first": ("\ufeff" + text()).encode("utf-16-be"),
    "accents apart": unicodedata.normalize("NFD", text()),
    "Windows line ends": text(lineterminator="\r\n"),
    "old Mac line ends": text(lineterminator="\r"),
    "doubled line ends": text(lineterminator="\r\r\n"),
    "no last line end": text().rstrip(),
    "DOS end of file": text() + "\x1a",
    "bars": text(delimiter="|"),
    "semicolons": text(delimiter=";"),
    "a stated separator": "sep=;\n" + text(delimiter=";"),
    "decimal commas": text(delimiter=";").replace(".", ","),
    "quoted decimal commas": text(changed("unit price", lambda x: str(x).replace(".", ","))),
    "thousands commas": text(changed("visits", "{:,}".format)),
    "thousands spaces": text(changed("visits", lambda n: f"{n:,}".replace(",", "\xa0"))),
    "thousands points": text(
        [[t, b, f"{x:,}".translate(GERMAN), f"{n:,}".translate(GERMAN)] for t, b, x, n in ROWS],
        delimiter=";",
    ),
    "exponents": text(changed("unit price", "{:.6E}".format)),
    "a typeset minus": text().replace("-", "\u2212"),
    "whole numbers with a point": text(changed("visits", float)),
    "a title": "Shop export,,,\n,,,\n" + text(),
    "a narrow title": "Shop export, by town\nWeek 12\n\n" + text(),
    "a title that names a column": "town,all\n\n" + text(),
    "empty rows": text([[], *ROWS[:9], [], ["", "", "", ""], [" "], *ROWS[9:], [], []]),
    "spaces after separators": text().replace(",", ", "),
    "spaces around cells": text().replace(",", " \xa0, "),
    "spaces before quotes": text(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "a trailing separator": text(lineterminator=",\n"),
    "upper case": text().upper(),
    "TRUE and FALSE": text(changed("bought", {"yes": "TRUE", "no": "FALSE"}.get)),
    "1.0 and 0.0": text(changed("bought", {"yes": 1.0, "no": 0.0}.get)),
    "pandas' index": pd.DataFrame(COLUMNS).to_csv(),
    "R's write.csv": text(NUMBERED, ["", *HEADER], quoting=csv.QUOTE_NONNUMERIC),
    "R's write.table": text(NUMBERED, delimiter=" ", quoting=csv.QUOTE_NONNUMERIC),
    "line breaks in a cell": text([[*row, 'a,\n"b"\n\nc'] for row in ROWS], [*HEADER, "note"]),
    "unneeded twin columns": text([[*row, 1, 2] for row in ROWS], [*HEADER, "x", "x"]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_messy_file_reads_as_the_clean_one(file, form):
    assert read(file(FORMS[form])) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(file, encoding):
    towns = ["Bern"] * 500 + ["Zürich"]
    path = file("\n".join(["town", *towns]).encode(encoding))
    assert read(path, Request({"town": None})) == {"town": towns}


@pytest.mark.parametrize("label", ["≥5", "✓", "µg/m³", "東京", "Москва", "😀"])
def test_utf8_is_never_taken_for_windows_text(file, label):
    assert read(file(f"x\n{label}\nno\n"), Request({"x": None})) == {"x": [label, "no"]}


def test_labels_stay_as_written(file):
    labels = ["01", "1e3", "None", "Na", "no", "1.50", "2024-01-05"]
    assert read(file("\n".join(["x", *labels])), Request({"x": None})) == {"x": labels}


@pytest.mark.parametrize(
    ("content", "numbers"),
    [
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("x\n1.234\n2.500\n", [1.234, 2.5]),
        ("x;y\n1,234;a\n2,5;b\n", [1.234, 2.5]),
        ('x\n"1,234"\n"1,234,567"\n', [1234, 1234567]),
        ("x\n1.200\n2.050\n3\n", [1.2, 2.05, 3]),
        ("x\n950\n1.200\n0.125\n", [950, 1.2, 0.125]),
        ("x\n100\n" + "1.125\n" * 200 + "2.5\n", [100, *[1.125] * 200, 2.5]),
        ('x\n1.5\n"1,234"\n"2,000.5"\n', [1.5, 1234, 2000.5]),
    ],
)
def test_other_numbers_settle_what_a_mark_means(file, content, numbers):
    assert read(file(content), Request(numbers=("x",))) == {"x": numbers}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('x,y\n7,a\n"1,234",b\n', r"row 3, column 'x': '1,234' is ambiguous.*1234 or 1\.234"),
        ("x\n1,234\n2,500\n", "row 2, column 'x': '1,234' is ambiguous"),
        ("x;y\n1.234;a\n", r"row 2, column 'x': '1\.234' is ambiguous"),
        ('x,y\n1.5,a\n"1,234",b\n', r"row 3, column 'x': '1,234' is ambiguous"),
        ("x;y\n1,5;a\n1.234;b\n", r"row 3, column 'x': '1\.234' is ambiguous.*1234 or 1,234"),
        ("x;y\n1.5;a\n2,5;b\n", "row 3, column 'x': '2,5' does not fit.*decimal point"),
        ("x\ty\n950\ta\n1.200\tb\n", r"row 3, column 'x': '1\.200' is ambiguous.*1200"),
        ("x,y\n12.500,0.5\n-980,1.5\n", r"row 2, column 'x': '12\.500' is ambiguous"),
        ("x\n" + "950\n" * 200 + "1.200\n", r"row 202, column 'x': '1\.200' is ambiguous"),
        ("x\n" + "1.200\n" * 200 + "950\n", r"'1\.200' is ambiguous"),
        ("x,y,x\n1,2,3\n", r"2 columns named 'x' \(columns 1, 3\)"),
        ("X,y, X\n1,2,3\n", "2 columns named 'x'"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_cause(file, content, message):
    with pytest.raises(bl.DataError, match=message):
        read(file(content), Request(numbers=("x",)))


@pytest.mark.parametrize(
    ("content", "number"), [("x;y\n1,234;0,5\n", 1.234), ('x,y\n"1,234",0.5\n', 1234)]
)
def test_only_a_column_in_use_settles_what_a_mark_means(file, content, number):
    assert read(file(content), Request(numbers=("x", "y")))["x"] == [number]
    with pytest.raises(bl.DataError, match="'1,234' is ambiguous"):
        read(file(content), Request(numbers=("x",)))


@pytest.mark.parametrize("separator", "\t|")
def test_a_stray_quote_swallows_no_rows(file, separator):
    content = 'y,x\na,hello\nb,"free\na,lunch\nb,now"\na,bye\n'.replace(",", separator)
    with pytest.raises(bl.DataError, match=r"row 3: a double quote .* over 3 lines"):
        read(file(content), Request({"y": None}))


def test_a_cell_of_a_tsv_may_have_line_breaks(file):
    path = file('y\tx\na\t"two\nlines"\nb\tone\n')
    assert read(path, Request({"x": None})) == {"x": ["two\nlines", "one"]}


def test_words_are_never_ambiguous():
    spec = {"parameters": {"p": "Dirichlet(1)"}, "observed": {"text": "Words(p)"}}
    posterior = bl.load(spec).fit({"text": ["Maße, Masse, Masse"]})
    assert posterior["p[masse]"].mean() == pytest.approx(3 / 5)


@pytest.mark.parametrize(("first", "second"), [("Aa", "aa"), ("1", "1.0"), ("a", "a.")])
def test_two_spellings_of_an_undeclared_label_are_ambiguous(file, first, second):
    spec = {"parameters": {"p": "Dirichlet(1)"}, "observed": {"x": "Categorical(p)"}}
    path = file(f"x\n{first}\n{second}\nb\n")
    with pytest.raises(bl.DataError, match=f"both '{first}' and '{second}'.*states"):
        bl.load(spec).fit(path)
    as_one = bl.load(spec | {"states": {"x": [first, "b"]}}).fit(path)
    assert as_one[f"p[{first}]"].mean() == pytest.approx(3 / 5)
    as_two = bl.load(spec | {"states": {"x": [first, second, "b"]}}).fit(path)
    assert as_two[f"p[{first}]"].mean() == pytest.approx(2 / 6)
