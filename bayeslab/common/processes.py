"""Work in forked processes, which gives the same results as work in this one.

The samplers are driven from Python, so threads would only take turns. Forking is safe only on
Linux and in a process whose threads are all known, so only the `bayeslab` command asks for it.
"""

import contextlib
import ctypes
import io
import math
import mmap
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

type Advance = Callable[[int], None]
"""Counts work done, as for a progress bar."""

_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.1
_MOST_CORES = 8
"""Each process costs memory, and the cores in sight may be far more than a container may use."""
_is_forking_allowed = False


def allow_forking() -> None:
    """Let this process fork workers, where that is safe."""
    global _is_forking_allowed
    _is_forking_allowed = True


def usable_cores() -> int:
    """Return how many processes may work at once: 1 where none may be forked."""
    if sys.platform == "linux" and _is_forking_allowed and threading.active_count() == 1:
        return min(len(os.sched_getaffinity(0)), _MOST_CORES)
    return 1


class Worker[Task, Result]:
    """Runs `function(task, advance)` on one task at a time, in a forked process if it can.

    What a forked process fails to deliver is done in this one, so any error is raised here.
    """

    def __init__(self, function: Callable[[Task, Advance], Result]) -> None:
        self._function = function
        self._connection: Connection | None = None
        self._cleanup = contextlib.ExitStack()

    def start(self, task: Task) -> None:
        """Fork a process, if that is safe, to do this task and all later ones."""
        if usable_cores() > 1:
            from threadpoolctl import threadpool_limits

            # Each core has a process, so threads of BLAS would only be in the way.
            self._cleanup.enter_context(threadpool_limits(1))
            with contextlib.suppress(OSError):
                self._connection = self._fork(task)

    def result(self, task: Task, advance: Advance) -> Result:
        """Return the result of a task, which may be the one that is under way."""
        if self._connection:
            with contextlib.suppress(EOFError, OSError):
                self._connection.send(task)
                return self._received(self._connection, advance)
            self.close()
        return self._function(task, advance)

    def close(self) -> None:
        """End the forked process, if there is one."""
        self._connection = None
        self._cleanup.close()

    def _received(self, connection: "Connection", advance: Advance) -> Result:
        counted, is_ready = 0, False
        while not is_ready:
            is_ready, done = connection.poll(_POLL_SECONDS), self._done[0]
            advance(done - counted)
            counted = done
        self._done[0] = 0
        result: Result = connection.recv()
        return result

    def _fork(self, task: Task) -> "Connection":
        from multiprocessing import Pipe

        self._done = memoryview(mmap.mmap(-1, 8)).cast("q")
        ours, theirs = Pipe()
        self._cleanup.enter_context(ours)
        # Python warns of the idle threads of BLAS and Arrow, which both see to a fork themselves.
        with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            if not (pid := os.fork()):
                ours.close()
                self._serve(theirs, task)
        self._cleanup.callback(_end, pid)
        return ours

    def _serve(self, connection: "Connection", first: Task) -> NoReturn:
        def advance(amount: int) -> None:
            self._done[0] += amount

        try:
            # It ends with its parent, however that ends.
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            sys.stdout = sys.stderr = io.StringIO()
            result = self._function(first, advance)
            while True:
                task = connection.recv()
                connection.send(result if task == first else self._function(task, advance))
        finally:
            os._exit(0)


def _end(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def in_parallel[Task, Result](
    function: Callable[[Task, Advance], Result],
    tasks: Sequence[Task],
    advance: Advance = lambda _: None,
) -> list[Result]:
    """Return the result of each task. The cores share them, so none may rely on another."""
    count = max(1, min(usable_cores(), len(tasks)))

    def share(number: int, advance: Advance) -> list[Result]:
        start, end = (math.ceil(len(tasks) * each / count) for each in (number, number + 1))
        return [function(task, advance) for task in tasks[start:end]]

    with contextlib.ExitStack() as stack:
        workers = {number: Worker(share) for number in range(1, count)}
        for number, worker in workers.items():
            stack.callback(worker.close)
            worker.start(number)
        results = share(0, advance)
        for number, worker in workers.items():
            results += worker.result(number, advance)
    return results
