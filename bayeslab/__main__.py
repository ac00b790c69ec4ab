"""The `bayeslab` process."""

import contextlib
import gc
import os
import sys


def run() -> None:
    # Importing PyMC makes a million objects that all live on, and the default thresholds would
    # have the collector walk them again and again: a small check takes 3.0 s for 2.6 s.
    gc.set_threshold(200_000, 50, 100)
    # glibc returns each large array to the system, until it has freed a larger one of under 32 MB.
    # Getting those pages back, batch after batch, is a third of the time of a logistic regression.
    bytes(30_000_000)
    from bayeslab.cli import main
    from bayeslab.common.processes import allow_forking

    allow_forking()
    try:
        status = main(sys.argv[1:])
    except SystemExit as stop:
        status = int(stop.code or 0)
    except KeyboardInterrupt:
        status = 130
    with contextlib.suppress(OSError):
        sys.stderr.flush()
    # Every file is closed by now. Freeing those objects one by one would add 0.9 s to that check.
    os._exit(status)


if __name__ == "__main__":
    run()
