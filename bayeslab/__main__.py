"""The `bayeslab` process."""

import contextlib
import gc
import os
import sys


def run() -> None:
    # Importing PyMC makes a million objects that all live on, and the default thresholds would
    # have the collector walk them again and again: a third of the time of a small check.
    gc.set_threshold(200_000, 50, 100)
    from bayeslab.cli import main

    try:
        status = main(sys.argv[1:])
    except SystemExit as stop:
        status = int(stop.code or 0)
    except KeyboardInterrupt:
        status = 130
    with contextlib.suppress(OSError):
        sys.stderr.flush()
    # Every file is closed by now, and taking those objects apart one by one is as slow.
    os._exit(status)


if __name__ == "__main__":
    run()
