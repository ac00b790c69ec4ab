"""Texts to sparse word counts."""

import itertools
import re
from array import array
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bayeslab.data.cells import Cells, as_coded, text_of
from bayeslab.data.chunk import Words

_TOKEN = re.compile(r"\w\w+")


def tokenize(texts: Sequence[str | None]) -> Words:
    """Count each text's lower-cased words of two or more characters. `None` is a missing text.

    >>> words = tokenize(["Spam, spam and a ham", None])
    >>> words.names, words.counts.tolist(), words.missing.tolist()
    (('spam', 'and', 'ham'), [2.0, 1.0, 1.0], [False, True])
    """
    vocabulary: defaultdict[str, int] = defaultdict(itertools.count().__next__)
    tokens, ends = array("q"), [0]
    for text in texts:
        if text:
            tokens.extend(map(vocabulary.__getitem__, _TOKEN.findall(text.lower())))
        ends.append(len(tokens))
    width = max(len(vocabulary), 1)
    row_keys = np.arange(len(ends)) * width
    keys = np.repeat(row_keys[:-1], np.diff(ends)) + np.asarray(tokens)
    keys, counts = np.unique(keys, return_counts=True)
    return Words(
        starts=np.searchsorted(keys, row_keys),
        codes=keys % width,
        counts=counts.astype(np.float64),
        names=tuple(vocabulary),
        missing=np.array([text is None for text in texts], bool),
    )


def read_words(cells: Cells, missing: frozenset[str]) -> Words:
    """Count the words of a column, splitting each distinct text once."""
    if isinstance(cells, Words):
        return cells
    coded = as_coded(cells)
    texts = [None if text in missing else text for text in coded.read_values(text_of)]
    rows = coded.codes.astype(np.intp) % (len(texts) + 1)
    return tokenize([*texts, None]).take(rows)
