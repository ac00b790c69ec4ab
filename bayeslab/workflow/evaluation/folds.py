"""Assigns rows to folds, in the same way on every pass over them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from bayeslab.common.arrays import Ints
from bayeslab.data import Chunk

_LARGEST_POPULATION = 10**9
"""NumPy draws without replacement from fewer items than this."""
_KEPT_CELLS = 1 << 25

type Pass = Callable[[], Iterator[tuple[int, Chunk]]]


def in_folds(
    chunks: Iterable[Chunk], count: str | None, folds: int, seed: int
) -> Iterator[tuple[int, Chunk]]:
    """Yield each fold's number and its rows of each chunk, so that the folds are of even size.

    With a `count` column, the rows that a row stands for are assigned one by one.
    """
    rng, turn = np.random.default_rng(seed), 0
    for chunk in chunks:
        if count:
            size = int(chunk.numbers[count].sum())
            parts = _counted_parts(chunk, count, folds, rng)
        else:
            size, order = chunk.size, rng.permutation(chunk.size)
            parts = (chunk.take(np.sort(order[part::folds])) for part in range(folds))
        for part, rows in enumerate(parts):
            if rows.size:
                yield (turn + part) % folds, rows
        turn += size


def replayed(read: Pass) -> Pass:
    """Return the same pass over the folds, which reads them only once if they are small."""
    kept: list[tuple[int, Chunk]] = []

    def reading() -> Iterator[tuple[int, Chunk]]:
        parts, cells = [], 0
        for fold, rows in read():
            # An array itself takes as much room as some cells do.
            cells += (rows.size + 16) * (len(rows.labels) + len(rows.numbers))
            cells += sum(len(words.codes) for words in rows.texts.values())
            parts.append((fold, rows))
            if cells > _KEPT_CELLS:
                parts.clear()
            yield fold, rows
        kept.extend(parts)

    return lambda: iter(kept) if kept else reading()


def _counted_parts(
    chunk: Chunk, count: str, folds: int, rng: np.random.Generator
) -> Iterator[Chunk]:
    left: Ints = chunk.numbers[count].astype(np.int64)
    for parts_left in range(folds, 0, -1):
        total = int(left.sum())
        taken = (
            rng.multivariate_hypergeometric(left, -(-total // parts_left))
            if total < _LARGEST_POPULATION
            else rng.binomial(left, 1 / parts_left)
        )
        left = left - taken
        part = replace(chunk, numbers={**chunk.numbers, count: taken.astype(float)})
        yield part.take(np.flatnonzero(taken))
