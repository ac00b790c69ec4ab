"""Keeps what several figures and sections work out from one posterior or result."""

import functools
from collections.abc import Callable
from weakref import WeakKeyDictionary


def remembered[Owner, T](work: Callable[[Owner], T]) -> Callable[[Owner], T]:
    """Do the work once for each owner, and forget it with the owner."""
    answers: WeakKeyDictionary[Owner, T] = WeakKeyDictionary()

    @functools.wraps(work)
    def answer(owner: Owner) -> T:
        if owner not in answers:
            answers[owner] = work(owner)
        return answers[owner]

    return answer
