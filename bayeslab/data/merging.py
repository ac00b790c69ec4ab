"""Several chunks as one."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from bayeslab.common.arrays import Ints
from bayeslab.data.chunk import Chunk, Labels, Words, recode, unite


def concatenate(chunks: Iterable[Chunk]) -> Chunk:
    """Join chunks of the same columns, merging their labels and their words by union."""
    parts = list(chunks)
    if len(parts) < 2:
        return parts[0] if parts else Chunk(0)
    first = parts[0]
    starts = [0, *itertools.accumulate(part.size for part in parts)]
    return Chunk(
        size=starts.pop(),
        labels={name: _join_labels([p.labels[name] for p in parts]) for name in first.labels},
        numbers={name: np.concatenate([p.numbers[name] for p in parts]) for name in first.numbers},
        texts={name: _join_words([p.texts[name] for p in parts]) for name in first.texts},
        locate=partial(_locate, starts, [part.locate for part in parts]),
    )


def _locate(starts: Sequence[int], locators: Sequence[Callable[[int], str]], row: int) -> str:
    part = bisect.bisect_right(starts, row) - 1
    return locators[part](row - starts[part])


def _joined_codes(columns: Sequence[Labels | Words]) -> tuple[Ints, tuple[str, ...]]:
    """Return all the columns' codes as positions in the union of their names, and that union."""
    names, positions = unite(column.names for column in columns)
    codes = [recode(column.codes, own) for column, own in zip(columns, positions, strict=True)]
    return np.concatenate(codes), names


def _join_labels(columns: Sequence[Labels]) -> Labels:
    if not any(column.is_flag for column in columns):
        return Labels(*_joined_codes(columns))
    # A flag's codes mean the same however it is spelt.
    names = next((column.names for column in columns if column.names), ())
    return Labels(np.concatenate([column.codes for column in columns]), names, is_flag=True)


def _join_words(columns: Sequence[Words]) -> Words:
    codes, names = _joined_codes(columns)
    lengths = np.concatenate([[0], *(np.diff(column.starts) for column in columns)])
    return Words(
        starts=np.cumsum(lengths),
        codes=codes.astype(np.intp),
        counts=np.concatenate([column.counts for column in columns]),
        names=names,
        missing=np.concatenate([column.missing for column in columns]),
    )
