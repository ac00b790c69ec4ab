import logging
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker

import bayeslab as bl

SPEC = {
    "parameters": {
        "theta[site]": "Beta(1, 1)",
        "p_site": "Dirichlet(1)",
        "coef, noise": "NormalInverseGamma(0, 0.01, 2, 1)",
    },
    "observed": {
        "won": "Bernoulli(theta[site])",
        "site": "Categorical(p_site)",
        "y": "Normal(linear(coef, 1, x, site), variance=noise)",
    },
}
ON_LOOPBACK = {
    "host": "127.0.0.1",
    "silence_logs": logging.CRITICAL,
    # Without a dashboard, a scheduler would still take port 8787 for its health check.
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def frame():
    """The site `annex` comes in the last rows only, and sorts first."""
    rng = np.random.default_rng(8)
    x = rng.normal(5, 2, 2000)
    sites = [*rng.choice(["north", "south"], 1990), *["annex"] * 10]
    y = np.where(rng.random(2000) < 0.05, np.nan, 3 + 2 * x + rng.normal(size=2000))
    return pd.DataFrame({"site": sites, "won": rng.integers(0, 2, 2000), "x": x, "y": y})


@pytest.fixture(scope="module")
def local(frame):
    return bl.load(SPEC).fit(frame)


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **ON_LOOPBACK) as cluster:
        yield cluster


@pytest.fixture
def files(frame, tmp_path):
    for number in range(10):
        frame[200 * number :][:200].to_csv(tmp_path / f"{number}.csv", index=False)
    return tmp_path / "*.csv"


def assert_same(posterior, local):
    pd.testing.assert_frame_equal(posterior.summary(), local.summary(), rtol=1e-12, atol=0)
    assert posterior.log_evidence == pytest.approx(local.log_evidence, rel=1e-12)
    assert posterior.accumulated.statistics.missing == local.accumulated.statistics.missing
    assert posterior.rows == local.rows


def test_a_frame_with_no_cluster(frame, local):
    assert_same(bl.load(SPEC).fit(dd.from_pandas(frame, npartitions=20)), local)


def test_an_empty_partition(frame):
    parts = dd.from_pandas(frame.reset_index(names="n"), npartitions=4).query("n >= 600")
    assert_same(bl.load(SPEC).fit(parts), bl.load(SPEC).fit(frame[600:]))


def test_a_frame_on_the_current_client(cluster, frame, local):
    with Client(cluster) as client:
        before = len(client.get_task_stream())
        assert_same(bl.load(SPEC).fit(dd.from_pandas(frame, npartitions=20)), local)
        assert len(client.get_task_stream()) >= before + 20


def test_files_by_the_scheduler_option(cluster, files, local, cli, write):
    assert_same(bl.load(SPEC).fit(files, scheduler=cluster.scheduler_address), local)
    spec = write("naive_bayes: {class: site}")
    on_dask = cli("fit", spec, "--data", files, "--json", "--scheduler", cluster.scheduler_address)
    here = cli("fit", spec, "--data", files, "--json")
    assert on_dask.json["log_evidence"] == pytest.approx(here.json["log_evidence"], rel=1e-12)


def test_a_bad_cell_on_a_worker_is_named(cluster, files):
    files.with_name("x.csv").write_text("site,won,x,y\nnorth,1,2,3\nnorth,1,two,3\n")
    with pytest.raises(bl.DataError, match=r"x\.csv, row 3, column 'x'"):
        bl.load(SPEC).fit(files, scheduler=cluster.scheduler_address)


def test_a_worker_that_stops_midway(cluster, frame, local, tmp_path):
    def load(number):
        """Partition 10 tells which worker has it, and holds that worker until it is stopped."""
        if number == 10 and not (tmp_path / "held").exists():
            (tmp_path / "held").mkdir()
            (tmp_path / "held" / str(get_worker().name)).touch()
            time.sleep(60)
        return frame[100 * number :][:100]

    parts = dd.from_map(load, range(20), meta=frame[:0])
    with Client(cluster) as client, ThreadPoolExecutor(1) as pool:
        fitting = pool.submit(bl.load(SPEC).fit, parts)
        while not (held := list(tmp_path.glob("held/*"))):
            assert not fitting.done()
            time.sleep(0.02)
        nanny = cluster.workers[int(held[0].name)]
        process = nanny.process.process
        client.sync(process.kill)
        assert_same(fitting.result(timeout=50), local)
        assert not process.is_alive()


def test_a_scheduler_that_does_not_answer(files, monkeypatch):
    monkeypatch.setattr("bayeslab.model.statistics.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(bl.BayeslabError, match=f"cannot reach the Dask scheduler at {address}"):
            bl.load(SPEC).fit(files, scheduler=address)


def test_a_scheduler_with_no_workers(files, monkeypatch):
    monkeypatch.setattr("bayeslab.model.statistics.cluster.WORKER_SECONDS", 0.3)
    with (
        LocalCluster(n_workers=0, **ON_LOOPBACK) as idle,
        pytest.raises(bl.BayeslabError, match="has no workers"),
    ):
        bl.load(SPEC).fit(files, scheduler=idle.scheduler_address)


def test_the_missing_extra_names_its_install_command(cluster, files, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "distributed", None)
        with pytest.raises(bl.BayeslabError, match=r"pip install .dask\[dataframe,distributed\]"):
            bl.load(SPEC).fit(files, scheduler=cluster.scheduler_address)


def test_workers_summarise_and_prepare_their_files(frame, files, cluster):
    prepared = bl.load(SPEC | {"where": "won == 1", "columns": {"x": "standardize(x)"}})
    kept = frame[frame.won == 1]
    by_hand = bl.load(SPEC).fit(kept.assign(x=(kept.x - kept.x.mean()) / kept.x.std()))
    posterior = prepared.fit(files, scheduler=cluster.scheduler_address)
    pd.testing.assert_frame_equal(posterior.summary(), by_hand.summary(), rtol=1e-9)
    assert posterior.accumulated.statistics.left_out == len(frame) - len(kept)
