"""Shortens names so that they can still be told apart."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from os.path import commonprefix

_CONTEXTS = (8, 4, 0)
"""How many characters to try keeping at each end of a name that is shown by its middle."""
_LONGEST_WORD = 12


def elided(text: str, kept: int) -> str:
    """Return the text, or if it is longer than `kept` (2 or more) its two ends."""
    return text if len(text) <= kept else f"{text[: (kept + 1) // 2]}…{text[-(kept // 2) :]}"


def told_apart(names: Sequence[str], shorten: Callable[[str], str]) -> list[str]:
    """Return each name shortened. Those that would read alike show where they differ.

    >>> names = [f"Billing and {word} questions" for word in ("tax", "fee")]
    >>> told_apart(names, lambda name: elided(name, 14))
    ['Bill…tax…ions', 'Bill…fee…ions']
    """
    shown = {name: shorten(name) for name in names}
    alike = defaultdict(list)
    for name, short in shown.items():
        alike[short].append(name)
    groups = [group for group in alike.values() if group[1:]]
    for context in _CONTEXTS if groups else ():
        middles = {name: text for group in groups for name, text in _middles(group, context)}
        shown |= {name: shorten(text) for name, text in middles.items()}
        is_whole = all(shown[name] == text for name, text in middles.items())
        if (is_whole or not context) and len(set(shown.values())) == len(shown):
            break
    if len(set(shown.values())) < len(shown):
        shown = {name: shorten(f"{number}: {name}") for number, name in enumerate(shown, 1)}
    return [shown[name] for name in names]


def _middles(names: list[str], context: int) -> Iterator[tuple[str, str]]:
    """Yield each name with the words that set it apart, between `context` letters of each end."""
    start = _shared(names)
    end = _shared([name[start:][::-1] for name in names])
    for name in names:
        before, after = name[:start], name[len(name) - end :]
        head = f"{before[:context].rstrip()}…" if before[context:] else before
        tail = f"…{after[end - context :].lstrip()}" if after[context:] else after
        yield name, head + name[start : len(name) - end] + tail


def _shared(texts: list[str]) -> int:
    """Return the length of the start that the texts share, less a word that it would split."""
    start = commonprefix(texts)  # noqa: RUF071
    return len(start) - min(len(start.rpartition(" ")[2]), _LONGEST_WORD)
