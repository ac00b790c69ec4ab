"""A progress bar on standard error, for long work at a terminal."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

_QUIET_SECONDS = 0.5


@contextlib.contextmanager
def progress(
    task: str, total: int | None = None, *, at_once: bool = False
) -> Iterator[Callable[[int], None]]:
    """Give a function that counts work done. The bar appears once the work has proved long."""
    started, done = time.monotonic(), 0
    update: Callable[[int], None] | None = None

    with contextlib.ExitStack() as stack:

        def advance(amount: int) -> None:
            nonlocal done, update
            done += amount
            if update is None and (at_once or time.monotonic() - started > _QUIET_SECONDS):
                update = stack.enter_context(_bar(task, total))
            if update:
                update(done)

        if not (sys.stderr and sys.stderr.isatty()):
            yield lambda _: None
            return
        advance(0)
        yield advance


@contextlib.contextmanager
def _bar(task: str, total: int | None) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[done]}"),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        handle = bar.add_task(task, total=total, done="")
        yield lambda done: bar.update(handle, completed=done, done=f"{done:,}" if done else "")
