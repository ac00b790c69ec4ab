"""Forked workers: they change no result, hide no error, and never outlive the command."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import xarray as xr

import bayeslab as bl
from bayeslab.common import processes
from bayeslab.common.processes import Worker, in_parallel
from bayeslab.common.settings import Settings
from bayeslab.workflow.packed_runs import PackedRuns, sampling_ahead

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture
def three_cores(monkeypatch):
    monkeypatch.setattr(processes, "usable_cores", lambda: 3)


def with_pid(task, advance):
    advance(task)
    return task, os.getpid()


def test_tasks_are_shared_and_come_back_in_order(three_cores):
    counts = []
    tasks, pids = zip(*in_parallel(with_pid, range(7), counts.append), strict=True)
    assert (tasks, len(set(pids)), sum(counts)) == ((0, 1, 2, 3, 4, 5, 6), 3, 21)
    assert not any(Path(f"/proc/{pid}").exists() for pid in {*pids} - {os.getpid()})


def test_a_worker_takes_further_tasks(three_cores):
    with contextlib.closing(Worker(with_pid)) as worker:
        worker.start(1)
        tasks, pids = zip(*(worker.result(n, lambda _: None) for n in (2, 1, 3)), strict=True)
    assert tasks == (2, 1, 3)
    assert os.getpid() not in pids


def test_an_error_is_raised_in_the_caller(three_cores):
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda n, _: 1 / n, [2, 1, 0])


def test_the_work_of_a_killed_process_is_done_again(three_cores):
    caller = os.getpid()

    def square(n, _):
        if os.getpid() != caller:
            os.kill(os.getpid(), signal.SIGKILL)
        return n * n

    assert in_parallel(square, [1, 2, 3]) == [1, 4, 9]


def test_neither_a_library_nor_a_process_with_threads_forks(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    assert processes.usable_cores() == 1
    monkeypatch.setattr(processes, "_is_forking_allowed", True)
    assert processes.usable_cores() == 2
    monkeypatch.setattr(threading, "active_count", lambda: 2)
    assert processes.usable_cores() == 1


def test_many_cores_get_few_processes(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    monkeypatch.setattr(processes, "_is_forking_allowed", True)
    assert len({pid for _, pid in in_parallel(with_pid, range(64))}) == 8


def command(*arguments):
    return [sys.executable, "-m", "bayeslab", "check", *map(str, arguments)]


@pytest.mark.parametrize("name", ["eight_schools", "mixture_prior"])
def test_the_command_draws_what_one_process_draws(models, tmp_path, name):
    spec, saved = models / f"{name}.yaml", tmp_path / "draws.nc"
    subprocess.run(command(spec, "--save-draws", saved), check=True, capture_output=True)
    with xr.open_datatree(saved) as forked:
        xr.testing.assert_equal(forked["posterior"], bl.load(spec).check().draws["posterior"])


def test_entries_are_judged_alike_on_any_number_of_cores(monkeypatch):
    spec = {"parameters": {"p[g]": "Beta(1, 1)"}, "observed": {"k": "Binomial(9, p[g])"}}
    posterior = bl.load(spec).fit({"g": range(80), "k": [2, 7] * 40})
    draws = posterior.sample(chains=4)["posterior"]["p"].to_numpy().round(3)
    draws[..., 70] *= 0.9
    alone = posterior.check({"p": draws})
    monkeypatch.setattr(processes, "usable_cores", lambda: 3)
    shared = posterior.check({"p": draws})
    assert shared.sentence.startswith("The draws of p[70] are too low")
    assert shared.judgement.findings == alone.judgement.findings


def test_runs_begun_ahead_serve_only_their_own_data_and_settings(models):
    model = bl.load(models / "coin.yaml")
    posterior, other = model.fit(), model.fit({"toss": ["heads", "tails"]})
    with sampling_ahead(posterior.accumulated.plan(), Settings()):
        begun = PackedRuns.of(posterior.plan, Settings())
        assert PackedRuns.of(posterior.plan, Settings()) is begun
        assert PackedRuns.of(posterior.plan, Settings(seed=2)) is not begun
        assert PackedRuns.of(other.plan, Settings()) is not begun
    assert PackedRuns.of(posterior.plan, Settings()) is not begun


def test_a_wrong_name_is_refused_before_any_work(models):
    plan = bl.load(models / "coin.yaml").accumulate().plan()
    with (
        pytest.raises(bl.BayeslabError, match="no 'zz'"),
        sampling_ahead(plan, Settings(only=["zz"])),
    ):
        pass


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_worker_ends_with_the_command(models, ending):
    if len(os.sched_getaffinity(0)) == 1:
        pytest.skip("one core needs no worker")
    arguments = command(models / "eight_schools.yaml")
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    # A job in the background would pass on that it ignores interrupts.
    interruptible = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(arguments, preexec_fn=interruptible, **pipes) as process:
        while not (worker := first_worker(process.pid)):
            assert process.poll() is None
            time.sleep(0.01)
        # A stopped worker cannot end by finishing its work.
        os.kill(worker, signal.SIGSTOP)
        process.send_signal(ending)
        # The pipes stay open for as long as any worker lives.
        assert process.communicate(timeout=60) == (b"", b"")
    assert process.returncode == {signal.SIGINT: 130, signal.SIGKILL: -signal.SIGKILL}[ending]


def first_worker(parent):
    """The first child that has got as far as to ignore an interrupt, if any."""
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            fields = dict(line.partition(":\t")[::2] for line in path.read_text().splitlines())
            if (
                int(fields["PPid"]) == parent
                and int(fields["SigIgn"], 16) >> (signal.SIGINT - 1) & 1
            ):
                return int(fields["Pid"])
    return None
