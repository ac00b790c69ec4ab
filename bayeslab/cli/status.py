"""Exit statuses, and errors as one message."""

import sys
from collections.abc import Callable, Iterable
from enum import IntEnum

from bayeslab.common.errors import BayeslabError, printable


class Status(IntEnum):
    """From the gravest to the best."""

    BAD_INPUT = 2
    DISAGREE = 1
    INCONCLUSIVE = 3
    DONE = 0


def gravest(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=list(Status).index)


def reporting(work: Callable[[], Status]) -> Status:
    """Do some work. Bad input becomes a message on standard error."""
    try:
        return work()
    except BayeslabError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
    except MemoryError:
        print(
            "error: this does not fit in memory. Use fewer cells, states or rows.", file=sys.stderr
        )
    return Status.BAD_INPUT
