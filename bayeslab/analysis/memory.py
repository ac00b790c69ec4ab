"""Keeps what several figures and sections work out from one posterior."""

import functools
from collections.abc import Callable
from weakref import WeakKeyDictionary

from bayeslab.posterior import Posterior


def remembered[T](work: Callable[[Posterior], T]) -> Callable[[Posterior], T]:
    """Do the work once a posterior, and forget it with the posterior."""
    answers: WeakKeyDictionary[Posterior, T] = WeakKeyDictionary()

    @functools.wraps(work)
    def answer(posterior: Posterior) -> T:
        if posterior not in answers:
            answers[posterior] = work(posterior)
        return answers[posterior]

    return answer
