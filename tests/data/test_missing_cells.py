import pytest
from data.shop import SPEC, read

import bayeslab as bl
from bayeslab.data import Request

pytestmark = pytest.mark.usefixtures("either_parser")

GAPS = "town,bought,unit price\nBern,yes,10\nBern,,20\nBern,no,\n"


@pytest.mark.parametrize("cell", ["", " ", '""', "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL"])
def test_spellings_of_a_missing_cell(file, cell):
    path = file(f"a,b,c\nx,1.5,1\n{cell},{cell},2\n")
    assert read(path, Request({"a": None}, numbers=("b",))) == {"a": ["x", None], "b": [1.5, None]}


def test_more_spellings(file):
    request = Request({"a": None}, numbers=("b",), missing=("?", "-999"))
    found = read(file("a,b\n?,1\nx,?\n-999,-999.0\n"), request)
    assert found == {"a": [None, "x", None], "b": [1, None, None]}


def test_a_declared_state_is_not_missing(file):
    found = read(file("country,n\nNA,1\nZA,2\n,3\n"), Request({"country": ("NA", "ZA")}))
    assert found == {"country": ["NA", "ZA", None]}


def test_a_column_with_no_cell_at_all(file):
    assert read(file("a,b\n,1\n,2\n"), Request(numbers=("a",))) == {"a": [None, None]}


def test_with_one_column_an_empty_row_is_a_missing_cell(file):
    assert read(file("x\n1\n\n2\n\n\n"), Request(numbers=("x",))) == {"x": [1, None, 2]}


def test_a_missing_observation_drops_out_of_its_own_likelihood_only(file):
    posterior = bl.load(SPEC).fit(file(GAPS))
    assert posterior["theta[Bern]"].mean() == pytest.approx(2 / 4)
    assert posterior["mean"].mean() == pytest.approx((30 + 10 + 20) / 3)
    assert posterior.accumulated.statistics.missing == {"bought": 1, "unit price": 1}


def test_a_missing_parent_is_an_error(file):
    with pytest.raises(bl.DataError, match=r"row 5: column 'town' is missing.*incomplete_rows"):
        bl.load(SPEC).fit(file(GAPS + ",yes,99\n"))


def test_incomplete_rows_are_dropped_whole_and_counted(file):
    posterior = bl.load(SPEC | {"incomplete_rows": "drop"}).fit(file(GAPS + ",yes,99\n"))
    assert posterior["mean"].mean() == pytest.approx((30 + 10 + 20) / 3)
    assert (posterior.rows, posterior.accumulated.statistics.dropped) == (3, {"town": 1})
