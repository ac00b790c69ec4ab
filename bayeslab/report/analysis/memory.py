"""Keeps what several figures and sections work out from one posterior or result."""

import functools
from collections.abc import Callable
from weakref import WeakKeyDictionary


def remembered[Owner, *Options, T](
    work: Callable[[Owner, *Options], T],
) -> Callable[[Owner, *Options], T]:
    """Do the work once for each owner and options, and forget it with the owner."""
    answers: WeakKeyDictionary[Owner, dict[tuple[*Options], T]] = WeakKeyDictionary()

    @functools.wraps(work)
    def answer(owner: Owner, /, *options: *Options) -> T:
        known = answers.setdefault(owner, {})
        if options not in known:
            known[options] = work(owner, *options)
        return known[options]

    return answer
