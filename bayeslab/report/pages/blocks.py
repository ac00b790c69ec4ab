"""What a page is made of, in either format. All text is plain: the templates escape it."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from bayeslab.common.errors import BayeslabError
from bayeslab.report.figures.canvas import WIDTH, as_svg

_PIXELS_AN_INCH = 96
_EMS_A_CHARACTER, _EMS_A_GAP = 0.64, 1.3
_EMS_OF_A_LABEL, _EMS_OF_WORDS = 14, 9
"""The widths past which the name of a row may as well wrap."""


@dataclass(frozen=True)
class Invocation:
    """What `bayeslab report` was told that its result does not record."""

    index: str
    """The name of the index beside the page."""
    model: str | None = None
    allow_repeats: bool = False


@dataclass(frozen=True)
class View:
    """What the reader of a page is shown."""

    interval: float = 0.95
    with_data: bool = False
    """Whether rows may be seen, in the columns that the model needs."""
    invocation: Invocation | None = None
    """None if the page is written from Python."""
    is_markdown: bool = False


class Block:
    @property
    def kind(self) -> str:
        """What the templates tell blocks apart by."""
        return type(self).__name__.removesuffix("Block").lower()


@dataclass(frozen=True)
class Text(Block):
    text: str


@dataclass(frozen=True)
class Notes(Block):
    items: Sequence[str]


@dataclass(frozen=True)
class Callout(Block):
    tone: str
    """A verdict, or `warning`."""
    heading: str
    sentences: Sequence[str]


@dataclass(frozen=True)
class Card:
    name: str
    value: str
    detail: str


@dataclass(frozen=True)
class Cards(Block):
    items: Sequence[Card]


@dataclass(frozen=True)
class TableBlock(Block):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    is_prose: bool = False
    """Whether the cells are words, which may wrap, and not numbers."""
    code: Collection[int] = ()
    """The columns that quote the spec."""
    folded: str = ""
    """If it starts out hidden, what opens it."""

    @property
    def width(self) -> float:
        """The ems that it needs to keep each row on a line, where only its name may wrap."""
        headings = [max(heading.split(), key=len, default="") for heading in self.headings]
        first, *others = (max(map(len, own)) for own in zip(headings, *self.rows, strict=True))
        name = min(first * _EMS_A_CHARACTER, _EMS_OF_A_LABEL if 0 in self.code else _EMS_OF_WORDS)
        return name + sum(length * _EMS_A_CHARACTER + _EMS_A_GAP for length in others)


@dataclass(frozen=True)
class Code(Block):
    text: str
    folded: str = ""
    is_printed: bool = True


@dataclass(frozen=True)
class Picture:
    svg: str
    description: str
    width: int
    height: int
    is_wide: bool

    @classmethod
    def of(cls, figure: Figure, topic: str) -> "Picture":
        width, height = figure.get_size_inches()
        pixels = round(width * _PIXELS_AN_INCH), round(height * _PIXELS_AN_INCH)
        return cls(
            as_svg(figure), f"{topic}: {figure.get_suptitle()}", *pixels, width > 1.2 * WIDTH
        )


@dataclass(frozen=True)
class Gallery(Block):
    pictures: Sequence[Picture]
    caption: str = ""


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: Sequence[Block]


def pictures(topic: str, *drawings: Callable[[], Figure]) -> list[Picture]:
    """Return the figures as pictures, leaving out each that does not apply to this model."""
    found = []
    for draw in drawings:
        with contextlib.suppress(BayeslabError):
            found.append(Picture.of(draw(), topic))
    return found


def gallery(shown: Iterable[Picture], caption: str = "") -> list[Gallery]:
    """Return a list of one gallery, or of none if there is nothing to show."""
    shown = list(shown)
    return [Gallery(shown, caption)] if shown else []


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
