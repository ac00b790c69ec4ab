"""Distinct rows that are too many to gather, on a cluster that these tests start."""

import gc
import logging
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import special

import bayeslab as bl
from bayeslab.common import limits
from bayeslab.model.statistics.cluster import Cluster

SPEC = {
    "parameters": {"b": "Normal(0, 5)"},
    "observed": {"y": "Bernoulli(logit_p=linear(b, 1, x, site))"},
}
ROWS = 12_000


@pytest.fixture(scope="module", autouse=True)
def low_limit():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "FEW_DISTINCT_ROWS", 5_000)
        yield


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        silence_logs=logging.CRITICAL,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster
        gc.collect()  # A posterior holds its connection to the scheduler.


@pytest.fixture(scope="module")
def frame():
    """The site `annex` comes in the last partitions only, and sorts first."""
    rng = np.random.default_rng(0)
    x, is_late = rng.normal(size=ROWS), np.arange(ROWS) > 7_000
    y = rng.binomial(1, special.expit(x - is_late / 2))
    return pd.DataFrame({"x": x, "y": y, "site": np.where(is_late, "annex", "north")})


@pytest.fixture(scope="module")
def local(frame):
    return bl.load(SPEC).fit(frame)


@pytest.fixture
def files(frame, tmp_path):
    for number in range(4):
        frame[3000 * number :][:3000].to_parquet(tmp_path / f"{number}.parquet")
    return tmp_path / "*.parquet"


def assert_same(posterior, local):
    ours, theirs = (each.summary().drop(columns="method") for each in (posterior, local))
    assert ((ours - theirs).abs().max(axis=1) < theirs.mcse).all()
    assert posterior.log_evidence == pytest.approx(local.log_evidence, abs=local.log_evidence_mcse)
    assert posterior.rows == local.rows


def stop_a_worker(cluster, client):
    """Kills one that holds rows."""
    address = max(held := client.has_what(), key=lambda worker: len(held[worker]))
    [nanny] = (each for each in cluster.workers.values() if each.worker_address == address)
    client.sync(nanny.process.process.kill)


def test_the_rows_stay_on_the_workers(cluster, frame, local):
    with Client(cluster):
        posterior = bl.load(SPEC).fit(dd.from_pandas(frame, npartitions=10))
        pd.testing.assert_frame_equal(
            posterior.predict(frame[:3]), local.predict(frame[:3]), atol=1e-4
        )
    assert_same(posterior, local)
    table = posterior.accumulated.statistics.tables["y"]
    assert (table.size, table.local_size) == (ROWS, 0)
    for gather in (posterior.accumulated.rows, lambda: pickle.dumps(posterior)):
        with pytest.raises(bl.BayeslabError, match="stay on the Dask workers"):
            gather()
    with pytest.raises(bl.BayeslabError, match="the client has closed"):
        posterior.update(frame[:10])


def test_no_result_that_the_client_fetches_grows_with_the_rows(cluster, files, monkeypatch):
    sizes = []

    def measured(fetch):
        def run(self, task):
            sizes.append(len(pickle.dumps(result := fetch(self, task))))
            return result

        return run

    monkeypatch.setattr(Cluster, "compute", measured(Cluster.compute))
    monkeypatch.setattr(Cluster, "result", measured(Cluster.result))
    bl.load(SPEC).fit(files, scheduler=cluster.scheduler_address)
    assert 0 < max(sizes) < 8 * ROWS


def test_files_by_the_scheduler_option(cluster, files, local, cli, write):
    options = [write(str(SPEC)), "--data", files, "--scheduler", cluster.scheduler_address]
    assert "b[site=north]" in cli("fit", *options).out
    assert "the limit for sampling is 5,000" in cli("check", *options).err
    saved = files.with_name("saved.json")
    assert "stay on the Dask workers" in cli("fit", *options, "--save", saved, "--with-data").err
    assert not saved.exists()


def test_rows_here_and_on_workers_add_up(cluster, frame, local):
    with Client(cluster):
        first = bl.load(SPEC).fit(dd.from_pandas(frame[:11_000], npartitions=2))
        assert_same(first.update(frame[11_000:]), local)


def test_rows_that_repeat_are_still_gathered(cluster, frame):
    rounded = frame.assign(x=frame.x.round(2))
    with Client(cluster):
        plan = bl.load(SPEC).plan(dd.from_pandas(rounded, npartitions=12))
    assert plan.statistics.tables["y"].local_size == len(rounded.groupby(["x", "site"]))


def test_a_flat_prior_far_from_normal_is_refused(cluster, frame):
    spec = SPEC | {"parameters": {"b": "Flat()"}}
    rare = frame.assign(site=np.where(np.arange(ROWS) < 12, "rare", "usual"))
    with Client(cluster), pytest.raises(bl.BayeslabError, match="cannot show that it is proper"):
        bl.load(spec).fit(dd.from_pandas(rare, npartitions=2))


def test_a_worker_that_stops_between_batches_of_points(cluster, files, local, monkeypatch):
    results, result = [], Cluster.result

    def interrupted(self, future):
        results.append(future.key)
        if len(results) == 30:
            stop_a_worker(cluster, self.client)
        return result(self, future)

    monkeypatch.setattr(Cluster, "result", interrupted)
    assert_same(bl.load(SPEC).fit(files, scheduler=cluster.scheduler_address), local)
    assert len(results) > 60


def test_rows_that_changed_before_a_second_reading(cluster, files, frame):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        posterior = bl.load(SPEC).fit(files, scheduler=cluster.scheduler_address)
        for path in files.parent.glob(files.name):
            frame[:3000].assign(x=frame.x + 1).to_parquet(path)
        stop_a_worker(cluster, client)
        with pytest.raises(bl.DataError, match="they have changed"):
            posterior.update(frame[:10])
