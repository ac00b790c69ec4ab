"""Exit statuses, and errors as one message."""

import contextlib
import errno
import sys
from collections.abc import Callable, Iterable
from enum import IntEnum

from bayeslab.common.errors import BayeslabError, printable

_UNWRITABLE = (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF)
_LONGEST_CAUSE = 300


class Status(IntEnum):
    """From the gravest to the best."""

    BAD_INPUT = 2
    DISAGREE = 1
    INCONCLUSIVE = 3
    DONE = 0


def gravest(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=list(Status).index)


def failure(message: str) -> Status:
    """Say what went wrong on standard error, if that can be written."""
    with contextlib.suppress(OSError):
        print(f"error: {printable(message)}", file=sys.stderr, flush=True)
    return Status.BAD_INPUT


def reporting(work: Callable[[], Status]) -> Status:
    """Return the status of some work. An error becomes one line, unless it ends all output."""
    try:
        return work()
    except (KeyboardInterrupt, SystemExit):
        raise
    except BayeslabError as error:
        return failure(str(error))
    except MemoryError:
        return failure("this does not fit in memory. Use fewer cells, states or rows.")
    except BaseException as error:  # A panic in a Rust library is no Exception.
        is_of_output = isinstance(error, OSError) and error.errno in _UNWRITABLE
        if sys.flags.dev_mode or (is_of_output and not getattr(error, "filename", None)):
            raise
        cause = " ".join(str(error).split())[:_LONGEST_CAUSE].rstrip(".")
        return failure(
            f"unexpected {type(error).__name__}: {cause}. Set PYTHONDEVMODE=1 for the traceback."
        )
