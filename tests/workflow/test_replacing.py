"""A save loses nothing that its file held."""

import subprocess
import sys
from pathlib import Path

import pytest

import bayeslab as bl

COIN = {"parameters": {"p": "Beta(1, 1)"}, "observed": {"toss": "Bernoulli(p)"}}
ROWS = {"toss": [1, 1, 0]}


@pytest.fixture
def path(tmp_path):
    bl.load(COIN).fit(ROWS).save(tmp_path / "saved.json")
    return tmp_path / "saved.json"


@pytest.mark.parametrize(
    ("change", "tosses", "message"),
    [
        ({}, [1], "its posterior of 3 rows"),
        ({}, [0, 0, 1], "its posterior of 3 rows"),
        ({}, [0] * 9, "its posterior of 3 rows"),
        ({"parameters": {"p": "Beta(5, 5)"}}, ROWS["toss"], "another model"),
    ],
)
def test_other_rows_or_another_model_need_overwrite(path, change, tosses, message):
    before, posterior = path.read_bytes(), bl.load(COIN | change).fit({"toss": tosses})
    with pytest.raises(bl.DataError, match=f"{message}.*--overwrite"):
        posterior.save(path)
    assert path.read_bytes() == before
    posterior.save(path, overwrite=True)
    assert bl.load_posterior(path).log_evidence == posterior.log_evidence


def test_the_same_counts_from_another_file_are_other_rows(write, tmp_path):
    bl.load(COIN).fit(write("day,toss\nMon,1\n", "a.csv")).save(tmp_path / "saved.json")
    with pytest.raises(bl.DataError, match="its posterior of 1 row,"):
        bl.load(COIN).fit(write("day,toss\nTue,1\n", "b.csv")).save(tmp_path / "saved.json")


def test_the_same_fit_may_be_saved_again(path):
    bl.load(COIN | {"title": "Renamed"}).fit(ROWS).save(path)
    before = path.read_bytes()
    bl.load_posterior(path).save(path)
    assert path.read_bytes() == before
    assert bl.load_posterior(path).title == "Renamed"


def test_a_posterior_that_grew_from_the_file_may_replace_it(path):
    posterior = bl.load(COIN).fit(ROWS)
    for rows in (9, 15):
        posterior = posterior.update(ROWS).update(ROWS)
        posterior.save(path)
        assert bl.load_posterior(path).rows == rows
    other, changed = path.with_name("other.json"), COIN | {"parameters": {"p": "Beta(5, 5)"}}
    bl.load(changed).fit(ROWS, resume=path).save(other)
    bl.load_posterior(other).update(ROWS).save(path)
    assert bl.load_posterior(path)["p"].mean() == pytest.approx((5 + 14) / (10 + 21))


def test_a_version_1_file_may_grow_in_place(tmp_path):
    path = tmp_path / "saved.json"
    path.write_bytes(Path(__file__).with_name("version_1.json").read_bytes())
    more = {"site": ["east"], "won": [1], "x": [1], "top": [9], "text": ["green"]}
    bl.load_posterior(path).update(more).save(path)
    assert bl.load_posterior(path)["p[red]"].mean() == pytest.approx(4 / 8)


def test_rows_that_another_process_added_meanwhile_are_kept(path):
    early = bl.load_posterior(path)
    bl.load_posterior(path).update(ROWS).save(path)
    with pytest.raises(bl.DataError, match="its posterior of 6 rows"):
        early.update({"toss": [0] * 5}).save(path)


def test_commands_that_resume_one_file_take_turns(path, write):
    spec = write("parameters: {p: 'Beta(1, 1)'}\nobserved: {toss: Bernoulli(p)}\n")
    command = [sys.executable, "-m", "bayeslab", "fit", spec, "--resume", path, "--save", path]
    files = [write(f"day,toss\n{day},1\n", f"{day}.csv") for day in range(3)]
    runs = [subprocess.Popen([*command, "--data", f], stdout=subprocess.DEVNULL) for f in files]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert bl.load_posterior(path).rows == 6
    assert not list(path.parent.glob(".*"))
