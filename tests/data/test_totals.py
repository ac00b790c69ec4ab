"""A row of totals is refused wherever it stands, and a mere coincidence is data."""

import pytest
from data.shop import read, workbook

import bayeslab as bl
from bayeslab.data import Request

pytestmark = pytest.mark.usefixtures("either_parser")

AMOUNT = Request(numbers=("amount",))
MANY = " ".join(f"shop{number},{number}" for number in range(1, 201))


def table(rows, header="shop,amount"):
    return "\n".join([header, *rows.split()]).replace("_", " ")


@pytest.mark.parametrize(
    ("rows", "number"),
    [
        ("north,10 south,12 east,11 ,33", 5),
        ("north,10 south,12 east,11 Total_sales,33", 5),
        ("All_shops_(total),33 north,10 south,12 east,11", 2),
        ("north,10 south,12 Subtotal,22 east,11", 4),
        ("north,10 south,12 ,22 east,11 ,11 ,33", 4),
        ("north,0.1 south,0.2 ,0.3 east,4", 4),
        ("north,10.33 south,10.33 east,10.33 Total_due,31.00", 5),
        (f"{MANY} ,20100 late,5", 202),
        (f"Grand_TOTAL,20100 {MANY}", 2),
        ("1851,10 1852,12 1853,11 ,33", 5),
        ("1851,10 1852,12 ,22 1853,11 1854,4 ,15", 4),
        ("north,10 south,12 NA,22", 4),
        (f"{MANY} NA,20100", 202),
    ],
    ids=range(13),
)
def test_a_total_is_refused(file, rows, number):
    with pytest.raises(bl.DataError, match=f"row {number} looks like a row of totals.*'shop'"):
        read(file(table(rows)), AMOUNT)


@pytest.mark.parametrize(
    "rows",
    [
        "a,1 b,2 c,3",
        "north,10 south,12 ,23",
        "north,10 south,0 ,10",
        "north,10 south,12 ,22 east,4 ,7 west,1",
        "north,10 south,12 Total_Recall,25 east,1",
        "north,10 south,12 Totally,22",
        "a,1 b,2 Total_knee,3 a,4 Total_knee,9 b,1 Total_knee,5",
        "1,1 2,2 3,3",
        "1851,1 1852,2 ,3 1854,4 ,9",
    ],
)
def test_a_coincidence_is_data(file, rows):
    amounts = [float(row.split(",")[1]) for row in rows.split()]
    assert read(file(table(rows)), AMOUNT) == {"amount": amounts}


def test_a_short_sum_in_only_one_column_is_data(file):
    path = file(table("a,1,7 b,2,5 ,3,6", "shop,amount,price"))
    assert read(path, Request(numbers=("amount", "price")))["amount"] == [1, 2, 3]


def test_a_total_may_average_another_column(file):
    path = file(table("a,10,2.5 b,25,3.5 c,7,3 ,42,3", "shop,amount,price"))
    with pytest.raises(bl.DataError, match="row 5 looks like a row of totals"):
        read(path, Request(numbers=("amount", "price")))


def test_a_total_is_no_label_unless_declared(file):
    path = file(table("partial,1 annular,2 total,3 partial,9"))
    with pytest.raises(bl.DataError, match="row 4 looks like a row of totals"):
        read(path, Request({"shop": None}))
    assert read(path, Request({"shop": ("partial", "annular", "total")}))["shop"][2] == "total"


def test_a_total_in_a_workbook(tmp_path):
    rows = [["shop", "amount"], ["north", 10], ["south", 12], [None, 22], ["east", 1]]
    workbook(sales=rows).save(tmp_path / "shop.xlsx")
    with pytest.raises(bl.DataError, match="sheet 'sales', row 4 looks like a row of totals"):
        read(tmp_path / "shop.xlsx", AMOUNT)
