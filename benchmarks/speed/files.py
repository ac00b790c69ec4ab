"""Naive Bayes from files, as whole processes, beside pandas and scikit-learn."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks.speed.timing import BAYESLAB, Command, Row, peak_megabytes, run, seconds

ROWS = 2_000_000
COLUMNS = 23
PEER = "pandas, OrdinalEncoder, CategoricalNB"
PEER_READING = """
import sys
import pandas as pd
from sklearn.naive_bayes import CategoricalNB
from sklearn.preprocessing import OrdinalEncoder

path, *output = sys.argv[1:]
read = {"parquet": pd.read_parquet, "xlsx": lambda p: pd.read_excel(p, engine="calamine")}
frame = read.get(path.split(".")[-1], pd.read_csv)(path)
target = frame.pop("class")
codes = OrdinalEncoder().fit_transform(frame)
"""
PEER_SCRIPT = f"""{PEER_READING}
classifier = CategoricalNB().fit(codes, target)
if output:
    pd.DataFrame(classifier.predict_proba(codes)).to_csv(*output, index=False)
"""
PEER_FOLDS = f"""{PEER_READING}
from sklearn.model_selection import KFold, cross_validate

folds = KFold(10, shuffle=True, random_state=1)
cross_validate(CategoricalNB(), codes, target, cv=folds, scoring=("accuracy", "neg_log_loss"))
"""


def rows(scratch: Path) -> Iterator[Row]:
    spec = scratch / "spec.yaml"
    spec.write_text("naive_bayes: {class: class}\n")
    table = _letters(ROWS, COLUMNS)
    plain = _write_csv(table, scratch / "rows.csv")
    run(_fit(spec, plain))

    first = _beside_peer("CSV, 2 million rows by 23", spec, plain)
    yield first
    yield _ten_times_the_rows(spec, table, first.ours)

    pq.write_table(table, scratch / "rows.parquet")
    yield _beside_peer("the same, as Parquet", spec, scratch / "rows.parquet")
    table[:20_000].to_pandas().to_excel(scratch / "rows.xlsx", index=False)
    yield _beside_peer("Excel, 20,000 rows by 23", spec, scratch / "rows.xlsx")
    yield _prediction(spec, plain)

    narrow, wide = (_write_csv(_letters(10_000, n), scratch / f"{n}.csv") for n in (200, 2000))
    yield _beside_peer("CSV, 10,000 rows by 2,000", spec, wide)
    yield _evaluation("10 folds of 10,000 rows by 200", spec, narrow)
    yield _evaluation("10 folds of 10,000 rows by 2,000", spec, wide)


def _letters(size: int, columns: int) -> pa.Table:
    """A class of two letters, and features of two to eleven, as in the mushroom data."""
    rng, letters = np.random.default_rng(0), pa.array(list("abcdefghijk"))
    names = ["class", *(f"feature_{number}" for number in range(1, columns))]
    cells = [letters.take(rng.integers(0, 2 + at % 10, size)) for at in range(columns)]
    return pa.table(cells, names=names)


def _write_csv(table: pa.Table, path: Path, times: int = 1) -> Path:
    options = csv.WriteOptions(quoting_style="none")
    with csv.CSVWriter(path, table.schema, write_options=options) as writer:
        for _ in range(times):
            writer.write(table)
    return path


def _fit(spec: Path, data: Path) -> Command:
    return [*BAYESLAB, "fit", spec, "--data", data, "--json"]


def _timed(command: Command) -> float:
    return seconds(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True))


def _row(task: str, ours: Command, peer: str, theirs: float) -> Row:
    return Row(task, _timed(ours), peer, theirs, f"{peak_megabytes(ours):.0f} MB")


def _beside_peer(task: str, spec: Path, data: Path) -> Row:
    return _row(task, _fit(spec, data), PEER, _timed([sys.executable, "-c", PEER_SCRIPT, data]))


def _ten_times_the_rows(spec: Path, table: pa.Table, seconds_for_one: float) -> Row:
    data = _write_csv(table, spec.with_name("long.csv"), times=10)
    peer = "bayeslab, 2 million rows"
    row = _row("CSV, 20 million rows by 23", _fit(spec, data), peer, seconds_for_one)
    data.unlink()
    return row


def _prediction(spec: Path, data: Path) -> Row:
    ours = [*BAYESLAB, "predict", spec, "--data", data, "--on", data]
    theirs = _timed([sys.executable, "-c", PEER_SCRIPT, data, data.with_name("predictions.csv")])
    return _row("fit and predict 2 million rows, to CSV", ours, PEER, theirs)


def _evaluation(task: str, spec: Path, data: Path) -> Row:
    theirs = _timed([sys.executable, "-c", PEER_FOLDS, data])
    ours = [*BAYESLAB, "evaluate", spec, "--data", data, "--json"]
    return _row(task, ours, f"{PEER}, cross_validate", theirs)
