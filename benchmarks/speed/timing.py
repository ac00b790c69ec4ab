"""What every topic uses: a row of the table, and ways to time a call or a process."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

MODELS = Path(__file__).parents[2] / "models"
BAYESLAB = (sys.executable, "-m", "bayeslab")
# A slow task is timed once, since its noise is small beside it.
BUDGET_SECONDS = 10
REPEATS = 3

type Command = Sequence[str | Path]


@dataclass(frozen=True)
class Row:
    """One task, timed on both sides. `peer` may be bayeslab itself, on a smaller input."""

    task: str
    ours: float
    peer: str
    theirs: float
    note: str = ""


def shown(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"


def seconds(work: Callable[[], object]) -> float:
    """The median time of a call."""
    times: list[float] = []
    while len(times) < REPEATS and sum(times) < BUDGET_SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times)


def run(
    command: Command, environment: Mapping[str, str] | None = None, statuses: Sequence[int] = (0,)
) -> str:
    """Run a process to its end, and give what it printed."""
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | dict(environment or {})
    )
    if done.returncode not in statuses:
        raise RuntimeError(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def process_seconds(command: Command) -> float:
    """The median time of a whole process, after one run that warms its caches."""
    run(command)
    return seconds(lambda: run(command))


def peak_megabytes(command: Command) -> float:
    """The largest resident memory of a process."""
    # A child starts with its parent's peak, so a small process stands between.
    probe = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(run([sys.executable, "-c", probe, *command])) / 1024
