"""The sets of values that arguments and observations may take."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeslab.common.arrays import Bools, Floats
from bayeslab.common.linear_algebra import is_covariance


@dataclass(frozen=True, eq=False)
class Range:
    """The values that an argument or an observation may take."""

    words: str
    holds: Callable[[Floats], Bools]
    rank: int = 0
    """How many axes one value has."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    whole: bool = False


def whole_from(least: int) -> Range:
    words = f"a whole number, {least} or more"

    def holds(x: Floats) -> Bools:
        return np.asarray((x >= least) & (x < np.inf) & (np.floor(x) == x))

    return Range(words, holds, bounds=(least, np.inf), whole=True)


REAL = Range("a finite number", np.isfinite)
LIMIT = Range("a number", lambda x: ~np.isnan(x))
POSITIVE = Range("greater than 0", lambda x: (x > 0) & (x < np.inf), bounds=(0, np.inf))
NON_NEGATIVE = Range("0 or more", lambda x: (x >= 0) & (x < np.inf), bounds=(0, np.inf))
PROBABILITY = Range("from 0 to 1", lambda x: (x >= 0) & (x <= 1), bounds=(0, 1))
FRACTION = Range("strictly between 0 and 1", lambda x: (x > 0) & (x < 1), bounds=(0, 1))
FLAG = Range("0 or 1", lambda x: (x == 0) | (x == 1), bounds=(0, 1), whole=True)
WHOLE = Range("a whole number", lambda x: np.isfinite(x) & (np.floor(x) == x), whole=True)
COUNT = whole_from(0)
STATE = Range("a state", COUNT.holds, whole=True)
COUNTS = Range(COUNT.words, COUNT.holds, rank=1, whole=True)
WORDS = Range("text", COUNT.holds, rank=1, whole=True)
VECTOR = Range(REAL.words, REAL.holds, rank=1)
WEIGHTS = Range(POSITIVE.words, POSITIVE.holds, rank=1)
CUTPOINTS = Range("increasing", lambda x: (np.diff(x) > 0).all(-1), rank=1)
SIMPLEX = Range(
    "probabilities that add up to 1",
    lambda p: (p >= 0).all(-1) & (np.abs(p.sum(-1) - 1) < 1e-9),
    rank=1,
)
COVARIANCE = Range("a symmetric, positive definite matrix", is_covariance, rank=2)
