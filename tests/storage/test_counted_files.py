"""No file is counted twice."""

import pandas as pd
import pytest

import bayeslab as bl

SPEC = {"parameters": {"rate": "Gamma(1, 1)"}, "observed": {"faults": "Poisson(rate)"}}
WRITERS = {
    ".csv": "to_csv",
    ".gz": "to_csv",
    ".xlsx": "to_excel",
    ".parquet": "to_parquet",
}


@pytest.fixture
def log(tmp_path):
    """Writes the rows of some days, each of which had one fault."""

    def save(name, days):
        path = tmp_path / name
        frame = pd.DataFrame({"day": list(days), "faults": 1, "note": "Checked", "hours": 7.5})
        getattr(frame, WRITERS[path.suffix])(path, index=False)
        return path

    return save


def reloaded(data, folder, spec=SPEC):
    bl.load(spec).fit(data).save(folder / "saved.json")
    return bl.load_posterior(folder / "saved.json")


@pytest.mark.parametrize("name", ["copy.csv", "copy.csv.gz", "copy.xlsx", "copy.parquet"])
def test_a_copy_is_refused_in_any_format(log, tmp_path, name):
    posterior = reloaded(log("log.csv", range(5)), tmp_path)
    with pytest.raises(bl.DataError, match=f"{name} is already counted .* as log.csv"):
        posterior.update(log(name, range(5)))


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_that_has_grown_is_refused(log, tmp_path, suffix):
    posterior = reloaded(log(f"log{suffix}", range(5)), tmp_path)
    with pytest.raises(bl.DataError, match=r"already counted.*first 5 rows.*only the new rows"):
        posterior.update(log(f"log{suffix}", range(9)))


def test_a_long_file_that_has_grown_is_refused(log, tmp_path):
    posterior = reloaded(log("log.csv", range(20_000)), tmp_path)
    with pytest.raises(bl.DataError, match="already counted"):
        posterior.update(log("log.csv", range(20_001)))


def test_a_counted_file_in_a_glob_is_refused(log, tmp_path):
    posterior = reloaded(log("b.csv", range(5)), tmp_path).update(log("c.csv", range(5, 9)))
    log("a.csv", range(9, 12))
    (tmp_path / "b.csv").unlink()
    with pytest.raises(bl.DataError, match=r"c\.csv is already counted"):
        posterior.update(tmp_path / "*.csv")


def test_new_rows_under_an_old_name_are_counted(log, tmp_path):
    posterior = reloaded(log("today.csv", range(5)), tmp_path)
    assert posterior.update(log("today.csv", range(5, 10))).rows == 10


def test_a_file_with_no_rows_may_come_again(log, tmp_path):
    posterior = reloaded(log("a.csv", range(5)), tmp_path)
    assert posterior.update(log("none.csv", [])).update(log("none.csv", [])).rows == 5


def test_a_frame_is_always_counted():
    rows = {"faults": [1]}
    assert bl.load(SPEC).fit(rows).update(rows).rows == 2


def test_the_data_in_a_spec_is_counted_once(tmp_path):
    reloaded(None, tmp_path, SPEC | {"data": {"faults": [1, 2]}})
    for faults in ([1, 2], [1, 2, 3]):
        with pytest.raises(bl.DataError, match="the data in the spec is already counted"):
            bl.load(SPEC | {"data": {"faults": faults}}).fit(resume=tmp_path / "saved.json")
