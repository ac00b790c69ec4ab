"""`fit` on a logistic regression of very many rows, which has no sufficient statistic.

    python -m benchmarks.speed.large PEER FOLDER   # a peer's process

Each side is a whole process that reads the same Parquet files, and is timed once.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from benchmarks.speed.timing import BAYESLAB, Command, Row, peak_megabytes

COLUMNS = [f"x{at}" for at in range(9)]
SPEC = {
    "parameters": {"b": "Normal(0, 5)"},
    "observed": {"y": f"Bernoulli(logit_p=linear(b, 1, {', '.join(COLUMNS)}))"},
}
FILES = 4


def write_rows(folder: Path, size: int) -> None:
    folder.mkdir()
    rng = np.random.default_rng(size)
    for number in range(FILES):
        x = rng.normal(size=(size // FILES, len(COLUMNS)))
        y = rng.binomial(1, expit(x @ np.linspace(-0.8, 1, len(COLUMNS)) - 1))
        pd.DataFrame(x, columns=COLUMNS).assign(y=y).to_parquet(folder / f"{number}.parquet")


def by_nutpie(frame: pd.DataFrame) -> None:
    import nutpie
    import pymc as pm

    with pm.Model() as model:
        design = np.c_[np.ones(len(frame)), frame[COLUMNS]]
        b = pm.Normal("b", 0, 5, shape=design.shape[1])
        pm.Bernoulli("y", logit_p=design @ b, observed=frame.y)
    nutpie.sample(nutpie.compile_pymc_model(model), chains=2, seed=1, progress_bar=False)


def by_scikit_learn(frame: pd.DataFrame) -> None:
    from sklearn.linear_model import LogisticRegression

    LogisticRegression(C=25, solver="newton-cholesky").fit(frame[COLUMNS], frame.y)


def measured(command: Command) -> tuple[float, float]:
    """Return the seconds and the peak megabytes of one run."""
    start = time.perf_counter()
    megabytes = peak_megabytes(command)
    return time.perf_counter() - start, megabytes


def rows(scratch: Path) -> Iterator[Row]:
    from distributed import LocalCluster

    spec = scratch / "spec.yaml"
    spec.write_text(yaml.safe_dump(SPEC))
    for size, peer, gives in (
        (100_000, "nutpie", "2,000 draws, whose means err by about 0.02 sd"),
        (1_000_000, "scikit-learn", "only the MAP value"),
    ):
        write_rows(folder := scratch / str(size), size)
        command = [*BAYESLAB, "fit", spec, "--data", folder / "*.parquet"]
        ours, megabytes = measured(command)
        # With a chain on each core, more threads would only get in each other's way.
        threads = ["env", "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1"] * (peer == "nutpie")
        theirs, their_megabytes = measured([*threads, sys.executable, "-m", __name__, peer, folder])
        note = f"{megabytes:.0f} MB beside {their_megabytes:.0f} MB; the peer gives {gives}"
        yield Row(f"`fit`: logistic, {size:,} rows by 10", ours, peer, theirs, note)

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        shared, megabytes = measured([*command, "--scheduler", cluster.scheduler_address])
    note = f"the client peaks at {megabytes:.0f} MB"
    yield Row("the same on two Dask workers", shared, "one process", ours, note)


if __name__ == "__main__":
    {"nutpie": by_nutpie, "scikit-learn": by_scikit_learn}[sys.argv[1]](
        pd.read_parquet(sys.argv[2])
    )
