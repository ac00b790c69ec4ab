"""Deals rows into folds, in the same way on every pass over them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from bayeslab.common.arrays import Ints
from bayeslab.data import Chunk

_LARGEST_URN = 10**9
"""NumPy draws without replacement from fewer items than this."""


def dealt(
    chunks: Iterable[Chunk], count: str | None, folds: int, seed: int
) -> Iterator[tuple[int, Chunk]]:
    """Each fold's number and its rows of each chunk, so that the folds are of even size.

    With a `count` column, the rows that a row stands for are dealt one by one.
    """
    rng, turn = np.random.default_rng(seed), 0
    for chunk in chunks:
        if count:
            size = int(chunk.numbers[count].sum())
            hands = _counted_hands(chunk, count, folds, rng)
        else:
            size, order = chunk.size, rng.permutation(chunk.size)
            hands = (chunk.take(np.sort(order[hand::folds])) for hand in range(folds))
        for hand, rows in enumerate(hands):
            if rows.size:
                yield (turn + hand) % folds, rows
        turn += size


def _counted_hands(
    chunk: Chunk, count: str, folds: int, rng: np.random.Generator
) -> Iterator[Chunk]:
    left: Ints = chunk.numbers[count].astype(np.int64)
    for hands_left in range(folds, 0, -1):
        total = int(left.sum())
        taken = (
            rng.multivariate_hypergeometric(left, -(-total // hands_left))
            if total < _LARGEST_URN
            else rng.binomial(left, 1 / hands_left)
        )
        left = left - taken
        hand = replace(chunk, numbers={**chunk.numbers, count: taken.astype(float)})
        yield hand.take(np.flatnonzero(taken))
