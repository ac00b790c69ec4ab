"""A Dask cluster, and the parts of a table that stay on its workers."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from typing import Any

from bayeslab.common.errors import BayeslabError

CONNECT_SECONDS = 10.0
WORKER_SECONDS = 120.0


class Cluster:
    """The scheduler at an address, or else the current client. With neither, `client` is None."""

    def __init__(self, scheduler: str | None) -> None:
        import distributed

        self.scheduler = scheduler
        self.client: Any = None
        if not scheduler:
            with contextlib.suppress(ValueError):
                self.client = distributed.default_client()
            return
        try:
            self.client = distributed.Client(
                scheduler, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise BayeslabError(
                f"cannot reach the Dask scheduler at {scheduler}: {str(error).rstrip('.')}. Check"
                " the address, and that it is running."
            ) from None
        # Garbage may be collected in the client's own thread, which cannot wait for itself.
        closer = threading.Thread(target=self.client.close, daemon=True)
        weakref.finalize(self, closer.start).atexit = False

    def close(self) -> None:
        """End the connection, unless it is the user's own."""
        if self.scheduler:
            self.client.close()

    def compute(self, task: Any) -> Any:
        """Return the value of a delayed task."""
        with self._reporting_failure():
            if not self.scheduler:
                return task.compute()
            # The work goes first, since an adaptive cluster starts workers only when it has some.
            future = self.client.compute(task)
            try:
                self.client.wait_for_workers(1, timeout=WORKER_SECONDS)
            except TimeoutError:
                raise BayeslabError(
                    f"the Dask scheduler at {self.scheduler} has no workers. Start one with"
                    f" `dask worker {self.scheduler}`."
                ) from None
            return future.result()

    def submit(self, function: Callable[[Any], object], future: Any) -> Any:
        """Return the future of a function of another's value, which runs where that value is."""
        if self.client.status == "closed":
            raise BayeslabError(
                "this needs the rows, which were on Dask workers, and the client has closed. Fit"
                " again, and keep the client open while the posterior is in use."
            )
        return self.client.submit(function, future, pure=False)

    def result(self, future: Any) -> Any:
        with self._reporting_failure():
            return self.client.gather(future)

    @contextlib.contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        import distributed

        try:
            yield
        except (distributed.KilledWorker, CancelledError) as error:
            raise BayeslabError(
                f"the Dask cluster failed ({error}). See its logs, and run again."
            ) from None


@dataclass(frozen=True)
class Partition:
    """Rows of a table on a worker. If that stops, Dask reads them again on another."""

    size: int
    digest: str
    steps: Sequence[Callable[[Any], Any]] = ()
    """What turns the value of `future` into the table."""
    future: Any = None
    cluster: Cluster | None = None

    def then(self, step: Callable[[Any], Any]) -> "Partition":
        return replace(self, steps=(*self.steps, step))
