"""No file is counted twice."""

import hashlib

import msgspec
import pandas as pd
import pytest

import bayeslab as bl
from bayeslab.data import Fingerprint, new_fingerprints, open_source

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


@pytest.mark.parametrize(("first", "second"), [(5, 5), (1, 1), (5, 9), (9, 5)])
def test_a_copy_in_one_glob_is_refused_unless_allowed(log, tmp_path, first, second):
    log("a.csv", range(first))
    log("b.csv", range(second))
    with pytest.raises(bl.DataError, match=r"\.csv repeats .*\.csv.*--allow-repeats"):
        bl.load(SPEC).fit(tmp_path / "*.csv")
    assert bl.load(SPEC).fit(tmp_path / "*.csv", allow_repeats=True).rows == first + second


def test_repeats_may_be_allowed_in_an_update_or_a_resume(log, tmp_path):
    path = log("a.csv", range(5))
    assert reloaded(path, tmp_path).update(path, allow_repeats=True).rows == 10
    assert bl.load(SPEC).fit(path, resume=tmp_path / "saved.json", allow_repeats=True).rows == 10


def test_a_file_that_only_begins_like_a_short_one_is_counted(log, tmp_path):
    assert reloaded(log("a.csv", [0]), tmp_path).update(log("b.csv", range(5))).rows == 6
    assert bl.load(SPEC).fit(tmp_path / "*.csv").rows == 6


def test_a_fingerprint_of_the_first_release_still_guards(tmp_path):
    (tmp_path / "b.csv").write_text("Day,faults\nMon,1.0\nTue,2\n")
    digest = hashlib.sha256(b"mon\t1\ntue\t2\n").hexdigest()
    old = msgspec.convert({"name": "a.csv", "rows": 2, "sha256": digest}, Fingerprint)
    with pytest.raises(bl.DataError, match=r"already counted .* as a\.csv"):
        new_fingerprints([("b.csv", open_source(tmp_path / "b.csv"))], ["faults"], [old])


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
