"""The one family of exceptions that bad input raises."""

import difflib
from collections.abc import Iterable

_MOST_LISTED = 12


class BayeslabError(ValueError):
    """Bad input. The message says where, what, and how to mend it."""


class SpecError(BayeslabError):
    """The spec is wrong."""


class DataError(BayeslabError):
    """The data, the draws or a saved posterior are wrong, or do not fit the spec."""


class UnsolvableError(BayeslabError):
    """The model is sound, but bayeslab has no exact answer for it."""


class ImproperError(BayeslabError):
    """The model has no posterior, since its density has no finite integral."""


class LimitError(BayeslabError):
    """The input is past a stated limit."""


def listing(items: Iterable[str]) -> str:
    """Join names for a message, cutting a long list short."""
    names = list(items)
    shown = ", ".join(names[:_MOST_LISTED])
    hidden = len(names) - _MOST_LISTED
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown


def nearest(word: str, options: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The option that `word` most likely misspells, if any is close."""
    folded = {option.casefold(): option for option in options}
    matches = difflib.get_close_matches(word.casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggestion(word: str, options: Iterable[str]) -> str:
    """A sentence that offers the nearest option, or else lists them."""
    options = list(options)
    if match := nearest(word, options):
        return f"Did you mean '{match}'?"
    return f"Choose from: {listing(options)}." if options else ""


class MissingExtraError(BayeslabError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, purpose: str, requirement: str) -> None:
        super().__init__(
            f"{purpose} needs a package that is not installed: pip install '{requirement}'"
        )


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a terminal does not obey them."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )
