"""Texts to sparse word counts."""

import itertools
import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bayeslab.data.cells import RawColumn, as_coded, read_texts
from bayeslab.data.chunk import Words


def tokenize(texts: Sequence[str | None]) -> Words:
    """Count each text's lower-cased words of two or more characters. `None` is a missing text.

    >>> words = tokenize(["Spam, spam and a ham", None])
    >>> words.names, words.counts.tolist(), words.missing.tolist()
    (('spam', 'and', 'ham'), [2.0, 1.0, 1.0], [False, True])
    """
    vocabulary: defaultdict[str, int] = defaultdict(itertools.count().__next__)
    tokens, ends = array("q"), [0]
    lowered = [(text or "").lower() for text in texts]
    word = _word_pattern(lowered)
    for text in lowered:
        tokens.extend(map(vocabulary.__getitem__, word.findall(text)))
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


def _word_pattern(texts: Sequence[str]) -> re.Pattern[str]:
    """Return the pattern of a word, with the combining marks that Python's letters lack."""
    characters = set("".join(text for text in texts if not text.isascii()))
    marks = sorted(c for c in characters if unicodedata.category(c).startswith("M"))
    return re.compile(rf"\w[\w{''.join(marks)}]+")


def read_words(cells: RawColumn, missing: frozenset[str]) -> Words:
    """Count the words of a column, splitting each distinct text once."""
    if isinstance(cells, Words):
        return cells
    coded = as_coded(cells)
    texts = [None if text in missing else text for text in read_texts(coded, missing)]
    rows = coded.codes.astype(np.intp) % (len(texts) + 1)
    return tokenize([*texts, None]).take(rows)
