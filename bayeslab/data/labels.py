"""Cells to labels: as written, matched to declared states, or as flags."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from bayeslab.common.errors import listing, suggestion
from bayeslab.data.cells import (
    EXACT_INTEGERS,
    CellError,
    Coded,
    clean,
    quoted,
    read_texts,
    text_of,
)
from bayeslab.data.chunk import FLAG_SPELLINGS, MISSING, Labels, recode, recoding
from bayeslab.data.columns import fold
from bayeslab.data.numerals import parse_number

_FLAGS = {text: (pair, code) for pair in FLAG_SPELLINGS for code, text in enumerate(pair)}
_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0+")


def read_labels(cells: Coded, states: tuple[str, ...] | None, missing: frozenset[str]) -> Labels:
    """Code cells by `states`, or else by the labels that occur."""
    if states is not None:
        return Labels(recode(cells.codes, _matcher(states, missing).codes(cells)), states)
    texts = read_texts(cells, missing)
    distinct = set(texts)
    if len(distinct) == len(texts) and distinct.isdisjoint(missing):
        return Labels(recode(cells.codes, np.arange(len(texts))), tuple(texts))
    names = tuple(text for text in dict.fromkeys(texts) if text not in missing)
    return Labels(recode(cells.codes, recoding(texts, names)[:-1]), names)


def read_flags(cells: Coded, column: str, missing: frozenset[str]) -> Labels:
    """Code cells as 0 for failure and 1 for success, named as the first of them is spelled."""
    pairs: list[tuple[str, str]] = []

    def code(value: Any) -> int:
        text = text_of(value)
        if text in missing:
            return MISSING
        flag = _FLAGS.get(plain_label(text))
        if flag is None:
            raise CellError(
                f"{quoted(text)} is not 0/1, false/true or no/yes. If the column has other labels,"
                f" declare them: `states: {{{column}: [failure, success]}}`."
            )
        pairs.append(flag[0])
        return flag[1]

    codes = recode(cells.codes, cells.read_values(code))
    return Labels(codes, pairs[0] if pairs else (), is_flag=True)


def truth_of(text: str) -> float:
    """Return 1 for true, yes or a number other than 0, and 0 for their opposites."""
    if flag := _FLAGS.get(plain_label(text)):
        return flag[1]
    if (number := parse_number(text)) is None:
        raise CellError(f'{quoted(text)} is neither true nor false. Compare it: column == "label".')
    return number != 0


def seconds_of(text: str) -> float:
    """Return an ISO 8601 date as seconds since 1970. One with no time zone is in UTC."""
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        raise CellError(
            f"{quoted(text)} is not a date such as 2024-01-31, and no other text has an order."
            " Write it so, or write a number without quotes."
        ) from None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()


def near_duplicates(labels: Sequence[str]) -> tuple[str, str] | None:
    """Return two of these distinct labels that are probably one, if there are any."""
    if _are_plain_but_for_case(labels):
        text = "\n".join(labels)
        if text == text.lower() or len(set(text.lower().split("\n"))) == len(labels):
            return None
    first_spelling: dict[str, str] = {}
    for label in labels:
        if (first := first_spelling.setdefault(plain_label(label), label)) != label:
            return first, label
    return None


def _are_plain_but_for_case(labels: Sequence[str]) -> bool:
    """True only if `plain_label` would change nothing in these labels but their case."""
    text = " ".join(["", *labels, ""])
    return text.isascii() and text.isprintable() and "." not in text and "  " not in text


def plain_label(label: str) -> str:
    """A label without what seldom tells labels apart: case, width and a full stop.

    `1.0` is `1`, since pandas writes integers so once their column has a gap.
    """
    if label.isascii() and label.isalnum():
        return label.lower()
    text = fold(unicodedata.normalize("NFKC", label))
    match = _WHOLE_FLOAT.fullmatch(text)
    return match[1] if match else text.removesuffix(".") or text


class _StateMatcher:
    """Finds the state that a cell stands for."""

    def __init__(self, states: tuple[str, ...], missing: frozenset[str]) -> None:
        self._states = states
        self._texts = [clean(state) for state in states]
        self._exact = {text: code for code, text in enumerate(self._texts)}
        declared = {text.casefold() for text in missing.intersection(self._texts)}
        self._missing = {text for text in missing if text.casefold() not in declared}

    @cached_property
    def _by_spelling(self) -> dict[Hashable, list[int]]:
        groups = _group(self._texts, plain_label)
        for pair in FLAG_SPELLINGS:
            if groups.keys() == set(pair):
                groups["false"], groups["true"] = map(groups.__getitem__, pair)
        return groups

    @cached_property
    def _by_number(self) -> dict[Hashable, list[int]]:
        return _group(self._texts, parse_number)

    def codes(self, cells: Coded) -> list[int]:
        """Return the position among the states, or `MISSING`, of each distinct value."""
        try:
            return list(map(self._exact.__getitem__, cells.texts()))
        except KeyError:
            return cells.read_values(self._code)

    def _code(self, value: Any) -> int:
        text = text_of(value)
        if text in self._exact:
            return self._exact[text]
        if text in self._missing:
            return MISSING
        codes = self._by_spelling.get(plain_label(text), [])
        is_number = not isinstance(value, str) or _WHOLE_FLOAT.fullmatch(text)
        number = parse_number(text) if is_number and not codes else None
        # Long identifiers that differ may be the same float.
        if number is not None and (abs(number) < EXACT_INTEGERS or isinstance(value, float)):
            codes = self._by_number.get(number, [])
        if len(codes) == 1:
            return codes[0]
        if codes:
            rivals = listing(self._states[code] for code in codes)
            raise CellError(f"{quoted(text)} could be any of the states {rivals}. Write it as one.")
        raise CellError(f"{quoted(text)} is not a known state. {suggestion(text, self._states)}")


_matcher = lru_cache(maxsize=1024)(_StateMatcher)


def _group(texts: Iterable[str], key: Callable[[str], Hashable]) -> dict[Hashable, list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for code, text in enumerate(texts):
        groups.setdefault(key(text), []).append(code)
    groups.pop(None, None)
    return groups
