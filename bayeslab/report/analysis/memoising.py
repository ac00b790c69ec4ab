"""Keeps what several figures and sections work out from one posterior or result."""

import functools
from collections.abc import Callable
from weakref import WeakKeyDictionary


def memoised[Owner, *Options, T](
    work: Callable[[Owner, *Options], T],
) -> Callable[[Owner, *Options], T]:
    """Return `work` with its answers cached for each owner and options, while the owner lives."""
    answers: WeakKeyDictionary[Owner, dict[tuple[*Options], T]] = WeakKeyDictionary()

    @functools.wraps(work)
    def answer(owner: Owner, /, *options: *Options) -> T:
        known = answers.setdefault(owner, {})
        if options not in known:
            known[options] = work(owner, *options)
        return known[options]

    return answer
